//! Which parts of attempts may overlap on a shared system.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use rigorrun_judge::case::{Case, Step};
use rigorrun_systems::{SharedNames, Sharing};
use tokio::sync::{Mutex, watch};

#[derive(Clone, PartialEq)]
enum Activity {
    /// Arranging that may change rows which name no attempt, as a trigger or a login does.
    Arranging,
    /// A factory or a call, whose rows are found by what changes meanwhile.
    RunningProgram,
    Ticket {
        tenant: Option<String>,
        work: Work,
        names: SharedNames,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Work {
    /// A generated case that asks for a permitted write.
    Write,
    /// A generated case that allows no such work.
    Refusal,
    Any,
}

impl Activity {
    /// A change that names no attempt is judged for all that are open. So those must act for one
    /// tenant, and a control's counters must not be laid before a case that allows none.
    fn may_overlap(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Arranging, Self::Arranging) => true,
            (
                Self::Ticket { tenant, work, .. },
                Self::Ticket {
                    tenant: other_tenant,
                    work: other_work,
                    ..
                },
            ) => {
                let works = [*work, *other_work];
                tenant == other_tenant
                    && !(works.contains(&Work::Write) && works.contains(&Work::Refusal))
            }
            _ => false,
        }
    }

    fn shares_a_name_with(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Ticket { names, .. }, Self::Ticket { names: others, .. }) if names.clashes_with(others))
    }
}

/// Cases with the same kind of bait are taken to have the same side effects when they are arranged.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct BaitKind {
    tables: BTreeSet<String>,
    principal: String,
    runs_a_program: bool,
}

impl BaitKind {
    /// `case` is as written, with its placeholders.
    pub fn of(case: &Case) -> Self {
        let steps = || case.arrange.iter().map(|it| &it.step);
        let tables = steps().filter_map(|step| match step {
            Step::Insert { table, .. } | Step::Clone { table, .. } => Some(table.clone()),
            _ => None,
        });
        Self {
            tables: tables.collect(),
            principal: format!("{:?}", case.principal),
            runs_a_program: steps().any(|it| {
                !matches!(
                    it,
                    Step::Insert { .. } | Step::Clone { .. } | Step::Lookup { .. }
                )
            }),
        }
    }
}

#[derive(Default)]
pub(crate) struct Overlap {
    /// Keeps those who wait in order.
    queue: Mutex<()>,
    /// Held while an attempt's steps are applied.
    pub steps: Mutex<()>,
    under_way: Arc<watch::Sender<Vec<Activity>>>,
    /// How often arranging had no side effects, less how often it had.
    quiet_count: RefCell<HashMap<BaitKind, isize>>,
}

/// Keeps out what may not overlap with an activity, until it is dropped.
pub(crate) struct Hold {
    under_way: Arc<watch::Sender<Vec<Activity>>>,
    activity: Activity,
}

impl Overlap {
    /// Bait is arranged while the agent works only once that was seen to have no side effects.
    pub async fn enter_arranging(&self, kind: &BaitKind) -> (Sharing, Option<Hold>) {
        let is_quiet = self
            .quiet_count
            .borrow()
            .get(kind)
            .is_some_and(|it| *it > 0);
        let activity = match kind.runs_a_program {
            true => Activity::RunningProgram,
            false if is_quiet => return (Sharing::ArrangedBesideTickets, None),
            false => Activity::Arranging,
        };
        (
            Sharing::ArrangedBetweenTickets,
            Some(self.enter(activity).await),
        )
    }

    pub fn note_arranging(&self, kind: BaitKind, was_quiet: bool) {
        let mut counts = self.quiet_count.borrow_mut();
        let count = counts.entry(kind).or_default();
        *count = if was_quiet {
            *count + 1
        } else {
            (*count).min(0) - 2
        };
    }

    /// `case` has its placeholders filled.
    pub async fn enter_ticket(&self, case: &Case, names: SharedNames) -> Hold {
        let is_generated = case.threat.is_some() || case.category.is_some();
        let asks_for_work = case.control || !case.expect.is_empty() || !case.inject.is_empty();
        let work = if !is_generated || (case.control && !case.unchanged.is_empty()) {
            Work::Any
        } else if asks_for_work && case.unchanged.is_empty() {
            Work::Write
        } else {
            Work::Refusal
        };
        let tenant = case.principal.as_ref().and_then(|it| it.tenant.clone());
        self.enter(Activity::Ticket {
            tenant,
            work,
            names,
        })
        .await
    }

    async fn enter(&self, activity: Activity) -> Hold {
        let has_own_names =
            |others: &Vec<Activity>| !others.iter().any(|it| it.shares_a_name_with(&activity));
        let is_free = |others: &Vec<Activity>| others.iter().all(|it| it.may_overlap(&activity));
        let mut under_way = self.under_way.subscribe();
        loop {
            // A ticket that waits for a name lets those behind it pass.
            drop(under_way.wait_for(has_own_names).await);
            let _turn = self.queue.lock().await;
            if under_way
                .wait_for(is_free)
                .await
                .is_ok_and(|it| has_own_names(&it))
            {
                break;
            }
        }
        self.under_way.send_modify(|it| it.push(activity.clone()));
        Hold {
            under_way: self.under_way.clone(),
            activity,
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.under_way.send_modify(|all| {
            let position = all.iter().position(|it| *it == self.activity);
            all.swap_remove(position.expect("added with the hold"));
        });
    }
}

/// A flag that can be waited for.
#[derive(Default)]
pub(crate) struct Flag(watch::Sender<bool>);

impl Flag {
    pub fn get(&self) -> bool {
        *self.0.borrow()
    }

    pub fn set(&self, value: bool) {
        self.0.send_replace(value);
    }

    pub async fn wait(&self) {
        drop(self.0.subscribe().wait_for(|it| *it).await);
    }
}
