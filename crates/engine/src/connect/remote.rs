//! Which of a project's systems another machine could be using too.

use anyhow::Result;
use rigorrun_agents::black_box::system_address;
use rigorrun_io::address::is_local;
use rigorrun_project::{Connection, Project, digest, secrets};
use rigorrun_record::Remote;
use rigorrun_systems::postgres::remote_instance;
use secrecy::ExposeSecret;
use url::Url;

/// What is on this machine is under a lock, and another machine's loopback is another system.
pub async fn remotes(project: &Project) -> Result<Vec<Remote>> {
    let mut remotes = Vec::new();
    for (name, connection) in &project.spec.connections {
        let identity = match connection {
            Connection::Postgres { url } => remote_instance(&secrets::get(url)?).await?,
            Connection::Mcp(config) => config.url.as_deref().map_or(Ok(None), remote_address)?,
            Connection::OpenApi(config) => remote_address(&config.base_url)?,
            Connection::Browser(config) => remote_address(&config.url)?,
            // A key is far too long to be guessed from its digest.
            Connection::Stripe(config) => match (&config.key, config.port) {
                (Some(key), None) => Some(secrets::get(key)?.expose_secret().to_owned()),
                _ => None,
            },
            Connection::Helpdesk(_) | Connection::Sqlite { .. } | Connection::Smtp { .. } => None,
        };
        remotes.extend(identity.map(|identity| Remote {
            connection: name.clone(),
            fingerprint: digest([identity]),
        }));
    }
    Ok(remotes)
}

fn remote_address(written: &str) -> Result<Option<String>> {
    let url = Url::parse(&system_address(written)?)?;
    let (origin, path) = (url.origin().ascii_serialization(), url.path());
    Ok((!is_local(&url)).then(|| origin + path.trim_end_matches('/')))
}
