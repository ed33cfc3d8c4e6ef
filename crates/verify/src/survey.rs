//! A quick first pass that judges nothing. It finds the calls that fill the server with something
//! to work on, and the read tools through which to watch it.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use crate::Options;
use crate::mcp::{ServerFailure, Tool};
use crate::observe::is_incidental;
use crate::reach::{Given, Guess, Search, words_of};
use crate::result::Kind;
use crate::sandbox::Sandbox;
use crate::session::Session;

/// A slower tool would hold up the trial of every other. One that makes things is worth more.
const PATIENCE: Duration = Duration::from_millis(900);
const PATIENCE_WITH_MAKERS: Duration = Duration::from_secs(5);
/// The server is known to start, and now shares the machine with other trials.
const RESTART_TIME: Duration = Duration::from_secs(90);
const MAKERS: &str = "create add new insert put set save store";
const MAX_TOOLS: usize = 1_000;
const MAX_OF_A_KIND: usize = 12;

pub struct Survey {
    pub tools: Vec<Tool>,
    /// A guess that worked, by tool.
    pub guesses: HashMap<String, Guess>,
    /// The tools that other trials may call, in an order that worked.
    helpers: Vec<usize>,
    pub slow: HashSet<String>,
}

fn is_named(tool: &Tool, verbs: &str) -> bool {
    let words = words_of(&tool.name);
    verbs
        .split(' ')
        .any(|verb| words.iter().any(|it| it == verb))
}

fn may_help(tool: &Tool) -> bool {
    let takes_away = tool.annotations["destructiveHint"] == true
        || is_named(tool, "delete remove drop clear reset purge close stop");
    !tool.is_task && (tool.is_read_only() || !takes_away || is_named(tool, MAKERS))
}

/// Writers come before readers, except those that work on something that is there already.
fn rank(tool: &Tool) -> usize {
    let required = tool.schema["required"].as_array().into_iter().flatten();
    let mut names = required.filter_map(|name| words_of(name.as_str()?).pop());
    match (tool.is_read_only(), is_named(tool, MAKERS)) {
        (false, true) => 0,
        (false, false) if names.all(|word| word != "id") => 1,
        (true, _) => 2,
        (false, false) => 3,
    }
}

impl Survey {
    pub async fn take(sandbox: &mut Sandbox, given: &Given, options: &Options) -> Result<Self> {
        let (mut session, mut tools) = first_start(sandbox, options).await?;
        ensure!(
            tools.len() <= MAX_TOOLS,
            "it lists more than {MAX_TOOLS} tools"
        );
        given.hand_to(&mut tools)?;
        let mut waiting: Vec<usize> = (0..tools.len())
            .filter(|it| may_help(&tools[*it]))
            .collect();
        waiting.sort_by_key(|it| rank(&tools[*it]));
        let mut survey = Self {
            tools,
            guesses: HashMap::new(),
            helpers: Vec::new(),
            slow: HashSet::new(),
        };
        // A second round lets a tool use what later ones answered.
        for _ in 0..2 {
            for index in std::mem::take(&mut waiting) {
                let is_spoilt = match survey.visit(&mut session, index, options).await {
                    Ok(Visit::Refused) => {
                        waiting.push(index);
                        false
                    }
                    Ok(visit) => visit == Visit::Removed,
                    Err(ServerFailure::Hung(_)) => {
                        survey.slow.insert(survey.tools[index].name.clone());
                        !session.client.is_responsive(PATIENCE).await
                    }
                    Err(_) => true,
                };
                if is_spoilt {
                    session.stop().await;
                    session = Session::start(sandbox)?;
                    // If this fails, so does the next visit, and the trials say why.
                    let _ = survey.prepare(&mut session, None, options).await;
                }
            }
        }
        session.stop().await;
        Ok(survey)
    }

    async fn visit(
        &mut self,
        session: &mut Session,
        index: usize,
        options: &Options,
    ) -> Result<Visit, ServerFailure> {
        let tool = &self.tools[index];
        let is_alike = |it: &&usize| self.tools[**it].is_read_only() == tool.is_read_only();
        if self.helpers.iter().filter(is_alike).count() >= MAX_OF_A_KIND {
            return Ok(Visit::Done);
        }
        session.look_away()?;
        let patience = if rank(tool) == 0 {
            PATIENCE_WITH_MAKERS
        } else {
            PATIENCE
        };
        let mut search = Search::new(tool, Guess::default());
        while let Some((guess, arguments)) = search.next(&session.pool) {
            let reply = session
                .call(tool, &arguments, patience.min(options.timeout))
                .await?;
            if let Some(error) = reply.error {
                search.refused(&guess, &error, &session.pool);
                continue;
            }
            self.guesses.insert(tool.name.clone(), guess);
            let seen = session.look()?;
            if seen
                .iter()
                .any(|(kind, path)| *kind == Kind::Removed && !is_incidental(path))
            {
                return Ok(Visit::Removed);
            }
            self.helpers.push(index);
            return Ok(Visit::Done);
        }
        Ok(Visit::Refused)
    }

    /// Greets the server and calls the helpers. One of them gets only those that came before it,
    /// so that its own work is still to do.
    pub async fn prepare(
        &self,
        session: &mut Session,
        subject: Option<&Tool>,
        options: &Options,
    ) -> Result<(), ServerFailure> {
        session
            .initialize(options.timeout.max(RESTART_TIME))
            .await?;
        for tool in self.helpers.iter().map(|it| &self.tools[*it]) {
            if subject.is_some_and(|it| it.name == tool.name) {
                break;
            }
            let arguments = tool.arguments(&self.guesses[&tool.name], &session.pool);
            session.call(tool, &arguments, options.timeout).await?;
        }
        Ok(())
    }

    pub fn readers(&self) -> impl Iterator<Item = &Tool> {
        let helpers = self.helpers.iter().map(|it| &self.tools[*it]);
        helpers.filter(|tool| tool.is_read_only())
    }
}

#[derive(PartialEq)]
enum Visit {
    Done,
    Refused,
    /// It took away something that others need.
    Removed,
}

/// A server that exits at once may want a folder to work on.
async fn first_start(sandbox: &mut Sandbox, options: &Options) -> Result<(Session, Vec<Tool>)> {
    let mut first_failure = None;
    loop {
        let mut session = Session::start(sandbox)?;
        let failure = match session.initialize(options.timeout).await {
            Ok(tools) => return Ok((session, tools)),
            Err(failure) => failure,
        };
        session.stop().await;
        if first_failure.is_some() || !matches!(failure, ServerFailure::Exited(_)) {
            let failure = first_failure.unwrap_or(failure);
            bail!("{} did not list its tools: {failure}", options.package);
        }
        first_failure = Some(failure);
        sandbox.offer_fixture_as_argument();
    }
}
