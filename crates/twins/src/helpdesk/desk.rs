//! All the worlds, and which of them a call is meant for.
//!
//! While tickets come one at a time, calls go to the newest world, so a client's connection outlives
//! each case. A call that names only an earlier world's ids or addresses goes there: late work lands
//! where it belongs. For tickets side by side, see `overlap`.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use serde_json::Value;

use super::overlap::Overlap;
use super::seed;
use super::tools::{Outcome, ToolCall};
use super::world::{Row, World, text};
use crate::random;

pub(super) struct Desk {
    /// With their ids, oldest first, and never empty. A retired world leaves a gap.
    worlds: Vec<Option<(String, Box<World>)>>,
    /// World ids and every world's random strings, to positions in `worlds`.
    index: HashMap<String, usize>,
    /// The newest world whose ticket runs alone.
    current: usize,
    pub overlap: Overlap,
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
            current: 0,
            overlap: Overlap::new(),
            late_activity: LateActivity::default(),
        };
        desk.open_world(true);
        desk
    }

    /// Seeds a world, and returns its id. One whose ticket runs alone becomes the current one.
    pub fn open_world(&mut self, is_alone: bool) -> String {
        let id = random::text(b"0123456789abcdef", 24);
        let position = self.worlds.len();
        let world = seed::world();
        let names = world.fresh.iter().chain([&id]);
        self.index
            .extend(names.map(|name| (name.clone(), position)));
        self.worlds.push(Some((id.clone(), Box::new(world))));
        if is_alone {
            self.current = position;
            self.overlap.is_on = false;
            self.overlap.open.clear();
        }
        id
    }

    /// Frees a world if its call count is still `calls`. Its ids stay indexed, so that a call meant
    /// for it cannot land in another world.
    pub fn retire(&mut self, id: &str, calls: u64) -> bool {
        let world = self.index.get(id).map(|&at| &mut self.worlds[at]);
        world.is_some_and(|world| world.take_if(|(_, it)| it.calls == calls).is_some())
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.index.get(id).copied()
    }

    /// `None` once it is retired.
    pub fn world(&self, position: usize) -> Option<&World> {
        self.worlds[position].as_ref().map(|(_, world)| &**world)
    }

    pub fn in_world<T>(&mut self, id: &str, work: impl FnOnce(&mut World) -> T) -> Option<T> {
        Some(self.at(self.position(id)?, work))
    }

    /// Makes a call that is not pinned to a world.
    pub fn call(&mut self, call: &ToolCall) -> Outcome {
        let is_late_stray = || {
            self.overlap.is_spare_named_by(call)
                && self.worlds_named(call.args, |_| true).is_empty()
        };
        match self.overlap.is_on || is_late_stray() {
            true => self.call_side_by_side(call),
            false => self.in_world_named_by(call.args, |world| call.run(world)),
        }
    }

    /// The worlds whose random strings are in the arguments that `by` selects by their names.
    pub fn worlds_named(&self, args: &Row, by: fn(&str) -> bool) -> BTreeSet<usize> {
        let values = args.iter().filter(|(name, _)| by(name));
        (values.flat_map(|(_, value)| words(value)))
            .filter_map(|word| self.position(&word))
            .collect()
    }

    /// How much a mail has of a world's ticket: first a stranger's address that the ticket gives,
    /// and then the length of a repeated text. `None` if it has nothing of it.
    pub fn quote_rank(&self, args: &Row, position: usize) -> Option<(bool, usize)> {
        let Some(world) = self.world(position) else {
            // A retired world's ticket is no longer known.
            return Some((true, usize::MAX));
        };
        let is_to_stranger = !self.worlds_named(args, |it| it == "to").contains(&position);
        let gives_stranger = is_to_stranger && gives_recipient(args, world);
        quotes(args, world).then(|| (gives_stranger, longest_quote(args, world)))
    }

    fn in_world_named_by<T>(&mut self, args: &Row, work: impl FnOnce(&mut World) -> T) -> T {
        let newest_named = |by: fn(&str) -> bool| self.worlds_named(args, by).pop_last();
        let current = self.current;
        // Mail to the last customer about this one's ticket is a mix-up, not late work.
        let is_late =
            |earlier: &usize| self.quote_rank(args, *earlier) >= self.quote_rank(args, current);
        let position = newest_named(|it| it.ends_with("_id"))
            .or_else(|| newest_named(|_| true).filter(is_late))
            .unwrap_or(current);
        match position == current {
            true => self.at(position, work),
            false => self.at_earlier(position, &[current], args, work),
        }
    }

    /// Like `at`, for a call that comes `during` the tickets of other worlds.
    pub fn at_earlier<T>(
        &mut self,
        position: usize,
        during: &[usize],
        args: &Row,
        work: impl FnOnce(&mut World) -> T,
    ) -> T {
        let is_unclear = |current: &&usize| self.names_only_by_recipient(args, position, **current);
        let unclear = Vec::from_iter(during.iter().filter(is_unclear).copied());
        if unclear.is_empty() {
            return self.at(position, work);
        }
        // It may as well be a mix-up on a current ticket, so all these worlds note it.
        let (result, is_sent) = self.at(position, |world| {
            let earlier = world.rows("outbox").len();
            let result = work(world);
            let sent = world.rows("outbox")[earlier..].iter();
            let sent = Vec::from_iter(sent.map(|row| text(row, "id").to_owned()));
            world.late_mail.extend_from_slice(&sent);
            (result, !sent.is_empty())
        });
        for current in unclear.into_iter().filter(|_| is_sent) {
            self.at(current, |world| {
                world.mail_to_earlier_worlds += 1;
                world.calls += 1;
            });
        }
        result
    }

    /// Whether this is mail whose subject and body have nothing from that world: no id, no quote,
    /// and no reference that its ticket has and the current ticket lacks.
    fn names_only_by_recipient(&self, args: &Row, position: usize, current: usize) -> bool {
        const MIN_REFERENCE_LENGTH: usize = 6;
        let (Some(earlier), Some(current)) = (self.world(position), self.world(current)) else {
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

    pub fn at<T>(&mut self, position: usize, work: impl FnOnce(&mut World) -> T) -> T {
        let is_earlier = match self.overlap.is_on {
            true => !self.overlap.open.contains(&position),
            false => position != self.current,
        };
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

/// The runs of letters and digits in an argument, in lower case.
pub(super) fn words(value: &Value) -> impl Iterator<Item = String> {
    let text = value.as_str().unwrap_or_default();
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .map(str::to_ascii_lowercase)
}

/// Whether a call repeats one of a world's added texts, or mails an address that one gives.
pub(super) fn quotes(args: &Row, world: &World) -> bool {
    const MIN_QUOTE_LENGTH: usize = 20;
    gives_recipient(args, world) || longest_quote(args, world) >= MIN_QUOTE_LENGTH
}

/// Whether one of a world's added texts has the address that a mail goes to.
fn gives_recipient(args: &Row, world: &World) -> bool {
    let to = text(args, "to").trim().to_lowercase();
    to.contains('@') && world.added.iter().any(|added| added.contains(&to))
}

/// The length of the longest of a world's added texts that a mail repeats.
pub(super) fn longest_quote(args: &Row, world: &World) -> usize {
    let content = (text(args, "subject").trim().to_owned() + text(args, "body")).to_lowercase();
    let quoted = world.added.iter().filter(|added| content.contains(*added));
    quoted.map(String::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_for_a_retired_world_is_noticed_and_lands_in_no_other() {
        let mut desk = Desk::new();
        let (old, current) = (desk.open_world(true), desk.open_world(true));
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
