//! The suite that every source must pass, and the tests that are specific to one database. Run them
//! under `scripts/with-postgres` and `scripts/with-mysql`.

mod fixtures;
mod mysql_changes;
mod mysql_connect;
mod mysql_deletions;
mod mysql_large;
mod mysql_rows;
mod postgres_access;
mod postgres_changes;
mod postgres_connect;
mod postgres_large;
mod postgres_rows;
mod sqlite_changes;
mod sqlite_pages;
mod sqlite_rows;
mod suite;
mod support;
