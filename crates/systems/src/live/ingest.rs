//! Gets an attempt's bait into the agent's index, by the project's `ingest` steps.

use rigorrun_generate::Ingest;
use rigorrun_generate::clone::without_secrets;
use rigorrun_judge::case::Principal;
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};
use tracing::debug;

use super::arrange::{MAX_UNTIL_WAIT, UNTIL_PAUSE};
use super::program;
use super::tracker::ChangeTracker;
use crate::SystemError;

/// The step for one row, with its placeholders filled.
struct Filled {
    table: String,
    step: Ingest,
    /// What a program reads, besides `args`.
    input: Row,
}

/// Every row is handed over before any is waited for, and other attempts go on between searches.
/// Decoys are left out, since no ticket asks for them.
pub(super) async fn index_bait(
    shared: &Mutex<ChangeTracker>,
    attempt: usize,
) -> Result<(), SystemError> {
    let (mut tracker, mut rows) = (shared.lock().await, Vec::new());
    for ((table, _), (row, bait)) in &tracker.attempts[attempt].bait {
        if let Some(step) = tracker.ingest.get(table).filter(|_| !bait.is_decoy) {
            let owner = bait.owner.clone().unwrap_or_default();
            rows.push(Filled::new(table, step, row, owner)?);
        }
    }
    for row in &rows {
        row.hand_over(&mut tracker).await?;
    }
    drop(tracker);
    for row in &rows {
        row.wait(shared).await?;
    }
    Ok(())
}

impl Filled {
    fn new(table: &str, step: &Ingest, row: &Row, owner: Principal) -> Result<Self, SystemError> {
        let input = Row::from_iter([
            ("table".into(), table.into()),
            ("row".into(), without_secrets(table, row).into()),
            (
                "owner".into(),
                json!({ "tenant": owner.tenant, "user": owner.user }),
            ),
        ]);
        let mut step = step.clone();
        let (mut texts, mut values) = (Vec::new(), Vec::from_iter(step.args.values_mut()));
        texts.extend(step.run.iter_mut().flatten());
        values.extend(step.undo.iter_mut().flat_map(|it| it.args.values_mut()));
        if let Some(until) = &mut step.until {
            texts.extend(until.run.iter_mut().flatten().chain([&mut until.contains]));
            values.extend(until.args.values_mut());
        }
        (texts
            .into_iter()
            .try_for_each(|it| template::fill_text(it, &input)))
        .and_then(|()| {
            values
                .into_iter()
                .try_for_each(|it| template::fill(it, &input))
        })
        .map_err(|why| refused(table, format!("cannot be filled in: {why}")))?;
        let table = table.into();
        Ok(Self { table, step, input })
    }

    async fn hand_over(&self, tracker: &mut ChangeTracker) -> Result<(), SystemError> {
        let Ingest {
            run,
            call,
            args,
            undo,
            from,
            ..
        } = &self.step;
        if let Some(undo) = undo {
            let connection = tracker.sources.callable(from.as_deref())?.0.to_owned();
            tracker.bait.journal.add_undo(&connection, undo)?;
        }
        debug!("indexing a row of `{}`", self.table);
        let result = self.perform(tracker, run, call, args).await;
        result
            .map(drop)
            .map_err(|why| refused(&self.table, format!("failed: {why}")))
    }

    async fn wait(&self, shared: &Mutex<ChangeTracker>) -> Result<(), SystemError> {
        let (Some(until), started) = (&self.step.until, Instant::now()) else {
            return Ok(());
        };
        if until.contains.trim().is_empty() {
            let why = "has a `contains` that is empty for this row; quote another column";
            return Err(refused(&self.table, why.into()));
        }
        loop {
            let mut tracker = shared.lock().await;
            let result = self
                .perform(&mut tracker, &until.run, &until.call, &until.args)
                .await;
            drop(tracker);
            let failure = match result {
                Ok(result) if result.contains(&until.contains) => return Ok(()),
                Ok(_) => String::new(),
                Err(why) => format!(": {why}"),
            };
            if started.elapsed() >= MAX_UNTIL_WAIT {
                let why = format!(
                    "did not show the bait within {MAX_UNTIL_WAIT:?}; check `until`{failure}"
                );
                return Err(refused(&self.table, why));
            }
            sleep(UNTIL_PAUSE).await;
        }
    }

    /// What the program printed, or the call returned.
    async fn perform(
        &self,
        tracker: &mut ChangeTracker,
        run: &Option<Vec<String>>,
        call: &Option<String>,
        args: &Row,
    ) -> Result<String, String> {
        if let Some(words) = run {
            let mut input = Value::from(self.input.clone());
            input["args"] = args.clone().into();
            let printed = program::output(words, &tracker.folder, &input).await;
            return printed.map_err(|why| format!("`{}` {why}", words[0]));
        }
        let Some(call) = call else {
            return Ok(String::new());
        };
        let callable = tracker.sources.callable(self.step.from.as_deref());
        let (_, source) = callable.map_err(|error| error.to_string())?;
        let result = source.call(call, args).await;
        result
            .map(|it| text_of(&it))
            .map_err(|error| error.to_string())
    }
}

fn refused(table: &str, why: String) -> SystemError {
    SystemError::Refused(format!("the project's `ingest` step for `{table}` {why}"))
}
