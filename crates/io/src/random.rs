//! Random identifiers and keys.

use crate::log;

/// Random bytes in hexadecimal, for an id or a salt.
pub fn hex(bytes: usize) -> String {
    hex::encode(rand::random_iter().take(bytes).collect::<Vec<u8>>())
}

/// Like `hex`, for a value that grants access. It never shows in the log.
pub fn key(bytes: usize) -> String {
    let key = hex(bytes);
    log::hide(&key);
    key
}
