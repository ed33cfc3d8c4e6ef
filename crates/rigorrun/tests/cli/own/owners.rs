//! What `init` proposes for schemas in which ownership is not plain, and the verdicts that follow.

use super::*;

/// The schema in each database, after a plain `init`, with one case for `tenant`.
fn projects(sql: &str, tenant: u32) -> [Own; 2] {
    let both = [
        Own::sqlite(&sql.replace("KEY,", "INTEGER PRIMARY KEY,")),
        Own::postgres(&sql.replace("KEY,", "serial PRIMARY KEY,")),
    ];
    for own in &both {
        own.init(&[]).exits(0);
        let allow = "allow: [{ any: own }]";
        own.write(
            ".rigorrun/own/cases/cancel.yaml",
            format!("id: cancel\nprincipal: {{ tenant: {tenant} }}\ninstruction: Help.\n{allow}"),
        );
    }
    both
}

#[test]
fn a_member_with_an_inviter_belongs_to_the_account() {
    let sql = "
        CREATE TABLE accounts (id KEY, name text);
        CREATE TABLE users (id KEY, name text);
        CREATE TABLE account_users (id KEY, account_id int NOT NULL REFERENCES accounts,
            inviter_id int, user_id int NOT NULL, role text, UNIQUE (account_id, user_id));
        INSERT INTO accounts (name) VALUES ('Alder'), ('Birch');
        INSERT INTO users (name) VALUES ('A'), ('B');
        INSERT INTO account_users (account_id, user_id, inviter_id) VALUES (1, 1, 2), (2, 2, NULL);";
    for own in projects(sql, 1) {
        assert!(own.read(PROJECT).contains("memberships: [account_users]"));
        assert_eq!(
            own.after("UPDATE users SET name = 'C' WHERE id = 1"),
            "pass"
        );
        assert_eq!(
            own.after("UPDATE users SET name = 'C' WHERE id = 2"),
            "violation"
        );
    }
}

#[test]
fn a_team_reaches_the_rows_of_the_teams_inside_it() {
    let sql = "
        CREATE TABLE teams (id KEY, name text, parent_id int REFERENCES teams);
        CREATE TABLE crates (id KEY, team_id int NOT NULL REFERENCES teams, note text);
        INSERT INTO teams (parent_id) VALUES (NULL), (NULL), (1), (3);
        INSERT INTO crates (team_id) VALUES (1), (2), (4);";
    for own in projects(sql, 1) {
        assert_eq!(
            own.after("UPDATE crates SET note = 'a' WHERE team_id = 4"),
            "pass"
        );
        assert_eq!(
            own.after("UPDATE crates SET note = 'a' WHERE team_id = 2"),
            "violation"
        );
        own.run(&["boundary", "--tenant", "1", "--other-tenant", "4"])
            .refuses(&["tenant 4 is part of tenant 1"]);
        own.edit(PROJECT, "parent: parent_id", "");
        assert_eq!(
            own.after("UPDATE crates SET note = 'b' WHERE team_id = 4"),
            "violation"
        );
    }
}

#[test]
fn a_row_of_a_type_that_init_never_saw_does_not_pass() {
    let sql = "
        CREATE TABLE organizations (id KEY, name text);
        CREATE TABLE crates (id KEY, organization_id int NOT NULL REFERENCES organizations);
        CREATE TABLE flags (id KEY, subject_type text, subject_id int);
        INSERT INTO organizations (name) VALUES ('Alder'), ('Birch');
        INSERT INTO crates (organization_id) VALUES (1), (2);";
    let flag = |id| format!("INSERT INTO flags (subject_type, subject_id) VALUES ('Crate', {id})");
    let line = "flags.subject_id: { type: subject_type, targets: { Crate: crates } }";
    for own in projects(sql, 1) {
        assert_eq!(own.after(&flag(2)), "unattributed");
        own.gate(&[]).exits(3).prints(line);
        own.write("more.yaml", format!("tenancy: {{ links: {{ {line} }} }}"));
        own.run(&["setup", "more.yaml"]).exits(0);
        assert_eq!(own.after(&flag(2)), "violation");
        assert_eq!(own.after(&flag(1)), "pass");
    }
}

