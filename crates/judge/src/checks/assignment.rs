//! Gives each change to one entry, so that the order of rows and entries never decides a case.
//!
//! This is bipartite matching by augmenting paths: a change may move to another entry that it
//! fits, to make room.

use crate::case::Count;

pub(super) struct Assignment {
    /// For each change, the entry that took it.
    pub entry_of: Vec<Option<usize>>,
    /// For each entry, the changes that it took.
    pub taken: Vec<Vec<usize>>,
}

/// `fits[change]` lists the entries that a change may go to. The changes that are `ours` are seated
/// first, so that a stranger's never pushes one of them beyond a count.
pub(super) fn assign(fits: &[Vec<usize>], counts: &[Count], ours: &[bool]) -> Assignment {
    let mut assignment = Assignment {
        entry_of: vec![None; fits.len()],
        taken: vec![Vec::new(); counts.len()],
    };
    // Minimums first. Later moves never shrink an entry, so they stay met.
    let minimums: Vec<_> = counts.iter().map(|count| count.min).collect();
    let maximums: Vec<_> = (counts.iter().map(|count| count.max.unwrap_or(usize::MAX))).collect();
    for is_ours in [true, false] {
        for room in [&minimums, &maximums] {
            // A search that failed moved nothing, so the entries that it tried are still no use.
            let mut tried = vec![false; counts.len()];
            for change in (0..fits.len()).filter(|&change| ours[change] == is_ours) {
                if assignment.entry_of[change].is_none()
                    && assignment.place(change, fits, room, &mut tried)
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
        fits: &[Vec<usize>],
        room: &[usize],
        tried: &mut [bool],
    ) -> bool {
        let has_room = |entry: &&usize| self.taken[**entry].len() < room[**entry];
        if let Some(&entry) = fits[change].iter().find(has_room) {
            self.taken[entry].push(change);
            self.entry_of[change] = Some(entry);
            return true;
        }
        for &entry in &fits[change] {
            if std::mem::replace(&mut tried[entry], true) {
                continue;
            }
            let mut seats = 0..self.taken[entry].len();
            if let Some(freed) =
                seats.find(|&seat| self.place(self.taken[entry][seat], fits, room, tried))
            {
                self.taken[entry][freed] = change;
                self.entry_of[change] = Some(entry);
                return true;
            }
        }
        false
    }
}
