//! The wire formats of model APIs. No I/O.

pub mod finish_reason;
