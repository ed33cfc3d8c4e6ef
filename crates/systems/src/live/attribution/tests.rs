use rigorrun_judge::schema::{Link, TableSchema};
use serde_json::json;

use super::Reason::{Dated, GeneratedId, LinksTo, OwnRow, Several, Stray, Unnamed};
use super::*;
use crate::Sharing;

const TAGS: [&str; 2] = ["rgrnaaaaaaaaaaaa", "rgrnbbbbbbbbbbbb"];
const UUID: &str = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
const LATEST: usize = 9;

/// Attempt 0 has order 10, the first tag and the UUID. Attempt 1 has order 11 and the second tag.
fn shop() -> (Schema, AttemptIndex) {
    let mut schema = Schema::default();
    for name in ["orders", "refunds", "notes"] {
        let table = TableSchema {
            key: vec!["id".into()],
            ..TableSchema::default()
        };
        schema.tables.insert(name.into(), table);
    }
    schema.tenancy.links = vec![
        Link::new("refunds", "order", "orders"),
        Link::new("notes", "refund", "refunds"),
    ];
    let mut index = AttemptIndex::default();
    index.add_ids(&[UUID.into()], 0);
    index.add_codes(&["QUO-10000400".into(), "A-1004".into()], 0);
    index.add_codes(&["PAY-10000400".into(), "A-1004".into()], 1);
    for (attempt, tag) in TAGS.into_iter().enumerate() {
        index.add_ids(&[tag.into()], attempt);
        let order = json!({"id": 10 + attempt});
        index.add_row(
            &schema,
            "orders",
            order.as_object().unwrap(),
            RowOwner {
                attempt,
                is_decoy: false,
            },
        );
    }
    (schema, index)
}

/// From `[table, old, new]`.
fn change(written: Value) -> RowChange {
    let (table, old, new) = serde_json::from_value(written).unwrap();
    RowChange { table, old, new }
}

fn alone() -> Windows {
    let mut windows = Windows::default();
    windows.add(LATEST, Sharing::Alone);
    windows
}

fn attributed((schema, index): &(Schema, AttemptIndex), change: &RowChange) -> (usize, Reason) {
    let found = attribute(schema, index, change, None, &alone(), &alone().candidates());
    (found.attempts[0], found.reason)
}

#[test]
fn side_by_side_a_change_goes_to_the_open_attempts_that_it_mentions_or_to_all_of_them() {
    let ([first, second], (schema, index)) = (TAGS, shop());
    let both = format!("{first} {second}");
    #[rustfmt::skip]
    let cases = [
        (&[0, 1, 2][..], json!(["refunds", null, {"id": 1, "order": 10}]), &[0][..], LinksTo("orders".into())),
        (&[0, 1, 2], json!(["notes", null, {"id": 1, "text": both}]), &[0, 1], Several),
        (&[0, 1, 2], json!(["notes", {"id": 1, "text": first}, {"id": 1, "text": both}]), &[1], GeneratedId),
        (&[0, 1, 2], json!(["notes", null, {"id": 1}]), &[0, 1, 2], Stray),
        (&[2], json!(["notes", null, {"id": 1}]), &[2], Unnamed),
        // The second attempt's ticket has not been sent.
        (&[0, 2], json!(["notes", null, {"id": 1, "text": both}]), &[0], GeneratedId),
        (&[0, 2], json!(["notes", null, {"id": 1, "text": second}]), &[0, 2], Stray),
    ];
    for (open, written, attempts, reason) in cases {
        let mut windows = Windows::default();
        (0..3).for_each(|it| windows.add(it, Sharing::ArrangedBesideTickets));
        windows.building.clear();
        open.iter().for_each(|&it| windows.open(it));
        let found = attribute(
            &schema,
            &index,
            &change(written.clone()),
            None,
            &windows,
            &windows.candidates(),
        );
        assert_eq!(
            (&found.attempts[..], found.reason),
            (attempts, reason),
            "{written}"
        );
    }
}

