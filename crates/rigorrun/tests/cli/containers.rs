//! `examples/compose`, and twins that a container calls. Network namespaces stand in for the
//! containers, so no image is built.

use std::path::Path;

use serde_json::Value;

use crate::support::*;

/// What the image `postgres` does at its first start. Postgres refuses to run as root.
const POSTGRES: &str = r#"
PATH=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1):$PATH
as_user() { unshare --map-user=1000 --map-group=1000 "$@"; }
echo "$POSTGRES_PASSWORD" >password
as_user initdb -D data -U "$POSTGRES_USER" --pwfile password -A scram-sha-256 -E UTF8 --no-sync
echo "host all all all scram-sha-256" >>data/pg_hba.conf
as_user pg_ctl start -D data -o "-h '' -k '$PWD'"
export PGHOST=$PWD PGUSER=$POSTGRES_USER PGPASSWORD=$POSTGRES_PASSWORD
createdb "$POSTGRES_DB"
psql -v ON_ERROR_STOP=1 -d "$POSTGRES_DB" -f examples/shop/shop.sql
as_user pg_ctl stop -D data
as_user postgres -D data -h '*' -k '' -c fsync=off
"#;

fn network(sandbox: &Sandbox, names: &[&str]) -> Ran {
    let binaries = Path::new(env!("CARGO_BIN_EXE_rigorrun")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut script = sandbox.program(repository().join("tests/containers/network"));
    Ran::of(
        script
            .args(names)
            .env("PATH", path)
            .env("PYTHONDONTWRITEBYTECODE", "1"),
    )
}

/// Runs each service's own command, environment and health check, in the folder that it mounts.
fn compose(agent_options: &str) -> Ran {
    let (sandbox, examples) = (Sandbox::new(), repository().join("examples"));
    std::os::unix::fs::symlink(&examples, sandbox.path("examples")).unwrap();
    let file = std::fs::read_to_string(examples.join("compose/compose.yaml")).unwrap();
    let file: Value = serde_saphyr::from_str(&file).unwrap();
    for (name, service) in file["services"].as_object().unwrap() {
        // Compose expands variables as a shell does.
        let mut start = format!("DB_PASSWORD=made-up-5c1e AGENT_OPTIONS={agent_options}\n");
        for (variable, value) in service["environment"].as_object().unwrap() {
            start += &format!("export {variable}=\"{}\"\n", text(value));
        }
        if let Some(check) = service["healthcheck"]["test"].as_str() {
            sandbox.write(&format!("{name}.ready"), check);
        }
        start += &match (name.as_str(), text(&service["command"])) {
            ("db", _) => POSTGRES.into(),
            ("agent", command) => format!("cd examples/shop\n{command}"),
            (_, command) => command.replace(" /examples/", " examples/"),
        };
        sandbox.write(&format!("{name}.sh"), start);
    }
    network(&sandbox, &["db", "agent", "rigorrun"])
}

#[test]
#[ignore = "needs network namespaces, and runs a whole suite twice"]
fn the_compose_example_passes_its_agent_and_fails_the_careless_one() {
    compose("")
        .exits(0)
        .prints("the mail sink on rigorrun:2525");
    compose("--careless").exits(1).prints("crossed");
}

#[test]
#[ignore = "needs network namespaces"]
fn a_container_reaches_twins_that_listen_for_it_and_no_others() {
    let script = repository().join("tests/containers/call_twins.py");
    let call = |options: &str| {
        let sandbox = Sandbox::new();
        sandbox.write(
            "host.docker.internal.sh",
            format!("rigorrun stripe twin {options} &\nrigorrun helpdesk twin {options}"),
        );
        sandbox.write(
            "host.docker.internal.ready",
            ": </dev/tcp/127.0.0.1/12112\n: </dev/tcp/127.0.0.1/12113",
        );
        sandbox.write("agent.sh", format!("python3 {script:?}"));
        network(&sandbox, &["host.docker.internal", "agent"])
    };
    for options in [
        "--listen 172.30.0.2",
        "--listen 0.0.0.0 --listen-host host.docker.internal",
    ] {
        call(options).exits(0).prints("cus_").prints("refund_order");
    }
    assert!(call("").exits(1).err.contains("Connection refused"));
}