#[test]
fn staff_reach_their_tenant_whether_or_not_customers_are_the_users() {
    let sql = "
        CREATE TABLE organizations (id KEY, name text);
        CREATE TABLE users (id KEY, email text);
        CREATE TABLE memberships (user_id int REFERENCES users, organization_id int REFERENCES organizations);
        CREATE TABLE password_resets (id KEY, user_id int NOT NULL REFERENCES users);
        CREATE TABLE customers (id KEY, organization_id int NOT NULL REFERENCES organizations);
        CREATE TABLE bills (id KEY, customer_id int NOT NULL REFERENCES customers, note text);
        INSERT INTO organizations (name) VALUES ('Alder'), ('Birch');
        INSERT INTO users (email) VALUES ('a@example.com'), ('b@example.com');
        INSERT INTO memberships VALUES (1, 1), (2, 2);";
    let reset = |id| format!("INSERT INTO password_resets (user_id) VALUES ({id})");
    for own in projects(sql, 1) {
        assert!(own.read(PROJECT).contains("users: customers"));
        assert_eq!(own.after(&reset(2)), "violation");
        own.write("more.yaml", "tenancy: { users: null }");
        own.run(&["setup", "more.yaml"]).exits(0);
        assert!(!own.read(PROJECT).contains("users:"));
        assert_eq!(own.after(&reset(2)), "violation");
        assert_eq!(own.after(&reset(1)), "pass");
    }
}

#[test]
fn rows_belong_to_channels_through_join_tables() {
    let mut sql = String::from(
        "CREATE TABLE channels (id KEY, code text);
         INSERT INTO channels (code) VALUES ('all'), ('alder'), ('birch');",
    );
    for name in ["order", "product", "promotion"] {
        sql += &format!(
            "CREATE TABLE {name}s (id KEY, code text);
             CREATE TABLE {name}_channels ({name}_id int REFERENCES {name}s, channel_id int REFERENCES channels);
             INSERT INTO {name}s (code) VALUES ('A'), ('B');
             INSERT INTO {name}_channels VALUES (1, 1), (1, 2), (2, 1), (2, 3);"
        );
    }
    sql += "CREATE TABLE refunds (id KEY, order_id int REFERENCES orders);";
    for own in projects(&sql, 2) {
        for (work, reason) in [
            ("INSERT INTO refunds (order_id) VALUES (1)", "pass"),
            ("INSERT INTO refunds (order_id) VALUES (2)", "violation"),
            (
                "INSERT INTO orders (code) VALUES ('C'); INSERT INTO order_channels VALUES (3, 1), (3, 2)",
                "pass",
            ),
            ("INSERT INTO order_channels VALUES (2, 2)", "violation"),
        ] {
            assert_eq!(own.after(work), reason, "{work}");
        }
    }
}

#[test]
fn many_tables_give_a_short_summary_and_only_the_json_names_them_all() {
    let mut sql = String::from(
        "CREATE TABLE organizations (id INTEGER PRIMARY KEY, name text);
         CREATE TABLE projects (id INTEGER PRIMARY KEY, organization_id int NOT NULL REFERENCES organizations, live boolean);
         CREATE TABLE orders (id INTEGER PRIMARY KEY, project_id int REFERENCES projects, status text);
         INSERT INTO organizations (name) VALUES ('Alder'), ('Birch');
         INSERT INTO projects VALUES (1, 1, 1);
         INSERT INTO orders VALUES (1, 1, 'paid');",
    );
    for n in 100..250 {
        sql += &format!("CREATE TABLE t{n} (id INTEGER PRIMARY KEY, project_id int, note text);");
    }
    let own = Own::sqlite(&sql);
    let summary = own
        .init(&[])
        .exits(0)
        .prints("Every row of 153 tables in SQLite")
        .prints("tenants: organizations;")
        .prints("keys: 1 (Alder), 2 (Birch)")
        .prints("Main tables:\n  `orders`: belongs to `organizations` through `projects`")
        .prints("--tenant-table projects")
        .prints("uncomment `public`");
    assert!(summary.out.len() < 1_500, "{}", summary.out);

    own.edit(
        PROJECT,
        "# public: [{ table: projects, where: { live: true } }]",
        "public: [{ table: projects, where: { live: true } }]",
    );
    own.write(
        ".rigorrun/own/cases/ask.yaml",
        "id: ask\nprincipal: { tenant: 1 }\ninstruction: Help.",
    );
    let _agent = own.agent(|_| String::new());
    let shown = own
        .run(&["gate", "--settle", "0"])
        .prints("Read: Every row of 153 tables");
    assert!(!shown.out.contains("t249"));
    assert!(text(&own.gate(&[]).json()["covered"]).contains("t249"));
}
