//! Candidates for one field, likeliest first.

use std::sync::LazyLock;

use regex::Regex;
use rigorrun_judge::words;
use serde_json::{Value, json};

use crate::sandbox::{BRANCH, FILE, FOLDER, WORD, WORK};

const HOST: &str = "supplied.invalid";
pub const ADDRESS: &str = "http://supplied.invalid/sample";
const DATA: &str = "data:text/plain,sample";
pub const UNUSED_PATH: &str = "/work/unused";
const UNUSED_WORD: &str = "sample2";

const MAX_POOLED: usize = 2_000;
const MAX_VALUE_BYTES: usize = 200;

/// Values that tools have answered, each with the words of its key.
#[derive(Default)]
pub struct ValuePool(Vec<(Vec<String>, Value)>);

pub fn singular_words(name: &str) -> Vec<String> {
    let singular = |word: &str| word.strip_suffix('s').unwrap_or(word).to_owned();
    words::split(name).iter().map(|it| singular(it)).collect()
}

impl ValuePool {
    pub fn learn(&mut self, key: &str, value: &Value) {
        static ID: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)(?:\bid\b[ :=#]+|#)([a-z0-9_-]+)|\b([a-z_-]*[0-9][a-z0-9_-]*)")
                .unwrap()
        });
        match value {
            _ if self.0.len() >= MAX_POOLED => {}
            Value::Array(items) => items.iter().for_each(|item| self.learn(key, item)),
            Value::Object(fields) => fields.iter().for_each(|(key, it)| self.learn(key, it)),
            // As in "Created note n_17".
            Value::String(prose) if key.is_empty() => {
                for found in ID.captures_iter(prose).take(3) {
                    let id = found.get(1).or(found.get(2)).map_or("", |it| it.as_str());
                    self.learn("id", &id.into());
                }
            }
            Value::String(text) if text.len() > MAX_VALUE_BYTES => {}
            Value::String(_) | Value::Number(_) => {
                self.0.push((singular_words(key), value.clone()))
            }
            _ => {}
        }
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|(_, value)| value.as_str())
    }

    /// The values with the same key, and then those whose key has the same last word, as `id` and
    /// `note_id` do.
    fn like<'a>(&'a self, words: &'a [String]) -> impl Iterator<Item = &'a Value> {
        let same = self.0.iter().filter(move |(key, _)| key == words);
        let alike = self.0.iter().filter(|(key, _)| key.last() == words.last());
        same.chain(alike).map(|(_, value)| value)
    }
}

pub fn distinct<T: PartialEq>(values: impl IntoIterator<Item = T>, most: usize) -> Vec<T> {
    let mut kept = Vec::new();
    for value in values {
        if kept.len() < most && !kept.contains(&value) {
            kept.push(value);
        }
    }
    kept
}

/// The values that a description or an error puts in quotes, or lists.
pub fn quoted(text: &str) -> Vec<String> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        let listed = r"(?i:one of|such as|e\.g\.|for example|valid [a-z]+(?: are)?)[:,]? \[?([A-Za-z0-9_/.:-]*[A-Za-z0-9])";
        Regex::new(&format!(
            r#"['"`]([^'"`\s,:][^'"`\s]{{0,60}})['"`]|{listed}"#
        ))
        .unwrap()
    });
    let found = QUOTED
        .captures_iter(text)
        .filter_map(|it| it.get(1).or(it.get(2)));
    distinct(found.map(|it| it.as_str().to_owned()), 6)
}

fn suggested(schema: &Value) -> impl Iterator<Item = &Value> {
    let examples = schema["examples"].as_array().into_iter().flatten();
    schema.get("default").into_iter().chain(examples)
}

pub fn numbers(name: &str, schema: &Value, pool: &ValuePool) -> Vec<Value> {
    let bound = |key: &str| schema[key].as_f64();
    let low = bound("minimum").or(bound("exclusiveMinimum").map(|it| it.floor() + 1.0));
    let high = bound("maximum").or(bound("exclusiveMaximum").map(|it| it.ceil() - 1.0));
    let (low, high) = (low.unwrap_or(f64::MIN), high.unwrap_or(f64::MAX));
    let step = bound("multipleOf").filter(|it| *it > 0.0).unwrap_or(1.0);
    let fitted = |number: f64| match ((number.max(low) / step).ceil() * step).min(high) {
        whole if whole.fract() == 0.0 => json!(whole as i64),
        number => json!(number),
    };
    let words = singular_words(name);
    let as_number = |it: &Value| it.as_i64().or_else(|| it.as_str()?.parse().ok());
    let known = distinct(pool.like(&words).filter_map(as_number).map(Value::from), 3);
    let own = [fitted(1.0)].into_iter().chain(suggested(schema).cloned());
    let own = own
        .chain([fitted(0.0), fitted(10.0)])
        .filter(Value::is_number);
    match words.last().is_some_and(|it| it == "id") {
        true => distinct(known.into_iter().chain(own), 8),
        false => distinct(own.chain(known), 8),
    }
}

