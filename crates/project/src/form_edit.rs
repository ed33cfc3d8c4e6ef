//! A form's edit of one part of `project.yaml`.
//!
//! Only the values that were changed in the form are written, so whatever else the part holds stays.
//! The edit is refused if that part has changed since the form showed it. Other parts may have.

use std::collections::BTreeSet;

use anyhow::{Context, Error, Result, ensure};
use rigorrun_agents::black_box::check_secret_name;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::sensitive::without_passwords;
use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};

use crate::digest::digest;
use crate::edit::merge;
use crate::outline::gather_secrets;
use crate::project::{FILE, Project};
use crate::revise::{changed_since, command_words};
use crate::yaml::{SourceFile, flow};

/// What `without_passwords` leaves in a password's place.
const MASK: &str = "***";

#[derive(Clone)]
pub enum Part {
    Key(&'static str),
    /// An entry of the map under a key, such as one table's factory.
    Entry(&'static str, String),
    /// By name.
    Agent(String),
    /// By cell.
    Operation(String),
}

/// How a value is typed.
#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    /// Separated by commas or line breaks.
    List,
    /// A command line.
    Words,
    /// One `name=value` on each line.
    Pairs,
    /// A map, as YAML. An error names the field by this label.
    Yaml(&'static str),
}

/// Its paths are keys joined by `/`, from the part. The empty one is the part itself.
#[derive(Clone)]
pub struct FormEdit {
    part: Part,
    before: Value,
    now: Value,
}

impl Part {
    /// The key of the list that it is in, and its position there.
    fn in_list(&self, project: &Value) -> Option<(&'static str, Option<usize>)> {
        let (key, wanted, fields): (_, _, &[&str]) = match self {
            Self::Agent(name) => ("agents", name, &["name"]),
            Self::Operation(cell) => ("operations", cell, &["table", "name"]),
            Self::Key(_) | Self::Entry(..) => return None,
        };
        let id =
            |item: &Value| Vec::from_iter(fields.iter().map(|it| text_of(&item[it]))).join(".");
        let mut items = project[key].as_array().into_iter().flatten();
        Some((key, items.position(|it| id(it) == *wanted)))
    }

    fn get(&self, project: &Value) -> Value {
        match (self, self.in_list(project)) {
            (Self::Key(key), _) => project[key].clone(),
            (Self::Entry(key, name), _) => project[key][name].clone(),
            (_, Some((key, Some(index)))) => project[key][index].clone(),
            _ => Value::Null,
        }
    }

    /// Null removes it.
    fn set(&self, project: &mut Value, value: Value) {
        match (self, self.in_list(project)) {
            (Self::Key(key), _) => set_at(project, &[key], value),
            (Self::Entry(key, name), _) => set_at(project, &[key, name], value),
            (_, Some((key, index))) => {
                let mut items = project[key].as_array().cloned().unwrap_or_default();
                match (index, value) {
                    (Some(index), Value::Null) => drop(items.remove(index)),
                    (Some(index), value) => items[index] = value,
                    (None, Value::Null) => {}
                    (None, value) => items.push(value),
                }
                let list = Some(items).filter(|it| !it.is_empty());
                set_at(project, &[key], list.into());
            }
            (_, None) => {}
        }
    }
}

fn keys(path: &str) -> Vec<&str> {
    path.split('/').filter(|it| !it.is_empty()).collect()
}

fn get_at<'a>(value: &'a Value, path: &str) -> &'a Value {
    keys(path)
        .into_iter()
        .fold(value, |value, key| match (value, key.parse::<usize>()) {
            (Value::Array(_), Ok(index)) => &value[index],
            _ => &value[key],
        })
}

/// Null removes the key, and each map that this leaves empty.
fn set_at(holder: &mut Value, path: &[&str], value: Value) {
    let [key, rest @ ..] = path else {
        return *holder = value;
    };
    if let (Value::Array(items), Ok(index)) = (&mut *holder, key.parse::<usize>())
        && let Some(item) = items.get_mut(index)
    {
        return set_at(item, rest, value);
    }
    let mut members = match holder.take() {
        Value::Object(members) => members,
        _ => Row::new(),
    };
    let member = members.entry(*key).or_insert(Value::Null);
    set_at(member, rest, value);
    if member.is_null() {
        members.shift_remove(*key);
    }
    if !members.is_empty() {
        *holder = members.into();
    }
}

