//! Which database an address leads to.

use secrecy::{ExposeSecret, SecretString};

use super::address::Address;
use crate::SystemError;

/// `None` for a database on this machine. The server is asked, since one can go by several names,
/// and in CI each job's own goes by the same.
pub async fn remote_instance(url: &SecretString) -> Result<Option<String>, SystemError> {
    let address = Address::parse(url.expose_secret())?;
    if address.is_local() {
        return Ok(None);
    }
    let sql = "select extract(epoch from pg_postmaster_start_time()) || '/' || current_database()";
    let rows = address.connect().await?.query(sql, &[]).await;
    let rows = rows.map_err(|failure| failure.during("asking which server it is"))?;
    Ok(rows.first().map(|row| row.get(0)))
}
