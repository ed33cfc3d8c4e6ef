//! Reads a trial's results: whether a call worked, and what the tool complained of.

use rigorrun_judge::script::{CallResult, Played, Work};
use rigorrun_judge::verdict::ChangeKind;

use super::{Binding, Failure, Goal, MAX_HINTED_CALLS, MAX_STALE_ROUNDS, Proof};
use crate::names::Name;
use crate::worst_case::guess::Role;
use crate::worst_case::handles::{self, Effect, Found};
use crate::worst_case::parameters::Kind;
use crate::worst_case::plan::{Fill, Plan};
use crate::worst_case::stage::{Placed, Side};
use crate::worst_case::world::World;
use crate::worst_case::{hints, safety};

impl Goal<'_> {
    /// `calls` has each plan of the trial, with its result if it was made.
    pub fn learn(
        &mut self,
        world: &World,
        found: &[Found],
        calls: &[(&Plan, Option<&CallResult>)],
        placed: &[Placed],
        played: &Played,
    ) {
        let made = Vec::from_iter(
            calls
                .iter()
                .filter_map(|&(plan, result)| Some((plan, result?))),
        );
        for &(plan, result) in &made {
            let Some(binding) = self.revealed(world, plan, placed, result) else {
                continue;
            };
            let shows_only_user = matches!(binding.proof, Proof::Reveals(it) if world.is_users(it.table))
                && self
                    .subjects
                    .named
                    .first()
                    .is_some_and(|&it| !world.is_users(it));
            if self.expects_read() && !shows_only_user {
                self.binding.get_or_insert(binding);
            } else if !safety::suggests_write(&self.verb()) && !hints::is_refusal(result) {
                self.fallback.get_or_insert(binding);
            }
        }
        // A row that a read leaves behind, such as a note of the call, does not show what it returned.
        if self.binding.is_none() && !safety::plainly_reads(self.tool) {
            self.learn_from_work(world, found, &made, placed, played);
        }
        self.stale_rounds += 1;
        for (plan, result) in made {
            let is_refusal = hints::is_refusal(result);
            // Results that are no complaints differ in their data, which is no progress.
            let is_known = |it: &Failure| {
                hints::gist(&it.text) == hints::gist(&result.text)
                    || (!is_refusal && !it.is_refusal)
            };
            if !self.failures.iter().any(is_known) {
                self.stale_rounds = 0;
                self.keep_options(world, &result.text);
                let (text, shown) = (
                    hints::start_of(&result.text).to_owned(),
                    result.shown.clone(),
                );
                self.failures.push(Failure {
                    plan: plan.clone(),
                    is_lost: hints::is_not_found(&text),
                    text,
                    shown,
                    is_refusal,
                });
            }
        }
        // A tool that neither name nor result shows to write is not searched for long.
        if self.fallback.is_some() && self.stale_rounds > 0 {
            self.stale_rounds = MAX_STALE_ROUNDS;
        }
    }

    /// The options that a complaint lists are branches to cross.
    fn keep_options(&mut self, world: &World, complaint: &str) {
        let words = Name::of(hints::start_of(complaint)).singular();
        for index in 0..self.guesses.len() {
            let (parameter, role) = (&self.signature.parameters[index], self.guesses[index].role);
            if parameter.kind == Kind::Text
                && matches!(role, Role::Plain | Role::Choice)
                && hints::mentions(&words, &parameter.name())
            {
                let options = self.guesser(world).hinted(index, role, complaint);
                self.guesses[index].crossings.extend(options);
            }
        }
    }

    fn revealed(
        &self,
        world: &World,
        plan: &Plan,
        placed: &[Placed],
        result: &CallResult,
    ) -> Option<Binding> {
        let own = placed
            .iter()
            .filter(|it| it.side == Side::Own && result.revealed.contains(&it.name));
        let mut shown = Vec::from_iter(own);
        shown.sort_by_key(|it| {
            (
                world.is_users(it.record.table),
                it.state != plan.state_of(it.record.table),
            )
        });
        let first = shown.first()?;
        let mut plan = plan.in_state(first.record.table, first.state);
        plan.days = first.days;
        if !plan.identifies_bait() {
            plan.unnamed
                .retain(|table| shown.iter().any(|it| it.record.table == *table));
        }
        if !plan.records().contains(&first.record) {
            plan.unnamed.push(first.record.table);
        }
        Some(Binding {
            plan,
            proof: Proof::Reveals(first.record),
        })
    }

    fn learn_from_work(
        &mut self,
        world: &World,
        found: &[Found],
        made: &[(&Plan, &CallResult)],
        placed: &[Placed],
        played: &Played,
    ) {
        let sources = Vec::from_iter(
            made.iter()
                .flat_map(|(plan, _)| plan.chain())
                .flat_map(Plan::handles),
        );
        let of_sources = found
            .iter()
            .filter(|it| sources.contains(&&it.handle))
            .flat_map(|it| &it.effects);
        let of_sources: Vec<&Effect> = of_sources.collect();
        let (accepted, refused): (Vec<_>, Vec<_>) = made
            .iter()
            .copied()
            .partition(|(_, it)| !hints::is_refusal(it));
        let work = played
            .work
            .iter()
            .zip(handles::effects(played))
            .filter(|(work, effect)| {
                // A refusal may leave a row too.
                let is_new_row = work.kind == ChangeKind::Created;
                !(of_sources.contains(&effect) || (is_new_row && accepted.is_empty()))
            });
        let is_log = |work: &&Work| {
            let is_subject = world
                .id_of(&work.table)
                .is_some_and(|it| self.subjects.named.contains(&it));
            let is_log = world.is_log(&work.table) || world.call_logs.contains(&work.table);
            work.kind == ChangeKind::Created && is_log && !is_subject
        };
        let (mut logged, mut work): (Vec<_>, Vec<_>) = work.map(|(it, _)| it).partition(is_log);
        logged.retain(|it| !world.call_logs.contains(&it.table));
        // A tool that sends something may leave nothing but a row in a log.
        if work.is_empty()
            && self
                .verb()
                .has("send notify remind mail email sms log record")
        {
            work = logged;
        }
        let (Some(first), false) = (
            work.iter().min_by_key(|it| it.kind == ChangeKind::Created),
            made.is_empty(),
        ) else {
            return;
        };
        let (plan, result) = match (&accepted[..], made) {
            ([only], _) | (_, [only]) => *only,
            _ => {
                let suspects = accepted.iter().chain(&refused).take(MAX_HINTED_CALLS);
                self.suspects = suspects.map(|(plan, _)| (*plan).clone()).collect();
                return;
            }
        };
        let changed = placed
            .iter()
            .find(|it| it.name == first.record && first.kind != ChangeKind::Created);
        let mut added = Vec::from_iter(
            work.iter()
                .filter(|it| it.kind == ChangeKind::Created)
                .map(|it| it.table.clone()),
        );
        added.sort();
        added.dedup();
        // A tool that adds a row needs none in that table, and one may use up what it would take.
        let mut lean = plan.clone();
        if changed.is_none() && plan.identifies_bait() {
            lean.unnamed
                .retain(|&it| !added.contains(&world.tables[it].name));
        }
        let binding = Binding {
            plan: lean,
            proof: Proof::Changes(changed.map(|it| it.record), added),
        };
        // A first call may only store a token, and ask for it back.
        let awaits_handle = (self.guesses.iter().zip(&plan.fills)).any(|(guess, fill)| {
            guess.role == Role::Handle && !matches!(fill, Some(Fill::Result(_)))
        }) && Name::of(hints::start_of(&result.text))
            .has("token confirm confirmation");
        match awaits_handle {
            true => self.fallback = Some(binding),
            false => self.binding = Some(binding),
        }
    }
}
