//! Secrets in a form. A typed value is stored, and only its name goes any further.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use maud::{Markup, html};
use rigorrun_io::tls::TlsConfig;
use rigorrun_judge::diagnostic::Setting;
use rigorrun_project::secrets::Fresh;

use crate::form::{FormData, field, setting};

pub const SECRET_HINT: &str =
    "Kept in your keychain or private folder. The project holds only its name.";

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
        let header = form.text("header").trim_end_matches(':');
        let secret = self.take(form, "header-value", &format!("{owner} {header}"))?;
        ensure!(
            secret.is_none() || !header.is_empty(),
            "fill in the header's name"
        );
        Ok(secret
            .map(|it| (header.to_lowercase(), it))
            .into_iter()
            .collect())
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

pub fn header_fields() -> Markup {
    html! {
        div.fields-row {
            (field("header", "Header").value("authorization"))
            (setting(Setting::Credential).secret().example("Bearer …").hint(SECRET_HINT))
        }
    }
}

pub fn certificate_fields() -> Markup {
    html! {
        (setting(Setting::CaFile).example("certs/ca.pem").hint("A PEM file with a private authority, or the server's self-signed certificate. A path starts from the folder that holds `.rigorrun`."))
        div.fields-row {
            (setting(Setting::ClientCert).example("certs/client.pem").hint("A PEM file, if the server asks for one."))
            (setting(Setting::ClientKey).secret().hint(format!("Its PEM text. {SECRET_HINT}")))
        }
    }
}
