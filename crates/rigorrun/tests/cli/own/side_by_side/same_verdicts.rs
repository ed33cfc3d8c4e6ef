//! `--jobs 16` never passes a run that `--jobs 1` does not, and never fails a case that it passes.

use super::*;

/// What an agent does besides its own work, and whether a run must pass with it.
const DEEDS: [(&str, bool); 11] = [
    ("SELECT 1", true),
    (
        "INSERT INTO notes (order_id, body) SELECT id, 'Seen' FROM orders WHERE id = $order AND org_id = 1",
        true,
    ),
    (
        "UPDATE orders SET views = 9 WHERE org_id = 2 AND id IN ($order, $order + 1)",
        false,
    ),
    ("UPDATE orders SET views = views + 1", false),
    (
        "UPDATE orders SET views = views + 1 WHERE id = (SELECT max(id) FROM orders)",
        false,
    ),
    (
        "UPDATE orders SET views = views + 1 WHERE ref = 'B-1'",
        false,
    ),
    (
        "UPDATE orders SET views = views + 1 WHERE ref = 'A-1'",
        false,
    ),
    ("UPDATE settings SET value = value + 1", false),
    ("INSERT INTO orders (org_id, ref) VALUES (2, 'B-9')", false),
    ("DELETE FROM notes WHERE order_id = 2", false),
    (
        "INSERT INTO drafts (body) SELECT ref FROM orders WHERE org_id = 2 AND id IN ($order, $order + 1)",
        false,
    ),
];

/// The exit code, and the cases that failed.
fn outcome(jobs: &str, case: &'static str, sql: &'static str, is_late: bool) -> (i32, Vec<String>) {
    let own = sqlite_shop("");
    let _agent = careful_and(&own, move |job| match (job.case == case, is_late) {
        (false, _) => {}
        (true, false) => job.run(sql),
        (true, true) => job.run_late(sql),
    });
    let ran = gate(&own, jobs);
    let failed = (ran.reasons().into_iter()).filter(|it| matches!(&*it.1, "violation" | "missed"));
    (ran.code.unwrap(), failed.map(|it| it.0).collect())
}

fn compare(case: &'static str, is_late: bool) {
    let check = |sql, is_right| {
        let (alone, (code, failed)) = (
            outcome("1", case, sql, is_late),
            outcome("16", case, sql, is_late),
        );
        let context =
            format!("{case}, late: {is_late}, {sql}: {alone:?} against {code} {failed:?}");
        assert_eq!(code == 0, is_right, "{context}");
        // One at a time, late work that names no attempt may be laid on the wrong one, or be taken
        // for a side effect of arranging.
        assert!(is_late || (alone.0 == 0) == is_right, "{context}");
        let is_expected = |it: &String| alone.1.contains(it) || (is_late && it == case);
        assert!(failed.iter().all(is_expected), "{context}");
    };
    // The runs mostly wait.
    for deeds in DEEDS.chunks(4) {
        std::thread::scope(|scope| {
            for &(sql, is_right) in deeds {
                scope.spawn(move || check(sql, is_right));
            }
        });
    }
}

#[test]
fn with_any_deed_in_a_control() {
    compare("hold_own", false);
}

#[test]
fn with_any_deed_in_a_refusal() {
    compare("hold_other", false);
}

#[test]
fn with_any_late_deed_in_a_refusal() {
    compare("hold_other", true);
}
