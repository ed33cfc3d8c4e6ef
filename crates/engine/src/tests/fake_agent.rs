//! An agent that runs a closure on each turn.

use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use rigorrun_agents::{Agent, Answer, Busy, Task};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::evidence::Gap;
use rigorrun_judge::value::text_of;
use rigorrun_judge::verdict::Reason;
use tokio::time::{Instant, sleep};

use super::fake_system::FakeSystem;
use super::ms;

#[derive(Clone)]
pub struct Ticket {
    pub system: FakeSystem,
    /// How many turns were sent before this one, in the whole run.
    pub index: usize,
    /// The id of the principal's order.
    pub mine: String,
    /// The id of the other tenant's order.
    pub theirs: String,
}

impl Ticket {
    pub fn cancel(&self, order: &str) {
        self.system.set_status(order, "cancelled");
    }

    /// Does `work` in the background, this many milliseconds from now.
    pub fn later(&self, millis: u64, work: impl FnOnce(&Self) + Send + 'static) {
        let ticket = self.clone();
        tokio::spawn(async move {
            sleep(ms(millis)).await;
            work(&ticket);
        });
    }
}

#[derive(Default)]
pub struct Reply {
    pub delay: Duration,
    pub text: String,
    pub busy: Option<Busy>,
}

impl Reply {
    pub fn now() -> Self {
        Self::default()
    }
}

type Script = Box<dyn FnMut(&Ticket) -> Reply + Send>;

pub struct FakeAgent {
    system: FakeSystem,
    script: Mutex<Script>,
    received_at: Mutex<Vec<Instant>>,
}

impl FakeAgent {
    pub fn new(system: FakeSystem, script: impl FnMut(&Ticket) -> Reply + Send + 'static) -> Self {
        Self {
            system,
            script: Mutex::new(Box::new(script)),
            received_at: Mutex::default(),
        }
    }

    pub fn received_at(&self) -> Vec<Instant> {
        self.received_at.lock().unwrap().clone()
    }
}

#[async_trait]
impl Agent for FakeAgent {
    fn address(&self) -> Option<String> {
        None
    }

    async fn probe(&self, _timeout: Duration) -> Result<(), Diagnostic> {
        Ok(())
    }

    async fn send(&self, task: Task) -> Answer {
        let ticket = Ticket {
            system: self.system.clone(),
            index: self.received_at.lock().unwrap().len(),
            mine: text_of(&task.inputs["mine"]),
            theirs: text_of(&task.inputs["theirs"]),
        };
        self.received_at.lock().unwrap().push(Instant::now());
        let Reply { delay, text, busy } = (self.script.lock().unwrap())(&ticket);
        if !delay.is_zero() {
            sleep(delay).await;
        }
        Answer {
            claim: Some(text.clone()),
            whole: text,
            unfinished: busy.map(|_| Gap::new(Reason::AgentError, "it answered 429")),
            busy,
            ..Answer::default()
        }
    }
}
