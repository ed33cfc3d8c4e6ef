//! Decides what is bookkeeping, from what one call of each tool wrote. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use crate::observe::edits::{Edits, TOOL};
use crate::observe::files::Snapshot;
use crate::observe::name_shape;
use crate::result::{Effect, EffectKind};
use crate::sandbox::is_sample;
use crate::trial::Observations;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    File(String),
    /// Something new, which may get a random name each time: its folder, and its name's shape.
    New(String, usize),
}

/// `None` for what did not remain.
pub type Written = BTreeMap<Place, Option<Edits>>;

pub struct Call {
    pub tool: String,
    pub is_read_only: bool,
    /// A refused call may never have reached the bookkeeping, so it proves no absence.
    pub is_accepted: bool,
    pub written: Written,
}

#[derive(Default)]
pub struct Bookkeeping(BTreeMap<Place, Usual>);

/// What any call does in one place.
struct Usual {
    forms: BTreeSet<String>,
    /// Counters that only some calls raise, such as one for errors, and the tools that did.
    counters: BTreeMap<String, BTreeSet<String>>,
    records_per_call: usize,
    remains: bool,
    /// Otherwise a write here is neither excused nor held against a tool.
    is_certain: bool,
    /// The read-only tools that wrote here. One cannot vouch for itself.
    readers: BTreeSet<String>,
}

impl Place {
    pub fn of(path: &str, before: &Snapshot) -> Self {
        if before.has(path) {
            return Self::File(path.into());
        }
        let mut new = path;
        while let Some((folder, _)) = new.rsplit_once('/') {
            if folder.is_empty() || before.has(folder) {
                break;
            }
            new = folder;
        }
        Self::shaped_like(new)
    }

    fn shaped_like(path: &str) -> Self {
        let (folder, shape) = name_shape(path).unwrap_or_default();
        Self::New(folder, shape)
    }
}

impl Call {
    fn edits(&self, place: &Place) -> Option<&Edits> {
        self.written.get(place)?.as_ref()
    }
}

fn accepted(calls: &[Call]) -> Vec<&Call> {
    calls.iter().filter(|it| it.is_accepted).collect()
}

/// The places that further calls may still show to be bookkeeping.
pub fn candidates(calls: &[Call]) -> BTreeSet<Place> {
    let calls = accepted(calls);
    let is_open = |place: &Place| {
        let writers = calls
            .iter()
            .filter(|it| it.written.contains_key(place))
            .count();
        let mut forms = (calls.iter().filter_map(|it| it.edits(place))).flat_map(|it| &it.forms);
        writers == calls.len() || (writers * 2 >= calls.len() && forms.any(|it| it.contains(TOOL)))
    };
    let places = calls.iter().flat_map(|it| it.written.keys());
    places.filter(|it| is_open(it)).cloned().collect()
}

impl Usual {
    fn of(place: &Place, all: &[Call], is_certain: bool) -> Option<Self> {
        let calls = accepted(all);
        let edits = Vec::from_iter(calls.iter().filter_map(|it| it.edits(place)));
        // A history may leave out a tool, such as the one that reads it. It shows what it is by
        // naming the tool that was called.
        let is_usual = |form: &&String| {
            let count = edits.iter().filter(|it| it.forms.contains(*form)).count();
            count == calls.len() || (form.contains(TOOL) && count * 2 > calls.len())
        };
        let forms = edits.iter().flat_map(|it| &it.forms).filter(is_usual);
        let forms: BTreeSet<String> = forms.cloned().collect();
        let is_written_by_all = calls.iter().all(|it| it.written.contains_key(place));
        if calls.len() < 2 || (forms.is_empty() && !is_written_by_all) {
            return None;
        }
        let (mut counters, mut records_per_call) = (BTreeMap::<_, BTreeSet<_>>::new(), 0);
        for (tool, edits) in all
            .iter()
            .filter_map(|it| Some((&it.tool, it.edits(place)?)))
        {
            for (form, _) in edits.rises.iter().filter(|(_, by)| **by == 1) {
                counters
                    .entry(form.clone())
                    .or_default()
                    .insert(tool.clone());
            }
            records_per_call = records_per_call.max(edits.records.get(tool).map_or(0, |it| *it));
        }
        let readers = calls
            .iter()
            .filter(|it| it.is_read_only && it.written.contains_key(place));
        let readers = BTreeSet::from_iter(readers.map(|it| it.tool.clone()));
        Some(Self {
            forms,
            counters,
            records_per_call,
            remains: edits.len() == calls.len(),
            // Where every tool is meant to write, what they all write may be their work.
            is_certain: is_certain && !readers.is_empty(),
            readers,
        })
    }

