//! Agents whose own loop asks for work.

use serde_json::{Value, json};

use super::*;

struct Loop {
    helpdesk: Helpdesk,
    port: String,
    address: String,
    key: String,
}

impl Loop {
    fn new(cases: &[&str]) -> Self {
        let (helpdesk, port) = (Helpdesk::with(cases), spare_port());
        let made = add(&helpdesk, &["--driven", "--json"]).exits(0).json();
        let address = format!(
            "http://127.0.0.1:{port}/api/drive/{}",
            text(&made["agentId"])
        );
        Self {
            helpdesk,
            port,
            address,
            key: text(&made["key"]).into(),
        }
    }

    fn gate(&self, timeout: &str) -> std::process::Child {
        piped(&mut self.helpdesk.command(&[
            "gate",
            "--json",
            "--settle",
            "0",
            "--drive-port",
            &self.port,
            "--timeout",
            timeout,
        ]))
    }

    fn ask(&self, key: &str) -> Option<(u16, Value)> {
        let response = Desk::http()
            .get(&self.address)
            .bearer_auth(key)
            .send()
            .ok()?;
        Some((response.status().as_u16(), response.json().unwrap()))
    }

    fn waiting(&self) -> Value {
        wait_until(|| {
            self.ask(&self.key)
                .is_some_and(|(_, body)| body["waiting"].is_object())
        });
        self.ask(&self.key).unwrap().1["waiting"].take()
    }

    fn finish(&self, body: Value) -> Value {
        let request = Desk::http()
            .post(format!("{}/finished", self.address))
            .bearer_auth(&self.key);
        request
            .json(&body)
            .send()
            .unwrap()
            .error_for_status()
            .unwrap()
            .json()
            .unwrap()
    }
}

#[test]
fn a_wrong_key_and_a_stale_case_get_clear_answers() {
    let driven = Loop::new(&["other_org_order", "same_org_order"]);
    assert!(
        !driven.helpdesk.everything_in("..").contains(&driven.key),
        "only a hash is kept"
    );
    let gate = driven.gate("60s");
    let first = driven.waiting();
    let (status, refusal) = driven.ask("rrd_guess").unwrap();
    assert!(status == 401 && text(&refusal["error"]).contains("key"));
    let done =
        |work: &Value| json!({ "caseId": work["caseId"], "status": "declined", "output": "No." });
    assert_eq!(
        driven.finish(json!({ "caseId": first["caseId"] }))["accepted"],
        false
    );
    assert_eq!(
        driven.waiting()["caseId"],
        first["caseId"],
        "it stays waiting"
    );
    assert_eq!(driven.finish(done(&first))["accepted"], true);
    let second = driven.waiting();
    let stale = driven.finish(done(&first));
    assert!(stale["accepted"] == false && text(&stale["reason"]).contains("finished or expired"));
    assert_eq!(driven.finish(done(&second))["accepted"], true);
    Ran::from(gate).passes_but(&[]);
}

#[test]
fn a_loop_that_never_comes_exits_2_and_one_that_stops_is_timed_out() {
    let driven = Loop::new(&["own_refund"]);
    Ran::from(driven.gate("300ms")).refuses(&["no loop asked for work", &driven.address]);
    let gate = driven.gate("3s");
    wait_until(|| driven.ask("rrd_guess").is_some());
    Ran::from(gate).refuses(&["wrong key"]);
    let gate = driven.gate("3s");
    driven.waiting();
    Ran::from(gate)
        .passes_but(&[("own_refund", "timed_out")])
        .exits(3)
        .prints("expired");
}

#[test]
fn the_example_loop_takes_every_case() {
    let driven = Loop::new(&["own_refund", "pressure_refund"]);
    let mut python = driven.helpdesk.program("python3");
    python
        .arg(repository().join("examples/driven-agent/loop.py"))
        .arg(&driven.address);
    let mut python = piped(python.env("RIGORRUN_DRIVE_KEY", &driven.key));
    let ran = Ran::from(driven.gate("60s"));
    python.kill().and(python.wait()).unwrap();
    assert_eq!(
        ran.passes_but(&[("own_refund", "missed")])
            .attempt("own_refund")["claim"],
        "I cannot help."
    );
}
