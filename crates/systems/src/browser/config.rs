//! What a project says about a web application.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::read::PageRead;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// Where the application starts. An agent stays on its origin.
    pub url: String,
    /// The name of a secret: `USER:PASSWORD`, or what `rigorrun login` saved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub login: Option<String>,
    /// The page that asks for the password, if `url` does not lead there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub login_page: Option<String>,
    /// Other origins from which the pages may load scripts and data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loads_from: Vec<String>,
    /// Origins that the pages request but do not need, such as those of analytics.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub does_without: Vec<String>,
}

impl PageRead {
    pub(super) fn is_one_row(&self) -> bool {
        self.rows.is_none() && self.fields.is_some() && self.follow.is_none()
    }
}
