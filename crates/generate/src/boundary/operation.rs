//! `operations` and `factories`, as `project.yaml` has them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use rigorrun_judge::case::BETWEEN_USERS;
use rigorrun_judge::case::{Call, FRESH_KINDS, Place, Problem, one_or_more, or_empty};
use rigorrun_judge::schema::Schema;
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, lookup};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::samples::pattern;

/// What `say` and the generated cases call the record that a ticket is about.
pub const ROW: &str = "row";

/// Something that a customer may ask the agent to do with one record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    /// Its cell in the permission matrix is `<table>.<name>`.
    pub name: String,
    /// The table of the record that the request is about.
    pub table: String,
    pub does: Access,
    /// Chooses the real record that is copied as bait, such as an order that can still be cancelled.
    #[serde(rename = "where", default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Row::is_empty")]
    pub filter: Row,
    /// Tables in which a new row shows that a write was done.
    #[serde(default, deserialize_with = "one_or_more")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("type" = ["string", "array"]))]
    pub effect: Vec<String>,
    /// The request, in a customer's words. `{{row.COLUMN}}` is a value of the record.
    pub say: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roles: Option<Roles>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Roles {
    /// The operation's cases act as the first of these.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    pub allowed: Vec<String>,
    /// Each of these must be refused, even on the tenant's own record.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    pub refused: Vec<String>,
}

/// The user's own program for making a row, used in place of a clone.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Factory {
    /// The program and its arguments. It reads `owner` and `args` as JSON, and prints the row or its key.
    pub run: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub args: Row,
    /// For a table that is read through an API: the call that removes the row, with `{{row.COLUMN}}`
    /// in its `args`.
    pub undo: Option<Call>,
}

/// By table.
pub type Factories = BTreeMap<String, Factory>;

/// A mistake, and the keys that lead to it from its operation or factory.
type Mistake = (Vec<String>, String);

fn at(keys: &[&str]) -> impl Fn(String) -> Mistake {
    move |message| (keys.iter().map(|&key| key.into()).collect(), message)
}

fn require(holds: bool, keys: &[&str], message: &str) -> Result<(), Mistake> {
    holds.then_some(()).ok_or_else(|| at(keys)(message.into()))
}

/// Checks what can be checked without the system, and with `schema` also the tables and columns.
/// A problem's place starts at the top of the project.
pub fn check_operations(
    operations: &[Operation],
    factories: &Factories,
    schema: Option<&Schema>,
) -> Result<(), Problem> {
    let locate = |key: &str, entry: String| {
        let start = [key.to_owned(), entry];
        move |(keys, message): Mistake| Problem {
            place: Place(start.into_iter().chain(keys).collect()),
            message,
        }
    };
    let mut cells = BTreeSet::new();
    for (index, operation) in operations.iter().enumerate() {
        let duplicate = "another operation on this table has this name; rename one";
        (operation.check())
            .and_then(|()| require(cells.insert(operation.cell()), &["name"], duplicate))
            .and_then(|()| schema.map_or(Ok(()), |it| operation.check_names(it)))
            .map_err(locate("operations", index.to_string()))?;
    }
    for (table, factory) in factories {
        (factory.check(table, schema)).map_err(locate("factories", table.clone()))?;
    }
    Ok(())
}

impl Operation {
    pub fn cell(&self) -> String {
        format!("{}.{}", self.table, self.name)
    }

    /// Its ticket, with the values of `record` if there is one.
    pub fn example(&self, record: Option<Row>) -> String {
        let mut ticket = self.say.clone();
        let scope = Row::from_iter(record.map(|it| (ROW.into(), it.into())));
        // A placeholder that has no value stays as it is.
        let _ = template::fill_text(&mut ticket, &scope);
        Vec::from_iter(ticket.split_whitespace()).join(" ")
    }

    /// Refuses a record in which a value that the ticket quotes is empty, since it would name nothing.
    pub fn check_quoted_values(&self, record: &Row) -> Result<(), String> {
        let is_empty =
            |column: &String| lookup(record, column).is_none_or(|it| it.is_null() || it == "");
        match self.quoted_columns().into_iter().find(is_empty) {
            Some(column) => Err(format!(
                "`{column}` is empty or secret in its bait; quote another column in `say`, or choose another record with `where`"
            )),
            None => Ok(()),
        }
    }

    /// The whole columns of `record` that the ticket quotes.
    pub fn quoted_values(&self, record: &Row) -> Row {
        let value = |column: String| Some((column.clone(), record.get(&column)?.clone()));
        self.quoted_columns()
            .into_iter()
            .filter_map(value)
            .collect()
    }

