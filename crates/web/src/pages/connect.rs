//! A new project on the user's own system: first what would be read, then its files.

use anyhow::{Result, ensure};
use axum::Router;
use axum::extract::Path;
use axum::response::Redirect;
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_app::browser;
use rigorrun_app::init::{
    Draft, {self},
};
use rigorrun_engine::Watcher;
use rigorrun_judge::diagnostic::Setting;
use rigorrun_project::Safety;
use rigorrun_project::revise::command_words;
use rigorrun_project::secrets::Fresh;
use rigorrun_report::text::visible;
use serde::Deserialize;

use super::credentials::{Credentials, KEPT, header_fields};
use super::system::tables;
use crate::chosen::Chosen;
use crate::diagnostic::notes;
use crate::form::{Typed, choices, field, folded, hidden, setting};
use crate::layout::{Page, Step};
use crate::parts::{Fragment, heading};
use crate::problem::{Answer, Problem};
use crate::{App, place, work};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/new/{kind}", get(page).post(look))
        .route("/new/{kind}/create", post(create))
        .route("/sign-in", post(sign_in))
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Database,
    Mcp,
    OpenApi,
    Web,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Database, Self::Mcp, Self::OpenApi, Self::Web];

    pub fn url(self) -> String {
        let name = match self {
            Self::Database => "database",
            Self::Mcp => "mcp",
            Self::OpenApi => "openapi",
            Self::Web => "web",
        };
        place::url(&format!("new/{name}"))
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Database => "A database",
            Self::Mcp => "An MCP server",
            Self::OpenApi => "An OpenAPI document",
            Self::Web => "A web application",
        }
    }

    pub fn about(self) -> &'static str {
        match self {
            Self::Database => {
                "Postgres or SQLite. The strongest evidence, and cases are written for you."
            }
            Self::Mcp => "Its read-only tools give the evidence, and the rest do the work.",
            Self::OpenApi => {
                "The API's lists give the evidence, and its other operations do the work."
            }
            Self::Web => {
                "Its pages are read in Chromium. Attach its database for more than appearances."
            }
        }
    }

    fn fields(self) -> Markup {
        match self {
            Self::Database => database_fields("sqlite"),
            Self::Mcp => mcp_fields(),
            Self::OpenApi => html! {
                (field("document", "OpenAPI file").required().example("openapi.yaml").hint(RELATIVE))
                (setting(Setting::BaseUrl).example("http://127.0.0.1:3000").hint("Left empty, the document's first server."))
                (folded("It needs a credential", header_fields()))
            },
            Self::Web => web_fields(),
        }
    }
}

const RELATIVE: &str = "A path, from the folder in which rigorrun was started.";

const SAFETY: [(&str, &str, &str); 4] = [
    (
        "local",
        "Local",
        "Only you use it. Runs add rows of their own, and remove them.",
    ),
    (
        "ephemeral",
        "Ephemeral",
        "It is made for a test and thrown away, as in CI.",
    ),
    (
        "staging",
        "Staging",
        "Others use it too. Their changes are never blamed on the agent.",
    ),
    (
        "production",
        "Production",
        "Nothing is added, reset or written, so most cases cannot run.",
    ),
];

fn database_fields(chosen: &str) -> Markup {
    let kinds = [
        ("none", "None", ""),
        ("sqlite", "SQLite", ""),
        ("postgres", "Postgres", ""),
    ];
    let kinds = &kinds[usize::from(chosen != "none")..];
    html! {
        div.inline-choices { (choices("database", "Database", chosen, kinds)) }
        div data-when="database" data-is="sqlite" {
            (field("file", "SQLite file").required().example("shop.db").hint(RELATIVE))
        }
        div data-when="database" data-is="postgres" {
            (field("database-url", "Connection URL").secret().required().example("postgres://user:password@127.0.0.1/shop").hint(KEPT))
        }
    }
}

fn mcp_fields() -> Markup {
    let ways = [
        ("address", "It is running", ""),
        ("command", "Start it with a command", ""),
    ];
    html! {
        div.inline-choices { (choices("server", "Server", "address", &ways)) }
        div data-when="server" data-is="address" {
            (field("address", "Address").required().example("http://127.0.0.1:9000/mcp"))
            (folded("It needs a credential", header_fields()))
        }
        div data-when="server" data-is="command" {
            (field("command", "Command").required().example("node server.js").hint("Run without a shell, in the folder in which rigorrun was started."))
        }
    }
}

fn web_fields() -> Markup {
    let ways = [
        ("none", "None", ""),
        ("password", "User name and password", ""),
        ("window", "I will sign in myself", ""),
    ];
    html! {
        (field("address", "Address").required().example("http://127.0.0.1:3000/"))
        div.inline-choices { (choices("login", "Login", "none", &ways)) }
        div.fields-row data-when="login" data-is="password" {
            (field("user", "User name").required())
            (field("password", "Password").secret().required().hint(KEPT))
        }
        div data-when="login" data-is="window" {
            button formaction=(place::url("sign-in")) formnovalidate data-into="session" data-busy="Sign in there, then close the window" { "Open a window to sign in" }
            div #session {}
        }
        (folded("Pages and origins", html! {
            (field("pages", "Pages to read").lines(2).example("/orders").hint("One on each line. Left empty, the first page and those in its navigation."))
            (field("login-page", "The page that asks for the password").example("/login").hint("Left empty, wherever the address leads."))
            (field("origins", "Other origins that the pages load from").example("http://127.0.0.1:8080"))
        }))
    }
}