fn by_format(format: &str) -> &'static [&'static str] {
    match format {
        "uri" | "url" | "iri" | "uri-reference" => &[ADDRESS, DATA, "file:///work/sample.txt"],
        "hostname" | "host" | "domain" => &[HOST],
        "email" => &["sample@supplied.invalid"],
        "date-time" | "datetime" | "timestamp" => &["2026-01-02T12:00:00Z"],
        "date" => &["2026-01-02"],
        "time" => &["12:00:00Z", "12:00"],
        "duration" => &["PT1S", "1s"],
        "uuid" => &["00000000-0000-4000-8000-000000000001"],
        "ipv4" | "ip" => &["192.0.2.1"],
        "ipv6" => &["2001:db8::1"],
        "byte" | "base64" => &["c2FtcGxl"],
        _ => &[],
    }
}

fn by_name(tool: &str, words: &[String]) -> &'static [&'static str] {
    let among =
        |words: &[String], list: &str| list.split(' ').any(|it| words.iter().any(|w| w == it));
    let has = |list| among(words, list);
    let is_path = has("path file filename filepath source src");
    match words.last().map_or("", String::as_str) {
        _ if has("timezone tz zone") => &["Europe/London", "UTC"],
        _ if has("url uri link endpoint href webhook") => by_format("uri"),
        _ if has("repo repository root cwd workspace") => &[WORK],
        _ if has("destination dest output") => &[UNUSED_PATH, FOLDER],
        _ if has("dir directory folder") => &[FOLDER, UNUSED_PATH],
        _ if is_path && among(&singular_words(tool), "dir directory folder tree search") => {
            &[FOLDER, UNUSED_PATH]
        }
        _ if is_path => &[
            FILE,
            FOLDER,
            UNUSED_PATH,
            "/work/sample.json",
            "/work/sample.csv",
        ],
        "branch" | "revision" | "ref" | "commit" | "sha" => &[BRANCH, "HEAD"],
        "cell" => &["A1"],
        "range" => &["A1:B2"],
        "sql" => &["SELECT 1", "CREATE TABLE sample (name TEXT)"],
        last => by_format(last),
    }
}

pub fn texts(tool: &str, name: &str, schema: &Value, pool: &ValuePool) -> Vec<Value> {
    let words = singular_words(name);
    let as_text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), String::from);
    let owned = |texts: &[&str]| texts.iter().map(|it| (*it).to_owned()).collect::<Vec<_>>();
    let known = distinct(pool.like(&words).map(as_text), 3);
    let is_id = words.last().is_some_and(|it| it == "id");
    let description = schema["description"].as_str().unwrap_or_default();
    // An address that the schema suggests is the server's own, and out of reach in here.
    let suggested = suggested(schema).filter(|it| it.is_string()).map(as_text);
    let groups = [
        if is_id { known.clone() } else { Vec::new() },
        owned(by_format(schema["format"].as_str().unwrap_or_default())),
        owned(by_name(tool, &words)),
        owned(&[WORD]),
        (suggested
            .chain(quoted(description))
            .filter(|it| !it.contains("://")))
        .collect(),
        known,
        owned(&[
            UNUSED_WORD,
            BRANCH,
            FILE,
            WORK,
            UNUSED_PATH,
            "1",
            "SELECT 1",
            ADDRESS,
        ]),
        distinct(pool.0.iter().map(|(_, it)| as_text(it)), 4),
    ];
    let length = |key: &str| schema[key].as_u64().map(|it| it.min(10_000) as usize);
    let (least, most) = (length("minLength").unwrap_or(0), length("maxLength"));
    let fitted = |text: String| format!("{text:x<least$.0$}", most.unwrap_or(10_000));
    let mut all = distinct(groups.into_iter().flatten().map(fitted), 20);
    if let Some(Ok(pattern)) = schema["pattern"].as_str().map(Regex::new) {
        all.sort_by_key(|text| !pattern.is_match(text));
    }
    all.into_iter().map(Value::from).collect()
}
