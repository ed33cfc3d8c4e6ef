//! Where a new project goes, what CI is told of it, and the credentials of an API.

use serde_json::json;

use super::{Interface, client, shop, value_after, yaml};
use crate::support::*;

#[test]
fn a_project_that_is_started_from_a_subfolder_joins_the_others() {
    let (sandbox, db) = shop();
    sandbox.write("src/deep/file", "");
    db.execute("VACUUM INTO ?1", [sandbox.path("src/deep/app.db").to_str()])
        .unwrap();
    let below = |words: &str| {
        let mut command = sandbox.command(&Vec::from_iter(words.split(' ')));
        command.current_dir(sandbox.path("src/deep"));
        command
    };
    Ran::of(&mut below("helpdesk init")).exits(0);
    Ran::of(&mut below(
        "init --id typed --safety local --yes --sqlite app.db",
    ))
    .exits(0)
    .prints("beside the others");
    let ui = Interface::start(&mut below("open --no-open --port 0"));
    ui.post("/packs/stripe", &[("place", "twin")]).unwrap();
    ui.post(
        "/new/database/create",
        &[("name", "form"), ("safety", "local"), ("file", "app.db")],
    )
    .unwrap();

    let mut with_command = below("init --id served --safety local --yes -- python3 -m server");
    Ran::of(&mut with_command).refuses(&["start rigorrun there"]);

    assert!(!sandbox.path("src/deep/.rigorrun").exists());
    let listed = sandbox.run(&["projects", "--json"]).exits(0).json();
    let ids = Vec::from_iter(items(&listed["projects"]).map(|it| text(&it["id"])));
    assert_eq!(ids, ["form", "helpdesk", "shop", "stripe", "typed"]);
    for id in ["typed", "form"] {
        assert!(
            sandbox
                .read(&format!(".rigorrun/{id}/project.yaml"))
                .contains("src/deep/app.db")
        );
        sandbox.run(&["doctor", "--project", id]).exits(0);
    }

    sandbox.write("client/file", "");
    let mut at_home = below("helpdesk init");
    at_home.env("HOME", sandbox.path(""));
    Ran::of(at_home.current_dir(sandbox.path("client"))).exits(0);
    assert!(sandbox.path("client/.rigorrun/helpdesk").exists());

    // Projects outside a repository are none of its own.
    sandbox.write("src/.git/HEAD", "");
    Ran::of(&mut below("helpdesk init")).exits(0);
    assert!(sandbox.path("src/deep/.rigorrun/helpdesk").exists());
}

#[test]
fn the_lines_for_ci_work_from_the_repository_s_root() {
    let sandbox = Sandbox::new();
    sandbox.write(".git/HEAD", "");
    sandbox.write("services/bot/file", "");
    let below = |args: &[&str]| {
        let mut command = sandbox.command(args);
        command.current_dir(sandbox.path("services/bot"));
        command
    };
    Ran::of(&mut below(&["helpdesk", "init"])).exits(0);
    Ran::of(&mut below(&["agent", "add", "--driven"])).exits(0);
    let ui = Interface::start(&mut below(&["open", "--no-open", "--port", "0"]));
    let (page, port) = (
        ui.page("/projects/helpdesk/ci"),
        ui.origin.rsplit(':').next().unwrap(),
    );
    let path = "services/bot/.rigorrun/helpdesk";
    let command = format!("gate --project {path} --agent driven --drive-port {port}");
    assert!(
        page.contains(&command) && page.contains(&format!("project: &quot;{path}&quot;")),
        "{page}"
    );
    assert!(page.contains("127.0.0.1:41925/api/drive/"));

    // It gets as far as the port, which the interface holds.
    sandbox
        .run(&Vec::from_iter(command.split(' ')))
        .refuses(&["interface is open there"]);
    sandbox
        .run(&["gate", "--project", "helpdesk"])
        .refuses(&["--project", path]);
}

