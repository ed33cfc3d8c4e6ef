//! Keeps plain http on a private network. A name is looked up for each connection, and only the
//! addresses that pass are connected to.

use std::net::{IpAddr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

#[derive(Debug, thiserror::Error)]
#[error("plain http goes only to a private network, and {0} is on none; use https")]
pub struct NotPrivate(IpAddr);

/// Loopback, RFC 1918, unique local, and 100.64.0.0/10, which clusters and VPNs use. Link-local
/// addresses are left out, since a cloud's metadata service is among them.
fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(it) => {
            it.is_loopback() || it.is_private() || matches!(it.octets(), [100, 64..=127, ..])
        }
        IpAddr::V6(it) => it.is_loopback() || it.is_unique_local(),
    }
}

/// For a host that is an IP address, which no resolver is asked about.
pub fn check_literal(url: &Url) -> Result<(), NotPrivate> {
    let address: IpAddr = match url.host() {
        Some(Host::Ipv4(it)) => it.into(),
        Some(Host::Ipv6(it)) => it.into(),
        _ => return Ok(()),
    };
    keep_private([(address, 0).into()]).map(drop)
}

fn keep_private(
    found: impl IntoIterator<Item = SocketAddr>,
) -> Result<Vec<SocketAddr>, NotPrivate> {
    let (private, others): (Vec<_>, Vec<_>) = found.into_iter().partition(|it| is_private(it.ip()));
    match others.first() {
        Some(other) if private.is_empty() => Err(NotPrivate(other.ip())),
        _ => Ok(private),
    }
}

pub(crate) struct Resolver;

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            Ok(Box::new(keep_private(found)?.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_private_addresses_pass() {
        let passes = |host| check_literal(&format!("http://{host}/").parse().unwrap()).is_ok();
        let private = "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 100.127.0.1 \
                       127.0.0.2 [::1] [fd12::1] [::ffff:10.0.0.1]";
        let others = "203.0.113.9 172.15.0.1 172.32.0.1 100.63.0.1 100.128.0.1 169.254.0.1 0.0.0.0 \
                      3405803785 [::] [fe80::1] [2001:db8::1] [::ffff:203.0.113.9] [64:ff9b::a00:1]";
        for (hosts, wanted) in [(private, true), (others, false)] {
            for host in hosts.split(' ') {
                assert_eq!(passes(host), wanted, "{host}");
            }
        }
    }

    #[test]
    fn a_name_with_both_kinds_of_address_keeps_the_private_ones() {
        let [public, private]: [SocketAddr; 2] =
            ["[2001:db8::1]:0", "172.18.0.2:0"].map(|it| it.parse().unwrap());
        assert_eq!(keep_private([public, private]).unwrap(), [private]);
    }
}
