//! The judge, tested through its public interface on a made-up lending library.

mod accounting;
mod any_bait;
mod archives;
mod attribution;
mod boundary;
mod calls;
mod classify;
mod diagnostics;
mod expressions;
mod filling;
mod fixture;
mod guessable;
mod housekeeping;
mod joins;
mod leaks;
mod links;
mod lint;
mod logs;

mod owners;
mod parts;
mod properties;
mod reads;
mod real_values;
mod sensitive;
mod stored;
mod template;
mod threats;
mod values;