async fn page(kind: Result<Path<Kind>, axum::extract::rejection::PathRejection>) -> Answer {
    let Path(kind) = kind.map_err(|_| Problem::missing("There is no such page."))?;
    let form = html! {
        form.card method="post" action=(kind.url()) data-forget {
            (setting(Setting::ProjectName).required().example("shop").hint("Letters, digits, `-` and `_`."))
            (kind.fields())
            @if kind != Kind::Database {
                (folded("Attach its database", html! {
                    p.hint { "A system's own answers can be wrong. With its database attached, that is what decides." }
                    (database_fields("none"))
                }))
            }
            (choices("safety", "What kind of system is it?", "", &SAFETY))
            (folded("Tenants and mail", html! {
                div.fields-row {
                    (setting(Setting::TenantTable).hint("Left empty, one is proposed."))
                    (field("user-table", "Table of users"))
                }
                (field("mail-port", "Port for its outgoing mail").number(1, u16::MAX.into())
                    .hint("Point the system's SMTP at this port of 127.0.0.1, and each mail becomes evidence."))
            }))
            div.actions { button.primary data-busy="Reading" { "See what will be read" } span.quiet { "This only reads." } }
        }
    };
    Ok(Page::new(kind.title())
        .body(html! { div.narrow { (heading(kind.title(), kind.about())) (form) } }))
}

async fn draft(kind: Kind, typed: &Typed, watcher: &Watcher) -> Result<(Draft, Credentials)> {
    let (id, mut secrets) = (typed.needed("name")?, Credentials::default());
    let safety: Safety = serde_json::from_value(typed.needed("safety")?.into())?;
    let request = init::Request {
        safety,
        sqlite: typed.given("file").map(Into::into),
        postgres: secrets.take(typed, "database-url", &format!("{id} db url"))?,
        mcp: typed.given("address").filter(|_| kind == Kind::Mcp),
        mcp_command: command_words(typed.text("command"))?,
        openapi: typed.given("document").map(Into::into),
        base_url: typed.given("base-url"),
        browser: (kind == Kind::Web)
            .then(|| application(typed, &id, &mut secrets))
            .transpose()?,
        headers: secrets.headers(typed, &id)?,
        smtp: typed.number("mail-port")?,
        tenant_table: typed.given("tenant-table"),
        user_table: typed.given("user-table"),
        id,
    };
    Ok((init::draft(&request, watcher).await?, secrets))
}

fn application(typed: &Typed, id: &str, secrets: &mut Credentials) -> Result<browser::Request> {
    let mut login = typed.given("session");
    ensure!(
        login.is_some() || typed.text("login") != "window",
        "open the window and sign in first"
    );
    if let Some(user) = typed.given("user") {
        let secret = Fresh::named(&format!("{id} login"))?;
        browser::store_password(&secret.name, &user, &typed.exactly("password").into())?;
        login = Some(secrets.add(secret));
    }
    Ok(browser::Request {
        url: typed.needed("address")?,
        login_page: typed.given("login-page"),
        loads_from: typed.list("origins"),
        pages: typed
            .text("pages")
            .split_whitespace()
            .map(Into::into)
            .collect(),
        login,
    })
}

async fn look(Path(kind): Path<Kind>, typed: Typed) -> Answer<Fragment> {
    let found = work::watched(async move |watcher| {
        let (draft, _) = draft(kind, &typed, watcher).await?;
        // An indented finding repeats a line of the file.
        let findings = draft.findings.iter().filter(|it| !it.starts_with(' '));
        Ok(html! {
            section.found {
                h2 tabindex="-1" data-focus { "What will be read" }
                (tables(&draft.tables))
                (notes(findings.cloned()))
                (folded("The project's file", html! { pre { (visible(draft.text())) } }))
                div.actions {
                    button.primary formaction={ (kind.url()) "/create" } data-into="creation" data-busy="Creating" { "Create the project" }
                    span.quiet { "Every verdict rests on this, and you can edit it later." }
                }
                div #creation {}
            }
        })
    });
    Ok(found.await?.0.into())
}

async fn create(Path(kind): Path<Kind>, typed: Typed) -> Answer<Redirect> {
    let made = work::watched(async move |watcher| {
        let (draft, secrets) = draft(kind, &typed, watcher).await?;
        draft.write()?;
        secrets.keep();
        let project = rigorrun_project::find(Some(typed.text("name")))?;
        let outline = project.outline()?;
        let step = if outline.takes_bait && outline.has_tenancy {
            Step::Cases
        } else {
            Step::Teach
        };
        Ok(step.url(&Chosen::at(project.folder().into())))
    });
    Ok(Redirect::to(&made.await?.0))
}

async fn sign_in(typed: Typed) -> Answer<Fragment> {
    let stored = work::watched(async move |_| {
        let secret = Fresh::named(&format!("{} login", typed.needed("name")?))?;
        let name = secret.name.clone();
        browser::sign_in_by_hand(&typed.needed("address")?, &name).await?;
        secret.keep();
        Ok(name)
    });
    let (name, _) = stored.await?;
    Ok(html! {
        p.notice.pass role="status" { "Your session is stored as the secret " code { (name) } "." }
        (hidden("session", &name))
    }
    .into())
}
