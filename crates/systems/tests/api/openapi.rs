use axum::http::StatusCode;
use axum::response::IntoResponse;
use rigorrun_systems::api::{Api, OpenApiConfig};
use rigorrun_systems::read::CallRead;
use rigorrun_systems::source::{Callable, Source};
use serde_json::{Value, json};

use crate::support::{Server, TOKEN, fixture, read, reply, row};

async fn shop(server: &Server) -> Api {
    server.open(&fixture("shop.yaml"), vec![]).await.unwrap()
}

#[tokio::test]
async fn arguments_arrive_as_values() {
    let server = Server::start(|_| reply(json!({"id": 9}))).await;
    let mut api = shop(&server).await;
    let text = "x\",\"tenant\":\"B\n{{7*7}}";
    let args = json!({"id": "../a?b#{c}", "tag": ["a&b=c", 2], "X-Reason": "late", "text": text});
    assert_eq!(
        api.call("addNote", &row(args)).await.unwrap(),
        json!({"id": 9})
    );
    let form = json!({"amount": 45, "metadata": {"why": "a&b"}});
    api.call("createRefund", &row(form)).await.unwrap();

    let [note, refund] = &server.asked()[..] else {
        panic!("two requests")
    };
    assert_eq!(note.method, "POST");
    assert_eq!(
        note.target,
        "/v1/orders/..%2Fa%3Fb%23%7Bc%7D/notes?tag=a%26b%3Dc&tag=2"
    );
    assert_eq!(note.headers["x-reason"], "late");
    assert_eq!(note.headers["authorization"], format!("Bearer {TOKEN}"));
    assert_eq!(note.body.parse::<Value>().unwrap(), json!({"text": text}));
    assert_eq!(refund.body, "amount=45&metadata%5Bwhy%5D=a%26b");
}

#[tokio::test]
async fn a_call_that_cannot_be_made_as_written_is_not_sent() {
    let server = Server::start(|_| reply(json!({}))).await;
    let mut api = shop(&server).await;
    for (call, args, why) in [
        ("addNote", json!({"id": ".."}), "cannot be `..`"),
        ("addNote", json!({"id": ""}), "in a path"),
        ("addNote", json!({}), "needs `id`"),
        (
            "addNote",
            json!({"id": 1, "X-Reason": "a\r\nb: c"}),
            "as a header",
        ),
        ("loop", json!({}), "back to itself"),
    ] {
        let error = api.call(call, &row(args)).await.unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
    assert!(server.asked().is_empty());
}

#[tokio::test]
async fn a_failed_write_is_sent_once_and_shows_no_secret() {
    for status in [307, 401, 422, 429, 503] {
        let status = StatusCode::from_u16(status).unwrap();
        let answer = (
            status,
            [("location", "/v1/elsewhere")],
            format!("bad token {TOKEN}"),
        );
        let server = Server::start(move |_| answer.clone().into_response()).await;
        let error = shop(&server)
            .await
            .call("createRefund", &row(json!({})))
            .await;
        let error = error.unwrap_err().to_string();
        assert!(
            error.contains(status.as_str()) && !error.contains(TOKEN),
            "{error}"
        );
        assert_eq!(server.asked().len(), 1);
    }
}

#[tokio::test]
async fn an_oversized_answer_is_refused() {
    let server = Server::start(|_| " ".repeat(17 << 20).into_response()).await;
    let error = server
        .notes(&[], vec![read("listNotes")])
        .await
        .err()
        .unwrap();
    assert!(error.to_string().contains("over 16 MiB"), "{error}");
}

#[tokio::test]
async fn a_proposal_calls_only_plain_gets() {
    let server = Server::start(|asked| match asked.target.as_str() {
        "/v1/orders" => reply(json!({"data": [{"id": 1}]})),
        _ => "OK".into_response(),
    })
    .await;
    let proposal = shop(&server).await.propose().await;
    let orders = CallRead {
        table: Some("orders".into()),
        rows: Some("$.data".into()),
        key: vec!["id".into()],
        ..read("listOrders")
    };
    assert_eq!(proposal.reads, [orders]);
    let left_out: Vec<_> = proposal.left_out.iter().map(|one| &one.call).collect();
    assert_eq!(
        left_out,
        [
            "addNote",
            "getOrder",
            "createRefund",
            "adminState",
            "logOut",
            "GET /health",
            "loop"
        ]
    );
    let mut targets: Vec<_> = server
        .asked()
        .into_iter()
        .map(|asked| asked.target)
        .collect();
    targets.dedup();
    assert_eq!(targets, ["/v1/orders", "/v1/health"]);
}

#[test]
fn the_first_server_has_its_variables_filled() {
    let config = OpenApiConfig::new(fixture("shop.yaml").into(), None, Default::default());
    assert_eq!(config.unwrap().base_url, "http://127.0.0.1:8080/v1");
}

#[tokio::test]
async fn an_unreadable_document_is_named_with_its_line() {
    let server = Server::start(|_| reply(json!([]))).await;
    for (name, text, why) in [
        (
            "a.yaml",
            "openapi: 3.0.0\npaths:\n  /a: b: c\n",
            "a.yaml:3:",
        ),
        ("b.json", "{\n\"openapi\": \"3.0.0\",\n,}", "b.json:3:"),
        ("c.yaml", "swagger: '1.2'", "not an OpenAPI document"),
        (
            "d.yaml",
            "openapi: 3.0.0\npaths:\n  /a: { $ref: '#/b' }",
            "leads nowhere",
        ),
        (
            "e.yaml",
            "openapi: 3.0.0\npaths:\n  /a: { $ref: gone.yaml }",
            "gone.yaml",
        ),
        ("f.yaml", "openapi: 3.0.0", "no operations"),
    ] {
        std::fs::write(server.folder.path().join(name), text).unwrap();
        let error = server.open(name, vec![]).await.err().unwrap().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[tokio::test]
async fn columns_are_known_only_from_a_closed_schema_that_the_rows_bear_out() {
    for (answer, columns) in [
        (json!({"data": []}), vec!["id", "note"]),
        (json!({"data": [{"id": 1}]}), vec!["id", "note"]),
        (json!({"data": [{"id": 1, "undeclared": 2}]}), vec![]),
        (json!({"other": [{"id": 1}]}), vec![]),
    ] {
        let server = Server::start(move |_| reply(answer.clone())).await;
        let api = server
            .open(&fixture("shop.yaml"), vec![read("listOrders")])
            .await
            .unwrap();
        let known = api.catalog()["orders"].columns.iter().map(|c| &c.name);
        assert_eq!(known.collect::<Vec<_>>(), columns);
    }
}