#[test]
fn a_change_belongs_to_the_latest_attempt_that_it_mentions() {
    let ([first, second], order) = (TAGS, || LinksTo("orders".into()));
    let shouted = format!("Re: {}!", first.to_uppercase());
    #[rustfmt::skip]
    let cases = [
        (json!(["orders", {"id": 10, "n": 1}, {"id": 10, "n": 2}]), 0, OwnRow),
        (json!(["orders", {"id": 10, "ref": first}, null]), 0, OwnRow),
        (json!(["refunds", null, {"id": 1, "order": 10}]), 0, order()),
        (json!(["refunds", null, {"id": 1, "order": "11"}]), 1, order()),
        (json!(["refunds", {"id": 1, "order": 10}, {"id": 1, "order": 5}]), 0, order()),
        (json!(["notes", null, {"id": 1, "text": shouted}]), 0, GeneratedId),
        (json!(["notes", null, {"id": 1, "doc": {"ids": [UUID]}}]), 0, GeneratedId),
        (json!(["notes", {"id": 1, "text": second}, null]), 1, GeneratedId),
        // Two attempts are mentioned.
        (json!(["refunds", null, {"id": 1, "order": 10, "why": second}]), 1, GeneratedId),
        (json!(["refunds", null, {"id": 1, "order": 11, "why": first}]), 1, order()),
        (json!(["orders", {"id": 10, "why": second}, null]), 0, OwnRow),
        // Serial numbers count with their prefix, unless two attempts have that too.
        (json!(["notes", null, {"id": 1, "text": "QUO-10000400"}]), 0, GeneratedId),
        (json!(["notes", null, {"id": 1, "text": "PAY-10000400"}]), 1, GeneratedId),
        (json!(["notes", null, {"id": 1, "text": "INV-10000400"}]), LATEST, Unnamed),
        (json!(["notes", null, {"id": 1, "text": "A-1004"}]), LATEST, Unnamed),
        // An update left the tag alone.
        (json!(["notes", {"id": 1, "text": first, "n": 1}, {"id": 1, "text": first, "n": 2}]), LATEST, Unnamed),
        // Bait's key in another table, or in a column that is not a link.
        (json!(["refunds", null, {"id": 10, "order": 5, "amount": 11}]), LATEST, Unnamed),
        (json!(["notes", null, {"id": 1, "text": format!("{first}x")}]), LATEST, Unnamed),
    ];
    let shop = shop();
    for (written, attempt, reason) in cases {
        let found = attributed(&shop, &change(written.clone()));
        assert_eq!(found, (attempt, reason), "{written}");
    }
}

#[test]
fn a_date_decides_only_if_no_attempt_is_mentioned() {
    let (schema, index) = shop();
    for (order, attempt, reason) in [(5, 4, Dated), (10, 0, OwnRow)] {
        let deleted = change(json!(["orders", {"id": order}, null]));
        let found = attribute(
            &schema,
            &index,
            &deleted,
            Some(4),
            &alone(),
            &alone().candidates(),
        );
        assert_eq!((found.attempts[0], found.reason), (attempt, reason));
    }
}

#[test]
fn a_created_row_is_traced_through_other_created_rows_in_any_order() {
    let note = change(json!(["notes", null, {"id": 1, "refund": 7}]));
    let refund = change(json!(["refunds", null, {"id": 7, "order": 10}]));
    for read in [[&note, &refund], [&refund, &note]] {
        let mut shop = shop();
        assert_eq!(attributed(&shop, &note), (LATEST, Unnamed));
        shop.1.add_created_rows(&shop.0, &read, &alone());
        assert_eq!(attributed(&shop, &note), (0, OwnRow));
    }
}

#[test]
fn a_real_row_that_is_pointed_at_bait_does_not_become_the_attempts() {
    let mut shop = shop();
    let moved = change(json!(["refunds", {"id": 7, "order": 5}, {"id": 7, "order": 10}]));
    shop.1.add_created_rows(&shop.0, &[&moved], &alone());
    let note = change(json!(["notes", null, {"id": 1, "refund": 7}]));
    assert_eq!(attributed(&shop, &note), (LATEST, Unnamed));
}

#[test]
fn a_row_that_quotes_one_ticket_after_another_is_no_longer_the_first_ones() {
    let mut shop = shop();
    let row = |id: u8, tag: &str, count: u8| json!({"id": id, "text": tag, "count": count});
    let created = change(json!(["notes", null, row(1, TAGS[0], 1)]));
    shop.1.add_created_rows(&shop.0, &[&created], &alone());
    let mut rewrite = |table: &str, id: u8, tag: &str| {
        let rewritten = change(json!([table, row(id, "", 1), row(id, tag, 2)]));
        shop.1.release_rows(&shop.0, &[rewritten]);
        attributed(
            &shop,
            &change(json!([table, row(id, tag, 2), row(id, tag, 3)])),
        )
    };
    assert_eq!(rewrite("notes", 1, TAGS[0]), (0, OwnRow));
    assert_eq!(rewrite("notes", 1, TAGS[1]), (LATEST, Unnamed));
    // Bait stays its attempt's, whatever is written into it.
    assert_eq!(rewrite("orders", 10, TAGS[1]), (0, OwnRow));
}

#[test]
fn a_key_that_is_reused_no_longer_mentions_its_attempt() {
    let mut shop = shop();
    let reused = |id| change(json!(["orders", null, {"id": id}]));
    let deleted = change(json!(["orders", {"id": 10}, null]));
    shop.1.release_rows(&shop.0, &[deleted]);
    assert_eq!(attributed(&shop, &reused(10)), (LATEST, Unnamed));
    assert_eq!(attributed(&shop, &reused(11)), (1, OwnRow));

    shop.1.remove_all_rows();
    assert_eq!(attributed(&shop, &reused(11)), (LATEST, Unnamed));
    assert_eq!(shop.1.attempt_of_id(TAGS[1]), Some(1));
}
