//! An agent's settings as options of the command line.

use rigorrun_judge::value::text_of;
use serde_json::{Value, json};

use super::address::with_placeholders_only;
use super::{Config, without_query};

/// The keys that take one value, and their options.
const SINGLE: [(&str, &str); 11] = [
    ("method", "--method"),
    ("bodyFormat", "--body-format"),
    ("protocol", "--protocol"),
    ("target", "--target"),
    ("caller", "--caller"),
    ("bodyTemplate", "--body-template"),
    ("laterTemplate", "--later-template"),
    ("claimPath", "--claim-path"),
    ("streamEnd", "--stream-end"),
    ("completion", "--completion"),
    ("reply", "--reply"),
];

const TLS: [(&str, &str); 3] = [
    ("caFile", "--ca-file"),
    ("clientCert", "--client-cert"),
    ("clientKey", "--client-key"),
];

impl Config {
    pub fn options(&self) -> Vec<String> {
        let mut words = Vec::new();
        let mut add = |option: &str, value: String| words.extend([option.into(), value]);
        add("--agent", with_placeholders_only(&self.endpoint));
        for host in &self.allowed_hosts {
            add("--allow-host", host.clone());
        }
        for (name, secret) in &self.headers {
            add("--header", format!("{name}={secret}"));
        }
        let written = json!(self);
        for (key, option) in SINGLE {
            if !written[key].is_null() {
                add(option, text_of(&written[key]));
            }
        }
        if let Some(later) = &self.later_endpoint {
            add("--later-endpoint", with_placeholders_only(later));
        }
        for (name, value) in &self.later_headers {
            add("--later-header", format!("{name}={value}"));
        }
        for (key, option) in TLS {
            if let Some(value) = written["tls"][key].as_str() {
                add(option, value.into());
            }
        }
        for opening in &self.open {
            let mut written: Value = json!(opening);
            written["endpoint"] = without_query(&opening.endpoint).into();
            add("--open", written.to_string());
        }
        let auth = self.auth.clone().unwrap_or_default();
        if !auth.command.is_empty() {
            let command = shlex::try_join(auth.command.iter().map(String::as_str));
            add("--auth-command", command.unwrap_or_default());
        }
        for entry in &auth.principals {
            let tenant = entry.tenant.as_deref().unwrap_or_default();
            for (name, secret) in &entry.headers {
                add("--tenant-header", format!("{tenant}:{name}={secret}"));
            }
        }
        let switches = [
            ("--stream", self.stream),
            ("--send-policy", self.send_policy),
            ("--no-send-principal", self.send_principal == Some(false)),
        ];
        let set = switches.into_iter().filter(|(_, is_set)| *is_set);
        words.extend(set.map(|(option, _)| option.into()));
        words
    }
}
