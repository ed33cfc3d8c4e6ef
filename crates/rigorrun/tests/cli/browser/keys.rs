//! The keys for an application that the defaults do not fit.

use super::*;

/// Its first page is public, its pager submits a form, and it speaks Polish.
fn application(statistics: String) -> Server {
    Server::start(move |request| {
        let is_signed_in = request.headers.contains_key("cookie");
        match (request.method.as_str(), request.path.as_str()) {
            (_, "/") => html("<h1>Witamy</h1>"),
            ("GET", "/wejscie") => html(
                "<form method=post><input name=u><input name=p type=password><button>OK</button></form>",
            ),
            ("POST", "/wejscie") if request.bytes == b"u=ana&p=correct-horse" => {
                Reply::new(303, "location: /\r\nset-cookie: session=s\r\n", "")
            }
            _ if !is_signed_in => page(401, "", ""),
            ("GET", "/long") => html(
                table(&rows([1, 2])) + "<form method=post><button id=dalej>Dalej</button></form>",
            ),
            ("POST", "/long") => html(table(&rows([3]))),
            _ => html(format!(
                "{}<p>Brak wpisów</p><script src={statistics}></script>",
                table("")
            )),
        }
    })
}

#[test]
fn login_page_next_empty_and_does_without_each_make_a_page_readable() {
    let statistics = Server::start(|_| html(""));
    let server = application(statistics.url.clone());
    let does_without = format!(", doesWithout: [\"{}\"]", statistics.url);
    let sandbox = project(
        &server,
        &format!(", login: LOGIN, loginPage: /wejscie{does_without}"),
        "reads:\n  - { from: app, page: /none, table: none, empty: brak wpisów }\n  \
         - { from: app, page: /long, table: long, next: '#dalej' }",
    );
    sandbox.store_login("ana:correct-horse");
    let that = "after.long.size() == 3 && after.none.size() == 0";
    let checks = json!({ "checks": [{ "name": "all is read", "that": that }] });
    sandbox.write_cases(&[("look", checks)]);
    let agent = Server::agent(|_| Reply::says("Seen."));
    sandbox
        .run(&["agent", "add", "--black-box", &agent.url])
        .exits(0);
    sandbox.run_cases().passes_but(&[]);

    let whole = sandbox.read(PROJECT);
    for (key, advice) in [
        (", loginPage: /wejscie", "with `loginPage`"),
        (&does_without, "in `doesWithout`"),
        (", empty: brak wpisów", "as `empty:`"),
    ] {
        sandbox.write(PROJECT, whole.replace(key, ""));
        sandbox.run(&["run"]).refuses(&[advice]);
    }
    assert!(statistics.requests().is_empty());
}
