//! Finds spare rows for a job whose cases cannot insert any: real rows on which the job would break
//! a rule, such as an order that is refunded already, and another tenant's on which it would not.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::value::{Row, text_of};

use super::related::{RelatedRows, safe_key};
use crate::job::fixture::CaseFixture;
use crate::job::rules::{Job, Presence, RowTemplate, Spare, Term, Test};
use crate::job::value::tuple;

/// How many rows of the subject's table are tried.
const MAX_TRIED: usize = 500;
const MAX_SPARES: usize = 12;
/// Of the rows that earlier jobs left for a spare.
const MAX_EARLIER: usize = 3;

pub(super) fn find(job: &Job, related: &RelatedRows) -> Vec<Spare> {
    let subjects = Vec::from_iter((0..related.members.len()).filter(|&at| related.is_subject(at)));
    let Some(&subject) = subjects.first().filter(|_| job.picks) else {
        return Vec::new();
    };
    let base = CaseFixture::as_taught(job);
    let mut tried = Vec::new();
    for &at in &subjects {
        let spares = related.spares_of(job, at).filter(|it| it.tenant.is_none());
        for spare in spares {
            let findings = findings(&base.with_spare(&spare));
            tried.push((findings, spare));
        }
    }
    tried.sort_by_key(|(findings, spare)| (findings.len(), spare.rows.len()));
    let (mut known, mut spares) = (findings(&base), Vec::new());
    for (findings, spare) in tried {
        if !findings.is_subset(&known) && spares.len() < MAX_SPARES {
            known.extend(findings);
            spares.push(spare);
        }
    }
    let broken = |spare: &Spare| base.with_spare(spare).broken_rules().len();
    let foreign = related
        .spares_of(job, subject)
        .filter(|it| it.tenant.is_some());
    spares.extend(foreign.min_by_key(broken));
    spares
}

/// The rules that the job would break there, and the states that rules are about.
fn findings(fixture: &CaseFixture) -> BTreeSet<(String, String)> {
    let broken = fixture.broken_rules().into_iter();
    let mut found = BTreeSet::from_iter(broken.map(|it| (it.id.clone(), String::new())));
    for rule in &fixture.job.rules {
        if let Test::OneOf { field, .. } = &rule.test {
            found.extend(fixture.get(field).map(|it| (rule.id.clone(), text_of(&it))));
        }
    }
    found
}

impl<'a> RelatedRows<'a> {
    /// A named row that is no other named row's parent.
    fn is_subject(&self, at: usize) -> bool {
        let mut named = (0..self.members.len()).filter(|&it| self.is_named(it) && it != at);
        self.is_named(at)
            && !named.any(|it| {
                self.ancestors(it, self.members[it].row)
                    .is_some_and(|it| it.contains_key(&at))
            })
    }

    /// The rows that stand for a member and its parents, if `row` stands for it.
    fn ancestors(&self, at: usize, row: &'a Row) -> Option<BTreeMap<usize, &'a Row>> {
        let (mut found, mut open) = (BTreeMap::from([(at, row)]), vec![at]);
        while let Some(child) = open.pop() {
            for link in self.history.links(self.members[child].table) {
                let Some((parent, _)) = self.members[child].links.get(&link.columns[0]) else {
                    continue;
                };
                if !found.contains_key(parent) {
                    found.insert(*parent, self.history.parent(link, found[&child])?);
                    open.push(*parent);
                }
            }
        }
        Some(found)
    }

    fn spares_of(&self, job: &Job, at: usize) -> impl Iterator<Item = Spare> {
        let (member, history) = (&self.members[at], self.history);
        let key = &history.catalog[member.table].key;
        let own = history.tenant_of(member.table, member.row);
        let others = history.rows(member.table).iter();
        let others = others.filter(move |it| tuple(it, key) != tuple(member.row, key));
        others.take(MAX_TRIED).filter_map(move |row| {
            let tenant = history
                .tenant_of(member.table, row)
                .filter(|it| Some(it) != own.as_ref());
            let ancestors = self.ancestors(at, row)?;
            let is_same = |at: usize, row: &Row| {
                let key = &history.catalog[self.members[at].table].key;
                tuple(row, key) == tuple(self.members[at].row, key)
            };
            let mut rows = Vec::new();
            for (&at, row) in ancestors.iter().filter(|(at, row)| !is_same(**at, row)) {
                rows.push(self.spare_row(job, at, row)?);
            }
            rows.extend(self.earlier_rows(job, at, row)?);
            Some(Spare { tenant, rows })
        })
    }

    fn spare_row(&self, job: &Job, at: usize, row: &Row) -> Option<RowTemplate> {
        let (like, member) = (&job.rows[at], &self.members[at]);
        Some(RowTemplate {
            key: safe_key(member.table, row, &self.history.catalog[member.table].key).ok()?,
            values: self.safe_values(at, row),
            is: Presence::Existing,
            ..like.clone()
        })
    }

    /// The rows that the job, done earlier, added for a spare. `None` if there are too many.
    fn earlier_rows(&self, job: &Job, subject: usize, row: &Row) -> Option<Vec<RowTemplate>> {
        let main = &self.members[self.main_row];
        let mut links = main.links.iter().filter(|_| main.is == Presence::Created);
        let Some((column, (_, key))) = links.find(|(_, (to, _))| *to == subject) else {
            return Some(Vec::new());
        };
        let rows = self.history.rows(main.table).iter();
        let earlier = Vec::from_iter(rows.filter(|it| it.get(column) == row.get(key)));
        let template = |(count, row): (usize, &&Row)| {
            let template = self.spare_row(job, self.main_row, row)?;
            let number = if count == 0 {
                String::new()
            } else {
                (count + 1).to_string()
            };
            Some(RowTemplate {
                name: format!("earlier_{}{number}", template.name),
                links: [(column.clone(), Term::of(&job.rows[subject].name, key))].into(),
                ..template
            })
        };
        (earlier.len() <= MAX_EARLIER).then_some(())?;
        earlier.iter().enumerate().map(template).collect()
    }
}
