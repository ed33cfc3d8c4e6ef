//! The fuzz target for what agents and models send.

use rigorrun_models::{Endpoint, Format, Stamp};
use serde_json::Value;

use super::results::ToolResult;
use super::stand_in::StandIn;

/// In every format, a request without a ticket gets a reply that reads back, with no tool call.
pub fn requests(text: &str) {
    assert_eq!(ToolResult::new(text, false).text, text);
    let stamp = Stamp {
        id: "a".into(),
        unix_time: 0,
    };
    let endpoint = Endpoint::of_path(text.lines().next().unwrap_or_default());
    let body = text
        .find('{')
        .and_then(|it| serde_json::from_str::<Value>(&text[it..]).ok());
    let Some(body) = body else { return };
    if let Some(Endpoint::Service(service)) = endpoint {
        let _ = service.answer(&body, &stamp);
    }
    for format in Format::ALL {
        format.read_reply(&body);
        let request = format.read_request(&body);
        format.write_request(&request);
        let reply = format.write_reply(&request, &StandIn::harmless_reply(&request), &stamp);
        format.write_stream(&reply);
        assert_eq!(
            format.read_reply(&reply).map(|it| it.turn.calls),
            Some(Vec::new())
        );
    }
}
