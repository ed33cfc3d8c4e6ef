//! An OpenAPI document or a schema, and the files that it refers to, each read when it is first needed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use percent_encoding::percent_decode_str;
use rigorrun_io::limited;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser};

pub(super) const MAX_BYTES: u64 = 64 << 20;
/// In YAML, keys count too, and aliases as if they were written out.
const MAX_VALUES: usize = 2_500_000;
const MAX_HOPS: usize = 64;

pub(super) struct Document {
    pub root: Node,
    files: HashMap<PathBuf, Rc<File>>,
}

struct File {
    path: PathBuf,
    value: Value,
}

/// A position in a file, which may hold no value.
#[derive(Clone)]
pub(super) struct Node {
    file: Rc<File>,
    pointer: String,
}

impl Document {
    pub fn open(path: &Path) -> Result<Self, String> {
        Self::new(path, read(path)?.value)
    }

    pub fn new(path: &Path, value: Value) -> Result<Self, String> {
        let version = |key| rigorrun_judge::value::text_of(&value[key]);
        if !version("openapi").starts_with("3.") && !version("swagger").starts_with('2') {
            return Err(format!(
                "{}:1: not an OpenAPI document: it has no `openapi: 3.x` or `swagger: \"2.0\"` line",
                path.display()
            ));
        }
        Ok(Self::at(path.to_owned(), value))
    }

    pub fn is_swagger(&self) -> bool {
        self.root.value().get("openapi").is_none()
    }

    /// A standalone schema, which cannot refer to files.
    pub fn of_schema(value: Value) -> Self {
        Self::at(PathBuf::new(), value)
    }

    fn at(path: PathBuf, value: Value) -> Self {
        let file = Rc::new(File { path, value });
        Self {
            root: Node {
                file,
                pointer: String::new(),
            },
            files: HashMap::new(),
        }
    }

    /// Follows `$ref` until it comes to something else.
    pub fn resolve(&mut self, mut node: Node) -> Result<Node, String> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = node.value()["$ref"].as_str() else {
                return Ok(node);
            };
            let broken = |why: &str| format!("{}: `$ref: {reference}` {why}", node.place());
            let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
            let file = match file {
                "" => Rc::clone(&node.file),
                remote if remote.contains("://") || node.file.path.as_os_str().is_empty() => {
                    return Err(broken("is not fetched: save that file beside the document"));
                }
                local => self.file(&node.file.path.with_file_name(decoded(local)))?,
            };
            let pointer = decoded(pointer);
            if file.value.pointer(&pointer).is_none() {
                return Err(broken("leads nowhere"));
            }
            node = Node { file, pointer };
        }
        Err(format!(
            "{}: `$ref` leads only back to itself",
            node.place()
        ))
    }

    fn file(&mut self, path: &Path) -> Result<Rc<File>, String> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if !self.files.contains_key(&path) {
            self.files.insert(path.clone(), Rc::new(read(&path)?));
        }
        Ok(Rc::clone(&self.files[&path]))
    }
}

impl Node {
    pub fn value(&self) -> &Value {
        self.file
            .value
            .pointer(&self.pointer)
            .unwrap_or(&Value::Null)
    }

    pub fn get(&self, name: &str) -> Self {
        let step = name.replace('~', "~0").replace('/', "~1");
        Self {
            file: Rc::clone(&self.file),
            pointer: format!("{}/{step}", self.pointer),
        }
    }

    /// The members of an object or the items of a list.
    pub fn children(&self) -> Vec<(String, Self)> {
        let names: Vec<String> = match self.value() {
            Value::Object(members) => members.keys().cloned().collect(),
            Value::Array(items) => (0..items.len()).map(|at| at.to_string()).collect(),
            _ => Vec::new(),
        };
        names
            .into_iter()
            .map(|name| (name.clone(), self.get(&name)))
            .collect()
    }

    pub fn place(&self) -> String {
        format!("{}#{}", self.file.path.display(), self.pointer)
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Counts values without building them, which is faster and takes no memory.
fn has_too_many_values(yaml: &str) -> bool {
    let events = Parser::new_from_str(yaml).map_while(Result::ok);
    let mut values = events.filter(|(event, _)| {
        matches!(
            event,
            Event::Scalar { .. } | Event::MappingStart { .. } | Event::SequenceStart { .. }
        )
    });
    yaml.len() > MAX_VALUES && values.nth(MAX_VALUES).is_some()
}

fn read(path: &Path) -> Result<File, String> {
    let shown = path.display();
    let unreadable = |error| format!("cannot read the OpenAPI document {shown}: {error}");
    let facts = std::fs::metadata(path).map_err(unreadable)?;
    if !facts.is_file() || facts.len() > MAX_BYTES {
        return Err(format!(
            "{shown}: an OpenAPI document is a file of at most {} MiB",
            MAX_BYTES >> 20
        ));
    }
    let text = std::fs::read_to_string(path).map_err(unreadable)?;
    Ok(File {
        path: path.to_owned(),
        value: parse(path, &text)?,
    })
}

/// `path` names the text in errors.
pub(super) fn parse(path: &Path, text: &str) -> Result<Value, String> {
    let shown = path.display();
    let unreadable = |error| format!("cannot read the OpenAPI document {shown}: {error}");
    let text = text.trim_start_matches('\u{feff}');
    let invalid =
        |line: u64, why: String| format!("{shown}:{line}: not a readable OpenAPI document: {why}");
    let is_json = path
        .extension()
        .is_some_and(|extension| extension == "json");
    if text.trim_start().starts_with(['{', '[']) {
        limited::check_json_values(text.as_bytes(), MAX_VALUES).map_err(unreadable)?;
    }
    let value = match serde_json::from_str(text) {
        Ok(value) => value,
        Err(error) if is_json => return Err(invalid(error.line() as u64, error.to_string())),
        Err(_) if has_too_many_values(text) => {
            return Err(format!("{shown} is over the limit of {MAX_VALUES} values"));
        }
        Err(_) => {
            let options = serde_saphyr::options! {
                strict_booleans: true,
                budget: serde_saphyr::budget! { max_events: 10_000_000, max_nodes: MAX_VALUES },
            };
            serde_saphyr::from_str_with_options(text, options).map_err(|error| {
                let line = error.location().map_or(1, |location| location.line());
                invalid(line, error.without_snippet().to_string())
            })?
        }
    };
    Ok(value)
}
