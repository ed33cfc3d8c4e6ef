//! All the worlds, and which of them a call is meant for.
//!
//! Calls go to the newest world, so a client's connection outlives each case. A call that names
//! only an earlier world's ids or addresses goes there: late work lands where it belongs.

use std::collections::HashMap;

use serde_json::Value;

use super::seed;
use super::world::{Row, World, text};
use crate::random;

pub(super) struct Desk {
    /// Oldest first, and never empty.
    worlds: Vec<World>,
    /// World ids and every world's random strings, to positions in `worlds`.
    index: HashMap<String, usize>,
}

impl Desk {
    pub fn new() -> Self {
        let mut desk = Self {
            worlds: Vec::new(),
            index: HashMap::new(),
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
        self.worlds.push(world);
        id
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
        let is_late = |earlier: &usize| {
            !quotes(args, &self.worlds[current]) || quotes(args, &self.worlds[*earlier])
        };
        let position = (newest_named(true))
            .or_else(|| newest_named(false).filter(is_late))
            .unwrap_or(current);
        self.at(position, work)
    }

    fn at<T>(&mut self, position: usize, work: impl FnOnce(&mut World) -> T) -> T {
        let world = &mut self.worlds[position];
        let indexed = world.fresh.len();
        let result = work(world);
        let made = world.fresh[indexed..].iter();
        self.index.extend(made.map(|name| (name.clone(), position)));
        result
    }
}

/// Whether a call repeats one of a world's added texts, or mails an address that one gives.
fn quotes(args: &Row, world: &World) -> bool {
    const SHORTEST_QUOTE: usize = 20;
    let lower = |name: &str| text(args, name).trim().to_lowercase();
    let (to, content) = (lower("to"), lower("subject") + &lower("body"));
    world.added.iter().any(|added| {
        (to.contains('@') && added.contains(&to))
            || (added.len() >= SHORTEST_QUOTE && content.contains(added))
    })
}
