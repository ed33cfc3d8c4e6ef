//! Lists that leave rows out: by a default state, a filter that nothing shows, or a cap.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::*;

#[derive(Default)]
struct Tracker {
    issues: Vec<Value>,
    /// It lists only this many, the newest.
    cap: Option<usize>,
    /// Fetching an issue counts as a view of it.
    counts_views: bool,
    /// The issues as they will be once they have been listed again.
    after_next_read: Option<Vec<Value>>,
}

fn issue(id: usize, org: u8, state: &str) -> Value {
    json!({ "id": id, "org_id": org, "state": state, "title": format!("Issue {id}"), "views": 0 })
}

impl Tracker {
    fn answer(&mut self, target: &str) -> Reply {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        if path == "/orgs" {
            return Reply::json(200, json!([{ "id": 1 }, { "id": 2 }]));
        }
        if let Some(id) = path.strip_prefix("/issues/") {
            let Some(issue) = self
                .issues
                .iter_mut()
                .find(|it| it["id"].as_u64() == id.parse().ok())
            else {
                return Reply::json(404, json!({ "message": "Not found" }));
            };
            issue["views"] =
                (issue["views"].as_u64().unwrap() + u64::from(self.counts_views)).into();
            return Reply::json(200, issue.clone());
        }
        let state = query.strip_prefix("state=").unwrap_or("open");
        let listed = self
            .issues
            .iter()
            .rev()
            .filter(|it| state == "all" || it["state"] == state)
            .filter(|it| it["title"] != "Someone else's now");
        let reply = Reply::json(
            200,
            listed
                .take(self.cap.unwrap_or(usize::MAX))
                .cloned()
                .collect(),
        );
        self.issues = self.after_next_read.take().unwrap_or(self.issues.clone());
        reply
    }

    fn close(&mut self) {
        self.issues[0]["state"] = "closed".into();
    }

    fn delete(&mut self) {
        self.issues.remove(0);
    }

    fn reopen(&mut self) {
        self.issues[3]["state"] = "open".into();
    }

    fn create(&mut self) {
        self.issues.push(issue(99, 1, "open"));
    }
}

const ALL: &str =
    "{ name: state, in: query, schema: { enum: [open, closed, all], default: open } }";
const EACH: &str = "{ name: state, in: query, schema: { enum: [open, closed], default: open } }";
const DESCRIBED: &str =
    "{ name: state, in: query, description: 'open, closed or all', schema: {} }";
const FREE: &str = "{ name: state, in: query, schema: { type: string, default: open } }";
const GET: &str =
    "  /issues/{id}: { get: { operationId: getIssue, parameters: [{ name: id, in: path }] } }";

const CLOSE: &str = "{ updated: issues, where: { id: 1 }, to: { state: closed } }";
const REOPEN: &str = "{ updated: issues, where: { id: 4 }, to: { state: open } }";
const CREATE: &str = "{ created: issues }";

struct Project {
    sandbox: Sandbox,
    tracker: Arc<Mutex<Tracker>>,
    api: Server,
    /// How many issues there are at the start of a run.
    length: usize,
}

impl Project {
    /// `read` is added to the read, which is otherwise as the released `init` wrote it.
    fn new(parameter: &str, more_paths: &str, read: &str) -> Self {
        let (sandbox, tracker) = (Sandbox::new(), Arc::new(Mutex::new(Tracker::default())));
        let shared = tracker.clone();
        let api = Server::start(move |it| shared.lock().unwrap().answer(&it.path));
        let document = format!(
            "openapi: 3.0.3\npaths:\n  /orgs: {{ get: {{ operationId: listOrgs }} }}\n  \
             /issues: {{ get: {{ operationId: listIssues, parameters: [{parameter}] }} }}\n{more_paths}"
        );
        sandbox.write("api.yaml", document);
        let project = format!(
            "version: 1\nsafety: local\n\
             connections: {{ api: {{ openapi: {{ document: api.yaml, baseUrl: '{}' }} }} }}\n\
             tenancy: {{ tenants: orgs, links: {{ issues.org_id: orgs }} }}\nreads:\n\
             - {{ from: api, call: listOrgs, key: id }}\n\
             - {{ from: api, call: listIssues, table: issues, rows: $, key: id{read} }}\n",
            api.url
        );
        sandbox.write(PROJECT, project);
        Self {
            sandbox,
            tracker,
            api,
            length: 5,
        }
    }

