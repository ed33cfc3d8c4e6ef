//! The sink's certificate, and to whom it offers TLS.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_rustls::TlsAcceptor;

const HOSTS: [&str; 4] = ["localhost", "127.0.0.1", "::1", "host.docker.internal"];

/// How the sink speaks TLS. If left out, STARTTLS is there for a mailer that asks for it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tls {
    /// STARTTLS is offered to every mailer.
    Starttls,
    /// Each connection starts with TLS, as on port 465.
    Implicit,
    /// Plain text only.
    None,
}

/// The sink's private key, its certificate, and that of the authority which signed it.
pub struct Certificate {
    pub pem: String,
}

impl Certificate {
    /// The authority's key is not kept, so whoever trusts it trusts this one certificate only.
    pub fn generate() -> Result<Self, rcgen::Error> {
        let mut authority = CertificateParams::default();
        (authority.distinguished_name).push(DnType::CommonName, "rigorrun mail sink authority");
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let mut sink = CertificateParams::new(HOSTS.map(String::from))?;
        (sink.distinguished_name).push(DnType::CommonName, "rigorrun mail sink");
        sink.use_authority_key_identifier_extension = true;
        sink.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        sink.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];

        let (authority_key, key) = (KeyPair::generate()?, KeyPair::generate()?);
        let root = authority.self_signed(&authority_key)?;
        let signed = sink.signed_by(&key, &Issuer::new(authority, authority_key))?;
        let pem = [key.serialize_pem(), signed.pem(), root.pem()].concat();
        Ok(Self { pem })
    }

    /// The certificate for a mailer to trust.
    pub fn authority(&self) -> Option<&str> {
        Some(&self.pem[self.pem.rfind("-----BEGIN CERTIFICATE-----")?..])
    }

    fn server_config(&self) -> Option<ServerConfig> {
        let certificate = CertificateDer::from_pem_slice(self.pem.as_bytes()).ok()?;
        let key = PrivateKeyDer::from_pem_slice(self.pem.as_bytes()).ok()?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ServerConfig::builder_with_provider(provider);
        let builder = builder.with_safe_default_protocol_versions().ok()?;
        let builder = builder.with_no_client_auth();
        builder.with_single_cert(vec![certificate], key).ok()
    }

    pub fn is_usable(&self) -> bool {
        self.server_config().is_some()
    }
}

pub(super) struct Policy {
    pub setting: Option<Tls>,
    pub acceptor: TlsAcceptor,
    was_refused: AtomicBool,
}

impl Policy {
    pub fn new(setting: Option<Tls>, certificate: &Certificate) -> Option<Self> {
        Some(Self {
            setting,
            acceptor: Arc::new(certificate.server_config()?).into(),
            was_refused: AtomicBool::new(false),
        })
    }

    /// Most mailers upgrade as soon as STARTTLS is offered, and then hang up on a certificate that
    /// they do not trust. Python's smtplib, known by its `ehlo` in lower case, never upgrades
    /// unless it is told to, and cannot unless it is offered.
    pub fn offers_starttls(&self, greeting: &str) -> bool {
        match self.setting {
            Some(setting) => setting == Tls::Starttls,
            None => greeting == "ehlo" && !self.was_refused(),
        }
    }

    pub fn note_refusal(&self) {
        self.was_refused.store(true, Relaxed);
    }

    /// Whether a mailer has hung up on the certificate.
    pub fn was_refused(&self) -> bool {
        self.was_refused.load(Relaxed)
    }
}
