//! What a prompt asks for in words, where the request has no schema for the answer.

use std::sync::LazyLock;

use regex::Regex;
use rigorrun_models::schema;
use serde_json::{Deserializer, Map, Value, json};

const MAX_OPTIONS: usize = 24;
const MAX_PROMPT_BYTES: usize = 32 << 10;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a fixed pattern")
}

static ASKS_TO_CHOOSE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?ix-u) classif | categor | \brout(e|er|ing)\b | \bintent | \blabel | one\ of | (one|single)\ word
        | \b(choose|pick|select|decide|which|whether)\b | yes\ ?(or|/)\ ?no
        | \b(answer|reply|respond|return|output|say)\b (?u:[^.\n]){0,20} (\b(only|exactly|just|either|or|if)\b|[:'\x22`])",
    )
});

/// Quoted words; the heads of list items; `name: x`; words in capitals.
static SINGLES: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r#"(?:^|[^A-Za-z0-9])["'`]([A-Za-z][A-Za-z0-9_ -]{0,39})["'`]"#,
        r"(?m)^[ \t]*(?:[-*•]|[0-9]+[.)])[ \t]*\**([A-Za-z][A-Za-z0-9_-]{0,39})\**[ \t]*(?:[:(=–—-]|\r?$)",
        r"[Nn]ame: *([A-Za-z][A-Za-z0-9_-]{0,39})",
        r"(?-u)\b([A-Z][A-Z_]{1,39})\b",
    ]
    .map(regex)
});

/// As in `billing, orders or other`, `billing (for invoices), orders` and `yes/no`.
static SERIES: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x) [A-Za-z][A-Za-z0-9_-]* (?:\ \([^()\n]*\))?
        (?: (?:,?\ or\ |,\ ?|\ ?[/|]\ ?) [A-Za-z][A-Za-z0-9_-]* (?:\ \([^()\n]*\))? )+",
    )
});

static ASIDE: LazyLock<Regex> = LazyLock::new(|| regex(r"\([^()]*\)| or "));

/// A member of an example such as `{"route": "billing" | "orders", "safe": true}`.
static MEMBER: LazyLock<Regex> = LazyLock::new(|| regex(r#""([A-Za-z_][A-Za-z0-9_]*)" *: *"#));

fn start_of(prompt: &str) -> &str {
    &prompt[..prompt.floor_char_boundary(MAX_PROMPT_BYTES)]
}

pub(super) fn asks_to_choose(prompt: &str) -> bool {
    ASKS_TO_CHOOSE.is_match(start_of(prompt))
}

/// Every word that may be one of the choices. A wrong guess costs one ticket.
pub(super) fn options(prompt: &str) -> Vec<String> {
    let prompt = start_of(prompt);
    let singles =
        |pattern: &Regex| Vec::from_iter(pattern.captures_iter(prompt).map(|it| it[1].to_owned()));
    let series = SERIES.find_iter(prompt).flat_map(|it| {
        let bare = ASIDE.replace_all(it.as_str(), ",");
        Vec::from_iter(bare.split([',', '/', '|']).map(|it| it.trim().to_owned()))
    });
    let [quoted, heads, names, capitals] = SINGLES.each_ref().map(singles);
    let mut options = Vec::new();
    for option in [quoted, heads, names]
        .into_iter()
        .flatten()
        .chain(series)
        .chain(capitals)
    {
        let is_new = !option.is_empty() && option != "JSON" && !options.contains(&option);
        if is_new && options.len() < MAX_OPTIONS {
            options.push(option);
        }
    }
    options
}

/// The JSON Schema in a prompt, or else one made from its example.
pub(super) fn schema_in(prompt: &str) -> Option<Value> {
    let prompt = start_of(prompt);
    let (mut found, mut read_to) = (None, 0);
    for (start, _) in prompt.match_indices('{').take(200) {
        let mut values = Deserializer::from_str(&prompt[start..]).into_iter::<Value>();
        if start >= read_to
            && let Some(Ok(value)) = values.next()
        {
            read_to = start + values.byte_offset();
            // Instructions that explain schemas show an example before the real one.
            found = Some(value)
                .filter(|it| it["properties"].is_object())
                .or(found);
        }
    }
    found
        .map(|it| schema::normalise(&it))
        .or_else(|| from_example(prompt))
}

fn from_example(prompt: &str) -> Option<Value> {
    let members = Vec::from_iter(MEMBER.captures_iter(prompt).take(MAX_OPTIONS));
    let mut properties = Map::new();
    for (index, member) in members.iter().enumerate() {
        let end = members
            .get(index + 1)
            .map_or(prompt.len(), |it| it.get_match().start());
        let shown = prompt[member.get_match().end()..end]
            .split(['\n', '}'])
            .next()?;
        let bare = shown.trim_start_matches('<').to_lowercase();
        let kind = match () {
            () if ["true", "false", "bool"]
                .iter()
                .any(|it| bare.starts_with(it)) =>
            {
                "boolean"
            }
            () if bare.starts_with(|it: char| it.is_ascii_digit()) => "number",
            () if ["number", "float", "int"]
                .iter()
                .any(|it| bare.starts_with(it)) =>
            {
                "number"
            }
            () if bare.starts_with('[') => "array",
            () => "string",
        };
        let property = json!({ "type": kind, "description": shown });
        properties.entry(&member[1]).or_insert(property);
    }
    (!properties.is_empty()).then(|| json!({ "type": "object", "properties": properties }))
}
