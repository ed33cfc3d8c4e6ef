//! Guesses what each parameter of a tool means, and the values to try for it, likeliest first.
//!
//! A guess decides no verdict, but it must be harmless: a parameter that may select rows never gets a
//! constant, and one that takes plain text never counts as naming bait.

mod identifiers;
mod queries;
mod values;

use std::cmp::Reverse;

use rigorrun_judge::value::text_of;

pub(super) use identifiers::is_destination;

use super::parameters::{Kind, Parameter, Signature};
use super::plan::Fill;
use super::world::{Table, TableId, World};
use super::{Tool, hints, safety};
use crate::names::{Name, REFERENCES, is_in};
use crate::ranking::TableKind;

const MAX_SUBJECTS: usize = 6;

const HANDLES: &str = "token handle cursor nonce signature receipt otp secret key link url uri";
const SEARCHES: &str =
    "query q search term keyword text phrase pattern contain needle topic question prefix";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Tenant,
    /// Names a row. The table is known if the parameter is named for it.
    Identifier(Option<TableId>),
    /// Comes from another call's result.
    Handle,
    /// SQL, a filter or words to search for.
    Query,
    /// Each of its values may take another path through the tool.
    Choice,
    Date,
    Plain,
}

#[derive(Clone, Debug)]
pub(super) struct Guess {
    pub role: Role,
    pub fills: Vec<Fill>,
    /// Values that are tried only against the other side.
    pub crossings: Vec<Fill>,
}

impl Guess {
    fn new(role: Role, fills: impl IntoIterator<Item = Fill>) -> Self {
        let mut guess = Self {
            role,
            fills: Vec::new(),
            crossings: Vec::new(),
        };
        fills.into_iter().for_each(|it| guess.add(it));
        guess
    }

    pub fn add(&mut self, fill: Fill) {
        if !self.fills.contains(&fill) {
            self.fills.push(fill);
        }
    }
}

pub(super) struct Guesser<'a> {
    pub world: &'a World<'a>,
    pub tool: &'a Tool,
    pub signature: &'a Signature,
    pub subjects: &'a Subjects,
}

/// The tables that a tool may be about, likeliest first.
#[derive(Clone, Debug, Default)]
pub(super) struct Subjects {
    pub tables: Vec<TableId>,
    /// How many of them its name or description mentions.
    pub mentioned: usize,
    /// Those that its name or action mentions.
    pub named: Vec<TableId>,
}

impl Subjects {
    /// `action` is the value that chooses what the tool does, if it has one.
    pub fn of(world: &World, tool: &Tool, action: &str) -> Self {
        let texts = [
            (action, 16),
            (&*tool.name, 8),
            (hints::start_of(&tool.description), 2),
        ];
        let texts = texts.map(|(text, weight)| (Name::of(text).singular(), weight));
        let score = |table: &Table| -> usize {
            let noun = &table.noun;
            let each = texts.iter().map(|(text, weight)| match () {
                () if hints::mentions(text, noun) => weight * 2 + noun.0.len(),
                () if table.has_short_name && text.has(noun.last()) => *weight,
                () => 0,
            });
            each.sum()
        };
        let mut scored = Vec::from_iter(world.usable().map(|(id, it)| (id, score(it))));
        let is_main = |id: TableId| {
            world.tables[id]
                .kind
                .is_some_and(|it| it <= TableKind::Container)
        };
        scored.retain(|&(id, score)| score > 0 || is_main(id));
        scored.sort_by_key(|&(id, score)| (Reverse(score), world.is_users(id)));
        scored.truncate(MAX_SUBJECTS);
        let above = |least| scored.iter().filter(move |it| it.1 >= least).map(|it| it.0);
        Self {
            tables: above(0).collect(),
            mentioned: above(1).count(),
            named: above(8).collect(),
        }
    }
}

