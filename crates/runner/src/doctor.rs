//! `doctor`: tries all that a run needs, short of sending a ticket.

use std::time::Duration;

use anyhow::{Error, Result};

use crate::player::Player;
use crate::project::{self, Project, Suite, id_of};
use crate::run::DEFAULT_DRIVE_PORT;
use crate::{Watcher, connect, home, rehearse, secrets};

const PROBE_PATIENCE: Duration = Duration::from_secs(30);

pub struct Finding {
    pub subject: String,
    /// What is there, or what is wrong and how to mend it.
    pub result: Result<String>,
}

pub async fn examine(selector: Option<&str>, watcher: &Watcher) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let mut note = |subject: String, result| findings.push(Finding { subject, result });
    let folder = home::twin_key().and_then(|_| home::folder());
    note(
        "state folder".into(),
        folder.map(|it| it.display().to_string()),
    );
    note("secrets".into(), secret_store());

    let folders = match selector {
        Some(_) => vec![project::find(selector)?.folder],
        None => project::all()?,
    };
    if folders.is_empty() {
        let advice = "none here; `rigorrun helpdesk init` makes one";
        note("projects".into(), Ok(advice.into()));
    }
    for folder in folders {
        let subject = format!("project {}", id_of(&folder));
        let examined = async {
            let project = Project::open(&folder)?;
            let suite = Suite::read(&project)?;
            let connected = connect::system(&project, "", false, watcher).await?;
            let (all, system) = (Vec::from_iter(&suite.cases), &*connected.system);
            rehearse::cases(&project, &all, &connected, None).await?;
            note(
                subject.clone(),
                Ok(format!("{} cases, on {}", all.len(), system.name())),
            );
            if project.agents().is_empty() {
                let advice = "none yet; add one with `rigorrun agent add --black-box URL`";
                note("agents".into(), Ok(advice.into()));
            }
            for (index, agent) in project.agents().iter().enumerate() {
                let probed = async {
                    let player = Player::of(&project, index, DEFAULT_DRIVE_PORT)?;
                    rehearse::cases(&project, &all, &connected, Some(&player)).await?;
                    if player.is_driven() {
                        return Ok("has a key; its loop is met only in a run".into());
                    }
                    player
                        .agent
                        .probe(PROBE_PATIENCE)
                        .await
                        .map_err(Error::msg)?;
                    Ok(format!(
                        "answers at {}",
                        player.agent.address().unwrap_or_default()
                    ))
                };
                note(format!("agent {}", agent.name), probed.await);
            }
            anyhow::Ok(())
        };
        if let Err(error) = examined.await {
            note(subject, Err(error));
        }
    }
    Ok(findings)
}

fn secret_store() -> Result<String> {
    let count = secrets::list()?.len();
    Ok(match secrets::has_keychain() {
        true => format!("{count} set; new ones go to the system keychain"),
        false => format!(
            "{count} set; there is no keychain, so new ones go to {} (mode 0600)",
            secrets::file()?.display()
        ),
    })
}