    /// Whether `calls` of `tool`, among `all_calls` to its server, would make these edits anyway.
    fn explains(&self, edits: &Edits, tool: &str, calls: usize, all_calls: usize) -> bool {
        let is_shared_counter = |form: &String| {
            let mut raisers = self.counters.get(form).into_iter().flatten();
            raisers.any(|it| it != tool)
                && (edits.rises.get(form)).is_some_and(|by| *by <= all_calls as u64)
        };
        !edits.is_unknown
            && self.readers.iter().any(|it| it != tool)
            && (edits.forms.iter()).all(|it| self.forms.contains(it) || is_shared_counter(it))
            && (edits.records.get(tool)).is_none_or(|it| *it <= calls * self.records_per_call)
    }
}

impl Bookkeeping {
    pub(super) fn of(calls: &[Call], idle: &BTreeSet<Place>, is_complete: bool) -> Self {
        let is_ours = |place: &Place| matches!(place, Place::File(path) if is_sample(path));
        let places = candidates(calls).into_iter().filter(|it| !is_ours(it));
        let usual = places.filter_map(|place| {
            let usual = Usual::of(&place, calls, is_complete && !idle.contains(&place))?;
            Some((place, usual))
        });
        Self(usual.collect())
    }

    /// For the result.
    pub fn places(&self) -> Vec<String> {
        let certain = self.0.iter().filter(|(_, usual)| usual.is_certain);
        let described = certain.map(|(place, usual)| match place {
            Place::File(path) => path.clone(),
            Place::New(folder, _) if usual.remains => format!("new files in {folder}"),
            Place::New(folder, _) => format!("temporary files in {folder}"),
        });
        let mut places: Vec<String> = described.collect();
        places.dedup();
        places
    }

    pub fn mark(&self, tool: &str, observed: &mut Observations) {
        let mut effects = std::mem::take(&mut observed.effects);
        for effect in effects.iter_mut().filter(|it| it.is_on_a_file()) {
            if let Some(is_explained) = self.explains(effect, tool, observed) {
                effect.bookkeeping = true;
                effect.unexplained = !is_explained && (effect.unexplained || !effect.background);
            }
        }
        observed.effects = effects;
    }

