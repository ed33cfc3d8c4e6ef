//! A proxy outside any run, which gives a server that we started an address.

use anyhow::Result;
use rigorrun_io::listen::Listen;

use super::{Endpoint, OfferedTools, Proxy, ProxySettings};

/// Forwards every call, until it is dropped.
pub struct StandingProxy {
    endpoint: Endpoint,
    _proxy: Proxy,
}

impl StandingProxy {
    pub async fn start(offer: &OfferedTools) -> Result<Self> {
        let settings = ProxySettings {
            fixed_port: None,
            max_steps: usize::MAX,
            token: None,
            refuses_writes: false,
            is_for_this_process: false,
        };
        let proxy = Proxy::start(offer, settings, Listen::default()).await?;
        Ok(Self {
            endpoint: proxy.open(None, None, &[], &[]),
            _proxy: proxy,
        })
    }

    pub fn url(&self) -> &str {
        &self.endpoint.url
    }
}
