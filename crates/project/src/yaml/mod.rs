//! Users' YAML files: read within limits, with errors that name the file, the line and the fix.

mod edit;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod locate;
mod size;
mod typed;
mod write;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rigorrun_io::limited;

use rigorrun_judge::suggest;
use rigorrun_judge::value::MAX_DEPTH;
use serde::de::DeserializeOwned;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{ExternalMessageSource, MessageFormatter, UserMessageFormatter};

pub use write::{document, flow};

/// Room for the deepest file and expression that the limits admit, also in a debug build.
pub const STACK_BYTES: usize = 64 << 20;

const MAX_BYTES: usize = 8 << 20;

/// Keys and values, with aliases written out. Each takes about a hundred bytes once it is read.
pub(crate) const MAX_NODES: usize = 1_000_000;

const MAX_EXPANDED_BYTES: usize = 64 << 20;

fn too_many_nodes() -> String {
    format!(
        "this file is over the limit of {MAX_NODES} keys and values, with aliases written out; shorten or split it"
    )
}

fn is_past_the_scanners_depth(error: &serde_saphyr::Error) -> bool {
    matches!(error, serde_saphyr::Error::ExternalMessage { source, .. }
        if matches!(&**source, ExternalMessageSource::Parser(scan)
            if matches!(scan.kind(), ErrorKind::RecursionLimitExceeded)))
}

pub struct SourceFile {
    pub path: PathBuf,
    pub text: String,
}

/// A path as the user would type it from here.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here)
        .unwrap_or(path)
        .display()
        .to_string()
}

impl SourceFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_up_to(path, MAX_BYTES)
    }

    pub fn read_up_to(path: &Path, max_bytes: usize) -> Result<Self> {
        let bytes = limited::read(path, max_bytes)
            .with_context(|| format!("cannot read {}", shown(path)))?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let source = Self {
            path: path.into(),
            text: text.into_owned(),
        };
        if is_malformed {
            let offset = source.text.find('\u{fffd}').unwrap_or_default();
            return Err(
                source.error_at_offset(offset, "this is not UTF-8 text; save the file as UTF-8")
            );
        }
        Ok(source)
    }

    /// Every document in the file that is not empty.
    pub fn documents<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! {
                max_depth: MAX_DEPTH,
                max_documents: MAX_BYTES,
                max_events: MAX_BYTES,
                max_nodes: MAX_NODES,
                max_total_scalar_bytes: MAX_EXPANDED_BYTES,
                enforce_alias_anchor_ratio: false,
            },
            // `no` is a word, and `007` a reference.
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            coerce_quoted_scalars: true,
            with_snippet: false,
        };
        serde_saphyr::from_multiple_with_options(&self.text, options).map_err(|error| {
            let (line, column) =
                (error.location()).map_or((1, 1), |at| (at.line() as usize, at.column() as usize));
            let mut message = self.explain(&error, line);
            // A no-break space looks like a space, but makes YAML read on as part of the key.
            let mut near = (1..)
                .zip(self.text.lines())
                .take(line)
                .skip(line.saturating_sub(2));
            if let Some((at, _)) = near.find(|(_, it)| it.contains(":\u{a0}")) {
                message += &format!(" (line {at} has a no-break space after a colon; retype it)");
            }
            // Inside brackets, a comment also hides the closing bracket.
            let mut earlier = (1..).zip(self.text.lines()).take(line);
            let is_unclosed = |text: &str| {
                text.split(" #").next().is_some_and(|it| {
                    it.contains(['{', '[']) && !it.trim_end().ends_with(['}', ']', ','])
                })
            };
            let lost = earlier.find_map(|(at, text)| {
                Some((
                    at,
                    typed::code_in_comment(text).filter(|_| is_unclosed(text))?,
                ))
            });
            if let Some((at, comment)) = lost {
                message += &format!(" (on line {at}, {})", typed::lost_to_comment(comment));
            }
            self.error_at(line, column, message)
        })
    }

    pub fn single<T: DeserializeOwned>(&self) -> Result<T> {
        let mut documents = self.documents()?;
        match (documents.pop(), documents.is_empty()) {
            (Some(one), true) => Ok(one),
            (Some(_), false) => Err(self.error_at(1, 1, "this file must hold one YAML document")),
            (None, _) => Err(self.error_at(1, 1, "this file is empty")),
        }
    }

    fn explain(&self, error: &serde_saphyr::Error, line: usize) -> String {
        use serde_saphyr::Error::{SerdeMissingField, SerdeUnknownField, SerdeUnknownVariant};
        let written = self.text.lines().nth(line.saturating_sub(1)).unwrap_or("");
        let message = match error.original_error() {
            SerdeUnknownField {
                field, expected, ..
            } => {
                return format!(
                    "unknown key `{field}`; {}",
                    suggest::instead(field, expected)
                );
            }
            SerdeUnknownVariant {
                variant, expected, ..
            } => {
                return format!(
                    "`{variant}` is unknown; {}",
                    suggest::instead(variant, expected)
                );
            }
            SerdeMissingField { field, .. } => return format!("`{field}` is missing; add it"),
            other => UserMessageFormatter.format_message(other),
        };
        // The scanner has a limit of its own for brackets, and may reach it first.
        if matches!(error.budget_breach(), Some(BudgetBreach::Depth { .. }))
            || is_past_the_scanners_depth(error.original_error())
        {
            format!("this nests deeper than the limit of {MAX_DEPTH}; flatten it")
        } else if let Some(breach) = error.budget_breach() {
            match breach {
                BudgetBreach::Nodes { .. } => too_many_nodes(),
                BudgetBreach::ScalarBytes { .. } => {
                    format!(
                        "with aliases written out, this file is over the limit of {} MiB; shorten it",
                        MAX_EXPANDED_BYTES >> 20
                    )
                }
                _ => message.into_owned(),
            }
        } else if [": {{", "- {{", "[{{"]
            .iter()
            .any(|bare| written.contains(bare))
        {
            format!("{message}; put a value that starts with `{{{{` in quotes")
        } else if written.starts_with("```") {
            "remove this Markdown fence".into()
        } else {
            message.into_owned()
        }
    }
}
