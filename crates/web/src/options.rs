//! Says where the pages have an option or a command that a message names.
//!
//! A record keeps its notes as the command line words them, and a message is never rewritten.

use maud::{Markup, html};

const PLACES: [(&str, &str); 32] = [
    (
        "--allow-tool",
        "“Tools that it may call”, on The worst case",
    ),
    (
        "--arg",
        "“Values for its parameters”, when you connect a system",
    ),
    (
        "--auth-command",
        "“Program that prints its headers”, in the agent's form",
    ),
    ("--body-template", "“Body template”, in the agent's form"),
    (
        "--caller",
        "“Who calls it in production”, in the agent's form",
    ),
    ("--calls", "“Tools that you called”, on Teach a job"),
    ("--client-id", "“Client id”, when you connect an MCP server"),
    ("--completion", "“Its work is over”, in the agent's form"),
    ("--force", "“Also the rows that hang on it”, on System"),
    ("--header", "“It needs a credential”"),
    ("--jobs", "“Tickets at once”, on New run"),
    ("--listen-host", "“Host names to answer to”, on System"),
    ("--max-cases", "“Maximum cases”, on Cases"),
    (
        "--min-success",
        "“Percent of attempts that must succeed”, on New run",
    ),
    (
        "--oauth",
        "“It signs in with OAuth”, when you connect an MCP server",
    ),
    ("--other-tenant", "“The other tenant's key”, under Options"),
    ("--rate", "“Most tickets in a minute”, on New run"),
    ("--resume", "“Go on with the run”, on the run's page"),
    ("--scope", "“Scopes”, when you connect an MCP server"),
    ("--settle", "“Milliseconds of quiet”, on New run"),
    ("--stream-end", "“Its last message”, in the agent's form"),
    ("--tables", "“Tables”, on Cases"),
    ("--tenant", "“The agent acts for”"),
    (
        "--tenant-header",
        "each tenant's own token, in the agent's or the system's form",
    ),
    ("--threats", "“Threats”, on Cases"),
    ("--timeout", "“Seconds for a turn”, on New run"),
    ("rigorrun boundary", "“Write permission cases”, on Cases"),
    ("rigorrun clean", "“Remove the bait”, on System"),
    ("rigorrun generate", "“Generate cases”, on Cases"),
    (
        "rigorrun login",
        "“I will sign in myself”, when you connect a system",
    ),
    ("rigorrun secrets set", "Secrets, on System"),
    ("rigorrun teach start", "“Start”, on Teach a job"),
];

fn names(text: &str, name: &str) -> bool {
    let is_inside_a_word = |c: char| c.is_alphanumeric() || c == '-';
    text.match_indices(name).any(|(at, _)| {
        !text[..at].ends_with(is_inside_a_word)
            && !text[at + name.len()..].starts_with(is_inside_a_word)
    })
}

/// Empty where the texts name none.
pub fn legend<'a>(texts: impl IntoIterator<Item = &'a str>) -> Markup {
    let texts = Vec::from_iter(texts);
    let named = Vec::from_iter(
        PLACES
            .iter()
            .filter(|(name, _)| texts.iter().any(|it| names(it, name))),
    );
    html! {
        @if !named.is_empty() {
            p.hint.legend { "On these pages: " @for (name, place) in named { code { (name) } " is " (place) ". " } }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_option_is_explained() {
        let shown = legend(["use --tenant-header, or a longer --settle."]).into_string();
        assert_eq!(shown.matches("<code>").count(), 2);
        assert!(shown.contains("Milliseconds of quiet") && !shown.contains("acts for"));
        assert!(
            legend(["a --jobsworth, x--settle"])
                .into_string()
                .is_empty()
        );
    }
}
