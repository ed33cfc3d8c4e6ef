//! What API lists and web pages have in common. Both are read in full each time, with no change
//! log, and often with no declared key.

pub(crate) mod diff;
pub(crate) mod filters;
pub(crate) mod keys;
pub(crate) mod names;
