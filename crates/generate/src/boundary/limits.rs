//! What `CHECK` constraints ask of one column, as far as their common forms tell.

use std::sync::LazyLock;

use regex::Regex;

use crate::names::is_in;
use crate::samples::pattern;

#[derive(Default)]
pub(super) struct Limits {
    /// The only values allowed, if they are listed.
    pub options: Vec<String>,
    pub range: Range,
    length: Range,
    patterns: Vec<Regex>,
    /// The text with which a pattern says that every value starts.
    pub prefix: String,
    /// It must be greater than another column.
    pub exceeds_another: bool,
    /// Some check names it, understood or not.
    pub is_checked: bool,
    /// A check names it beside another column, or offers alternatives.
    pub is_entangled: bool,
}

#[derive(Default)]
pub(super) struct Range {
    least: Option<(f64, bool)>,
    most: Option<(f64, bool)>,
}

impl Range {
    fn narrow(&mut self, operator: &str, bound: &str) {
        let bound = (unquoted(bound).parse().ok()).map(|it| (it, operator.ends_with('=')));
        if is_in("> >= =", operator) {
            self.least = bound.or(self.least);
        }
        if is_in("< <= =", operator) {
            self.most = bound.or(self.most);
        }
    }

    pub fn holds(&self, number: f64) -> bool {
        (self.least).is_none_or(|(least, equal)| number > least || (equal && number == least))
            && (self.most).is_none_or(|(most, equal)| number < most || (equal && number == most))
    }

    /// `wanted`, or else a number in the range, whole if possible.
    pub fn nearest(&self, wanted: f64) -> f64 {
        let [least, most] = [self.least, self.most].map(|it| it.map_or(wanted, |(at, _)| at));
        let near = [wanted, least, least + 1.0, most, most - 1.0];
        (near.into_iter().find(|&it| self.holds(it))).unwrap_or(least.midpoint(most))
    }
}

/// A check's words, without casts, brackets and commas.
fn tokens(check: &str) -> Vec<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"'(?:[^']|'')*'|"[^"]*"|::[\w."]+(?: varying| precision| with(?:out)? time zone)?"#,
            r"|-?[0-9][0-9.]*|\w+|[<>=!~*+/%|-]+"
        ))
    });
    let token = |text: &str| match text.starts_with('\'') {
        true => text.to_owned(),
        false => text.trim_matches('"').to_lowercase(),
    };
    (TOKEN.find_iter(check).map(|found| token(found.as_str())))
        .filter(|it| !it.starts_with("::") && !is_in("check array trim btrim", it))
        .collect()
}

fn unquoted(token: &str) -> String {
    let inner = token
        .strip_prefix('\'')
        .and_then(|it| it.strip_suffix('\''));
    inner.unwrap_or(token).replace("''", "'")
}

fn is_literal(token: &str) -> bool {
    token.starts_with('\'') || token.parse::<f64>().is_ok()
}

/// Each table's checks are split into words once.
pub(super) struct Checks(Vec<Vec<String>>);

impl Checks {
    pub fn new(checks: &[String]) -> Self {
        Self(checks.iter().map(|check| tokens(check)).collect())
    }

    pub fn on(&self, column: &str) -> Limits {
        let column = column.to_lowercase();
        let mut limits = Limits::default();
        for check in self.0.iter().filter(|check| check.contains(&column)) {
            limits.is_checked = true;
            let words: Vec<&str> = check.iter().map(String::as_str).collect();
            let words = match &words[..] {
                [_, "is", "null", "or", rest @ ..] | [rest @ .., "or", _, "is", "null"] => rest,
                all => all,
            };
            if words.iter().any(|word| is_in("or case num_nonnulls", word)) {
                limits.is_entangled = true;
                continue;
            }
            let mut terms = words.split(|word| *word == "and");
            while let Some(term) = terms.next() {
                if let [subject @ .., "between", least] = term {
                    let most = terms.next().unwrap_or_default();
                    limits.read(&column, &[subject, &[">=", least]].concat());
                    limits.read(&column, &[subject, &["<="], most].concat());
                } else {
                    limits.read(&column, term);
                }
            }
        }
        limits
    }
}

impl Limits {
    fn read(&mut self, column: &str, term: &[&str]) {
        match *term {
            [name, "in", ref listed @ ..] | [name, "=", "any", ref listed @ ..]
                if name == column && listed.iter().all(|it| is_literal(it)) =>
            {
                self.options = listed.iter().map(|it| unquoted(it)).collect();
            }
            [name, "=", only] if name == column && is_literal(only) => {
                self.options = vec![unquoted(only)];
            }
            ["length" | "char_length", name, operator, bound] if name == column => {
                self.length.narrow(operator, bound);
            }
            [name, "=", "upper", _] | ["upper", name, "=", _] if name == column => {
                self.require("^[^a-z]*$");
            }
            [name, "=", "lower", _] | ["lower", name, "=", _] if name == column => {
                self.require("^[^A-Z]*$");
            }
            [name, operator, other] if name == column && is_literal(other) => {
                self.read_pattern(operator, &unquoted(other));
                self.range.narrow(operator, other);
            }
            [name, ">" | ">=", _] | [_, "<" | "<=", name] if name == column => {
                self.exceeds_another = true;
            }
            _ => self.is_entangled |= term.contains(&column),
        }
    }

    fn read_pattern(&mut self, operator: &str, text: &str) {
        let source = match operator {
            "~" | "regexp" => text.to_owned(),
            "~*" => format!("(?i){text}"),
            "like" | "ilike" | "~~" | "~~*" => {
                let body = regex::escape(text).replace('%', ".*").replace('_', ".");
                format!("(?i)^{body}$")
            }
            "glob" => format!("^{}$", text.replace('*', ".*").replace('?', ".")),
            _ => return,
        };
        let start = text.trim_start_matches('^').chars();
        self.prefix =
            (start.take_while(|&c| c.is_ascii_alphanumeric() || "-_#".contains(c))).collect();
        self.require(&source);
    }

    fn require(&mut self, source: &str) {
        self.patterns.extend(Regex::new(source));
    }

    pub fn accepts(&self, text: &str) -> bool {
        self.length.holds(text.chars().count() as f64)
            && self.patterns.iter().all(|pattern| pattern.is_match(text))
    }
}
