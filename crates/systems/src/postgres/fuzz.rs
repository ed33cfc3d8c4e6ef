//! The fuzz target for connection URLs. It connects to nothing.

use super::address::DIALECT;
use crate::database_url::parameters;

/// Whatever a password holds, its end is never taken for a part of the URL that errors show.
pub fn address(text: &str) {
    const END: &str = "7thEnd0fThePassw0rd";
    parameters(text, &DIALECT);
    let url = format!("postgres://ana:{text}{END}@db.example/shop");
    let Some(parts) = parameters(&url, &DIALECT).filter(|_| !text.contains("0fThe")) else {
        return;
    };
    let get = |name: &str| parts.get(name).map(String::as_str);
    let shown = [get("host"), get("port"), get("dbname").or(get("user"))];
    let is_port = |port: &str| port.parse::<u16>().is_ok();
    if get("port").is_none_or(|ports| ports.split(',').all(is_port)) {
        assert!(
            !shown.iter().flatten().any(|it| it.contains(END)),
            "{parts:?}"
        );
    }
}
