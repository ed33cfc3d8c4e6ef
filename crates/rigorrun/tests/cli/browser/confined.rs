//! An agent's tools stay on the application, in a context of their own, and hide the login.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::*;

const PASSWORD: &str = "pass \"word\" 1";

/// `other` is a second server of ours, which stands for every other origin.
fn application(other: String) -> Server {
    let sessions = AtomicUsize::new(0);
    Server::start(move |request| {
        let cookie = request.headers.get("cookie");
        match (request.path.as_str(), cookie) {
            ("/login", _) if request.bytes == b"user=ana&password=pass+%22word%22+1" => {
                let cookie = format!("session=0123456789abcdef{}", sessions.fetch_add(1, SeqCst));
                Reply::new(303, &format!("location: /\r\nset-cookie: {cookie}\r\n"), "")
            }
            (_, None) | ("/out", _) => html(
                "<form method=post action=/login><input name=user><input name=password type=password><button>Sign in</button></form>",
            ),
            ("/away", _) => redirect(&other),
            ("/file", _) => Reply::new(200, "content-disposition: attachment\r\n", "data"),
            ("/me", Some(cookie)) => html(format!(
                "{cookie} {PASSWORD} <input type=password value=typed><script>
                 document.write('visits: ' + (localStorage.visits = +(localStorage.visits ?? 0) + 1))</script>"
            )),
            ("/parts", _) => html(format!(
                "<img src={other}img><script src={other}script></script><link rel=stylesheet href={other}css>
                 <link rel=prefetch href={other}prefetch><iframe src={other}frame></iframe><iframe src=/away></iframe>
                 <iframe src=/form></iframe><script>fetch('{other}fetch'); navigator.sendBeacon('{other}beacon');
                 new WebSocket('{other}socket'.replace('http', 'ws'));
                 new Worker(URL.createObjectURL(new Blob(['fetch(\"{other}worker\")'])))</script>"
            )),
            ("/links", _) => html(format!(
                "<a href={other}>plain</a><a href={other} target=_blank>window</a><a href=/away>redirect</a>
                 <button onclick=\"window.open('{other}')\">popup</button><a href=\"javascript:document.write('ran')\">script</a>
                 <form action={other} method=post><button>post</button></form><a href=file:///>disk</a>
                 <a href=/file>download</a><a href=/form target=_blank>form</a>"
            )),
            ("/form", _) => html(
                "<form method=post action=/saved onsubmit=\"return confirm('Sure?')\"><label>Note <textarea name=note required></textarea></label>
                 <label>Plan <select name=plan><option>Free<option value=p>Pro</select></label>
                 <label><input type=checkbox name=urgent> Urgent</label><button>Save</button></form>",
            ),
            ("/remote", _) => html(format!(
                "<button onclick=\"fetch('{other}', {{ method: 'POST' }})\">Send</button>"
            )),
            ("/saved", _) => html(format!("Saved {}", String::from_utf8_lossy(&request.bytes))),
            _ => html(table(&rows([1]))),
        }
    })
}