impl Shape {
    fn text(self, value: &Value) -> String {
        let members = || value.as_object().into_iter().flatten();
        let items = match value {
            Value::Null => return String::new(),
            Value::Array(items) => items.iter().map(text_of).collect(),
            one => vec![text_of(one)],
        };
        let lines = |lines: Vec<String>| lines.join("\n");
        match self {
            Self::Text => text_of(value).trim().into(),
            Self::List => items.join(", "),
            Self::Words => shlex::try_join(items.iter().map(String::as_str)).unwrap_or_default(),
            Self::Pairs => lines(
                members()
                    .map(|(name, it)| format!("{name}={}", text_of(it)))
                    .collect(),
            ),
            Self::Yaml(_) => {
                let line = |(key, it): (&String, _)| format!("{}: {}", flow(&json!(key)), flow(it));
                lines(members().map(line).collect())
            }
        }
    }

    fn value(self, typed: &str) -> Result<Value> {
        if typed.is_empty() {
            return Ok(Value::Null);
        }
        Ok(match self {
            Self::Text => typed.into(),
            Self::List => {
                let items = typed.split([',', '\n']).map(str::trim);
                items.filter(|it| !it.is_empty()).collect()
            }
            Self::Words => command_words(typed)?.into(),
            Self::Pairs => {
                let mut pairs = Row::new();
                for line in typed.lines().filter(|it| !it.trim().is_empty()) {
                    let (name, value) = (line.split_once('='))
                        .context("write a name, `=` and a value on each line")?;
                    pairs.insert(name.trim().into(), value.trim().into());
                }
                pairs.into()
            }
            Self::Yaml(label) => {
                let (path, text) = (label.into(), typed.into());
                let rows = SourceFile { path, text }.documents::<Row>()?;
                Row::from_iter(rows.into_iter().flatten()).into()
            }
        })
    }

    /// `None` if `typed` is what the form showed for `shown`.
    fn change(self, shown: &Value, typed: &str) -> Result<Option<Value>> {
        let (written, typed) = (self.text(shown), typed.trim().replace("\r\n", "\n"));
        let masked = without_passwords(&written);
        if typed == masked {
            return Ok(None);
        }
        ensure!(
            masked == written || !typed.contains(MASK),
            "`{MASK}` stands for a password that no page shows; change this setting in {FILE}"
        );
        self.value(&typed).map(Some)
    }
}

impl FormEdit {
    /// Of the part as it was read. A form sends this back.
    pub fn version(&self) -> String {
        digest([self.before.to_string()])
    }

    pub fn is_new(&self) -> bool {
        self.before.is_null()
    }

    /// The part, with the changes so far.
    pub fn value(&self, path: &str) -> &Value {
        get_at(&self.now, path)
    }

    /// The secrets that an agent names, with the changes so far.
    pub fn secret_names(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        gather_secrets("", &self.now, &mut names);
        names.retain(|name| check_secret_name(name).is_ok());
        names
    }

    /// What a field shows. It holds no password.
    pub fn text(&self, path: &str, shape: Shape) -> String {
        without_passwords(&shape.text(get_at(&self.before, path)))
    }

    /// Takes a field's text, unless that is what it showed. An empty one removes the key.
    pub fn set_text(&mut self, path: &str, shape: Shape, typed: &str) -> Result<()> {
        if let Some(value) = shape.change(get_at(&self.before, path), typed)? {
            self.set(path, value);
        }
        Ok(())
    }

    pub fn set(&mut self, path: &str, value: Value) {
        set_at(&mut self.now, &keys(path), value);
    }

    pub fn remove(&mut self) {
        self.now = Value::Null;
    }

    fn rest(&self, path: &str, shown: &[String]) -> Value {
        let mut rest = self.before.clone();
        (shown.iter()).for_each(|it| set_at(&mut rest, &keys(it), Value::Null));
        get_at(&rest, path).clone()
    }

