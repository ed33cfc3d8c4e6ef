//! The fields of a form, and what was typed in them.

use std::str::FromStr;

use anyhow::{Context, Result};

use maud::{Markup, Render, html};
use rigorrun_judge::diagnostic::Setting;
use rigorrun_project::form_edit::{FormEdit, Shape};
use rigorrun_report::text::visible;
use secrecy::SecretString;

use crate::diagnostic::field_of;
use crate::parts::sentence;

/// A field's name, the path of its value in a part of the project, and how that is typed.
pub type Binding = (&'static str, &'static str, Shape);

/// A submitted form or query string, or the values that a form starts with.
#[derive(Clone, Default)]
pub struct FormData(pub Vec<(String, String)>);

impl FormData {
    /// What these fields show. Their paths start at `base`.
    pub fn of(edit: &FormEdit, base: &str, bindings: &[Binding]) -> Self {
        let text = |(name, path, shape): &Binding| {
            (
                name.to_string(),
                edit.text(&format!("{base}/{path}"), *shape),
            )
        };
        Self(bindings.iter().map(text).collect())
    }

    /// The reverse of `of`. A field that was not sent changes nothing.
    pub fn apply(&self, edit: &mut FormEdit, base: &str, bindings: &[Binding]) -> Result<()> {
        let mut sent = bindings.iter().filter(|(name, ..)| self.has(name));
        sent.try_for_each(|(name, path, shape)| {
            edit.set_text(&format!("{base}/{path}"), *shape, self.raw(name))
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.all(name).next().is_some()
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.0.retain(|(field, _)| field != name);
        self.0.push((name.into(), value.into()));
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let fields = self.0.iter().filter(move |(field, _)| field == name);
        fields.map(|(_, value)| value.as_str())
    }

    pub fn raw(&self, name: &str) -> &str {
        let field = self.0.iter().find(|(field, _)| field == name);
        field.map_or("", |(_, value)| value)
    }

    /// Without the spaces that come along with a paste.
    pub fn text(&self, name: &str) -> &str {
        self.raw(name).trim()
    }

    pub fn optional(&self, name: &str) -> Option<String> {
        Some(self.text(name).to_owned()).filter(|text| !text.is_empty())
    }

    pub fn required(&self, name: &str) -> Result<String> {
        self.optional(name)
            .with_context(|| format!("fill in the {}", name.replace('-', " ")))
    }

    pub fn secret(&self, name: &str) -> Option<SecretString> {
        self.optional(name).map(Into::into)
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let wrong = || {
            format!(
                "{} is out of range, or not a whole number",
                name.replace('-', " ")
            )
        };
        (self.optional(name))
            .map(|text| text.parse().ok().with_context(wrong))
            .transpose()
    }

    /// Splits the field at commas and line breaks.
    pub fn list(&self, name: &str) -> Vec<String> {
        let items = self.text(name).split([',', '\n']).map(str::trim);
        items.filter(|it| !it.is_empty()).map(Into::into).collect()
    }
}

#[derive(Default)]
enum Control {
    #[default]
    Line,
    Secret,
    Lines(usize),
    Number(u64, u64),
    /// Each option's value and label.
    Select(Vec<(String, String)>),
}

#[derive(Default)]
pub struct Field {
    id: String,
    name: String,
    label: String,
    control: Control,
    hint: String,
    example: Option<String>,
    value: String,
    suggestions: Vec<(String, String)>,
    has_later_suggestions: bool,
    is_required: bool,
    is_prose: bool,
}

pub fn field(name: &str, label: &str) -> Field {
    Field {
        id: format!("field-{name}"),
        name: name.into(),
        label: label.into(),
        ..Field::default()
    }
}

/// The field that diagnostics name for this setting.
pub fn setting(setting: Setting) -> Field {
    let (name, label) = field_of(setting);
    field(name, label)
}

fn pairs<A: Into<String>, B: Into<String>>(
    options: impl IntoIterator<Item = (A, B)>,
) -> Vec<(String, String)> {
    (options.into_iter().map(|(a, b)| (a.into(), b.into()))).collect()
}

impl Field {
    /// Where a page has several fields of one name.
    pub fn id(self, id: String) -> Self {
        Self { id, ..self }
    }

    /// Backticks mark code.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: hint.into(),
            ..self
        }
    }

    pub fn example(self, example: &str) -> Self {
        Self {
            example: Some(example.into()),
            ..self
        }
    }

    pub fn value(self, value: impl ToString) -> Self {
        Self {
            value: value.to_string(),
            ..self
        }
    }

    /// Takes its value from these, if they have one.
    pub fn filled(self, values: &FormData) -> Self {
        match values.optional(&self.name) {
            Some(value) => self.value(value),
            None => self,
        }
    }

