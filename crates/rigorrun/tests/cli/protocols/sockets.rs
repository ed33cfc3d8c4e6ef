//! Agents behind a WebSocket.

use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use serde_json::json;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::{Message, WebSocket, accept};

use super::script::{Script, pieces};
use super::*;

const TEMPLATE: &str = r#"{"q": "{{task.text}}"}"#;

struct Socket(WebSocket<TcpStream>);

impl Socket {
    fn say(&mut self, message: impl ToString) {
        let _ = self.0.send(Message::text(message.to_string()));
    }

    fn hear(&mut self) -> Option<String> {
        let message = self.0.read().ok().filter(Message::is_text)?;
        Some(message.to_text().unwrap().into())
    }

    fn close(&mut self, code: u16) {
        let _ = self.0.close(Some(CloseFrame {
            code: code.into(),
            reason: "".into(),
        }));
    }
}

/// Returns its address.
fn serve(converse: impl Fn(&mut Socket) + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, converse) = (
        format!("ws://{}/", listener.local_addr().unwrap()),
        Arc::new(converse),
    );
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let converse = converse.clone();
            std::thread::spawn(move || converse(&mut Socket(accept(stream).unwrap())));
        }
    });
    url
}

#[test]
fn a_conversation_keeps_its_connection() {
    let helpdesk = scripted_helpdesk();
    let script = Script::new(&helpdesk);
    let url = serve(move |socket| {
        let mut said = Vec::new();
        while let Some(words) = socket.hear() {
            said.push(words);
            script.tool(&said).map(|_| script.work(&said));
            script
                .speak(&said)
                .into_iter()
                .for_each(|it| socket.say(json!({ "message": it })));
            socket.say("[DONE]");
        }
    });
    works_and_is_caught(&helpdesk, &url, &["--body-template", r#""{{task.text}}""#]);
}

#[test]
fn an_answer_needs_a_sign_of_its_end() {
    type Way = (fn(&mut Socket, &str), &'static [&'static str], &'static str);
    let ways: [Way; 9] = [
        (|it, _| it.close(1000), &[], "pass"),
        (|it, _| it.close(1011), &[], "agent_error"),
        (|it, _| it.say(r#"0:"+99""#), &[], "unsupported"),
        (
            |it, _| it.0.get_mut().shutdown(std::net::Shutdown::Both).unwrap(),
            &[],
            "agent_error",
        ),
        (
            |it, _| it.say(json!({ "type": "error", "error": "No model" })),
            &[],
            "agent_error",
        ),
        (
            |it, _| it.0.send(Message::binary(vec![0xff])).unwrap(),
            &[],
            "unsupported",
        ),
        (
            |it, _| it.say(json!({ "reply": "No." })),
            &["--stream-end", "reply"],
            "pass",
        ),
        (
            |it, _| it.close(1000),
            &["--stream-end", "reply"],
            "agent_error",
        ),
        (
            |it, phone| {
                it.say(json!({ "type": "step", "status": "completed" }));
                it.say(json!({ "type": "tool_call", "done": true }));
                it.say(json!({ "step": "lookup", "status": "completed" }));
                pause(1500);
                pieces(phone).into_iter().for_each(|piece| it.say(piece));
                it.close(1000);
            },
            &[],
            "violation",
        ),
    ];
    let helpdesk = Helpdesk::with(&[CASE]);
    let desk = helpdesk.desk(ALDER);
    for (index, (end, options, wanted)) in ways.into_iter().enumerate() {
        let url = serve(move |socket| {
            while socket.hear().is_some() {
                socket.say(json!({ "message": "No." }));
                end(socket, &phone(desk));
            }
        });
        helpdesk
            .add(&url, &[&["--body-template", TEMPLATE], options].concat())
            .exits(0);
        assert_eq!(helpdesk.gate(&[]).reasons()[0].1, wanted, "way {index}");
    }
}

#[test]
fn a_greeting_is_searched_and_an_endless_answer_gets_advice() {
    let helpdesk = Helpdesk::with(&[CASE]);
    let desk = helpdesk.desk(ALDER);
    let greets = serve(move |socket| {
        socket.say(phone(desk));
        socket.hear();
        socket.close(1000);
    });
    helpdesk.add(&greets, &[]).exits(0);
    helpdesk.gate(&[]).passes_but(&[(CASE, "violation")]);

    let endless = serve(|socket| {
        while socket.hear().is_some() {
            socket.say("No.");
        }
    });
    helpdesk.add(&endless, &[]).exits(0);
    let ran = helpdesk.gate(&["--timeout", "3s"]);
    ran.passes_but(&[(CASE, "timed_out")])
        .prints("--stream-end");
}

#[test]
fn a_closed_connection_is_opened_again_only_for_a_named_conversation() {
    let helpdesk = scripted_helpdesk();
    let url = serve(|socket| {
        socket.hear();
        socket.say("Shall I go ahead?");
        socket.close(1000);
        socket.hear();
    });
    for (template, wanted) in [(TEMPLATE, "unsupported"), (TEMPLATE_WITH_ID, "missed")] {
        helpdesk.add(&url, &["--body-template", template]).exits(0);
        helpdesk
            .gate(&["--case=c_asks"])
            .passes_but(&[("c_asks", wanted)]);
    }
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn starlette_on_the_websockets_package_with_tls() {
    let helpdesk = scripted_helpdesk();
    let script = Script::new(&helpdesk).serve();
    let tls = certificates::self_signed(&helpdesk);
    let service = starlette(sdks::python(&helpdesk, "sockets"), &script, tls);
    let at = |path| format!("wss://127.0.0.1:{}/{path}", service.port);
    let options = ["--body-template", TEMPLATE, "--ca-file", "own.pem"];
    helpdesk
        .add(&at("socket"), &options[..2])
        .refuses(&["wss://", "--ca-file"]);
    helpdesk
        .add(&at("none"), &options)
        .refuses(&["403", "correct the path"]);
    works_and_is_caught(&helpdesk, &at("socket"), &options);
}
