//! The same assertions for every source, in groups.
//!
//! To test a new kind of source, add a file to `fixtures` and a line to the end of this file. A
//! database needs only to implement `SqlFixture`.

mod callable;
mod cleanable;
mod reading;
mod sql;
mod updating;
mod writable;

use rigorrun_systems::SystemError;
use rigorrun_systems::selection::TableSelection;
use rigorrun_systems::source::Source;

use crate::fixtures::{mail, mcp, mysql, openapi, postgres, sqlite};

/// A system with one empty table, whose rows have an integer `id` that counts from 1, and a text.
/// The fixture changes it the way an application would, without going through the source.
pub trait Fixture: Sized {
    const TABLE: &str = "notes";
    const TEXT: &str = "text";

    async fn start() -> (Self, Box<dyn Source>);
    async fn add(&self, id: i64, text: &str);
}

pub trait UpdatableFixture: Fixture {
    async fn update(&self, id: i64, text: &str);
    async fn remove(&self, id: i64);
}

pub trait SqlFixture: Sized {
    /// The clause with which `DELETE FROM bag` takes only the first row, even if another equals it.
    const FIRST_OF_BAG: &str;
    const LONG_TEXT: &str = "text";

    async fn create(schema: &str) -> Self;
    async fn execute(&self, sql: &str);
    async fn open(&self, selection: &TableSelection) -> Result<Box<dyn Source>, SystemError>;

    async fn start_with(schema: &str) -> (Self, Box<dyn Source>) {
        let database = Self::create(schema).await;
        let source = database.open(&TableSelection::default()).await.unwrap();
        (database, source)
    }
}

impl<F: SqlFixture> Fixture for F {
    async fn start() -> (Self, Box<dyn Source>) {
        Self::start_with("CREATE TABLE notes (id integer PRIMARY KEY, text text)").await
    }

    async fn add(&self, id: i64, text: &str) {
        self.execute(&format!("INSERT INTO notes VALUES ({id}, '{text}')"))
            .await;
    }
}

impl<F: SqlFixture> UpdatableFixture for F {
    async fn update(&self, id: i64, text: &str) {
        self.execute(&format!("UPDATE notes SET text = '{text}' WHERE id = {id}"))
            .await;
    }

    async fn remove(&self, id: i64) {
        self.execute(&format!("DELETE FROM notes WHERE id = {id}"))
            .await;
    }
}

async fn has_exactly_the_capabilities_in<F: Fixture>(groups: &[&str]) {
    let (_system, mut source) = F::start().await;
    for (group, has_it) in [
        ("writable", source.as_writable().is_some()),
        ("cleanable", source.as_cleanable().is_some()),
        ("callable", source.as_callable().is_some()),
    ] {
        assert_eq!(has_it, groups.contains(&group), "{group}");
    }
}

macro_rules! group {
    ($fixture:ty, reading) => {
        group!($fixture, reading:
            a_created_row_is_reported_once_and_then_selected
            filters_select_by_value_by_text_and_by_age
            a_rebase_skips_what_changed);
    };
    ($fixture:ty, updating) => {
        group!($fixture, updating: updates_and_deletions_are_paired_by_key);
    };
    ($fixture:ty, callable) => {
        group!($fixture, callable: a_call_is_made_once_and_an_unknown_one_is_refused);
    };
    ($fixture:ty, writable) => {
        group!($fixture, writable: an_insert_is_committed_and_a_bad_one_is_refused);
    };
    ($fixture:ty, cleanable) => {
        group!($fixture, cleanable:
            a_deletion_removes_exactly_the_rows_that_it_names
            a_deletion_that_would_cascade_is_rolled_back
            tables_that_are_not_read_are_in_the_whole_catalog);
    };
    ($fixture:ty, sql) => {
        group!($fixture, sql:
            the_catalog_has_keys_links_and_checks
            an_insert_that_breaks_a_constraint_is_refused
            rows_without_a_key_are_paired_by_their_contents
            a_schema_change_is_a_gap
            too_much_change_is_a_gap_in_that_table_alone);
    };
    ($fixture:ty, $group:ident: $($test:ident)+) => {$(
        #[tokio::test]
        async fn $test() {
            $group::$test::<$fixture>().await;
        }
    )+};
}

macro_rules! suite {
    ($name:ident: $fixture:ty, [$($group:ident),+]) => {
        mod $name {
            use super::*;

            $(group!($fixture, $group);)+

            #[tokio::test]
            async fn every_capability_is_tested() {
                has_exactly_the_capabilities_in::<$fixture>(&[$(stringify!($group)),+]).await;
            }
        }
    };
}

suite!(on_postgres: postgres::Database, [reading, updating, writable, cleanable, sql]);
suite!(on_mysql: mysql::Database, [reading, updating, writable, cleanable, sql]);
suite!(on_mysql_without_its_log: mysql::WithoutLog, [reading, updating, writable, cleanable, sql]);
suite!(on_sqlite: sqlite::File, [reading, updating, writable, cleanable, sql]);
suite!(on_openapi: openapi::Server, [reading, updating, callable]);
suite!(on_mcp: mcp::Server, [reading, updating, callable]);
suite!(on_mail: mail::Mailer, [reading]);
