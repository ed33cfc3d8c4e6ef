//! Published servers.
