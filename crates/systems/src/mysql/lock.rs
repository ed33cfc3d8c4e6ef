//! The named lock that lets only one run at a time use a database, from any machine.
//!
//! It belongs to the server rather than to the database, so it outlasts a reset that drops that.

use sha2::{Digest, Sha256};

use super::address::Address;
use super::connection::{MyConnection, QueryError};
use crate::SystemError;
use crate::server::Locking;

pub struct Lock {
    connection: MyConnection,
    holder: i32,
}

impl Lock {
    /// `holder` identifies the run. Two connections of one run may lead to one database.
    pub async fn try_take(address: &Address, holder: i32) -> Result<Locking<Self>, SystemError> {
        // A lock's name has at most 64 characters.
        let name = hex::encode(&Sha256::digest(address.database.to_lowercase())[..12]);
        let (lock, sign) = (
            format!("'rigorrun:{name}'"),
            format!("'rigorrun:{name}:{holder}'"),
        );
        let sql = format!(
            "SELECT CASE WHEN GET_LOCK({lock}, 0) THEN IF(GET_LOCK({sign}, 0), 'taken', 'busy')
               WHEN IS_USED_LOCK({sign}) = IS_USED_LOCK({lock}) THEN 'shared' ELSE 'busy' END"
        );
        let connection = address.without_database().connect().await?;
        let failed = |error: QueryError| error.during("lock the database");
        let rows = connection.query(&sql).await.map_err(failed)?;
        Ok(match rows.first().and_then(|it| it.get(0)).as_deref() {
            Some("taken") => Locking::Taken(Box::new(Self { connection, holder })),
            Some("shared") => Locking::Shared,
            _ => Locking::Busy,
        })
    }

    /// Takes the lock again if its connection was lost.
    pub async fn renew(&mut self, address: &Address) -> Result<(), SystemError> {
        if self.connection.is_alive().await {
            return Ok(());
        }
        match Self::try_take(address, self.holder).await? {
            Locking::Taken(lock) => *self = *lock,
            Locking::Shared => {}
            Locking::Busy => {
                return Err(SystemError::Fatal(format!(
                    "another run took MySQL at {} while this one was disconnected",
                    address.place
                )));
            }
        }
        Ok(())
    }
}
