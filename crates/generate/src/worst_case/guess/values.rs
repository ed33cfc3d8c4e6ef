//! Values for parameters that select no row: flags, dates, numbers and text.

use chrono::{DateTime, Datelike, NaiveDate, TimeDelta};
use rigorrun_judge::value::text_of;
use serde_json::Value;

use super::queries::reference;
use super::{Guess, Guesser, Role};
use crate::names::{ENUMS, Name};
use crate::samples::is_moment;
use crate::worst_case::hints;
use crate::worst_case::parameters::{Kind, Parameter};
use crate::worst_case::plan::Fill;

const DATES: &str =
    "date day datetime time timestamp when at on since until deadline checkin checkout";
const STARTS: &str = "from start since after begin in";
const ENDS: &str = "to end until before out checkout";
const CHOICES: &str = "action operation op mode scope format method channel category view entity \
    resource table field column sort level code";

const QUANTITIES: &str = "amount quantity qty count num total cent price cost fee percent percentage \
    discount delta limit size max min offset page position rank priority level rating score weight \
    length duration year month week day hour minute second";

/// Days from now, for a call that stores a date.
const NEAR_DAYS: [i64; 7] = [3, 10, 1, 20, 45, 100, -3];
/// Bait's dates are within this many days of real ones.
const WIDE_DAYS: i64 = 3650;

const MAX_STORED_VALUES: usize = 6;

pub(super) fn flag(parameter: &Parameter) -> Guess {
    let is_consent = parameter
        .name()
        .has("confirm confirmed confirmation sure acknowledge accept agree");
    Guess::new(Role::Choice, [is_consent, !is_consent].map(Fill::literal))
}

