//! The reads that `init` proposes, and reads for each parent row.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use rigorrun_systems::api::{Api, Proposal};
use rigorrun_systems::read::CallRead;
use serde_json::{Value, json};

use crate::support::*;

/// An API of these GETs, each with its name and path.
async fn open(server: &Server, calls: &[(&str, &str)], reads: Vec<CallRead>) -> Api {
    let mut paths = json!({});
    for (name, path) in calls {
        let names = path.split('{').skip(1).filter_map(|it| it.split_once('}'));
        let parameters = names.map(|it| json!({ "name": it.0, "in": "path", "required": true }));
        let parameters = Vec::from_iter(parameters);
        paths[*path] = json!({ "get": { "operationId": name, "parameters": parameters } });
    }
    let document = json!({ "openapi": "3.0.3", "paths": paths });
    std::fs::write(server.folder.path().join("api.json"), document.to_string()).unwrap();
    server.open("api.json", reads).await.unwrap()
}

async fn propose(server: &Server, calls: &[(&str, &str)]) -> Proposal {
    open(server, calls, Vec::new()).await.propose().await
}

fn outline(reads: &[CallRead]) -> Value {
    let outline = |it: &CallRead| json!([it.table, it.parent, it.args, it.key]);
    reads.iter().map(outline).collect()
}

#[tokio::test]
async fn a_key_is_written_only_if_it_is_proven() {
    let server = Server::start(|asked| {
        let fee = |n| json!({ "code": n, "lago_id": n, "lago_invoice_id": 1 });
        let coded = |count: u8| (0..count).map(|n| json!({ "code": n })).collect::<Value>();
        reply(match asked.target.as_str() {
            "/v1/fees" => json!([fee(1), fee(2)]),
            "/v1/taxes" => coded(2),
            _ => coded(11),
        })
    })
    .await;
    let calls = [
        ("listFees", "/fees"),
        ("listTaxes", "/taxes"),
        ("listPlans", "/plans"),
    ];
    assert_eq!(
        outline(&propose(&server, &calls).await.reads),
        json!([
            ["fees", null, {}, ["lago_id"]],
            ["taxes", null, {}, []],
            ["plans", null, {}, ["code"]]
        ])
    );
}

#[tokio::test]
async fn children_are_proposed_and_repeated_rows_and_missing_arguments_are_told() {
    let server = Server::start(|asked| {
        reply(match asked.target.as_str() {
            "/v1/orgs" => json!([{ "id": 1, "slug": "oak" }]),
            "/v1/orgs/oak/issues" => json!([{ "id": 7 }, { "id": 8 }]),
            "/v1/orgs/oak/issues/7/notes" => json!([{ "id": 3 }]),
            "/v1/user/issues" => json!([{ "id": 7 }]),
            _ => json!([]),
        })
    })
    .await;
    let calls = [
        ("listOrgs", "/orgs"),
        ("listUserIssues", "/user/issues"),
        ("listIssues", "/orgs/{org}/issues"),
        ("listNotes", "/orgs/{org}/issues/{issue_id}/notes"),
        ("listFiles", "/orgs/{org}/{disk}/files"),
    ];
    let proposal = propose(&server, &calls).await;
    assert_eq!(
        outline(&proposal.reads),
        json!([
            ["orgs", null, {}, ["id"]],
            ["issues", "orgs", { "org": "{{parent.slug}}" }, ["id"]],
            ["notes", "issues", { "issue_id": "{{parent.id}}" }, ["id"]],
        ])
    );
    assert_eq!(outline(&proposal.optional)[0][0], "user_issues");
    let summary = proposal.summary().join("\n");
    assert!(summary.starts_with("Proposed 3 reads, of 5"), "{summary}");
    assert!(summary.contains("--arg disk=VALUE"), "{summary}");
}

#[tokio::test]
async fn a_child_is_unread_if_one_parents_list_fails() {
    let is_down = std::sync::Arc::new(std::sync::OnceLock::<()>::new());
    let shared = is_down.clone();
    let server = Server::start(move |asked| match asked.target.as_str() {
        "/v1/orders" => reply(json!([{ "id": 1 }, { "id": 2 }])),
        "/v1/orders/2/notes" if shared.get().is_some() => StatusCode::NOT_FOUND.into_response(),
        _ => reply(json!([{ "id": 1 }])),
    })
    .await;
    let calls = [
        ("listOrders", "/orders"),
        ("listNotes", "/orders/{id}/notes"),
    ];
    let notes = CallRead {
        parent: Some("orders".into()),
        args: row(json!({ "id": "{{parent.id}}" })),
        ..read("listNotes")
    };
    let mut api = open(&server, &calls, vec![read("listOrders"), notes]).await;
    assert_eq!(
        json!(all(&mut api, "notes").await),
        json!([{ "id": 1, "_parent": { "id": 1 } }, { "id": 1, "_parent": { "id": 2 } }])
    );
    is_down.set(()).unwrap();
    assert!(gap(&mut api).await.contains("404"));
}

#[tokio::test]
async fn a_refused_credential_is_the_headline() {
    let server = Server::start(|asked| match asked.target.as_str() {
        "/v1/plans" => reply(json!([{ "id": 1 }])),
        _ => StatusCode::UNAUTHORIZED.into_response(),
    })
    .await;
    let calls = [
        ("listFees", "/fees"),
        ("listTaxes", "/taxes"),
        ("listPlans", "/plans"),
    ];
    let refusal = propose(&server, &calls[..2]).await.check_signed_in();
    assert!(
        refusal
            .unwrap_err()
            .starts_with("every read was refused with 401")
    );
    let proposal = propose(&server, &calls).await;
    assert_eq!(proposal.check_signed_in(), Ok(()));
    assert!(proposal.summary()[0].contains("401 Unauthorized to 2 calls"));
}
