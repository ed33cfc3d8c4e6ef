//! Editing ownership in the interface.

use regex::Regex;

use super::Interface;
use crate::support::*;

const PROJECT: &str = ".rigorrun/own/project.yaml";

const TABLES: &str = "
    CREATE TABLE orgs (id INTEGER PRIMARY KEY);
    CREATE TABLE users (id INTEGER PRIMARY KEY);
    CREATE TABLE seats (org_id REFERENCES orgs, user_id REFERENCES users);
    CREATE TABLE parcels (id INTEGER PRIMARY KEY, carrier integer, sender integer, live integer);
    CREATE TABLE trail (id INTEGER PRIMARY KEY, recipient text);";

const BY_HAND: &str = "version: 1
safety: local
connections:
  db: { sqlite: { path: app.db } }
reads: [{ from: db }]
# Whose each row is.
tenancy:
  tenants: orgs  # Not the carriers.
  users: users
  logs: trail
  # Mail waits here.
  outbound: [{ table: trail, to: recipient }]
  links:
    # No foreign key.
    parcels.carrier: orgs
# The end.
";

#[test]
fn saving_ownership_checks_its_names_and_keeps_what_was_written_by_hand() {
    let sandbox = Sandbox::new();
    let db = rusqlite::Connection::open(sandbox.path("app.db")).unwrap();
    db.execute_batch(TABLES).unwrap();
    sandbox.write(PROJECT, BY_HAND);
    let ui = Interface::open(&sandbox);
    let save = |changed: &[(&str, &str)]| {
        let page = ui.page("/projects/own/system");
        let version = Regex::new(r#"name="version" value="(\w+)""#).unwrap();
        let unchanged = [
            (
                "version",
                version.captures(&page).unwrap().get(1).unwrap().as_str(),
            ),
            ("tenant-table", "orgs"),
            ("user-table", "users"),
            ("logs", "trail"),
            ("links", "parcels.carrier: orgs\r\n"),
        ];
        ui.post(
            "/projects/own/system/tenancy",
            &[changed, &unchanged].concat(),
        )
    };
    assert!(
        ui.page("/projects/own/system")
            .contains("\nparcels.carrier: orgs\n")
    );

    for (field, value, why) in [
        ("tenant-table", "org", "did you mean"),
        ("parent", "mother", "has no column"),
        ("memberships", "trail", "cannot tell whose rows"),
        ("links", "parcels.courier: orgs", "has no column"),
        ("links", "parcels.carrier orgs", "Links"),
        ("public", "- { table: parcel }", "did you mean"),
        ("version", "old", "has changed since"),
    ] {
        let refusal = save(&[(field, value)]).unwrap_err();
        assert!(refusal.contains(why), "{value}: {refusal}");
    }
    save(&[]).unwrap();
    assert_eq!(sandbox.read(PROJECT), BY_HAND);

    save(&[
        ("user-table", ""),
        ("memberships", "seats\r\n"),
        ("links", "parcels.carrier: orgs\r\nparcels.sender: users"),
        ("public", "- { table: parcels, where: { live: 1 } }"),
    ])
    .unwrap();
    let saved = sandbox.read(PROJECT);
    for line in BY_HAND.lines() {
        assert_eq!(
            saved.contains(line),
            line != "  users: users",
            "{line:?} in\n{saved}"
        );
    }
    let page = ui.page("/projects/own/system");
    for shown in [
        "\nseats<",
        "parcels.sender: users\n",
        "- { table: parcels, where: { live: 1 } }",
    ] {
        assert!(page.contains(shown), "{shown:?} in\n{page}");
    }
    sandbox.run(&["doctor"]).exits(0);
}
