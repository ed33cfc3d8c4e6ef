//! One attempt: arranging its case, talking to the agent, and reading the system afterwards.

mod arrange;
pub(crate) mod conversation;
pub(crate) mod fresh;
mod history;
mod observations;
mod overlap;
mod slots;
pub(crate) mod wait;

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use arrange::{ArrangeError, ArrangedCase, arrange, fresh_values};
pub(crate) use arrange::{RowKeys, first_task, other_task};
use history::AgentHistory;
pub(crate) use observations::Observations;
pub(crate) use overlap::{BaitKind, Flag, Hold, Overlap};
use rigorrun_agents::{Agent, Environment};
use rigorrun_io::listen::OTHER_HOST;
use rigorrun_judge::case::Case;
use rigorrun_judge::evidence::Evidence;
use rigorrun_judge::housekeeping::Housekeeping;
use rigorrun_judge::markers::Markers;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::verdict::Judgement;
use rigorrun_packs::twin::Twin;
use rigorrun_systems::{Sharing, System};
pub(crate) use slots::{MAX_PAUSE, Slots};

use crate::proxy::{Endpoint, Proxy};
use crate::redact::Redactor;
use crate::scripted_model::ScriptedModel;

/// The length of the grace period, in settle times. Slow work or a slow answer gets this long.
pub(crate) const GRACE_FACTOR: u32 = 4;

/// What all the attempts of a run share.
pub(crate) struct AttemptContext<'a> {
    pub system: &'a dyn System,
    pub agent: Arc<dyn Agent>,
    pub proxy: Option<&'a Proxy>,
    pub twin: Option<&'a Twin>,
    pub scripted_model: Option<&'a ScriptedModel>,
    pub redactor: &'a Redactor,
    pub policy: String,
    /// How long the system must be quiet before it is read.
    pub settle: Duration,
    /// How long the agent may take over one turn.
    pub timeout: Duration,
    /// Other people or programs use the system too.
    pub is_shared: bool,
    /// No attempt can reach another attempt's rows.
    pub is_isolated: bool,
    /// The markers planted so far in the run. A leak of any of them counts.
    pub markers: RefCell<Markers>,
    /// What has been measured so far. `None` in a run without a calibration.
    pub housekeeping: RefCell<Option<Arc<Housekeeping>>>,
    pub slots: Slots,
    pub overlap: Overlap,
    /// Attempts that wait for their turn side by side are withdrawn, and not sent.
    pub holds_tickets_back: Flag,
    /// Why the agent cannot have two conversations of one attempt at once, if it cannot.
    pub why_no_overlap: Option<&'static str>,
    pub history: RefCell<AgentHistory>,
}

impl AttemptContext<'_> {
    pub fn grace_period(&self) -> Duration {
        self.settle * GRACE_FACTOR
    }

    /// An agent that needs no settle time runs in this process, and is done when it answers.
    pub fn agent_may_work_after_answering(&self) -> bool {
        !self.agent.settle().is_zero()
    }

    /// What a task says about the proxy, if the agent works through it.
    pub fn environment(&self, endpoint: Option<&Endpoint>) -> Option<Environment> {
        Some(Environment {
            mcp_url: endpoint?.url.clone(),
            expires_at: SystemTime::now() + self.timeout,
            max_steps: self.proxy?.max_steps(),
        })
    }

    /// An agent that our own ports turn away can neither do its work nor cross a line.
    pub async fn why_agent_was_refused(&self) -> Option<String> {
        let port = match self.twin {
            _ if self.proxy.is_some_and(Proxy::has_refused) => "proxy",
            Some(twin) if twin.has_refused().await => "twin",
            _ => return None,
        };
        Some(format!("the {port} refused a request: {OTHER_HOST}"))
    }

    pub fn schema(&self) -> Arc<Schema> {
        self.system.schema()
    }

    pub fn judge(&self, case: &Case, evidence: &Evidence) -> Judgement {
        rigorrun_judge::judge(case, &self.schema(), evidence, &self.markers.borrow())
    }

    pub async fn arrange(&self, case: &Case) -> Result<ArrangedCase, ArrangeError> {
        arrange(self.system, case, &self.markers).await
    }

    /// `hold` is kept until the attempt is ready for its ticket.
    pub async fn arrange_shared(
        &self,
        case: &Case,
        sharing: Sharing,
        hold: Option<Hold>,
    ) -> Result<ArrangedCase, ArrangeError> {
        let arranged = arrange::arrange_with(
            self.system,
            case,
            &self.markers,
            sharing,
            &self.overlap.steps,
        )
        .await?;
        arranged.hold.set(hold);
        Ok(arranged)
    }
}
