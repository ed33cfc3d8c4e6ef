//! A new project on the user's own system: first what would be read, then its files.

use anyhow::{Result, ensure};
use axum::Router;
use axum::extract::Path;
use axum::response::Redirect;
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_app::browser;
use rigorrun_app::init::{self, Database, Draft};
use rigorrun_engine::Watcher;
use rigorrun_judge::diagnostic::Setting;
use rigorrun_project::Safety;
use rigorrun_project::revise::command_words;
use rigorrun_project::secrets::Fresh;
use rigorrun_report::text::visible;
use rigorrun_systems::api::{McpConfig, OpenApiConfig};
use rigorrun_systems::browser::Config as BrowserConfig;
use rigorrun_systems::{SystemConfig, http_sink, mail};
use serde::Deserialize;

use super::api_settings::{
    PATH_HINT, argument_fields, call_settings, network_fields, two_tenants_fields,
};
use super::credentials::{Credentials, SECRET_HINT, header_fields};
use super::oauth;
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
                "Postgres, MySQL, MariaDB or SQLite. The strongest evidence, and cases are written for you."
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
            Self::Database => database_fields(false),
            Self::Mcp => mcp_fields(),
            Self::OpenApi => html! {
                (field("document", "OpenAPI file or address").required().example("openapi.yaml").hint(PATH_HINT))
                (setting(Setting::BaseUrl).example("http://127.0.0.1:3000").hint("Left empty, the document's first server."))
                (folded("It needs a credential", header_fields(&FormData::default())))
                (network_fields())
                (two_tenants_fields())
                (argument_fields())
            },
            Self::Web => web_fields(),
        }
    }
}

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

fn database_fields(is_optional: bool) -> Markup {
    let none = is_optional.then_some(("none", "None", ""));
    let databases = Database::all().map(|it| (it.key, it.option.title, ""));
    let kinds = Vec::from_iter(none.into_iter().chain(databases));
    html! {
        div.inline-choices { (choices("database", "Database", kinds[0].0, &kinds)) }
        @for Database { key, option } in Database::all() {
            @let input = field(option.field, option.label).required().example(option.example);
            div data-when="database" data-is=(key) {
                @if option.is_secret { (input.secret().hint(format!("To take bait, its role must be allowed to insert and delete. {SECRET_HINT}"))) } @else { (input.hint(PATH_HINT)) }
            }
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
            (folded("It needs a credential", header_fields(&FormData::default())))
            (oauth::fields())
            (network_fields())
            (two_tenants_fields())
        }
        div data-when="server" data-is="command" {
            (field("command", "Command").required().example("node server.js").hint("Run without a shell, in the folder that holds `.rigorrun`."))
        }
        (argument_fields())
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
            button formaction=(urls::url("sign-in")) formnovalidate data-looks data-into="session" data-busy="Sign in there, then close the window" { "Open a window to sign in" }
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
                    (database_fields(true))
                }))
            }
            (choices("safety", "What kind of system is it?", "", &SAFETY))
            (folded("Tenants, mail and webhooks", html! {
                div.fields-row {
                    (setting(Setting::TenantTable).hint("Left empty, one is proposed."))
                    (field("user-table", "Table of users"))
                }
                (field("mail-port", "Port for its outgoing mail").number(1, u16::MAX.into())
                    .hint("Point the system's SMTP at this port of 127.0.0.1, and each mail becomes evidence."))
                (field("http-sink-port", "Port for mail, SMS and webhooks over HTTP").number(1, u16::MAX.into())
                    .hint("Point the SDK of SendGrid, Resend, Postmark, Mailgun, SES, Twilio or Slack at this port of 127.0.0.1."))
            }))
            div.actions { button.primary data-looks data-busy="Reading" { "See what will be read" } span.quiet { "This only reads." } }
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
        connections: connections(kind, form, &id, &mut secrets)?,
        pages: form
            .text("pages")
            .split_whitespace()
            .map(Into::into)
            .collect(),
        tenant_table: form.optional("tenant-table"),
        user_table: form.optional("user-table"),
        id,
    };
    Ok((init::draft(&request, watcher).await?, secrets))
}

fn connections(
    kind: Kind,
    form: &FormData,
    id: &str,
    secrets: &mut Credentials,
) -> Result<Vec<SystemConfig>> {
    let mut all = Vec::new();
    for database in Database::all() {
        let field = database.option.field;
        let value = match database.option.is_secret {
            true => secrets.take(form, field, &format!("{id} db url"))?,
            false => form.optional(field),
        };
        all.extend(value.map(|it| database.config(&it)).transpose()?);
    }
    let settings = call_settings(form, id, secrets)?;
    match kind {
        Kind::Database => {}
        Kind::Mcp => {
            let command = command_words(form.text("command"))?;
            let config = McpConfig::new(form.optional("address"), command, settings);
            let oauth = oauth::config(form, id, secrets)?;
            all.push(SystemConfig::Mcp(McpConfig { oauth, ..config }));
        }
        Kind::OpenApi => {
            let (document, base_url) = (form.required("document")?, form.optional("base-url"));
            all.push(SystemConfig::OpenApi(OpenApiConfig::new(
                document.into(),
                base_url,
                settings,
            )?));
        }
        Kind::Web => all.push(SystemConfig::Browser(application(form, id, secrets)?)),
    }
    let mail_port = form.number("mail-port")?;
    all.extend(mail_port.map(|port| SystemConfig::Smtp(mail::Config::at(port))));
    let sink_port = form.number("http-sink-port")?;
    all.extend(sink_port.map(|port| SystemConfig::HttpSink(http_sink::Config::at(port))));
    Ok(all)
}

fn application(form: &FormData, id: &str, secrets: &mut Credentials) -> Result<BrowserConfig> {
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
    Ok(BrowserConfig {
        url: form.required("address")?,
        login_page: form.optional("login-page"),
        loads_from: form.list("origins"),
        login,
        ..BrowserConfig::default()
    })
}

async fn look(Path(kind): Path<Kind>, form: FormData) -> WebResult<Fragment> {
    let found = work::watched(async move |watcher| {
        let (draft, _) = draft(kind, &form, watcher).await?;
        Ok(html! {
            section.found {
                h2 tabindex="-1" data-focus { "What will be read" }
                (tables(&draft.tables))
                (notes(draft.findings.clone()))
                @for section in &draft.summary { h3 { (section.heading) } (notes(section.lines.clone())) }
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
        let outline = project.outline();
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
