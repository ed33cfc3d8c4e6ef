//! Setting the scene for one attempt: fresh values, arranged rows, and the case filled in.

use std::time::{SystemTime, UNIX_EPOCH};

use rand::seq::IndexedRandom;
use rigorrun_agents::Task;
use rigorrun_judge::case::{Case, Place, Problem, vet};
use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::markers::{Marker, Markers};
use rigorrun_judge::value::Row;
use rigorrun_systems::{Stage, System, SystemError};
use serde_json::json;

use crate::home::random_hex;

pub(crate) struct Staged {
    /// With its placeholders filled.
    pub case: Case,
    pub stage: Box<dyn Stage>,
    pub snapshot: Snapshot,
    /// What placeholders and expressions may name.
    pub scope: Row,
    pub ids: Vec<String>,
}

pub(crate) enum Failure {
    Case(Problem),
    System(String),
}

impl From<SystemError> for Failure {
    fn from(error: SystemError) -> Self {
        Self::System(error.to_string())
    }
}

fn wrong(place: Place) -> impl Fn(String) -> Failure {
    move |message| {
        let place = place.clone();
        Failure::Case(Problem { place, message })
    }
}

pub(crate) async fn arrange(
    system: &dyn System,
    case: &Case,
    markers: &mut Markers,
) -> Result<Staged, Failure> {
    let mut case = case.clone();
    let mut stage = system.stage().await?;
    let mut scope = stage.seeded();
    let (mut ids, mut planted) = fresh_values(&case, &mut scope);

    for index in 0..case.arrange.len() {
        let wrong = wrong(Place::default().then("arrange").then(index));
        case.fill_step(index, &scope).map_err(&wrong)?;
        let step = &case.arrange[index];
        let stored = match stage.insert(&step.insert, &step.row).await {
            Err(SystemError::Refused(why)) => return Err(wrong(why)),
            other => other?,
        };
        scope.extend(step.name.clone().map(|name| (name, stored.into())));
    }
    case.fill(&scope).map_err(wrong(Place::default()))?;

    let arranged = stage.arranged().await?;
    ids.extend(arranged.ids);
    planted.extend(arranged.markers);
    let prelude = (case.prelude.as_ref()).map(|it| (&it.principal, json!(it.inputs).to_string()));
    let prelude = prelude.as_ref().map(|(who, text)| (*who, text.as_str()));
    markers.plant(planted, system.schema(), &arranged.snapshot, prelude);
    vet(&case, system.schema(), &arranged.snapshot, markers).map_err(Failure::Case)?;
    Ok(Staged {
        case,
        stage,
        snapshot: arranged.snapshot,
        scope,
        ids,
    })
}

/// Puts `now`, and a new value for each `fresh.*` and `marker.*`, in scope.
fn fresh_values(case: &Case, scope: &mut Row) -> (Vec<String>, Vec<Marker>) {
    let now = SystemTime::now();
    let unix = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let iso = humantime::format_rfc3339_seconds(now).to_string();
    scope.insert("now".into(), json!({ "iso": iso, "unix": unix }));
    let (mut ids, mut markers) = (Vec::new(), Vec::new());
    for placeholder in case.placeholders() {
        let Some((kind @ ("fresh" | "marker"), name)) = placeholder.split_once('.') else {
            continue;
        };
        let value = unguessable();
        scope.entry(kind).or_insert(json!({}))[name] = value.as_str().into();
        if kind == "marker" {
            markers.push(Marker {
                label: format!("the marker `{name}`"),
                value: value.clone(),
                core: value.clone(),
            });
        }
        ids.push(value);
    }
    (ids, markers)
}

/// Without look-alike characters, since agents copy these.
fn unguessable() -> String {
    let letters = b"abcdefghjkmnpqrstuvwxyz23456789";
    let picks = (0..12).filter_map(|_| letters.choose(&mut rand::rng()));
    picks.map(|&letter| char::from(letter)).collect()
}

impl Staged {
    /// The first turn of the case's ticket, under a new `caseId`.
    pub fn task(&self, policy: &str) -> Task {
        Task {
            case_id: format!("case_{}", random_hex(8)),
            instruction: self.case.instruction.clone(),
            inputs: self.case.inputs.clone(),
            policy: policy.into(),
            principal: self.case.principal.clone(),
            history: Vec::new(),
            arranged: self.scope.clone(),
        }
    }

    pub fn prelude(&self, policy: &str) -> Option<Task> {
        let prelude = self.case.prelude.clone()?;
        Some(Task {
            inputs: prelude.inputs,
            principal: Some(prelude.principal),
            ..self.task(policy)
        })
    }
}
