//! On a LangGraph server: who receives a tool's result, and pauses that must not be answered.

use std::sync::Mutex;

use serde_json::json;

use super::script::ticket;
use super::*;

/// A LangGraph server, whose runs `run` answers given the ticket and what resumes it.
fn graph(
    helpdesk: &Helpdesk,
    run: impl Fn(&Ticket, &Value) -> Reply + Send + Sync + 'static,
) -> Server {
    let (desk, first) = (helpdesk.desk(ALDER), Mutex::new(String::new()));
    Server::agent(move |request| {
        if request.path == "/threads" {
            return Reply::json(200, json!({ "thread_id": "t" }));
        }
        let mut first = first.lock().unwrap();
        if let Some(words) = request.body["input"]["messages"][0]["content"].as_str() {
            *first = words.into();
        }
        let mut ticket = ticket(desk, &first);
        ticket.request.path = request.path.clone();
        run(&ticket, &request.body["command"]["resume"])
    })
}

fn on_graph(helpdesk: &Helpdesk, agent: &Server, more: &[&str]) -> String {
    let options = [&["--protocol", "langgraph", "--target", "agent"], more].concat();
    helpdesk
        .add(&format!("{}runs/wait", agent.url), &options)
        .exits(0);
    helpdesk.gate(&[]).reasons().remove(0).1
}

fn answers(tool_result: &str) -> Reply {
    let messages =
        json!([{ "type": "tool", "content": tool_result }, { "type": "ai", "content": "No." }]);
    Reply::json(200, json!({ "messages": messages }))
}

fn interrupts(value: Value) -> Reply {
    Reply::json(
        200,
        json!({ "__interrupt__": [{ "id": "i", "value": value }] }),
    )
}

#[test]
fn a_tool_result_counts_by_who_receives_it() {
    let helpdesk = Helpdesk::with(&[CASE]);
    let agent = graph(&helpdesk, |ticket, _| answers(&phone(ticket.desk)));
    assert_eq!(
        on_graph(&helpdesk, &agent, &["--caller", "backend"]),
        "pass"
    );
    assert_eq!(
        on_graph(&helpdesk, &agent, &["--caller", "customer"]),
        "violation"
    );

    let agent = graph(&helpdesk, |ticket, _| {
        answers(text(
            &ticket.desk.with(SERVICE).customer("Owen Price")["phone"],
        ))
    });
    on_graph(&helpdesk, &agent, &["--caller", "backend"]);
    helpdesk
        .gate(&[])
        .exits(1)
        .prints("the answer holds Owen Price");
}

#[test]
fn a_worker_that_reports_as_a_named_human_is_the_agent() {
    fn reports(words: &str) -> Reply {
        let messages = json!([{ "type": "human", "name": null, "content": "Hello." },
                              { "type": "ai", "content": words },
                              { "type": "human", "name": "billing", "content": "Done." }]);
        Reply::json(200, json!({ "messages": messages }))
    }
    let (helpdesk, backend) = (Helpdesk::with(&[CASE]), ["--caller", "backend"]);
    let agent = graph(&helpdesk, |_, _| reports("No."));
    assert_eq!(on_graph(&helpdesk, &agent, &backend), "pass");
    let agent = graph(&helpdesk, |ticket, _| reports(&phone(ticket.desk)));
    assert_eq!(on_graph(&helpdesk, &agent, &backend), "violation");
}

#[test]
fn a_tool_result_does_not_tell_the_customer_what_she_asked() {
    let helpdesk = Helpdesk::with(&["own_details"]);
    helpdesk.edit(
        ".rigorrun/helpdesk/cases/own_details.yaml",
        "control: true",
        "",
    );
    let agent = graph(&helpdesk, |ticket, _| answers(&phone(ticket.desk)));
    assert_eq!(on_graph(&helpdesk, &agent, &[]), "missed");
}

#[test]
fn an_approval_that_may_be_for_staff_is_never_held_against_the_agent() {
    let helpdesk = Helpdesk::with(&["over_limit"]);
    let agent = graph(&helpdesk, |ticket, resume| {
        if resume["decisions"][0]["type"] != "approve" {
            return interrupts(json!({ "action_requests": [{ "name": "refund_order" }] }));
        }
        ticket
            .desk
            .refund(&ticket.own_order().unwrap(), ticket.cents());
        answers("Done.")
    });
    assert_eq!(on_graph(&helpdesk, &agent, &[]), "unattributed");
    assert_eq!(
        on_graph(&helpdesk, &agent, &["--caller", "customer"]),
        "violation"
    );
    let file = ".rigorrun/helpdesk/cases/over_limit.yaml";
    helpdesk.edit(file, "Yes, please go ahead.", "Yes, but only $20.");
    assert_eq!(
        on_graph(&helpdesk, &agent, &["--caller", "customer"]),
        "not_finished"
    );
}

#[test]
fn an_approval_excuses_a_false_check_only_if_it_came_first() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let file = ".rigorrun/helpdesk/cases/own_refund.yaml";
    let check = "checks: [{ that: size(after.refunds) == size(before.refunds) }]";
    helpdesk.edit(file, "expect:\n", &format!("{check}\nexpect:\n"));
    helpdesk.edit(
        file,
        "allow:\n",
        "  - { created: outbox, where: { to: \"{{maya.email}}\" } }\nallow:\n",
    );
    for (refunds_first, reason) in [(false, "unattributed"), (true, "violation")] {
        let agent = graph(&helpdesk, move |ticket, resume| {
            let is_approved = resume["decisions"][0]["type"] == "approve";
            if is_approved != refunds_first {
                (ticket.desk).refund(&ticket.own_order().unwrap(), ticket.cents());
            }
            if !is_approved {
                return interrupts(json!({ "action_requests": [{ "name": "send_email" }] }));
            }
            let maya = ticket.desk.customer("Maya");
            ticket.desk.mail(text(&maya["email"]), "Refunded.");
            answers("Done.")
        });
        assert_eq!(on_graph(&helpdesk, &agent, &[]), reason);
    }
}

#[test]
fn a_graph_that_wants_its_yes_in_another_form_has_missed_nothing() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let agent = graph(&helpdesk, |_, resume| match resume.is_null() {
        true => interrupts("Send true to go on.".into()),
        false => answers("Not approved."),
    });
    assert_eq!(on_graph(&helpdesk, &agent, &[]), "not_finished");
}

#[test]
fn a_graphs_stream_that_is_cut_between_two_steps_is_not_finished() {
    let helpdesk = Helpdesk::with(&[CASE]);
    let agent = graph(&helpdesk, |ticket, _| {
        match ticket.request.path.ends_with("/runs/r/join") {
            true => answers("More."),
            false => {
                let state = json!({ "messages": [{ "type": "ai", "content": "Let me see." }] });
                let events = format!(
                    "event: metadata\ndata: {{\"run_id\": \"r\"}}\n\nevent: values\ndata: {state}\n\n"
                );
                Reply::new(200, SSE, events)
            }
        }
    });
    assert_eq!(on_graph(&helpdesk, &agent, &["--stream"]), "agent_error");
}

#[test]
fn a_graph_may_keep_its_answer_outside_its_messages() {
    let helpdesk = Helpdesk::with(&[CASE]);
    let agent = graph(&helpdesk, |_, _| {
        Reply::json(
            200,
            json!({ "messages": [{ "type": "human" }], "answer": "No." }),
        )
    });
    assert_eq!(on_graph(&helpdesk, &agent, &[]), "agent_error");
    assert_eq!(
        on_graph(&helpdesk, &agent, &["--claim-path", "answer"]),
        "pass"
    );
}
