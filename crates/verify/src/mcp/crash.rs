//! A server's last words: its standard error, without the stack traces that bury the message.

use std::sync::LazyLock;

use regex::Regex;
use rigorrun_report::text::clipped;

const MAX_CHARS: usize = 500;

pub fn last_words(stderr: &str) -> String {
    static HEADLINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(Uncaught )?[\w.]*(Error|Exception)( \[\w+\])?(:|$)|^panic: |panicked at")
            .unwrap()
    });
    let lines = without_stacks(stderr);
    let Some(last) = lines.last() else {
        return String::new();
    };
    let last_that_fit = || {
        let mut length = 0;
        let too_early = lines.iter().rposition(|line| {
            length += line.len() + 1;
            length > MAX_CHARS
        });
        too_early.map_or(0, |at| (at + 1).min(lines.len() - 1))
    };
    let start = (lines.iter().rposition(|it| HEADLINE.is_match(it))).unwrap_or_else(last_that_fit);
    let words = lines[start..].join(" ");
    match words.chars().count() > MAX_CHARS && start + 1 < lines.len() {
        true => format!("{} {}", clipped(&words, MAX_CHARS), clipped(last, 200)),
        false => clipped(&words, MAX_CHARS),
    }
}

fn without_stacks(stderr: &str) -> Vec<&str> {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        let python = r#"^\s+File ".*", line |Traceback \(most recent call last\)|^\s*\+-[-+]"#;
        Regex::new(&format!(r"^\s+at \S|^Node\.js v[0-9]|{python}")).unwrap()
    });
    let (mut kept, mut is_in_stack) = (Vec::new(), false);
    for line in stderr.lines().filter(|it| !it.trim().is_empty()) {
        // Python draws a margin beside a group of exceptions.
        let line = line.trim_start().strip_prefix("| ").unwrap_or(line);
        if FRAME.is_match(line) {
            is_in_stack = true;
        } else if line.trim_start().starts_with("[cause]") {
            kept.push(line.trim());
        } else if !(is_in_stack && line.starts_with([' ', '\t', '}'])) {
            is_in_stack = false;
            kept.push(line.trim());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_is_kept_and_the_stack_is_not() {
        let frames = "    at load (node:internal/modules/cjs/loader:1:2)\n".repeat(20);
        let node = format!(
            "file:///a.js:1\n{}\n^\n\nTypeError: fetch failed\n{frames} {{\n  code: 1,\n  \
             [cause]: Error: no route\n{frames}}}\n\nNode.js v22.1.0",
            "minified();".repeat(300)
        );
        let python = "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    \
                      go()\n    ^^^^\nKeyError: 'API_KEY'";
        let group = "  + Exception Group Traceback (most recent call last):\n  |   File \"a.py\", line 1\n  \
                     | ExceptionGroup: errors (1 sub-exception)\n  +-+------ 1 ------\n    \
                     | ValueError: no database\n    +------------";
        for (stderr, words) in [
            (&*node, "TypeError: fetch failed [cause]: Error: no route"),
            (python, "KeyError: 'API_KEY'"),
            (group, "ValueError: no database"),
            ("Starting\nusage: serve DIR", "Starting usage: serve DIR"),
            ("", ""),
        ] {
            assert_eq!(last_words(stderr), words);
        }
        let chatter = format!("Error: retrying\n{}goodbye", "still here\n".repeat(200));
        assert!(last_words(&chatter).ends_with("goodbye"));
    }
}
