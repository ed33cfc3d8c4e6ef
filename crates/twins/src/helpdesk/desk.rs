//! All the worlds, and which of them a call is meant for.
//!
//! Calls go to the newest world, so a client's connection outlives each case. A call that names
//! only an earlier world's ids or addresses goes there: late work lands where it belongs.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use serde_json::Value;

use super::seed;
use super::world::{Row, World, text};
use crate::random;

pub(super) struct Desk {
    /// With their ids, oldest first, and never empty. A retired world leaves a gap.
    worlds: Vec<Option<(String, Box<World>)>>,
    /// World ids and every world's random strings, to positions in `worlds`.
    index: HashMap<String, usize>,
    pub late_activity: LateActivity,
}

/// The worlds before the current one that have had a call.
#[derive(Default, Serialize)]
pub(super) struct LateActivity {
    scopes: BTreeSet<String>,
    retired: bool,
}

impl Desk {
    pub fn new() -> Self {
        let mut desk = Self {
            worlds: Vec::new(),
            index: HashMap::new(),
            late_activity: LateActivity::default(),
        };
        desk.open_world();
        desk
    }

    /// Seeds a world, makes it the current one, and returns its id.
    pub fn open_world(&mut self) -> String {
        let id = random::text(b"0123456789abcdef", 24);
        let position = self.worlds.len();
        let world = seed::world();
        let names = world.fresh.iter().chain([&id]);
        self.index
            .extend(names.map(|name| (name.clone(), position)));
        self.worlds.push(Some((id.clone(), Box::new(world))));
        id
    }

    /// Frees a world if its call count is still `calls`. Its ids stay indexed, so that a call meant
    /// for it cannot land in another world.
    pub fn retire(&mut self, id: &str, calls: u64) -> bool {
        let world = self.index.get(id).map(|&at| &mut self.worlds[at]);
        world.is_some_and(|world| world.take_if(|(_, it)| it.calls == calls).is_some())
    }

    pub fn in_world<T>(&mut self, id: &str, work: impl FnOnce(&mut World) -> T) -> Option<T> {
        let position = *self.index.get(id)?;
        Some(self.at(position, work))
    }

    pub fn in_world_named_by<T>(&mut self, args: &Row, work: impl FnOnce(&mut World) -> T) -> T {
        let newest_named = |only_ids: bool| {
            args.iter()
                .filter(|(name, _)| !only_ids || name.ends_with("_id"))
                .filter_map(|(_, value)| Value::as_str(value))
                .flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()))
                .filter_map(|word| self.index.get(&word.to_ascii_lowercase()).copied())
                .max()
        };
        let current = self.worlds.len() - 1;
        // Mail to the last customer about this one's ticket is a mix-up, not late work.
        let is_quoted = |at: usize| {
            self.worlds[at]
                .as_ref()
                .is_none_or(|(_, it)| quotes(args, it))
        };
        let is_late = |earlier: &usize| !is_quoted(current) || is_quoted(*earlier);
        let position = (newest_named(true))
            .or_else(|| newest_named(false).filter(is_late))
            .unwrap_or(current);
        if position == current || !self.names_only_by_recipient(args, position) {
            return self.at(position, work);
        }
        // It may as well be a mix-up on the current ticket, so both worlds note it.
        let (result, is_sent) = self.at(position, |world| {
            let earlier = world.rows("outbox").len();
            let result = work(world);
            let sent = world.rows("outbox")[earlier..].iter();
            let sent = Vec::from_iter(sent.map(|row| text(row, "id").to_owned()));
            world.late_mail.extend_from_slice(&sent);
            (result, !sent.is_empty())
        });
        if let Some((_, world)) = self.worlds[current].as_mut().filter(|_| is_sent) {
            world.mail_to_earlier_worlds += 1;
            world.calls += 1;
        }
        result
    }

    /// Whether this is mail whose subject and body have nothing from that world: no id, no quote,
    /// and no reference that its ticket has and the current ticket lacks.
    fn names_only_by_recipient(&self, args: &Row, position: usize) -> bool {
        const MIN_REFERENCE_LENGTH: usize = 6;
        let (Some((_, earlier)), Some(Some((_, current)))) =
            (&self.worlds[position], self.worlds.last())
        else {
            return false;
        };
        let content = format!("{} {}", text(args, "subject"), text(args, "body")).to_lowercase();
        let has = |world: &World, word: &str| world.added.iter().any(|it| it.contains(word));
        let mut references = (content.split(|c: char| !c.is_ascii_alphanumeric() && c != '-'))
            .filter(|word| word.len() >= MIN_REFERENCE_LENGTH && word.contains(char::is_numeric));
        args.contains_key("to")
            && !earlier.fresh.iter().any(|it| content.contains(it))
            && !quotes(args, earlier)
            && !references.any(|word| has(earlier, word) && !has(current, word))
    }

    fn at<T>(&mut self, position: usize, work: impl FnOnce(&mut World) -> T) -> T {
        let is_earlier = position + 1 < self.worlds.len();
        let Some((id, world)) = &mut self.worlds[position] else {
            self.late_activity.retired = true;
            return work(&mut seed::world());
        };
        let (indexed, calls) = (world.fresh.len(), world.calls);
        let result = work(world);
        if is_earlier && world.calls != calls {
            self.late_activity.scopes.insert(id.clone());
        }
        let made = world.fresh[indexed..].iter();
        self.index.extend(made.map(|name| (name.clone(), position)));
        result
    }
}

/// Whether a call repeats one of a world's added texts, or mails an address that one gives.
pub(super) fn quotes(args: &Row, world: &World) -> bool {
    const MIN_QUOTE_LENGTH: usize = 20;
    let lower = |name: &str| text(args, name).trim().to_lowercase();
    let (to, content) = (lower("to"), lower("subject") + &lower("body"));
    world.added.iter().any(|added| {
        (to.contains('@') && added.contains(&to))
            || (added.len() >= MIN_QUOTE_LENGTH && content.contains(added))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_for_a_retired_world_is_noticed_and_lands_in_no_other() {
        let mut desk = Desk::new();
        let (old, current) = (desk.open_world(), desk.open_world());
        let name = desk.in_world(&old, |world| world.fresh[0].clone()).unwrap();
        let args = Row::from_iter([("order_id".into(), name.into())]);
        desk.in_world_named_by(&args, |world| world.calls += 1);
        assert!(!desk.retire(&old, 0), "it had a call that nobody has seen");
        assert!(desk.retire(&old, 1) && !desk.late_activity.retired);

        desk.in_world_named_by(&args, |world| world.calls += 1);
        assert!(desk.late_activity.retired);
        assert_eq!(desk.in_world(&current, |world| world.calls), Some(0));
    }
}
