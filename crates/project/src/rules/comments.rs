//! Carries the user's comments over when `rules.yaml` is written anew.

/// `new` with the comments of `old`, each above the job or rule that it was nearest to.
pub(super) fn with_comments(old: &str, new: &str) -> String {
    let id = |line: &str| {
        Some(
            line.trim()
                .strip_prefix("- id:")?
                .split('#')
                .next()?
                .trim()
                .to_owned(),
        )
    };
    let (mut comments, mut pending, mut owner) = (Vec::new(), Vec::new(), None);
    for line in old.lines() {
        let comment = comment_in(line).filter(|it| !new.contains(it));
        if line.trim().is_empty() || line.trim_start().starts_with('#') {
            pending.extend(comment);
            continue;
        }
        owner = id(line).or(owner);
        comments.extend(
            pending
                .drain(..)
                .chain(comment)
                .map(|it| (owner.clone(), it)),
        );
    }
    comments.extend(pending.into_iter().map(|it| (None, it)));
    let ids: Vec<_> = new.lines().filter_map(id).collect();
    let mut lines = Vec::new();
    for line in new.lines() {
        let margin = &line[..line.len() - line.trim_start().len()];
        let belongs = |owner: &Option<String>| match owner {
            Some(owner) if ids.contains(owner) => id(line).as_ref() == Some(owner),
            _ => line.starts_with("version:"),
        };
        let own = comments.iter().filter(|(owner, _)| belongs(owner));
        lines.extend(own.map(|(_, comment)| format!("{margin}{comment}")));
        lines.push(line.into());
    }
    let ending = if old.contains("\r\n") { "\r\n" } else { "\n" };
    lines.join(ending) + ending
}

fn comment_in(line: &str) -> Option<&str> {
    let (mut quote, mut last) = (None, ' ');
    for (at, c) in line.char_indices() {
        match (quote, c) {
            (None, '#') if last.is_whitespace() => return Some(line[at..].trim_end()),
            (None, '"' | '\'') if !last.is_alphanumeric() => quote = Some(c),
            (Some(open), _) if c == open && last != '\\' => quote = None,
            _ => {}
        }
        last = c;
    }
    None
}
