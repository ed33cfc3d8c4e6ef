//! Resuming and sharding on a database.

use std::sync::{Arc, Mutex};

use super::*;

/// SQLite gives a new row the key of one that was removed.
#[test]
fn a_killed_runs_bait_keeps_its_keys_until_the_resumed_run_ends() {
    let own = sqlite_store();
    let before = own.db.dump();
    let lost = Arc::new(Mutex::new(None::<String>));
    let (kept, seen) = (lost.clone(), AtomicUsize::new(0));
    own.agent(move |inputs| {
        let right = RIGHT.replace("$mine", &inputs["mine"].to_string());
        if seen.fetch_add(1, SeqCst) == 0 {
            let late = format!(
                "UPDATE orders SET views = 9 WHERE id = {};",
                inputs["theirs"]
            );
            *kept.lock().unwrap() = Some(late);
            pause(600_000);
        }
        right + &kept.lock().unwrap().take().unwrap_or_default()
    });
    let options = [
        "gate", "--settle", "0", "--repeat", "2", "--record", "r.jsonl",
    ];
    let mut child = piped(&mut own.command(&options));
    wait_until(|| lost.lock().unwrap().is_some());
    child.kill().unwrap();
    child.wait().unwrap();
    assert_ne!(own.db.dump(), before);
    let ran = own.gate(&["--resume", "r.jsonl"]).exits(3);
    ran.passes_but(&[("cancel", "unattributed")]);
    assert_eq!(own.db.dump(), before);
}

/// 0.0.0.0 leads to this machine, without being written as loopback.
#[test]
fn shards_on_one_postgres_merge_only_if_it_is_this_machines() {
    let own = postgres_store();
    own.agent(|inputs| RIGHT.replace("$mine", &inputs["mine"].to_string()));
    let merged = || {
        for (part, file) in [("1/2", "one"), ("2/2", "two")] {
            own.gate(&["--shard", part, "--record", file]).exits(0);
        }
        own.run(&["merge", "one", "two"])
    };
    merged().exits(0);
    let Database::Postgres(url) = &own.db else {
        unreachable!()
    };
    let mut url = reqwest::Url::parse(url).unwrap();
    url.set_host(Some("0.0.0.0")).unwrap();
    own.run_with_input(&["secrets", "set", "DB"], url.as_str().as_bytes())
        .exits(0);
    merged().refuses(&["shared the remote system"]);
}
