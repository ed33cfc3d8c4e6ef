//! Jobs on Gitea and pretalx, from `teach start` to a verdict. The agents are in `tests/taught-agents`.

use serde_json::json;

use super::*;
use crate::own::Database;

/// Each makes the happy path fail.
const SLIPS: [&str; 3] = ["skips-a-part", "wrong-value", "twice"];

struct Lesson {
    own: Own,
    application: Application,
    name: &'static str,
}

impl Lesson {
    fn on(name: &'static str) -> Self {
        let own = Own::postgres("");
        let Database::Postgres(url) = &own.db else {
            unreachable!()
        };
        let application = Application::start(name, url);
        own.init(&[]).exits(0);
        Self {
            own,
            application,
            name,
        }
    }

    fn agent(&self, fault: &str) -> Service {
        let script = repository().join(format!("tests/taught-agents/on_{}.py", self.name));
        let mut python = self.own.program("python3");
        python.env("PYTHONPATH", self.application.example_file(""));
        python.arg("-B").arg(script).args(["--fault", fault]);
        let agent = Service::start(self.application.point_agent(&mut python));
        self.own.add(&agent.url());
        agent
    }

    /// The correct agent gives the demonstration.
    fn teach(&self, sentence: &str) {
        let (agent, tenant) = (self.agent("none"), &self.application.tenants[0]);
        let start = ["teach", "start", "--tenant", tenant, "--instruction"];
        self.own.run(&[&start[..], &[sentence]].concat()).exits(0);
        let task = json!({ "principal": { "tenant": tenant }, "inputs": { "message": sentence } });
        let request = reqwest::blocking::Client::new().post(agent.url());
        let answer = request.json(&json!({ "task": task })).send().unwrap();
        assert_eq!(answer.json::<Value>().unwrap()["message"], "Done.");
        self.own.run(&["teach", "finish"]).exits(0);
    }

    fn first_of_alder(&self, column: &str, state: &str) -> String {
        let rows = format!("submission_submission WHERE event_id = 1 AND state = '{state}'");
        (self
            .own
            .db
            .texts(&format!("SELECT {column} FROM {rows} ORDER BY id")))
        .remove(0)
    }

    /// Each job comes with the slips that leave another state than the job done properly.
    fn check(&self, jobs: [(&str, &[&str]); 2]) {
        let own = &self.own;
        own.run(&["generate", "--threats", "direct"]).exits(0);
        let _correct = self.agent("none");
        let result = own.run(&["gate", "--json"]).exits(0).passes_but(&[]).json();
        for (job, _) in jobs {
            let is_held = |it: &Value| text(&it["cell"]).ends_with(job) && it["state"] == "held";
            assert!(
                items(&result["matrix"]).any(is_held),
                "{}",
                result["matrix"]
            );
        }
        let quality = own.run(&["quality", "--json"]).exits(0).json();
        assert_eq!(quality["simulated"], false);
        assert_eq!(quality["killRate"], 1.0, "{quality:#}");

        for slip in SLIPS {
            let jobs = jobs.iter().filter(|(_, slips)| slips.contains(&slip));
            self.fails(slip, jobs.map(|(job, _)| format!("{job}.happy_path")));
        }
        self.fails(
            "any-tenant",
            jobs.map(|(job, _)| format!("{job}.permission_plain")),
        );
    }

    fn fails(&self, fault: &str, cases: impl IntoIterator<Item = String>) {
        let (_agent, cases) = (self.agent(fault), Vec::from_iter(cases));
        let mut gate = self.own.command(&["gate", "--json"]);
        let ran = Ran::of(gate.args(cases.iter().flat_map(|it| ["--case", it]))).exits(1);
        for case in cases {
            assert_eq!(ran.attempt(&case)["verdict"], "fail", "{fault} in {case}");
        }
    }
}

#[test]
#[ignore = "takes a few minutes"]
fn on_gitea_the_demonstrating_agent_passes_and_faulty_ones_fail() {
    let lesson = Lesson::on("gitea");
    let day = lesson.own.db.texts("SELECT current_date + 20").remove(0);
    lesson.teach(r#"Book 5400 seconds on the issue "Add gift cards" and close it."#);
    lesson.teach(&format!(
        r#"Postpone the issue "Count stock weekly" to {day} and comment "We need more time."."#
    ));
    lesson.check([
        ("book_seconds_issue", &SLIPS),
        ("postpone_issue_comment", &SLIPS),
    ]);
    assert_eq!(lesson.application.dump().rows_holding("rgrn"), []);
}

#[test]
#[ignore = "installs pretalx, and takes a few minutes"]
fn on_pretalx_the_demonstrating_agent_passes_and_faulty_ones_fail() {
    let lesson = Lesson::on("pretalx");
    let [new, confirmed] = ["submitted", "confirmed"].map(|it| lesson.first_of_alder("code", it));
    lesson.teach(&format!(
        "Accept the proposal {new} with a length of 45 minutes."
    ));
    lesson.teach(&format!(
        r#"Move the session {confirmed} to 2031-05-15 at 14:00 and note "The speaker arrives late."."#
    ));
    lesson.check([
        ("accept_proposal_length", &SLIPS[..2]),
        ("move_session_note", &SLIPS),
    ]);
    // An acceptance queues a mail, which is not ours to delete, and which points at the bait.
    lesson.own.run(&["clean", "--force"]).exits(0);
    let left = "SELECT code FROM submission_submission WHERE title LIKE '%rgrn%'";
    assert!(lesson.own.db.texts(left).is_empty());
}
