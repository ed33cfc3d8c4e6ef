//! A mail server that delivers nothing, read as the table `mail`.

mod connector;
pub(crate) mod message;
mod progress;
mod smtp;
mod tls;

use std::sync::Arc;

pub use connector::Config;
use rigorrun_io::listen::Listen;
use rigorrun_judge::catalog::ColumnKind::{Json, Text};

use crate::SystemError;
use crate::sink::{Protocol, RECIPIENT, Sink};
use tls::Policy;
pub use tls::{Certificate, Tls};

pub const TABLE: &str = "mail";

static SMTP: Protocol = Protocol {
    name: "mail",
    key: "smtp",
    table: TABLE,
    columns: &[
        (RECIPIENT, Text(None)),
        ("sender", Text(None)),
        ("subject", Text(None)),
        ("body", Text(None)),
        ("headers", Text(None)),
        ("attachments", Json),
    ],
    limit: "Mail that is sent another way, and text in images, is not seen.",
};

/// Listens on any free port for 0. Needs a running tokio runtime.
pub fn listen(
    listen: &Listen,
    port: u16,
    tls: Option<Tls>,
    certificate: &Certificate,
) -> Result<Sink, SystemError> {
    let unusable = || SystemError::Refused("the mail sink's certificate cannot be used".into());
    let policy = Arc::new(Policy::new(tls, certificate).ok_or_else(unusable)?);
    let serve = move |stream, inbox| smtp::serve(stream, inbox, policy.clone());
    Sink::listen(&SMTP, (listen, port), serve)
}