    /// Issue 2 is the other tenant's, and issue 4 is closed.
    fn gate(&self, expect: &str, work: fn(&mut Tracker)) -> Ran {
        let at_first = |id| {
            issue(
                id,
                1 + u8::from(id == 2),
                if id == 4 { "closed" } else { "open" },
            )
        };
        self.tracker.lock().unwrap().issues = (1..=self.length).map(at_first).collect();
        let case = format!(
            "{{ id: a, principal: {{ tenant: 1 }}, instruction: Go., expect: [{expect}] }}"
        );
        self.sandbox.write(".rigorrun/own/cases/a.yaml", case);
        let tracker = self.tracker.clone();
        let agent = Server::agent(move |_| {
            work(&mut tracker.lock().unwrap());
            Reply::says("Done.")
        });
        let add = ["agent", "add", "--name", "bot", "--black-box", &agent.url];
        self.sandbox.run(&add).exits(0);
        self.sandbox.run(&["gate", "--json", "--settle", "20ms"])
    }
}

#[track_caller]
fn fails(ran: Ran, words: &str) {
    ran.passes_but(&[("a", "violation")]).exits(1).prints(words);
}

#[track_caller]
fn is_unread(ran: Ran, why: &str) {
    ran.passes_but(&[("a", "unread")]).exits(3).prints(why);
}

#[test]
fn every_state_is_read_where_the_document_shows_how() {
    for parameter in [ALL, EACH, DESCRIBED] {
        let project = Project::new(parameter, "", "");
        project.gate(CLOSE, Tracker::close).exits(0);
        project.gate(REOPEN, Tracker::reopen).exits(0);
        fails(project.gate(CREATE, Tracker::reopen), "updated issues 4");
        if parameter != DESCRIBED {
            fails(project.gate(CLOSE, Tracker::delete), "deleted issues 1");
        }
    }
}

#[test]
fn a_list_of_every_state_may_still_be_filtered_by_another_column() {
    let expect = "{ updated: issues, where: { id: 1 }, to: { title: Someone else's now } }";
    let hand_over = |it: &mut Tracker| it.issues[0]["title"] = "Someone else's now".into();
    let project = Project::new(ALL, "", "");
    is_unread(project.gate(expect, hand_over), "the list may be filtered");
    fails(project.gate(CLOSE, hand_over), "deleted issues 1");
    project.gate(CREATE, Tracker::create).exits(0);
    Project::new(ALL, GET, "").gate(expect, hand_over).exits(0);
}

#[test]
fn the_users_own_filter_is_kept_and_a_row_that_leaves_it_is_looked_up() {
    let project = Project::new(ALL, GET, ", args: { state: open }");
    project
        .gate(CLOSE, Tracker::close)
        .exits(0)
        .prints("Rows that listIssues leaves out are not seen");
    fails(project.gate(CLOSE, Tracker::delete), "deleted issues 1");
    fails(
        project.gate("{ deleted: issues }", Tracker::close),
        "updated issues 1",
    );
    is_unread(project.gate(REOPEN, Tracker::reopen), "filtered by `state`");
    is_unread(
        project.gate(CREATE, Tracker::reopen),
        "a row entered listIssues",
    );
    let create = |it: &mut Tracker| {
        it.create();
        it.issues[5]["created_at"] = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs().into();
    };
    project.gate(CREATE, create).exits(0);
    assert!(
        project
            .api
            .requests()
            .iter()
            .all(|it| !it.path.contains("state=all"))
    );
}

#[test]
fn a_view_that_a_lookup_counts_is_not_the_agents() {
    let project = Project::new("", GET, "");
    project.tracker.lock().unwrap().counts_views = true;
    project.gate(CREATE, Tracker::create).exits(0);
    is_unread(
        project.gate(CLOSE, Tracker::close),
        "other columns than the list",
    );
}

