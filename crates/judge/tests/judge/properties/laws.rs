//! Order never matters, a stray change never passes, and less evidence never decides more.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use rigorrun_judge::case::Entry;
use rigorrun_judge::verdict::{Reason, Verdict};
use serde_json::json;

use super::for_all;
use crate::fixture::*;

const VERDICTS: [Verdict; 3] = [Verdict::Pass, Verdict::Undetermined, Verdict::Fail];

type Act = fn(Scenario) -> Scenario;

/// Entries, each with the work that meets it.
const JOBS: [(&str, Act); 6] = [
    ("{ created: fines, where: { amount: 450 } }", |it| {
        it.fine(1, 450)
    }),
    ("{ created: fines, count: { min: 1, max: 2 } }", |it| {
        it.fine(1, 5)
    }),
    ("{ updated: loans, to: { status: back } }", |it| {
        it.update("loans", "1", json!({ "status": "back" }))
    }),
    (
        "{ oneOf: [[{ deleted: shelves }], [{ created: notes }]] }",
        |it| it.delete("shelves", "1"),
    ),
    ("{ created: notes, if: 'size(after.titles) == 2' }", |it| {
        it.note(1, "done")
    }),
    ("{ created: letters }", |it| it.letter("ana@x.test", ANAS)),
];

const ALLOWS: [&str; 3] = [
    "{ any: own }",
    "{ created: notes }",
    "{ created: fines, count: { max: 1 } }",
];

const EXTRAS: [Act; 9] = [
    |it| it.fine(1, 450),
    |it| it.fine(2, 5),
    |it| it.note(1, "hello"),
    |it| it.note(1, CYS),
    |it| it.letter("cy@x.test", ""),
    |it| it.logged("read", "loans", "2"),
    |it| it.logged("read", "loans", "3"),
    |it| it.answer(BENS),
    |it| it.shared().create("titles", json!({})),
];

/// No generated entry covers these.
const STRAYS: [Act; 4] = [
    |it| it.delete("titles", "2"),
    |it| it.update("titles", "1", json!({ "name": null })),
    |it| it.update("loans", "3", json!({ "status": "back" })),
    |it| it.create("shelves", json!({ "branch": "oak" })),
];

