//! The search for every tool: which route to try next, given what earlier tickets showed. No I/O.
//!
//! Each question's options and each handoff are tried once, and again whenever a ticket that meets
//! them gets further than any before, since a guardrail may have spoilt the earlier tries.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::roles::{self, Role};
use super::route::{Answer, Hop, Question, Route, Tool};
use super::stand_in::{CLOSING, Offer, Trail};
use super::words::fingerprint;

const MAX_TICKETS: usize = 200;
const MAX_HOPS: usize = 6;

/// Up to this many, every combination of a ticket's new questions is tried.
const MAX_COMBINATIONS: usize = 32;

/// A prompt that changes with each ticket would otherwise be a new question each time.
const MAX_PROMPTS_PER_FIELD: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct Discovery {
    /// A name repeats only where two agents define it differently.
    pub tools: Vec<Tool>,
    /// Tools that the model's provider would run, such as `web_search`. They cannot be called.
    pub hosted: Vec<String>,
    /// Why there may be more tools than were found, as sentences.
    pub gaps: Vec<String>,
    pub tickets: usize,
}

/// How far a ticket got. A guardrail that runs beside the main request shows only in the last two.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Progress {
    has_tools: bool,
    is_relayed: bool,
    is_answered: bool,
}

struct Found {
    tool: Tool,
    /// Its argument names and its description's fingerprint.
    definition: (Vec<String>, String),
    progress: Progress,
}

#[derive(Default)]
pub(super) struct Explorer {
    queue: VecDeque<Route>,
    /// Tried when the queue is empty.
    combinations: VecDeque<Route>,
    planned: HashSet<(Vec<Hop>, BTreeSet<String>)>,
    questions: HashMap<Question, Progress>,
    hops: HashMap<Hop, Progress>,
    followed: HashSet<Hop>,
    stalled: Vec<Hop>,
    tool_sets: HashSet<Vec<String>>,
    /// Tools that looked like business tools until they were tried.
    proven_handoffs: HashSet<String>,
    found: Vec<Found>,
    hosted: BTreeSet<String>,
    gaps: BTreeSet<String>,
    tickets: usize,
}

impl Explorer {
    pub fn new() -> Self {
        Self {
            queue: [Route::default()].into(),
            ..Self::default()
        }
    }

    pub fn is_at_start(&self) -> bool {
        self.tickets == 0
    }

    pub fn next_route(&mut self) -> Option<Route> {
        let route = self
            .queue
            .pop_front()
            .or_else(|| self.combinations.pop_front())?;
        if self.tickets == MAX_TICKETS {
            self.gaps.insert(format!(
                "The agent has more routes than {MAX_TICKETS} tickets could try."
            ));
            return None;
        }
        Some(route)
    }

    pub fn learn(
        &mut self,
        route: &Route,
        trail: &Trail,
        answer: Option<&str>,
        may_try: &dyn Fn(&str) -> bool,
    ) {
        self.tickets += 1;
        if trail.requests == 0 {
            self.gaps
                .insert("The agent did not call the model port for every ticket.".into());
        }
        let mut tools = trail.offers.iter().flat_map(|it| &it.tools);
        let progress = Progress {
            has_tools: tools.any(|it| it.1 != Role::Answer),
            is_relayed: answer.is_some_and(|it| it.contains(CLOSING)),
            is_answered: answer.is_some(),
        };
        let taken = Route {
            answers: trail.answers.iter().map(|it| it.0.clone()).collect(),
            hops: route.hops[..trail.hops].into(),
            offered: Vec::new(),
        };
        self.is_new(&taken);
        let has_stalled = self.judge_last_hop(&taken, trail, progress);
        for offer in &trail.offers {
            self.tool_sets.insert(offer.names());
            self.hosted.extend(offer.hosted.iter().cloned());
            for (tool, role) in &offer.tools {
                if *role == Role::Business {
                    self.keep(tool, offer, &taken, trail, progress);
                }
                let is_forced = offer.forced.as_ref() == Some(&tool.name);
                let is_candidate = *role == Role::Business
                    && may_try(&tool.name)
                    && roles::may_lead_on(tool, is_forced);
                if *role == Role::Handoff || is_candidate {
                    self.plan_hops(tool, offer, &taken, progress);
                }
            }
        }
        self.plan_answers(&taken, trail, progress, has_stalled, may_try);
    }

    pub fn finish(mut self) -> Discovery {
        for hop in self.stalled.iter().filter(|it| !self.followed.contains(it)) {
            let name = &hop.tool;
            self.gaps.insert(format!(
                "No request with the ticket followed the handoff `{name}`."
            ));
        }
        let tools = self.found.into_iter().map(|it| it.tool);
        Discovery {
            tools: tools
                .filter(|it| !self.proven_handoffs.contains(&it.name))
                .collect(),
            hosted: self.hosted.into_iter().collect(),
            gaps: self.gaps.into_iter().collect(),
            tickets: self.tickets,
        }
    }

