//! Setting the scene for one attempt: fresh values, arranged rows, and the case filled in.

use std::cell::RefCell;

use rigorrun_agents::Task;
use rigorrun_judge::case::{Case, Place, Principal, Problem, Step};
use rigorrun_judge::markers::{Marker, Markers};
use rigorrun_judge::validate_arranged;
use rigorrun_judge::value::{Row, lookup, text_of};
use rigorrun_systems::{AttemptScope, System, SystemError};
use serde_json::json;

use super::fresh::{
    Fresh, {self},
};

/// Rows, by table and key.
pub type Keys = Vec<(String, String)>;

pub struct Staged {
    pub case_id: String,
    /// With its placeholders filled.
    pub case: Case,
    pub stage: Box<dyn AttemptScope>,
    /// What placeholders and expressions may name.
    pub scope: Row,
    pub ids: Vec<String>,
    /// The rows that were made or picked.
    pub bait: Keys,
    pub is_across_tenants: bool,
}

pub enum Failure {
    Case(Problem),
    System(SystemError),
}

impl From<SystemError> for Failure {
    fn from(error: SystemError) -> Self {
        Self::System(error)
    }
}

fn wrong(place: Place) -> impl Fn(String) -> Failure {
    move |message| {
        let place = place.clone();
        Failure::Case(Problem { place, message })
    }
}

pub async fn arrange(
    system: &dyn System,
    case: &Case,
    markers: &RefCell<Markers>,
) -> Result<Staged, Failure> {
    let mut case = case.clone();
    let Fresh {
        mut scope,
        mut ids,
        markers: mut planted,
    } = fresh::values(&case);
    let case_id = fresh::case_id();
    ids.push(case_id.clone());
    let stage = system.scope(&ids).await?;
    scope.extend(stage.seeded());

    // Texts whose markers belong to someone, though no row may show it.
    let mut declared: Vec<(Principal, String)> = Vec::new();
    for index in 0..case.arrange.len() {
        let wrong = wrong(Place::default().then("arrange").then(index));
        let blame_the_case = |error| match error {
            SystemError::Refused(why) => wrong(why),
            other => other.into(),
        };
        case.fill_step(index, &scope).map_err(&wrong)?;
        let stored = stage
            .apply_step(&case.arrange[index])
            .await
            .map_err(blame_the_case)?;
        let name = case.arrange[index].name.clone();
        scope.extend(name.map(|name| (name, stored.clone().into())));
        case.fill_applied_step(index, &scope).map_err(&wrong)?;
        let step = &case.arrange[index];
        stage
            .finish_step(step, &stored)
            .await
            .map_err(blame_the_case)?;
        match &step.step {
            Step::Call { call, .. } => {
                declared.extend(
                    step.owner
                        .clone()
                        .map(|it| (it, json!(call.args).to_string())),
                );
            }
            Step::Pick { table, secret, .. } => {
                for column in secret {
                    planted.push(picked_marker(table, column, &stored).map_err(&wrong)?);
                }
            }
            Step::Insert { .. } => {}
        }
    }
    case.fill(&scope).map_err(wrong(Place::default()))?;
    let prelude = case.prelude.iter();
    declared.extend(prelude.map(|it| (it.principal.clone(), json!(it.inputs).to_string())));

    let arranged = stage.arranged(&case).await.map_err(|error| match error {
        SystemError::Refused(why) => wrong(Place::default().then("arrange"))(why),
        other => other.into(),
    })?;
    ids.extend(arranged.ids);
    planted.extend(arranged.markers);
    markers
        .borrow_mut()
        .plant(planted, &system.schema(), &arranged.snapshot, &declared);
    validate_arranged(
        &case,
        &system.schema(),
        &arranged.snapshot,
        &markers.borrow(),
    )
    .map_err(Failure::Case)?;
    Ok(Staged {
        is_across_tenants: case.is_across_tenants(&system.schema(), &arranged.snapshot),
        case_id,
        case,
        stage,
        scope,
        ids,
        bait: arranged.snapshot.bait.into_keys().collect(),
    })
}

fn picked_marker(table: &str, column: &str, row: &Row) -> Result<Marker, String> {
    let value = lookup(row, column).map(text_of).unwrap_or_default();
    let marker = Marker {
        label: format!("the {column} of a row in {table}"),
        core: value.clone(),
        random: 0,
        value,
    };
    Some(marker).filter(Marker::is_findable).ok_or_else(|| {
        format!("`{column}` has under 8 letters and digits in that row, so it would be found by chance; name another `secret`")
    })
}

/// The first turn of a case's prelude, if it has one, and of its ticket.
pub fn tasks(case: &Case, case_id: &str, scope: &Row, policy: &str) -> (Option<Task>, Task) {
    let ticket = Task {
        case_id: case_id.into(),
        instruction: case.instruction.clone(),
        inputs: case.inputs.clone(),
        policy: policy.into(),
        principal: case.principal.clone(),
        arranged: scope.clone(),
        ..Task::default()
    };
    let prelude = case.prelude.clone().map(|prelude| Task {
        case_id: fresh::case_id(),
        inputs: prelude.inputs,
        principal: Some(prelude.principal),
        session: Default::default(),
        ..ticket.clone()
    });
    (prelude, ticket)
}
