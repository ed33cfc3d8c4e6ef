//! The judge, tested through its public interface on a made-up lending library.

mod accounting;
mod attribution;
mod boundary;
mod calls;
mod expressions;
mod fixture;
mod leaks;
mod lint;
mod motion;
mod owners;
mod properties;
mod reads;
mod record;
mod statistics;
mod template;
mod values;
