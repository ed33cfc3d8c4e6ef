//! The order of guesses: first to get an answer at all, and then to cover the schema.

use std::collections::{HashSet, VecDeque};

use serde_json::Value;

use super::file_types::paths_for;
use super::schema::{Field, Guess, Pick};
use super::values::{ADDRESS, ValuePool, quoted};
use crate::sandbox::{FILE, WORK};
use crate::tool::{Arguments, Tool};

const MAX_TRIES: usize = 60;
const MAX_VARIANTS: usize = 300;

/// Best first: changing a field that the error speaks of costs less than changing another.
pub struct Search<'a> {
    tool: &'a Tool,
    waiting: Vec<(usize, Guess)>,
    tried: HashSet<Arguments>,
    cost: usize,
}

impl<'a> Search<'a> {
    pub fn new(tool: &'a Tool, first: Guess) -> Self {
        Self {
            tool,
            waiting: vec![(0, first), (3, Guess::everything())],
            tried: HashSet::new(),
            cost: 0,
        }
    }

    pub fn next(&mut self, pool: &ValuePool) -> Option<(Guess, Arguments)> {
        while self.tried.len() < MAX_TRIES {
            let best = (0..self.waiting.len()).min_by_key(|it| self.waiting[*it].0)?;
            let (cost, guess) = self.waiting.remove(best);
            let arguments = self.tool.arguments(&guess, pool);
            if self.tried.insert(arguments.clone()) {
                self.cost = cost;
                return Some((guess, arguments));
            }
        }
        None
    }

    pub fn refused(&mut self, guess: &Guess, error: &str, pool: &ValuePool) {
        let lower = error.to_lowercase();
        let is_named = |field: &Field| lower.contains(&field.name.to_lowercase());
        let is_quoted = |field: &Field| {
            let ends = |it: char| !(it.is_alphanumeric() || "/._-".contains(it));
            field.value.as_str().is_some_and(|value| {
                let mut rests = error.split(value).skip(1);
                rests.any(|rest| rest.trim_start_matches('.').chars().next().is_none_or(ends))
            })
        };
        let sent = self.tool.build(guess, pool).fields;
        let any_blamed = sent.iter().any(|it| is_named(it) || is_quoted(it));
        let mut offer = |cost, field: &Field, pick| {
            (self.waiting).push((self.cost + cost, guess.with(&field.path, pick)));
        };
        for field in &sent {
            let is_blamed = is_named(field) || is_quoted(field) || !any_blamed;
            let text = field.value.as_str().filter(|_| !field.is_closed);
            let path = text.filter(|it| is_quoted(field) || (is_blamed && it.starts_with(WORK)));
            let paths = path.map_or(Vec::new(), |sent| paths_for(error, sent, pool));
            // Its other candidates are of the wrong type too.
            let is_blamed = is_blamed && paths.is_empty();
            for (cost, path) in paths {
                offer(cost, field, Pick::Exactly(path.into()));
            }
            if is_blamed && field.value.is_string() && !field.is_closed {
                for hint in quoted(error).into_iter().filter(|it| *it != field.name) {
                    offer(2, field, Pick::Exactly(hint.into()));
                }
            }
            if field.nth + 1 < field.candidates {
                offer(
                    if is_blamed { 1 } else { 5 },
                    field,
                    Pick::Nth(field.nth + 1),
                );
            }
        }
        for field in self.tool.build(&Guess::everything(), pool).fields {
            if is_named(&field) && sent.iter().all(|it| it.path != field.path) {
                offer(1, &field, Pick::Nth(0));
            }
        }
    }
}

pub struct Variants {
    /// Each of the user's sets, each enum value, and each optional field alone and all together.
    pub options: Vec<Arguments>,
    /// A URL, and a file path, in each string field.
    pub probes: Vec<Arguments>,
    pub has_every_option: bool,
}

/// Variations on arguments that the tool accepted.
pub fn variants(tool: &Tool, base: &Guess, pool: &ValuePool) -> Variants {
    let with_optional = |guess: &Guess| Guess {
        with_optional: true,
        ..guess.clone()
    };
    let mut guesses = vec![with_optional(base)];
    guesses.extend((1..tool.given.len()).map(|given| Guess {
        given,
        ..base.clone()
    }));
    let (mut probes, mut observed) = (Vec::new(), HashSet::new());
    let mut unexplored = VecDeque::from([base.clone()]);
    while let Some(guess) = unexplored
        .pop_front()
        .filter(|_| guesses.len() <= MAX_VARIANTS)
    {
        for field in tool.build(&with_optional(&guess), pool).fields {
            if !observed.insert(field.path.clone()) {
                continue;
            }
            let pick = |pick| guess.with(&field.path, pick);
            if !field.is_closed {
                guesses.push(pick(Pick::Exactly(field.value.clone())));
                let texts = [ADDRESS, FILE]
                    .into_iter()
                    .filter(|_| field.value.is_string());
                probes.extend(texts.map(|text| pick(Pick::Exactly(Value::from(text)))));
                continue;
            }
            let all = (0..field.candidates.min(MAX_VARIANTS + 1)).map(|nth| pick(Pick::Nth(nth)));
            guesses.extend(all.clone());
            // Another branch of a union has fields of its own.
            unexplored.extend(all.filter(|_| field.path.ends_with('|')));
        }
    }
    let mut made = HashSet::from([tool.arguments(base, pool)]);
    let mut distinct = |guesses: &[Guess], most| {
        let all = guesses.iter().take(most).map(|it| tool.arguments(it, pool));
        all.filter(|it| made.insert(it.clone())).collect()
    };
    Variants {
        options: distinct(&guesses, MAX_VARIANTS),
        probes: distinct(&probes, MAX_TRIES),
        has_every_option: guesses.len() <= MAX_VARIANTS,
    }
}
