//! A quick first pass that decides no verdict. It finds the calls that give the server data to work
//! on, and the read tools that show its state.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use regex::Regex;

use crate::Options;
use crate::arguments::{Guess, Search, UserArguments, singular_words};
use crate::mcp::ServerFailure;
use crate::observe::is_incidental;
use crate::result::EffectKind;
use crate::server::{RunningServer, Servers};
use crate::tool::Tool;

/// A slower tool would delay every other tool's trial.
const TIME_LIMIT: Duration = Duration::from_secs(5);
/// How long a tool may only wait, unless it creates data.
const PATIENCE: Duration = Duration::from_millis(400);
pub const QUICK: Duration = Duration::from_secs(1);
/// The start and the setup calls are known to work, and the server now shares the machine with other trials.
const RESTART_TIME_LIMIT: Duration = Duration::from_secs(90);
const CREATE_VERBS: &str = "create add new insert put set save store";
const MAX_TOOLS: usize = 1_000;
const MAX_OF_A_KIND: usize = 12;
/// Trying read tools together takes two servers.
const MIN_TOGETHER: usize = 3;

pub struct Discovery {
    pub tools: Vec<Tool>,
    pub names: BTreeSet<String>,
    /// For each tool, a choice of arguments that it accepted.
    pub guesses: HashMap<String, Guess>,
    /// The tools that trials call to set up and read state, in an order that worked.
    setup_tools: Vec<usize>,
    pub slow: HashSet<String>,
    /// Every read tool was quick, and changed nothing.
    are_readers_quiet: bool,
}

fn is_named(tool: &Tool, verbs: &str) -> bool {
    let words = singular_words(&tool.name);
    verbs
        .split(' ')
        .any(|verb| words.iter().any(|it| it == verb))
}

fn may_set_up(tool: &Tool) -> bool {
    let takes_away = tool.annotations["destructiveHint"] == true
        || is_named(tool, "delete remove drop clear reset purge close stop");
    !tool.is_task && (tool.is_read_only() || !takes_away || is_named(tool, CREATE_VERBS))
}

/// Tools that create data come first, then other writers, then readers, and last the writers that
/// need an existing id.
fn rank(tool: &Tool) -> usize {
    let required = tool.schema["required"].as_array().into_iter().flatten();
    let mut names = required.filter_map(|name| singular_words(name.as_str()?).pop());
    match (tool.is_read_only(), is_named(tool, CREATE_VERBS)) {
        (false, true) => 0,
        (false, false) if names.all(|word| word != "id") => 1,
        (true, _) => 2,
        (false, false) => 3,
    }
}

impl Discovery {
    pub async fn run(
        servers: &Servers,
        mut server: RunningServer,
        tools: Vec<Tool>,
        options: &Options,
    ) -> Result<Self> {
        servers.start_spares(tools.len().saturating_sub(1))?;
        let mut waiting: Vec<usize> = (0..tools.len())
            .filter(|it| may_set_up(&tools[*it]))
            .collect();
        waiting.sort_by_key(|it| rank(&tools[*it]));
        let mut discovery = Self {
            names: tools.iter().map(|tool| tool.name.clone()).collect(),
            tools,
            guesses: HashMap::new(),
            setup_tools: Vec::new(),
            slow: HashSet::new(),
            are_readers_quiet: true,
        };
        // A second round lets a tool use what later ones answered.
        for _ in 0..2 {
            for index in std::mem::take(&mut waiting) {
                let needs_restart = match discovery.visit(&mut server, index, options).await {
                    Ok(Visit::Refused) => {
                        waiting.push(index);
                        false
                    }
                    Ok(visit) => visit == Visit::Removed,
                    Err(ServerFailure::Hung(_)) => {
                        discovery.slow.insert(discovery.tools[index].name.clone());
                        !server.is_responsive(QUICK).await
                    }
                    Err(_) => true,
                };
                if needs_restart {
                    server.stop().await;
                    server = servers.start().await?;
                    // If this fails, so does the next visit, and the trials say why.
                    let _ = discovery.prepare(&mut server, None, options).await;
                }
            }
        }
        server.stop().await;
        Ok(discovery)
    }

