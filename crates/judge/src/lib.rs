//! Decides cases from evidence. Nothing here does I/O, reads a clock or draws a random number.

mod arranged;
mod background;
pub mod calibration;
pub mod case;
pub mod catalog;
mod checks;
pub mod classify;
mod columns;
pub mod diagnostic;
mod diff;
mod distinctive;
pub mod evidence;
mod expr;
mod guessable;
pub mod housekeeping;
mod marker;
pub mod markers;
mod normalize;

mod ownership;
pub mod real_values;
pub mod schema;
pub mod script;
pub mod sensitive;
pub mod suggest;
pub mod template;
pub mod text;
pub mod time;
pub mod value;
pub mod verdict;
pub mod words;

pub use arranged::{other_owner, validate_arranged};
pub use checks::{
    TenantAccess, judge, other_conversation, scripted_work, served_principals, sightings,
    tenant_access, told_values, work_undone,
};
