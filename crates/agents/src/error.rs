//! The error for an agent's settings.

use rigorrun_judge::diagnostic::Diagnostic;

/// A mistake in an agent's settings: the key that holds it, and the fix.
#[derive(Debug)]
pub struct ConfigError {
    pub key: &'static str,
    pub message: Diagnostic,
}

impl ConfigError {
    pub fn new(key: &'static str, message: impl Into<Diagnostic>) -> Self {
        let message = message.into();
        Self { key, message }
    }
}

pub(crate) fn error_at<T: Into<Diagnostic>>(key: &'static str) -> impl Fn(T) -> ConfigError {
    move |message| ConfigError::new(key, message)
}