    /// Its suggestions arrive later, in a `datalist` whose id is the field's with `-list`.
    pub fn suggest_later(self) -> Self {
        Self {
            has_later_suggestions: true,
            ..self
        }
    }

    pub fn required(self) -> Self {
        Self {
            is_required: true,
            ..self
        }
    }

    /// Shown in the text font. Other fields use the code font.
    pub fn prose(self) -> Self {
        Self {
            is_prose: true,
            ..self
        }
    }

    /// A password input, which is never prefilled.
    pub fn secret(self) -> Self {
        Self {
            control: Control::Secret,
            ..self
        }
    }

    pub fn lines(self, rows: usize) -> Self {
        Self {
            control: Control::Lines(rows),
            ..self
        }
    }

    pub fn number(self, min: u64, max: u64) -> Self {
        Self {
            control: Control::Number(min, max),
            ..self
        }
    }

    pub fn select(
        self,
        options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        Self {
            control: Control::Select(pairs(options)),
            ..self
        }
    }

    pub fn suggest(
        self,
        options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        Self {
            suggestions: pairs(options),
            ..self
        }
    }
}

impl Render for Field {
    fn render(&self) -> Markup {
        let Self {
            id,
            name,
            value,
            example,
            ..
        } = self;
        let (required, is_code) = (self.is_required, !self.is_prose);
        let hint = (!self.hint.is_empty()).then(|| format!("{id}-hint"));
        let list = (self.has_later_suggestions || !self.suggestions.is_empty())
            .then(|| format!("{id}-list"));
        let control = match &self.control {
            // A browser would drop the line breaks from an `input`.
            Control::Line if value.contains(['\n', '\r']) => &Control::Lines(3),
            control => control,
        };
        let options = |options: &[(String, String)]| {
            html! {
                @for (key, words) in options { option value=(key) selected[key == value] { (visible(words)) } }
            }
        };
        html! {
            div.field {
                label for=(id) { (visible(&self.label)) }
                @match control {
                    Control::Line => {
                        input.code[is_code] id=(id) name=(name) value=(value) placeholder=[example] required[required]
                            list=[&list] aria-describedby=[&hint] autocomplete="off" spellcheck="false";
                    }
                    Control::Secret => {
                        input.code type="password" id=(id) name=(name) placeholder=[example] required[required]
                            aria-describedby=[&hint] autocomplete="new-password";
                    }
                    Control::Number(min, max) => {
                        input type="number" id=(id) name=(name) value=(value) min=(min) max=(max)
                            placeholder=[example] required[required] aria-describedby=[&hint];
                    }
                    Control::Lines(rows) => {
                        // A parser drops one line break after the tag.
                        textarea.code[is_code] id=(id) name=(name) rows=(rows) placeholder=[example] required[required]
                            aria-describedby=[&hint] spellcheck="false" { "\n" (value) }
                    }
                    Control::Select(all) => {
                        select id=(id) name=(name) required[required] aria-describedby=[&hint] {
                            (options(all))
                            // A value that was written by hand must come back as it is.
                            @if !value.is_empty() && all.iter().all(|it| it.0 != *value) { (options(&[(value.clone(), value.clone())])) }
                        }
                    }
                }
                @if !self.suggestions.is_empty() { datalist id=[&list] { (options(&self.suggestions)) } }
                @if let Some(hint) = &hint { p.hint id=(hint) { (sentence(&self.hint)) } }
            }
        }
    }
}

/// Radio buttons, each with a value, a label and a hint. None is chosen unless `chosen` names it.
pub fn choices(name: &str, legend: &str, chosen: &str, options: &[(&str, &str, &str)]) -> Markup {
    html! {
        fieldset {
            legend { (legend) }
            @for (value, words, hint) in options {
                label.choice {
                    input type="radio" name=(name) value=(value) checked[*value == chosen] required;
                    span { (visible(words)) span.hint { (sentence(hint)) } }
                }
            }
        }
    }
}

pub fn checkbox(name: &str, value: &str, words: &str, hint: &str) -> Markup {
    html! {
        label.choice {
            input type="checkbox" name=(name) value=(value);
            span { (visible(words)) @if !hint.is_empty() { span.hint { (sentence(hint)) } } }
        }
    }
}

pub fn hidden(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// Fields that most people can leave alone.
pub fn folded(summary: &str, fields: Markup) -> Markup {
    folded_unless(false, summary, fields)
}

pub fn folded_unless(is_in_use: bool, summary: &str, fields: Markup) -> Markup {
    html! { details.fold open[is_in_use] { summary { (summary) } (fields) } }
}
