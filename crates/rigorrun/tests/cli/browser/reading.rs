//! What is found on pages of many makes.

use super::*;

/// `draw(n)` shows the rows of page n.
const DRAW: &str = "<script>const grid = document.querySelector('tbody');
    const rows = n => [1, 2].map(i => `<tr><td>${2 * n + i}<td>open`).join('');
    let at = 0;</script>";

fn serve(request: &Request) -> Reply {
    let (path, query) = request
        .path
        .split_once("?page=")
        .unwrap_or((&request.path, "1"));
    let at: u32 = query.parse().unwrap();
    let part = table(&rows([2 * at - 1, 2 * at]));
    let scripted = |rest: &str| html(format!("{part}{DRAW}{rest}"));
    match path {
        "/numbers" => {
            let link = |n| match n == at {
                true => format!("<li><b>{n}</b>"),
                false => format!("<li><a href=?page={n}>{n}</a>"),
            };
            html(format!(
                "{part}<ul class=pagination>{}</ul>",
                [1, 2, 3].map(link).concat()
            ))
        }
        "/button" => scripted(
            "<button aria-label='Next page' onclick='grid.innerHTML = rows(++at); this.disabled = at == 2'>›</button>",
        ),
        "/more" => scripted(
            "<button onclick='grid.innerHTML += rows(++at); if (at == 2) this.remove()'>Load more</button>",
        ),
        "/endless" => scripted(
            "<style>td { height: 700px }</style><script>onscroll = () => { if (at < 2) grid.innerHTML += rows(++at) }</script>",
        ),
        "/timer" => {
            scripted("<script>setTimeout(() => grid.innerHTML += rows(1) + rows(2), 400)</script>")
        }
        "/fetched" => scripted(
            "<script>fetch('/slow').then(it => it.text()).then(it => grid.innerHTML += it)</script>",
        ),
        "/slow" => {
            pause(400);
            Reply::new(200, "", rows(3..=6))
        }
        "/none" => html(table("<tr><td colspan=2>No tickets.") + DRAW),
        "/stuck" => html(format!("{part}<a href=#>Next</a>")),
        "/short" => html(format!(
            "{part}<p>Showing <b>1</b> to <b>2</b> of <b>1,200</b>"
        )),
        "/foreign" => html(format!("{part}<a href=?page=2>Dalej</a>")),
        "/posted" => html(format!(
            "{part}<form method=post><button>Next</button></form>"
        )),
        "/blank" => html(table("") + DRAW),
        "/shapes" => html(SHAPES),
        "/people/7" => html("<dl><dt>Name<dd>Other<dt>Phone<dd>555 0107</dl>"),
        _ => page(404, "", "Not found"),
    }
}

#[test]
fn every_kind_of_pager_is_followed_or_named() {
    let (sandbox, server) = (Sandbox::new(), Server::start(serve));
    let whole = ["numbers", "button", "more", "endless", "timer", "fetched"];
    let others = [
        ("none", " (rows: 0, by id)"),
        ("stuck", ": its pager leads to no new rows"),
        ("short", ": it speaks of 1200 rows, and 2 were found"),
        ("foreign", ": it has more pages"),
        ("posted", ": it submits a form"),
        ("blank", ": it shows no rows, and does not say so"),
    ];
    let all = [&whole.map(|page| (page, " (rows: 6, by id)"))[..], &others].concat();
    let mut init = sandbox.command(&INIT);
    init.args(["--browser", &server.url]);
    init.args(all.iter().map(|(page, _)| format!("--page={page}")));
    let mut ran = Ran::of(&mut init).exits(0);
    for (page, finding) in all {
        ran = ran.prints(&format!("the table on /{page}{finding}"));
    }
    assert!(server.requests().iter().all(|it| it.method == "GET"));
}