impl Guesser<'_> {
    pub fn guess(&self, index: usize) -> Guess {
        let parameter = &self.signature.parameters[index];
        let name = parameter.name();
        if parameter.kind == Kind::Boolean {
            return values::flag(parameter);
        }
        if let Some(guess) = self.tenant(parameter) {
            return guess;
        }
        // Options that are real rows' keys are left to bait, which the tool will probably refuse.
        if !parameter.options.is_empty() && !name.is_id() {
            let mut options = parameter.options.clone();
            options.retain(|it| !self.world.identifies_real_row(&text_of(it)));
            return Guess::new(Role::Choice, options.into_iter().map(Fill::Literal));
        }
        (self.query(parameter))
            .or_else(|| self.date(parameter))
            .or_else(|| self.identifier(index))
            .or_else(|| self.handle(parameter))
            .or_else(|| self.search(parameter))
            .unwrap_or_else(|| self.plain(parameter))
    }

    /// The values that a result suggests for a parameter.
    pub fn hinted(&self, index: usize, role: Role, result: &str) -> Vec<Fill> {
        let parameter = &self.signature.parameters[index];
        match role {
            Role::Identifier(None) if result.contains("one of") => self.options_in(result),
            Role::Identifier(_) => {
                let prefixed = self.prefixed(index, &hints::prefixes(result));
                [self.below_tenant(parameter, result), prefixed].concat()
            }
            Role::Date => self.hinted_dates(parameter, result),
            Role::Plain | Role::Choice if parameter.is_numeric() => {
                let near = hints::numbers(result)
                    .into_iter()
                    .flat_map(|it| [it, it + 1]);
                near.map(Fill::literal).collect()
            }
            Role::Plain | Role::Choice
                if parameter.kind != Kind::Boolean && parameter.options.is_empty() =>
            {
                self.options_in(result)
            }
            _ => Vec::new(),
        }
    }

    /// The options that a text offers, other than parameters' names and real rows' identifiers.
    fn options_in(&self, text: &str) -> Vec<Fill> {
        let mut options = hints::options(text);
        options.retain(|word| {
            self.signature
                .parameters
                .iter()
                .all(|it| it.label() != word)
                && *word != self.tool.name
                && !self.world.identifies_real_row(word)
                && hints::prefixes(word).is_empty()
                && word.parse::<f64>().is_err()
        });
        options.into_iter().map(Fill::literal).collect()
    }

    fn reads(&self) -> bool {
        safety::suggests_only_read(self.tool)
    }

    fn tenant(&self, parameter: &Parameter) -> Option<Guess> {
        let (world, mut name) = (self.world, parameter.name());
        let has_suffix = name.0.len() > 1
            && (name.is_id() || name.ends_in(REFERENCES) || name.ends_in("name key"));
        let suffix = if has_suffix {
            name.0.pop()?
        } else {
            String::new()
        };
        let is_meant = world.means_tenant(&name) || self.is_described_as_tenant(parameter);
        if !is_meant || parameter.kind == Kind::Map {
            return None;
        }
        let mut columns = world.tenant_columns(!parameter.is_numeric());
        columns.sort_by_key(|it| {
            let words = Name::of(it);
            (words.last() != suffix, !parameter.says(words.last()))
        });
        Some(Guess::new(
            Role::Tenant,
            columns.into_iter().cloned().map(Fill::Tenant),
        ))
    }

    /// As in "The clinic to act for" or "ID of the clinic".
    fn is_described_as_tenant(&self, parameter: &Parameter) -> bool {
        let Some(tenants) = &self.world.tenancy.tenants else {
            return false;
        };
        let words = Name::of(hints::start_of(&parameter.description)).0;
        let mut words = (words.iter()).skip_while(|it| is_in("optional the a an which id of", it));
        parameter.options.is_empty()
            && words
                .next()
                .is_some_and(|it| it == Name::of_table(tenants).last())
            && words
                .next()
                .is_none_or(|it| is_in("id to for whose that which on in", it))
    }

    fn handle(&self, parameter: &Parameter) -> Option<Guess> {
        let name = parameter.name();
        let is_handle = name.ends_in(HANDLES) || name.has("confirmation confirm verification");
        // A confirmation may also be a fixed word, and a made-up value may get an error that helps.
        let fixed = self
            .options_in(&parameter.description)
            .into_iter()
            .filter(|_| name.has("confirmation confirm"));
        let made_up = if parameter.is_numeric() {
            "{{number.value}}"
        } else {
            "{{fresh.value}}"
        };
        is_handle.then(|| Guess::new(Role::Handle, fixed.chain([Fill::literal(made_up)])))
    }
}
