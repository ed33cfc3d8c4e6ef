//! The advisory lock that lets only one run at a time use a database, from any machine.
//!
//! It is held by an open transaction, so that it works through a pooler in transaction mode. That
//! transaction has no snapshot, and so does not block vacuuming.

use sha2::{Digest, Sha256};
use tokio_postgres::types::Type;

use super::address::Address;
use super::connection::{Arguments, NO_TIMEOUTS, PgConnection, QueryError};
use crate::SystemError;
use crate::server::Locking;

/// The first half of our lock keys: `rgrn` in ASCII.
const LOCK_CLASS: i32 = 0x7267_726e;
/// The second half, for the lock in the database itself.
const RUN: i32 = 0;
/// Where the lock is held while a reset runs, since a reset may drop the database.
const MAINTENANCE_DATABASE: &str = "postgres";

const TAKE: &str = "SELECT NOT EXISTS (SELECT FROM pg_locks
        WHERE locktype = 'advisory' AND objsubid = 2 AND classid = $1::oid AND objid = $3::oid)
    AND pg_try_advisory_xact_lock($1, $2)";

/// The first half of a second lock, whose other half says which run holds the database.
const HOLDER: i32 = LOCK_CLASS + 1;

const IS_HOLDER: &str = "SELECT FROM pg_locks l JOIN pg_database d ON d.oid = l.database
    WHERE locktype = 'advisory' AND objsubid = 2 AND classid = $1::oid AND objid = $2::oid
        AND d.datname = current_database()";

/// Identifies a run. Two connections of one run may lead to one database.
#[derive(Clone, Copy)]
pub struct Holder(pub i32);

pub struct Lock {
    held: Option<PgConnection>,
    during_reset: Option<PgConnection>,
}

impl Lock {
    pub async fn try_take(
        address: &Address,
        Holder(holder): Holder,
    ) -> Result<Locking<Self>, SystemError> {
        let arguments: &Arguments = &[(&HOLDER, Type::INT4), (&holder, Type::INT4)];
        let failed = |error: QueryError| error.during("lock the database");
        let Some(held) = try_lock(address, RUN, Some(reset_key(address))).await? else {
            let rows = address.connect().await?.query(IS_HOLDER, arguments).await;
            return Ok(match rows.map_err(failed)?.is_empty() {
                true => Locking::Busy,
                false => Locking::Shared,
            });
        };
        let sign = format!("SELECT pg_advisory_xact_lock({HOLDER}, {holder})");
        held.run(&sign).await.map_err(failed)?;
        Ok(Locking::Taken(Box::new(Self {
            held: Some(held),
            during_reset: None,
        })))
    }

    /// Leaves the database, and keeps other runs out of it if our role may connect elsewhere.
    pub async fn release_for_reset(&mut self, address: &Address) {
        if let Some(elsewhere) = address.of_another_database(MAINTENANCE_DATABASE) {
            let locked = try_lock(&elsewhere, reset_key(address), None).await;
            self.during_reset = locked.ok().flatten();
        }
        if let Some(held) = self.held.take() {
            // Awaited, so that the lock is free by the time that `renew` is called.
            let _ = held.run("ROLLBACK").await;
        }
    }

    /// Takes the lock again, after a reset or a restart of the server.
    pub async fn renew(&mut self, address: &Address) -> Result<(), SystemError> {
        if self.held.as_ref().is_some_and(|it| !it.client.is_closed()) {
            return Ok(());
        }
        self.held = try_lock(address, RUN, None).await?;
        if self.held.is_none() {
            return Err(SystemError::Fatal(format!(
                "another run took Postgres at {} while this one was disconnected",
                address.place
            )));
        }
        if let Some(during_reset) = self.during_reset.take() {
            let _ = during_reset.run("ROLLBACK").await;
        }
        Ok(())
    }
}

/// Positive, and different for each database of a server.
fn reset_key(address: &Address) -> i32 {
    let [a, b, c, d, ..] = <[u8; 32]>::from(Sha256::digest(&address.database));
    i32::from_be_bytes([a >> 1, b, c, d | 1])
}

/// Takes the lock `key`. Fails if it is held in this database, or if `unless` is held in any.
async fn try_lock(
    address: &Address,
    key: i32,
    unless: Option<i32>,
) -> Result<Option<PgConnection>, SystemError> {
    let connection = address.connect().await?;
    let locked = async {
        let begin = format!("BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; {NO_TIMEOUTS}");
        connection.run(&begin).await?;
        let arguments: &Arguments = &[
            (&LOCK_CLASS, Type::INT4),
            (&key, Type::INT4),
            (&unless, Type::INT4),
        ];
        let rows = connection.query(TAKE, arguments).await?;
        // The last statement's snapshot lives until the next statement.
        connection.run("SELECT").await?;
        Ok::<bool, QueryError>(rows.iter().any(|row| row.get(0)))
    };
    let locked = locked.await.map_err(|it| it.during("lock the database"))?;
    Ok(locked.then_some(connection))
}
