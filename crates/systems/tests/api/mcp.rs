use std::process::Stdio;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use rigorrun_systems::api::{Api, ApiError, Context, McpConfig};
use rigorrun_systems::read::CallRead;
use rigorrun_systems::source::Callable;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;

use crate::support::{Server, TOKEN, all, authorization, changes, fixture, gap, read, row};

async fn start(command: &[&str], reads: Vec<CallRead>) -> Result<Api, ApiError> {
    let command = command.iter().map(|&word| word.into()).collect();
    let config = McpConfig {
        command,
        ..McpConfig::default()
    };
    let context = Context {
        folder: fixture("").into(),
        ..Context::default()
    };
    Api::mcp(&config, &context, reads).await
}

async fn reach(url: String, reads: Vec<CallRead>) -> Result<Api, ApiError> {
    let config = McpConfig {
        url: Some(url),
        ..McpConfig::default()
    };
    let context = Context {
        headers: authorization(),
        ..Context::default()
    };
    Api::mcp(&config, &context, reads).await
}

async fn call(api: &mut Api, name: &str, args: Value) -> Value {
    api.call(name, &row(args)).await.unwrap()
}

async fn sees_a_write_and_an_outage(api: &mut Api) {
    assert_eq!(all(api, "notes").await.len(), 5);
    let note = call(api, "create_note", json!({"text": "né \"x\"\n"})).await;
    assert_eq!(note, json!({"id": 5, "text": "né \"x\"\n"}));
    assert_eq!(changes(api).await, json!([[null, note]]));
    call(api, "toggle_outage", json!({})).await;
    assert!(gap(api).await.contains("the index is down"));
    call(api, "toggle_outage", json!({})).await;
    gap(api).await;
    assert_eq!(changes(api).await, json!([]));
}

#[tokio::test]
async fn the_official_sdk_is_read_over_stdio() {
    let api = start(&["python3", "desk.py"], vec![read("list_notes")]).await;
    sees_a_write_and_an_outage(&mut api.unwrap()).await;
}

#[tokio::test]
async fn the_official_sdk_is_read_over_http() {
    let mut command = Command::new("python3");
    command
        .args([&fixture("desk.py"), "http"])
        .stdout(Stdio::piped());
    let mut server = command.kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let port = lines.next_line().await.unwrap().unwrap();
    let url = format!("http://127.0.0.1:{port}/mcp?tenant=alder");
    let mut api = reach(url, vec![read("list_notes")]).await.unwrap();
    sees_a_write_and_an_outage(&mut api).await;
    let facts = call(&mut api, "facts", json!({})).await;
    assert_eq!(facts["authorization"], format!("Bearer {TOKEN}"));

    server.kill().await.unwrap();
    let gap = gap(&mut api).await;
    assert!(
        gap.contains("did not answer") && !gap.contains("alder"),
        "{gap}"
    );
}

#[tokio::test]
async fn a_redirect_or_a_refusal_is_an_error_without_the_secret() {
    for status in [StatusCode::TEMPORARY_REDIRECT, StatusCode::UNAUTHORIZED] {
        let answer = (
            status,
            [("location", "/elsewhere")],
            format!("bad token {TOKEN}"),
        );
        let server = Server::start(move |_| answer.clone().into_response()).await;
        let error = reach(server.url.clone(), vec![])
            .await
            .err()
            .unwrap()
            .to_string();
        assert!(
            error.contains(status.as_str()) && !error.contains(TOKEN),
            "{error}"
        );
        assert!(server.asked().iter().all(|asked| asked.target == "/v1"));
    }
}

#[tokio::test]
async fn a_proposal_calls_only_tools_marked_read_only() {
    let mut api = start(&["python3", "desk.py"], vec![]).await.unwrap();
    let proposal = api.propose().await;
    let reads: Value = (proposal.reads.iter())
        .map(|r| json!([r.table, r.rows, r.key]))
        .collect();
    assert_eq!(
        reads,
        json!([
            ["notes", "$.notes", ["id"]],
            ["typed", "$.result", ["id"]],
            ["untyped", "$", ["id"]]
        ])
    );
    let uncalled: Vec<_> = proposal.uncalled.iter().map(|read| &read.call).collect();
    assert_eq!(uncalled, ["list_drafts"]);
    assert!(proposal.left_out[0].why.contains("text, not rows"));
    assert_eq!(
        call(&mut api, "facts", json!({})).await["unmarked_calls"],
        0
    );
}

#[tokio::test]
async fn an_unruly_server_has_every_good_tool_listed() {
    let mut api = start(&["python3", "unruly.py"], vec![]).await.unwrap();
    let calls: Vec<_> = (api.propose().await.reads.into_iter())
        .map(|read| read.call)
        .collect();
    assert_eq!(calls, ["list_a", "list_b", "list_c"]);
}

#[tokio::test]
async fn a_server_that_dies_leaves_a_gap_with_its_last_words() {
    let mut api = start(&["python3", "unruly.py"], vec![read("list_a")])
        .await
        .unwrap();
    assert!(api.call("die", &row(json!({}))).await.is_err());
    let gap = gap(&mut api).await;
    assert!(gap.contains("out of memory"), "{gap}");
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why() {
    for (command, why) in [
        (&["./absent"][..], "cannot start `./absent`"),
        (&["python3", "absent.py"], "No such file"),
        (&[], "either `url:` or `command:`"),
    ] {
        let error = start(command, vec![]).await.err().unwrap().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[tokio::test]
async fn a_server_gets_no_secret_and_no_shell() {
    // A process cannot safely set its own variables, so the test runs again in one that has them.
    if std::env::var_os("RIGORRUN_SECRET__DESK").is_none() {
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.args(["--exact", "mcp::a_server_gets_no_secret_and_no_shell"]);
        again
            .env("RIGORRUN_SECRET__DESK", TOKEN)
            .env("RIGORRUN_KEPT", "1");
        let output = String::from_utf8(again.output().await.unwrap().stdout).unwrap();
        return assert!(output.contains(" 1 passed"), "{output}");
    }
    let mut api = start(&["python3", "desk.py", "$HOME; *"], vec![])
        .await
        .unwrap();
    let facts = call(&mut api, "facts", json!({})).await;
    let variables = facts["variables"].to_string();
    assert!(
        variables.contains("KEPT") && !variables.contains("SECRET"),
        "{variables}"
    );
    assert_eq!(facts["arguments"], json!(["$HOME; *"]));
}

#[tokio::test]
async fn dropping_the_source_ends_the_servers_children() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut api = start(&["python3", "desk.py"], vec![]).await.unwrap();
    call(&mut api, "start_child", json!({"port": port})).await;
    let (mut held, _) = listener.accept().await.unwrap();
    drop(api);
    let closed = tokio::time::timeout(std::time::Duration::from_secs(60), held.read_u8()).await;
    assert!(closed.expect("the child lives on").is_err());
}

#[tokio::test]
async fn a_server_without_a_handshake_is_read() {
    let api = start(&["python3", "unruly.py", "newest"], vec![read("list_a")]).await;
    assert_eq!(all(&mut api.unwrap(), "a").await.len(), 1);
}

#[tokio::test]
async fn an_answer_of_nothing_or_too_much_is_a_gap() {
    let mut api = start(&["python3", "unruly.py"], vec![read("list_a")])
        .await
        .unwrap();
    for (times, why) in [(0, "answered nothing"), (17 << 20, "maximum line length")] {
        call(&mut api, "set_text", json!({"text": "x", "times": times})).await;
        let gap = gap(&mut api).await;
        assert!(gap.contains(why), "{gap}");
    }
}
