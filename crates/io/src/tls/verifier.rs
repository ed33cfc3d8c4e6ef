//! Checks a server against the user's certificates, and then against the system's roots.

use std::sync::OnceLock;

use rustls::CertificateError::{
    ExpiredContext, NotValidForNameContext, NotValidYetContext, UnknownIssuer,
};
use rustls::Error::InvalidCertificate;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

#[derive(Debug)]
pub(super) struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    /// Loading the system's roots is slow, and fails where there are none.
    system: OnceLock<Option<rustls_platform_verifier::Verifier>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Default for Verifier {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

impl Verifier {
    pub fn new(trusted: Vec<CertificateDer<'static>>) -> Self {
        Self {
            trusted,
            system: OnceLock::new(),
            algorithms: default_provider().signature_verification_algorithms,
        }
    }

    fn verify_by_trusted(
        &self,
        server: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let parsed = ParsedCertificate::try_from(server)?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.trusted.iter().cloned());
        let signed = verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &roots,
            chain,
            now,
            self.algorithms.all,
        );
        let named = verify_server_name(&parsed, name);
        if !self.trusted.contains(server) {
            return signed.and(named);
        }
        // The user trusts this very certificate. Plain `openssl req -x509` marks it as an authority
        // and gives it no names, and webpki refuses both, though only after it has checked the dates.
        match (signed, named) {
            (
                dated @ Err(InvalidCertificate(ExpiredContext { .. } | NotValidYetContext { .. })),
                _,
            ) => dated,
            (_, Err(InvalidCertificate(NotValidForNameContext { presented, .. })))
                if presented.is_empty() =>
            {
                Ok(())
            }
            (_, named) => named,
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !self.trusted.is_empty() {
            match self.verify_by_trusted(server, chain, name, now) {
                Err(InvalidCertificate(UnknownIssuer)) => {}
                decided => return decided.map(|()| ServerCertVerified::assertion()),
            }
        }
        let load = || rustls_platform_verifier::Verifier::new(default_provider().into()).ok();
        let system = self.system.get_or_init(load).as_ref();
        (system.ok_or(InvalidCertificate(UnknownIssuer))?)
            .verify_server_cert(server, chain, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, server, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, server, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
