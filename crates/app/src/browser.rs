//! Workflows on a web application: its login, the pages to read, and a window to work in.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rigorrun_engine::connect::own::Opened;
use rigorrun_judge::value::Row;
use rigorrun_project::secrets::{
    Store, {self},
};
use rigorrun_project::{Connection, Project};
use rigorrun_systems::browser::{
    Config, {self},
};
pub use rigorrun_systems::browser::{Found, Proposal, has_display};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

/// What `init` is told of a web application.
#[derive(Clone, Default)]
pub struct Request {
    pub url: String,
    /// The name of a secret.
    pub login: Option<String>,
    pub login_page: Option<String>,
    pub loads_from: Vec<String>,
    /// With none, the first page and those in its navigation.
    pub pages: Vec<String>,
}

impl Request {
    pub(crate) fn config(&self) -> Config {
        Config {
            url: self.url.clone(),
            login: self.login.clone(),
            login_page: self.login_page.clone(),
            loads_from: self.loads_from.clone(),
            does_without: Vec::new(),
        }
    }
}

pub fn find_chromium() -> Result<PathBuf> {
    Ok(browser::find()?)
}

/// Whether a project has a web application.
pub fn is_in(project: &Project) -> bool {
    connection(project).is_ok()
}

/// The one that `tools` names, or else the first.
fn connection(project: &Project) -> Result<(&String, &Config)> {
    let all = (project.spec.connections.iter()).filter_map(|(name, it)| match it {
        Connection::Browser(config) => Some((name, config)),
        _ => None,
    });
    all.min_by_key(|(name, _)| project.spec.tools.as_ref() != Some(name))
        .with_context(|| {
            let id = &project.id;
            format!("project {id} has no web application; `rigorrun init --browser URL` makes one that has")
        })
}

pub fn store_password(secret: &str, user: &str, password: &SecretString) -> Result<Store> {
    let password = password.expose_secret();
    ensure!(!password.is_empty(), "the password is empty");
    ensure!(
        !user.contains(':') && !user.trim_start().starts_with('{'),
        "such a user name cannot be stored; sign in with `rigorrun login` instead"
    );
    secrets::set(secret, &format!("{user}:{password}").into())
}

/// Opens a window. Once the user has signed in and closed it, stores their session.
pub async fn sign_in_by_hand(url: &str, secret: &str) -> Result<Store> {
    rigorrun_agents::black_box::check_secret_name(secret).map_err(anyhow::Error::msg)?;
    ensure!(
        has_display(),
        "there is no display to open a window on; sign in on a machine that has one, or store \
         USER:PASSWORD with `rigorrun secrets set {secret}`"
    );
    let config = Config {
        url: url.into(),
        ..Config::default()
    };
    let browser = Opened::default().browser(&config)?;
    secrets::set(secret, &browser.take_login().await?)
}

/// Shows the application, signed in, until the user closes the window or this is dropped.
pub async fn window(project: &Project) -> Result<()> {
    let browser = Opened::default().browser(connection(project)?.1)?;
    Ok(browser.show().await?)
}

/// What can be read on a page, with its rows. A part that the project reads keeps its table's name.
pub async fn preview(project: &Project, page: &str) -> Result<Vec<Found>> {
    let reads = || project.spec.reads.iter();
    let taken = reads().filter_map(|it| it.table.clone()).collect();
    let mut found = propose(connection(project)?.1, &[page.into()], taken)
        .await?
        .found;
    for Found { read, .. } in &mut found {
        let known = reads().find(|it| is_the_same_part(it, read));
        if let Some(table) = known.and_then(|it| it.table.clone()) {
            read.table = table;
        }
    }
    Ok(found)
}

fn is_the_same_part(written: &rigorrun_project::Read, read: &browser::Read) -> bool {
    written.page.as_ref() == Some(&read.page)
        && (&written.rows, &written.fields) == (&read.rows, &read.fields)
}

/// Adds to the project's reads those that can be read and are not there yet. Returns how many.
pub fn nominate(project: &Project, found: &[Found]) -> Result<usize> {
    let (name, _) = connection(project)?;
    let is_new =
        |it: &&Found| !(project.spec.reads.iter()).any(|known| is_the_same_part(known, &it.read));
    let new = found
        .iter()
        .filter(|it| it.problem.is_none())
        .filter(is_new);
    let lines: Vec<Value> = new.map(|it| line(name, it)).collect();
    let count = lines.len();
    project.rewrite(|project| {
        let known = project["reads"].as_array().into_iter().flatten().cloned();
        project["reads"] = known.chain(lines).collect();
    })?;
    Ok(count)
}

/// The rows are fit to be shown: a page may print the login.
pub(crate) async fn propose(
    config: &Config,
    pages: &[String],
    taken: BTreeSet<String>,
) -> Result<Proposal> {
    let mut opened = Opened::default();
    let mut proposal = opened.browser(config)?.propose(pages, taken).await?;
    let redactor = rigorrun_engine::redact::Redactor::new(opened.secrets());
    for found in &mut proposal.found {
        redactor.rows(&found.read.table, &mut found.rows, &mut Row::new());
        found.problem.iter_mut().for_each(|why| redactor.text(why));
    }
    Ok(proposal)
}

/// As `reads` has it.
fn line(from: &str, found: &Found) -> Value {
    let mut line = Row::from_iter([("from".into(), from.into())]);
    line.extend(json!(found.read).as_object().cloned().unwrap_or_default());
    line.into()
}

/// One line for a person.
pub fn describe(found: &Found) -> String {
    let Found { read, kind, .. } = found;
    let (table, page) = (&read.table, &read.page);
    let rows = match (found.rows.len(), &read.key[..]) {
        _ if read.rows.is_none() => "1 row".into(),
        (count, []) => format!("rows: {count}, no key"),
        (count, key) => format!("rows: {count}, by {}", key.join(", ")),
    };
    match &found.problem {
        Some(why) => format!("Not read: the {kind} on {page}: {why}."),
        None => format!(
            "{table}: the {kind} on {page} ({rows}): {}",
            found.columns.join(", ")
        ),
    }
}

/// For `init`: the lines of `reads`, and what was found.
pub(crate) async fn draft_reads(name: &str, request: &Request) -> Result<(String, Vec<String>)> {
    let Proposal { found, remarks } =
        propose(&request.config(), &request.pages, BTreeSet::new()).await?;
    let lines = found.iter().map(|found| {
        let comment = if found.problem.is_some() { "# " } else { "" };
        format!(
            "  {comment}- {}\n",
            rigorrun_project::yaml::flow(&line(name, found))
        )
    });
    Ok((
        lines.collect(),
        found.iter().map(describe).chain(remarks).collect(),
    ))
}

/// For `init`, where no page will be read: that an agent will find the application signed in.
pub(crate) async fn check(request: &Request) -> Result<Option<String>> {
    Ok(Opened::default()
        .browser(&request.config())?
        .check()
        .await?)
}
