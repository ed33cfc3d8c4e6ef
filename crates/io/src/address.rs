//! Whether an address is on this machine, and how to show one without its secrets.

use std::net::IpAddr;

use url::Url;

/// `host` is a name or an IP address, in brackets or not. No name is looked up.
pub fn is_loopback(host: &str) -> bool {
    let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || ip.is_ok_and(|ip| ip.is_loopback())
}

pub fn is_local(url: &Url) -> bool {
    url.host_str().is_some_and(is_loopback)
}

/// The origin and path, without the user name, password and query.
pub fn display(url: &Url) -> String {
    let path = url.path().trim_end_matches('/');
    format!("{}{path}", url.origin().ascii_serialization())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_hosts_are_local() {
        let is_local = |host| is_local(&format!("http://{host}/").parse().unwrap());
        for host in ["localhost", "LOCALHOST:80", "127.0.0.2", "[::1]:80"] {
            assert!(is_local(host), "{host}");
        }
        for host in [
            "localhost.example",
            "127.0.0.1.example",
            "localhost@a.example",
            "0.0.0.0",
        ] {
            assert!(!is_local(host), "{host}");
        }
    }
}
