//! Reaches a system, arranges rows in it and reads it. Nothing here decides a case.

pub mod api;
mod batch;
pub mod browser;
pub mod connector;
mod database_url;
pub mod deletion;
mod error;
mod held;
pub mod http_sink;
mod lists;
pub mod live;
pub mod mail;
pub mod mysql;
pub mod postgres;
pub mod read;
pub mod selection;
mod server;
pub mod sink;
pub mod source;
mod sql;
pub mod sqlite;
pub mod strays;

mod system;
pub mod tools;
pub mod upstream;

use connector::Connector;
pub use error::SystemError;
pub use system::{
    Arranged, AttemptScope, LateActivity, SharedNames, Sharing, System, Waits, only_match,
};

registry! {
    /// A connection to the user's own system.
    SystemConfig: Connector {
        "sqlite" => Sqlite(sqlite::Config),
        "postgres" => Postgres(postgres::Config),
        "mysql" => MySql(mysql::Config),
        "mcp" => Mcp(api::McpConfig),
        "openapi" => OpenApi(api::OpenApiConfig),
        "browser" => Browser(browser::Config),
        "smtp" => Smtp(mail::Config),
        "httpSink" => HttpSink(http_sink::Config),
    }
}
