//! Which cases a run has, and everything that is checked or started before its first ticket.

use std::any::Any;
use std::time::Duration;

use anyhow::Result;
use rigorrun_agents::model::Model;

use rigorrun_judge::text::counted;
use rigorrun_project::{LoadedCase, Project, top};
use rigorrun_record::{Coverage, Shard};
use rigorrun_systems::Waits;
use secrecy::SecretString;
use tracing::{Instrument, debug, debug_span};

use super::concurrency::why_all_alone;
use super::{RunRequest, shard};
use crate::agent::{self, ResolvedAgent};
use crate::attempt::GRACE_FACTOR;
use crate::connect::Connected;
use crate::options::Jobs;
use crate::preflight;
use crate::progress::Progress;
use crate::proxy::Proxy;
use crate::redact::Redactor;
use crate::runner::MIN_WATCH_TIME;

/// How many settle times the system is watched for noise. A calibration does that with its bait in place.
const IDLE_SETTLE_TIMES: u32 = 3;

pub(super) struct RunPlan<'a> {
    pub request: &'a RunRequest<'a>,
    pub connected: &'a Connected,
    pub coverage: Coverage,
    /// The cases of the whole run, across all of its shards.
    pub all_cases: Vec<&'a LoadedCase>,
    /// `all_cases` is not the project's whole suite.
    pub is_subset: bool,
    pub shard: Option<Shard>,
    /// The cases that this process runs.
    pub cases: Vec<&'a LoadedCase>,
    /// Every shard runs these, whether or not they are among its `cases`.
    pub calibrations: Vec<&'a LoadedCase>,
    /// Other shards' cases that this shard may borrow; see `shard::borrowable`.
    pub borrowable: Vec<&'a LoadedCase>,
}

/// An agent that has passed the preflight checks, with the services that its run needs.
pub(super) struct PreparedAgent<'a> {
    pub resolved: &'a ResolvedAgent,
    pub redactor: Redactor,
    pub proxy: Option<Proxy>,
    /// Comments on each attempt. Its opinion never affects a verdict.
    pub opinion_model: Option<Model>,
    /// Serves a driven agent until it is dropped.
    _drive_server: Option<Box<dyn Any>>,
}

impl<'a> RunPlan<'a> {
    pub fn new(
        request: &'a RunRequest<'a>,
        all_cases: Vec<&'a LoadedCase>,
        coverage: Coverage,
        connected: &'a Connected,
    ) -> Self {
        let is_subset = request.is_subset || !request.options.cases.is_empty();
        let shard = (request.options.shard).map(|part| shard::assign(&all_cases, part, is_subset));
        let (cases, borrowable) = match &shard {
            Some(shard) => (
                shard.positions.iter().map(|&it| all_cases[it]).collect(),
                shard::borrowable(&all_cases, shard),
            ),
            None => (all_cases.clone(), Vec::new()),
        };
        Self {
            calibrations: all_cases
                .iter()
                .copied()
                .filter(|it| it.case.is_calibration())
                .collect(),
            request,
            connected,
            coverage,
            all_cases,
            is_subset,
            shard,
            cases,
            borrowable,
        }
    }

    pub fn settle(&self, resolved: &ResolvedAgent) -> Duration {
        self.request
            .options
            .settle
            .unwrap_or(resolved.agent.settle())
    }

    pub fn jobs(&self, resolved: &ResolvedAgent) -> Jobs {
        match why_all_alone(self.connected, resolved) {
            Some(_) => Jobs::AtMost(1),
            None => self.request.options.jobs,
        }
    }

    /// Tells a user who asked for several jobs which cases will not use them.
    pub fn tell_what_runs_alone(&self, resolved: &ResolvedAgent, concurrent: usize) {
        let RunRequest {
            options, watcher, ..
        } = self.request;
        let cases = self
            .cases
            .iter()
            .filter(|it| !it.case.is_calibration())
            .count();
        if !matches!(options.jobs, Jobs::AtMost(2..))
            || cases == concurrent
            || cases * options.repeat < 2
        {
            return;
        }
        let notice = match why_all_alone(self.connected, resolved) {
            Some(why) => format!("Attempts run one at a time here, whatever --jobs says: {why}."),
            None => format!(
                "Attempts run one at a time for {} of {}, whatever --jobs says. A hand-written case \
                 needs `concurrent: true`, and none may have `pick`, `prelude` or `alongside`.",
                cases - concurrent,
                counted(cases, "case"),
            ),
        };
        watcher.tell(Progress::Notice(&notice));
    }

    /// Does everything that can fail with exit code 2, so that no ticket is sent first.
    pub async fn prepare(&self, resolved: &'a ResolvedAgent) -> Result<PreparedAgent<'a>> {
        let RunRequest {
            project,
            options,
            watcher,
            ..
        } = *self.request;
        let system = &*self.connected.system;
        let preparing = async {
            let mut cases = [&self.cases[..], &self.borrowable].concat();
            let is_other_shards =
                |case: &&&LoadedCase| self.cases.iter().all(|it| it.case.id != case.case.id);
            cases.extend(self.calibrations.iter().filter(is_other_shards));
            debug!(cases = cases.len(), "checking the cases");
            preflight::cases(project, &cases, self.connected, Some(resolved)).await?;
            let prepared = self.start_services(resolved).await?;
            if resolved.is_driven() {
                let address = resolved.agent.address().unwrap_or_default();
                watcher.tell(Progress::Notice(&format!(
                    "Waiting for your loop at {address}"
                )));
            }
            debug!("probing the agent");
            resolved.agent.probe(options.timeout).await?;
            debug!("preparing the system");
            let settle = self.settle(resolved);
            let waits = Waits {
                idle: settle * IDLE_SETTLE_TIMES * u32::from(self.calibrations.is_empty()),
                lateness: MIN_WATCH_TIME.max(settle * GRACE_FACTOR),
            };
            system.prepare(waits).await?;
            // In a resumed run, a principal may be missing because the agent deleted it.
            if options.resume.is_none() {
                preflight::principals(project, &cases, system).await?;
            }
            Ok(prepared)
        };
        watcher
            .unless_stopped(preparing.instrument(debug_span!("preflight")))
            .await?
    }

    async fn start_services(&self, resolved: &'a ResolvedAgent) -> Result<PreparedAgent<'a>> {
        let RunRequest {
            project, options, ..
        } = *self.request;
        let (opinion_model, model_secrets) = opinion_model(project)?.unzip();
        let model_secrets = model_secrets.unwrap_or_default();
        let secrets = [
            &resolved.secrets[..],
            &self.connected.secrets,
            &model_secrets,
        ]
        .concat();
        let proxy = match self.connected.offer.as_ref().zip(resolved.proxy.clone()) {
            Some((tools, settings)) => {
                Some(Proxy::start(tools, settings, options.listen_in(project)).await?)
            }
            None => None,
        };
        Ok(PreparedAgent {
            resolved,
            redactor: Redactor::new(&secrets),
            proxy,
            opinion_model,
            _drive_server: resolved.listen(options).await?,
        })
    }
}

/// The model that the project's `opinion` names, and its secrets.
fn opinion_model(project: &Project) -> Result<Option<(Model, Vec<SecretString>)>> {
    let model = project.spec.opinion.as_ref().map(agent::model).transpose();
    model.map_err(|error| {
        project
            .source
            .error(&top("opinion").then(error.key), error.message)
    })
}