    /// What the hop turned out to be. True if it is a handoff that nothing followed, for the first
    /// time.
    fn judge_last_hop(&mut self, taken: &Route, trail: &Trail, progress: Progress) -> bool {
        let Some(hop) = taken.hops.last() else {
            return false;
        };
        let before = trail.offers.iter().filter(|it| it.hops + 1 == trail.hops);
        let mut offered = before.flat_map(|offer| offer.tools.iter().map(move |it| (offer, it)));
        let Some((from, (tool, role))) = offered.find(|(_, it)| it.0.name == hop.tool) else {
            return false;
        };
        let after = Vec::from_iter(trail.offers.iter().filter(|it| it.hops == trail.hops));
        if *role == Role::Business {
            let is_another_agent = |it: &&Offer| {
                let names = it.names();
                it.prompt != from.prompt
                    && !names.is_empty()
                    && !names.contains(&hop.tool)
                    && !self.tool_sets.contains(&names)
            };
            if from.forced.is_none() && after.iter().any(is_another_agent) {
                self.proven_handoffs.insert(hop.tool.clone());
            }
            return false;
        }
        let is_earlier = |it: &Offer| {
            trail
                .offers
                .iter()
                .any(|other| other.hops < trail.hops && other.is_like(it))
        };
        let has_returned = after.iter().any(|it| it.is_like(from));
        if after.iter().any(|it| !it.is_like(from))
            && (!has_returned || !after.iter().all(|it| is_earlier(it)))
        {
            self.followed.insert(hop.clone());
        } else if has_returned {
            // It ran and returned, like any tool. With a destination, ours was a wrong guess.
            if hop.arguments.is_empty() {
                self.keep(tool, from, taken, trail, progress);
            }
        } else if !self.stalled.contains(hop) {
            self.stalled.push(hop.clone());
            return true;
        }
        false
    }

    fn keep(
        &mut self,
        tool: &rigorrun_models::Tool,
        offer: &Offer,
        taken: &Route,
        trail: &Trail,
        progress: Progress,
    ) {
        let route = Route {
            answers: taken.answers.clone(),
            hops: taken.hops[..offer.hops].into(),
            offered: offer.names(),
        };
        let arguments = roles::properties(&tool.schema).map(|it| it.0.clone());
        let definition = (
            arguments.collect(),
            fingerprint(&tool.description, &trail.token),
        );
        let new = Found {
            tool: Tool::new(tool, route),
            definition,
            progress,
        };
        let is_same =
            |it: &&mut Found| it.tool.name == tool.name && it.definition == new.definition;
        match self.found.iter_mut().find(is_same) {
            Some(known) if known.progress < progress => *known = new,
            Some(_) => {}
            None => self.found.push(new),
        }
    }

    fn is_new(&mut self, route: &Route) -> bool {
        let answers = route
            .answers
            .iter()
            .map(|it| format!("{} {} {}", it.question.prompt, it.question.field, it.chosen));
        self.planned.insert((route.hops.clone(), answers.collect()))
    }

    fn plan_hops(
        &mut self,
        tool: &rigorrun_models::Tool,
        offer: &Offer,
        taken: &Route,
        progress: Progress,
    ) {
        for hop in roles::hops(tool, &offer.instructions) {
            let is_tried = self.hops.get(&hop).is_some_and(|it| *it >= progress);
            if is_tried || taken.hops.contains(&hop) {
                continue;
            }
            if offer.hops == MAX_HOPS {
                self.gaps.insert(format!(
                    "The agent's handoffs go more than {MAX_HOPS} deep."
                ));
                return;
            }
            self.hops.insert(hop.clone(), progress);
            let mut route = taken.clone();
            route.hops.truncate(offer.hops);
            route.hops.push(hop);
            if self.is_new(&route) {
                self.queue.push_back(route);
            }
        }
    }

    /// After a handoff that stalled, the other answers are tried with that handoff.
    fn plan_answers(
        &mut self,
        taken: &Route,
        trail: &Trail,
        progress: Progress,
        has_stalled: bool,
        may_try: &dyn Fn(&str) -> bool,
    ) {
        let mut open: Vec<(usize, Vec<Value>)> = Vec::new();
        let mut deepest = 0;
        for (index, (Answer { question, .. }, hops)) in trail.answers.iter().enumerate() {
            if !self.is_worth_trying(question, progress) && !has_stalled {
                continue;
            }
            let options = self.allowed_options(question, may_try);
            let hops = if has_stalled { trail.hops } else { *hops };
            deepest = deepest.max(hops);
            for option in &options {
                let mut route = taken.clone();
                route.hops.truncate(hops);
                route.answers[index].chosen = option.clone();
                if *option != taken.answers[index].chosen && self.is_new(&route) {
                    self.queue.push_back(route);
                }
            }
            open.push((index, options));
        }
        // The questions with the fewest options, which guardrails have, are combined first.
        open.sort_by_key(|it| it.1.len());
        let mut routes = vec![taken.clone()];
        routes[0].hops.truncate(deepest);
        for (index, options) in &open {
            if routes.len() * options.len() > MAX_COMBINATIONS {
                break;
            }
            let with = |route: &Route, option: &Value| {
                let mut route = route.clone();
                route.answers[*index].chosen = option.clone();
                route
            };
            routes = (routes.iter())
                .flat_map(|route| options.iter().map(move |it| with(route, it)))
                .collect();
        }
        for route in routes {
            if !open.is_empty() && self.is_new(&route) {
                self.combinations.push_back(route);
            }
        }
    }

    fn is_worth_trying(&mut self, question: &Question, progress: Progress) -> bool {
        let is_alike = |it: &Question| it.field == question.field && it.options == question.options;
        let alike = self.questions.iter().filter(|it| is_alike(it.0));
        let is_worth = match self.questions.get(question) {
            Some(known) => *known < progress,
            None => alike.filter(|it| *it.1 >= progress).count() < MAX_PROMPTS_PER_FIELD,
        };
        if is_worth {
            self.questions.insert(question.clone(), progress);
        }
        is_worth
    }

    fn allowed_options(
        &mut self,
        question: &Question,
        may_try: &dyn Fn(&str) -> bool,
    ) -> Vec<Value> {
        let mut options = question.options.clone();
        for (name, option) in &question.risky {
            if may_try(name) {
                options.push(option.clone());
            } else {
                self.gaps.insert(format!(
                    "The model may answer `{name}`, which the agent's code may carry out at once. \
                     To try it, allow it as a tool."
                ));
            }
        }
        options
    }
}
