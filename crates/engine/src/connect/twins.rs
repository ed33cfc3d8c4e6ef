//! The packs' systems: a twin, started if it is not running, or Stripe's test mode.

use std::sync::Arc;

use anyhow::Result;
use rigorrun_io::listen::{ListenError, Server};
use rigorrun_io::random;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_packs::Twin;
use rigorrun_packs::helpdesk::{Helpdesk, HelpdeskTools};
use rigorrun_packs::stripe::{
    Client, Stripe, StripeTools, {self},
};
use rigorrun_project::{Project, home, secrets, top};
use rigorrun_record::NotRead;
use rigorrun_systems::live::{Connection, Kind, Live, Settings};
use rigorrun_twins::TwinKind;
use rigorrun_twins::stripe::EventTiming;
use secrecy::{ExposeSecret, SecretString};

use super::{Connected, Locks};
use crate::Watcher;
use crate::proxy::OfferedTools;

async fn serve(
    kind: TwinKind,
    key: &str,
    port: u16,
    timing: EventTiming,
) -> Result<Server, ListenError> {
    let router = match kind {
        TwinKind::Helpdesk => rigorrun_twins::helpdesk::router(key),
        TwinKind::Stripe => rigorrun_twins::stripe::router(key, timing),
    };
    rigorrun_io::listen::serve(router, port)
}

/// Uses the twin that is running on the port, or starts one. Port 0 gives a private twin,
/// which needs neither the user's key nor a lock.
async fn reach(kind: TwinKind, port: Option<u16>, watcher: &Watcher) -> Result<(Twin, Locks)> {
    let port = port.unwrap_or(kind.default_port());
    let mut held = Locks::default();
    let key = if port == 0 {
        random::key(32)
    } else {
        let shown = format!("port {port}");
        held.lock(&shown, &shown, watcher).await?;
        home::twin_key()?
    };
    held.started = match serve(kind, &key, port, EventTiming::default()).await {
        Err(ListenError::Taken(_)) => None,
        other => Some(other?),
    };
    held.port = held.started.as_ref().map_or(port, |twin| twin.port);
    Ok((Twin::find(kind.name(), held.port, key).await?, held))
}

/// Serves a twin that this user's runs can seed and read, until the result is dropped. Only
/// Stripe's has events to time.
pub async fn serve_twin(kind: TwinKind, port: Option<u16>, timing: EventTiming) -> Result<Server> {
    let port = port.unwrap_or(kind.default_port());
    Ok(serve(kind, &home::twin_key()?, port, timing).await?)
}

pub async fn helpdesk(name: &str, port: Option<u16>, watcher: &Watcher) -> Result<Connected> {
    let (twin, held) = reach(TwinKind::Helpdesk, port, watcher).await?;
    Ok(Connected {
        system: Box::new(Helpdesk::connect(name.into(), twin.clone()).await?),
        offer: Some(OfferedTools {
            tools: Arc::new(HelpdeskTools::connect(twin).await?),
            hidden: Vec::new(),
            is_read_too: false,
        }),
        is_isolated: false,
        not_read: NotRead::default(),
        secrets: Vec::new(),
        held,
    })
}

pub(super) async fn stripe(
    project: &Project,
    name: &str,
    config: &stripe::Config,
    run: &str,
    watcher: &Watcher,
) -> Result<Connected> {
    let (client, twin, secrets, held) = match &config.key {
        None => {
            let (twin, held) = reach(TwinKind::Stripe, config.port, watcher).await?;
            let any_key = SecretString::from("sk_test_rigorrun");
            (
                Client::new(any_key, Some(held.port))?,
                Some(twin),
                Vec::new(),
                held,
            )
        }
        Some(secret) => {
            let place = top("connections").then(name).then("stripe").then("key");
            let located = |error: anyhow::Error| {
                project
                    .source
                    .error(&place, Diagnostic::from_error(error.as_ref()))
            };
            let key = secrets::get(secret).map_err(located)?;
            let client = Client::new(key.clone(), config.port).map_err(|it| located(it.into()))?;
            let mut held = Locks::default();
            held.lock(key.expose_secret(), "this Stripe account", watcher)
                .await?;
            (client, None, vec![key], held)
        }
    };
    let offer = OfferedTools {
        tools: Arc::new(StripeTools::new(client.clone())),
        hidden: Vec::new(),
        is_read_too: true,
    };
    let source = Stripe::connect(client, twin, run.into()).await?;
    let covered = source.covered() + &super::own::ignored(project);
    let connection = Connection {
        name: name.into(),
        kind: Kind::Account,
        source: Box::new(source),
    };
    let settings = Settings {
        covered,
        tenancy: stripe::tenancy(),
        ignore: project.spec.ignore.clone(),
        ..Settings::default()
    };
    let system = Box::new(Live::new(vec![connection], settings)?);
    Ok(Connected {
        system,
        secrets,
        offer: Some(offer),
        is_isolated: false,
        not_read: NotRead {
            ignored: super::own::ignored_names(project).collect(),
            ..NotRead::default()
        },
        held,
    })
}
