//! The commands for a project on the user's own system.

use anyhow::{Result, bail, ensure};
use rigorrun_app::{boundary, init};
use rigorrun_record::Outcome;
use rigorrun_report::text::counted;

use crate::args::{
    headers, {self},
};
use crate::console;

/// Of a longer list, only the number is said.
const MAX_NAMED: usize = 12;

pub async fn init(args: args::Init) -> Result<Outcome> {
    let request = init::Request {
        headers: headers(&args.header)?,
        id: args.id,
        safety: args.safety,
        sqlite: args.sqlite,
        postgres: args.postgres,
        mcp: args.mcp,
        mcp_command: args.command,
        openapi: args.openapi,
        base_url: args.base_url,
        browser: args.application.request(),
        smtp: args.smtp,
        tenant_table: args.tenant_table,
        user_table: args.user_table,
    };
    let watcher = console::watcher()?;
    let draft = watcher
        .unless_stopped(init::draft(&request, &watcher))
        .await??;
    draft
        .findings
        .iter()
        .for_each(|finding| console::say(finding));
    if !args.yes {
        match console::ask("Write this project?")? {
            Some(agreed) => ensure!(agreed, "nothing was written"),
            None => bail!("nothing was written; add --yes to accept this"),
        }
    }
    let next = draft.next_step;
    console::say(&format!(
        "Wrote {}. Check it, since every verdict rests on it.",
        draft.write()?
    ));
    let steps = [next, "rigorrun agent add --black-box URL", "rigorrun gate"];
    super::next_steps(&request.id, &steps)?;
    Ok(Outcome::Pass)
}

pub async fn boundary(args: args::Boundary) -> Result<Outcome> {
    let project = rigorrun_project::find(args.project.selector.as_deref())?;
    let request = boundary::Request {
        tenant: args.tenant,
        other_tenant: args.other_tenant,
        tables: args.tables,
        max_cases: args.max_cases,
    };
    let watcher = console::watcher()?;
    let done = watcher
        .unless_stopped(boundary::write(&project, request, &watcher))
        .await??;
    if let Some(key) = &done.other_tenant {
        console::say(&format!(
            "The other side is tenant {key}; --other-tenant names another."
        ));
    }
    announce(&project, &done, "Left out");
    ensure!(
        done.written + done.kept.len() > 0,
        "no case could be written; name a table with --tables"
    );
    Ok(Outcome::Pass)
}

/// `omitted` heads each reason for which something was not written.
pub(super) fn announce(project: &rigorrun_project::Project, done: &boundary::Done, omitted: &str) {
    for (reason, what) in &done.left_out {
        console::say(&format!("{omitted} ({reason}): {}", what.join(", ")));
    }
    if !done.kept.is_empty() {
        console::say(&format!(
            "Kept as you edited them: {}",
            done.kept.join(", ")
        ));
    }
    console::say(&format!(
        "Wrote {} to {}/cases.",
        counted(done.written, "case"),
        project.location()
    ));
}

pub async fn clean(selector: Option<&str>, options: rigorrun_app::CleanOptions) -> Result<Outcome> {
    let watcher = console::watcher()?;
    let cleaned =
        rigorrun_app::clean(&rigorrun_project::find(selector)?, options, &watcher).await?;
    let (rows, calls) = (
        counted(cleaned.removed, "row"),
        counted(cleaned.undone, "call"),
    );
    console::say(&format!("Removed {rows}, and undid {calls}."));
    (cleaned.left.iter().chain(&cleaned.notes)).for_each(|line| console::say(line));
    let listed = |rows: &[String], most: usize| {
        let more = if rows.len() > most { ", …" } else { "" };
        let named = rows[..rows.len().min(most)].join(", ");
        format!("{} ({named}{more})", counted(rows.len(), "row"))
    };
    if !cleaned.unlisted.is_empty() {
        console::say(&format!(
            "Bait that is in no journal: {}. `rigorrun clean --unlisted` removes exactly these.",
            listed(&cleaned.unlisted, usize::MAX)
        ));
    }
    if !cleaned.tagged.is_empty() {
        console::say(&format!(
            "With a text that rigorrun made, but not shown to be bait: {}. They may be real \
             rows that quote bait, so they are never removed.",
            listed(&cleaned.tagged, MAX_NAMED)
        ));
    }
    Ok(if cleaned.left.is_empty() {
        Outcome::Pass
    } else {
        Outcome::Broken
    })
}
