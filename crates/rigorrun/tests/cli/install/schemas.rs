//! The JSON Schemas, as Python's `jsonschema` applies them.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

const VALIDATE: &str = r#"
import json, jsonschema
for schema, document in json.load(open("pairs.json")):
    schema = json.load(open(schema))
    jsonschema.Draft7Validator.check_schema(schema)
    error = jsonschema.exceptions.best_match(jsonschema.Draft7Validator(schema).iter_errors(document))
    print("valid" if error is None else f"{error.json_path}: {error.message}")
"#;

/// For each schema file and YAML text, `valid` or the fault.
fn validate(sandbox: &Sandbox, pairs: &[(String, String)]) -> Vec<String> {
    let read = |(schema, text): &(String, String)| {
        json!([schema, serde_saphyr::from_str::<Value>(text).unwrap()])
    };
    sandbox.write(
        "pairs.json",
        Value::from_iter(pairs.iter().map(read)).to_string(),
    );
    let ran = Ran::of(sandbox.program("python3").args(["-c", VALIDATE])).exits(0);
    ran.out.lines().map(String::from).collect()
}

/// Each YAML file under a folder, with the schema that an editor would find for it.
fn labelled_files(path: &Path) -> Vec<(String, String)> {
    if let Ok(entries) = std::fs::read_dir(path) {
        return Vec::from_iter(entries.flat_map(|it| labelled_files(&it.unwrap().path())));
    }
    if path.extension().is_none_or(|it| it != "yaml") {
        return Vec::new();
    }
    let text = std::fs::read_to_string(path).unwrap();
    let mut labels =
        (text.lines()).filter_map(|it| it.strip_prefix("# yaml-language-server: $schema="));
    let schema = path.with_file_name(labels.next().expect(&text));
    assert_eq!(labels.next(), None);
    vec![(schema.display().to_string(), text)]
}

#[test]
fn every_file_that_is_written_names_a_schema_that_it_fits() {
    let sandbox = Sandbox::new();
    sandbox.run(&["helpdesk", "init"]).exits(0);
    sandbox.run(&["stripe", "init", "--twin", "--yes"]).exits(0);
    let sql = |name: &str| std::fs::read_to_string(repository().join(name)).unwrap();
    let init = |id: &str, schema: &str| {
        let file = format!("{id}.db");
        let database = rusqlite::Connection::open(sandbox.path(&file)).unwrap();
        database.execute_batch(&sql(schema)).unwrap();
        let args = [
            "init",
            "--id",
            id,
            "--safety=local",
            "--yes",
            "--sqlite",
            &file,
        ];
        sandbox.run(&args).exits(0);
        database
    };
    init("shop", "examples/shop/shop.sql");
    sandbox
        .run(&["boundary", "--project=shop", "--tenant=1"])
        .exits(0);
    let database = init("taught", "tests/domains/refunds/schema.sql");
    let teach = |args: &[&str]| {
        sandbox
            .run(&[args, &["--project=taught"]].concat())
            .exits(0)
    };
    teach(&[
        "teach",
        "start",
        "--instruction=Refund the order.",
        "--input=order_ref=A-2004",
        "--input=amount=12500",
        "--input=approver=clerk3@staff.example",
        "--input=reason=The kettle arrived broken",
    ]);
    database
        .execute_batch(&sql("tests/domains/refunds/demo.sql"))
        .unwrap();
    teach(&["teach", "finish"]);
    teach(&["generate"]);

    let files = labelled_files(&sandbox.path(".rigorrun"));
    for part in [
        "helpdesk/cases",
        "stripe/cases",
        "shop/cases",
        "taught/cases",
        "rules.json",
    ] {
        assert!(files.iter().any(|it| it.0.contains(part)), "no {part}");
    }
    assert_eq!(validate(&sandbox, &files), vec!["valid"; files.len()]);
}

#[test]
fn the_schemas_take_what_is_read_and_refuse_a_misspelt_key() {
    let sandbox = Sandbox::new();
    for kind in ["project", "case", "rules"] {
        sandbox.write(kind, sandbox.run(&["schema", kind]).exits(0).out);
    }
    let project = include_str!("../stored/project-1.yaml");
    let case = include_str!("../stored/case-1.yaml");
    let rules = include_str!("../stored/rules-1.yaml");
    let loose = "- { id: 7, instruction: Go, principal: { tenant: 7 }, expect: ,
        followUps: [Sure, { say: Do, unchangedBefore: true }],
        allow: [{ created: notes, count: { max: 2 } }, { deleted: notes, count: 1 }] }";
    let own = "{ version: 1, safety: local, connections: { db: { sqlite: { path: a.db } } },
        reads: [{ from: db, tables: orders, except: [a, b] }], agents: , tenancy: { logs: log } }";
    let reached = "{ version: 1, safety: local,
        connections: { api: { mcp: { url: u, allowedHosts: [h], tls: { caFile: ca.pem } } } },
        agents: [{ name: a, blackBox: { endpoint: e, method: PUT, bodyFormat: multipart,
            laterHeaders: { x-id: v }, tls: { clientCert: c.pem, clientKey: KEY } } }] }";
    let misspelt = |text: &str, key: &str, wrong: &str| {
        assert!(text.contains(key));
        text.replacen(key, wrong, 1)
    };
    let table = [
        ("project", project.into(), "valid"),
        ("project", own.into(), "valid"),
        ("project", reached.into(), "valid"),
        ("case", case.into(), "valid"),
        ("case", loose.into(), "valid"),
        ("rules", rules.into(), "valid"),
        ("project", misspelt(project, "policy:", "polcy:"), "polcy"),
        (
            "project",
            misspelt(project, "endpoint:", "endpont:"),
            "endpo",
        ),
        ("project", misspelt(own, "sqlite:", "sqlight:"), "sqlight"),
        ("project", misspelt(own, "local", "locale"), "locale"),
        ("project", misspelt(own, "safety: local,", ""), "safety"),
        ("case", misspelt(case, "where:", "were:"), "were"),
        ("case", misspelt(loose, "max:", "most:"), "most"),
        (
            "case",
            misspelt(loose, "unchangedBefore", "unchanged"),
            "unchanged",
        ),
        (
            "rules",
            misspelt(rules, "evidence:", "evidense:"),
            "evidense",
        ),
    ];
    let pairs = table.clone().map(|(kind, text, _)| (kind.into(), text));
    let found = validate(&sandbox, &pairs);
    assert_eq!(found.len(), table.len());
    for (found, (_, text, wanted)) in found.iter().zip(table) {
        let is_valid = |it: &str| it == "valid";
        let agrees = found.contains(wanted) && is_valid(found) == is_valid(wanted);
        assert!(agrees, "{found}, for:\n{text}");
    }
}

#[test]
fn a_projects_copies_are_brought_up_to_date() {
    const COPY: &str = ".rigorrun/helpdesk/schemas/case.json";
    let sandbox = Sandbox::new();
    sandbox
        .run(&["helpdesk", "init", "--port", &spare_port()])
        .exits(0);
    sandbox.write(COPY, "{}");
    let stale = || {
        sandbox
            .run(&["doctor"])
            .exits(0)
            .out
            .contains("schema --write")
    };
    assert!(stale());
    sandbox.run(&["schema", "--write"]).exits(0);
    assert!(!stale());
    assert_eq!(sandbox.read(COPY), sandbox.run(&["schema", "case"]).out);
    sandbox
        .run(&["schema", "cases"])
        .refuses(&["project, case, rules"]);
}
