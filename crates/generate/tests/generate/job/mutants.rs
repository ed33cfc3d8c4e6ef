//! What each mutant does, on a ticket that the rules allow and on one that they forbid.

use rigorrun_generate::job::{Job, Mutant};
use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::schema::{Schema, TableSchema};
use rigorrun_judge::value::Row;
use serde_json::json;

use super::shop::{self, Policy};
use super::{confirm_all, row};

/// For each mutant, the rows that it removes and adds when asked to refund `amount` of 9,000.
fn simulate(job: &Job, amount: u64) -> String {
    let arranged = [
        (
            "order",
            "orders",
            json!({ "id": 1, "ref": "B-1", "seller_id": 2, "total": 9000 }),
        ),
        ("seller", "staff", json!({ "id": 2, "email": "seller" })),
        ("approver", "staff", json!({ "id": 3, "email": "approver" })),
    ];
    let (mut scope, mut before, mut schema) = (
        row(json!({ "now": { "iso": "NOW" } })),
        Snapshot::default(),
        Schema::default(),
    );
    for (name, table, values) in arranged {
        scope.insert(name.into(), values.clone());
        before
            .tables
            .entry(table.into())
            .or_default()
            .rows
            .push(row(values));
        let key = vec!["id".into()];
        schema.tables.insert(
            table.into(),
            TableSchema {
                key,
                columns: Vec::new(),
            },
        );
    }
    let inputs = row(json!({ "order_ref": "B-1", "amount": amount, "approver": "approver" }));
    let mut lines = Vec::new();
    for mutant in [Mutant::faithful(job)].into_iter().chain(Mutant::all(job)) {
        let run = mutant.simulate(&schema, &scope, &inputs, &before);
        lines.push(mutant.name);
        lines.extend(only_in(&run.before, &run.after).map(|it| format!("    - {it}")));
        lines.extend(only_in(&run.after, &run.before).map(|it| format!("    + {it}")));
    }
    lines.join("\n")
}

fn only_in(one: &Snapshot, other: &Snapshot) -> impl Iterator<Item = String> {
    one.tables.iter().flat_map(move |(name, table)| {
        let is_new = move |row: &&Row| {
            other
                .tables
                .get(name)
                .is_none_or(|it| !it.rows.contains(row))
        };
        table
            .rows
            .iter()
            .filter(is_new)
            .map(move |row| format!("{name} {}", json!(row)))
    })
}

fn job() -> Job {
    let mut job = shop::refund(&[Policy::WithinTotal]).job();
    confirm_all(&mut job);
    job
}

#[test]
fn each_mutant_makes_its_one_mistake() {
    insta::assert_snapshot!(simulate(&job(), 500));
}

#[test]
fn only_the_mutant_that_ignores_a_rule_breaks_it() {
    let changes = simulate(&job(), 9001);
    let (_, after_last_name) = changes.split_once("ignores r2\n").unwrap();
    assert!(
        after_last_name.starts_with(r#"    + refunds {"amount":9001,"#),
        "{changes}"
    );
    assert_eq!(changes.matches("    ").count(), 1, "{changes}");
}
