//! The fields that say how an MCP server or an HTTP API is called.

use anyhow::{Error, Result};
use maud::{Markup, html};
use rigorrun_judge::diagnostic::Setting;
use rigorrun_project::secrets::Fresh;
use rigorrun_systems::api::{CallSettings, TenantConfig};

use super::credentials::{Credentials, certificate_fields, tenant_fields, tenant_tokens};
use crate::form::{FormData, field, folded, setting};

pub const PATH_HINT: &str = "A path starts from the folder in which rigorrun was started.";

pub fn two_tenants_fields() -> Markup {
    folded(
        "Read it as two tenants",
        html! {
            p.hint { "A row then belongs to those who see it, and cases can be written without a database." }
            (tenant_fields())
        },
    )
}

pub fn network_fields() -> Markup {
    folded(
        "It is on a private network, or has its own certificates",
        html! {
            (setting(Setting::AllowedHost).example("http://api:8000").hint("Plain http may go to this one address, if it is on a private network."))
            (certificate_fields(&FormData::default(), PATH_HINT))
        },
    )
}

pub fn argument_fields() -> Markup {
    folded(
        "Arguments and pace",
        html! {
            (field("arguments", "Values for its parameters").lines(2).example("account_id=1").hint("One on each line. Put a tenant and a colon before one that is that tenant's."))
            (field("call-rate", "Most calls").example("60/min").hint("Left empty, as fast as the API allows."))
        },
    )
}

pub fn call_settings(form: &FormData, id: &str, secrets: &mut Credentials) -> Result<CallSettings> {
    let mut settings = CallSettings {
        headers: secrets.headers(form, id)?,
        rate: form.optional("call-rate"),
        allowed_hosts: form.list("host"),
        tls: secrets.tls(form, id)?,
        ..CallSettings::default()
    };
    for token in tenant_tokens(form)? {
        let secret = Fresh::holding(&format!("{id} {} tenant", token.position), &token.value)?;
        let headers = [(token.header, secrets.add(secret))].into();
        settings.tenants.insert(
            token.tenant,
            TenantConfig {
                headers,
                ..TenantConfig::default()
            },
        );
    }
    for line in form
        .text("arguments")
        .lines()
        .filter(|it| !it.trim().is_empty())
    {
        settings.add_arg(line.trim()).map_err(Error::msg)?;
    }
    Ok(settings)
}
