//! Makes errors that point at a line and column of a YAML file.

use std::sync::LazyLock;

use anyhow::Error;
use regex::Regex;
use rigorrun_judge::case::Place;
use rigorrun_judge::diagnostic::{Diagnostic, Location};
use rigorrun_judge::sensitive::is_secret_parameter;
use rigorrun_judge::suggest::is_within_one_typo;
use serde_saphyr::granit_parser::{Event, Parser};
use yaml_edit::{YamlFile, YamlNode};

use super::{SourceFile, edit, shown};

impl SourceFile {
    /// An error at `place`, whose first step is the document's position.
    pub fn error(&self, place: &Place, cause: impl Into<Diagnostic>) -> Error {
        self.error_at_offset(self.offset_of(place).unwrap_or(0), cause)
    }

    /// The line of each outermost map: a document, or an item of a document that is a list.
    pub(crate) fn lines_of_outermost_maps(&self) -> Vec<usize> {
        let (mut lines, mut depth) = (Vec::new(), 0_usize);
        for (event, span) in Parser::new_from_str(&self.text).map_while(Result::ok) {
            match event {
                Event::MappingStart { .. } => {
                    lines.extend((depth == 0).then(|| span.start.line()));
                    depth += 1;
                }
                Event::MappingEnd { .. } => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        lines
    }

    pub(super) fn error_at_offset(&self, offset: usize, cause: impl Into<Diagnostic>) -> Error {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let column = before.chars().rev().take_while(|&c| c != '\n').count();
        self.error_at(1 + before.matches('\n').count(), 1 + column, cause)
    }

    pub(super) fn error_at(
        &self,
        line: usize,
        column: usize,
        cause: impl Into<Diagnostic>,
    ) -> Error {
        let mut location = Location::new(shown(&self.path), line, column).quoting(&self.text);
        location.excerpt.take_if(|_| self.may_hold_a_secret(line));
        // A cause that lies in another file keeps its own location.
        Diagnostic::default().at(location).and(cause).into()
    }

    /// Whether the line, or a line that it is nested under, has a key for a secret's name or for a
    /// program's arguments, or the line continues a credential's value. A secret typed there can
    /// have any form, so no mask would find it.
    fn may_hold_a_secret(&self, line: usize) -> bool {
        let indent = |text: &str| text.find(|c: char| !c.is_whitespace() && c != '-');
        let lines = Vec::from_iter(self.text.lines().take(line));
        let mut depth = usize::MAX;
        let enclosing = lines.into_iter().rev().filter(|text| {
            let is_entry = |&start: &usize| depth == usize::MAX || !text[start..].starts_with('#');
            let outer = indent(text).filter(is_entry).filter(|&start| start < depth);
            outer.inspect(|&start| depth = start).is_some()
        });
        // On the line itself, the excerpt masks all that follows a credential's name.
        enclosing.enumerate().any(|(level, text)| {
            keys(text).any(|key| takes_any_secret(key) || (level > 0 && is_secret_parameter(key)))
        })
    }

    /// The offset of the deepest step that is written out: a key may be absent, or behind an alias.
    fn offset_of(&self, place: &Place) -> Option<usize> {
        let (document, steps) = place.0.split_first()?;
        let file = YamlFile::parse(&self.text).tree();
        let mut roots = file
            .documents()
            .filter_map(|document| edit::root(&document));
        let mut node = roots.nth(document.parse().ok()?)?;
        let mut offset = node.byte_range().start;
        for step in steps {
            let found = match &node {
                YamlNode::Mapping(map) => map.iter().find(|(key, _)| key.yaml_eq(step)),
                YamlNode::Sequence(items) => (step.parse().ok())
                    .and_then(|index| items.get(index))
                    .map(|item| (item.clone(), item)),
                _ => None,
            };
            let Some((marker, child)) = found else { break };
            (offset, node) = (marker.byte_range().start, child);
        }
        Some(offset as usize)
    }
}

fn keys(line: &str) -> impl Iterator<Item = &str> {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(\w+)["']?\s*:"#).expect("a valid pattern"));
    KEY.captures_iter(line).map(|it| it.extract::<1>().1[0])
}

/// The longer keys count when misspelt too, since the misspelling may be the very error.
fn takes_any_secret(key: &str) -> bool {
    let (short, long) = (
        ["auth", "env", "key", "login", "mysql"],
        ["command", "headers", "postgres"],
    );
    short.iter().any(|it| key.eq_ignore_ascii_case(it))
        || long.iter().any(|it| is_within_one_typo(key, it))
}
