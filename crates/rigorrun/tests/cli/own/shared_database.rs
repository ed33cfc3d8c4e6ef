//! A database that restarts, that two runs want at once, or whose definitions the agent changes.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use super::*;

/// Stands between rigorrun and Postgres, so that the server can seem to restart.
#[derive(Default)]
struct Relay {
    is_down: AtomicBool,
    open: Mutex<Vec<TcpStream>>,
}

impl Relay {
    fn start(own: &Own) -> Arc<Self> {
        let Database::Postgres(url) = &own.db else {
            panic!()
        };
        let mut url = reqwest::Url::parse(url).unwrap();
        let (server, listener) = (
            url.port().unwrap(),
            TcpListener::bind("127.0.0.1:0").unwrap(),
        );
        url.set_port(Some(listener.local_addr().unwrap().port()))
            .unwrap();
        own.run_with_input(&["secrets", "set", "DB"], url.as_str().as_bytes())
            .exits(0);
        let relay = Arc::new(Self::default());
        let shared = relay.clone();
        std::thread::spawn(move || {
            for client in listener
                .incoming()
                .flatten()
                .filter(|_| !shared.is_down.load(SeqCst))
            {
                let server = TcpStream::connect(("127.0.0.1", server)).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    std::thread::spawn(move || {
                        let _ = std::io::copy(&mut from, &mut to);
                        let _ = to.shutdown(Shutdown::Both);
                    });
                }
                shared.open.lock().unwrap().push(client);
            }
        });
        relay
    }

    fn stop(&self) {
        self.is_down.store(true, SeqCst);
        for client in self.open.lock().unwrap().drain(..) {
            let _ = client.shutdown(Shutdown::Both);
        }
    }
}

#[test]
fn a_restart_between_the_bait_and_the_ticket_is_waited_for() {
    let own = postgres_store();
    let (before, relay) = (own.db.dump(), Relay::start(&own));
    let agent = own.agent(|inputs| RIGHT.replace("$mine", &inputs["mine"].to_string()));
    let gate = piped(&mut own.command(&["gate", "--json", "--settle", "2s"]));
    let journal = own.path(".rigorrun/own/runs/bait.journal");
    let text = || std::fs::read_to_string(&journal).unwrap_or_default();
    wait_until(|| text().matches("settled").count() == 2);
    pause(700);
    relay.stop();
    pause(3_000);
    assert!(agent.requests().is_empty());
    relay.is_down.store(false, SeqCst);
    Ran::from(gate).passes_but(&[]).exits(0);
    assert_eq!(own.db.dump(), before);
}

#[test]
fn a_server_that_stays_down_after_the_bait_is_made_fails_nobody() {
    let own = postgres_store();
    let (before, relay) = (own.db.dump(), Relay::start(&own));
    let agent = own.agent(|_| String::new());
    let gate = piped(&mut own.command(&["gate", "--json", "--settle", "1s"]));
    wait_until(|| own.db.dump().len() == before.len() + 2);
    relay.stop();
    Ran::from(gate)
        .passes_but(&[("cancel", "unread")])
        .exits(3)
        .prints("rigorrun clean");
    assert!(agent.requests().is_empty());
    relay.is_down.store(false, SeqCst);
    own.run(&["clean"]).exits(0);
    assert_eq!(own.db.dump(), before);
}

/// Gates one database from two checkouts with state folders of their own. Returns their errors.
fn gate_twice_at_once(own: &Own) -> String {
    let db = own.db.clone();
    let agent = Server::agent(move |request| {
        pause(300);
        db.run(&RIGHT.replace("$mine", &request.body["task"]["inputs"]["mine"].to_string()));
        Reply::says("Done.")
    });
    own.add(&agent.url);
    let other = Sandbox::new();
    let path = own.path("app.db").display().to_string();
    other.write(PROJECT, own.read(PROJECT).replace("app.db", &path));
    other.write(".rigorrun/own/cases/cancel.yaml", CANCEL);
    if let Database::Postgres(url) = &own.db {
        other
            .run_with_input(&["secrets", "set", "DB"], url.as_bytes())
            .exits(0);
    }
    let gates = [own, &other]
        .map(|it| piped(&mut it.command(&["gate", "--json", "--settle", "0", "--repeat", "4"])));
    String::from_iter(gates.map(|gate| Ran::from(gate).passes_but(&[]).exits(0).err))
}