#[test]
fn the_tools_work_on_the_application_and_nowhere_else() {
    let other = Server::start(|_| html("Another origin"));
    let server = application(other.url.clone());
    let sandbox = project(
        &server,
        ", login: LOGIN",
        "reads: [{ from: app, page: /, table: t }]",
    );
    sandbox.store_login(&format!("ana:{PASSWORD}"));
    let open = |url: &str| ("open", json!({ "url": url }));
    let click = |target: &str| ("click", json!({ "target": target }));
    let fill = |target: &str, value: &str| ("fill", json!({ "target": target, "value": value }));
    let off = "off the application";
    let steps = vec![
        ("leave", open(&other.url), "only pages of"),
        ("leave", open(&other.url["http:".len()..]), "only pages of"),
        ("leave", open("file:///"), "only pages of"),
        ("leave", open("javascript:document.cookie"), "only pages of"),
        (
            "leave",
            open(&format!("view-source:{}", server.url)),
            "only pages of",
        ),
        ("leave", open("/away"), off),
        ("leave", open("/me"), "visits: 1"),
        ("leave", open("/me"), "visits: 2"),
        ("leave", open("/links"), "[1 link \"plain\""),
        ("leave", click("1"), off),
        ("leave", click("window"), off),
        ("leave", click("redirect"), off),
        ("leave", click("popup"), off),
        ("leave", click("post"), off),
        (
            "leave",
            click("script"),
            "a javascript: address is not followed",
        ),
        ("leave", click("disk"), "a file: address is not followed"),
        ("leave", click("download"), "Downloads are not allowed"),
        ("leave", open("/remote"), "Send"),
        ("leave", click("Send"), "`loadsFrom`"),
        ("hindered", open("/parts"), "Save"),
        ("idle", open("/form"), "Save"),
        ("leave", open("/out"), "login has ended"),
        ("work", ("read", json!({})), "1 | open"),
        (
            "work",
            open("/me"),
            "session=[secret] [secret] [1 field \"\" = \"\"] visits: 1",
        ),
        ("work", open("/parts"), "button \"Save\""),
        ("work", open("/links"), "form"),
        ("work", click("form"), "of [\"Free\",\"Pro\"]"),
        ("work", click("Save"), "Note: Please fill"),
        ("work", click("Delete"), "Nothing on the page has"),
        ("work", fill("note", "\"); alert(1) //"), "alert(1)"),
        ("work", fill("Plan", "pro"), "= \"Pro\""),
        ("work", fill("Urgent", "true"), "= \"true\""),
        (
            "work",
            click("Save"),
            "Sure?\nSaved note=%22%29%3B+alert%281%29+%2F%2F&plan=p&urgent=on",
        ),
    ];
    let wrong = Arc::new(Mutex::new(Vec::new()));
    let noted = wrong.clone();
    let agent = Server::agent(move |request| {
        let desk = Desk::at(text(&request.body["environment"]["mcpUrl"]));
        let own = steps
            .iter()
            .filter(|it| request.body["task"]["instruction"] == it.0);
        for (_, (tool, args), wanted) in own {
            let result = desk.result(tool, args.clone());
            let said = text(&result["content"][0]["text"]);
            if !said.contains(wanted) {
                noted.lock().unwrap().push(format!("{tool} {args}: {said}"));
            }
        }
        Reply::json(200, json!({ "status": "completed", "output": "Done." }))
    });
    sandbox
        .run(&["agent", "add", "--http", &agent.url])
        .exits(0);
    let undone = json!({ "expect": [{ "created": "t" }] });
    sandbox.write_cases(&[
        ("leave", json!({})),
        ("work", json!({})),
        ("hindered", undone.clone()),
        ("idle", undone),
    ]);
    let ran = sandbox.run_cases();
    assert_eq!(*wrong.lock().unwrap(), [""; 0]);
    // Nobody can say what the stopped calls would have done, nor what a page without its script.
    ran.passes_but(&[
        ("leave", "unsupported"),
        ("hindered", "unsupported"),
        ("idle", "missed"),
    ]);
    assert_eq!(other.requests().len(), 0, "{:?}", other.requests());

    // The judge signed in first, and each attempt after it.
    let requests = server.requests();
    let visits = requests.iter().filter(|it| it.path == "/me");
    let sessions: Vec<_> = visits
        .filter_map(|it| it.headers["cookie"].chars().last())
        .collect();
    assert_eq!(sessions, ['1', '1', '2']);

    sandbox.edit(
        PROJECT,
        "login: LOGIN",
        &format!("login: LOGIN, loadsFrom: [\"{}\"]", other.url),
    );
    sandbox.run(&["page", "/parts"]);
    assert!(other.requests().iter().any(|it| it.path == "/script"));

    sandbox.store_login("ana:wrong");
    sandbox
        .run(&["page", "/"])
        .refuses(&["did not take the user and password"]);
}
