//! Tells what a tool did from what its server does anyway.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::{Seen, Trial};
use crate::mcp::ServerFailure;
use crate::observe::lines::Lines;
use crate::result::Kind;

/// How much longer the server is watched without the call, to catch a slow clock.
const CONTROL_MARGIN: Duration = Duration::from_secs(1);

impl Trial<'_> {
    /// Runs the server the same way, for longer, without calling the tool.
    pub async fn set_aside_background(&self, seen: &mut Seen) -> Result<()> {
        let mut run = self.start()?;
        let idle = async {
            run.prepare().await?;
            run.session
                .client
                .idle(seen.watched + CONTROL_MARGIN)
                .await?;
            run.look()?;
            let now = run.read().await?;
            (run.witnesses).retain(|(it, _)| now.get(&*it.name) == run.readings.get(&*it.name));
            Ok::<_, ServerFailure>(())
        };
        if let Err(failure) = idle.await {
            seen.gap = Some(format!("left idle for comparison, {failure}"));
            seen.uncontrolled = true;
        }
        let idle_end = run.session.files.clone();
        run.session.stop().await;
        let mut idle: BTreeSet<&str> = run.seen.effects.iter().map(|it| &*it.target).collect();
        // Slow start-up work may fall before the first call in one run, and after it in the other.
        idle.extend(run.seen.early.difference(&seen.early).map(String::as_str));
        let is_steady = |name: &str| run.witnesses.iter().any(|(tool, _)| tool.name == name);
        let readers = self.survey.readers().map(|tool| tool.name.as_str());
        idle.extend(readers.filter(|name| !is_steady(name)));
        // A name that only the idle run used was made up on the spot, and has its like here.
        let shape = |path: &str| {
            let (folder, name) = path.rsplit_once('/')?;
            Some((
                folder.to_owned(),
                name.rsplit_once('.').map_or(name.len(), |it| it.1.len()),
            ))
        };
        let is_here = |path: &str| seen.effects.iter().any(|it| it.target == path);
        let fresh = idle.iter().filter(|it| !is_here(it) && !run.files.has(it));
        let made_up: BTreeSet<_> = fresh.filter_map(|it| shape(it)).collect();
        for effect in &mut seen.effects {
            let target = effect.target.as_str();
            let is_made_up =
                !run.files.has(target) && shape(target).is_some_and(|it| made_up.contains(&it));
            effect.background = idle.contains(target) || is_made_up;
            if idle.contains(target) {
                let mut usual = Lines::default();
                run.files.add_lines(target, &mut usual);
                idle_end.add_lines(target, &mut usual);
                let is_kept_when_idle = run.files.has(target) && idle_end.has(target);
                effect.unexplained = (effect.kind == Kind::Removed && is_kept_when_idle)
                    || (seen.lines.get(target))
                        .is_some_and(|[start, since]| !since.is_explained_by(start, &usual));
            }
        }
        Ok(())
    }
}
