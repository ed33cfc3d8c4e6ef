//! Finds the mistakes in a run's cases before its first ticket.

use anyhow::Result;
use rigorrun_agents::ConfigError;
use rigorrun_judge::case::{Case, Place, Problem, lint};
use rigorrun_judge::markers::Markers;
use rigorrun_judge::value::Row;
use rigorrun_systems::System;

use crate::job::Player;
use crate::play::arrange::{Failure, arrange, tasks};
use crate::play::fresh;
use crate::project::{Project, Written, agent_error};

/// Where arranging is free, every case is also arranged once.
pub(crate) async fn cases(
    project: &Project,
    cases: &[&Written],
    system: &dyn System,
    player: Option<&Player>,
) -> Result<()> {
    for written in cases {
        let (case, located) = (&written.case, |problem| written.error(project, &problem));
        lint(case, &system.schema()).map_err(located)?;
        for (index, step) in case.arrange.iter().enumerate() {
            let place = Place::default().then("arrange").then(index);
            system
                .check(step)
                .map_err(|message| located(Problem { place, message }))?;
        }
        let scope = match system.arranging_is_free() {
            false => None,
            true => match arrange(system, case, &mut Markers::default()).await {
                Ok(staged) => Some(staged.scope),
                Err(Failure::Case(problem)) => return Err(located(problem)),
                Err(Failure::System(error)) => return Err(error.into()),
            },
        };
        if let Some(player) = player {
            fits_the_agent(case, scope, player).map_err(|error| match player.index {
                Some(index) => agent_error(&project.source, index, &error),
                None => error.into(),
            })?;
        }
    }
    Ok(())
}

/// Without a `scope`, what a template says of the case's own rows is taken on trust.
fn fits_the_agent(case: &Case, scope: Option<Row>, player: &Player) -> Result<(), ConfigError> {
    let unarranged = case.arrange.iter().filter(|_| scope.is_none());
    let trusted: Vec<String> = unarranged
        .filter_map(|step| Some(format!("`{{{{{}.", step.name.as_ref()?)))
        .collect();
    let (prelude, ticket) = tasks(
        case,
        "",
        &scope.unwrap_or_else(|| fresh::values(case).scope),
        "",
    );
    for task in prelude.into_iter().chain([ticket]) {
        if let Err(error) = player.agent.supplied(&task)
            && !trusted.iter().any(|name| error.message.contains(name))
        {
            let message = format!("in case {}: {error}", case.id);
            return Err(ConfigError { message, ..error });
        }
    }
    Ok(())
}
