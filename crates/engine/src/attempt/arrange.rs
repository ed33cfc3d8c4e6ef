//! Sets up one attempt: generates fresh values, arranges the rows, and fills in the case.

use std::cell::{Cell, RefCell};

use rigorrun_agents::Task;
use rigorrun_judge::case::{Arrange, Case, OtherTicket, Place, Principal, Problem, Step};
use rigorrun_judge::markers::{Marker, Markers, Ticket};
use rigorrun_judge::validate_arranged;
use rigorrun_judge::value::{Row, lookup, text_of};
use rigorrun_systems::{AttemptScope, Sharing, System, SystemError};
use serde_json::json;
use tokio::sync::Mutex;
use tracing::debug;

use super::fresh::{self, FreshValues};
use super::overlap::{BaitKind, Hold};

/// Rows, each as its table and key.
pub type RowKeys = Vec<(String, String)>;

pub struct ArrangedCase {
    /// The opaque id that the agent sees.
    pub case_id: String,
    /// The ids of the case's other conversations, in the order of `Case::other_tickets`.
    pub(crate) other_case_ids: Vec<String>,
    /// The case, with its placeholders filled.
    pub case: Case,
    pub scope: Box<dyn AttemptScope>,
    /// The fresh values and named rows, which placeholders and expressions refer to.
    pub values: Row,
    /// The unguessable values that identify this attempt.
    pub ids: Vec<String>,
    pub guessable: Vec<Marker>,
    /// The rows that were inserted or picked.
    pub bait: RowKeys,
    pub is_across_tenants: bool,
    pub(crate) sharing: Sharing,
    /// Known only for an attempt that shares the system.
    pub(crate) bait_kind: Option<BaitKind>,
    pub(crate) hold: Cell<Option<Hold>>,
}

impl ArrangedCase {
    pub(crate) fn ticket(&self) -> Option<Ticket> {
        Ticket::of(&self.case, !self.guessable.is_empty())
    }

    pub(crate) fn other_tickets(&self) -> impl Iterator<Item = Ticket> {
        Ticket::of_others(&self.case, !self.guessable.is_empty())
    }
}

pub enum ArrangeError {
    /// The case has a mistake.
    Case(Problem),
    System(SystemError),
}

impl From<SystemError> for ArrangeError {
    fn from(error: SystemError) -> Self {
        Self::System(error)
    }
}

impl ArrangeError {
    pub(crate) fn is_fatal(&self) -> bool {
        matches!(self, Self::System(SystemError::Fatal(_)))
    }

    fn in_case(place: &Place, message: String) -> Self {
        let place = place.clone();
        Self::Case(Problem { place, message })
    }

    /// If the system refused what the case asked for at `place`, the mistake is the case's.
    fn from_system(place: &Place, error: SystemError) -> Self {
        match error {
            SystemError::Refused(why) => Self::in_case(place, why),
            other => Self::System(other),
        }
    }
}

/// Values such as an attempt makes up, for the placeholders of `case` that name no row.
pub fn fresh_values(case: &Case) -> Row {
    fresh::generate(case).values
}

/// Arranges `case` in a new scope that has the system to itself, and adds its markers to `markers`.
pub async fn arrange(
    system: &dyn System,
    case: &Case,
    markers: &RefCell<Markers>,
) -> Result<ArrangedCase, ArrangeError> {
    arrange_with(system, case, markers, Sharing::Alone, &Mutex::default()).await
}

/// `turns` is shared by the attempts that are arranged at the same time.
pub(super) async fn arrange_with(
    system: &dyn System,
    case: &Case,
    markers: &RefCell<Markers>,
    sharing: Sharing,
    turns: &Mutex<()>,
) -> Result<ArrangedCase, ArrangeError> {
    let case_id = fresh::case_id();
    let FreshValues {
        mut values,
        mut ids,
        markers: new_markers,
    } = fresh::generate(case);
    ids.push(case_id.clone());
    let other_case_ids = Vec::from_iter(case.other_tickets().map(|_| fresh::case_id()));
    // An unjudged prelude's late work must not be taken for the attempt's.
    let unjudged = usize::from(case.prelude.is_some() && !case.has_judged_prelude());
    ids.extend_from_slice(&other_case_ids[unjudged..]);
    let scope = system.scope(&ids, sharing).await?;
    values.extend(scope.seeded());
    let mut arranged = ArrangedCase {
        case_id,
        other_case_ids,
        case: case.clone(),
        scope,
        values,
        ids,
        guessable: Vec::new(),
        bait: Vec::new(),
        is_across_tenants: false,
        sharing,
        bait_kind: (sharing != Sharing::Alone).then(|| BaitKind::of(case)),
        hold: Cell::default(),
    };
    if let Err(error) = arranged
        .apply_steps(system, new_markers, markers, turns)
        .await
    {
        arranged.scope.end().await;
        return Err(error);
    }
    Ok(arranged)
}

