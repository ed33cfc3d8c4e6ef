//! libpq's `sslmode`, on rustls.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;

use crate::SystemError;
use crate::database_url::Parameters;

/// The modes to try in turn, and how to check the server.
pub fn settings(url: &Parameters) -> Result<(&'static [SslMode], ClientConfig), SystemError> {
    let get = |name: &str| url.get(name).map(String::as_str);
    // Prisma's `sslcert`, which comes with no key, is the root.
    let root = get("sslrootcert").or(get("sslcert").filter(|_| get("sslkey").is_none()));
    let system = root == Some("system");
    let mode = match (get("sslmode"), get("ssl")) {
        _ if get("sslaccept") == Some("strict") => "verify-full",
        (Some(mode), _) => mode,
        _ if system => "verify-full",
        (None, Some("true" | "1")) => "require",
        (None, Some("false" | "0")) => "disable",
        (None, mode) => mode.unwrap_or("prefer"),
    };
    let modes: &[SslMode] = match mode {
        "disable" => &[SslMode::Disable],
        "allow" => &[SslMode::Disable, SslMode::Require],
        "prefer" => &[SslMode::Prefer, SslMode::Disable],
        "require" | "no-verify" | "verify-ca" | "verify-full" => &[SslMode::Require],
        _ => {
            let known = "use disable, allow, prefer, require, verify-ca or verify-full";
            return Err(wrong("sslmode", known));
        }
    };
    if let Some(name) = ["sslcrl", "sslcrldir"].iter().find(|n| get(n).is_some()) {
        return Err(wrong(name, "revocation lists are not supported"));
    }
    let usual = std::env::home_dir().map(|home| home.join(".postgresql/root.crt"));
    let root = (root.map(PathBuf::from))
        .or(usual.filter(|path| path.exists()))
        .filter(|_| !system && !matches!(mode, "disable" | "no-verify"));

    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let verifier: Arc<dyn ServerCertVerifier> =
        if system || (root.is_none() && mode.starts_with("verify")) {
            let platform = rustls_platform_verifier::Verifier::new(provider.clone());
            Arc::new(platform.map_err(|error| wrong("sslrootcert", error))?)
        } else {
            Arc::new(Verifier {
                roots: (root.map(|path| certificates("sslrootcert", &path))).transpose()?,
                check_name: mode == "verify-full",
                algorithms: provider.signature_verification_algorithms,
            })
        };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| wrong("sslmode", error))?
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    let mut config = match get("sslcert").zip(get("sslkey")) {
        None => builder.with_no_client_auth(),
        Some((chain, key)) => {
            let key = PrivateKeyDer::from_pem_file(key)
                .map_err(|_| wrong("sslkey", "name a readable, unencrypted PEM key"))?;
            (builder.with_client_auth_cert(certificates("sslcert", chain.as_ref())?, key))
                .map_err(|error| wrong("sslkey", error))?
        }
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok((modes, config))
}

fn wrong(parameter: &str, why: impl Display) -> SystemError {
    SystemError::Refused(format!("`{parameter}` in the database URL: {why}"))
}

fn certificates(parameter: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, SystemError> {
    let unusable = |why: &dyn Display| wrong(parameter, format!("{}: {why}", path.display()));
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unusable(&"it holds no PEM certificate")),
        found => found.map_err(|error| unusable(&error)),
    }
}

#[derive(Debug)]
struct Verifier {
    /// With none, the connection is encrypted and the server is not identified.
    roots: Option<Vec<CertificateDer<'static>>>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(server)?;
            // A self-signed server is its own root, which webpki does not allow for.
            if !roots.contains(server) {
                let mut store = RootCertStore::empty();
                store.add_parsable_certificates(roots.iter().cloned());
                let algorithms = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(&parsed, &store, chain, now, algorithms)?;
            }
            if self.check_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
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
