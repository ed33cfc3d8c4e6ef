//! The fuzz target for connection URLs. It connects to nothing.

use super::address::DIALECT;
use crate::database_url::{check_password_is_hidden, parameters};

pub fn address(text: &str) {
    check_password_is_hidden(text, &DIALECT, |url| parameters(url, &DIALECT));
}