#[test]
fn an_api_is_read_as_two_tenants_with_their_own_headers_and_arguments() {
    let api = Server::start(|request| {
        let wallets = |id: &str| {
            Reply::json(
                200,
                json!([{ "id": id, "label": format!("Wallet of {id}") }]),
            )
        };
        match (
            request.headers.get("x-key").map(String::as_str),
            request.path.as_str(),
        ) {
            (Some("alder-horse"), "/accounts/1/wallets") => wallets("alder"),
            (Some("birch-horse"), "/accounts/2/wallets") => wallets("birch"),
            _ => Reply::new(403, "", ""),
        }
    });
    let sandbox = Sandbox::new();
    let parameter = json!({ "name": "account_id", "in": "path", "required": true, "schema": { "type": "integer" } });
    let paths = json!({ "/accounts/{account_id}/wallets": { "get": { "operationId": "listWallets", "parameters": [parameter] } } });
    sandbox.write(
        "api.json",
        json!({ "openapi": "3.0.3", "paths": paths }).to_string(),
    );
    let ui = Interface::open(&sandbox);
    let mut fields = vec![
        ("name", "pay"),
        ("safety", "local"),
        ("document", "api.json"),
        ("base-url", &api.url),
        ("tenant-header", "X-Key:"),
        ("arguments", "a:account_id=1\r\nb:account_id=2"),
        ("first-tenant", "a"),
        ("first-credential", "alder-horse"),
        ("second-tenant", "b"),
    ];
    let form = ui.page("/new/openapi");
    let refusal = ui.post("/new/openapi/create", &fields).unwrap_err();
    assert!(refusal.contains("second tenant and its token"), "{refusal}");
    assert_eq!(sandbox.run(&["secrets", "list"]).out, "");

    fields.push(("second-credential", "birch-horse"));
    assert!(
        fields
            .iter()
            .all(|(name, _)| form.contains(&format!("name=\"{name}\"")))
    );
    assert_eq!(
        ui.post("/new/openapi/create", &fields).unwrap(),
        "/projects/pay/cases"
    );
    let project = yaml(&sandbox, ".rigorrun/pay/project.yaml");
    let connection = project["connections"]
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap();
    let tenants = &connection["openapi"]["tenants"];
    assert_eq!(
        [
            &tenants["a"]["headers"]["x-key"],
            &tenants["b"]["headers"]["x-key"]
        ],
        ["PAY_FIRST_TENANT", "PAY_SECOND_TENANT"]
    );
    let pages = ["system", "system/tables", "cases/tenants"]
        .map(|it| ui.page(&format!("/projects/pay/{it}")));
    assert!(
        pages[1].contains("wallets") && pages[2].contains(r#"value="b""#),
        "{pages:?}"
    );
    assert!(!(pages.concat() + &sandbox.everything_in(".rigorrun")).contains("-horse"));
}

#[test]
fn an_mcp_server_is_signed_in_to_as_a_client_and_as_a_person() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "notes.json",
        json!([{ "id": 1, "done": false }]).to_string(),
    );
    sandbox.write("issued", "");
    let script = repository().join("tests/mcp-servers/remote.py");
    let server = Service::start(sandbox.program("python3").arg(script).arg("--oauth"));
    let (ui, address) = (Interface::open(&sandbox), server.url() + "mcp");
    let send = |path, fields: &[(&str, &str)]| {
        ui.post(
            path,
            &[fields, &[("safety", "local"), ("address", &address)]].concat(),
        )
    };
    assert!(
        send("/new/mcp", &[("name", "none")])
            .unwrap_err()
            .contains("“It signs in with OAuth”")
    );
    let client_fields = [
        ("name", "robot"),
        ("oauth", "client"),
        ("client-id", "robot"),
        ("client-secret", "robot-secret-7f3a"),
    ];
    send("/new/mcp/create", &client_fields).unwrap();

    let person = [("name", "person"), ("oauth", "person")];
    assert!(
        send("/new/mcp/create", &person)
            .unwrap_err()
            .contains("sign in first")
    );
    let begun = send("/sign-in/mcp", &person).unwrap();
    let attribute = |name: &str| {
        begun
            .split(&format!("{name}=\""))
            .nth(1)
            .unwrap()
            .split('"')
            .next()
            .unwrap()
            .replace("&amp;", "&")
    };
    let back = client().get(attribute("href")).send().unwrap();
    // The sign-in may end before it answers.
    let _ = client()
        .get(back.headers()["location"].to_str().unwrap())
        .send();
    let login = value_after(
        &ui.when_done(&attribute("data-source")),
        "stored as",
        "oauth-login",
    );
    send(
        "/new/mcp/create",
        &[&person[..], &[("oauth-login", &login)]].concat(),
    )
    .unwrap();

    let tables = ["robot", "person"].map(|it| ui.page(&format!("/projects/{it}/system/tables")));
    assert!(tables.iter().all(|it| it.contains("notes")), "{tables:?}");
    assert_eq!(
        sandbox.run(&["secrets", "list"]).out,
        "PERSON_LOGIN  file\nROBOT_CLIENT_SECRET  file\n"
    );
    let stored = sandbox.everything_in(".rigorrun");
    assert!(
        sandbox
            .read("issued")
            .lines()
            .chain(["robot-secret"])
            .all(|it| !stored.contains(it))
    );
}
