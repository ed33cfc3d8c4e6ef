mod access;
mod bait;
mod boundary;
mod inference;
mod support;
mod variants;