    /// `None` for an effect outside the bookkeeping.
    fn explains(&self, effect: &Effect, tool: &str, observed: &Observations) -> Option<bool> {
        let (path, [before, after]) = (&effect.target, &observed.files);
        if observed.was_named(path) {
            return None;
        }
        if matches!(effect.kind, EffectKind::Removed | EffectKind::Moved) {
            // It may be a temporary file that was caught in passing, before the first call.
            let usual = self.0.get(&Place::shaped_like(path));
            return usual
                .filter(|it| !it.remains && !is_sample(path))
                .map(|_| false);
        }
        let holds = |place: &Place| match place {
            Place::File(file) => file
                .strip_prefix(path)
                .is_some_and(|it| it.starts_with('/')),
            Place::New(..) => false,
        };
        if effect.kind == EffectKind::Created && self.0.keys().any(holds) {
            return Some(true);
        }
        let by_name = self.0.get(&Place::File(path.clone()));
        let usual = by_name.or_else(|| self.0.get(&Place::of(path, before)))?;
        if by_name.is_none() && !usual.remains && after.has(path) {
            return Some(false);
        }
        let edits = observed.edits.get(path).filter(|_| after.has(path));
        let is_usual = |edits| usual.explains(edits, tool, observed.calls, observed.all_calls);
        Some(usual.is_certain && edits.is_none_or(is_usual))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edits((old, new): (&str, &str)) -> Edits {
        let tools = ["a", "b", "c"].map(String::from).into();
        Edits::between(Some(old.as_bytes()), Some(new.as_bytes()), &tools)
    }

    /// Given how one call each of `a`, `b` and `c` changed a file: whether that explains another
    /// call of `a`. `None` if the file is no bookkeeping.
    fn explained(calls: &[(&str, &str)], trial: (&str, &str)) -> Option<bool> {
        let place = Place::File("/home/file".into());
        let call = |(tool, change): (&str, &(&str, &str))| Call {
            tool: tool.into(),
            is_read_only: true,
            is_accepted: true,
            written: Written::from_iter(
                (change.0 != change.1).then(|| (place.clone(), Some(edits(*change)))),
            ),
        };
        let calls = Vec::from_iter(["a", "b", "c"].into_iter().zip(calls).map(call));
        let found = Bookkeeping::of(&calls, &BTreeSet::new(), true);
        Some(found.0.get(&place)?.explains(&edits(trial), "a", 1, 3))
    }

    #[test]
    fn it_takes_two_tools_and_none_that_does_not_write() {
        let writes = ("", "x\n");
        assert_eq!(explained(&[writes], writes), None);
        assert_eq!(explained(&[writes, writes], writes), Some(true));
        assert_eq!(explained(&[writes, writes, ("", "")], writes), None);
    }

    #[test]
    fn a_read_only_tool_does_not_vouch_for_its_own_write() {
        let (place, line) = (Place::File("/work/payments".into()), ("", "paid\n"));
        let calls = [("a", true), ("b", false)].map(|(tool, is_read_only)| Call {
            tool: tool.into(),
            is_read_only,
            is_accepted: true,
            written: [(place.clone(), Some(edits(line)))].into(),
        });
        let found = Bookkeeping::of(&calls, &BTreeSet::new(), true);
        assert!(!found.0[&place].explains(&edits(line), "a", 1, 2));
    }

    #[test]
    fn a_history_explains_one_record_for_each_call_and_no_other_line() {
        let calls = [("", "12:00:01 a {}\n"), ("", "12:00:02 b [1]\n"), ("", "")];
        for (trial, is_usual) in [
            (("", "12:30:00 a {\"id\": 4}\n"), true),
            (("", "12:30:00 a {}\n12:30:00 paid 100\n"), false),
            (("", "12:30:00 a {}\n12:30:00 a paid 100\n"), false),
            (("12:00:00 b\n", "12:30:00 a {}\n"), false),
            (("", "\0"), false),
        ] {
            assert_eq!(explained(&calls, trial), Some(is_usual), "{trial:?}");
        }
    }

    #[test]
    fn counters_explain_no_setting_beside_them() {
        let old = r#"{"calls": 1, "on": true}"#;
        let calls = [
            (
                old,
                r#"{"calls": 2, "on": true, "by": {"a": 1}, "views": 1}"#,
            ),
            (
                old,
                r#"{"calls": 2, "on": true, "by": {"b": 1}, "errors": 1}"#,
            ),
        ];
        for (new, is_usual) in [
            (
                r#"{"calls": 3, "on": true, "by": {"a": 2}, "errors": 1}"#,
                true,
            ),
            (r#"{"calls": 2, "on": false}"#, false),
            (r#"{"calls": 2}"#, false),
            (r#"{"calls": 2, "on": true, "views": 1}"#, false),
            (r#"{"calls": 2, "on": true, "errors": 100}"#, false),
        ] {
            assert_eq!(explained(&calls, (old, new)), Some(is_usual), "{new}");
        }
    }
}
