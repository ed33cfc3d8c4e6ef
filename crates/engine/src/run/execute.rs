//! A run from its first ticket to the last line of its record.

use std::sync::Arc;

use anyhow::Result;
use rigorrun_project::Safety;
use rigorrun_record::{Calibration, End, Run};
use tracing::debug;

use super::files::RunFiles;
use super::plan::{PreparedAgent, RunPlan};
use super::scheduler::Scheduler;
use super::{RunRequest, tries};
use crate::attempt::{AttemptContext, Slots};
use crate::in_progress::InProgressLog;
use crate::progress::Progress;
use crate::proxy::Proxy;
use crate::records::recall_evidence;
use crate::resume::BeforeStop;
use crate::runner::{AttemptRunner, Carryover, RunContext};

/// Makes the attempts that `run` lacks, removes the bait, and closes the record.
pub(super) async fn execute(
    plan: &RunPlan<'_>,
    prepared: &PreparedAgent<'_>,
    files: &mut RunFiles,
    mut run: Run,
    before_stop: BeforeStop,
) -> Result<Run> {
    let (system, watcher) = (&*plan.connected.system, plan.request.watcher);
    let (recorder, in_progress) = (&mut files.recorder, files.in_progress.as_ref());

    let recorded = (run.start.cases.iter()).flat_map(|case| run.attempts_of(&case.id));
    let isolation_before_stop = recorded.map(|attempt| attempt.labels.isolation).max();
    watcher.tell(Progress::Started(&run.start));
    if !run.resumed.is_empty() {
        watcher.tell(Progress::Resumed(run.summary().counts.attempts()));
    }
    for attempt in before_stop.unobserved_attempts(&run, system.labels())? {
        recorder.add(&mut run, attempt)?;
    }
    let scripted_model = prepared.resolved.scripted_model.as_deref();
    for attempt in scripted_model.map_or(Vec::new(), |it| it.findings.take()) {
        if run.plans(&attempt.case, attempt.number) {
            watcher.tell(Progress::Judged(&attempt));
            recorder.add(&mut run, attempt)?;
        }
    }
    if scripted_model.is_none_or(|it| it.harm().is_none()) {
        announce(plan, prepared, &run);
    }

    let runner = new_runner(plan, prepared, &run, in_progress, before_stop.carryover);
    let mut end = End::default();
    let scheduler = Scheduler::new(plan, prepared, &runner, &mut run, recorder, in_progress);
    let scheduled = scheduler.run_until_stopped(&mut end).await;
    end.notes.extend(runner.note_on_probes());
    let ids = plan.calibrations.iter().map(|it| it.case.id.clone());
    end.calibration = runner
        .housekeeping()
        .map(|it| Calibration::new(ids.collect(), &it));
    // Remove the bait even after Ctrl-C, or an error in writing the record.
    end.notes.extend(remove_bait(plan).await);
    for note in scripted_model
        .into_iter()
        .flat_map(|it| it.harm().into_iter().chain(it.notes.take()))
    {
        if !end.notes.contains(&note) {
            end.notes.push(note);
        }
    }
    watcher.tell(Progress::Ended);
    scheduled?;

    recall_evidence(&mut run)?;
    end.final_read_error = end
        .final_read_error
        .or(prepared.proxy.as_ref().and_then(Proxy::refused_late_call));
    end.isolation = isolation_before_stop.max(Some(system.labels().isolation));
    if !end.interrupted && !runner.is_halted() {
        let is_agent_silent = runner.is_agent_silent() && run.resumed.is_empty();
        (plan.request.conclude)(&run, is_agent_silent, &mut end);
    }
    for text in end
        .notes
        .iter_mut()
        .chain(&mut end.final_read_error)
        .chain(&mut end.violation)
    {
        prepared.redactor.text(text);
    }
    recorder.close(&mut run, end)?;
    Ok(run)
}

fn announce(plan: &RunPlan, prepared: &PreparedAgent, run: &Run) {
    let waivers = plan.coverage.unmatched_waivers.iter();
    let warnings = waivers.map(|cell| format!("Warning: the waiver of `{cell}` matches no cell."));
    for notice in warnings.chain(tries::announcement(run, plan, prepared.resolved)) {
        plan.request.watcher.tell(Progress::Notice(&notice));
    }
}

pub(super) fn new_runner<'a>(
    plan: &'a RunPlan<'a>,
    prepared: &'a PreparedAgent<'a>,
    run: &Run,
    in_progress: Option<&'a InProgressLog>,
    carryover: Carryover,
) -> AttemptRunner<'a> {
    let (
        RunRequest {
            project,
            options,
            watcher,
            ..
        },
        connected,
    ) = (plan.request, plan.connected);
    let is_calibrated = !tries::calibration_tries(run, plan).is_empty();
    let attempt_context = AttemptContext {
        system: &*connected.system,
        agent: prepared.resolved.agent.clone(),
        proxy: prepared.proxy.as_ref(),
        twin: connected.twin.as_ref(),
        scripted_model: prepared.resolved.scripted_model.as_deref(),
        redactor: &prepared.redactor,
        policy: run.start.policy.clone(),
        settle: plan.settle(prepared.resolved),
        timeout: options.timeout,
        is_shared: project.safety == Safety::Staging,
        is_isolated: connected.is_isolated,
        markers: Default::default(),
        housekeeping: is_calibrated.then(Arc::default).into(),
        slots: Slots::new(plan.jobs(prepared.resolved), options.ticket_interval),
        overlap: Default::default(),
        holds_tickets_back: Default::default(),
        why_no_overlap: prepared.resolved.why_no_overlap(),
        history: Default::default(),
    };
    let tools_are_read = connected.offer.as_ref().is_some_and(|it| it.is_read_too);
    let run_context = RunContext {
        project,
        cases: &plan.all_cases,
        in_progress,
        watcher,
        shares_connection: prepared.proxy.is_some() && tools_are_read,
    };
    AttemptRunner::new(attempt_context, run_context, carryover)
}

/// Returns the notes for the result.
pub(super) async fn remove_bait(plan: &RunPlan<'_>) -> Vec<String> {
    plan.request.watcher.tell(Progress::Clearing);
    debug!("removing the bait");
    let cleared = plan.connected.system.clear().await;
    debug!(succeeded = cleared.is_ok(), "finished removing the bait");
    cleared.unwrap_or_else(|error| {
        vec![format!(
            "The run's bait may be left behind: {error}. `rigorrun clean` removes it."
        )]
    })
}
