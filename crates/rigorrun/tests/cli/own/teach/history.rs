//! Measures the proposed rules on Gitea, after random requests of which it refuses those that break
//! its rules. `docs/teach.md` has the figures.

use reqwest::Method;
use serde_json::json;

use super::*;
use crate::own::Database;

const ISSUES: usize = 90;
const REQUESTS: usize = 1200;
const NOT_ARCHIVED: &str = "is_archived must be false";

/// Each job with the rules that Gitea enforces on it, model-labelled. A rule is the words by which
/// a statement of it is known, in any order.
const JOBS: [(&str, &[&str]); 6] = [
    (
        "Label",
        &[
            NOT_ARCHIVED,
            "label's issue's repo_id same",
            "at most one issue_id label_id",
        ],
    ),
    (
        "Assign",
        &[
            NOT_ARCHIVED,
            "must be a row in access",
            "at most one issue_id assignee_id",
        ],
    ),
    ("Plan", &[NOT_ARCHIVED, "milestone's issue's repo_id same"]),
    (
        "React",
        &[NOT_ARCHIVED, "at most one issue_id user_id type"],
    ),
    (
        "Block",
        &[
            NOT_ARCHIVED,
            "no reverse dependency",
            "at most one issue_id dependency_id",
        ],
    ),
    (
        "Close",
        &[
            NOT_ARCHIVED,
            "no row in issue_dependency",
            "issue's is_closed must be false",
        ],
    ),
];

struct Gitea {
    own: Own,
    application: Application,
    token: String,
    chance: u64,
}

/// What one request is about.
struct Choice {
    repository: String,
    issue: String,
    other_issue: String,
    label: String,
    milestone: String,
    person: String,
}

impl Gitea {
    fn start() -> Self {
        let own = Own::postgres("");
        let Database::Postgres(url) = &own.db else {
            unreachable!()
        };
        let application = Application::start("gitea", url);
        let admin: Value = application.read("gitea-data/admin.json").parse().unwrap();
        Self {
            token: text(&admin["token"]).into(),
            own,
            application,
            chance: 1,
        }
    }

    fn send(&self, method: Method, path: &str, person: &str, body: Value) -> bool {
        let url = format!("{}api/v1/repos/{path}", self.application.url());
        let request = Desk::http().request(method, url).header("sudo", person);
        let request = request.header("authorization", format!("token {}", self.token));
        request.json(&body).send().unwrap().status().is_success()
    }

