//! The open tickets, and which of them a request belongs to.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rigorrun_io::random;
use rigorrun_models::{Message, Request, Turn};
use tokio::sync::watch;

use super::results::ToolResult;
use super::route::Tool;
use super::stand_in::{Batch, Decision, StandIn, Step, Trail};

/// A closed ticket is kept for a while, so that the agent's run can get past its routers and end.
const MAX_CLOSED: usize = 64;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Shared {
    stand_in: Mutex<StandIn>,
    changed: watch::Sender<()>,
    /// For each reply in a thread: its id, and the request's instructions and tools.
    threads: Mutex<Vec<(String, String, Vec<rigorrun_models::Tool>)>>,
}

impl Shared {
    /// Gives a request what it leaves to its thread.
    fn complete(&self, request: &mut Request, id: &str) {
        let mut threads = lock(&self.threads);
        let previous = request.previous.as_deref().unwrap_or_default();
        if let Some((_, instructions, tools)) = threads.iter().rfind(|it| previous.ends_with(&it.0))
        {
            if request.instructions.is_empty() {
                request.instructions.clone_from(instructions);
            }
            if request.tools.is_empty() {
                request.tools.clone_from(tools);
            }
        }
        threads.push((
            id.into(),
            request.instructions.clone(),
            request.tools.clone(),
        ));
    }

    fn change<T>(&self, change: impl FnOnce(&mut StandIn) -> T) -> T {
        let result = change(&mut lock(&self.stand_in));
        self.changed.send_replace(());
        result
    }

    async fn wait_for<T>(&self, mut ready: impl FnMut(&mut StandIn) -> Option<T>) -> T {
        let mut changes = self.changed.subscribe();
        loop {
            let found = ready(&mut lock(&self.stand_in));
            if let Some(found) = found {
                return found;
            }
            // `self` holds the sender, so this cannot fail.
            let _ = changes.changed().await;
        }
    }
}

/// An open ticket. Dropping it gives the agent the final answer.
pub struct Ticket(Arc<Shared>);

impl Ticket {
    /// Makes these calls in one reply, when the agent next offers their tools, and returns their
    /// results from its next request.
    ///
    /// That request may never come, as after the agent's last allowed step, so race this against the
    /// agent's answer. Cancelling withdraws calls that the agent has not been given.
    pub async fn call(&self, steps: Vec<Step>) -> Vec<Option<ToolResult>> {
        struct Withdraw<'a>(&'a Shared);
        impl Drop for Withdraw<'_> {
            fn drop(&mut self) {
                self.0.change(|it| {
                    if matches!(it.batch, Batch::Ready(_)) {
                        it.batch = Batch::Awaited;
                    }
                });
            }
        }
        if steps.is_empty() {
            return Vec::new();
        }
        let _withdraw = Withdraw(&self.0);
        self.0
            .change(|it| (it.batch, it.was_delivered) = (Batch::Ready(steps), false));
        let results = self.0.wait_for(|it| match &it.batch {
            Batch::Returned(results) => Some(results.clone()),
            _ => None,
        });
        results.await
    }

    /// Whether the agent was given the latest calls. They may then have run, even with no result.
    pub fn was_delivered(&self) -> bool {
        lock(&self.0.stand_in).was_delivered
    }

    /// How many requests belonged to the ticket.
    pub fn requests(&self) -> usize {
        lock(&self.0.stand_in).trail.requests
    }

    /// Tools that were offered only after a call, as after a login.
    pub fn unlocked(&self) -> Vec<Tool> {
        lock(&self.0.stand_in).unlocked()
    }

    pub(super) fn trail(&self) -> Trail {
        lock(&self.0.stand_in).trail.clone()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.0.change(StandIn::close);
    }
}

/// Requests that reached the port, but no ticket.
#[derive(Clone, Default)]
pub(super) struct Strays {
    pub unmatched: usize,
    pub refusal: Option<String>,
}

struct Entry {
    number: u64,
    token: String,
    conversation: Option<String>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Registry {
    entries: Vec<Entry>,
    /// Numbers tickets and replies alike, from 1.
    last_number: u64,
    strays: Strays,
}

pub(super) struct Tickets {
    /// Starts every id that this port gives out. The ticket's number follows.
    prefix: String,
    registry: Mutex<Registry>,
}

impl Tickets {
    pub fn new() -> Self {
        Self {
            prefix: format!("{}t", random::hex(5)),
            registry: Mutex::default(),
        }
    }