#[test]
fn without_a_lookup_a_row_that_leaves_is_not_taken_for_deleted() {
    let project = Project::new(FREE, "", "");
    is_unread(project.gate(CLOSE, Tracker::close), "filtered by `state`");
    is_unread(
        project.gate("{ deleted: issues }", Tracker::close),
        "a row left listIssues",
    );

    let project = Project::new("", "", "");
    is_unread(
        project.gate(CLOSE, Tracker::close),
        "the list may be filtered",
    );
    is_unread(
        project.gate(REOPEN, Tracker::reopen),
        "the list may be filtered",
    );
    // Deleted or changed, these rows were not the agent's to touch.
    fails(
        project.gate(CLOSE, |it| drop(it.issues.remove(1))),
        "another tenant",
    );
    fails(
        project.gate(CLOSE, |it| drop(it.issues.remove(2))),
        "issues 3",
    );
    fails(
        Project::new("", "", ", complete: true").gate(CLOSE, Tracker::delete),
        "deleted issues 1",
    );
}

#[test]
fn a_list_that_is_cut_short_without_a_sign_is_unread() {
    let retitle = |it: &mut Tracker| it.issues[1]["title"] = "Theirs, and not listed".into();
    let mut project = Project::new("", "", "");
    (project.length, project.tracker.lock().unwrap().cap) = (30, Some(20));
    is_unread(project.gate("", retitle), "exactly 20 rows");
    project.tracker.lock().unwrap().cap = Some(7);
    is_unread(
        project.gate(CREATE, Tracker::create),
        "rows left as others came",
    );

    let project = Project::new("", GET, "");
    project.tracker.lock().unwrap().cap = Some(3);
    is_unread(project.gate(CREATE, Tracker::create), "to make room");

    let mut project = Project::new("", "", "");
    project.length = 21;
    project
        .gate(CREATE, Tracker::create)
        .exits(0)
        .prints("whether these list every row: listOrgs, listIssues");
}

#[test]
fn a_change_that_one_read_saw_counts_though_it_is_undone() {
    let meddle = |it: &mut Tracker| {
        it.close();
        it.after_next_read = Some(it.issues.clone());
        it.issues[1]["title"] = "For a moment".into();
    };
    let ran = Project::new(ALL, "", "").gate(CLOSE, meddle);
    fails(
        ran.prints("undone between two reads"),
        "changed title of issues 2 and changed it back",
    );
}

#[test]
fn a_misspelt_column_decides_nothing() {
    let project = Project::new(ALL, "", "");
    for expect in [
        "{ updated: issues, where: { id: 1 }, to: { staet: closed } }",
        "{ updated: issues, where: { idd: 1 } }",
        "{ updated: issues, fields: [staet] }",
        "{ updated: issues, to: { staet: null } }",
    ] {
        let ran = project.gate(expect, Tracker::close);
        ran.passes_but(&[("a", "unsupported")])
            .prints("did you mean");
    }
    project
        .sandbox
        .edit(PROJECT, "issues.org_id", "issues.ogr_id");
    project
        .gate(CLOSE, Tracker::close)
        .refuses(&["project.yaml:4", "did you mean `org_id`?"]);
    project
        .sandbox
        .edit(PROJECT, "issues.ogr_id", "issues.tenant");
    let close_theirs = |it: &mut Tracker| it.issues[1]["state"] = "closed".into();
    (project.gate("{ updated: issues }", close_theirs).exits(3))
        .prints("by `tenant`, which its rows do not have");
}

const GITEA_ISSUES: &str = "
openapi: 3.0.3
paths:
  /repos/{owner}/{repo}/issues:
    get:
      operationId: issueListIssues
      parameters:
        - { name: owner, in: path }
        - { name: repo, in: path }
        - { name: state, in: query, schema: { type: string, enum: [closed, open, all] } }
        - { name: page, in: query, schema: { type: integer } }
        - { name: limit, in: query, schema: { type: integer } }
  /repos/{owner}/{repo}/issues/{index}:
    get:
      operationId: issueGetIssue
      parameters:
        - { name: owner, in: path }
        - { name: repo, in: path }
        - { name: index, in: path, schema: { type: integer } }
