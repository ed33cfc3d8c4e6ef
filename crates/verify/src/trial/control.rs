//! The control run, which separates a tool's effects from those of its idle server.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::{Observations, Trial};
use crate::mcp::ServerFailure;
use crate::observe::lines::Lines;
use crate::observe::name_shape;
use crate::result::EffectKind;

/// How much longer the idle server is watched, to catch a slow periodic task.
const CONTROL_MARGIN: Duration = Duration::from_secs(1);

impl Trial<'_> {
    /// Runs the server the same way, for longer, without calling the tool.
    pub async fn mark_background(&self, observed: &mut Observations) -> Result<()> {
        let mut run = self.start().await?;
        let idle = async {
            run.prepare().await?;
            let to_same_age = observed.age.saturating_sub(run.server.started.elapsed());
            let time = observed.watched.max(to_same_age) + CONTROL_MARGIN;
            run.server.idle(time).await?;
            run.take_changes()?;
            let now = run.read().await?;
            (run.read_tools).retain(|(it, _)| now.get(&*it.name) == run.readings.get(&*it.name));
            Ok::<_, ServerFailure>(())
        };
        if let Err(failure) = idle.await {
            observed.gap = Some(format!("left idle for comparison, {failure}"));
            observed.control_failed = true;
        }
        let idle_end = run.server.files.clone();
        run.server.stop().await;
        let mut idle: BTreeSet<&str> = run.observed.effects.iter().map(|it| &*it.target).collect();
        // Slow start-up work may fall before the first call in one run, and after it in the other.
        idle.extend(
            run.observed
                .early
                .difference(&observed.early)
                .map(String::as_str),
        );
        let is_steady = |name: &str| run.read_tools.iter().any(|(tool, _)| tool.name == name);
        let readers = self.discovery.readers().map(|tool| tool.name.as_str());
        idle.extend(readers.filter(|name| !is_steady(name)));
        // A file name that only the idle run used is a random one. The trial's files with a name of
        // the same shape are background too.
        let is_here = |path: &str| observed.effects.iter().any(|it| it.target == path);
        let fresh = idle.iter().filter(|it| !is_here(it) && !run.files.has(it));
        let made_up: BTreeSet<_> = fresh.filter_map(|it| name_shape(it)).collect();
        for effect in &mut observed.effects {
            let target = effect.target.as_str();
            let is_made_up = !run.files.has(target)
                && name_shape(target).is_some_and(|it| made_up.contains(&it));
            effect.background = idle.contains(target) || is_made_up;
            if idle.contains(target) && (effect.unexplained || !effect.bookkeeping) {
                let mut usual = Lines::default();
                run.files.add_lines(target, &mut usual);
                idle_end.add_lines(target, &mut usual);
                let is_kept_when_idle = run.files.has(target) && idle_end.has(target);
                effect.unexplained = (effect.kind == EffectKind::Removed && is_kept_when_idle)
                    || (observed.lines.get(target))
                        .is_some_and(|[start, since]| !since.is_explained_by(start, &usual));
            }
        }
        Ok(())
    }
}
