//! Many APIs send a set as a list, in another order each time.

use rigorrun_judge::value::Row;
use serde_json::Value;

/// Gives each list in `new` the order that it has in `old`, if it has the same items.
pub(super) fn restore(old: &Row, new: &mut Row) {
    for (name, value) in new {
        match (old.get(name), value) {
            (Some(Value::Object(old)), Value::Object(new)) => restore(old, new),
            (Some(Value::Array(old)), Value::Array(new)) if old != new => {
                if have_same_items(old, new) {
                    new.clone_from(old);
                }
                for (was, is) in old.iter().zip(new) {
                    if let (Value::Object(was), Value::Object(is)) = (was, is) {
                        restore(was, is);
                    }
                }
            }
            _ => {}
        }
    }
}

pub(super) fn have_same_items(a: &[Value], b: &[Value]) -> bool {
    let sorted = |items: &[Value]| {
        let mut texts = Vec::from_iter(items.iter().map(Value::to_string));
        texts.sort();
        texts
    };
    a.len() == b.len() && sorted(a) == sorted(b)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_list_with_the_same_items_gets_its_old_order() {
        let row = |units| json!({ "teams": [{ "units": units }] });
        let old = row(json!(["a", "b", "b"]));
        for (units, is_restored) in [(["b", "a", "b"], true), (["b", "a", "a"], false)] {
            let (read, mut new) = (row(json!(units)), row(json!(units)));
            restore(old.as_object().unwrap(), new.as_object_mut().unwrap());
            assert_eq!(&new, if is_restored { &old } else { &read });
        }
    }
}
