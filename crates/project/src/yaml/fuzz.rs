//! The fuzz target for reading and editing YAML.

use rigorrun_judge::case::Place;
use serde_json::{Value, json};

use super::{SourceFile, flow};

/// An edit may be refused, but never loses the file's first comment, and `flow` reads back.
pub fn edit(text: &str) {
    const COMMENT: &str = "# Mine.\n";
    let source = |text: String| SourceFile {
        path: "project.yaml".into(),
        text,
    };
    let line = json!({ "key": text });
    assert_eq!(source(flow(&line)).single::<Value>().unwrap(), line);

    let source = source(format!("{COMMENT}{text}"));
    if let Ok(typed) = source.as_typed(super::MAX_NODES) {
        assert_eq!(typed.text.replace('"', ""), source.text.replace('"', ""));
    }
    let Ok(Value::Object(old)) = source.single() else {
        return;
    };
    for (key, value) in &old {
        let _ = source.error(&Place::default().then(0).then(key).then(0), "");
        let (mut changed, mut shorter) = (old.clone(), old.clone());
        match value {
            Value::Array(items) => {
                changed[key] = [&items[..], &[json!({ "name": "a" })]].concat().into()
            }
            Value::Object(_) => changed[key]["new"] = json!([1]),
            _ => changed[key] = json!("new"),
        }
        shorter.shift_remove(key);
        for edited in [changed, shorter]
            .into_iter()
            .flat_map(|new| source.edited(&new.into()))
        {
            assert!(edited.text.contains(COMMENT.trim()));
        }
    }
}
