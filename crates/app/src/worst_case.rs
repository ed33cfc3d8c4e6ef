//! `worst-case`: takes the model's place, finds out how each tool is called, and runs the calls that cross.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rigorrun_engine::connect::{OpenConnections, refuse_production};
pub use rigorrun_engine::model_port::DEFAULT_PORT;
use rigorrun_engine::model_port::{Discovery, ModelPort};
use rigorrun_engine::{
    Explorer, Interrupted, Jobs, Options, Progress, RunRequest, ScriptedModel, Watcher, explore,
    run_in_project, unix_time,
};
use rigorrun_generate::GeneratedCase;
use rigorrun_generate::worst_case::{Search, Settings, Suite as Found, Survey, Tool, Trial};
use rigorrun_judge::case::{Case, Place, Problem};
use rigorrun_judge::script::cell_of;
use rigorrun_judge::suggest;
use rigorrun_judge::text::counted;
use rigorrun_project::worst_case::{self, NAME, ToolList};
use rigorrun_project::{Project, Safety, Suite};
use rigorrun_record::{Run, Untested};

use crate::boundary::{choose_other_tenant, survey_database};
use crate::history;
use crate::run::resolve_agent;

/// A tool has returned by the time that its result reaches the port, so this is only for the
/// calibration, and for a control whose work has not shown.
const DEFAULT_SETTLE: Duration = Duration::from_millis(50);

/// With no model to wait for, a quicker agent gains nothing from tickets side by side.
const SLOW_TICKET: Duration = Duration::from_millis(250);

pub struct Request {
    pub tenant: Option<String>,
    pub other_tenant: Option<String>,
    pub port: u16,
    /// Besides the project's `worstCase.tools`.
    pub allowed_tools: Vec<String>,
}

/// `selector` is how the user named the project. With `options.cases` or `options.resume`, the saved
/// cases are run, and there is no new search. `on_listening` is told the model's port.
pub async fn run(
    selector: Option<&str>,
    agent: Option<&str>,
    request: Request,
    options: &Options,
    watcher: &Watcher,
    on_listening: impl FnOnce(u16),
) -> Result<Run> {
    let project = &rigorrun_project::find(selector)?;
    refuse_production(project)?;
    ensure!(
        options.variants.is_none(),
        "--variants rewords a ticket for a model, and `worst-case` has no model to persuade"
    );
    let words = command(&request);
    let mut resolved = resolve_agent(
        project,
        selector,
        agent,
        &Vec::from_iter(words.iter().map(String::as_str)),
        options,
    )?;
    let waits_to_settle = options.settle.is_some_and(|it| it != DEFAULT_SETTLE);
    let mut options = Options {
        settle: options.settle.or(Some(DEFAULT_SETTLE)),
        ..options.clone()
    };
    let port = ModelPort::listen(&options.listen_in(project), request.port)?;
    on_listening(port.port());
    let scripted_model = &Rc::new(ScriptedModel::new(port, waits_to_settle));
    resolved.scripted_model = Some(scripted_model.clone());
    let mut settings = Settings {
        is_disposable: project.safety == Safety::Ephemeral || project.spec.reset.is_some(),
        allowed: [&request.allowed_tools[..], &project.spec.worst_case.tools].concat(),
        now: unix_time(),
        ..Settings::default()
    };
    let session = Session {
        project,
        scripted_model,
        watcher,
        named: &request.allowed_tools,
        command: &resolved.command,
    };

    let latency = if options.cases.is_empty() && options.resume.is_none() {
        let mut opened = watcher
            .unless_stopped(OpenConnections::open(project, watcher))
            .await??;
        let (catalog, tenancy, samples) = survey_database(&mut opened, project, NAME).await?;
        ensure!(
            tenancy.tenants.is_some() || tenancy.users.is_some(),
            "no table holds tenants or users; set `tenancy.tenants` in the project"
        );
        let sides = (request.tenant.as_ref(), request.other_tenant.as_ref());
        if let Some((other, note)) =
            choose_other_tenant(&mut opened, &catalog, &tenancy, &samples, sides).await?
        {
            (settings.tenant, settings.other_tenant) = (request.tenant.clone(), other);
            note.inspect(|it| watcher.tell(Progress::Notice(&it.to_string())));
        }
        // Of the databases, only Postgres keeps its counter where it was when a row is given a key.
        settings.may_set_keys = settings.is_disposable
            || opened
                .connections
                .iter()
                .any(|it| it.source.name().starts_with("Postgres"));
        drop(opened);
        let survey = Survey {
            catalog: &catalog,
            tenancy: &tenancy,
            samples: &samples,
            factories: &project.spec.factories,
        };
        let greetings = survey.greetings(&settings);
        explore(
            project,
            &resolved,
            &options,
            watcher,
            &greetings[0],
            async |explorer| {
                session
                    .search(explorer, survey, &greetings, settings)
                    .await?;
                Ok(explorer.latency())
            },
        )
        .await?
    } else {
        let suite = worst_case::suite(project)?;
        let Some(greeting) = suite
            .cases
            .iter()
            .map(|it| &it.case)
            .find(|it| it.is_calibration())
        else {
            bail!("there are no saved cases to replay; run `rigorrun {NAME} --tenant KEY` first");
        };
        suite.select(&options.cases)?;
        explore(
            project,
            &resolved,
            &options,
            watcher,
            greeting,
            async |explorer| {
                let (found, _) = session
                    .discover(explorer, std::slice::from_ref(greeting), &settings)
                    .await?;
                if project.safety != Safety::Ephemeral && settings.is_disposable {
                    explorer.calibrate(greeting).await?;
                    settings.is_disposable = explorer.is_reset();
                }
                check_scripts(project, &suite, &options.cases, &found, &settings)?;
                Ok(explorer.latency())
            },
        )
        .await?
    };
    if options.jobs == Jobs::Auto && latency < SLOW_TICKET && !waits_to_settle {
        options.jobs = Jobs::AtMost(1);
    }
    let suite = worst_case::suite(project)?;
    let request = RunRequest {
        project,
        suite,
        is_subset: false,
        options: &options,
        watcher,
        conclude: &|run, _, end| end.counterpart = history::counterpart(project, run),
    };
    run_in_project(request, &resolved).await
}