    fn any<'a, T>(&mut self, among: &'a [T]) -> &'a T {
        self.chance = self
            .chance
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        &among[(self.chance >> 33) as usize % among.len()]
    }

    fn column(&self, query: &str) -> Vec<String> {
        self.own.db.texts(&format!("SELECT {query} ORDER BY 1"))
    }

    fn request(&self, job: &str, it: &Choice) -> bool {
        let issue = format!("{}/issues/{}", it.repository, it.issue);
        let number = |text: &str| text.parse::<u64>().unwrap();
        let (owner, name) = it.repository.split_once('/').unwrap();
        let (method, path, body) = match job {
            "Label" => (
                Method::POST,
                "/labels",
                json!({ "labels": [number(&it.label)] }),
            ),
            "Assign" => (Method::PATCH, "", json!({ "assignees": [it.person] })),
            "Plan" => (
                Method::PATCH,
                "",
                json!({ "milestone": number(&it.milestone) }),
            ),
            "React" => {
                let body = json!({ "content": "heart" });
                return self.send(Method::POST, &(issue + "/reactions"), &it.person, body);
            }
            "Block" => {
                let blocker =
                    json!({ "owner": owner, "repo": name, "index": number(&it.other_issue) });
                (Method::POST, "/dependencies", blocker)
            }
            _ => (Method::PATCH, "", json!({ "state": "closed" })),
        };
        self.send(method, &(issue + path), "support-agent", body)
    }

    fn open_issue(&self, repository: &str, title: &str) {
        assert!(self.send(
            Method::POST,
            &format!("{repository}/issues"),
            "support-agent",
            json!({ "title": title })
        ));
    }

    /// Returns a repository of the first tenant that is not archived.
    fn make_history(&mut self) -> String {
        let repositories = self.column("owner_name || '/' || name FROM repository");
        for count in 0..ISSUES {
            self.open_issue(
                &repositories[count % repositories.len()],
                &format!("Report {count}"),
            );
        }
        let archived = repositories.last().unwrap();
        assert!(self.send(
            Method::PATCH,
            archived,
            "operator",
            json!({ "archived": true })
        ));
        let numbers = self.column("DISTINCT index FROM issue");
        let [labels, milestones] =
            ["label", "milestone"].map(|it| self.column(&format!("id FROM {it}")));
        let people = self.column("name FROM \"user\" WHERE type = 0 AND NOT is_admin");
        for _ in 0..REQUESTS {
            let choice = Choice {
                repository: self.any(&repositories).clone(),
                issue: self.any(&numbers).clone(),
                other_issue: self.any(&numbers).clone(),
                label: self.any(&labels).clone(),
                milestone: self.any(&milestones).clone(),
                person: self.any(&people).clone(),
            };
            let jobs = [
                "Label", "Label", "Label", "Assign", "Assign", "Plan", "Plan", "React", "React",
                "React", "Block", "Close",
            ];
            let job = self.any(&jobs);
            self.request(job, &choice);
        }
        repositories[0].clone()
    }

    /// On a new issue.
    fn teach(&self, job: &str, repository: &str) {
        for title in [format!("{job} this"), format!("{job} that")] {
            self.open_issue(repository, &title);
        }
        let first = |query: &str| self.column(query).remove(0);
        let of_issue = |column: &str, word: &str| {
            first(&format!("{column} FROM issue WHERE name = '{job} {word}'"))
        };
        let in_repository = format!("WHERE repo_id = {}", of_issue("repo_id", "this"));
        let choice = Choice {
            repository: repository.into(),
            issue: of_issue("index", "this"),
            other_issue: of_issue("index", "that"),
            label: first(&format!("id FROM label {in_repository}")),
            milestone: first(&format!("id FROM milestone {in_repository}")),
            person: "alder-helpdesk".into(),
        };
        let other = match job {
            "Label" => Some(format!("--input=label_id={}", choice.label)),
            "Assign" | "React" => Some(format!("--input=person={}", choice.person)),
            "Plan" => Some(format!("--input=milestone_id={}", choice.milestone)),
            "Block" => Some(format!("--input=blocker={job} that")),
            _ => None,
        };
        let mut start = self.own.command(&["teach", "start", "--instruction", job]);
        Ran::of(start.arg(format!("--input=issue={job} this")).args(other)).exits(0);
        assert!(self.request(job, &choice), "{job}");
        println!("{}", self.own.run(&["teach", "finish"]).exits(0).out);
    }
}

#[test]
#[ignore = "takes a few minutes"]
fn the_rules_proposed_from_giteas_history_are_as_good_as_the_docs_say() {
    let mut gitea = Gitea::start();
    let taught_in = gitea.make_history();
    gitea.own.init(&[]).exits(0);
    let (mut proposed, mut right, mut found) = (0, 0, 0);
    for (job, enforced) in JOBS {
        gitea.teach(job, &taught_in);
        let mut rules = rules(&gitea.own);
        rules.retain(|it| it["job"] == job.to_lowercase() && it["kind"] == "policy");
        let statements = rules.iter().map(|it| text(&it["statement"]));
        let statements = Vec::from_iter(statements.filter(|it| !it.starts_with("Each time")));
        let states = |statement: &str, rule: &str| rule.split(' ').all(|it| statement.contains(it));
        proposed += statements.len();
        right += statements
            .iter()
            .filter(|it| enforced.iter().any(|rule| states(it, rule)))
            .count();
        found += enforced
            .iter()
            .filter(|rule| statements.iter().any(|it| states(it, rule)))
            .count();
    }
    let enforced: usize = JOBS.iter().map(|(_, it)| it.len()).sum();
    let figures = format!("| Gitea, six jobs | {right} of {proposed} | {found} of {enforced} |");
    let docs = std::fs::read_to_string(repository().join("docs/teach.md")).unwrap();
    assert!(docs.contains(&figures), "{figures}");
}
