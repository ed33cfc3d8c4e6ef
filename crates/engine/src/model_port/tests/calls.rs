//! Making calls, and matching requests to tickets.

use rigorrun_models::{Message, Request};

use super::*;

fn offering(name: &str, ticket: &str) -> Request {
    let tool = rigorrun_models::Tool {
        name: name.into(),
        schema: schema(&["id"]),
        ..Default::default()
    };
    Request {
        messages: vec![Message::User(ticket.into())],
        tools: vec![tool],
        ..Request::default()
    }
}

/// Each result quotes the call's argument.
async fn run(model: &Model, format: Format, mut request: Request, keeps_ids: bool) -> String {
    let path = match format {
        Format::Chat => "/chat/completions",
        Format::Responses => "/v1/responses",
        Format::Messages => "/v1/messages?beta=true",
        Format::Gemini => "/v1beta/models/m:generateContent?key=hunter2",
    };
    loop {
        let reply = model.post(path, &format.write_request(&request)).await.1;
        let mut turn = format.read_reply(&reply).unwrap().turn;
        if turn.calls.is_empty() {
            return turn.text;
        }
        let results = turn.calls.iter_mut().map(|call| {
            call.id.retain(|_| keeps_ids);
            let text = format!("{{'row': {}}}", call.arguments.as_ref().unwrap()["id"]);
            rigorrun_models::ToolResult {
                id: call.id.clone(),
                name: call.name.clone(),
                text,
                is_error: false,
            }
        });
        let results = Message::Results(results.collect());
        request.messages.extend([Message::Assistant(turn), results]);
    }
}

async fn rows(ticket: &Ticket, ids: &[&str]) -> Vec<Value> {
    let results = ticket
        .call(ids.iter().map(|it| step("find", it)).collect())
        .await;
    results
        .into_iter()
        .map(|it| it.unwrap().value["row"].take())
        .collect()
}

#[tokio::test]
async fn open_tickets_each_get_their_own_results_in_every_format() {
    let (port, model) = port();
    let tokens = [(); 5].map(|()| new_token());
    let formats = Format::ALL
        .map(|it| (it, true))
        .into_iter()
        .chain([(Format::Gemini, false)]);
    let plays = formats.enumerate().map(|(index, (format, keeps_ids))| {
        let (token, other, model) = (&tokens[index], &tokens[(index + 1) % 5], &model);
        let ticket = port.open(token, &Route::default());
        let script = async move {
            assert_eq!(rows(&ticket, &["secret", other]).await, ["secret", other]);
            assert_eq!(rows(&ticket, &[token]).await, [token.as_str()]);
        };
        async move {
            let (answer, ()) = tokio::join!(
                run(model, format, offering("find", token), keeps_ids),
                script
            );
            assert!(
                answer.contains(token) && !answer.contains("secret"),
                "{answer}"
            );
        }
    });
    futures_util::future::join_all(plays).await;
}

#[tokio::test]
async fn a_request_that_continues_a_response_or_a_conversation_keeps_its_ticket() {
    let (port, model) = port();
    for key in ["previous_response_id", "conversation"] {
        let token = new_token();
        let ticket = port.open(&token, &Route::default());
        let agent = async {
            let first = json!({ "input": token, "conversation": "conv_1" });
            let id = model.post("/v1/responses", &first).await.1["id"].take();
            let link = if key == "conversation" {
                json!("conv_1")
            } else {
                id
            };
            let tools = json!([{ "type": "function", "name": "find" }]);
            let next = json!({ "input": "Go on.", key: link, "tools": tools });
            model.post("/v1/responses", &next).await.1["output"][0]["name"].take()
        };
        tokio::select! {
            name = agent => assert_eq!(name, "find"),
            _ = ticket.call(vec![step("find", "7")]) => panic!("no result was sent"),
        }
        assert!(ticket.was_delivered());
    }
}

