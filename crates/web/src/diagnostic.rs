//! Shows a diagnostic in a page, with each setting under the label of its field.

use maud::{Markup, html};
use rigorrun_judge::diagnostic::{Diagnostic, Location, Part, Setting};
use rigorrun_report::text::visible;

use crate::options;
use crate::parts::sentence;

/// The name and label of a setting's field. Forms are built from these too.
pub fn field_of(setting: Setting) -> (&'static str, &'static str) {
    match setting {
        Setting::AllowedHost => ("host", "Allowed host"),
        Setting::BaseUrl => ("base-url", "The API's address"),
        Setting::BodyFormat => ("body-format", "Body format"),
        Setting::BodyTemplate => ("template", "Body template"),
        Setting::CaFile => ("ca-file", "Certificate to trust"),
        Setting::ClaimPath => ("claim-path", "Claim path"),
        Setting::ClientCert => ("client-cert", "Client certificate"),
        Setting::ClientKey => ("client-key", "Client key"),
        Setting::Credential => ("header-value", "Header value"),
        Setting::Input => ("inputs", "Ticket inputs"),
        Setting::Instruction => ("instruction", "Instruction"),
        Setting::MaxCases => ("most-cases", "Maximum cases"),
        Setting::Method => ("http-method", "Method"),
        Setting::OtherTenant => ("other-tenant", "The other tenant's key"),
        Setting::ProjectName => ("name", "Project name"),
        Setting::Protocol => ("format", "Request format"),
        Setting::Tables => ("tables", "Tables"),
        Setting::Target => ("target", "Target"),
        Setting::Tenant => ("tenant", "The agent acts for"),
        Setting::TenantTable => ("tenant-table", "Table of tenants"),
        Setting::Threats => ("threats", "Threats"),
        Setting::Unchecked => ("unchecked", "Unchecked inputs"),
    }
}

/// The script finds each field by `data-field`.
pub fn message(diagnostic: &Diagnostic) -> Markup {
    let parts = diagnostic.parts();
    let follows_a_setting = |index: usize| matches!(parts[..index], [.., Part::Setting(..)]);
    html! { @for (index, part) in parts.iter().enumerate() { @match part {
        Part::Text(text) => { (sentence(text)) }
        Part::Setting(setting, value) => {
            @let (name, label) = field_of(*setting);
            @if follows_a_setting(index) { " and " }
            span data-field=(name) { "“" (label) "”" }
            @if let Some(value) = value { " set to " code { (visible(value)) } }
        }
    } } }
}

pub fn notes(notes: impl IntoIterator<Item = impl Into<Diagnostic>>) -> Markup {
    let notes = Vec::from_iter(notes.into_iter().map(Into::into));
    html! { @if !notes.is_empty() { ul.notes { @for note in &notes { li { (message(note)) } } } (legend(&notes)) } }
}

pub fn legend<'a>(diagnostics: impl IntoIterator<Item = &'a Diagnostic>) -> Markup {
    let parts = diagnostics.into_iter().flat_map(Diagnostic::parts);
    options::legend(parts.filter_map(|part| match part {
        Part::Text(text) => Some(text.as_str()),
        Part::Setting(..) => None,
    }))
}

pub fn location(location: &Location) -> Markup {
    html! {
        p { code { (visible(&location.file)) ":" (location.line) } }
        @if let Some(excerpt) = &location.excerpt {
            pre { (visible(&excerpt.before)) mark { (visible(&excerpt.after)) } }
        }
    }
}
