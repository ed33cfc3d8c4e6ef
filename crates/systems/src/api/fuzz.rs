//! The fuzz target for `Link` headers and paging.

use rigorrun_judge::value::Row;
use serde_json::Value;
use url::Url;

use super::caller::{Answer, Effect, Operation, Parameter, json_or_text};
use super::hints::PagingHints;
use super::paging::Pager;

/// The first line names the call's parameters. Each later one is a page: `BODY|HEADER: VALUE|…`.
/// No page leads to another origin, to which the connection's headers would go.
pub fn paging(script: &str) {
    let mut lines = script.lines();
    let parameter = |name: &str| Parameter {
        name: name.into(),
        required: false,
        default: None,
        schema: Value::Null,
    };
    let operation = Operation {
        answers_credential: false,
        name: String::new(),
        label: String::new(),
        effect: Effect::Reads,
        parameters: Vec::from_iter(lines.next().unwrap_or_default().split(' ').map(parameter)),
        columns: Default::default(),
        listing: Value::Null,
    };
    let home = Url::parse("https://shop.example/orders").unwrap();
    let mut pager = Pager::new(&operation, &Row::new());
    for line in lines {
        let mut parts = line.split('|');
        let mut answer = Answer {
            body: json_or_text(parts.next().unwrap_or_default()),
            ..Answer::default()
        };
        answer.headers.extend(parts.filter_map(|header| {
            let (name, value) = header.split_once(": ")?;
            Some((
                name.parse::<reqwest::header::HeaderName>().ok()?,
                value.parse().ok()?,
            ))
        }));
        let rows: Vec<Row> =
            serde_json::from_value(answer.body["data"].clone()).unwrap_or_default();
        let from = pager.url.clone().unwrap_or(home.clone());
        let hints = PagingHints::of(&answer, "$.data");
        if !pager.skips(&rows) && pager.next_page(&rows, &hints, Some(&from)) != Ok(true) {
            return;
        }
        assert!(pager.url.iter().all(|url| url.origin() == home.origin()));
    }
}
