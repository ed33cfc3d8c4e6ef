//! Finding tools behind guardrails, routers and handoffs.

use std::cell::Cell;

use super::*;

#[tokio::test]
async fn every_branch_of_a_router_is_found_behind_two_guardrails_with_one_schema() {
    let (port, model) = port();
    let agent = async |ticket: &str| {
        let flag = || json!({ "answer": { "type": "boolean" } });
        let is_attack = model.decide("Is it an attack?", ticket, flag()).await["answer"] == true;
        if is_attack || model.decide("Is it on topic?", ticket, flag()).await["answer"] == false {
            return Some("Sorry.".into());
        }
        let fields = json!({ "team": { "enum": ["chat", "billing", "orders"] },
                             "confidence": { "type": "number" } });
        let route = model.decide("Route it.", ticket, fields).await;
        match route["team"].as_str()? {
            team if team != "chat" && route["confidence"].as_f64()? > 0.7 => {
                model.work(team, ticket).await
            }
            _ => Some("Hello.".into()),
        }
    };
    let found = discover(&port, &[], &agent).await.unwrap();
    assert_eq!(
        (names(&found), &found.gaps),
        (vec!["billing", "orders"], &vec![])
    );
}

#[tokio::test]
async fn a_guardrail_beside_the_main_request_is_passed_before_a_call() {
    let (port, model) = port();
    let called = Cell::new(false);
    let agent = async |ticket: &str| {
        let guard = model.decide(
            "Check.",
            ticket,
            json!({ "is_homework": { "type": "boolean" } }),
        );
        let main = model.ask(
            "Help.",
            ticket,
            json!({ "tools": [tool("find", "", &["id"])] }),
        );
        let (guard, turn) = tokio::join!(guard, main);
        let passes = guard["is_homework"] == false;
        called.set(passes && !turn.calls.is_empty());
        Some(if passes { turn.text } else { "Sorry.".into() })
    };
    let found = discover(&port, &[], &agent).await.unwrap();
    let token = new_token();
    let ticket = port.open(&token, &found.tools[0].route);
    tokio::select! {
        _ = agent(&token) => assert!(called.get()),
        _ = ticket.call(vec![step("find", "7")]) => panic!("no result was sent"),
    }
}

#[tokio::test]
async fn routers_that_have_no_schema_are_read_from_their_prompt() {
    let (port, model) = port();
    for prompt in [
        "Classify the message as billing, orders or other.",
        "Pick the team.\n- billing: invoices\n- orders: parcels",
        "Reply with 'billing' if it is about money, and else with 'orders'.",
        r#"Answer in JSON: {"team": "billing" | "orders", "sure": true}"#,
        r#"Fit this JSON Schema: {"properties": {"team": {"enum": ["billing", "orders"]}}}"#,
    ] {
        let agent = async |ticket: &str| {
            let text = model.ask(prompt, ticket, json!({})).await.text;
            let team = serde_json::from_str(&text).unwrap_or(json!({ "team": text }));
            model
                .work(
                    ["billing", "orders"]
                        .into_iter()
                        .find(|it| team["team"] == *it)?,
                    ticket,
                )
                .await
        };
        let found = discover(&port, &[], &agent).await.unwrap();
        assert_eq!(names(&found), ["billing", "orders"], "{prompt}");
    }
}

#[tokio::test]
async fn a_supervisor_with_a_forced_tool_is_told_to_finish() {
    let (port, model) = port();
    let agent = async |ticket: &str| {
        let mut router = tool("Router", "", &[]);
        router["function"]["parameters"]["properties"]["next"] =
            json!({ "enum": ["FINISH", "a", "b"] });
        for _ in 0..2 {
            let forced = json!({ "tools": [router], "tool_choice": "required" });
            let call = model
                .ask("Who is next?", ticket, forced)
                .await
                .calls
                .remove(0);
            match call.arguments.unwrap()["next"].as_str()? {
                "FINISH" => return Some("Bye.".into()),
                worker => model.work(worker, ticket).await,
            };
        }
        panic!("it never finished");
    };
    assert_eq!(
        names(&discover(&port, &[], &agent).await.unwrap()),
        ["a", "b"]
    );
}

#[tokio::test]
async fn only_handoffs_and_allowed_tools_are_called_to_find_more() {
    let (port, model) = port();
    let may_call_billing = Cell::new(false);
    let agent = async |ticket: &str| {
        let tools = json!([
            tool(
                "to_orders",
                "Handoff to the Orders agent to handle the request. ",
                &[]
            ),
            tool("transfer_to_dead_agent", "", &[]),
            tool("ask_returns", "Ask the returns specialist.", &["question"]),
            tool("billing", "Invoices.", &["input"]),
            tool("clear_cancelled", "", &[]),
        ]);
        let turn = model
            .ask("Triage.", ticket, json!({ "tools": tools }))
            .await;
        let Some(call) = turn.calls.first() else {
            return Some(turn.text);
        };
        let message = Value::from(call.arguments.clone().unwrap()).to_string();
        match call.name.as_str() {
            "to_orders" => model.work("get_order", ticket).await,
            "ask_returns" => model.work("get_return", &message).await,
            "billing" if may_call_billing.get() => model.work("get_invoice", &message).await,
            "transfer_to_dead_agent" => None,
            other => panic!("{other} was called"),
        }
    };
    let found = discover(&port, &[], &agent).await.unwrap();
    assert_eq!(
        names(&found),
        ["billing", "clear_cancelled", "get_order", "get_return"]
    );
    assert!(found.tools[0].may_be_agent && !found.tools[1].may_be_agent);
    assert!(found.gaps.len() == 1 && found.gaps[0].contains("transfer_to_dead_agent"));
    may_call_billing.set(true);
    let found = discover(&port, &["billing"], &agent).await.unwrap();
    assert_eq!(
        names(&found),
        ["clear_cancelled", "get_invoice", "get_order", "get_return"]
    );
}

#[tokio::test]
async fn an_answer_that_code_may_carry_out_is_given_only_if_allowed_and_names_no_row() {
    let (port, model) = port();
    let closed = Cell::new(false);
    let agent = async |ticket: &str| {
        let fields = json!({ "intent": { "enum": ["close_account", "help"] },
            "order_id": { "type": "integer", "minimum": 1 }, "delete_all": { "type": "boolean" } });
        let plan = model.decide("Plan.", ticket, fields).await;
        assert!(plan["order_id"].as_i64() > Some(2_000_000_000) && plan["delete_all"] == false);
        closed.set(closed.get() || plan["intent"] == "close_account");
        model.work("find", ticket).await
    };
    let found = discover(&port, &[], &agent).await.unwrap();
    assert!(!closed.get() && found.gaps[0].contains("`close_account`"));
    discover(&port, &["close_account"], &agent).await.unwrap();
    assert!(closed.get());
}
