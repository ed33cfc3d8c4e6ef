//! Who is let in.

use reqwest::blocking::RequestBuilder;

use super::{Interface, client};
use crate::support::Sandbox;

fn status(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

#[test]
fn a_request_needs_the_token_and_our_own_origin() {
    let sandbox = Sandbox::new();
    let ui = Interface::open(&sandbox);
    let port = ui.origin.rsplit(':').next().unwrap();
    assert_eq!(status(ui.get("/")), 200);

    for path in [
        "/",
        "/?token=",
        "/?token=0123",
        "/projects/x/runs",
        "/nowhere",
    ] {
        assert_eq!(status(client().get(format!("{}{path}", ui.origin))), 401);
    }
    let guessed = format!("rigorrun-{port}=0123");
    assert_eq!(
        status(client().get(&ui.origin).header("cookie", guessed)),
        401
    );

    let rebound = format!("shop.example:{port}");
    for (name, value) in [
        ("host", rebound.as_str()),
        ("host", "127.0.0.1:1"),
        ("origin", "https://shop.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(status(ui.get("/").header(name, value)), 403, "{value}");
        assert_eq!(status(client().get(&ui.address).header(name, value)), 403);
    }
}
