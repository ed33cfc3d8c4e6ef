//! The local interface. Its pages call `app` and `engine`, and show the project's files.

mod app;
mod assets;
mod diagnostic;
mod error;
mod extract;
mod form;
mod guard;
mod launch;
mod layout;
mod live;
mod pages;
mod parts;
mod project;
mod results;
mod urls;

mod work;

use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::{Router, middleware};

use rigorrun_engine::options::DEFAULT_DRIVE_PORT;
use tokio::net::TcpListener;

use crate::app::{App, Keys};

pub struct Interface {
    listener: TcpListener,
    app: App,
}

impl Interface {
    /// With no port, takes the one where driven agents ask for work, or else any that is free.
    pub async fn bind(port: Option<u16>) -> Result<Self> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let wanted = port.unwrap_or(DEFAULT_DRIVE_PORT);
        let listener = match bind(wanted).await {
            Err(error) if port.is_none() && error.kind() == ErrorKind::AddrInUse => bind(0).await,
            other => other,
        };
        let listener = listener
            .with_context(|| format!("cannot listen on port {wanted}; pick another with --port"))?;
        let keys = Arc::new(Keys::new(listener.local_addr()?.port()));
        Ok(Self {
            listener,
            app: App {
                keys,
                runs: Default::default(),
                drive: Default::default(),
            },
        })
    }

    /// Whoever has this address can do all that the user can.
    pub fn address(&self) -> String {
        self.app.keys.address()
    }

    /// Serves until `stop`, and then stops its runs cleanly, so that no bait is left.
    /// `opener` is a command that opens its last argument in the user's browser.
    pub async fn serve(self, opener: Option<Command>, stop: impl Future) -> Result<()> {
        if let Some(opener) = opener {
            tokio::spawn(launch::browser(opener, self.address()));
        }
        let pages = pages::routes().nest("/projects/{id}/runs", results::routes());
        let router = Router::new()
            .nest(urls::root(), pages)
            .fallback(async || error::WebError::missing("There is no such page."))
            .merge(assets::routes())
            .layer(middleware::from_fn_with_state(
                self.app.clone(),
                guard::admit,
            ))
            .with_state(self.app.clone());
        tokio::select! {
            served = axum::serve(self.listener, router).into_future() => served?,
            _ = stop => {}
        }
        tokio::join!(self.app.runs.stop_all(), work::stop_all());
        Ok(())
    }
}
