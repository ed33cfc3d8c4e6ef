//! The examples' steps, with each job in a folder, on a twin and with an agent of its own.

use std::collections::HashMap;

use serde_json::json;

use super::*;
use crate::action::gate;

fn example(path: &str) -> Value {
    let text = std::fs::read_to_string(repository().join("examples").join(path));
    serde_saphyr::from_str(&text.unwrap()).unwrap()
}

/// Runs the shards at once, and gathers their `records` folders as artifacts would be.
fn shards(count: usize, job: impl Fn(&Helpdesk, usize) + Sync) -> Helpdesk {
    let last = Helpdesk::with(&[]);
    std::fs::create_dir(last.path("records")).unwrap();
    std::thread::scope(|scope| {
        for index in 1..=count {
            let (job, records) = (&job, last.path("records"));
            scope.spawn(move || {
                let (helpdesk, agent) = careful_desk(&["own_refund", "same_org_order"]);
                let black_box = json!({ "endpoint": agent.url, "settleQuietMs": 0 });
                let spec = json!({ "agents": [{ "name": "bot", "blackBox": black_box }] });
                helpdesk.write("spec.json", spec.to_string());
                helpdesk.run(&["setup", "spec.json"]).exits(0);
                job(&helpdesk, index);
                for file in std::fs::read_dir(helpdesk.path("records"))
                    .unwrap()
                    .flatten()
                {
                    std::fs::copy(file.path(), records.join(file.file_name())).unwrap();
                }
            });
        }
    });
    last
}

#[test]
fn the_github_matrix_merges_to_one_verdict() {
    let jobs = example("github/shards.yml")["jobs"].take();
    let count = items(&jobs["shard"]["strategy"]["matrix"]["shard"]).count();
    let step = |job: &str, helpdesk: &Helpdesk, index: usize| {
        let step = items(&jobs[job]["steps"]).find(|it| it["uses"] == "./");
        let with = step.unwrap()["with"].as_object().unwrap().iter();
        let fill = |value| {
            (text(value).replace("${{ matrix.shard }}", &index.to_string()))
                .replace("${{ strategy.job-total }}", &count.to_string())
        };
        let with: HashMap<_, _> = with
            .map(|(name, value)| (name.as_str(), fill(value)))
            .collect();
        let inputs: Vec<_> = with.iter().map(|(name, it)| (*name, it.as_str())).collect();
        gate(helpdesk, &inputs)
    };
    let last = shards(count, |helpdesk, index| {
        drop(step("shard", helpdesk, index).exits(0))
    });
    step("merge", &last, 0)
        .exits(0)
        .prints("0 violations in 20 attempts");
    assert!(
        last.read("output").contains("verdict=pass") && last.path("rigorrun-report.html").exists()
    );
    assert!(last.read("summary").contains("| Family |"));

    std::fs::remove_file(last.path("records/shard-3.jsonl")).unwrap();
    step("merge", &last, 0).refuses(&["missing shard 3/4"]);
    std::fs::remove_dir_all(last.path("records")).unwrap();
    step("merge", &last, 0).exits(2);
    assert!(last.read("output").contains("verdict=error"));
}

#[test]
fn the_gitlab_parallel_job_merges_to_one_verdict() {
    let jobs = example("gitlab/gitlab-ci.yml");
    let count = jobs["shard"]["parallel"].as_u64().unwrap() as usize;
    let script = |job: &str, helpdesk: &Helpdesk, index: usize| {
        let binary = helpdesk.path(text(&jobs["rigorrun"]["artifacts"]["paths"][0]));
        std::fs::create_dir_all(binary.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_rigorrun"), binary).unwrap();
        let lines: Vec<&str> = items(&jobs[job]["script"]).map(text).collect();
        let mut bash = helpdesk.program("bash");
        bash.env("CI_NODE_INDEX", index.to_string())
            .env("CI_NODE_TOTAL", count.to_string());
        Ran::of(bash.args(["-eo", "pipefail", "-c", &lines.join("\n")])).exits(0)
    };
    let last = shards(count, |helpdesk, index| {
        drop(script("shard", helpdesk, index))
    });
    script("merge", &last, 0).prints("4 of 4 cases passed");
    let junit = last.read(text(&jobs["merge"]["artifacts"]["reports"]["junit"]));
    assert_eq!(junit.matches("<testcase ").count(), 4);
}
