//! MySQL's `ssl-mode`, and the names that other drivers have for it.

use std::fmt::Display;

use mysql_async::{ClientIdentity, Conn, Error, IoError, OptsBuilder, SslOpts, TlsError};
use rustls::CertificateError;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::SystemError;
use crate::database_url::Parameters;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

#[derive(Clone)]
pub struct Tls {
    mode: Mode,
    options: SslOpts,
}

impl Tls {
    pub fn disabled() -> Self {
        Self {
            mode: Mode::Disabled,
            options: SslOpts::default(),
        }
    }

    pub fn of(url: &Parameters) -> Result<Self, SystemError> {
        let get = |name: &str| url.get(name).map(String::as_str);
        let unsupported = [
            ("sslcrl", "revocation lists are not supported"),
            ("sslcapath", "name one PEM file with `ssl-ca`"),
            (
                "sslidentity",
                "name PEM files with `ssl-cert` and `ssl-key`",
            ),
            (
                "trustcertificatekeystoreurl",
                "name a PEM file with `ssl-ca`",
            ),
        ];
        if let Some((name, why)) = unsupported.iter().find(|it| get(it.0).is_some()) {
            return Err(wrong(name, why));
        }
        // Prisma's `sslcert`, which comes with no key, is the root.
        let root = (get("sslca").or(get("serversslcert")))
            .or(get("sslcert").filter(|_| get("sslkey").is_none()));
        let mode = mode(url, root.is_some())?;
        let mut options =
            SslOpts::default().with_danger_accept_invalid_certs(mode < Mode::VerifyCa);
        if let Some(root) = root.filter(|_| mode >= Mode::VerifyCa) {
            options = options
                .with_root_certs(vec![certificates("ssl-ca", root)?.into()])
                .with_disable_built_in_roots(true);
        }
        if let Some((chain, path)) = get("sslcert").zip(get("sslkey")) {
            let key = std::fs::read(path).ok();
            let key = key.filter(|pem| PrivateKeyDer::from_pem_slice(pem).is_ok());
            let key =
                key.ok_or_else(|| wrong("ssl-key", "name a readable, unencrypted PEM key"))?;
            let identity = ClientIdentity::new(certificates("ssl-cert", chain)?.into(), key.into());
            options = options.with_client_identity(Some(identity));
        }
        Ok(Self { mode, options })
    }

    pub async fn connect(&self, options: &OptsBuilder) -> Result<Conn, Error> {
        let connect = |tls: Option<SslOpts>| Conn::new(options.clone().ssl_opts(tls));
        if self.mode == Mode::Disabled {
            return connect(None).await;
        }
        match (connect(Some(self.options.clone())).await, self.mode) {
            (Err(Error::Io(_) | Error::Driver(_)), Mode::Preferred) => connect(None).await,
            (Err(error), Mode::VerifyCa) => {
                // The driver always checks a name, so it is given one that the certificate has.
                let name = name_presented(&error).ok_or(error)?;
                let tls = self.options.clone();
                connect(Some(tls.with_danger_tls_hostname_override(Some(name)))).await
            }
            (connected, _) => connected,
        }
    }
}

/// The strictest mode that any option asks for, unless one names the mode itself.
fn mode(url: &Parameters, has_root: bool) -> Result<Mode, SystemError> {
    let get = |name: &str| {
        url.get(name)
            .map(|it| it.replace(['-', '_'], "").to_lowercase())
    };
    let is_on = |name: &str| get(name).is_some_and(|it| !["false", "0"].contains(&&*it));
    let is_off = |name: &str| get(name).is_some() && !is_on(name);
    let is = |name: &str, value: &str| get(name).as_deref() == Some(value);
    // As in MySQL's own client, naming a root asks for it to be checked.
    let unless_root = |mode| if has_root { Mode::VerifyCa } else { mode };
    if let Some(mode) = get("sslmode") {
        return match &*mode {
            "disabled" | "disable" => Ok(Mode::Disabled),
            "preferred" | "prefer" => Ok(unless_root(Mode::Preferred)),
            "required" | "require" | "trust" => Ok(unless_root(Mode::Required)),
            "verifyca" => Ok(Mode::VerifyCa),
            "verifyidentity" | "verifyfull" => Ok(Mode::VerifyIdentity),
            _ => Err(wrong(
                "ssl-mode",
                "use DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY",
            )),
        };
    }
    // Node's `ssl` may be an object.
    let rejects = get("ssl").is_some_and(|it| it.contains("rejectunauthorized\":true"));
    let checks_name = ["sslverifyidentity", "sslcheckhostname"]
        .into_iter()
        .any(is_on);
    Ok(match () {
        () if is("sslaccept", "strict") || is("tls", "true") || rejects || checks_name => {
            Mode::VerifyIdentity
        }
        () if is("sslaccept", "acceptinvalidcerts") || is("tls", "skipverify") => Mode::Required,
        () if is_on("sslverifycert") || is_on("verifyservercertificate") => Mode::VerifyCa,
        () if ["ssl", "usessl", "tls"].into_iter().any(is_off) || is_on("ssldisabled") => {
            Mode::Disabled
        }
        () if ["ssl", "usessl", "requiressl"].into_iter().any(is_on) => unless_root(Mode::Required),
        () => unless_root(Mode::Preferred),
    })
}

/// One of the names in a certificate that was refused only for lacking the host's.
fn name_presented(error: &Error) -> Option<String> {
    let cause = match error {
        Error::Io(IoError::Io(error)) => error.get_ref()?.downcast_ref()?,
        Error::Io(IoError::Tls(TlsError::Tls(error))) => error,
        _ => return None,
    };
    let rustls::Error::InvalidCertificate(CertificateError::NotValidForNameContext {
        presented,
        ..
    }) = cause
    else {
        return None;
    };
    // Each is like `DnsName("*.db.example")` or `IpAddress(192.0.2.1)`.
    let name = presented.first()?.split(['(', ')']).nth(1)?;
    Some(name.trim_matches('"').replace('*', "any"))
}

fn wrong(parameter: &str, why: impl Display) -> SystemError {
    SystemError::Refused(format!("`{parameter}` in the database URL: {why}"))
}

/// The contents of a PEM file.
fn certificates(parameter: &str, path: &str) -> Result<Vec<u8>, SystemError> {
    let unusable = |why: &dyn Display| wrong(parameter, format!("{path}: {why}"));
    let pem = std::fs::read(path).map_err(|error| unusable(&error))?;
    CertificateDer::from_pem_slice(&pem).map_err(|_| unusable(&"it holds no PEM certificate"))?;
    Ok(pem)
}
