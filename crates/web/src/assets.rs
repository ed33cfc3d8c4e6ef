//! The embedded stylesheets, script and icon. They are the same for everyone, and need no token.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use crate::app::App;

const PREFIX: &str = "/assets/";

const CSS: &str = "text/css; charset=utf-8";

const FILES: [(&str, &str, &str); 4] = [
    ("base.css", CSS, rigorrun_report::STYLESHEET),
    (
        "interface.css",
        CSS,
        include_str!("../assets/interface.css"),
    ),
    (
        "interface.js",
        "text/javascript; charset=utf-8",
        include_str!("../assets/interface.js"),
    ),
    (
        "icon.svg",
        "image/svg+xml",
        include_str!("../assets/icon.svg"),
    ),
];

pub fn has(path: &str) -> bool {
    let name = path.strip_prefix(PREFIX);
    FILES.iter().any(|(known, ..)| name == Some(known))
}

pub fn routes() -> Router<App> {
    let serve = |router: Router<App>, (name, kind, text): (&str, &'static str, &'static str)| {
        let file = get(async move || ([(CONTENT_TYPE, kind)], text));
        router.route(&format!("{PREFIX}{name}"), file)
    };
    FILES.into_iter().fold(Router::new(), serve)
}
