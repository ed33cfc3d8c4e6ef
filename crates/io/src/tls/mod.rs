//! Whom the HTTP client trusts, the certificate that it shows, and what to say when TLS fails.

mod verifier;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rustls::client::ResolvesClientCert;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{AlertDescription, CertificateError, ClientConfig, Error, SignatureScheme};
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::limited;
use verifier::Verifier;

const MAX_FILE_BYTES: usize = 4 << 20;

/// Paths start from the folder that holds `.rigorrun`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TlsConfig {
    /// A PEM file to trust beside the system's roots: an authority, or the server's own certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_file: Option<PathBuf>,
    /// A PEM file with the certificate to show the server, and its chain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_cert: Option<PathBuf>,
    /// The name of the secret that holds that certificate's key, as PEM text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_key: Option<String>,
}

impl TlsConfig {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// `key` is the value of `client_key`.
    pub fn load(
        &self,
        folder: &Path,
        key: Option<&SecretString>,
    ) -> Result<Certificates, Diagnostic> {
        let read = |path: &PathBuf, setting| {
            let path = folder.join(path);
            read_certificates(&path).map_err(|why| {
                Diagnostic::new(format!("cannot use {}: {why}; correct ", path.display()))
                    .and(setting)
            })
        };
        let trusted = self.ca_file.as_ref().map(|it| read(it, Setting::CaFile));
        let key = match (&self.client_cert, key) {
            (None, None) => None,
            (Some(path), Some(key)) => Some(certified(read(path, Setting::ClientCert)?, key)?),
            _ => return Err(Diagnostic::new("a client certificate needs both ").and(both())),
        };
        Ok(Certificates {
            verifier: Arc::new(Verifier::new(trusted.transpose()?.unwrap_or_default())),
            identity: Arc::new(Identity {
                key,
                was_asked_for: AtomicBool::new(false),
            }),
        })
    }
}

fn both() -> Diagnostic {
    Diagnostic::new(Setting::ClientCert)
        .and(" and ")
        .and(Setting::ClientKey)
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let bytes = limited::read(path, MAX_FILE_BYTES).map_err(|it| it.to_string())?;
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&bytes).collect();
    (found.ok().filter(|it| !it.is_empty())).ok_or("it holds no PEM certificate".into())
}

fn certified(
    chain: Vec<CertificateDer<'static>>,
    key: &SecretString,
) -> Result<Arc<CertifiedKey>, Diagnostic> {
    let wrong = |why: &str| {
        Diagnostic::new(format!("the client key {why}; correct ")).and(Setting::ClientKey)
    };
    let key = parse_key(key.expose_secret());
    let key = key.ok_or_else(|| wrong("is not the PEM text of a key without a passphrase"))?;
    match CertifiedKey::from_der(chain, key, &default_provider()) {
        Ok(key) => Ok(Arc::new(key)),
        Err(Error::InconsistentKeys(_)) => Err(wrong("is not the client certificate's")),
        Err(Error::InvalidCertificate(_)) => Err(Diagnostic::new(
            "the client certificate is not X.509 version 3; issue it with an extension, such as \
             extendedKeyUsage=clientAuth, and give that with ",
        )
        .and(Setting::ClientCert)),
        Err(_) => Err(wrong("is of a kind that is not supported")),
    }
}

/// A form's field or a CI variable may have lost the line breaks, or escaped them.
fn parse_key(text: &str) -> Option<PrivateKeyDer<'static>> {
    let text = (text.replace("\\n", "\n"))
        .replace("-----BEGIN", "\n-----BEGIN")
        .replace("-----END", "\n-----END")
        .replace("KEY-----", "KEY-----\n");
    PrivateKeyDer::from_pem_slice(text.as_bytes()).ok()
}

/// By default, the system's roots and no client certificate.
#[derive(Clone, Debug, Default)]
pub struct Certificates {
    verifier: Arc<Verifier>,
    identity: Arc<Identity>,
}

impl Certificates {
    pub(crate) fn client_config(&self) -> Result<ClientConfig, String> {
        let mut config = ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(self.verifier.clone())
            .with_client_cert_resolver(self.identity.clone());
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(config)
    }

    /// For a first connection that was dropped: some servers turn a client away without an alert.
    pub fn explain_drop(&self) -> Option<Diagnostic> {
        let cause = match self.identity.key {
            Some(_) => "it hung up on the client certificate: give one that it accepts with ",
            None => "it asks for a client certificate: give one with ",
        };
        (self.identity.was_asked_for.load(Relaxed)).then(|| Diagnostic::new(cause).and(both()))
    }
}

#[derive(Debug, Default)]
struct Identity {
    key: Option<Arc<CertifiedKey>>,
    was_asked_for: AtomicBool,
}

impl ResolvesClientCert for Identity {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.was_asked_for.store(true, Relaxed);
        self.key.clone()
    }

    fn has_certs(&self) -> bool {
        self.key.is_some()
    }
}

/// The cause, and what to change.
pub(crate) fn explain(error: &Error) -> Diagnostic {
    use AlertDescription as Alert;
    use CertificateError::*;
    match error {
        Error::InvalidCertificate(Expired | ExpiredContext { .. }) => {
            "its certificate has expired: renew it".into()
        }
        Error::InvalidCertificate(NotValidYet | NotValidYetContext { .. }) => {
            "its certificate is not valid yet: check this machine's clock".into()
        }
        Error::InvalidCertificate(why @ (NotValidForName | NotValidForNameContext { .. })) => {
            format!(
                "its certificate is for another name ({why}): use a name among its subjectAltName"
            )
            .into()
        }
        Error::InvalidCertificate(why) => Diagnostic::new(format!(
            "its certificate is not trusted ({why}): give its authority's certificate, or its own \
             if it is self-signed, with "
        ))
        .and(Setting::CaFile),
        Error::AlertReceived(Alert::CertificateRequired) => {
            Diagnostic::new("it asks for a client certificate: give one with ").and(both())
        }
        Error::AlertReceived(
            alert @ (Alert::BadCertificate
            | Alert::CertificateExpired
            | Alert::CertificateRevoked
            | Alert::CertificateUnknown
            | Alert::DecryptError
            | Alert::HandshakeFailure
            | Alert::UnknownCA
            | Alert::UnsupportedCertificate),
        ) => Diagnostic::new(format!(
            "it sent the TLS alert {alert:?}: if it needs a client certificate, give one that it \
             accepts with "
        ))
        .and(both()),
        Error::InvalidMessage(_) => {
            "it does not speak TLS: start the address with http:// or ws://, or correct its port"
                .into()
        }
        other => format!("TLS failed ({other})").into(),
    }
}
