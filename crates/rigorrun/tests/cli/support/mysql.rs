//! The MariaDB or MySQL that `scripts/with-mysql` lends.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder, Row, Value};

/// Makes a database, and returns its URL.
pub fn create(sql: &str) -> String {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    let server = std::env::var("RIGORRUN_TEST_MYSQL").expect("run the tests with scripts/test");
    let name = format!("cli_{}_{}_", std::process::id(), MADE.fetch_add(1, SeqCst));
    query(
        &server,
        &format!("CREATE DATABASE {name}; USE {name}; {sql}"),
    );
    format!("{server}/{name}")
}

/// The rows of the first statement, with `|` between their values. `||` joins texts.
pub fn query(url: &str, sql: &str) -> Vec<String> {
    let options = OptsBuilder::from_opts(Opts::from_url(url).unwrap())
        .prefer_socket(false)
        .init(vec![
            "SET sql_mode = CONCAT(@@sql_mode, ',PIPES_AS_CONCAT')",
        ]);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let rows = runtime.unwrap().block_on(async {
        let mut connection = Conn::new(options).await.unwrap();
        let rows = connection.query::<Row, _>(sql.trim()).await.unwrap();
        connection.disconnect().await.unwrap();
        rows
    });
    let text = |value| match value {
        Value::Bytes(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        _ => "NULL".into(),
    };
    let line = |row: Row| Vec::from_iter(row.unwrap().into_iter().map(text)).join("|");
    rows.into_iter().map(line).collect()
}

/// Every row, after its table's name.
pub fn dump(url: &str) -> Vec<String> {
    let rows = |it: &String| query(url, &format!("SELECT '{it}', t.* FROM `{it}` t"));
    query(url, "SHOW TABLES").iter().flat_map(rows).collect()
}

/// The example shop. In MySQL a `text` cannot be a key.
pub fn shop() -> String {
    include_str!("../../../../../examples/shop/shop.sql").replace(" text", " varchar(255)")
}
