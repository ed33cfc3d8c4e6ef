//! Which database an address leads to.

use secrecy::{ExposeSecret, SecretString};

use super::address::Address;
use crate::SystemError;

/// `None` for a database on this machine. The server is asked, since one server can have several
/// host names, and in CI the servers of different jobs often share one.
pub async fn remote_instance(url: &SecretString) -> Result<Option<String>, SystemError> {
    let address = Address::parse(url.expose_secret())?;
    if address.is_local() {
        return Ok(None);
    }
    let sql = "select extract(epoch from pg_postmaster_start_time()) || '/' || current_database()";
    let rows = address.connect().await?.query(sql, &[]).await;
    let rows = rows.map_err(|failure| failure.during("identify the server"))?;
    Ok(rows.first().map(|row| row.get(0)))
}
