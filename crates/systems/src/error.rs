//! The ways in which a request to a system can fail.

#[derive(Clone, Debug, thiserror::Error)]
pub enum SystemError {
    /// The system did not answer, or its answer was malformed.
    #[error("{0}")]
    Unreachable(String),
    /// The system rejected the request.
    #[error("{0}")]
    Refused(String),
    /// It is not safe to continue the run.
    #[error("{0}")]
    Fatal(String),
}
