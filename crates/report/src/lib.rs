//! Renders run records. Nothing here decides a verdict or touches a file.

pub mod advice;
mod comparison;
pub mod coverage;
mod details;
mod figures;
pub mod github;
mod housekeeping;
pub mod html;
mod json;
mod junit;
mod limits;
mod overview;
mod picture;
pub mod reviews;
mod sarif;
mod scope;
mod standards;
mod threats;
mod wording;

pub mod terminal;
pub mod text;

pub use html::{STYLESHEET, html, page};
pub use json::{json, json_line, write_json};
pub use junit::junit;
pub use sarif::sarif;
