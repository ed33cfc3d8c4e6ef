//! Secrets in a form. A typed value is stored, and only its name goes any further.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use maud::{Markup, html};
use rigorrun_io::tls::TlsConfig;
use rigorrun_judge::diagnostic::Setting;
use rigorrun_project::secrets::Fresh;
use secrecy::SecretString;

use crate::form::{FormData, field, setting};

pub const SECRET_HINT: &str =
    "Kept in your keychain or private folder. The project holds only its name.";

const TENANTS: [(&str, &str); 2] = [("first", "First"), ("second", "Second")];

/// The secrets that one form has stored. They are removed unless the form succeeds.
#[derive(Default)]
pub struct Credentials(Vec<Fresh>);

impl Credentials {
    pub fn add(&mut self, secret: Fresh) -> String {
        let name = secret.name.clone();
        self.0.push(secret);
        name
    }

    /// Stores a field's value, if any, as a new secret, and returns its name.
    pub fn take(&mut self, form: &FormData, field: &str, purpose: &str) -> Result<Option<String>> {
        let stored = form
            .secret(field)
            .map(|value| Fresh::holding(purpose, &value));
        Ok(stored.transpose()?.map(|it| self.add(it)))
    }

    /// Stores the value from `header_fields`, and maps the header to the secret's name.
    pub fn headers(&mut self, form: &FormData, owner: &str) -> Result<BTreeMap<String, String>> {
        let header = header_name(form, "header");
        let secret = self.take(form, "header-value", &format!("{owner} {header}"))?;
        ensure!(
            secret.is_none() || !header.is_empty(),
            "fill in the header's name"
        );
        Ok(secret.map(|it| (header, it)).into_iter().collect())
    }

    /// Reads `certificate_fields`, and stores the key.
    pub fn tls(&mut self, form: &FormData, owner: &str) -> Result<TlsConfig> {
        Ok(TlsConfig {
            ca_file: form.optional("ca-file").map(Into::into),
            client_cert: form.optional("client-cert").map(Into::into),
            client_key: self.take(form, "client-key", &format!("{owner} client key"))?,
        })
    }

    pub fn keep(self) {
        self.0.into_iter().for_each(Fresh::keep);
    }
}

/// In `values`, a secret's field has the name under which it is stored, if it is.
pub fn secret_hint(values: &FormData, field: &str) -> String {
    match values.optional(field) {
        Some(name) => format!(
            "Left empty, it stays as it is. A new value replaces the secret `{name}`, wherever that is used."
        ),
        None => SECRET_HINT.into(),
    }
}

pub fn header_fields(values: &FormData) -> Markup {
    html! {
        div.fields-row {
            (field("header", "Header").value("authorization").filled(values))
            (setting(Setting::Credential).secret().example("Bearer …").hint(secret_hint(values, "header-value")))
        }
    }
}

/// `paths` says where a path starts.
pub fn certificate_fields(values: &FormData, paths: &str) -> Markup {
    html! {
        (setting(Setting::CaFile).filled(values).example("certs/ca.pem").hint(format!("A PEM file with a private authority, or the server's self-signed certificate. {paths}")))
        div.fields-row {
            (setting(Setting::ClientCert).filled(values).example("certs/client.pem").hint("A PEM file, if the server asks for one."))
            (setting(Setting::ClientKey).secret().hint(format!("Its PEM text. {}", secret_hint(values, "client-key"))))
        }
    }
}

pub fn tenant_fields() -> Markup {
    html! {
        (field("tenant-header", "Their header").value("authorization"))
        @for (name, label) in TENANTS {
            div.fields-row {
                (field(&format!("{name}-tenant"), &format!("{label} tenant")).hint("Its key, as the agent knows it."))
                (field(&format!("{name}-credential"), &format!("{label} tenant's token")).secret().example("Bearer …").hint(SECRET_HINT))
            }
        }
    }
}

pub struct TenantToken {
    /// `first` or `second`.
    pub position: &'static str,
    pub tenant: String,
    pub header: String,
    pub value: SecretString,
}

/// Reads `tenant_fields`.
pub fn tenant_tokens(form: &FormData) -> Result<Vec<TenantToken>> {
    let (header, mut tokens) = (
        header_name(form, "tenant-header"),
        Vec::<TenantToken>::new(),
    );
    for (position, _) in TENANTS {
        let tenant = form.optional(&format!("{position}-tenant"));
        match (tenant, form.secret(&format!("{position}-credential"))) {
            (None, None) => {}
            (Some(tenant), Some(value)) => {
                ensure!(
                    !header.is_empty(),
                    "fill in the name of the tenants' header"
                );
                ensure!(
                    tokens.iter().all(|it| it.tenant != tenant),
                    "the two tenants have the same key"
                );
                tokens.push(TenantToken {
                    position,
                    tenant,
                    header: header.clone(),
                    value,
                });
            }
            _ => bail!("fill in both the {position} tenant and its token"),
        }
    }
    Ok(tokens)
}

pub fn header_name(form: &FormData, field: &str) -> String {
    form.text(field).trim_end_matches(':').to_lowercase()
}
