//! A server that answers 429 or 503.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use rigorrun_systems::api::{Api, Context, McpConfig};
use rigorrun_systems::source::Callable;
use serde_json::{Value, json};

use crate::support::{Server, changes, gap, read, reply, row};

fn busy(status: u16, retry_after: Option<&'static str>) -> Response {
    let mut response = StatusCode::from_u16(status).unwrap().into_response();
    let header = retry_after.map(|it| (axum::http::header::RETRY_AFTER, it.parse().unwrap()));
    response.headers_mut().extend(header);
    response
}

#[tokio::test]
async fn a_read_waits_for_a_busy_api_and_misses_nothing() {
    let mut requests = 0;
    let server = Server::start(move |_| {
        requests += 1;
        match requests {
            1 | 2 => reply(json!([{"id": 1, "text": "a"}])),
            3 => busy(429, Some("1")),
            4 => busy(503, None),
            5 => reply(json!([{"id": 1, "text": "b"}])),
            _ => busy(429, Some("3600")),
        }
    });
    let server = server.await;
    let mut api = server.notes(&[], vec![read("listNotes")]).await.unwrap();
    let started = Instant::now();
    let expected = json!([[{"id": 1, "text": "a"}, {"id": 1, "text": "b"}]]);
    assert_eq!(changes(&mut api).await, expected);
    assert!(started.elapsed() >= Duration::from_millis(1500));
    assert!(gap(&mut api).await.contains("429"));
    assert_eq!(server.asked().len(), 6);
}

#[tokio::test]
async fn an_mcp_server_is_called_again_after_a_rate_limit() {
    let mut calls = 0;
    let server = Server::start(move |asked| {
        let Ok(message) = serde_json::from_str::<Value>(&asked.body) else {
            return busy(405, None);
        };
        let result = match message["method"].as_str().unwrap() {
            "initialize" => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "notes", "version": "1"},
            }),
            "tools/list" => {
                json!({"tools": [{"name": "list_notes", "inputSchema": {"type": "object"}}]})
            }
            "tools/call" => {
                calls += 1;
                if calls % 2 == 1 {
                    return busy(429, Some("0"));
                }
                json!({"content": [], "structuredContent": {"notes": [{"id": 1, "call": calls}]}})
            }
            _ => return busy(202, None),
        };
        reply(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    });
    let server = server.await;
    let config = McpConfig {
        url: Some(server.url.clone()),
        ..McpConfig::default()
    };
    let api = Api::mcp(&config, &Context::default(), vec![read("list_notes")]).await;
    let mut api = api.unwrap();
    let expected = json!([[{"id": 1, "call": 4}, {"id": 1, "call": 6}]]);
    assert_eq!(changes(&mut api).await, expected);
    let answer = api.call("list_notes", &row(json!({}))).await.unwrap();
    assert_eq!(answer["notes"][0]["call"], 8);
}