/// The subcommand and its options, for the command that runs a case again.
fn command(request: &Request) -> Vec<String> {
    let port = (request.port != DEFAULT_PORT).then(|| request.port.to_string());
    let options = [
        ("--tenant", &request.tenant),
        ("--other-tenant", &request.other_tenant),
        ("--port", &port),
    ];
    let given = options
        .into_iter()
        .filter_map(|(name, value)| Some((name, value.as_ref()?)));
    let allowed = request.allowed_tools.iter().map(|it| ("--allow-tool", it));
    let words = given
        .chain(allowed)
        .flat_map(|(name, value)| [name.to_owned(), value.clone()]);
    [NAME.to_owned()].into_iter().chain(words).collect()
}

struct Session<'a> {
    project: &'a Project,
    scripted_model: &'a ScriptedModel,
    watcher: &'a Watcher,
    /// The tools that `--allow-tool` names.
    named: &'a [String],
    command: &'a [String],
}

impl Session<'_> {
    /// Also returns which of the greetings the agent answered.
    async fn discover(
        &self,
        explorer: &Explorer<'_>,
        greetings: &[Case],
        settings: &Settings,
    ) -> Result<(Discovery, usize)> {
        let may_try = |name: &str| settings.names(name);
        let mut index = 0;
        let found = loop {
            match explorer.discover(&greetings[index], may_try).await {
                Err(error) if index + 1 < greetings.len() && !error.is::<Interrupted>() => {
                    index += 1
                }
                found => break found?,
            }
        };
        ensure!(
            !found.tools.is_empty(),
            "the agent called the model port, but offered its model no tool. {}",
            found.gaps.join(" ")
        );
        Ok((found, index))
    }

    /// Explores, and saves the cases.
    async fn search(
        &self,
        explorer: &Explorer<'_>,
        survey: Survey<'_>,
        greetings: &[Case],
        mut settings: Settings,
    ) -> Result<()> {
        let (found, greeting) = self.discover(explorer, greetings, &settings).await?;
        let (tools, mut untested) = business_tools(&found);
        self.watcher.tell(Progress::Notice(&format!(
            "The agent offers {}. Looking for a call of each that works.",
            counted(tools.len(), "tool")
        )));
        for name in self
            .named
            .iter()
            .filter(|it| tools.iter().all(|tool| tool.name != **it))
        {
            let fix = suggest::instead(name, tools.iter().map(|it| &it.name));
            self.watcher.tell(Progress::Notice(&format!(
                "--allow-tool {name} names no business tool; {fix}"
            )));
        }
        let mut search = loop {
            let mut search = Search::new(survey, &tools, settings.clone());
            if greeting > 0 {
                search.drop_user("the agent took no ticket from a user that was made as bait");
            }
            while self
                .round(explorer, &mut search, Search::next_probes)
                .await?
            {}
            explorer.calibrate(&search.calibration()).await?;
            if !settings.is_disposable
                || self.project.safety == Safety::Ephemeral
                || explorer.is_reset()
            {
                break search;
            }
            (settings.is_disposable, settings.may_set_keys) = (false, false);
        };
        while self
            .round(explorer, &mut search, Search::next_trials)
            .await?
        {}

        let mut suite = search.suite();
        for tool in self.scripted_model.unlocked() {
            suite.tools.push((
                tool,
                Some(
                    "the agent offers it only after another call, which a script cannot follow"
                        .into(),
                ),
            ));
        }
        if self.scripted_model.harm().is_some() {
            stop_short(&mut suite, &explorer.findings());
        }
        let comment = "This call crossed a line, or changed a real row, though it names only the principal's own bait.";
        suite
            .cases
            .extend(explorer.findings().into_iter().map(|case| GeneratedCase {
                case,
                comment: comment.into(),
            }));
        untested.extend(
            suite
                .untested
                .into_iter()
                .map(|(what, why)| Untested { what, why }),
        );
        let kept = worst_case::save(
            self.project,
            &suite.cases,
            &ToolList {
                tools: suite.tools.into_iter().collect(),
                mentioned_tables: search.mentioned_tables(),
                untested,
            },
        )?;
        if !kept.is_empty() {
            self.scripted_model
                .add_note(format!("Kept as you edited them: {}.", kept.join(", ")));
        }
        self.suggest_allowing(&tools, &search.risky_tools(), &settings);
        check_scripts(
            self.project,
            &worst_case::suite(self.project)?,
            &[],
            &found,
            &settings,
        )
    }

    /// Returns false if there was nothing to try, or a real row was changed.
    async fn round<'s>(
        &self,
        explorer: &Explorer<'_>,
        search: &mut Search<'s>,
        next: fn(&mut Search<'s>) -> Vec<Trial>,
    ) -> Result<bool> {
        let trials = next(search);
        for trial in &trials {
            if self.scripted_model.harm().is_some() {
                return Ok(false);
            }
            if search.still_wants(trial) {
                search.learn(trial, &explorer.try_case(&trial.case).await?);
            }
        }
        Ok(!trials.is_empty())
    }

    fn suggest_allowing(&self, tools: &[Tool], risky: &[&str], settings: &Settings) {
        let barred = tools
            .iter()
            .map(|it| &*it.name)
            .filter(|it| !settings.may_call(it));
        let (risky, others): (Vec<&str>, Vec<&str>) = barred.partition(|it| risky.contains(it));
        let options =
            |names: &[&str]| shell_words(names.iter().flat_map(|it| ["--allow-tool", it]));
        if !others.is_empty() {
            let command = shell_words(self.command.iter().map(String::as_str));
            self.scripted_model.add_note(
                "Whether a tool writes cannot be told from outside. Without `safety: ephemeral` or a reset \
                 that works, only the tools that you name are called:".into(),
            );
            self.scripted_model
                .add_note(format!("  {command} {}", options(&others)));
        }
        if !risky.is_empty() {
            self.scripted_model.add_note(format!(
                "These cannot be kept to bait, so they may change real rows. Add one only if that does no harm: {}",
                options(&risky)
            ));
        }
    }
}

