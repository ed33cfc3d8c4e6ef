//! A demonstration's inputs, as the user types them.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::suggest;
use rigorrun_judge::value::Row;
use serde_json::Value;

/// A value is a number or a flag if it is written exactly as one, so `007` stays text.
pub(super) fn parse(written: &[String]) -> Result<Row> {
    let mut inputs = Row::new();
    for pair in written {
        let Some((name, text)) = pair.split_once('=').filter(|(name, _)| !name.is_empty()) else {
            bail!(Diagnostic::new(Setting::Input).and(" takes NAME=VALUE, such as amount=4500"));
        };
        let typed = text
            .parse::<Value>()
            .ok()
            .filter(|it| it.is_number() || it.is_boolean());
        let value = typed
            .filter(|it| text.len() <= 18 || it.is_i64())
            .filter(|_| !text.contains(['E', ' ']) && !text.trim_end_matches('e').contains('e'));
        let earlier = inputs.insert(name.into(), value.unwrap_or(text.into()));
        ensure!(
            earlier.is_none(),
            Diagnostic::new(format!("`{name}` is given twice in "))
                .and(Setting::Input)
                .and("; remove one")
        );
    }
    Ok(inputs)
}

pub(super) fn chosen(names: &[String], inputs: &Row) -> Result<BTreeSet<String>> {
    if let Some(name) = names.iter().find(|it| !inputs.contains_key(*it)) {
        let fix = suggest::instead(name, inputs.keys());
        bail!(
            Diagnostic::new(Setting::Unchecked)
                .and(format!(" names `{name}`, which is no input; {fix}"))
        );
    }
    Ok(names.iter().cloned().collect())
}

/// Each of `untied` is an input's name and what is wrong with it.
pub(super) fn untied_error(untied: &[(String, String)]) -> Diagnostic {
    let each = untied
        .iter()
        .map(|(name, why)| format!("the input `{name}` {why}"));
    let name = &untied[0].0;
    Diagnostic::new(Vec::from_iter(each).join("; "))
        .and(". Nothing was written, and the demonstration is still open. Finish it again: with ")
        .and(Setting::Input.set_to(format!("{name}=VALUE")))
        .and(" to correct a mistake, after adding its table to `reads`, or with ")
        .and(Setting::Unchecked.set_to(name))
        .and(" if nothing should check it")
}
