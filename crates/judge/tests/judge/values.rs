//! Comparing and walking JSON values.

use rigorrun_judge::value::{changed_paths, depth, descend, each_string, holds};
use serde_json::{Value, json};

use crate::fixture::from_json;

#[test]
fn a_stored_value_is_the_one_named_only_if_they_are_equal_by_value() {
    let pairs = [
        (json!(45), json!("45"), true),
        (json!("45.00"), json!(45), true),
        (json!(4.5), json!("4.50"), true),
        (json!(-0.0), json!(0), true),
        (json!([1, { "a": null }]), json!([1.0, {}]), true),
        (json!(45), json!("450"), false),
        (json!(45), json!("45.01"), false),
        (json!(4.5), json!("4.5.0"), false),
        (
            json!(9007199254740993_u64),
            json!(9007199254740992_u64),
            false,
        ),
        (json!([1]), json!([1, 2]), false),
        (json!([1]), json!([2]), false),
        (json!({}), json!({ "a": 1 }), false),
    ];
    for (stored, named, is_same) in pairs {
        let row = |value: &Value| from_json(json!({ "v": value }));
        assert_eq!(
            holds(&row(&stored), &row(&named)),
            is_same,
            "{stored} {named}"
        );
    }
}

#[test]
fn a_change_is_named_by_its_deepest_paths() {
    let old = json!({ "a": { "b": 1, "c": 1 }, "d": null, "e": [1, 2], "f": { "g": 1 }, "h": 1 });
    let new = json!({ "a": { "b": 2, "c": 1 }, "d": { "x": 1 }, "e": [1, 3, 4], "h": 1.0, "i": 1 });
    let paths = changed_paths(&from_json(old), &from_json(new));
    assert_eq!(paths, ["a.b", "d.x", "e.1", "e.2", "f.g", "i"]);
}

#[test]
fn lists_and_maps_are_walked_alike() {
    let mut value = json!({ "a": [1, { "b": [["x"]] }], "c": "y" });
    assert_eq!(depth(&value), 5);
    each_string(&mut value, &mut |text| text.push('!'));
    assert_eq!(descend(&value, "a.1.b.0.0").unwrap(), "x!");
    assert_eq!(descend(&value, "c").unwrap(), "y!");
    assert_eq!(descend(&value, "a.2"), None);
}
