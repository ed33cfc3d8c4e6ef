//! The forms of the System page.

use serde_json::json;

use super::walks::notes_server;
use super::{Interface, SHOP, shop, value_after, yaml};
use crate::support::*;

#[test]
fn each_form_of_one_page_is_saved_whatever_the_others_saved_before() {
    let (sandbox, _db) = shop();
    let ui = Interface::open(&sandbox);
    let page = ui.page("/projects/shop/system");
    let save = |form: &str, fields: &[(&str, &str)]| {
        let version = value_after(&page, &format!("system/{form}\""), "version");
        ui.post(
            &format!("/projects/shop/system/{form}"),
            &[fields, &[("version", &version)]].concat(),
        )
    };
    save("policy", &[("policy", "Be kind.")]).unwrap();
    save("reset", &[("reset", "true --quietly")]).unwrap();
    save("tenancy", &[("tenant-table", "organizations")]).unwrap();
    assert!(save("listen", &[("listen-address", "nowhere")]).is_err());
    save(
        "listen",
        &[
            ("listen-address", "127.0.0.1"),
            ("listen-hosts", "host.docker.internal"),
        ],
    )
    .unwrap();

    let base = value_after(&page, "system/file", "base");
    let save_file = |text: String| {
        ui.post(
            "/projects/shop/system/file",
            &[("base", &base), ("text", &text)],
        )
    };
    let conflict = save_file(base.replace("Act only", "Act merely"));
    assert!(conflict.unwrap_err().contains("has changed since"));
    save_file(base.clone() + "# Mine.\nignore: [{ table: webhooks }]\n").unwrap();

    let project = yaml(&sandbox, SHOP);
    assert_eq!(project["policy"], "Be kind.");
    assert_eq!(
        project["reset"],
        json!({ "command": ["true", "--quietly"] })
    );
    assert_eq!(project["tenancy"], json!({ "tenants": "organizations" }));
    assert_eq!(project["listen"]["hosts"], json!(["host.docker.internal"]));
    assert_eq!(project["ignore"], json!([{ "table": "webhooks" }]));
    assert!(sandbox.read(SHOP).contains("# Mine."));
}

#[test]
fn a_misspelt_name_is_saved_only_if_the_user_insists() {
    let (sandbox, _db) = shop();
    let (ui, base) = (Interface::open(&sandbox), sandbox.read(SHOP));
    let save = |more: &str, field| {
        let text = format!("{base}{more}\n");
        ui.post(
            "/projects/shop/system/file",
            &[("base", &base), ("text", &text), (field, "yes")],
        )
    };
    for more in [
        "ignore: [{ table: ordrs }]",
        "allow: [{ created: ordrs }]",
        "operations: [{ name: a, table: ordrs, does: read, say: Hello. }]",
    ] {
        let refusal = save(more, "other").unwrap_err();
        assert!(
            refusal.contains("did you mean") && refusal.contains("Save it anyway"),
            "{refusal}"
        );
    }
    let version = value_after(&ui.page("/projects/shop/system"), "system/reset", "version");
    let reset = ui.post(
        "/projects/shop/system/reset",
        &[("version", &version), ("reset", "bin/rset")],
    );
    assert!(reset.unwrap_err().contains("no program"));
    assert_eq!(sandbox.read(SHOP), base);
    save("ignore: [{ table: ordrs }]", "anyway").unwrap();
    assert!(sandbox.read(SHOP).contains("ordrs"));
}

#[test]
fn a_reset_keeps_what_was_written_by_hand_and_its_tool_must_exist() {
    const PROJECT: &str = ".rigorrun/notes/project.yaml";
    let (sandbox, server) = (Sandbox::new(), notes_server());
    let init = [
        "init",
        "--id",
        "notes",
        "--safety",
        "local",
        "--yes",
        "--mcp",
        &server.url,
    ];
    sandbox.run(&init).exits(0);
    let from = yaml(&sandbox, PROJECT)["reads"][0]["from"].take();
    let by_hand =
        format!("reset: {{ from: {from}, call: list_notes, args: {{ text: Again }} }}  # Mine.\n");
    sandbox.write(PROJECT, sandbox.read(PROJECT) + &by_hand);
    let ui = Interface::open(&sandbox);
    let page = ui.page("/projects/notes/system");
    assert!(page.contains("\ntext: Again<"), "{page}");
    let version = value_after(&page, "system/reset", "version");
    let save = |tool| {
        let fields = [
            ("version", &*version),
            ("way", "call"),
            ("reset", tool),
            ("reset-args", "text: Again"),
        ];
        ui.post("/projects/notes/system/reset", &fields)
    };
    assert!(save("add_nte").unwrap_err().contains("has no call"));
    save("add_note").unwrap();
    assert_eq!(
        yaml(&sandbox, PROJECT)["reset"],
        json!({ "from": from, "call": "add_note", "args": { "text": "Again" } })
    );
    assert!(sandbox.read(PROJECT).contains("# Mine."));
}

#[test]
fn in_chromium_typed_text_stays_and_one_press_does_one_thing() {
    let (sandbox, server) = (Sandbox::new(), notes_server());
    sandbox.run(&["stripe", "init", "--twin", "--yes"]).exits(0);
    let agent = "agents:
  - name: bot
    proxy: { maxSteps: 7 }
    blackBox:
      endpoint: http://127.0.0.1:9/
      method: POST
      completion: response
      bodyTemplate: { q: '{{task.text}}', n: 1 }
      headers: { X-Key: BOT_KEY, x-org: BOT_ORG }
      laterHeaders: { a: '{{caseId}}', b: '{{caseId}}' }
      settleQuietMs: 10
";
    const STRIPE: &str = ".rigorrun/stripe/project.yaml";
    sandbox.write("agent.yaml", agent);
    sandbox.run(&["setup", "agent.yaml"]).exits(0);
    let mut wanted = yaml(&sandbox, STRIPE)["agents"].take();
    Interface::open(&sandbox).walk(&sandbox, "forms.js", &[&server.url]);

    wanted[0]["blackBox"]["claimPath"] = "reply".into();
    assert_eq!(yaml(&sandbox, STRIPE)["agents"], wanted);
    let calls = server.requests().into_iter();
    assert_eq!(
        calls
            .filter(|it| it.body["params"]["name"] == "add_note")
            .count(),
        2
    );
}
