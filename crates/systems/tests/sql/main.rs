//! Postgres and SQLite as sources. Run under `scripts/with-postgres`.

mod postgres_access;
mod postgres_changes;
mod postgres_connect;
mod postgres_rows;
mod sqlite_changes;
mod sqlite_rows;
mod support;
