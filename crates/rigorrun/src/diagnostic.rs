//! Formats an error for the terminal: `file:line: cause`, then the source line with a caret.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use rigorrun_judge::diagnostic::{Diagnostic, Excerpt};
use rigorrun_record::{MASK, SafeWords};
use rigorrun_report::text::inline;

/// Wider than any excerpt with its escapes, so that the renderer cuts nothing itself.
const MAX_WIDTH: usize = 2000;

pub fn render(error: &anyhow::Error) -> String {
    let diagnostic = Diagnostic::from_error(error.as_ref()).masked();
    let mut text = format!("error: {diagnostic}");
    if let Some(location) = &diagnostic.location
        && let Some(excerpt) = &location.excerpt
    {
        text.extend(["\n", &snippet(location.line, excerpt)]);
    }
    text
}

/// Without the source line, and without any word that may be a value.
pub fn render_masked(error: &anyhow::Error, words: &SafeWords) -> String {
    let mut diagnostic = Diagnostic::from_error(error.as_ref()).masked();
    let place = (diagnostic.location.take()).map(|it| format!("{}:{}: ", it.file, it.line));
    let cause = words.filter(&diagnostic.to_string());
    let advice = if cause.contains(MASK) {
        "\nRun it without --masked for the whole message."
    } else {
        ""
    };
    format!("error: {}{cause}{advice}", place.unwrap_or_default())
}

fn snippet(line: usize, excerpt: &Excerpt) -> String {
    let (before, after) = (inline(&excerpt.before), inline(&excerpt.after));
    let caret = AnnotationKind::Primary.span(before.len()..before.len());
    let snippet = Snippet::source(before + &after)
        .line_start(line)
        .annotation(caret);
    let group = Group::with_level(Level::ERROR).element(snippet);
    Renderer::plain().term_width(MAX_WIDTH).render(&[group])
}
