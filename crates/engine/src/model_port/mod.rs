//! The model port: a server that stands in for an agent's model, and makes scripted tool calls.
//!
//! ```text
//! let port = ModelPort::listen(&Listen::default(), DEFAULT_PORT)?;
//! let found = port.discover(|_| false, |token| send(ticket_with(token))).await?;
//! let token = new_token();
//! let ticket = port.open(&token, &found.tools[0].route);
//! select! { results = ticket.call(steps) => …, answer = send(ticket_with(token)) => … }
//! ```
//!
//! A request belongs to the open ticket whose token it holds. Any other gets a final answer, and
//! never a tool call. The stand-in's words never repeat a tool's result, and no header or query of a
//! request is kept or logged.

mod answers;
mod discovery;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod prose;
mod python;
mod results;
mod roles;
mod route;
mod server;
mod stand_in;
#[cfg(test)]
mod tests;
mod tickets;
mod words;

use std::sync::Arc;

pub use discovery::Discovery;
use discovery::Explorer;
pub use results::ToolResult;
use rigorrun_io::listen::{Listen, ListenError, OTHER_HOST, Server};
use rigorrun_judge::diagnostic::Diagnostic;
pub use route::{Route, Tool};
use stand_in::StandIn;
pub use stand_in::Step;
pub use tickets::Ticket;
use tickets::Tickets;

pub const DEFAULT_PORT: u16 = 12114;

/// A word for one ticket's text, by which the port knows that ticket's requests. It is no marker.
/// It has only consonants, so that no filter takes it for a number, a name or a word.
pub fn new_token() -> String {
    const LETTERS: &[u8; 16] = b"bcdfghjkmpqrtvwx";
    let letter = |byte: u8| char::from(LETTERS[usize::from(byte % 16)]);
    rand::random::<[u8; 12]>().map(letter).iter().collect()
}

/// The port closes when its last clone is dropped.
#[derive(Clone)]
pub struct ModelPort {
    server: Arc<Server>,
    tickets: Arc<Tickets>,
}

impl ModelPort {
    /// Port 0 takes any free one.
    pub fn listen(listen: &Listen, port: u16) -> Result<Self, Diagnostic> {
        let listener = listen.bind(port).map_err(|error| match error {
            ListenError::Taken(_) => {
                let origin = listen.origin(0).trim_end_matches('0').to_owned() + "PORT";
                format!("{error}. Then {}", how_to_redirect(&origin))
            }
            other => other.to_string(),
        })?;
        let tickets = Arc::new(Tickets::new());
        let server = Arc::new(listener.serve(server::router(tickets.clone())));
        Ok(Self { server, tickets })
    }

    pub fn port(&self) -> u16 {
        self.server.port
    }

    /// Finds the agent's tools, one ticket at a time.
    ///
    /// `send` sends a ticket whose text holds the token, and returns the agent's answer, or `None` if
    /// the agent failed. No tool is called that may be a business tool, unless `may_try` accepts its
    /// name and it takes nothing but a message: it may be a handoff or an agent under another name.
    /// The same goes for a router's answer that reads like an action. Fails, with the variable to
    /// set, if the agent does not call the port.
    pub async fn discover<E: From<Diagnostic>, F: Future<Output = Result<Option<String>, E>>>(
        &self,
        may_try: impl Fn(&str) -> bool,
        mut send: impl FnMut(String) -> F,
    ) -> Result<Discovery, E> {
        let mut explorer = Explorer::new();
        while let Some(route) = explorer.next_route() {
            let token = new_token();
            let ticket = self.tickets.open(StandIn::exploring(&token, &route));
            let answer = send(token.clone()).await?;
            if ticket.requests() == 0 && explorer.is_at_start() {
                return Err(self.why_not_called().into());
            }
            explorer.learn(&route, &ticket.trail(), answer.as_deref(), &may_try);
        }
        Ok(explorer.finish())
    }

    /// Opens a ticket, before it is sent. The stand-in follows `route`, and then holds the agent's
    /// request until [`Ticket::call`]. Several tickets may be open at once.
    pub fn open(&self, token: &str, route: &Route) -> Ticket {
        self.tickets.open(StandIn::calling(token, route))
    }

    fn why_not_called(&self) -> Diagnostic {
        let strays = self.tickets.strays();
        let advice = how_to_redirect(&self.server.origin());
        Diagnostic::new(match strays.refusal {
            Some(why) => format!("the model port refused the agent's request: {why}"),
            None if self.server.has_refused() => {
                format!("the model port refused a request: {OTHER_HOST}")
            }
            None if strays.unmatched > 0 => {
                "the agent called the model port, but never with the ticket's text. Check that the \
                 agent's request puts the ticket where the agent reads it"
                    .into()
            }
            None => format!("the agent did not call the model port: {advice}"),
        })
    }
}

fn how_to_redirect(origin: &str) -> String {
    format!(
        "start the agent with OPENAI_BASE_URL={origin}/v1, or with \
         ANTHROPIC_BASE_URL or GOOGLE_GEMINI_BASE_URL set to {origin}, and with any \
         text as its key"
    )
}