    async fn visit(
        &mut self,
        server: &mut RunningServer,
        index: usize,
        options: &Options,
    ) -> Result<Visit, ServerFailure> {
        let tool = &self.tools[index];
        let is_alike = |it: &&usize| self.tools[**it].is_read_only() == tool.is_read_only();
        if self.setup_tools.iter().filter(is_alike).count() >= MAX_OF_A_KIND {
            return Ok(Visit::Done);
        }
        server.discard_changes()?;
        let limit = TIME_LIMIT.min(options.timeout);
        let patience = if rank(tool) == 0 { limit } else { PATIENCE };
        let mut search = Search::new(tool, Guess::default());
        while let Some((guess, arguments)) = search.next(&server.pool) {
            let started = Instant::now();
            let mut replies = server
                .call_each(tool, &[arguments], limit, patience)
                .await?;
            if let Some(error) = replies.remove(0).error {
                search.refused(&guess, &error, &server.pool);
                continue;
            }
            self.guesses.insert(tool.name.clone(), guess);
            let observed = server.take_changes()?;
            self.are_readers_quiet &=
                !tool.is_read_only() || (observed.is_empty() && started.elapsed() < QUICK);
            if observed
                .iter()
                .any(|(kind, path)| *kind == EffectKind::Removed && !is_incidental(path))
            {
                return Ok(Visit::Removed);
            }
            self.setup_tools.push(index);
            return Ok(Visit::Done);
        }
        Ok(Visit::Refused)
    }

    /// Initializes the server and calls the setup tools. If `subject` is one of them, this stops
    /// before it, so that its own call still has an effect.
    pub async fn prepare(
        &self,
        server: &mut RunningServer,
        subject: Option<&Tool>,
        options: &Options,
    ) -> Result<(), ServerFailure> {
        let limit = options.timeout.max(RESTART_TIME_LIMIT);
        server.initialize(limit).await?;
        for tool in self.setup_tools.iter().map(|it| &self.tools[*it]) {
            if subject.is_some_and(|it| it.name == tool.name) {
                break;
            }
            let arguments = tool.arguments(&self.guesses[&tool.name], &server.pool);
            server.call(tool, &arguments, limit).await?;
        }
        Ok(())
    }

    pub fn readers(&self) -> impl Iterator<Item = &Tool> {
        let setup_tools = self.setup_tools.iter().map(|it| &self.tools[*it]);
        setup_tools.filter(|tool| tool.is_read_only())
    }

    /// The read tools to try together. They follow one another, so the same setup suits them all.
    pub fn quiet_readers(&self) -> Vec<&Tool> {
        let setup_tools = self.setup_tools.iter().map(|it| &self.tools[*it]);
        let readers = setup_tools.skip_while(|tool| !tool.is_read_only());
        let readers = Vec::from_iter(readers.take_while(|tool| tool.is_read_only()));
        match self.are_readers_quiet && readers.len() >= MIN_TOGETHER {
            true => readers,
            false => Vec::new(),
        }
    }
}

#[derive(PartialEq)]
enum Visit {
    Done,
    Refused,
    /// It removed something that other tools need.
    Removed,
}

/// A server that exits at once may want a folder to work on.
pub async fn first_start(
    servers: &mut Servers,
    given: &UserArguments,
    options: &Options,
) -> Result<(RunningServer, Vec<Tool>)> {
    let mut first_failure = None;
    loop {
        let mut server = servers.start().await?;
        servers.start_spares(1)?;
        let failure = match server.initialize(options.timeout).await {
            Ok(mut tools) => {
                ensure!(
                    tools.len() <= MAX_TOOLS,
                    "it lists more than {MAX_TOOLS} tools"
                );
                given.apply_to(&mut tools)?;
                return Ok((server, tools));
            }
            Err(failure) => failure,
        };
        server.stop().await;
        servers.stop_spares().await;
        if first_failure.is_some() || !matches!(failure, ServerFailure::Exited(_)) {
            let failure = first_failure.unwrap_or(failure).to_string();
            let advice = advice(&failure).unwrap_or_default();
            bail!(
                "{} did not list its tools: {failure}{advice}",
                options.package
            );
        }
        first_failure = Some(failure);
        servers.sandbox.offer_fixture_as_argument();
    }
}

fn advice(failure: &str) -> Option<String> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\b[A-Z][A-Z0-9_]*_(KEY|TOKEN|SECRET|PASSWORD|UR[IL]|HOST|ID)\b").unwrap()
    });
    let name = VARIABLE.find(failure)?.as_str();
    Some(format!(
        "\nGive it a placeholder with --env {name}=placeholder."
    ))
}
