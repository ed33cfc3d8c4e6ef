mod access;
mod bait;
mod boundary;
mod inference;
mod job;
mod support;
mod variants;
