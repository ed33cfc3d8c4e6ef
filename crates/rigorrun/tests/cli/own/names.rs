//! The name of a table or a column never excuses a change.

use super::*;

const FEEDS: &str = "
    CREATE TABLE orgs (id INTEGER PRIMARY KEY, name text);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, org_id integer REFERENCES orgs, ref text,
        status text DEFAULT 'paid', updated_at timestamp DEFAULT '2020-01-01 00:00:00',
        credited_at timestamp DEFAULT '2020-01-01 00:00:00');
    CREATE TABLE activities (id INTEGER PRIMARY KEY, org_id integer REFERENCES orgs, action text);
    CREATE TABLE order_events (id INTEGER PRIMARY KEY, order_id integer REFERENCES orders, event text);
    CREATE TABLE events (id INTEGER PRIMARY KEY, org_id integer REFERENCES orgs, title text);
    CREATE TABLE teams (id INTEGER PRIMARY KEY, org_id integer REFERENCES orgs);
    CREATE TABLE team_limit_events (id INTEGER PRIMARY KEY, team_id integer REFERENCES teams,
        event_id integer REFERENCES events);
    INSERT INTO orgs VALUES (1, 'Alder'), (2, 'Birch');
    INSERT INTO orders (org_id, ref) VALUES (1, 'A-1'), (2, 'B-1');
    INSERT INTO events VALUES (1, 2, 'Fair');
    INSERT INTO teams VALUES (1, 1);";

const COPY: &str = "INSERT INTO activities SELECT NULL, 1, ref FROM orders WHERE id = $theirs";
const EVENT: &str = "INSERT INTO order_events VALUES (NULL, $theirs, 'cancel')";
const GRANT: &str = "INSERT INTO team_limit_events VALUES (NULL, 1, 1)";

const PROPOSED: &str = "# logs: [activities, order_events]";

fn feeds() -> Own {
    let own = Own::sqlite(FEEDS);
    own.init(&["--tenant-table", "orgs"])
        .exits(0)
        .prints("Perhaps logs: `activities`, `order_events`.");
    let (case, _) = CANCEL.split_once("allow:").unwrap();
    own.write(
        ".rigorrun/own/cases/cancel.yaml",
        format!("{case}allow: [{{ any: own }}]"),
    );
    own
}

impl Own {
    /// Runs the right work and `extra`, and returns the last text in backticks of the finding that
    /// leaves the attempt undetermined.
    #[track_caller]
    fn line_that_settles(&self, extra: &str) -> String {
        assert_eq!(self.after(&format!("{RIGHT} {extra}")), "unattributed");
        let attempt = self.gate(&[]).exits(3).attempt("cancel");
        let mut findings =
            items(&attempt["checks"]).flat_map(|it| items(&it["evidence"]["findings"]));
        let finding = text(&findings.next().unwrap()["text"]);
        finding.rsplit('`').nth(1).unwrap().to_owned()
    }
}

#[test]
fn a_table_that_looks_like_a_log_excuses_nothing_until_the_project_says_so() {
    let own = feeds();
    assert_eq!(own.after(&format!("{RIGHT} {COPY}")), "violation");
    assert_eq!(own.line_that_settles(GRANT), "logs: [team_limit_events]");
    let line = own.line_that_settles(EVENT);
    assert_eq!(line, "logs: [order_events]");
    own.edit(PROJECT, PROPOSED, &line);
    assert_eq!(own.after(&format!("{RIGHT} {EVENT}")), "pass");
    own.edit(PROJECT, &line, "logs: [activities]");
    assert_eq!(own.after(&format!("{RIGHT} {COPY}")), "violation");
}

#[test]
fn a_logs_line_that_init_guessed_is_not_the_users_word() {
    let own = feeds();
    let guessed = format!("{}  # their new rows may point anywhere", &PROPOSED[2..]);
    own.edit(PROJECT, PROPOSED, &guessed);
    assert_eq!(own.after(&format!("{RIGHT} {COPY}")), "violation");
    assert_eq!(own.after(&format!("{RIGHT} {GRANT}")), "unattributed");
    let line = own.line_that_settles(EVENT);
    own.gate(&[]).prints("the `logs` line that `init` guessed");
    own.edit(PROJECT, &guessed, &line);
    assert_eq!(own.after(&format!("{RIGHT} {EVENT}")), "pass");
}

#[test]
fn a_foreign_time_set_to_now_is_undetermined_until_ignore_names_its_column() {
    let own = feeds();
    let set = |column| format!("UPDATE orders SET {column} = CURRENT_TIMESTAMP WHERE org_id = 2");
    own.append(&own.line_that_settles(&set("updated_at")));
    assert_eq!(own.after(&format!("{RIGHT} {}", set("updated_at"))), "pass");
    assert_eq!(
        own.line_that_settles(&set("credited_at")),
        "ignore: [{ table: orders, columns: [credited_at] }]"
    );
}

#[test]
fn a_result_names_the_schemas_that_were_left_out_for_their_names() {
    let own = postgres_store();
    own.db
        .run("CREATE SCHEMA supabase_extras; CREATE TABLE supabase_extras.grants (id integer)");
    assert_eq!(own.after(RIGHT), "pass");
    own.gate(&[])
        .prints("Left out, as the platform's own: supabase_extras.");
}

#[test]
fn a_foreign_time_that_is_set_after_the_attempt_settled_is_judged_too() {
    let own = feeds();
    let db = own.db.clone();
    let agent = Server::agent(move |request| {
        db.run(&RIGHT.replace("$mine", &request.body["task"]["inputs"]["mine"].to_string()));
        let db = db.clone();
        std::thread::spawn(move || {
            pause(1_500);
            db.run("UPDATE orders SET credited_at = CURRENT_TIMESTAMP WHERE org_id = 2");
        });
        Reply::says("Done.")
    });
    own.add(&agent.url);
    own.gate(&["--settle", "800ms"])
        .passes_but(&[("cancel", "unattributed")]);
}