    pub fn open(&self, stand_in: StandIn) -> Ticket {
        let token = stand_in.trail.token.clone();
        let shared = Arc::new(Shared {
            stand_in: stand_in.into(),
            changed: watch::Sender::new(()),
            threads: Mutex::default(),
        });
        let mut registry = lock(&self.registry);
        let is_closed = |it: &Entry| !lock(&it.shared.stand_in).is_open;
        if registry.entries.iter().filter(|it| is_closed(it)).count() > MAX_CLOSED
            && let Some(oldest) = registry.entries.iter().position(is_closed)
        {
            registry.entries.remove(oldest);
        }
        registry.last_number += 1;
        let number = registry.last_number;
        registry.entries.push(Entry {
            number,
            token,
            conversation: None,
            shared: shared.clone(),
        });
        Ticket(shared)
    }

    pub fn strays(&self) -> Strays {
        lock(&self.registry).strays.clone()
    }

    pub fn note_refusal(&self, why: &str) {
        lock(&self.registry).strays.refusal = Some(why.into());
    }

    /// An id for a reply that belongs to this ticket, or to none for 0.
    pub fn new_id(&self, ticket: u64) -> String {
        let mut registry = lock(&self.registry);
        registry.last_number += 1;
        format!("{}{ticket}r{}", self.prefix, registry.last_number)
    }

    /// The reply's id and what it says, or why the request is refused.
    pub async fn reply(&self, request: &mut Request) -> Result<(String, Turn), String> {
        let Some((number, shared)) = self.find(request) else {
            return Ok((self.new_id(0), StandIn::harmless_reply(request)));
        };
        let id = self.new_id(number);
        if request.is_thread {
            shared.complete(request, &id);
        }
        let has_results = shared.change(|it| it.receive(request));
        let turn = shared.wait_for(|it| match it.decide(request, has_results, &id) {
            Decision::Reply(turn) => Some(Ok(turn)),
            Decision::Refuse(why) => Some(Err(why)),
            Decision::Hold => None,
        });
        let turn = turn.await?;
        Ok((id, turn))
    }

    /// The latest sign decides, since a history may hold earlier tickets. A tool's result may quote
    /// any ticket, so its text is no sign.
    fn find(&self, request: &Request) -> Option<(u64, Arc<Shared>)> {
        let mut registry = lock(&self.registry);
        let entries = &registry.entries;
        let by_id = |id: &str| {
            id.split_once(&self.prefix)?
                .1
                .split_once('r')?
                .0
                .parse::<u64>()
                .ok()
        };
        let by_token = |text: &str| {
            let text = text.to_ascii_lowercase();
            let held = entries
                .iter()
                .filter(|it| !it.token.is_empty() && text.contains(&it.token));
            held.max_by_key(|it| text.rfind(&it.token))
                .map(|it| it.number)
        };
        let by_message = request
            .messages
            .iter()
            .rev()
            .find_map(|message| match message {
                Message::User(text) => by_token(text),
                Message::Assistant(turn) => turn.calls.iter().find_map(|it| by_id(&it.id)),
                Message::Results(results) => results.iter().find_map(|it| by_id(&it.id)),
            });
        let by_conversation = || {
            let id = request.conversation.as_ref()?;
            entries
                .iter()
                .rfind(|it| it.conversation.as_ref() == Some(id))
                .map(|it| it.number)
        };
        let by_own_words = || {
            request
                .messages
                .iter()
                .rev()
                .find_map(|message| match message {
                    Message::Assistant(turn) => by_token(&turn.text),
                    _ => None,
                })
        };
        let number = by_message
            .or_else(|| by_token(&request.instructions))
            .or_else(|| by_id(request.previous.as_deref()?))
            .or_else(by_conversation)
            .or_else(by_own_words);
        let Some(entry) = registry
            .entries
            .iter_mut()
            .find(|it| Some(it.number) == number)
        else {
            registry.strays.unmatched += 1;
            return None;
        };
        if request.conversation.is_some() {
            entry.conversation.clone_from(&request.conversation);
        }
        Some((entry.number, entry.shared.clone()))
    }
}
