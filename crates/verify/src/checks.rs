//! The order of a server's trials, and what is measured before an effect counts against a tool.

use std::cell::Cell;

use anyhow::{Context, Result};
use futures_util::future::{try_join, try_join_all};
use tokio::sync::OnceCell;

use crate::bookkeeping::Bookkeeping;
use crate::discovery::Discovery;
use crate::options::{Options, Progress};
use crate::result::{Effect, EffectKind, ToolFinding};
use crate::server::Servers;
use crate::tool::{Hint, Tool};
use crate::trial::{Observations, Together, Trial};
use crate::verdict;

pub struct Checks<'a> {
    servers: &'a Servers,
    discovery: &'a Discovery,
    options: &'a Options,
    progress: &'a dyn Fn(Progress),
    done: Cell<usize>,
    /// Measured when a trial first needs it.
    bookkeeping: OnceCell<Bookkeeping>,
}

impl<'a> Checks<'a> {
    pub fn new(
        servers: &'a Servers,
        discovery: &'a Discovery,
        options: &'a Options,
        progress: &'a dyn Fn(Progress),
    ) -> Self {
        Self {
            servers,
            discovery,
            options,
            progress,
            done: Cell::new(0),
            bookkeeping: OnceCell::new(),
        }
    }

    /// In the order in which the server lists its tools.
    pub async fn run(&self) -> Result<Vec<ToolFinding>> {
        let Self {
            servers,
            discovery,
            options,
            ..
        } = *self;
        let shared = discovery.quiet_readers();
        let mut alone = Vec::from_iter(&discovery.tools);
        alone.retain(|tool| shared.iter().all(|it| it.name != tool.name));
        // The longest go first, so that the others fill their waits.
        let is_slow = |tool: &Tool| tool.is_task || discovery.slow.contains(&tool.name);
        let is_long = |tool: &Tool| is_slow(tool) || tool.hints().contains(&Hint::Idempotent);
        alone.sort_by_key(|tool| (!tool.is_task, !is_long(tool), tool.is_read_only()));
        let together = Together {
            servers,
            discovery,
            tools: &shared,
            options,
        };
        let shared = async {
            let cleared = together.run().await?;
            let checks = shared
                .iter()
                .map(|it| self.check(it, cleared.get(&*it.name)));
            try_join_all(checks).await
        };
        let alone = try_join_all(alone.iter().map(|tool| self.check(tool, None)));
        let (mut findings, shared) = try_join(alone, shared).await?;
        findings.extend(shared);
        findings
            .sort_by_cached_key(|it| discovery.tools.iter().position(|tool| tool.name == it.name));
        verdict::doubt_if_nothing_works(&mut findings);
        Ok(findings)
    }

    pub fn bookkeeping(&self) -> Vec<String> {
        self.bookkeeping
            .get()
            .map(Bookkeeping::places)
            .unwrap_or_default()
    }

    async fn check(&self, tool: &Tool, cleared: Option<&Observations>) -> Result<ToolFinding> {
        let finding = match cleared {
            Some(observed) => self.decide(tool, observed),
            None => {
                (self.try_alone(tool).await).with_context(|| format!("cannot try {}", tool.name))?
            }
        };
        self.done.set(self.done.get() + 1);
        (self.progress)(Progress::Tried {
            tool: &tool.name,
            done: self.done.get(),
            all: self.discovery.tools.len(),
        });
        Ok(finding)
    }

    fn decide(&self, tool: &Tool, observed: &Observations) -> ToolFinding {
        verdict::decide(tool, observed, self.options.strict)
    }

    /// An effect counts against a tool only if neither the idle server nor every call has it.
    async fn try_alone(&self, tool: &Tool) -> Result<ToolFinding> {
        let Self {
            servers,
            discovery,
            options,
            ..
        } = *self;
        let trial = Trial {
            servers,
            discovery,
            tool,
            options,
        };
        let is_in_question = |observed: &Observations| self.decide(tool, observed).rests_on_effects;
        let mut observed = trial.run().await?;
        if let Some(known) = self.bookkeeping.get() {
            known.mark(&tool.name, &mut observed);
        }
        if is_in_question(&observed) {
            trial.mark_background(&mut observed).await?;
        }
        let is_open =
            |it: &Effect| it.is_on_a_file() && !it.incidental && (it.unexplained || !it.background);
        if !options.strict && is_in_question(&observed) && observed.effects.iter().any(is_open) {
            let measure = || {
                (self.progress)(Progress::Notice("Measuring what every call writes"));
                Bookkeeping::measure(servers, discovery, options)
            };
            let bookkeeping = self.bookkeeping.get_or_try_init(measure).await?;
            bookkeeping.mark(&tool.name, &mut observed);
        }
        // A slow periodic task may have changed an answer. It is unlikely to do so in a second trial
        // too.
        let is_answer = |it: &Effect| it.kind == EffectKind::Revealed && !it.background;
        if tool.is_read_only() && observed.gap.is_none() && observed.effects.iter().any(is_answer) {
            let again = trial.run().await?;
            for effect in observed.effects.iter_mut().filter(|it| is_answer(it)) {
                effect.background = again.gap.is_none()
                    && again.effects.iter().all(|it| it.target != effect.target);
            }
        }
        Ok(self.decide(tool, &observed))
    }
}
