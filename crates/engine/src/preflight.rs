//! Finds the mistakes in a run's cases before its first ticket.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use rigorrun_agents::{ConfigError, Environment};
use rigorrun_judge::case::{Arrange, Case, Place, Problem, Step, lint};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::Row;
use rigorrun_project::{Project, Written, agent_error, top};
use rigorrun_systems::System;

use crate::agent::ResolvedAgent;
use crate::connect::{Connected, refuse_production};
use crate::execute::arrange::{Failure, arrange, tasks};
use crate::execute::fresh;
use crate::proxy::Offer;

/// Where arranging is free, every case is also arranged once.
pub async fn cases(
    project: &Project,
    cases: &[&Written],
    connected: &Connected,
    player: Option<&ResolvedAgent>,
) -> Result<()> {
    let system = &*connected.system;
    if player.is_some_and(|it| it.proxy.is_some()) && connected.offer.is_none() {
        let why = "this agent works through the proxy, so `tools` must name an MCP, OpenAPI or browser connection";
        return Err(project.source.error(&top("tools"), why));
    }
    if project.spec.reset.is_some() || cases.iter().any(|it| !it.case.arrange.is_empty()) {
        refuse_production(project)?;
    }
    let mut schema = Arc::unwrap_or_clone(system.schema());
    schema.tools = (connected.offer.iter().flat_map(Offer::listed))
        .map(|it| it.name.into())
        .collect();
    for written in cases {
        let (case, located) = (&written.case, |problem| written.error(project, &problem));
        lint(case, &schema).map_err(located)?;
        for (index, step) in case.arrange.iter().enumerate() {
            let place = Place::default().then("arrange").then(index);
            system
                .check(step)
                .map_err(|message| located(Problem { place, message }))?;
        }
        let scope = match system.arranging_is_free() {
            false => None,
            true => match arrange(system, case, &Default::default()).await {
                Ok(staged) => Some(staged.scope),
                Err(Failure::Case(problem)) => return Err(located(problem)),
                Err(Failure::System(error)) => return Err(error.into()),
            },
        };
        if let Some(player) = player.filter(|it| !it.agent.sends_any_task()) {
            fits_the_agent(case, scope, player, &schema).map_err(|error| match player.index {
                Some(index) => agent_error(project, index, &error),
                None => error.message.into(),
            })?;
        }
    }
    Ok(())
}

/// Finds a mistyped tenant or user where cases are not rehearsed. A reset may be what makes it, so
/// this comes after one.
pub async fn principals(project: &Project, cases: &[&Written], system: &dyn System) -> Result<()> {
    let (schema, mut asked) = (system.schema(), HashSet::new());
    // Any other step may make the row, if only through a trigger.
    let only_picks = |it: &Arrange| matches!(it.step, Step::Pick { .. });
    for written in cases
        .iter()
        .filter(|it| it.case.arrange.iter().all(only_picks))
    {
        let case = &written.case;
        let own = case.principal.iter().map(|who| (&["principal"][..], who));
        let prelude =
            (case.prelude.iter()).map(|it| (&["prelude", "principal"][..], &it.principal));
        for (steps, who) in own.chain(prelude) {
            for (level, table, key) in schema.tenancy.rows_of(who) {
                if !key.contains("{{")
                    && asked.insert((table, key))
                    && system.lacks(table, key).await
                {
                    let place = Place(steps.iter().map(|it| it.to_string()).collect()).then(level);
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

/// Without a `scope`, what a template says of the case's own rows is taken on trust.
fn fits_the_agent(
    case: &Case,
    scope: Option<Row>,
    player: &ResolvedAgent,
    schema: &Schema,
) -> Result<(), ConfigError> {
    let unarranged = case.arrange.iter().filter(|_| scope.is_none());
    let pending = Row::from_iter(
        unarranged.filter_map(|step| Some((step.name.clone()?, Default::default()))),
    );
    let (prelude, ticket) = tasks(
        case,
        &fresh::case_id(),
        &scope.unwrap_or_else(|| fresh::values(case).scope),
        "",
    );
    for mut task in prelude.into_iter().chain([ticket]) {
        task.environment = player.proxy.as_ref().map(|rules| Environment {
            mcp_url: String::new(),
            expires_at: SystemTime::now(),
            max_steps: rules.max_steps,
        });
        task.arranged.extend(pending.clone());
        player.agent.rehearse(&task, schema).map_err(|error| {
            let context = Diagnostic::new(format!("in case {}: ", case.id));
            ConfigError::new(error.key, context.and(error.message))
        })?;
    }
    Ok(())
}
