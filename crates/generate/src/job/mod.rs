//! Taught jobs. `learn` turns a demonstration and the system's `history` into `rules`. From the
//! rules, `cases` generates test cases and `mutants` simulates faulty agents; both work on a
//! `fixture`.

mod cases;
mod fixture;
mod history;
mod learn;
mod mutants;
mod rules;
mod times;
mod value;

pub use cases::{Cache, SystemInfo, generate};
pub use history::History;
pub use learn::{Demonstration, LearnError, ObservedChange};
pub use mutants::{Mutant, SimulatedRun};
pub use rules::{Job, Rule, RulesFile, Status, Unchecked, VERSION};