const SHAPES: &str = r#"
<nav><ul><li><a href=/logout>Sign out</a></ul></nav>
<h2>People</h2>
<table><tr><th><input type=checkbox><th>Person no. ▲<th>Name<th>Zip<th>Owed<th>Active<th>Born<th>Updated<th>Actions
<tr><td><input type=checkbox><td>7<td><a href=/people/7>Ana &lt;b&gt;</a><span hidden>x</span><td>007<td>4.50
<td><input type=checkbox checked><td><time datetime=2020-01-02T03:04:05Z>long ago</time><td>Jan. 2, 2021, 3:04 p.m.<td><button>Delete</button></table>
<ol aria-label=Notes><li><b>Author:</b> Ana <p class=body>It came 2 days ago.</p> pinned</ol>
<form id=profile><label>Email <input value=a@b.example></label><label>Plan <select><option>Free<option selected>Pro</select></label>
<label>Token <input type=password value=hidden></label></form>"#;

#[test]
fn tables_lists_and_fields_become_rows_and_can_be_nominated() {
    let server = Server::start(serve);
    let sandbox = project(&server, "", "# Mine.");
    let found = sandbox
        .run(&["page", "/shapes", "--add", "--json"])
        .exits(0)
        .json();
    let tables = items(&found["found"]).map(|it| (text(&it["read"]["table"]), it["rows"].clone()));
    assert_eq!(
        Value::from_iter(tables),
        json!({
            "people": [{ "person_no": 7, "name": "Ana <b>", "zip": "007", "owed": 4.5, "active": true,
                         "born": "2020-01-02T03:04:05Z", "updated": "2021-01-02T15:04:00" }],
            "notes": [{ "author": "Ana", "body": "It came 2 days ago.", "text": "pinned" }],
            "profile": [{ "email": "a@b.example", "plan": "Pro", "_page": "/shapes" }],
        })
    );
    assert!(sandbox.read(PROJECT).contains("# Mine."));

    let read = "{ from: app, page: /shapes, table: detailed, rows: table, follow: name }";
    sandbox.write("more.yaml", format!("reads: [{read}]"));
    sandbox.run(&["setup", "more.yaml"]).exits(0);
    let that = "after.detailed[0].phone == '555 0107' && after.detailed[0].name == 'Ana <b>' \
                && after.profile[0].plan == 'Pro' && after.notes.size() == 1";
    sandbox.write_cases(&[(
        "look",
        json!({ "checks": [{ "name": "all is read", "that": that }] }),
    )]);
    let agent = Server::agent(|_| Reply::says("Seen."));
    sandbox
        .run(&["agent", "add", "--black-box", &agent.url])
        .exits(0);
    sandbox.run_cases().passes_but(&[]);
}

#[test]
fn a_mistake_in_the_project_is_named_on_its_line() {
    let server = Server::start(serve);
    for (read, why) in [
        ("page: /numbers", "takes `page` and `table`"),
        (
            "page: 'file:///', table: t",
            "only pages of http://127.0.0.1",
        ),
        (
            "page: /numbers, table: t, rows: '##'",
            "`rows` is not a CSS selector",
        ),
        (
            "page: /numbers, table: t, key: state",
            "two rows have the same `state`",
        ),
    ] {
        let sandbox = project(&server, "", &format!("reads:\n  - {{ from: app, {read} }}"));
        let start = sandbox.run(&["teach", "start", "--instruction", "Do."]);
        start.refuses(&["project.yaml:6", why]);
    }
    let sandbox = project(&server, ", login: LOGIN", "");
    sandbox.store_login("only-a-password");
    let ran = sandbox.run(&["page", "/"]).refuses(&["USER:PASSWORD"]);
    assert!(!ran.err.contains("only-a-password"));
    let sandbox = project(&server, "", "");
    Ran::of(
        sandbox
            .command(&["page", "/"])
            .env("RIGORRUN_CHROMIUM", "no-such-browser"),
    )
    .refuses(&["RIGORRUN_CHROMIUM is no-such-browser"]);
    Ran::of(
        sandbox
            .command(&["page", "/"])
            .env("RIGORRUN_CHROMIUM", "false"),
    )
    .refuses(&["did not start"]);
}
