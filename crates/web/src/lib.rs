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
mod options;
mod pages;
mod parts;
mod project;
mod results;
mod urls;

mod work;

use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use axum::{Router, middleware};

use rigorrun_engine::DEFAULT_DRIVE_PORT;
use rigorrun_io::listen::{ListenError, Listener};

use crate::app::{App, Keys};

pub struct Interface {
    listener: Listener,
    app: App,
}

impl Interface {
    /// With no port, takes the one where driven agents ask for work, or else any that is free.
    pub fn bind(port: Option<u16>) -> Result<Self> {
        let listener = match Listener::bind(port.unwrap_or(DEFAULT_DRIVE_PORT)) {
            Err(ListenError::Taken(_)) if port.is_none() => Listener::bind(0)?,
            other => other?,
        };
        let keys = Arc::new(Keys::new(listener.port()));
        Ok(Self {
            listener,
            app: App {
                keys,
                runs: Default::default(),
                drive: Default::default(),
                memory: Default::default(),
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
        let pages = pages.route_layer(middleware::from_fn(extract::keep_navigation));
        let router = Router::new()
            .nest(urls::root(), pages)
            .fallback(async || error::WebError::missing("There is no such page."))
            .merge(assets::routes())
            .layer(middleware::from_fn_with_state(
                self.app.clone(),
                guard::admit,
            ))
            .with_state(self.app.clone());
        let server = self.listener.serve(router);
        stop.await;
        drop(server);
        tokio::join!(self.app.runs.stop_all(), work::stop_all());
        Ok(())
    }
}