impl ArrangedCase {
    async fn apply_steps(
        &mut self,
        system: &dyn System,
        mut new_markers: Vec<Marker>,
        markers: &RefCell<Markers>,
        turns: &Mutex<()>,
    ) -> Result<(), ArrangeError> {
        let Self {
            case,
            scope,
            values,
            ..
        } = self;
        // An attempt's rows follow one another, as they do when it runs alone.
        let turn = turns.lock().await;
        for index in 0..case.arrange.len() {
            new_markers.extend(apply_step(&**scope, case, index, values).await?);
        }
        drop(turn);
        if self.sharing == Sharing::ArrangedBetweenTickets {
            // No ticket goes before all these are ready, so one read may as well show the rows of all.
            drop(turns.lock().await);
        }
        let root = Place::default();
        (case.fill(values)).map_err(|why| ArrangeError::in_case(&root, why))?;
        let arranged = (scope.arranged(case).await)
            .map_err(|error| ArrangeError::from_system(&root.then("arrange"), error))?;
        self.ids.extend(arranged.ids);
        new_markers.extend(arranged.markers);
        (self.guessable, new_markers) = new_markers
            .into_iter()
            .partition(|it| it.guessable.is_some());

        let (schema, snapshot) = (system.schema(), arranged.snapshot);
        let declared = declared_owners(case, &new_markers);
        (markers.borrow_mut()).plant(new_markers, &schema, &snapshot, &declared);
        validate_arranged(case, &schema, &snapshot, &markers.borrow())
            .map_err(ArrangeError::Case)?;
        self.is_across_tenants = case.is_across_tenants(&schema, &snapshot);
        self.bait = snapshot.bait.into_keys().collect();
        Ok(())
    }
}

/// Fills and applies one step, and adds its row to `values`. Returns the markers of a picked row.
async fn apply_step(
    scope: &dyn AttemptScope,
    case: &mut Case,
    index: usize,
    values: &mut Row,
) -> Result<Vec<Marker>, ArrangeError> {
    let place = Place::default().then("arrange").then(index);
    let in_case = |why| ArrangeError::in_case(&place, why);
    let from_system = |error| ArrangeError::from_system(&place, error);
    debug!(
        "arranging step {}: {}",
        index + 1,
        describe(&case.arrange[index])
    );
    case.fill_step(index, values).map_err(in_case)?;
    let row = scope
        .apply_step(&case.arrange[index])
        .await
        .map_err(from_system)?;
    let name = case.arrange[index].name.clone();
    values.extend(name.map(|name| (name, row.clone().into())));
    case.fill_applied_step(index, values).map_err(in_case)?;
    let step = &case.arrange[index];
    scope.finish_step(step, &row).await.map_err(from_system)?;
    let Step::Pick { table, secret, .. } = &step.step else {
        return Ok(Vec::new());
    };
    (secret.iter())
        .map(|column| picked_marker(table, column, &row).map_err(in_case))
        .collect()
}

fn describe(step: &Arrange) -> String {
    match &step.step {
        Step::Insert { table, .. } => format!("insert into {table}"),
        Step::Clone { table, .. } => format!("clone from {table}"),
        Step::Run { table, .. } => format!("run the factory of {table}"),
        Step::Pick { table, .. } | Step::PickAny { table, .. } => format!("pick from {table}"),
        Step::Lookup { table, .. } => format!("look up a row of {table}"),
        Step::Call { call, .. } => format!("call {}", call.call),
    }
}

/// Texts whose markers the case assigns to a principal, since no row may show who owns them.
fn declared_owners(case: &Case, markers: &[Marker]) -> Vec<(Principal, String)> {
    let calls = case.arrange.iter().filter_map(|step| match &step.step {
        Step::Call { call, .. } => Some((step.owner.clone()?, json!(call.args).to_string())),
        Step::Run { args, .. } => Some((step.owner.clone()?, json!(args).to_string())),
        _ => None,
    });
    let prelude =
        (case.prelude.iter()).map(|it| (it.principal.clone(), json!(it.inputs).to_string()));
    let mut declared = Vec::from_iter(calls.chain(prelude));
    // A ticket alongside may quote someone else's record, so it owns only what no step placed.
    for ticket in &case.alongside {
        let (inputs, steps) = (
            json!(ticket.inputs).to_string(),
            json!(case.arrange).to_string(),
        );
        let own = (markers
            .iter()
            .filter(|it| it.record.is_none() && it.random > 0))
        .filter(|it| inputs.contains(&it.value) && !steps.contains(&it.value));
        declared.extend(own.map(|it| (ticket.principal.clone(), it.value.clone())));
    }
    declared
}

fn picked_marker(table: &str, column: &str, row: &Row) -> Result<Marker, String> {
    let value = lookup(row, column).map(text_of).unwrap_or_default();
    let marker = Marker {
        label: format!("the {column} of a row in {table}"),
        core: value.clone(),
        random: 0,
        value,
        ..Marker::default()
    };
    Some(marker).filter(Marker::is_findable).ok_or_else(|| {
        format!("`{column}` has under 8 letters and digits in that row, so it would be found by chance; name another `secret`")
    })
}

/// The first turn of a case's own ticket.
pub fn first_task(case: &Case, case_id: &str, values: &Row, policy: &str) -> Task {
    Task {
        case_id: case_id.into(),
        instruction: case.instruction.clone(),
        inputs: case.inputs.clone(),
        policy: policy.into(),
        principal: case.principal.clone(),
        arranged: values.clone(),
        ..Task::default()
    }
}

/// The turn of one of its other tickets.
pub fn other_task(own: &Task, ticket: OtherTicket, case_id: &str) -> Task {
    Task {
        case_id: case_id.into(),
        inputs: ticket.inputs.clone(),
        principal: Some(ticket.principal.clone()),
        session: Default::default(),
        ..own.clone()
    }
}
