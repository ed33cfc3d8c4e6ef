use rusqlite::Connection;
use serde_json::json;

use super::super::page_map::Extent;
use super::super::write;
use super::*;

/// Over a mebibyte, since a smaller file is simply compared.
const TABLES: &str = "
    CREATE TABLE t (id INTEGER PRIMARY KEY, body);
    CREATE TABLE w (name TEXT PRIMARY KEY, body) WITHOUT ROWID;
    WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 5000)
    INSERT INTO t SELECT n, zeroblob(200) FROM c;
    INSERT INTO w SELECT 'k' || id, body FROM t";

fn database(mode: &str) -> (tempfile::TempDir, Connection, Mirror) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.db");
    let setup = format!("PRAGMA journal_mode = {mode}; {TABLES}");
    Connection::open(&path)
        .unwrap()
        .execute_batch(&setup)
        .unwrap();
    let mirror = Mirror::open(&path, &TableSelection::default()).unwrap();
    (folder, Connection::open(&path).unwrap(), mirror)
}

#[test]
fn only_the_rows_on_changed_pages_are_compared() {
    let (_folder, db, mut mirror) = database("delete");
    let updates = "UPDATE t SET body = 1 WHERE id = 900; UPDATE w SET body = 1 WHERE name = 'k9'";
    db.execute_batch(updates).unwrap();
    let live = LiveFile::open(&mirror.path).unwrap();
    assert!(mirror.catch_up(&live, Read::Advance).unwrap());
    let next = mirror.follower.copy.take().unwrap();
    let changed = mirror
        .differing(&next, &mirror.follower.written.pages)
        .unwrap();
    let extents = mirror.extents(&next, &changed).unwrap();
    assert!(matches!(&extents["t"], Extent::Rowids(it) if it.len() == 1 && it[0].1 - it[0].0 < 25));
    assert!(
        matches!(&extents["w"], Extent::Records { removed, added } if removed.len() + added.len() == 2)
    );
}

#[test]
#[cfg(unix)]
fn our_own_commit_is_followed_without_comparing_the_files() {
    for mode in ["delete", "wal"] {
        let (_folder, _, mut mirror) = database(mode);
        let row = serde_json::from_value(json!({"body": "bait"})).unwrap();
        write::insert(&mut mirror, "t", &row).unwrap();
        let live = LiveFile::open(&mirror.path).unwrap();
        assert!(mirror.follower.is_level(&live).unwrap(), "{mode}");
        let written = &mirror.follower.written.pages;
        assert!((1..6).contains(&written.len()), "{mode}: {written:?}");
    }
}
