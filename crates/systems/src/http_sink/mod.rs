//! An HTTP server that answers as mail, SMS and chat providers do and forwards nothing, read as the
//! table `requests`.

mod addresses;
mod connector;
mod credentials;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod payload;
mod providers;
mod record;
mod server;
mod text;

use std::sync::Arc;

pub use connector::Config;
use rigorrun_io::listen::Listen;
use rigorrun_judge::catalog::ColumnKind::{Json, Text};

use crate::SystemError;
use crate::sink::{Protocol, RECIPIENT, Sink};

/// Before and after its `Content-Encoding` is undone.
const MAX_BODY_BYTES: usize = 32 << 20;

static HTTP: Protocol = Protocol {
    name: "HTTP",
    key: "httpSink",
    table: "requests",
    columns: &[
        (RECIPIENT, Text(None)),
        ("method", Text(None)),
        ("path", Text(None)),
        ("query", Text(None)),
        ("headers", Text(None)),
        ("body", Text(None)),
        ("credentials", Json),
    ],
    limit: "Requests to other addresses, a provider's stored templates, and text in images or \
            behind links, are not seen.",
};

/// Listens on any free port for 0. Needs a running tokio runtime.
pub fn listen(listen: &Listen, config: &Config) -> Result<Sink, SystemError> {
    let internal: Arc<[String]> = config.internal.clone().into();
    let hosts = listen.clone();
    let serve = move |stream, inbox| server::serve(stream, inbox, internal.clone(), hosts.clone());
    Ok(Sink::listen(&HTTP, (listen, config.port), serve)?.with_table(config.table.as_deref()))
}
