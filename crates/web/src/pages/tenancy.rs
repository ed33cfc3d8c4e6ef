//! The form that says whose each row is.

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::routing::post;
use maud::{Markup, html};
use rigorrun_judge::diagnostic::Setting;
use rigorrun_project::form_edit::Part;
use rigorrun_project::{Project, TenancyForm};

use crate::app::App;
use crate::error::WebResult;
use crate::form::{FormData, field, hidden, setting};
use crate::parts::{Fragment, saved};
use crate::project::ProjectRef;

const MAX_LINES: usize = 10;

pub fn routes() -> Router<App> {
    Router::new().route("/system/tenancy", post(save))
}

pub fn form(chosen: &ProjectRef, project: &Project) -> Result<Markup> {
    let now = project.tenancy_form()?;
    let lines = |text: &str| text.lines().count().clamp(1, MAX_LINES) + 1;
    let list = |name, label, items: &[String]| {
        let text = items.join("\n");
        field(name, label).lines(lines(&text)).value(text)
    };
    Ok(html! {
        section #tenancy.setting data-region {
            div { h2 { "Ownership" } p.hint { "Whose each row is. Every verdict on a boundary rests on this." } }
            form method="post" action=(chosen.url("system/tenancy")) data-refresh data-forget {
                (hidden("version", &project.edit(Part::Key("tenancy"))?.version()))
                (setting(Setting::TenantTable).value(&now.tenants)
                    .hint("A row belongs to the tenants that its links lead to."))
                details.fold open[!now.parent.is_empty() || !now.default_tenant.is_empty()] {
                    summary { "Some tenants hold others" }
                    (field("parent", "Column that names a tenant's parent").value(&now.parent)
                        .hint("A child's rows are its parent's too."))
                    (field("default-tenant", "Key of the default tenant").value(&now.default_tenant)
                        .hint("It holds every tenant's rows, and owns only those that no other has."))
                }
                (field("user-table", "Table of users").value(&now.users)
                    .hint("Adds cases between users. Leave it empty if the agent acts for a whole tenant."))
                (list("memberships", "Memberships", &now.memberships)
                    .hint("Tables that join a person to a tenant, one on each line."))
                (list("joins", "Joins", &now.joins)
                    .hint("Tables that give their tenants to the records that they point at, as `table` or `table.column`."))
                (field("links", "Links").lines(lines(&now.links)).value(&now.links)
                    .hint("Those that no foreign key declares, such as `invoices.org_id: organizations`. With `none`, a foreign key gives no owner."))
                (list("logs", "Logs", &now.logs)
                    .hint("Their new rows may point at any tenant. Name only tables whose rows grant and change nothing."))
                (field("public", "Public rows").lines(lines(&now.public)).value(&now.public)
                    .hint("Rows that anyone may read, such as `- { table: events, where: { published: true } }`."))
                button #save-tenancy data-busy="Checking" { "Save the ownership" }
                div.answer {}
            }
        }
    })
}

async fn save(State(app): State<App>, project: ProjectRef, form: FormData) -> WebResult<Fragment> {
    app.require_idle(&project)?;
    let typed = TenancyForm {
        tenants: form.text("tenant-table").into(),
        parent: form.text("parent").into(),
        default_tenant: form.text("default-tenant").into(),
        users: form.text("user-table").into(),
        memberships: form.list("memberships"),
        joins: form.list("joins"),
        logs: form.list("logs"),
        links: form.raw("links").into(),
        public: form.raw("public").into(),
    };
    project
        .with_system(async move |it, watcher| {
            rigorrun_app::settings::save_tenancy(it, form.text("version"), &typed, watcher).await
        })
        .await?;
    Ok(saved())
}
