//! The judge, tested through its public interface on a made-up lending library.

mod accounting;
mod attribution;
mod boundary;
mod expressions;
mod fixture;
mod leaks;
mod lint;
mod properties;
mod reads;
mod record;
mod template;