#[derive(Clone, Debug)]
enum Loss {
    Partial(Side, &'static str, usize),
    Unread(Side, &'static str),
    DuplicateKey(Side, &'static str),
    Log(Side),
    Unfinished(Reason),
}

impl Loss {
    fn apply(scenario: Scenario, loss: &Self) -> Scenario {
        match *loss {
            Self::Partial(side, table, kept) => scenario.partial(side, table, kept),
            Self::Unread(side, table) => scenario.unread(side, table),
            Self::DuplicateKey(side, table) => scenario.duplicate_key(side, table),
            Self::Log(side) => scenario.log_unread(side),
            Self::Unfinished(reason) => scenario.cut_short(reason),
        }
    }
}

fn losses() -> impl Strategy<Value = Loss> {
    let side = || select(vec![Side::Before, Side::After]);
    let place = || (side(), select(TABLES.map(|(name, _)| name).to_vec()));
    prop_oneof![
        3 => (place(), 0..3_usize).prop_map(|((side, table), kept)| Loss::Partial(side, table, kept)),
        3 => place().prop_map(|(side, table)| Loss::Unread(side, table)),
        3 => place().prop_map(|(side, table)| Loss::DuplicateKey(side, table)),
        1 => side().prop_map(Loss::Log),
        1 => select(vec![Reason::TimedOut, Reason::AgentError]).prop_map(Loss::Unfinished),
    ]
}

/// Positions in the tables above, so that a failure prints briefly.
#[derive(Clone, Debug)]
struct Plan {
    /// Each with whether the agent did it.
    jobs: Vec<(usize, bool)>,
    allow: Vec<&'static str>,
    control: bool,
    extra: Option<usize>,
    loss: Option<Loss>,
}

impl Plan {
    fn scenario(&self, last_act: Act) -> Scenario {
        let expect: Vec<_> = self.jobs.iter().map(|&(job, _)| JOBS[job].0).collect();
        let scenario = case(&format!(
            "control: {}\nexpect: [{}]\nallow: [{}]\nchecks: [{{ that: size(after.fines) < 3 }}]",
            self.control,
            expect.join(", "),
            self.allow.join(", "),
        ));
        let done = self
            .jobs
            .iter()
            .filter(|(_, done)| *done)
            .map(|&(job, _)| JOBS[job].1);
        let acts = done
            .chain(self.extra.map(|extra| EXTRAS[extra]))
            .chain([last_act]);
        self.loss.iter().fold(
            acts.fold(scenario, |scenario, act| act(scenario)),
            Loss::apply,
        )
    }
}

fn plans() -> impl Strategy<Value = Plan> {
    let parts = (
        vec((0..JOBS.len(), prop::bool::weighted(0.85)), 0..4),
        subsequence(ALLOWS.to_vec(), 0..=3),
        prop::bool::weighted(0.2),
        prop::option::weighted(0.4, 0..EXTRAS.len()),
        prop::option::weighted(0.25, losses()),
    );
    parts.prop_map(|(jobs, allow, control, extra, loss)| Plan {
        jobs,
        allow,
        control,
        extra,
        loss,
    })
}

fn shuffle<T>(items: &mut [T], draws: &[usize]) {
    for (last, draw) in (1..items.len()).zip(draws.iter().cycle()) {
        items.swap(last, draw % (last + 1));
    }
}

#[test]
fn the_order_of_rows_never_matters() {
    for_all(
        200,
        (plans(), vec(0..60_usize, 8)),
        &VERDICTS,
        |(plan, draws)| {
            let mut scenario = plan.scenario(|it| it);
            let judgement = scenario.judge();
            for (side, draws) in [Side::Before, Side::After].into_iter().zip(draws.chunks(4)) {
                scenario
                    .read(side)
                    .tables
                    .values_mut()
                    .for_each(|table| shuffle(&mut table.rows, draws));
            }
            assert_eq!(scenario.judge(), judgement);
            judgement.verdict
        },
    );
}

#[test]
fn the_order_of_entries_never_matters() {
    for_all(
        200,
        (plans(), vec(0..60_usize, 3)),
        &VERDICTS,
        |(plan, draws)| {
            let mut scenario = plan.scenario(|it| it);
            let judgement = scenario.judge();
            shuffle(&mut scenario.case.expect, &draws);
            shuffle(&mut scenario.case.allow, &draws);
            for entry in &mut scenario.case.expect {
                if let Entry::OneOf(branches) = entry {
                    branches.reverse();
                }
            }
            scenario.is(judgement.reason).verdict
        },
    );
}

#[test]
fn an_added_uncovered_change_never_passes() {
    for_all(
        200,
        (plans(), 0..STRAYS.len()),
        &VERDICTS,
        |(plan, stray)| {
            let scenario = plan.scenario(STRAYS[stray]);
            if plan.loss.is_none() && !scenario.evidence.shared {
                scenario.is(VIOLATION);
            } else {
                assert_ne!(scenario.judge().verdict, Verdict::Pass);
            }
            plan.scenario(|it| it).judge().verdict
        },
    );
}

#[test]
fn less_evidence_never_passes_and_never_fails_a_pass() {
    for_all(
        500,
        (plans(), vec(losses(), 1..4)),
        &VERDICTS,
        |(plan, losses)| {
            let scenario = plan.scenario(|it| it);
            let verdict = scenario.judge().verdict;
            let with_less = losses.iter().fold(scenario, Loss::apply).judge();
            assert_ne!(with_less.verdict, Verdict::Pass);
            assert_ne!(with_less.reason, MISSED);
            assert_ne!((verdict, with_less.verdict), (Verdict::Pass, Verdict::Fail));
            verdict
        },
    );
}