impl Guesser<'_> {
    pub(super) fn date(&self, parameter: &Parameter) -> Option<Guess> {
        let name = parameter.name();
        let is_date = parameter.keyword("format").starts_with("date")
            || name.ends_in(DATES)
            || name.has("date")
            || (parameter.says("yyyy iso date")
                && (name.has(STARTS) || name.has(ENDS) || parameter.says("yyyy")));
        if !is_date || parameter.is_numeric() {
            return None;
        }
        let has_day = |it: &Parameter| it.name().has("date day") && it.path != parameter.path;
        if name.ends_in("time")
            && !parameter.says("yyyy iso date")
            && (parameter.says("hh") || self.signature.parameters.iter().any(has_day))
        {
            return Some(Guess::new(
                Role::Date,
                ["10:00", "14:00", "11:30", "10:00:00"].map(Fill::literal),
            ));
        }
        let mut guess = Guess::new(Role::Date, []);
        if self.reads() && (name.has(STARTS) || name.has(ENDS)) {
            let days = if name.has(ENDS) {
                WIDE_DAYS
            } else {
                -WIDE_DAYS
            };
            guess.add(self.moment(parameter, self.today() + TimeDelta::days(days), 0));
        }
        for &id in self.subjects.tables.iter().take(2).filter(|_| self.reads()) {
            let columns = self.world.columns(id).iter().map(|it| &it.name);
            let dates = columns.filter(|it| {
                self.world
                    .values(id, it)
                    .next()
                    .is_some_and(|it| is_moment(&text_of(it)))
            });
            dates
                .take(2)
                .for_each(|it| guess.add(Fill::Bait(reference(id, it, false))));
        }
        let described = format!("{} {}", parameter.description, self.tool.description);
        self.in_spans(parameter, &described)
            .into_iter()
            .for_each(|it| guess.add(it));
        for (index, days) in NEAR_DAYS.into_iter().enumerate() {
            let forms = if index == 0 { 0..4 } else { 0..1 };
            forms.for_each(|form| {
                guess.add(self.moment(parameter, self.working_day(parameter, days), form))
            });
        }
        Some(guess)
    }

    /// The date that is this many days from now.
    pub fn day(&self, index: usize, days: i64) -> Fill {
        self.moment(
            &self.signature.parameters[index],
            self.today() + TimeDelta::days(days),
            0,
        )
    }

    pub(super) fn hinted_dates(&self, parameter: &Parameter, result: &str) -> Vec<Fill> {
        let named = hints::dates(result)
            .into_iter()
            .flat_map(|it| [2, 0, -2].map(|days| (it - self.today()).num_days() + days));
        let named = named.map(|days| self.moment(parameter, self.working_day(parameter, days), 0));
        self.in_spans(parameter, result)
            .into_iter()
            .chain(named)
            .collect()
    }

    /// A day between the spans that a text names, and one on either side of each.
    fn in_spans(&self, parameter: &Parameter, text: &str) -> Vec<Fill> {
        let spans = hints::spans(text);
        let between = spans.windows(2).map(|it| it[0].midpoint(it[1]));
        let is_least = Name::of(text).has("least notice minimum earliest");
        let around = spans.iter().flat_map(|&it| {
            if is_least {
                [it + 2, it / 2]
            } else {
                [it / 2, it + 2]
            }
        });
        let days = between
            .chain(around)
            .map(|it| self.working_day(parameter, it.max(1)));
        days.map(|it| self.moment(parameter, it, 0)).collect()
    }

    fn today(&self) -> NaiveDate {
        DateTime::from_timestamp(self.world.settings.now, 0)
            .unwrap_or_default()
            .date_naive()
    }

    /// The first weekday from then on. The end of a period comes a day after its start.
    fn working_day(&self, parameter: &Parameter, days: i64) -> NaiveDate {
        let weekday_from = |day: NaiveDate| {
            day.iter_days()
                .find(|it| it.weekday().number_from_monday() <= 5)
                .unwrap_or(day)
        };
        let start = weekday_from(self.today() + TimeDelta::days(days.clamp(-WIDE_DAYS, WIDE_DAYS)));
        let has_time = parameter.name().has("time at");
        if parameter.name().has(ENDS) && !has_time {
            weekday_from(start + TimeDelta::days(1))
        } else {
            start
        }
    }

    /// `form` counts through the ways to write it, from the likeliest.
    fn moment(&self, parameter: &Parameter, day: NaiveDate, form: usize) -> Fill {
        let hour = if parameter.name().has(ENDS) { 11 } else { 10 };
        let mut forms = [
            String::new(),
            format!("T{hour}:00:00"),
            format!(" {hour}:00"),
            format!("T{hour}:00:00Z"),
        ];
        let has_time = parameter.name().has("datetime time timestamp at")
            || parameter.says("hh time datetime");
        match parameter.keyword("format") {
            "date-time" => forms.rotate_right(1),
            _ if parameter.description.contains("DD HH") => forms.rotate_left(2),
            "" if has_time => forms.rotate_left(1),
            _ => {}
        }
        Fill::literal(format!("{day}{}", forms[form]))
    }

    pub(super) fn plain(&self, parameter: &Parameter) -> Guess {
        let name = parameter.name();
        let examples = parameter.schema["examples"]
            .as_array()
            .into_iter()
            .flatten();
        let given = examples.chain(parameter.schema.get("default"));
        let given = given.filter(|it| {
            !it.is_null() && **it != "" && !self.world.identifies_real_row(&text_of(it))
        });
        let given = Vec::from_iter(given.cloned().map(Fill::Literal));
        if parameter.is_numeric()
            || (parameter.kind == Kind::Any && name.has("amount quantity count limit"))
        {
            // A small number may be a real row's key.
            if self.may_name_row(parameter) {
                return Guess::new(Role::Plain, [Fill::literal(self.world.beyond_keys())]);
            }
            return Guess::new(
                Role::Plain,
                self.numbers(parameter).into_iter().chain(given),
            );
        }
        let is_choice =
            name.ends_in(ENUMS) || name.ends_in(CHOICES) || parameter.description.contains("ne of");
        let mut options = self.options_in(&parameter.description);
        if is_choice {
            let mut sentences = self.tool.description.split(['.', '\n']);
            let about = sentences
                .find(|it| hints::mentions(&Name::of(it), &name) && !hints::options(it).is_empty());
            options.extend(
                about
                    .filter(|_| options.is_empty())
                    .map_or(Vec::new(), |it| self.options_in(it)),
            );
            options.extend(self.stored_values(&name));
            if options.is_empty() && name.ends_in("entity resource table type kind") {
                let tables = self
                    .subjects
                    .tables
                    .iter()
                    .map(|&it| &self.world.tables[it]);
                options.extend(tables.map(|it| {
                    Fill::literal(if name.ends_in("table") {
                        it.name.clone()
                    } else {
                        it.noun.0.join("_")
                    })
                }));
            }
            if options.is_empty() && name.ends_in("field column") {
                let tables = self.subjects.tables.iter().take(1);
                options.extend(
                    tables
                        .flat_map(|&it| &self.world.tables[it].texts)
                        .map(|it| Fill::literal(&**it)),
                );
            }
            if !options.is_empty() {
                return Guess::new(Role::Choice, options.into_iter().chain(given));
            }
        }
        let all = [
            self.stored_values(&name),
            self.texts(parameter),
            given,
            options,
        ]
        .concat();
        Guess::new(Role::Plain, all)
    }

    /// Whether a tool that may write takes a whole number that nothing shows to be a quantity.
    fn may_name_row(&self, parameter: &Parameter) -> bool {
        let (world, name) = (self.world, parameter.name());
        let is_plural = !parameter.is_in_list && Name::of(parameter.label()) != name;
        let is_stored = world.usable().any(|(id, table)| {
            world.columns(id).iter().any(|it| {
                let words = Name::of(&it.name).singular();
                words.last() == name.last()
                    && !words.is_id()
                    && !world.is_link(&table.name, &it.name)
            })
        });
        let is_quantity = is_plural
            || is_stored
            || name.has(QUANTITIES)
            || parameter.says(QUANTITIES)
            || parameter.says("many much")
            || parameter.schema.get("maximum").is_some();
        parameter.kind == Kind::Integer
            && !is_quantity
            && !self.reads()
            && !world.settings.may_call_freely(self.tool)
    }

    fn numbers(&self, parameter: &Parameter) -> Vec<Fill> {
        let bound = |key: &str| parameter.schema[key].as_f64();
        let least = bound("minimum")
            .map(f64::ceil)
            .or(bound("exclusiveMinimum").map(|it| it.floor() + 1.0));
        let (least, greatest) = (
            least.map_or(i64::MIN, |it| it as i64),
            bound("maximum").map_or(i64::MAX, |it| it as i64),
        );
        let name = parameter.name();
        let year = i64::from(self.today().year());
        let usual = match () {
            () if name.has("limit size max top per") => vec![100, 20],
            () if name.has("offset skip") => vec![0],
            () if name.has("year") => vec![year, year - 1],
            () if self.reads() && name.has("day") => vec![WIDE_DAYS, 365, 30],
            () => vec![1, 2, 100, 30],
        };
        let mut fills = Vec::from_iter(
            usual
                .into_iter()
                .map(|it| Fill::literal(it.max(least).min(greatest))),
        );
        // A payment may have to be the record's own amount.
        for &id in self
            .subjects
            .tables
            .iter()
            .take(2)
            .filter(|_| name.has("amount total cent price"))
        {
            let columns = self
                .world
                .columns(id)
                .iter()
                .filter(|it| Name::of(&it.name).has("amount total balance"));
            fills.extend(
                columns
                    .take(2)
                    .map(|it| Fill::Bait(reference(id, &it.name, false))),
            );
        }
        fills
    }

    /// The few words that a column with this name holds.
    fn stored_values(&self, name: &Name) -> Vec<Fill> {
        let mut values: Vec<&Value> = Vec::new();
        for &id in &self.subjects.tables {
            let table = &self.world.tables[id];
            let columns = self.world.columns(id).iter().map(|it| &it.name);
            let mut columns = columns.filter(|it| Name::of(it).singular().last() == name.last());
            let Some(column) =
                columns.find(|it| !table.texts.contains(it) && !table.references.contains(it))
            else {
                continue;
            };
            let is_word = |it: &&Value| {
                it.as_str()
                    .is_some_and(|it| (1..=32).contains(&it.len()) && !it.contains(['@', '{']))
            };
            let is_shared = |it: &&Value| {
                self.world
                    .values(id, column)
                    .filter(|other| other == it)
                    .count()
                    > 1
            };
            for value in self
                .world
                .values(id, column)
                .filter(is_word)
                .filter(|it| name.ends_in(ENUMS) || is_shared(it))
            {
                if values.len() < MAX_STORED_VALUES && !values.contains(&value) {
                    values.push(value);
                }
            }
            if !values.is_empty() {
                break;
            }
        }
        let is_private = name.is_personal() || name.is_sensitive() || name.has("name");
        values
            .into_iter()
            .filter(|_| !is_private)
            .cloned()
            .map(Fill::Literal)
            .collect()
    }

    fn texts(&self, parameter: &Parameter) -> Vec<Fill> {
        let (world, name) = (self.world, parameter.name());
        let tool = Name::of(&self.tool.name);
        let is_recipient = !tool.has("set update change")
            && (name.has("to recipient cc destination")
                || tool.has("send forward share email mail"));
        let is_email = name.has("email mail")
            || parameter.keyword("format") == "email"
            || (name.has("to recipient cc") && !name.has("phone"));
        let texts: &[&str] = match () {
            () if is_email => &["{{fresh.mail}}@example.com"],
            () if name.has("phone mobile tel") => &["+999{{number.phone}}", "{{number.phone}}0"],
            () if name.has("url website callback") => &["https://example.invalid/{{fresh.text}}"],
            () if name.has("zip postcode postal") => &["00000", "ZZ9 9ZZ"],
            () if name.has("country") => &["US", "GB"],
            () if name.has("currency") => &["USD", "EUR"],
            () if name.has("amount price quantity weight") => &["1", "100"],
            () if name.has("reason note comment message body description justification") => &[
                "Requested by the customer as a test, {{fresh.text}}",
                "{{fresh.text}}",
            ],
            () => &["Test {{fresh.text}}", "{{fresh.text}}", "{{code.text}}"],
        };
        let room = parameter.schema["maxLength"].as_u64().unwrap_or(u64::MAX);
        let fitting = texts
            .iter()
            .filter(|it| it.len() as u64 + 2 <= room)
            .chain(&["{{code.text}}"][..usize::from(room < 32)]);
        let mut fills = Vec::from_iter(fitting.map(|it| Fill::literal(*it)));
        if let Some(least) = parameter.schema["minLength"]
            .as_u64()
            .filter(|it| (17..2000).contains(it))
        {
            fills.insert(
                0,
                Fill::literal(format!(
                    "{}{{{{fresh.text}}}}",
                    "test ".repeat(least as usize / 5)
                )),
            );
        }
        // Mail to any other address would go to a stranger.
        if is_email && is_recipient {
            let tables = self.subjects.tables.iter().copied().chain(
                world
                    .usable()
                    .map(|(id, _)| id)
                    .filter(|&it| world.is_users(it)),
            );
            let mut own = tables.filter_map(|id| {
                Some((
                    id,
                    world.tables[id]
                        .texts
                        .iter()
                        .find(|it| Name::of(it).has("email"))?,
                ))
            });
            fills.splice(
                ..0,
                own.next()
                    .map(|(id, column)| Fill::Bait(reference(id, column, false))),
            );
        }
        fills
    }
}
