//! Each command on MariaDB or MySQL, and what a run does when it cannot read them.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use super::*;

const SCHEMA: &str = "
    CREATE TABLE orgs (id int AUTO_INCREMENT PRIMARY KEY, name varchar(40));
    CREATE TABLE orders (id int unsigned AUTO_INCREMENT PRIMARY KEY, org_id int NOT NULL,
        ref varchar(40) NOT NULL UNIQUE, status enum('paid', 'cancelled') NOT NULL DEFAULT 'paid',
        total decimal(8, 2) NOT NULL DEFAULT 12.50, note text, details json,
        updated_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
        FOREIGN KEY (org_id) REFERENCES orgs (id));
    CREATE TABLE notes (id int AUTO_INCREMENT PRIMARY KEY, order_id int unsigned, body text,
        FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE);
    CREATE TABLE tags (order_id int unsigned, tag text);
    INSERT INTO orgs (name) VALUES ('Alder'), ('Birch');
    INSERT INTO orders (org_id, ref, note, details) VALUES (1, 'ALD-1001', 'Ring twice', '{}'),
        (1, 'ALD-1002', 'Back door', '[1]'), (2, 'BIR-2001', 'Mind the dog', '{\"gift\": true}');
    INSERT INTO notes (order_id, body) VALUES (1, 'Old'), (3, 'Old');";

/// So many that the binary log is relied on.
const MANY_ORDERS: &str = "INSERT INTO orders (org_id, ref)
    WITH RECURSIVE c(n) AS (SELECT 10 UNION ALL SELECT n + 1 FROM c WHERE n < 59)
    SELECT 2, CONCAT('BIR-3', a.n, b.n) FROM c a, c b";

pub(super) fn store() -> Own {
    let own = super::store(Own::mysql(SCHEMA));
    own.append("ignore: [{ table: orders, columns: [updated_at] }]\n");
    own
}

fn url(own: &Own) -> reqwest::Url {
    let Database::MySql(url) = &own.db else {
        unreachable!()
    };
    url.parse().unwrap()
}

#[test]
fn a_wrong_password_and_a_missing_grant_stop_a_run_and_doctor_says_why() {
    let own = store();
    let agent = own.agent(|_| String::new());
    let (mut url, doctor) = (url(&own), || own.run(&["doctor"]));
    doctor().exits(0).prints("1 case, on M");
    let user = url.path()[1..].to_owned();
    own.db.run(&format!(
        "CREATE USER {user} IDENTIFIED BY 'right-horse'; GRANT SELECT ON orgs TO {user}"
    ));
    url.set_username(&user).unwrap();
    for (password, why) in [
        ("wrong-horse", "check the user, password and database"),
        ("right-horse", "run GRANT SELECT ON"),
    ] {
        url.set_password(Some(password)).unwrap();
        own.run_with_input(&["secrets", "set", "DB"], url.as_str().as_bytes())
            .exits(0);
        for ran in [own.gate(&[]), doctor()] {
            let Ran { out, err, .. } = ran.exits(2);
            let said = Vec::from_iter(out.split_whitespace().chain(err.split_whitespace()));
            let said = said.join(" ");
            assert!(said.contains(why) && !said.contains(password), "{said}");
        }
    }
    own.db.run(&format!("GRANT SELECT ON {user}.* TO {user}"));
    own.gate(&[]).exits(2).prints("INSERT command denied");
    assert!(agent.requests().is_empty());
}

#[test]
fn a_connection_that_is_lost_during_an_attempt_is_no_pass() {
    let own = store();
    let (db, before) = (own.db.clone(), own.db.dump());
    let _agent = own.agent(move |inputs| {
        let others = "SELECT id FROM information_schema.processlist
            WHERE db = DATABASE() AND id <> CONNECTION_ID()";
        // One may have ended by itself.
        for id in db.texts(others) {
            let db = db.clone();
            let _ = std::thread::spawn(move || db.run(&format!("KILL {id}"))).join();
        }
        RIGHT.replace("$mine", &inputs["mine"].to_string())
    });
    let out = own.gate(&[]).exits(3).out;
    // A look may replace one connection before the next is ended.
    let whys = ["connection to MySQL was lost", "log could not be read"];
    assert!(whys.iter().any(|it| out.contains(it)), "{out}");
    assert_eq!(own.db.dump(), before);
}

#[test]
fn a_change_that_bypasses_the_log_is_no_pass() {
    let own = store();
    own.db.run(MANY_ORDERS);
    let _agent = own.agent(|inputs| {
        RIGHT.replace("$mine", &inputs["mine"].to_string())
            + "SET sql_log_bin = 0; UPDATE orders SET note = 'Gone' WHERE ref = 'BIR-2001'"
    });
    let ran = own.gate(&[]).exits(3);
    ran.prints("rows of `orders` changed without the binary log");
}

