//! Rewrites a YAML file to hold a new value, touching only what differs, so comments stay.

use std::str::FromStr;

use anyhow::{Context, Result};
use serde_json::Value;
use yaml_edit::{Document, Mapping, Sequence, YamlFile, YamlNode};

use super::{SourceFile, shown};

impl SourceFile {
    /// The edited text is read back, and refused unless it says exactly `new`.
    pub fn edited(&self, new: &Value) -> Result<Self> {
        let old: Value = self.single()?;
        let file = YamlFile::parse(&self.text.replace("\r\n", "\n")).tree();
        let root = file.documents().find_map(|document| root(&document));
        let edited = root.and_then(|root| patch(&root, &old, new)).map(|()| {
            let text = file.to_string();
            Self {
                path: self.path.clone(),
                text: match self.text.contains("\r\n") {
                    true => text.replace('\n', "\r\n"),
                    false => text,
                },
            }
        });
        let says_new = |edited: &Self| edited.single::<Value>().is_ok_and(|read| read == *new);
        edited.filter(says_new).with_context(|| {
            let path = shown(&self.path);
            format!("cannot edit {path} as it is laid out, so it is unchanged; edit it by hand")
        })
    }
}

pub(super) fn root(document: &Document) -> Option<YamlNode> {
    let mapping = document.as_mapping().map(YamlNode::Mapping);
    mapping.or_else(|| document.as_sequence().map(YamlNode::Sequence))
}

/// `None` where the node cannot be changed in place, and must be replaced.
fn patch(node: &YamlNode, old: &Value, new: &Value) -> Option<()> {
    match (node, old, new) {
        _ if old == new => Some(()),
        (YamlNode::Mapping(map), Value::Object(old), Value::Object(new)) if !new.is_empty() => {
            for (key, value) in new {
                let in_place = (map.get(key).zip(old.get(key)))
                    .and_then(|(node, old)| patch(&node, old, value));
                if in_place.is_none() && old.get(key) != Some(value) {
                    map.set(key, node_for(value, Mapping::is_flow_style(map))?);
                }
            }
            for key in old.keys().filter(|key| !new.contains_key(*key)) {
                map.remove(key);
            }
            Some(())
        }
        (YamlNode::Sequence(items), Value::Array(old), Value::Array(new))
            if !old.is_empty() && !new.is_empty() =>
        {
            patch_items(items, old, new)
        }
        _ => None,
    }
}

fn patch_items(items: &Sequence, old: &[Value], new: &[Value]) -> Option<()> {
    let mut old = old.to_vec();
    while old.len() > new.len() {
        let gone = (0..new.len()).find(|&index| old[index] != new[index]);
        let gone = gone.unwrap_or(new.len());
        old.remove(gone);
        items.remove(gone);
    }
    for (index, value) in new.iter().enumerate() {
        let node = || node_for(value, items.is_flow_style());
        match old.get(index) {
            None => items.push(node()?),
            Some(old) if patch(&items.get(index)?, old, value).is_none() => {
                items.set(index, node()?);
            }
            Some(_) => {}
        }
    }
    Some(())
}

/// JSON is YAML's flow style, and the one way to write any text on a single line.
fn node_for(value: &Value, in_flow: bool) -> Option<YamlNode> {
    let text = match value {
        Value::Object(_) | Value::Array(_) if !in_flow => {
            let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
            serde_saphyr::to_string_with_options(value, options).ok()?
        }
        _ => value.to_string(),
    };
    let document = Document::from_str(text.trim_end()).ok()?;
    root(&document).or_else(|| document.as_scalar().map(YamlNode::Scalar))
}
