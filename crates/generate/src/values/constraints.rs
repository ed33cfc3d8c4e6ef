//! What `CHECK` constraints ask of one column, for the common forms of check.

use std::sync::LazyLock;

use regex::Regex;

use crate::names::is_in;
use crate::samples::pattern;

#[derive(Default)]
pub(crate) struct Constraints {
    /// The only values allowed, if they are listed.
    pub options: Vec<String>,
    pub range: Range,
    length: Range,
    patterns: Vec<Regex>,
    /// The literal start of a required pattern.
    pub prefix: String,
    /// It must be greater than another column.
    pub exceeds_another: bool,
    /// Some check mentions it, whether or not that check was understood.
    pub is_checked: bool,
    /// A check relates it to another column, or contains alternatives.
    pub depends_on_others: bool,
}

#[derive(Default)]
pub(crate) struct Range {
    min: Option<(f64, bool)>,
    max: Option<(f64, bool)>,
}

impl Range {
    fn narrow(&mut self, operator: &str, bound: &str) {
        let bound = (unquoted(bound).parse().ok()).map(|it| (it, operator.ends_with('=')));
        if is_in("> >= =", operator) {
            self.min = bound.or(self.min);
        }
        if is_in("< <= =", operator) {
            self.max = bound.or(self.max);
        }
    }

    pub fn contains(&self, number: f64) -> bool {
        (self.min).is_none_or(|(min, equal)| number > min || (equal && number == min))
            && (self.max).is_none_or(|(max, equal)| number < max || (equal && number == max))
    }

    /// `wanted`, or else a number in the range, whole if possible.
    pub fn nearest(&self, wanted: f64) -> f64 {
        let [min, max] = [self.min, self.max].map(|it| it.map_or(wanted, |(at, _)| at));
        let near = [wanted, min, min + 1.0, max, max - 1.0];
        (near.into_iter().find(|&it| self.contains(it))).unwrap_or(min.midpoint(max))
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

/// A table's checks, as tokens.
pub(crate) struct Checks(Vec<Vec<String>>);

impl Checks {
    pub fn new(checks: &[String]) -> Self {
        Self(checks.iter().map(|check| tokens(check)).collect())
    }

    pub fn on(&self, column: &str) -> Constraints {
        let column = column.to_lowercase();
        let mut constraints = Constraints::default();
        for check in self.0.iter().filter(|check| check.contains(&column)) {
            constraints.is_checked = true;
            let words: Vec<&str> = check.iter().map(String::as_str).collect();
            let words = match &words[..] {
                [_, "is", "null", "or", rest @ ..] | [rest @ .., "or", _, "is", "null"] => rest,
                all => all,
            };
            if words.iter().any(|word| is_in("or case num_nonnulls", word)) {
                constraints.depends_on_others = true;
                continue;
            }
            let mut terms = words.split(|word| *word == "and");
            while let Some(term) = terms.next() {
                if let [subject @ .., "between", min] = term {
                    let max = terms.next().unwrap_or_default();
                    constraints.read(&column, &[subject, &[">=", min]].concat());
                    constraints.read(&column, &[subject, &["<="], max].concat());
                } else {
                    constraints.read(&column, term);
                }
            }
        }
        constraints
    }
}

impl Constraints {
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
            [
                "length" | "char_length" | "octet_length",
                name,
                operator,
                bound,
            ] if name == column => {
                self.length.narrow(operator, bound);
            }
            [name, "=", "upper" | "ucase", _] | ["upper" | "ucase", name, "=", _]
                if name == column =>
            {
                self.require("^[^a-z]*$");
            }
            [name, "=", "lower" | "lcase", _] | ["lower" | "lcase", name, "=", _]
                if name == column =>
            {
                self.require("^[^A-Z]*$");
            }
            ["regexp_like", name, source] if name == column && is_literal(source) => {
                self.read_pattern("regexp", &unquoted(source));
            }
            [name, operator, other] if name == column && is_literal(other) => {
                self.read_pattern(operator, &unquoted(other));
                self.range.narrow(operator, other);
            }
            [name, ">" | ">=", _] | [_, "<" | "<=", name] if name == column => {
                self.exceeds_another = true;
            }
            _ => self.depends_on_others |= term.contains(&column),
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
        self.length.contains(text.chars().count() as f64)
            && self.patterns.iter().all(|pattern| pattern.is_match(text))
    }
}