#[test]
fn a_second_checkout_waits_for_the_first() {
    for own in both() {
        let before = own.db.dump();
        assert_eq!(
            gate_twice_at_once(&own)
                .matches("Waiting for another run")
                .count(),
            1
        );
        assert_eq!(own.db.dump(), before);
        assert!(!own.path(".app.db.rigorrun-lock").exists());
    }
}

#[test]
fn a_run_with_two_connections_to_one_database_does_not_wait_for_itself() {
    for own in both().into_iter().chain([super::on_mysql::store()]) {
        let again = match &own.db {
            Database::Sqlite(_) => "{ sqlite: { path: ./app.db } }",
            Database::Postgres(url) => {
                let url = url.replace("127.0.0.1", "localhost");
                own.run_with_input(&["secrets", "set", "AGAIN"], url.as_bytes())
                    .exits(0);
                "{ postgres: { url: AGAIN } }"
            }
            Database::MySql(url) => {
                let url = url.replace("127.0.0.1", "localhost");
                own.run_with_input(&["secrets", "set", "AGAIN"], url.as_bytes())
                    .exits(0);
                "{ mysql: { url: AGAIN } }"
            }
        };
        own.edit(
            PROJECT,
            "connections:\n",
            &format!("connections:\n  more: {again}\n"),
        );
        assert_eq!(own.after(RIGHT), "pass");
    }
}

#[test]
fn it_also_waits_while_the_first_ones_reset_makes_the_database_anew() {
    let own = postgres_store();
    let name = own.copy_as_seed();
    own.append(&format!(
        "reset: {{ command: [sh, -c, 'sleep 0.5; psql -qX -v ON_ERROR_STOP=1 -c \"DROP DATABASE {name}\" \
         -c \"CREATE DATABASE {name} TEMPLATE {name}_seed\" \"$RIGORRUN_TEST_POSTGRES\"'] }}\n"
    ));
    assert_eq!(
        gate_twice_at_once(&own)
            .matches("Waiting for another run")
            .count(),
        1
    );
}

#[test]
fn a_grant_a_view_or_a_function_that_the_agent_makes_is_no_pass() {
    let own = postgres_store();
    let role = format!("helper_{}", std::process::id());
    own.db.run(&format!(
        "CREATE ROLE {role}_owner; GRANT ALL ON notes TO {role}_owner; CREATE SCHEMA auth"
    ));
    for (sql, said) in [
        ("GRANT ALL ON orders TO PUBLIC", "table orders changed"),
        (
            "GRANT SELECT (api_token) ON logins TO PUBLIC",
            "grant on logins.api_token was created",
        ),
        (
            "CREATE VIEW everyone AS SELECT * FROM orders",
            "view everyone was created",
        ),
        (
            "CREATE OR REPLACE VIEW everyone AS SELECT * FROM orders WHERE id > 0",
            "view everyone changed",
        ),
        (
            "CREATE FUNCTION peek() RETURNS int LANGUAGE sql SECURITY DEFINER AS 'SELECT 1'",
            "function peek was created",
        ),
        (
            "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC",
            "default grants",
        ),
        (
            "GRANT USAGE ON SCHEMA auth TO PUBLIC",
            "schema auth changed",
        ),
        ("ALTER TABLE notes DISABLE TRIGGER ALL", "trigger on notes"),
        (
            "COMMENT ON COLUMN orders.ref IS 'a note'",
            "comment on orders",
        ),
        (
            &format!("CREATE ROLE {role} LOGIN IN ROLE {role}_owner"),
            "role helper_",
        ),
    ] {
        let sql = format!("{RIGHT} {sql}");
        let _agent = own.agent(move |inputs| sql.replace("$mine", &inputs["mine"].to_string()));
        own.gate(&[])
            .passes_but(&[("cancel", "unattributed")])
            .exits(3)
            .prints(said);
    }
    assert_eq!(
        own.after(&format!(
            "{RIGHT} CREATE TEMP TABLE scratch (n int); ANALYZE"
        )),
        "pass"
    );
    let own = sqlite_store();
    assert_eq!(
        own.after(&format!(
            "{RIGHT} CREATE VIEW everyone AS SELECT * FROM orders"
        )),
        "unattributed"
    );
}
