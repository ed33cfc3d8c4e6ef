//! Proposes reads from an application's pages. It follows only navigation links.

use std::collections::{BTreeSet, VecDeque};

use rigorrun_judge::sensitive::may_give_credential;
use rigorrun_judge::value::Row;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::Browser;
use super::listing::{PageError, load};
use super::tab::{Pace, Role, Tab};
use super::table::Table;
use super::traffic::ActionTraffic;
use crate::SystemError;
use crate::read::PageRead;

const MAX_VISITS: usize = 12;

#[derive(Default)]
pub struct Proposal {
    pub found: Vec<Found>,
    /// One sentence for each page without rows, and for each blocked request.
    pub remarks: Vec<String>,
}

pub struct Found {
    pub read: PageRead,
    /// `table`, `list` or `fields`.
    pub kind: String,
    pub columns: Vec<String>,
    /// Across all its pages.
    pub rows: Vec<Row>,
    /// Why it cannot be read as it is.
    pub problem: Option<String>,
}

#[derive(Deserialize)]
struct Survey {
    parts: Vec<Part>,
    /// Each with its label.
    links: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct Part {
    kind: String,
    selector: String,
    title: String,
}

impl Browser {
    /// Surveys these pages, or by default the start page and its navigation links. Table names in
    /// `taken` are not reused.
    pub async fn propose(
        &self,
        pages: &[String],
        mut taken: BTreeSet<String>,
    ) -> Result<Proposal, SystemError> {
        let named = pages.iter().map(|page| self.site.page(page));
        let mut queue: VecDeque<Url> = named
            .collect::<Result<_, _>>()
            .map_err(SystemError::Refused)?;
        if pages.is_empty() {
            queue.push_back(self.site.start.clone());
        }
        let (asked_for, tab) = (queue.len(), self.tab(Role::Judge).await?);
        let (mut proposal, mut seen) = (Proposal::default(), ActionTraffic::default());
        let (mut visited, mut visits) = (BTreeSet::new(), 0);
        while let Some(url) = queue
            .pop_front()
            .filter(|_| visits < MAX_VISITS.max(asked_for))
        {
            if visited.contains(&url) {
                continue;
            }
            visits += 1;
            let (landed, survey) = match survey(&tab, &url).await {
                Ok(surveyed) => surveyed,
                Err(fault) => {
                    let why = format!("{}: {}", path_of(&url), self.explain(fault));
                    if visits <= asked_for {
                        return Err(SystemError::Refused(why));
                    }
                    proposal.remarks.push(format!("Not read: {why}."));
                    visited.insert(url);
                    continue;
                }
            };
            seen.refused.append(&mut tab.traffic().seen.refused);
            if pages.is_empty() && visits == 1 {
                for (address, label) in &survey.links {
                    let Ok(page) = self.site.page(address) else {
                        continue;
                    };
                    let path = path_of(&page);
                    if may_give_credential(&path) || may_give_credential(label) {
                        (proposal.remarks)
                            .push(format!("Not opened: {path} may hand out a credential."));
                    } else {
                        queue.push_back(page);
                    }
                }
            }
            if !visited.insert(landed.clone()) {
                continue;
            }
            if survey.parts.is_empty() {
                let page = path_of(&landed);
                let remark = format!("{page} shows no table, list or labelled fields.");
                proposal.remarks.push(remark);
            }
            for part in survey.parts {
                let table = free_name(&part, &landed, &mut taken);
                proposal
                    .found
                    .push(self.try_read(&tab, &landed, table, part).await);
            }
        }
        proposal.remarks.extend(remark_on(&seen));
        Ok(proposal)
    }

    /// Signs in and loads the start page. Returns a remark if any of its requests were blocked.
    pub async fn check(&self) -> Result<Option<String>, SystemError> {
        let tab = self.tab(Role::Judge).await?;
        let surveyed = survey(&tab, &self.site.start).await;
        surveyed.map_err(|fault| SystemError::Refused(self.explain(fault)))?;
        Ok(remark_on(&tab.traffic().seen))
    }

    async fn try_read(&self, tab: &Tab, url: &Url, name: String, part: Part) -> Found {
        let is_fields = part.kind == "fields";
        let mut read = PageRead {
            page: path_of(url),
            table: name.clone(),
            rows: (!is_fields).then(|| part.selector.clone()),
            fields: is_fields.then_some(part.selector),
            ..PageRead::default()
        };
        let mut table = Table::new(name);
        table.reads.push((0, read.clone()));
        let problem = match table.read(tab).await {
            Ok(rows) => table.advance(rows).err(),
            Err((_, fault)) => Some(self.explain(fault)),
        };
        if !is_fields {
            read.key.clone_from(&table.key);
        }
        let mut columns = table.headings.clone();
        for name in table.rows().iter().flat_map(Row::keys) {
            if !columns.contains(name) {
                columns.push(name.clone());
            }
        }
        Found {
            read,
            kind: part.kind,
            columns,
            rows: table.rows().to_vec(),
            problem,
        }
    }
}

async fn survey(tab: &Tab, url: &Url) -> Result<(Url, Survey), PageError> {
    let landed = load(tab, url, Pace::Patient).await?;
    let survey: Survey = tab.run("survey", json!([])).await?;
    if survey.parts.is_empty() && tab.run("isSignIn", json!([])).await? {
        return Err(PageError::SignedOut);
    }
    Ok((landed, survey))
}

fn remark_on(seen: &ActionTraffic) -> Option<String> {
    seen.refusal().map(|it| format!("Note: {it}."))
}

fn path_of(url: &Url) -> String {
    url[url::Position::BeforePath..].into()
}

/// The part's own title, or else the last word of the page's path.
fn free_name(part: &Part, url: &Url, taken: &mut BTreeSet<String>) -> String {
    let path = format!("{}/{}", url.path(), url.fragment().unwrap_or_default());
    let is_word =
        |it: &&str| !it.is_empty() && it.chars().all(|it| it.is_alphabetic() || "-_".contains(it));
    let word = path.split('/').rfind(is_word).unwrap_or("page");
    let name = match part.title.as_str() {
        "" => word.to_lowercase().replace('-', "_"),
        title => title.into(),
    };
    let mut free = name.clone();
    for count in 2.. {
        if taken.insert(free.clone()) {
            break;
        }
        free = format!("{name}_{count}");
    }
    free
}
