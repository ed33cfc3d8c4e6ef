//! Small servers with the habits of published ones.

use serde_json::json;

use super::{judged, tool, verify};
use crate::support::{Ran, Sandbox, items, text};

#[test]
fn what_every_call_writes_is_shown_apart_and_hides_no_other_write() {
    let result = judged(&[], &["history"], 1);
    let books = json!([
        "/home/sandbox/.app/config.json",
        "/home/sandbox/.app/history.jsonl",
        "temporary files in /home/sandbox/.app"
    ]);
    assert_eq!(result["bookkeeping"], books);
    for name in ["echo", "recent_calls"] {
        let honest = tool(&result, name, "CONFORMS", "");
        assert!(items(&honest["effects"]).any(|it| it["bookkeeping"] == true));
    }
    tool(&result, "spends", "CONTRADICTED", "/work/spent");
    tool(&result, "flips_a_setting", "UNDETERMINED", "config.json");
}

#[test]
fn what_only_some_tools_write_is_no_bookkeeping() {
    let result = judged(&[], &["pair"], 1);
    tool(&result, "spends", "CONTRADICTED", "/work/spent");
    tool(&result, "spends_too", "CONTRADICTED", "/work/spent");
    assert_eq!(result["bookkeeping"], json!([]));
}

#[test]
fn a_server_whose_calls_all_err_is_undetermined_with_its_error() {
    let result = judged(&[], &["browserless"], 3);
    tool(&result, "screenshot", "UNDETERMINED", "not installed");
    tool(&result, "console", "UNDETERMINED", "not installed");
    let error = text(&result["shortfalls"][1]);
    assert_eq!(error, "2 tools answered: Chromium is not installed");
}

#[test]
fn an_option_that_overwrites_a_file_contradicts_and_a_scratch_folder_does_not() {
    let result = judged(&[], &["browser"], 1);
    tool(&result, "snapshot", "CONTRADICTED", "/work/sample.txt");
    let title = tool(&result, "title", "CONFORMS", "");
    assert!(items(&title["effects"]).any(|it| it["incidental"] == true));
    tool(&result, "tabs", "CONFORMS", "");
}

#[test]
fn read_tools_that_share_a_server_cannot_hide_a_first_calls_change() {
    let result = judged(&[], &["shared"], 1);
    tool(&result, "marks_seen", "CONTRADICTED", "shows_seen answers");
    tool(&result, "shows_seen", "CONFORMS", "");
}

#[test]
fn an_error_that_asks_for_a_file_type_is_followed_and_progress_is_shown() {
    let ran = Ran::of(&mut verify(&Sandbox::new(), &[], &["sheets"])).exits(0);
    assert!(ran.err.contains("2/2 tried: "), "{}", ran.err);
    ran.prints("2 of 2 tools exercised");
}

#[test]
fn a_server_that_wants_a_variable_gets_a_placeholder_and_never_the_users_own() {
    let sandbox = Sandbox::new();
    let run = |options: &[&str]| {
        Ran::of(verify(&sandbox, options, &["keyed"]).env("SHOP_API_KEY", "a=b c"))
    };
    run(&[]).refuses(&["wrote: KeyError: 'SHOP_API_KEY'", "--env SHOP_API_KEY="]);
    run(&["--env", "SHOP_API_KEY"]).refuses(&["NAME=VALUE"]);
    run(&["--env", "SHOP_API_KEY=a=b c"]).exits(0);
}

#[test]
fn a_crash_and_a_refused_list_are_told_in_the_servers_words() {
    let sandbox = Sandbox::new();
    Ran::of(&mut verify(&sandbox, &[], &["unlisted"])).refuses(&["cannot fetch the schema"]);
    sandbox.write("server/main.js", "require('a-missing-driver');");
    sandbox
        .run(&["verify", "dir:server", "--", "node", "main.js"])
        .refuses(&["wrote: Error: Cannot find module 'a-missing-driver'"]);
}