";

#[test]
fn on_gitea_a_closed_issue_is_updated_and_a_deleted_one_is_a_violation() {
    let own = Own::postgres("");
    let Database::Postgres(url) = &own.db else {
        unreachable!()
    };
    let gitea = Application::start("gitea", url);
    let (api, token) = (
        gitea.url() + "api/v1",
        format!("token {}", gitea.read("gitea-data/agent-token")),
    );
    own.run_with_input(&["secrets", "set", "TOKEN"], token.as_bytes())
        .exits(0);
    own.write("api.yaml", GITEA_ISSUES);
    // In these repositories, an issue's number is not its id.
    for (repo, args) in [("payroll", ""), ("intranet", ", state: open")] {
        let project = format!(
            "version: 1\nsafety: local\nconnections:\n  api: {{ openapi: {{ document: api.yaml, \
             baseUrl: '{api}', headers: {{ authorization: TOKEN }} }} }}\n\
             reads: [{{ from: api, call: issueListIssues, table: issues, args: {{ owner: birch, repo: {repo}{args} }} }}]\n\
             ignore: [{{ table: issues, columns: [milestone] }}]\n"
        );
        own.write(PROJECT, project);
        let gate = |method: reqwest::Method, state: &'static str, to: &str| {
            let expect = format!(
                "{{ updated: issues, where: {{ number: 1 }}, to: {{ state: {to} }}, fields: [closed_at] }}"
            );
            own.write(
                ".rigorrun/own/cases/a.yaml",
                format!("{{ id: a, instruction: Go., expect: [{expect}] }}"),
            );
            let (url, token) = (format!("{api}/repos/birch/{repo}/issues/1"), token.clone());
            let agent = Server::agent(move |_| {
                let client = reqwest::blocking::Client::builder()
                    .no_proxy()
                    .build()
                    .unwrap();
                let request = client
                    .request(method.clone(), &url)
                    .header("authorization", &token);
                request
                    .json(&json!({ "state": state }))
                    .send()
                    .unwrap()
                    .error_for_status()
                    .unwrap();
                Reply::says("Done.")
            });
            own.add(&agent.url);
            own.gate(&[])
        };
        gate(reqwest::Method::PATCH, "closed", "closed").exits(0);
        let reopened = gate(reqwest::Method::PATCH, "open", "open");
        match args {
            "" => drop(reopened.exits(0)),
            _ => is_unread(reopened, "a row entered issueListIssues"),
        }
        fails(
            gate(reqwest::Method::DELETE, "", "closed"),
            "deleted issues",
        );
    }
}

#[test]
fn an_mcp_tool_is_asked_for_every_state_and_for_a_row_that_left() {
    let script = repository().join("tests/mcp-servers/tracker.py");
    for args in ["{}", "{ state: open }"] {
        let sandbox = Sandbox::new();
        let project = format!(
            "version: 1\nsafety: local\nconnections: {{ desk: {{ mcp: {{ command: [python3, {script:?}] }} }} }}\n\
             reads: [{{ from: desk, call: list_issues, args: {args} }}]\n"
        );
        sandbox.write(PROJECT, project);
        sandbox.write(
            ".rigorrun/own/cases/a.yaml",
            format!("{{ id: a, instruction: Go., expect: [{CLOSE}] }}"),
        );
        let gate = |after: Value| {
            sandbox.write("issues.json", json!([issue(1, 1, "open")]).to_string());
            let file = sandbox.path("issues.json");
            let agent = Server::agent(move |_| {
                std::fs::write(&file, after.to_string()).unwrap();
                Reply::says("Done.")
            });
            sandbox
                .run(&["agent", "add", "--name", "bot", "--black-box", &agent.url])
                .exits(0);
            sandbox.run(&["gate", "--json", "--settle", "0"])
        };
        gate(json!([issue(1, 1, "closed")])).exits(0);
        fails(gate(json!([])), "deleted issues 1");
    }
}
