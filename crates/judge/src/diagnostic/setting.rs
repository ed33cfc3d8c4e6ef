//! The settings that are both an option of the command line and a field of the interface.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    AllowedHost,
    BaseUrl,
    BodyFormat,
    BodyTemplate,
    CaFile,
    ClaimPath,
    ClientCert,
    ClientKey,
    Credential,
    Input,
    Instruction,
    MaxCases,
    Method,
    OtherTenant,
    ProjectName,
    Protocol,
    Tables,
    Target,
    Tenant,
    TenantTable,
    Threats,
    Unchecked,
}

impl Setting {
    /// What to type on the command line. Records store this form too.
    pub(super) fn argument(self, value: Option<&str>) -> String {
        let option = match self {
            Self::AllowedHost => "--allow-host",
            Self::BaseUrl => "--base-url",
            Self::BodyFormat => "--body-format",
            Self::BodyTemplate => "--body-template",
            Self::CaFile => "--ca-file",
            Self::ClaimPath => "--claim-path",
            Self::ClientCert => "--client-cert",
            Self::ClientKey => "--client-key",
            Self::Credential => "--header authorization=NAME, after `rigorrun secrets set NAME`",
            Self::Input => "--input",
            Self::Instruction => "--instruction",
            Self::MaxCases => "--max-cases",
            Self::Method => "--method",
            Self::OtherTenant => "--other-tenant",
            Self::ProjectName => "--id",
            Self::Protocol => "--protocol",
            Self::Tables => "--tables",
            Self::Target => "--target",
            Self::Tenant => "--tenant",
            Self::TenantTable => "--tenant-table",
            Self::Threats => "--threats",
            Self::Unchecked => "--unchecked",
        };
        let is_plain = |c: char| c.is_alphanumeric() || "._-:/".contains(c);
        match value {
            None => option.into(),
            Some(value) if value.chars().all(is_plain) => format!("{option} {value}"),
            Some(value) => format!("{option} '{}'", value.replace('\'', r"'\''")),
        }
    }
}
