//! Finds the mistakes in a run's cases before any ticket is sent.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use rigorrun_agents::{ConfigError, Environment};
use rigorrun_judge::case::{Arrange, Case, Place, Problem, Step, lint};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::Row;
use rigorrun_project::{LoadedCase, Project, agent_error, top};
use rigorrun_systems::System;

use crate::agent::ResolvedAgent;
use crate::attempt::{ArrangeError, arrange, first_task, fresh, other_task};
use crate::connect::{Connected, refuse_production};
use crate::proxy::OfferedTools;

/// Checks each case against the system's schema, and that it can be sent to `resolved`.
pub async fn cases(
    project: &Project,
    cases: &[&LoadedCase],
    connected: &Connected,
    resolved: Option<&ResolvedAgent>,
) -> Result<()> {
    let system = &*connected.system;
    if resolved.is_some_and(|it| it.proxy.is_some()) && connected.offer.is_none() {
        let why = "this agent works through the proxy, so `tools` must name an MCP, OpenAPI or browser connection";
        return Err(project.source.error(&top("tools"), why));
    }
    if project.spec.reset.is_some() || cases.iter().any(|it| !it.case.arrange.is_empty()) {
        refuse_production(project)?;
    }
    let mut schema = Arc::unwrap_or_clone(system.schema());
    schema.tools = (connected.offer.iter().flat_map(OfferedTools::listed))
        .map(|tool| tool.name.into())
        .collect();
    for written in cases {
        let case = &written.case;
        if !case.script.is_empty() && resolved.is_some_and(|it| it.scripted_model.is_none()) {
            let message = "only `rigorrun worst-case` plays a script; move this case to the worst-case folder".into();
            return Err(written.error(
                project,
                &Problem {
                    place: Place::default().then("script"),
                    message,
                },
            ));
        }
        let values = match check_case(case, system, &schema).await {
            Ok(values) => values,
            Err(ArrangeError::Case(problem)) => return Err(written.error(project, &problem)),
            Err(ArrangeError::System(error)) => return Err(error.into()),
        };
        let is_sent = resolved.filter(|it| it.why_it_cannot_take(case).is_none());
        if let Some(resolved) = is_sent.filter(|it| !it.agent.sends_any_task()) {
            check_tasks(case, values, resolved, &schema).map_err(|error| match resolved.index {
                Some(index) => agent_error(project, index, &error),
                None => error.message.into(),
            })?;
        }
    }
    Ok(())
}

/// If arranging has no side effects on this system, also arranges the case and returns its values.
async fn check_case(
    case: &Case,
    system: &dyn System,
    schema: &Schema,
) -> Result<Option<Row>, ArrangeError> {
    lint(case, schema).map_err(ArrangeError::Case)?;
    for (index, step) in case.arrange.iter().enumerate() {
        let place = Place::default().then("arrange").then(index);
        (system.check(step)).map_err(|message| ArrangeError::Case(Problem { place, message }))?;
    }
    if !system.arranging_is_free() {
        return Ok(None);
    }
    Ok(Some(
        arrange(system, case, &Default::default()).await?.values,
    ))
}

/// Checks that the agent's templates can be filled for this case. Without arranged `values`, the
/// placeholders that name the case's own rows cannot be checked, so they are accepted.
fn check_tasks(
    case: &Case,
    values: Option<Row>,
    resolved: &ResolvedAgent,
    schema: &Schema,
) -> Result<(), ConfigError> {
    let unarranged = case.arrange.iter().filter(|_| values.is_none());
    let pending = Row::from_iter(
        unarranged.filter_map(|step| Some((step.name.clone()?, Default::default()))),
    );
    let values = values.unwrap_or_else(|| fresh::generate(case).values);
    let own = first_task(case, &fresh::case_id(), &values, "");
    let others = (case.other_tickets()).map(|it| other_task(&own, it, &fresh::case_id()));
    for mut task in others.chain([own.clone()]) {
        task.environment = resolved.proxy.as_ref().map(|settings| Environment {
            mcp_url: String::new(),
            expires_at: SystemTime::now(),
            max_steps: settings.max_steps,
        });
        task.arranged.extend(pending.clone());
        resolved.agent.preflight(&task, schema).map_err(|error| {
            let context = Diagnostic::new(format!("in case {}: ", case.id));
            ConfigError::new(error.key, context.and(error.message))
        })?;
    }
    Ok(())
}

/// Finds a tenant or user that does not exist, on systems where `cases` arranges nothing. Call it
/// after the reset, which may be what creates the row.
pub async fn principals(
    project: &Project,
    cases: &[&LoadedCase],
    system: &dyn System,
) -> Result<()> {
    let (schema, mut checked) = (system.schema(), HashSet::new());
    // An insert or a call may create the row, possibly through a trigger.
    let is_pick =
        |it: &Arrange| it.step.picks_to_read().is_some() || matches!(it.step, Step::Lookup { .. });
    for written in cases
        .iter()
        .filter(|it| it.case.arrange.iter().all(is_pick))
    {
        let case = &written.case;
        let own = (case.principal.iter()).map(|who| (Place::default(), who));
        let others = (case.other_tickets()).map(|it| (it.kind.place(), it.principal));
        for (ticket, who) in own.chain(others) {
            for (level, table, key) in schema.tenancy.rows_of(who) {
                if !key.contains("{{")
                    && checked.insert((table, key))
                    && system.lacks(table, key).await
                {
                    let place = ticket.then("principal").then(level);
                    let message = format!(
                        "`{key}` is not a key of `{table}`; use the key of one of its rows"
                    );
                    return Err(written.error(project, &Problem { place, message }));
                }
            }
        }
    }
    Ok(())
}