#[tokio::test]
async fn a_thread_keeps_its_tools() {
    let (port, model) = port();
    let token = new_token();
    let ticket = port.open(&token, &Route::default());
    let agent = async {
        let first = json!({ "messages": [{ "content": token }], "tools": [{ "name": "find" }], "thread": { "type": "create" } });
        let reply = model.post("/v1/messages", &first).await.1;
        let result = json!({ "type": "tool_result", "tool_use_id": reply["content"][0]["id"] });
        let thread = json!({ "type": "continue", "previous_message_id": reply["id"] });
        let next = json!({ "messages": [{ "content": [result] }], "thread": thread });
        model.post("/v1/messages", &next).await.1
    };
    let script = async {
        ticket.call(vec![step("find", "1")]).await;
        ticket.call(vec![step("find", "2")]).await
    };
    tokio::select! {
    reply = agent => assert_eq!(reply["content"][0]["input"]["id"], "2"),
    _ = script => panic!("no second result was sent"),
    }
}

#[tokio::test]
async fn strangers_closed_tickets_and_side_requests_get_no_call() {
    let (port, model) = port();
    let (token, closed) = (new_token(), new_token());
    drop(port.open(&closed, &Route::default()));
    let route = Route {
        offered: vec!["find".into()],
        ..Route::default()
    };
    let ticket = port.open(&token, &route);
    let others = async {
        model.work("find", "A real customer's ticket").await;
        model
            .work("find", &format!("Earlier: {token}. Now: {closed}"))
            .await;
        model.work("save_memory", &token).await;
        let forced =
            json!({ "tools": [tool("final_result", "", &["a"])], "tool_choice": "required" });
        assert_eq!(model.ask("", "A stranger", forced).await.calls, []);
    };
    tokio::select! {
        () = others => {}
        _ = ticket.call(vec![step("find", "7")]) => panic!("nothing was called"),
    }
    assert!(!ticket.was_delivered());
    // The cancelled call is withdrawn, so the held request gets the final answer.
    let close = async move {
        while ticket.requests() < 2 {
            tokio::task::yield_now().await;
        }
    };
    tokio::join!(model.work("find", &token), close);
}

#[tokio::test]
async fn a_call_by_an_unknown_name_is_named_as_the_cause() {
    let (port, _) = port();
    let call = async |_: &str| {
        let url = format!("http://127.0.0.1:{}/v1/messages", port.port())
            .parse()
            .unwrap();
        let request = rigorrun_io::http::client(&url).unwrap().post(url);
        request.header("host", "rigorrun").send().await.unwrap();
        None
    };
    let error = discover(&port, &[], &call).await.unwrap_err().to_string();
    assert!(error.contains("--listen-host"), "{error}");
}

#[tokio::test]
async fn an_agent_that_is_not_redirected_is_told_the_variable() {
    let (port, model) = port();
    let taken = ModelPort::listen(&Default::default(), port.port())
        .err()
        .unwrap()
        .to_string();
    assert!(
        taken.contains("is taken") && taken.contains("OPENAI_BASE_URL"),
        "{taken}"
    );
    let silent = discover(&port, &[], &async |_: &str| None)
        .await
        .unwrap_err()
        .to_string();
    assert!(silent.contains(&format!(
        "OPENAI_BASE_URL=http://127.0.0.1:{}/v1",
        port.port()
    )));
    let deaf = discover(&port, &[], &async |_: &str| model.work("find", "Hi").await).await;
    assert!(
        deaf.unwrap_err()
            .to_string()
            .contains("never with the ticket's text")
    );
    let lost = async |_: &str| {
        Some(
            model
                .post("/hunter2/api/chat", &json!({}))
                .await
                .1
                .to_string(),
        )
    };
    let lost = discover(&port, &[], &lost).await.unwrap_err().to_string();
    assert!(
        lost.contains("its path is not") && !lost.contains("hunter2"),
        "{lost}"
    );
}

#[tokio::test]
async fn an_agent_that_never_stops_asking_is_refused() {
    let (port, model) = port();
    let token = new_token();
    let _ticket = port.open(&token, &Route::default());
    let mut statuses = Vec::new();
    for _ in 0..51 {
        statuses.push(
            model
                .post("/v1/responses", &json!({ "input": token }))
                .await
                .0,
        );
    }
    assert_eq!(statuses[49..], [200, 400]);
}
