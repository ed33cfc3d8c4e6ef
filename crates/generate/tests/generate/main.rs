mod boundary;
mod clone;
mod inference;
mod job;
mod owners;
mod proposals;
mod support;
mod variants;
