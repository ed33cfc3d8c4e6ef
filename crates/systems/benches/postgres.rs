//! What one attempt's reading costs on 1,000,000 rows, beside one `COPY` of them.
//!
//! Run it as `scripts/with-postgres cargo bench --bench postgres`.

use std::error::Error;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use rigorrun_systems::postgres::Postgres;
use rigorrun_systems::selection::TableSelection;
use rigorrun_systems::source::{Filter, Source, Writable};
use serde_json::json;
use tokio_postgres::{Client, NoTls};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: usize = 9;
const TABLES: [&str; 4] = ["accounts", "customers", "orders", "messages"];
const SHOP: &str = "
    CREATE TABLE accounts (id bigserial PRIMARY KEY, name text);
    CREATE TABLE customers (id bigserial PRIMARY KEY, account_id bigint, name text, email text,
      created_at timestamptz DEFAULT now());
    CREATE TABLE orders (id bigserial PRIMARY KEY, account_id bigint, customer_id bigint,
      reference uuid DEFAULT gen_random_uuid(), status text DEFAULT 'paid', total numeric(12, 2),
      details jsonb, created_at timestamptz DEFAULT now());
    CREATE TABLE messages (id bigserial PRIMARY KEY, order_id bigint, body text,
      created_at timestamptz DEFAULT now());
    INSERT INTO accounts (name) SELECT md5(n::text) FROM generate_series(1, 1000) n;
    INSERT INTO customers (account_id, name, email)
      SELECT n % 1000, md5(n::text), n || '@example.com' FROM generate_series(1, 99000) n;
    INSERT INTO orders (account_id, customer_id, total, details)
      SELECT n % 1000, n % 99000, n / 100.0, jsonb_build_object('sku', n, 'gift', n % 2 = 0)
      FROM generate_series(1, 500000) n;
    INSERT INTO messages (order_id, body)
      SELECT n, repeat(md5(n::text), 3) FROM generate_series(1, 400000) n";

async fn client(url: &str) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

async fn timed<T>(total: &mut Duration, work: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let result = work.await;
    *total += started.elapsed();
    result
}

async fn copy(app: &Client) -> Result<()> {
    for table in TABLES {
        let stream = app.copy_out(&format!("COPY {table} TO STDOUT")).await?;
        stream.try_for_each(|_| async { Ok(()) }).await?;
    }
    Ok(())
}

/// The time in the two advances that find changes, the idle ones, and the selects.
async fn attempt(source: &mut Postgres, app: &Client, round: usize) -> Result<[Duration; 3]> {
    let [mut busy, mut idle, mut selects] = [Duration::ZERO; 3];
    for table in TABLES.into_iter().chain(["orders"]) {
        source.insert(table, &Default::default()).await?;
    }
    let arranged = timed(&mut busy, source.advance()).await?;
    assert_eq!((arranged.rows.len(), arranged.gaps.len()), (5, 0));
    let id = 1000 + round * 30_000;
    let agent = format!(
        "UPDATE orders SET status = 'refunded' WHERE id = {id}; DELETE FROM messages WHERE id = {id};
         INSERT INTO messages (order_id, body) VALUES ({id}, 'Refunded.')"
    );
    app.batch_execute(&agent).await?;
    let acted = timed(&mut busy, source.advance()).await?;
    assert_eq!((acted.rows.len(), acted.gaps.len()), (3, 0));
    for _ in 0..20 {
        assert!(timed(&mut idle, source.advance()).await?.rows.is_empty());
    }
    for table in TABLES {
        let keys = Filter::In(vec!["id".into()], vec![vec![json!(7)], vec![json!(900)]]);
        let rows = timed(&mut selects, source.select(table, &keys, 9)).await?;
        assert_eq!(rows.len(), 2);
    }
    Ok([busy, idle, selects])
}

fn peak_mib() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kib = line.ok_or("no VmHWM")?.trim_end_matches("kB").trim();
    Ok(kib.parse::<f64>()? / 1024.0)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let server = std::env::var("RIGORRUN_TEST_POSTGRES")?;
    let create = "CREATE DATABASE bench";
    client(&server).await?.batch_execute(create).await?;
    let url = format!("{}/bench", server.rsplit_once('/').ok_or("no database")?.0);
    let app = client(&url).await?;
    for sql in [SHOP, "VACUUM ANALYZE", "CHECKPOINT"] {
        app.batch_execute(sql).await?;
    }
    let mut source = Postgres::connect(&url.into(), &TableSelection::default()).await?;

    println!("round   COPY  2 advances  20 idle  4 selects  share of COPY");
    let mut shares = Vec::new();
    for round in 0..ROUNDS {
        let mut copied = Duration::ZERO;
        timed(&mut copied, copy(&app)).await?;
        let parts = attempt(&mut source, &app, round).await?;
        let share = parts.iter().sum::<Duration>().div_duration_f64(copied);
        let [busy, idle, selects] = parts;
        println!("{round:5} {copied:6.2?} {busy:11.0?} {idle:8.1?} {selects:10.1?} {share:14.2}");
        shares.push(share);
    }
    shares.sort_by(f64::total_cmp);
    let (median, peak) = (shares[ROUNDS / 2], peak_mib()?);
    println!("median share of one COPY: {median:.2} (at most 0.33)");
    println!("peak memory: {peak:.0} MiB (at most 150)");
    match median <= 1.0 / 3.0 && peak <= 150.0 {
        true => Ok(()),
        false => Err("over budget".into()),
    }
}