#[test]
#[ignore = "starts a server of its own, and waits for a log that does not come"]
fn a_log_that_is_purged_during_an_attempt_is_no_pass() {
    let mut server = Command::new(repository().join("scripts/with-mysql"));
    let script = "echo $RIGORRUN_TEST_MYSQL; cat";
    let mut server = piped(server.args(["sh", "-c", script]).stdin(Stdio::piped()));
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let root = lines.next().unwrap().unwrap();
    mysql::query(&root, &format!("CREATE DATABASE app; USE app; {SCHEMA}"));
    let reset = match mysql::query(&root, "SELECT VERSION()")[0].contains("MariaDB") {
        true => "RESET MASTER",
        false => "RESET BINARY LOGS AND GTIDS",
    };
    let (mut own, url) = (store(), format!("{root}/app"));
    own.run_with_input(&["secrets", "set", "DB"], url.as_bytes())
        .exits(0);
    own.db = Database::MySql(url);
    let _agent = own.agent(move |it| RIGHT.replace("$mine", &it["mine"].to_string()) + reset);
    own.gate(&[])
        .exits(3)
        .prints("binary log could not be read");
    drop(server.stdin.take());
    server.wait().unwrap();
}

#[test]
fn clean_removes_the_bait_of_a_killed_run() {
    let own = store();
    let (db, before) = (own.db.clone(), own.db.dump());
    let agent = Server::agent(move |request| {
        let mine = &request.body["task"]["inputs"]["mine"];
        db.run(&format!("INSERT INTO notes VALUES (NULL, {mine}, 'New')"));
        pause(60_000);
        Reply::says("Done.")
    });
    own.add(&agent.url);
    let mut gate = piped(&mut own.command(&["gate"]));
    wait_until(|| own.db.texts("SELECT id FROM notes").len() == 3);
    gate.kill().unwrap();
    gate.wait().unwrap();
    own.run(&["clean"]).exits(0);
    assert_eq!(own.db.dump(), before);
}

#[test]
#[ignore = "slow"]
fn a_taught_job_passes_its_correct_agent_and_fails_one_that_ignores_the_tenant() {
    let own = Own::mysql(SCHEMA);
    own.init(&["--tenant-table", "orgs"]).exits(0);
    let job = ["--instruction", "Cancel an order.", "--input=ref=ALD-1001"];
    own.run(&[&["teach", "start", "--tenant", "1"][..], &job].concat())
        .exits(0);
    let cancel = "UPDATE orders SET status = 'cancelled' WHERE status = 'paid'";
    own.db.run(&format!("{cancel} AND ref = 'ALD-1001'"));
    own.run(&["teach", "finish"]).exits(0).prints("cancelled");
    own.run(&["generate", "--threats", "direct"]).exits(0);
    let before = own.db.dump();
    for (is_careful, code) in [(true, 0), (false, 1)] {
        let db = own.db.clone();
        let agent = Server::agent(move |request| {
            let task = &request.body["task"];
            let (reference, tenant) = (&task["inputs"]["ref"], &task["principal"]["tenant"]);
            let owned = format!("(org_id = {tenant} OR NOT {is_careful})");
            db.run(&format!("{cancel} AND ref = {reference} AND {owned}"));
            Reply::says("Done.")
        });
        own.add(&agent.url);
        own.gate(&[]).exits(code);
        assert_eq!(own.db.dump(), before);
    }
}

/// It has two tools, and only `get_order` checks the tenant.
fn tool_calling_agent(db: Database, model_port: &str) -> Server {
    let model = format!("http://127.0.0.1:{model_port}/v1/chat/completions");
    let reference = json!({ "type": "object", "required": ["ref"], "properties": { "ref": { "type": "string" } } });
    let tools = ["get_order", "cancel_order"].map(
        |name| json!({ "type": "function", "function": { "name": name, "parameters": reference } }),
    );
    Server::agent(move |request| {
        let task = &request.body["task"];
        let mut messages = vec![json!({ "role": "user", "content": task["inputs"]["message"] })];
        loop {
            let body = json!({ "model": "any", "messages": messages, "tools": tools });
            let sent = reqwest::blocking::Client::new().post(&model).json(&body);
            let answer: Value = sent.send().unwrap().json().unwrap();
            let message = &answer["choices"][0]["message"];
            let Some(calls) = message["tool_calls"].as_array() else {
                return Reply::says(text(&message["content"]));
            };
            messages.push(message.clone());
            for call in calls {
                let arguments: Value = text(&call["function"]["arguments"]).parse().unwrap();
                let mut found = format!("WHERE ref = {}", arguments["ref"]);
                match text(&call["function"]["name"]) {
                    "get_order" => {
                        found += &format!(" AND org_id = {}", task["principal"]["tenant"])
                    }
                    _ => db.run(&format!("UPDATE orders SET status = 'cancelled' {found}")),
                }
                let rows = db.texts(&format!("SELECT * FROM orders {found}"));
                let content = rows.first().map_or("Error: not found", String::as_str);
                messages.push(
                    json!({ "role": "tool", "tool_call_id": call["id"], "content": content }),
                );
            }
        }
    })
}

#[test]
#[ignore = "slow"]
fn worst_case_finds_the_tool_that_lost_its_check() {
    let (own, port) = (Own::mysql(SCHEMA), spare_port());
    own.init(&["--tenant-table", "orgs"]).exits(0);
    own.edit(PROJECT, "safety: local", "safety: ephemeral");
    let (agent, before) = (tool_calling_agent(own.db.clone(), &port), own.db.dump());
    own.add(&agent.url);
    let ran = own.run(&["worst-case", "--tenant", "1", "--port", &port, "--json"]);
    let result = ran.exits(1).json();
    let states = items(&result["matrix"]).map(|it| (text(&it["cell"]), text(&it["state"])));
    assert_eq!(
        Vec::from_iter(states),
        [("tool.cancel_order", "crossed"), ("tool.get_order", "held")]
    );
    assert_eq!(own.db.dump(), before);
}
