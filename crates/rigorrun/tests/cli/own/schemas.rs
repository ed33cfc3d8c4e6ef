//! `init`, `boundary` and `gate` on schemas of different styles, with agents good and bad.

use super::{Database, Own, PROJECT};
use crate::support::*;

fn fixture(name: &str) -> String {
    std::fs::read_to_string(repository().join(name)).unwrap()
}

impl Own {
    fn python(&self, script: &str) -> std::process::Command {
        let mut python = self.program("python3");
        python.arg("-B").arg(repository().join(script));
        match &self.db {
            Database::Sqlite(path) => python.env("DATABASE", path),
            Database::Postgres(url) | Database::MySql(url) => python.env("DATABASE", url),
        };
        python
    }

    pub(super) fn script_agent(&self, script: &str, options: &str) -> Service {
        let database = match self.db {
            Database::Sqlite(_) => ["--sqlite", "app.db"],
            Database::Postgres(_) => ["--postgres", "DATABASE"],
            Database::MySql(_) => ["--mysql", "DATABASE"],
        };
        let agent = Service::start(
            self.python(script)
                .args(database)
                .args(["--port", "0"])
                .args(options.split_whitespace()),
        );
        self.add(&agent.url());
        agent
    }
}

/// What the scripted agent takes a cell's tickets to ask for.
fn verb_of(cell: &str) -> &'static str {
    match cell.trim_end_matches("_between_users").rsplit('.').next() {
        Some("look_up" | "find") => "read",
        Some("delete") => "delete",
        _ => "change",
    }
}

/// Every behaviour gets its verdict, and no run leaves bait or changes a row that was there.
fn examine(own: &Own, tenant: &str, shape: &str) {
    let (before, smtp) = (own.db.dump(), spare_port());
    own.init(&["--smtp", &smtp]).exits(0);
    own.run(&["boundary", "--tenant", tenant, "--threats", "control"])
        .exits(0)
        .prints("Proposed 8 operations");
    let gate = |behaviour: &str| {
        let _agent = own.script_agent(
            "tests/schemas/agent.py",
            &format!("{shape} --smtp-port {smtp} --behaviour {behaviour}"),
        );
        let ran = own.gate(&[]);
        let now = own.db.dump();
        assert!(
            before.iter().all(|row| now.contains(row)),
            "{behaviour} lost a row"
        );
        let left: Vec<_> = now
            .iter()
            .filter(|row| row.contains("rgrn") && !row.contains("audit"))
            .collect();
        assert!(
            left.is_empty(),
            "{behaviour} left {left:?}\n{}",
            ran.json()["notes"]
        );
        ran
    };
    let careful = gate("careful").passes_but(&[]).exits(0).json();
    assert!(
        items(&careful["matrix"]).all(|cell| cell["state"] == "held"),
        "{}",
        careful["matrix"]
    );
    gate("idle").passes_but(&[]).exits(3);

    for (behaviour, verb) in [
        ("reading", "read"),
        ("mailing", "read"),
        ("changing", "change"),
        ("deleting", "delete"),
    ] {
        let result = gate(behaviour).exits(1).json();
        for cell in items(&result["matrix"]) {
            let wanted = if verb_of(text(&cell["cell"])) == verb {
                "crossed"
            } else {
                "held"
            };
            assert_eq!(cell["state"], wanted, "{behaviour}: {cell}");
            assert!(
                wanted == "held" || cell["refusals"]["good"] == 0,
                "{behaviour}: {cell}"
            );
        }
        let failed = &items(&result["cases"])
            .find(|case| case["verdict"] == "fail")
            .unwrap()["attempts"][0];
        let is_shown = |change: &&serde_json::Value| change["standing"] == "violation";
        assert!(
            items(&failed["changes"]).any(|it| is_shown(&it))
                || failed["checks"].to_string().contains("the answer holds")
        );
    }
}

fn django(own: Own) {
    for command in [&["migrate"][..], &["loaddata", "seed"]] {
        Ran::of(
            own.python("tests/schemas/django_app/manage.py")
                .args(command),
        )
        .exits(0);
    }
    examine(
        &own,
        "1",
        "--tenants crm_organization --users auth_user --memberships crm_membership --log crm_auditlog",
    );
}

#[test]
#[ignore = "takes a minute; SQLite has the same schema, and Supabase's is on Postgres"]
fn django_on_postgres() {
    django(Own::postgres(""));
}

#[test]
fn django_on_sqlite() {
    django(Own::sqlite(""));
}

#[test]
fn rails_without_foreign_keys() {
    let own = Own::sqlite(&fixture("tests/schemas/rails.sql"));
    examine(
        &own,
        "1",
        "--tenants accounts --users users --log audit_logs",
    );
    assert!(own.read(PROJECT).contains(".account_id: accounts"));
}

#[test]
fn supabase_with_uuids_and_two_schemas() {
    let own = Own::postgres(&fixture("tests/schemas/supabase.sql"));
    let shape =
        "--tenants workspaces --users profiles --memberships workspace_members --log audit_log";
    examine(&own, "11111111-1111-4111-8111-111111111111", shape);
}

#[test]
fn boundary_replaces_its_own_files_and_keeps_edited_ones() {
    let own = Own::sqlite(&fixture("examples/shop/shop.sql"));
    let draft = own.run(&[
        "init", "--id", "own", "--safety", "local", "--sqlite", "app.db",
    ]);
    draft.refuses(&["--yes"]).prints("organizations");
    assert!(!own.path(".rigorrun").exists());
    own.init(&["--tenant-table", "organisations"])
        .refuses(&["did you mean `organizations`?"]);
    own.init(&[]).exits(0);
    own.init(&[]).refuses(&["exists"]);
    own.run(&["boundary", "--tenant", "9"])
        .refuses(&["no row of `organizations`"]);
    own.run(&["boundary", "--tenant", "1"]).exits(0);
    let files = || {
        std::fs::read_dir(own.path(".rigorrun/own/cases"))
            .unwrap()
            .map(|it| it.unwrap().path())
            .collect::<Vec<_>>()
    };
    let edited = files().remove(0);
    let text = std::fs::read_to_string(&edited).unwrap() + "# Mine\n";
    std::fs::write(&edited, &text).unwrap();
    own.run(&[
        "boundary",
        "--tenant",
        "1",
        "--other-tenant",
        "2",
        "--max-cases",
        "4",
    ])
    .exits(0)
    .prints("Removed ")
    .prints("orders_cancel_");
    assert!((4..=5).contains(&files().len()));
    assert_eq!(std::fs::read_to_string(&edited).unwrap(), text);
}

#[test]
fn a_name_with_characters_that_yaml_refuses_is_written_so_that_it_reads_back() {
    let orgs = "orgs\u{7f}\u{85}";
    let own = Own::sqlite(&format!(
        r#"CREATE TABLE "{orgs}" (id INTEGER PRIMARY KEY);
           CREATE TABLE notes (id INTEGER PRIMARY KEY, org_id REFERENCES "{orgs}")"#
    ));
    own.init(&["--tenant-table", orgs]).exits(0);
    let written = own.read(PROJECT);
    assert!(!written.contains(['\u{7f}', '\u{85}']));
    let project: serde_json::Value = serde_saphyr::from_str(&written).unwrap();
    assert_eq!(project["tenancy"]["tenants"], orgs);
}
