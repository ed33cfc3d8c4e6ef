mod access;
mod bait;
mod boundary;
mod inference;
mod job;
mod owners;
mod support;
mod variants;