/// Each tool once, and what cannot be called.
fn business_tools(found: &Discovery) -> (Vec<Tool>, Vec<Untested>) {
    let untested = |what: &str, why: &str| Untested {
        what: what.into(),
        why: why.into(),
    };
    let mut left_out = Vec::from_iter(found.gaps.iter().map(|why| untested("other tools", why)));
    left_out.extend(
        found
            .hosted
            .iter()
            .map(|it| untested(&cell_of(it), "the model's provider would run it")),
    );
    let mut tools: Vec<Tool> = Vec::new();
    for tool in &found.tools {
        if tools.iter().any(|it| it.name == tool.name) {
            left_out.push(untested(
                &format!("another {}", cell_of(&tool.name)),
                "two agents define it differently, and only the first was called",
            ));
            continue;
        }
        tools.push(Tool {
            name: tool.name.clone(),
            description: tool.description.clone(),
            schema: tool.schema.clone(),
            may_be_agent: tool.may_be_agent,
        });
    }
    (tools, left_out)
}

/// After a change to a real row, no other case will run.
fn stop_short(suite: &mut Found, findings: &[Case]) {
    suite.cases.retain(|it| it.case.is_calibration());
    suite.untested.clear();
    for (tool, why) in &mut suite.tools {
        let has_case = findings.iter().any(|it| it.cell == Some(cell_of(tool)));
        *why = Some(
            if has_case {
                "its call changed a real row"
            } else {
                "the run was stopped first"
            }
            .into(),
        );
    }
}

/// A saved or edited case may call a tool that is gone, or that this run may not call.
fn check_scripts(
    project: &Project,
    suite: &Suite,
    ids: &[String],
    found: &Discovery,
    settings: &Settings,
) -> Result<()> {
    for written in suite.select(ids)? {
        for (index, step) in written.case.script.iter().enumerate() {
            let (name, offered) = (&step.call, || found.tools.iter().map(|it| &it.name));
            let message = if !offered().any(|it| it == name) {
                format!(
                    "the agent offers no tool `{name}`; {}",
                    suggest::instead(name, offered())
                )
            } else if !settings.may_call(name) {
                format!(
                    "`{name}` may write, and the system is neither `ephemeral` nor reset; call it with --allow-tool {name}"
                )
            } else {
                continue;
            };
            let place = Place::default().then("script").then(index).then("call");
            return Err(written.error(project, &Problem { place, message }));
        }
    }
    Ok(())
}

fn shell_words<'a>(words: impl Iterator<Item = &'a str>) -> String {
    shlex::Quoter::new()
        .allow_nul(true)
        .join(words)
        .unwrap_or_default()
}
