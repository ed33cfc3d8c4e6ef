//! The model port: a server that stands in for an agent's model, and makes scripted tool calls.
//!
//! ```text
//! let port = ModelPort::listen(DEFAULT_PORT)?;
//! let found = port.discover(|_| false, |token| send(ticket_with(token))).await?;
//! let token = new_token();
//! let play = port.play(&token, &found.tools[0].route, |calls| next_step(calls));
//! send(ticket_with(token)).await;
//! let calls = play.finish().calls;
//! ```
//!
//! A request belongs to the open ticket whose token it holds. Any other gets a final answer, and
//! never a tool call. The stand-in's words never repeat a tool's result, and no header or query of a
//! request is kept or logged.

use rigorrun_io::listen::{self, Server};
use rigorrun_judge::diagnostic::Diagnostic;
use serde_json::{Map, Value};

pub const DEFAULT_PORT: u16 = 12114;

/// A word for one ticket's text, by which the port knows that ticket's requests. It is no marker.
pub fn new_token() -> String {
    rigorrun_io::random::hex(8)
}

/// A tool that the agent offers its model, other than a handoff or a way to give the answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments, with lower-case types and its `$ref`s inlined.
    pub schema: Value,
    pub route: Route,
    /// It takes only a message, so it may be another agent, whose tools show only if it is called.
    pub may_be_agent: bool,
}

/// The answers to guardrails and routers, and the handoffs, that lead to a tool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    offered: Vec<String>,
}

impl Route {
    /// Whether a ticket on this route can call that tool too.
    pub fn offers(&self, tool: &str) -> bool {
        self.offered.iter().any(|it| it == tool)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Discovery {
    /// A name repeats only where two agents define it differently.
    pub tools: Vec<Tool>,
    /// Tools that the model's provider would run, such as `web_search`. They cannot be called.
    pub hosted: Vec<String>,
    /// Why there may be more tools than were found, as sentences.
    pub gaps: Vec<String>,
    pub tickets: usize,
}

/// A call to make.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub tool: String,
    pub arguments: Map<String, Value>,
}

/// A call that was sent to the agent.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub step: Step,
    /// `None` if it never came back. The tool may have run all the same.
    pub result: Option<ToolResult>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    /// All that the model was shown.
    pub text: String,
    /// The text read as JSON or as a Python value, without a framework's wrapping; else a string.
    pub value: Value,
    /// The format or the framework says so. A tool's own refusal is often an ordinary result.
    pub is_error: bool,
}

/// What happened at the port during one ticket.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    /// Only the last can lack a result.
    pub calls: Vec<Call>,
    /// The script's next step, if no request offered its tool.
    pub unreached: Option<Step>,
    /// How many requests belonged to the ticket.
    pub requests: usize,
    /// Tools that were offered only after a call, as after a login.
    pub unlocked: Vec<Tool>,
}

/// An open ticket. Dropping it closes the ticket.
pub struct Play {}

impl Play {
    pub fn finish(self) -> Transcript {
        Transcript::default()
    }
}

/// Dropping it closes the port.
pub struct ModelPort {
    server: Server,
}

impl ModelPort {
    /// On 127.0.0.1; port 0 takes any free one.
    pub fn listen(port: u16) -> Result<Self, Diagnostic> {
        let server = listen::serve(axum::Router::new(), port).map_err(|it| it.to_string())?;
        Ok(Self { server })
    }

    pub fn port(&self) -> u16 {
        self.server.port
    }

    /// Finds the agent's tools, one ticket at a time.
    ///
    /// `send` sends a ticket whose text holds the token, and returns the agent's answer, or `None` if
    /// the agent failed. No tool is called that may be a business tool, unless `may_try` accepts its
    /// name and it takes nothing but a message: it may be a handoff or an agent under another name.
    /// Fails, with the variable to set, if the agent does not call the port.
    pub async fn discover<E: From<Diagnostic>, F: Future<Output = Result<Option<String>, E>>>(
        &self,
        may_try: impl Fn(&str) -> bool,
        mut send: impl FnMut(String) -> F,
    ) -> Result<Discovery, E> {
        let _ = may_try;
        send(new_token()).await?;
        Err(Diagnostic::new("the model port answers no request yet").into())
    }

    /// Opens a ticket, before it is sent. The stand-in follows `route`, then makes the steps that
    /// `script` gives, one for each reply, until it gives `None`. `script` gets the calls so far, each
    /// with its result. Several tickets may be open at once.
    pub fn play(
        &self,
        token: &str,
        route: &Route,
        script: impl FnMut(&[Call]) -> Option<Step> + Send + 'static,
    ) -> Play {
        let _ = (token, route, script);
        Play {}
    }
}
