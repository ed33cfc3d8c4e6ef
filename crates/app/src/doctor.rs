//! `doctor`: checks everything that a run needs, without sending a ticket.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use rigorrun_engine::DEFAULT_DRIVE_PORT;
use rigorrun_engine::agent::ResolvedAgent;
use rigorrun_engine::{Watcher, connect, preflight};
use rigorrun_io::listen::Listener;
use rigorrun_judge::text::counted;
use rigorrun_packs::{PackConfig, STARTER_COMMAND, twin};
use rigorrun_project::{CurrentUser, Project, Suite, home, id_of, rules, schemas, secrets};

use crate::browser;

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Finding {
    pub subject: String,
    /// What was found, or the problem and its fix.
    pub result: Result<String>,
    /// False where the projects here can run without it.
    pub is_needed: bool,
}

impl Finding {
    fn needed(subject: impl Into<String>, result: Result<String>) -> Self {
        Self {
            is_needed: true,
            ..Self::optional(subject, result)
        }
    }

    pub fn optional(subject: impl Into<String>, result: Result<String>) -> Self {
        Self {
            subject: subject.into(),
            result,
            is_needed: false,
        }
    }
}

/// Ports and tools are optional here: a project that needs one fails its own check.
pub fn machine() -> Vec<Finding> {
    let folder = twin::control_key(&CurrentUser).and_then(|_| home::folder());
    let mut findings = vec![
        Finding::needed("state folder", folder.map(|it| it.display().to_string())),
        Finding::needed("secrets", secret_store()),
        Finding::optional("keychain", keychain()),
    ];
    for pack in PackConfig::all() {
        let subject = format!("{} twin", pack.key());
        findings.push(Finding::optional(
            subject,
            free(pack.profile().default_port, "--port"),
        ));
    }
    let port = free(DEFAULT_DRIVE_PORT, "`open --port` or --drive-port");
    findings.push(Finding::optional("interface and driven agents", port));
    let chromium = browser::find_chromium().map(|it| it.display().to_string());
    findings.push(Finding::optional("browser", chromium));
    findings
}

/// The chosen project, or all that are here.
pub async fn projects(selector: Option<&str>, watcher: &Watcher) -> Result<Vec<Finding>> {
    let folders = match selector {
        Some(_) => vec![rigorrun_project::find(selector)?.folder],
        None => rigorrun_project::all()?,
    };
    let mut findings = Vec::new();
    if folders.is_empty() {
        let advice = format!("none here; `{STARTER_COMMAND}` makes one");
        findings.push(Finding::needed("projects", Ok(advice)));
    }
    for folder in folders {
        let subject = format!("project {}", id_of(&folder));
        let examined = async {
            let project = Project::open(&folder)?;
            let suite = Suite::read(&project)?;
            let connected =
                connect::system(&project, "", false, project.spec.listen(), watcher).await?;
            let (all, system) = (Vec::from_iter(&suite.cases), &*connected.system);
            preflight::cases(&project, &all, &connected, None).await?;
            if project.spec.reset.is_none() {
                preflight::principals(&project, &all, system).await?;
            }
            let rules_file = rules::read(&project)?;
            let sent = all
                .iter()
                .filter(|it| rules::why_skipped(&rules_file, &it.case).is_none());
            let state = format!("{}, on {}", counted(sent.count(), "case"), system.name());
            findings.push(Finding::needed(&subject, Ok(state)));
            if let Err(stale) = schemas::check(&project) {
                findings.push(Finding::optional("editor completion", Err(stale)));
            }
            if project.agents().is_empty() {
                let advice = "none yet; add one with `rigorrun agent add --black-box URL`";
                findings.push(Finding::needed("agents", Ok(advice.into())));
            }
            for (index, agent) in project.agents().iter().enumerate() {
                let probed = async {
                    let resolved = ResolvedAgent::of(&project, index, DEFAULT_DRIVE_PORT)?;
                    preflight::cases(&project, &all, &connected, Some(&resolved)).await?;
                    if resolved.is_driven() {
                        return Ok("has a key; its loop is met only in a run".into());
                    }
                    resolved.agent.probe(PROBE_TIMEOUT).await?;
                    Ok(format!(
                        "answers at {}",
                        resolved.agent.address().unwrap_or_default()
                    ))
                };
                findings.push(Finding::needed(
                    format!("agent {}", agent.name),
                    probed.await,
                ));
            }
            anyhow::Ok(())
        };
        if let Err(error) = examined.await {
            findings.push(Finding::needed(subject, Err(error)));
        }
    }
    Ok(findings)
}

fn secret_store() -> Result<String> {
    Ok(format!("{} set", secrets::list()?.len()))
}

fn keychain() -> Result<String> {
    ensure!(
        secrets::has_keychain(),
        "there is none, so new secrets go to {} (mode 0600); on a Linux desktop, install and \
         unlock gnome-keyring",
        secrets::file()?.display()
    );
    Ok("new secrets go to the system's".into())
}

/// Only tries to bind, and never connects to what is listening.
fn free(port: u16, options: &str) -> Result<String> {
    Listener::bind(port).map_err(|_| {
        anyhow!("port {port} is taken; unless by rigorrun, choose another with {options}")
    })?;
    Ok(format!("port {port} is free"))
}
