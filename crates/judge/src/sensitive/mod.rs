//! The one rule for what is a secret: by the name of a field or a table, or by a value's shape.
//!
//! It decides what is masked, what bait may hold, and what `init` may call. It excuses no change.

mod names;
mod patterns;
mod rows;
mod urls;

pub use names::{
    Sensitivity, holds_credentials, is_credential, is_secret_parameter, may_give_credential,
    of_name,
};
pub(crate) use names::{column_grants_access, grants_access};
pub use patterns::mask_text;
pub use rows::{find_in_row, is_sensitive_cell, mask_row};
pub use urls::{url_passwords, without_passwords};

/// Masks URL passwords, and whatever is named or shaped like a credential. For a message, which may
/// quote what the user typed or what a system answered.
pub fn mask_credentials(text: &str) -> String {
    mask_text(&without_passwords(text), |_| "***".into()).into_owned()
}