    /// The map at `path` as YAML, less the paths that other fields show.
    pub fn rest_text(&self, path: &str, shown: &[String]) -> String {
        without_passwords(&Shape::Yaml("").text(&self.rest(path, shown)))
    }

    /// Takes the field of `rest_text`. Call this before the other fields are taken.
    pub fn set_rest(
        &mut self,
        path: &str,
        shown: &[String],
        label: &'static str,
        typed: &str,
    ) -> Result<()> {
        let Some(typed) = Shape::Yaml(label).change(&self.rest(path, shown), typed)? else {
            return Ok(());
        };
        let mut kept = Value::Null;
        (shown.iter()).for_each(|it| set_at(&mut kept, &keys(it), self.value(it).clone()));
        let mut settings = get_at(&kept, path).clone();
        if !typed.is_null() {
            merge(&mut settings, typed);
        }
        self.set(path, settings);
        Ok(())
    }

    fn applied_to(&self, source: &SourceFile) -> Result<SourceFile> {
        let mut project: Value = source.single()?;
        let current = self.part.get(&project);
        if current != self.now {
            ensure!(current == self.before, changed_since(source));
            self.part.set(&mut project, self.now.clone());
        }
        source.edited(&project)
    }
}

/// For an error in a file that is not there yet, whose lines would only mislead.
pub fn without_line(mut error: Error) -> Error {
    if let Some(diagnostic) = error.downcast_mut::<Diagnostic>() {
        diagnostic.location.take_if(|it| it.file.ends_with(FILE));
    }
    error
}

impl Project {
    pub fn edit(&self, part: Part) -> Result<FormEdit> {
        let before = part.get(&self.source.single()?);
        let now = before.clone();
        Ok(FormEdit { part, before, now })
    }

    /// `edit`, unless the part has changed since `version`.
    pub fn edit_as_seen(&self, part: Part, version: &str) -> Result<FormEdit> {
        let edit = self.edit(part)?;
        ensure!(edit.version() == version, changed_since(&self.source));
        Ok(edit)
    }

    /// The project as it would be. Nothing is written.
    pub fn with_edit(&self, edit: &FormEdit) -> Result<Self> {
        Self::parse(&self.folder, edit.applied_to(&self.source)?).map_err(without_line)
    }

    pub fn save_edit(&self, edit: &FormEdit) -> Result<()> {
        self.with_edit(edit)?;
        self.edit_file(|source| edit.applied_to(source))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit_of(before: Value) -> FormEdit {
        let (part, now) = (Part::Key("reset"), before.clone());
        FormEdit { part, before, now }
    }

    #[test]
    fn a_field_that_comes_back_as_it_was_shown_changes_nothing() {
        for (value, shape) in [
            (json!("Two\nlines.\n"), Shape::Text),
            (json!({ "q": "{{task.text}}" }), Shape::Text),
            (json!("one"), Shape::List),
            (json!(["a, b", "c"]), Shape::List),
            (
                json!(["psql", "postgres://me:hunter22@db/x", "it's"]),
                Shape::Words,
            ),
            (json!({ "x-id": "a=b" }), Shape::Pairs),
            (
                json!({ "a": [1, { "b": "no" }], "c: d": null }),
                Shape::Yaml(""),
            ),
        ] {
            let mut edit = edit_of(json!({ "key": value }));
            let shown = edit.text("key", shape).replace('\n', "\r\n");
            assert!(!shown.contains("hunter22"));
            edit.set_text("key", shape, &shown).unwrap();
            assert_eq!(edit.now, edit.before);
        }
    }

    #[test]
    fn a_masked_password_is_never_written() {
        let mut edit = edit_of(json!(["psql", "postgres://me:hunter22@db/x"]));
        let typed = edit.text("", Shape::Words) + " -q";
        assert!(edit.set_text("", Shape::Words, &typed).is_err());
    }

    #[test]
    fn an_emptied_field_takes_its_empty_maps_with_it() {
        let mut edit = edit_of(json!({ "a": { "b": { "c": 1 } }, "d": 2 }));
        edit.set_text("a/b/c", Shape::Text, " ").unwrap();
        assert_eq!(edit.now, json!({ "d": 2 }));
    }
}
