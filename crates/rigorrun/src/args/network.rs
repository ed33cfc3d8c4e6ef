//! The options for reaching a server, which an agent and an API share.

use std::path::PathBuf;

use clap::Args;
use rigorrun_io::tls::TlsConfig;

#[derive(Args, Clone)]
pub struct Network {
    /// Allow an agent's host over https; or, as http://agent:8000, plain http to that one address on a private network (repeatable)
    #[arg(long, value_name = "HOST")]
    pub allow_host: Vec<String>,
    /// Trust this PEM file too: a private authority, or a self-signed certificate
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Show the server this PEM certificate
    #[arg(long, value_name = "FILE", requires = "client_key")]
    client_cert: Option<PathBuf>,
    /// The secret that holds that certificate's key, as PEM text
    // A key that is typed in its place starts with hyphens, and clap would print it.
    #[arg(
        long,
        value_name = "SECRET",
        requires = "client_cert",
        allow_hyphen_values = true
    )]
    client_key: Option<String>,
}

impl Network {
    pub fn tls(&self) -> TlsConfig {
        TlsConfig {
            ca_file: self.ca_file.clone(),
            client_cert: self.client_cert.clone(),
            client_key: self.client_key.clone(),
        }
    }
}