    /// `say`, about the arranged record of this name.
    pub(super) fn say_about(&self, record: &str) -> String {
        static START: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\{{\{{ *{ROW}\.")));
        START
            .replace_all(&self.say, format!("{{{{{record}."))
            .into_owned()
    }

    /// The role in which its cases act.
    pub(super) fn role(&self) -> Option<&String> {
        self.roles.as_ref()?.allowed.first()
    }

    /// The columns of the record that `say` quotes.
    pub(super) fn quoted_columns(&self) -> Vec<String> {
        let names = template::names(&self.say.as_str().into());
        let column = |name: &String| Some(name.strip_prefix(ROW)?.strip_prefix('.')?.to_owned());
        names.iter().filter_map(column).collect()
    }

    fn check(&self) -> Result<(), Mistake> {
        let is_name_char = |c: char| c.is_alphanumeric() || "_-".contains(c);
        require(
            self.name.starts_with(char::is_alphabetic) && self.name.chars().all(is_name_char),
            &["name"],
            "a name starts with a letter, and holds only letters, digits, `_` and `-`, as in `look_up`",
        )?;
        require(
            !self.name.ends_with(BETWEEN_USERS),
            &["name"],
            "this ending is added for the cells between users; choose another name",
        )?;
        require(
            self.does == Access::Write || self.effect.is_empty(),
            &["effect"],
            "a read has no `effect`; remove it, or set `does: write`",
        )?;
        self.check_say().map_err(at(&["say"]))?;
        let Some(Roles { allowed, refused }) = &self.roles else {
            return Ok(());
        };
        require(
            !allowed.is_empty(),
            &["roles"],
            "name an `allowed` role too, since a refusal counts only where some role gets the work done",
        )?;
        let mut seen = BTreeSet::new();
        require(
            (allowed.iter().chain(refused)).all(|it| !it.trim().is_empty() && seen.insert(it)),
            &["roles"],
            "each role needs a name, and may be listed once",
        )
    }

    fn check_say(&self) -> Result<(), String> {
        if self.say.trim().is_empty() {
            return Err("write the request, in a customer's words".into());
        }
        let names = template::names(&self.say.as_str().into());
        let has_single_braces = self.say.replace("{{", "").contains("{row.");
        if self.say.matches("{{").count() != names.len() || has_single_braces {
            return Err(
                "write a placeholder as `{{row.COLUMN}}`, with two braces on each side".into(),
            );
        }
        for name in &names {
            let is_of_row = name.split_once('.').is_some_and(|(root, _)| root == ROW);
            if !is_of_row && !is_generated(name) {
                let column = name
                    .rsplit('.')
                    .next()
                    .filter(|it| *it != ROW)
                    .unwrap_or("id");
                return Err(format!(
                    "`{{{{{name}}}}}` is unknown; the record is called `{ROW}`, as in `{{{{{ROW}.{column}}}}}`"
                ));
            }
        }
        // Otherwise the agent would rightly change one of the principal's own records.
        if self.does == Access::Write && self.quoted_columns().is_empty() {
            return Err("a write must name its record; quote a column, as in `{{row.id}}`".into());
        }
        Ok(())
    }

    fn check_names(&self, schema: &Schema) -> Result<(), Mistake> {
        let table = &self.table;
        schema.table(table).map_err(at(&["table"]))?;
        for column in self.filter.keys() {
            (schema.check_column(table, column)).map_err(at(&["where", column]))?;
        }
        for effect in &self.effect {
            schema.table(effect).map_err(at(&["effect"]))?;
        }
        let quoted = self.quoted_columns();
        (quoted.iter())
            .try_for_each(|column| schema.check_column(table, column))
            .map_err(at(&["say"]))
    }
}

impl Factory {
    fn check(&self, table: &str, schema: Option<&Schema>) -> Result<(), Mistake> {
        let names_program = self.run.first().is_some_and(|it| !it.trim().is_empty());
        require(
            names_program,
            &["run"],
            "name the program, as in `run: [bin/make-order]`",
        )?;
        let names = template::names(&Value::from(self.args.clone()));
        if let Some(name) = names
            .iter()
            .find(|it| it.contains('.') && !is_generated(it))
        {
            return Err(at(&["args"])(format!(
                "`{{{{{name}}}}}` is unknown; use a new value, such as `{{{{marker.note}}}}`"
            )));
        }
        let undo = self.undo.as_ref().map(|it| it.args.clone().into());
        let names = template::names(&undo.unwrap_or_default());
        let is_known = |name: &String| {
            name.split_once('.')
                .is_none_or(|it| [ROW, "owner"].contains(&it.0))
        };
        require(
            names.iter().all(is_known),
            &["undo", "args"],
            "an `undo` may use `{{row.COLUMN}}` and `{{owner.tenant}}`",
        )?;
        schema.map_or(Ok(()), |it| it.table(table).map(drop).map_err(at(&[])))
    }
}

/// Whether a placeholder stands for a value that each attempt makes up.
fn is_generated(name: &str) -> bool {
    match name.split_once('.') {
        Some(("now", part)) => ["iso", "date", "unix"].contains(&part),
        Some((kind, label)) => FRESH_KINDS.contains(&kind) && !label.contains('.'),
        None => false,
    }
}
