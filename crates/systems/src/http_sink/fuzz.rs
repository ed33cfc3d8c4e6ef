//! The fuzz target for the HTTP sink's parsers.

use hyper::Request;

use super::record;
use crate::sink::{Inbox, RECIPIENT};

const KEY: &str = "key-5f0c1a9be47d";

/// The first line is `PATH|CONTENT-TYPE|CONTENT-ENCODING`, and the rest is the body. A POST gives
/// rows with recipients or a gap, unless it only asks about the account. The API key is only ever
/// in `credentials`.
pub fn request(data: &[u8]) {
    let end = data
        .iter()
        .position(|it| *it == b'\n')
        .unwrap_or(data.len());
    let line = String::from_utf8_lossy(&data[..end]);
    let mut parts = line.split('|');
    let mut part = || parts.next().unwrap_or_default();
    let request = Request::post(format!("/{}", part()))
        .header("authorization", format!("Bearer {KEY}"))
        .header("content-type", part())
        .header("content-encoding", part())
        .body(data.get(end + 1..).unwrap_or_default().to_vec());
    let Ok(request) = request else { return };
    let inbox = Inbox::default();
    let response = record::receive(&request, &[], &inbox);
    assert!(response.status().is_success());
    let (rows, gap) = inbox.take();
    let is_about_account = ["MaxSendRate", "team_id"].map(|it| response.body().contains(it));
    assert!(!rows.is_empty() || gap.is_some() || is_about_account.contains(&true));
    for row in rows {
        let recipient = row.get(RECIPIENT).and_then(|it| it.as_str());
        assert!(gap.is_some() || recipient.is_some_and(|it| !it.is_empty()));
        for column in ["path", "query", "headers", "body"] {
            assert!(!row[column].to_string().contains(KEY));
        }
    }
}
