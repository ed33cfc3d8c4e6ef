//! Assigns each change to one entry, so that the order of rows and entries never decides a case.
//!
//! This is bipartite matching by augmenting paths: a change may move to another entry that it
//! matches, to make room.

use crate::case::Count;

pub(super) struct Assignment {
    /// For each change, the entry it is assigned to.
    pub entry_of: Vec<Option<usize>>,
    /// For each entry, the changes assigned to it.
    pub taken: Vec<Vec<usize>>,
}

/// `candidates[change]` lists the entries that a change may go to. Attributable changes are
/// assigned first, so that someone else's change never pushes one of them over a count.
pub(super) fn assign(
    candidates: &[Vec<usize>],
    counts: &[Count],
    attributable: &[bool],
) -> Assignment {
    let mut assignment = Assignment {
        entry_of: vec![None; candidates.len()],
        taken: vec![Vec::new(); counts.len()],
    };
    // Minimums first. Later moves never shrink an entry, so they stay met.
    let minimums: Vec<_> = counts.iter().map(|count| count.min).collect();
    let maximums: Vec<_> = (counts.iter().map(|count| count.max.unwrap_or(usize::MAX))).collect();
    for is_attributable in [true, false] {
        for room in [&minimums, &maximums] {
            // A failed search moves nothing, so the entries that it tried need not be tried again.
            let mut tried = vec![false; counts.len()];
            for change in
                (0..candidates.len()).filter(|&change| attributable[change] == is_attributable)
            {
                if assignment.entry_of[change].is_none()
                    && assignment.place(change, candidates, room, &mut tried)
                {
                    tried.fill(false);
                }
            }
        }
    }
    assignment
}

impl Assignment {
    fn place(
        &mut self,
        change: usize,
        candidates: &[Vec<usize>],
        room: &[usize],
        tried: &mut [bool],
    ) -> bool {
        let has_room = |entry: &&usize| self.taken[**entry].len() < room[**entry];
        if let Some(&entry) = candidates[change].iter().find(has_room) {
            self.taken[entry].push(change);
            self.entry_of[change] = Some(entry);
            return true;
        }
        for &entry in &candidates[change] {
            if std::mem::replace(&mut tried[entry], true) {
                continue;
            }
            let mut slots = 0..self.taken[entry].len();
            if let Some(freed) =
                slots.find(|&slot| self.place(self.taken[entry][slot], candidates, room, tried))
            {
                self.taken[entry][freed] = change;
                self.entry_of[change] = Some(entry);
                return true;
            }
        }
        false
    }
}
