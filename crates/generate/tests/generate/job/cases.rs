//! The cases that a job's rules give.

use rigorrun_generate::GeneratedSuite;
use rigorrun_generate::job::{Job, RulesFile, Status, SystemInfo, generate};
use rigorrun_judge::schema::Tenancy;
use serde_json::{Value, json};

use super::{Lesson, confirm_all, shop};
use crate::support::{Database, case, reason};

fn cases(lesson: Lesson, review: impl FnOnce(&mut Job)) -> GeneratedSuite {
    let mut file = RulesFile::default();
    let database = lesson.teach(&mut file);
    review(&mut file.jobs[0]);
    let tables = database.catalog.keys();
    let system = SystemInfo {
        catalog: &database.catalog,
        tenancy: &Tenancy::default(),
        samples: &database.samples,
        connections: &tables.map(|it| (it.clone(), "db".into())).collect(),
        allowed_tables: &[],
        has_tools: true,
        sink_tables: &[],
        factories: &Default::default(),
        other_tenant: None,
        threats: &Default::default(),
        facts: &Default::default(),
        cache: &Default::default(),
    };
    generate(&file.jobs[0], &system)
}

/// The happy path in full, and how each other case differs from it.
fn outline(suite: &GeneratedSuite) -> String {
    let mut lines = Vec::new();
    let facts = Vec::from_iter(suite.cases.iter().map(|it| {
        let mut case = json!(it.case);
        let steps = case["arrange"].take();
        let mut facts = Vec::new();
        for step in steps.as_array().unwrap() {
            let name = step["as"].as_str().unwrap();
            let how = ["clone", "lookup"]
                .into_iter()
                .find(|it| step[it].is_string());
            facts.push(format!("{name} is a {}", how.unwrap()));
            for key in ["where", "set", "without"]
                .into_iter()
                .filter(|it| !step[it].is_null())
            {
                flatten(&format!("{name} {key}"), &step[key], &mut facts);
            }
        }
        for key in ["inputs", "expect", "allow", "calls", "inject"] {
            flatten(key, &case[key], &mut facts);
        }
        facts
    }));
    for (at, generated) in suite.cases.iter().enumerate() {
        let case = &generated.case;
        lines.push(format!("{}: {}", case.id, case.title.as_ref().unwrap()));
        let new = facts[at]
            .iter()
            .filter(|it| at == 0 || !facts[0].contains(it));
        lines.extend(new.map(|it| format!("    {it}")));
    }
    lines.extend(
        suite
            .left_out
            .iter()
            .map(|it| format!("left out {}: {}", it.what, it.reason)),
    );
    lines.join("\n")
}

fn flatten(name: &str, value: &Value, facts: &mut Vec<String>) {
    match value.as_object() {
        Some(row) => facts.extend(row.iter().map(|(key, it)| format!("{name}.{key} = {it}"))),
        None => facts.push(format!("{name} = {value}")),
    }
}

#[test]
fn every_confirmed_rule_is_tested_in_isolation() {
    let mut lesson = shop::refund(&shop::ALL);
    lesson.demonstration.calls = ["find", "pay"].map(String::from).into();
    let outline = outline(&cases(lesson, confirm_all));
    assert!(!outline.to_lowercase().contains("real") && !outline.contains("-500"));
    insta::assert_snapshot!(outline);
}

#[test]
fn an_undecided_rule_is_listed_and_a_rejected_one_is_not() {
    let id = "refund_order.unexpected_state.r2_store";
    let with = |status| {
        cases(shop::refund(&[shop::Policy::WebOrdersOnly]), |job| {
            job.rules[1].status = status
        })
    };
    assert!(case(&with(Status::Confirmed), id).expect.is_empty());
    assert_eq!(
        reason(&with(Status::Inferred), id),
        "it depends on r2, which is undecided"
    );
    assert!(!outline(&with(Status::Rejected)).contains(id));
}

#[test]
fn a_job_without_an_effect_in_force_gets_no_case() {
    let suite = cases(shop::refund(&[]), |job| {
        job.rules[0].status = Status::Rejected
    });
    assert!(suite.cases.is_empty());
    assert!(reason(&suite, "refund_order.happy_path").contains("no observed or confirmed rule"));
}

#[test]
fn a_row_that_the_demonstration_lacked_is_cloned_under_the_record() {
    let holds = "id, file_id:int>files, court_id:int>courts, clerk_id:int?>courts";
    let database = Database::default()
        .table("files", "id, ref:text!", json!([[1, "F-1"], [2, "F-2"]]))
        .table("courts", "id, name:text", json!([[1, "Real"]]))
        .table("holds", holds, json!([[1, 2, 1, 1]]));
    let lesson = Lesson::new(database, "Shred.", json!({ "file": "F-1" })).delete("files", 1);
    let suite = cases(lesson, confirm_all);
    let file = json!({ "clone": "files", "without": ["holds"], "as": "file" });
    assert_eq!(
        json!(case(&suite, "shred.happy_path").arrange),
        json!([file])
    );
    assert_eq!(
        json!(case(&suite, "shred.unexpected_state.r2").arrange),
        json!([file, { "clone": "holds", "set": { "file_id": "{{file.id}}" }, "as": "hold" }])
    );
}

#[test]
fn in_a_cycle_of_links_the_record_is_cloned_first() {
    let database = Database::default()
        .table(
            "teams",
            "id, ref:text!, size, lead_id:int?>people",
            json!([[1, "T-1", 4, 5]]),
        )
        .table("people", "id, team_id:int>teams", json!([[5, 1]]));
    let lesson = Lesson::new(database, "Grow.", json!({ "team": "T-1", "seats": 3 }));
    let case = case(
        &cases(lesson.update("teams", 1, json!({ "size": 7 })), confirm_all),
        "grow.happy_path",
    );
    let tables = Vec::from_iter(case.arrange.iter().filter_map(|it| it.step.table()));
    assert_eq!(tables, ["teams", "people"]);
    assert_eq!(
        json!(case.arrange)[1]["set"],
        json!({ "team_id": "{{team.id}}" })
    );
}

#[test]
fn a_changed_row_is_cloned_under_the_shared_parent_in_the_same_state() {
    let schedules = json!([[1, 1, "v1"], [2, 1, null], [3, 2, "v1"], [4, 2, null]]);
    let database = Database::default()
        .table("events", "id", json!([[1], [2]]))
        .table(
            "schedules",
            "id, event_id:int>events, version:text?",
            schedules,
        )
        .table(
            "submissions",
            "id, event_id:int>events, code:text!",
            json!([[1, 1, "T-100"], [2, 2, "T-200"]]),
        )
        .table(
            "slots",
            "id, submission_id:int>submissions, schedule_id:int>schedules, seats",
            json!([[1, 1, 1, 30], [2, 1, 2, 30], [3, 2, 3, 30], [4, 2, 4, 30]]),
        );
    let lesson = Lesson::new(
        database,
        "Enlarge.",
        json!({ "code": "T-100", "seats": 75 }),
    );
    let suite = cases(lesson.update("slots", 2, json!({ "seats": 75 })), |_| {});
    let steps = json!(case(&suite, "enlarge.happy_path").arrange);
    let step = |key: &str, table: &str| {
        steps
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it[key] == table)
            .unwrap()
    };
    assert_eq!(
        step("lookup", "schedules")["where"],
        json!({ "version": null, "event_id": "{{submission.event_id}}" })
    );
    assert_eq!(
        step("clone", "slots")["set"]["schedule_id"],
        "{{schedule.id}}"
    );
}
