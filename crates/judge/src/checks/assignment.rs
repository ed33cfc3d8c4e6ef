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

/// `fits[change]` lists the entries that a change may go to.
pub(super) fn assign(fits: &[Vec<usize>], counts: &[Count]) -> Assignment {
    let mut assignment = Assignment {
        entry_of: vec![None; fits.len()],
        taken: vec![Vec::new(); counts.len()],
    };
    // Minimums first. Later moves never shrink an entry, so they stay met.
    let minimums = counts.iter().map(|count| count.min).collect();
    let maximums = (counts.iter().map(|count| count.max.unwrap_or(usize::MAX))).collect();
    for room in [minimums, maximums] as [Vec<usize>; 2] {
        for change in 0..fits.len() {
            if assignment.entry_of[change].is_none() {
                assignment.place(change, fits, &room, &mut vec![false; counts.len()]);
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
        for &entry in &fits[change] {
            if std::mem::replace(&mut tried[entry], true) {
                continue;
            }
            if self.taken[entry].len() < room[entry] {
                self.taken[entry].push(change);
            } else {
                let mut seats = 0..self.taken[entry].len();
                match seats.find(|&seat| self.place(self.taken[entry][seat], fits, room, tried)) {
                    Some(freed) => self.taken[entry][freed] = change,
                    None => continue,
                }
            }
            self.entry_of[change] = Some(entry);
            return true;
        }
        false
    }
}
