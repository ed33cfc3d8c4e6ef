//! A new project on the user's own system: first what would be read, then its files.

use anyhow::{Result, ensure};
use axum::Router;
use axum::extract::Path;
use axum::response::Redirect;
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_app::browser;
use rigorrun_app::init::{self, Draft};
use rigorrun_engine::Watcher;
use rigorrun_judge::diagnostic::Setting;
use rigorrun_project::Safety;
use rigorrun_project::revise::command_words;
use rigorrun_project::secrets::Fresh;
use rigorrun_report::text::visible;
use serde::Deserialize;

use super::credentials::{Credentials, SECRET_HINT, header_fields};
use super::system::tables;
use crate::app::App;
use crate::diagnostic::notes;
use crate::error::{WebError, WebResult};
use crate::form::{FormData, choices, field, folded, hidden, setting};
use crate::layout::{Page, Step};
use crate::parts::{Fragment, heading};
use crate::project::ProjectRef;
use crate::{urls, work};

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
        urls::url(&format!("new/{name}"))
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
                (field("document", "OpenAPI file").required().example("openapi.yaml").hint(PATH_HINT))
                (setting(Setting::BaseUrl).example("http://127.0.0.1:3000").hint("Left empty, the document's first server."))
                (folded("It needs a credential", header_fields()))
            },
            Self::Web => web_fields(),
        }
    }
}

const PATH_HINT: &str = "A path, from the folder in which rigorrun was started.";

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
            (field("file", "SQLite file").required().example("shop.db").hint(PATH_HINT))
        }
        div data-when="database" data-is="postgres" {
            (field("database-url", "Connection URL").secret().required().example("postgres://user:password@127.0.0.1/shop").hint(SECRET_HINT))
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
            (field("password", "Password").secret().required().hint(SECRET_HINT))
        }
        div data-when="login" data-is="window" {
            button formaction=(urls::url("sign-in")) formnovalidate data-into="session" data-busy="Sign in there, then close the window" { "Open a window to sign in" }
            div #session {}
        }
        (folded("Pages and origins", html! {
            (field("pages", "Pages to read").lines(2).example("/orders").hint("One on each line. Left empty, the first page and those in its navigation."))
            (field("login-page", "The page that asks for the password").example("/login").hint("Left empty, wherever the address leads."))
            (field("origins", "Other origins that the pages load from").example("http://127.0.0.1:8080"))
        }))
    }
}

async fn page(kind: Result<Path<Kind>, axum::extract::rejection::PathRejection>) -> WebResult {
    let Path(kind) = kind.map_err(|_| WebError::missing("There is no such page."))?;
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

async fn draft(kind: Kind, form: &FormData, watcher: &Watcher) -> Result<(Draft, Credentials)> {
    let (id, mut secrets) = (form.required("name")?, Credentials::default());
    let safety: Safety = serde_json::from_value(form.required("safety")?.into())?;
    let request = init::Request {
        safety,
        sqlite: form.optional("file").map(Into::into),
        postgres: secrets.take(form, "database-url", &format!("{id} db url"))?,
        mcp: form.optional("address").filter(|_| kind == Kind::Mcp),
        mcp_command: command_words(form.text("command"))?,
        openapi: form.optional("document").map(Into::into),
        base_url: form.optional("base-url"),
        browser: (kind == Kind::Web)
            .then(|| application(form, &id, &mut secrets))
            .transpose()?,
        headers: secrets.headers(form, &id)?,
        smtp: form.number("mail-port")?,
        tenant_table: form.optional("tenant-table"),
        user_table: form.optional("user-table"),
        id,
    };
    Ok((init::draft(&request, watcher).await?, secrets))
}

fn application(form: &FormData, id: &str, secrets: &mut Credentials) -> Result<browser::Request> {
    let mut login = form.optional("session");
    ensure!(
        login.is_some() || form.text("login") != "window",
        "open the window and sign in first"
    );
    if let Some(user) = form.optional("user") {
        let secret = Fresh::named(&format!("{id} login"))?;
        browser::store_password(&secret.name, &user, &form.raw("password").into())?;
        login = Some(secrets.add(secret));
    }
    Ok(browser::Request {
        url: form.required("address")?,
        login_page: form.optional("login-page"),
        loads_from: form.list("origins"),
        pages: form
            .text("pages")
            .split_whitespace()
            .map(Into::into)
            .collect(),
        login,
    })
}

async fn look(Path(kind): Path<Kind>, form: FormData) -> WebResult<Fragment> {
    let found = work::watched(async move |watcher| {
        let (draft, _) = draft(kind, &form, watcher).await?;
        let findings = draft.findings.iter().filter_map(|it| match it {
            init::Finding::Note(note) => Some(note.clone()),
            init::Finding::Detail(_) => None,
        });
        Ok(html! {
            section.found {
                h2 tabindex="-1" data-focus { "What will be read" }
                (tables(&draft.tables))
                (notes(findings))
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

async fn create(Path(kind): Path<Kind>, form: FormData) -> WebResult<Redirect> {
    let made = work::watched(async move |watcher| {
        let (draft, secrets) = draft(kind, &form, watcher).await?;
        draft.write()?;
        secrets.keep();
        let project = rigorrun_project::find(Some(form.text("name")))?;
        let outline = project.outline()?;
        let step = if outline.takes_bait && outline.has_tenancy {
            Step::Cases
        } else {
            Step::Teach
        };
        Ok(step.url(&ProjectRef::at(project.folder().into())))
    });
    Ok(Redirect::to(&made.await?.0))
}

async fn sign_in(form: FormData) -> WebResult<Fragment> {
    let stored = work::watched(async move |_| {
        let secret = Fresh::named(&format!("{} login", form.required("name")?))?;
        let name = secret.name.clone();
        browser::sign_in_by_hand(&form.required("address")?, &name).await?;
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
