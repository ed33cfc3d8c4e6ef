//! Workflows on a web application: its login, the pages to read, and a window to work in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rigorrun_engine::redact::Redactor;
use rigorrun_judge::value::Row;
use rigorrun_project::secrets::{self, Store};
use rigorrun_project::{Connection, CurrentUser, Project, ReadSpec};
use rigorrun_systems::SystemConfig;
use rigorrun_systems::browser::{self, Config};
pub use rigorrun_systems::browser::{Found, has_display};
use rigorrun_systems::connector::ConnectContext;
use rigorrun_systems::read::{PageRead, Read};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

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
        Connection::System(SystemConfig::Browser(config)) => Some((name, config)),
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
    let browser = config.browser(&mut ConnectContext::new(Path::new("."), &CurrentUser))?;
    secrets::set(secret, &browser.take_login().await?)
}

/// Shows the application, signed in, until the user closes the window or this is dropped.
pub async fn window(project: &Project) -> Result<()> {
    let (_, config) = connection(project)?;
    let browser = config.browser(&mut ConnectContext::new(project.root(), &CurrentUser))?;
    Ok(browser.show().await?)
}

/// What can be read on a page, with its rows. A part that the project reads keeps its table's name.
pub async fn preview(project: &Project, page: &str) -> Result<Vec<Found>> {
    let (_, config) = connection(project)?;
    let reads = project.reads()?;
    let tables = reads.iter().filter_map(|it| match &it.read {
        Read::Call(read) => read.table.clone(),
        Read::Page(read) => Some(read.table.clone()),
        Read::Everything | Read::Tables(_) => None,
    });
    let mut context = ConnectContext::new(project.root(), &CurrentUser);
    let browser = config.browser(&mut context)?;
    let mut parts = browser
        .propose(&[page.into()], tables.collect())
        .await?
        .found;
    // A page may print the login.
    let redactor = Redactor::new(&context.secrets);
    for part in &mut parts {
        redactor.rows(&part.read.table, &mut part.rows, &mut Row::new());
        part.problem.iter_mut().for_each(|why| redactor.text(why));
        if let Some(known) = read_of(&reads, part) {
            part.read.table = known.table.clone();
        }
    }
    Ok(parts)
}

/// The project's read of the same part of the same page.
fn read_of<'a>(reads: &'a [ReadSpec], part: &Found) -> Option<&'a PageRead> {
    let PageRead {
        page, rows, fields, ..
    } = &part.read;
    let mut pages = reads.iter().filter_map(|it| it.read.as_page());
    pages.find(|it| (&it.page, &it.rows, &it.fields) == (page, rows, fields))
}

/// Adds to the project's reads the parts that can be read and are not there yet. Returns how many.
pub fn add_reads(project: &Project, parts: &[Found]) -> Result<usize> {
    let ((name, _), reads) = (connection(project)?, project.reads()?);
    let new = (parts.iter()).filter(|it| it.problem.is_none() && read_of(&reads, it).is_none());
    let entries: Vec<Value> = new
        .map(|it| Read::Page(it.read.clone()).to_entry(name))
        .collect();
    let count = entries.len();
    project.rewrite(|project| {
        let known = project["reads"].as_array().into_iter().flatten().cloned();
        project["reads"] = known.chain(entries).collect();
    })?;
    Ok(count)
}
