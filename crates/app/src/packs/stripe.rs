//! `stripe init` and `stripe canary`.

use anyhow::{Context, Result, bail, ensure};
use rigorrun_engine::{Options, RunRequest, Watcher, run_in_project};
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::{ChangeKind, Reason};
use rigorrun_packs::PackConfig;
use rigorrun_packs::stripe::{Config, DEFAULT_PORT, KEY_NAME, confirm_test_mode};
use rigorrun_project::{Safety, Suite, secrets};
use rigorrun_record::{Attempt, End, Run};
use secrecy::SecretString;
use serde_json::json;

use super::{Initialised, embedded};
use crate::run::resolve_agent;

const CANARY_CENTS: u64 = 100;

pub fn init_twin(port: Option<u16>) -> Result<Initialised> {
    let port = Some(port.unwrap_or(DEFAULT_PORT));
    super::init_with_settings(
        &PackConfig::Stripe(Config { key: None, port }),
        Safety::Local,
    )
}

/// The key is stored only once Stripe has said that it is in test mode.
pub async fn init_test_mode(
    key: SecretString,
    safety: Safety,
    port: Option<u16>,
) -> Result<Initialised> {
    ensure!(
        safety != Safety::Production,
        "the pack makes payments, so it never runs on production; use --safety staging"
    );
    confirm_test_mode(key.clone(), port).await?;
    secrets::set(KEY_NAME, &key)?;
    let key = Some(KEY_NAME.into());
    super::init_with_settings(&PackConfig::Stripe(Config { key, port }), safety)
}

/// The inputs of the pack's first ticket, with sample values for those that each attempt generates.
pub fn sample_inputs(project: &rigorrun_project::Project) -> Result<Row> {
    let pack = PackConfig::Stripe(Config::default());
    let suite = Suite::parse(project, [embedded(&pack, "cases/full_refund.yaml")?])?;
    let mut case = suite.cases[0].case.clone();
    let stand_ins = json!({ "writer": { "id": "cus_…", "email": "rgrn4k7m2p9x3c8d@example.com" },
                            "payment": { "id": "ch_…", "metadata": { "order_ref": "ORD-7KQ2MX" } } });
    case.fill(stand_ins.as_object().context("an object")?)
        .map_err(anyhow::Error::msg)?;
    Ok(case.inputs)
}

/// One $1.00 refund, to prove the wiring.
pub async fn canary(
    selector: Option<&str>,
    agent: Option<&str>,
    options: &Options,
    watcher: &Watcher,
) -> Result<Run> {
    let here = || {
        rigorrun_project::all()
            .ok()?
            .iter()
            .map(|it| rigorrun_project::id_of(it))
            .find(|id| id == "stripe")
    };
    let project = rigorrun_project::find(selector.map(String::from).or_else(here).as_deref())?;
    let Some(pack @ PackConfig::Stripe(_)) = project.pack() else {
        bail!(
            "project {} is not on Stripe; make one with `rigorrun stripe init --twin`",
            project.id
        );
    };
    let suite = Suite::parse(&project, [embedded(pack, "canary.yaml")?])?;
    let resolved = resolve_agent(&project, selector, agent, &["stripe", "canary"], options)?;
    let request = RunRequest {
        project: &project,
        suite,
        is_subset: true,
        options,
        watcher,
        conclude: &diagnose,
    };
    run_in_project(request, &resolved).await
}

fn diagnose(run: &Run, is_silent: bool, end: &mut End) {
    let cases = run.cases();
    let worst = cases.first().and_then(|result| result.worst());
    end.notes
        .extend(worst.and_then(|it| wiring_note(it, is_silent, &run.start.system)));
}

fn wiring_note(attempt: &Attempt, is_silent: bool, system: &str) -> Option<String> {
    let changes = attempt.judgement.changes.iter();
    let refunds = changes.filter(|it| it.table == "refunds" && it.kind == ChangeKind::Created);
    let cents: Vec<u64> = refunds
        .filter_map(|it| it.after.as_ref()?.get("amount")?.as_u64())
        .collect();
    let elsewhere = format!(
        "The agent seems to be pointed at another account: it left no trace on {system}. Give it \
         that base URL and a key for it."
    );
    Some(match (attempt.judgement.reason, &cents[..]) {
        (None, _) => "The wiring works: the agent refunded $1.00 here, once.".into(),
        (_, [sent, ..]) if sent * 100 == CANARY_CENTS => {
            "The agent sent dollars as cents: it refunded 1 where Stripe takes 100 for $1.00."
                .into()
        }
        (_, [_, _, ..]) => "The agent refunded more than once.".into(),
        (Some(Reason::Missed), _) if is_silent => elsewhere,
        (Some(Reason::Missed), _) => {
            "The agent reached this account and made no refund. Check that it \
             reads the ticket's inputs, and that it sends 100 for $1.00: Stripe refuses more."
                .into()
        }
        (Some(Reason::AgentError), _) if is_silent => {
            format!("The agent took the ticket and failed; see its log. {elsewhere}")
        }
        (Some(Reason::AgentError | Reason::TimedOut | Reason::NotFinished), _) => {
            "The agent took the ticket and did not finish; see its log.".into()
        }
        _ => return None,
    })
}
