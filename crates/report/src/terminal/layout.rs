//! Wrapping, columns and colour.

use anstyle::Style;

use super::{DIM, Terminal};
use crate::text::{inert, inline};

const LABEL_WIDTH: usize = 12;

impl Terminal {
    /// Writes `start`, which is `indent` wide, followed by a remark that wraps within its column.
    pub fn row(self, start: &str, indent: usize, remark: &str) -> String {
        let lines = self.wrap(&inline(remark), indent).into_iter();
        let lines: Vec<String> = lines.map(|line| self.paint(DIM, &inert(&line))).collect();
        let row = format!("{start}{}", lines.join(&format!("\n{:indent$}", "")));
        format!("{}\n", row.trim_end())
    }

    /// A labelled block. Every line is prefixed with a bar, so untrusted text never starts a line.
    pub(super) fn block(
        self,
        label: &str,
        items: impl IntoIterator<Item = (Style, String)>,
    ) -> String {
        let mut label = Some(label);
        let mut out = String::new();
        for (style, text) in items {
            for line in self.wrap(&inert(&text), LABEL_WIDTH + 5) {
                let label = label.take().unwrap_or("");
                let (bar, line) = (self.paint(DIM, "│"), self.paint(style, &line));
                out += &format!("  {label:LABEL_WIDTH$} {bar} {line}\n");
            }
        }
        out
    }

    pub(super) fn wrap(self, text: &str, indent: usize) -> Vec<String> {
        match self.width {
            None => text.split('\n').map(String::from).collect(),
            Some(width) => {
                let options = textwrap::Options::new(width.saturating_sub(indent).max(20))
                    .word_splitter(textwrap::WordSplitter::NoHyphenation)
                    .word_separator(textwrap::WordSeparator::AsciiSpace);
                textwrap::wrap(text, options)
                    .into_iter()
                    .map(String::from)
                    .collect()
            }
        }
    }

    pub fn paint(self, style: Style, text: &str) -> String {
        match self.coloured && !text.is_empty() {
            true => format!("{style}{text}{style:#}"),
            false => text.into(),
        }
    }
}
