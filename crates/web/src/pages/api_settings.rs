//! The fields that say how an MCP server or an HTTP API is called.

use anyhow::{Error, Result, bail, ensure};
use maud::{Markup, html};
use rigorrun_judge::diagnostic::Setting;
use rigorrun_systems::api::{CallSettings, TenantConfig};

use super::credentials::{Credentials, SECRET_HINT, certificate_fields};
use crate::form::{FormData, field, folded, setting};

const TENANTS: [(&str, &str); 2] = [("first", "First"), ("second", "Second")];

pub fn tenant_fields() -> Markup {
    folded(
        "Read it as two tenants",
        html! {
            p.hint { "A row then belongs to those who see it, and cases can be written without a database." }
            (field("tenant-header", "Their header").value("authorization"))
            @for (name, label) in TENANTS {
                div.fields-row {
                    (field(&format!("{name}-tenant"), &format!("{label} tenant")).hint("Its key, as the agent knows it."))
                    (field(&format!("{name}-credential"), &format!("{label} tenant's token")).secret().example("Bearer …").hint(SECRET_HINT))
                }
            }
        },
    )
}

pub fn network_fields() -> Markup {
    folded(
        "It is on a private network, or has its own certificates",
        html! {
            (setting(Setting::AllowedHost).example("http://api:8000").hint("Plain http may go to this one address, if it is on a private network."))
            (certificate_fields())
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
    let header = form
        .text("tenant-header")
        .trim_end_matches(':')
        .to_lowercase();
    for (name, _) in TENANTS {
        let secret = secrets.take(
            form,
            &format!("{name}-credential"),
            &format!("{id} {name} tenant"),
        )?;
        match (form.optional(&format!("{name}-tenant")), secret) {
            (None, None) => {}
            (Some(key), Some(secret)) => {
                ensure!(
                    !header.is_empty(),
                    "fill in the name of the tenants' header"
                );
                let headers = [(header.clone(), secret)].into();
                settings.tenants.insert(
                    key,
                    TenantConfig {
                        headers,
                        ..TenantConfig::default()
                    },
                );
            }
            _ => bail!("fill in both the {name} tenant and its token"),
        }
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
