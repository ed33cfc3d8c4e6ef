//! A message for the user that keeps its location and the settings it names as values, so that the
//! command line and the interface can each show them their own way.

mod location;
mod setting;

use std::error::Error;
use std::fmt;

pub use location::{Excerpt, Location};
pub use setting::Setting;

use crate::sensitive::mask_credentials;

/// An error or a note, built as a sentence:
///
/// ```text
/// Diagnostic::new("the project exists; give another ").and(Setting::ProjectName)
/// ```
///
/// Raise it as an error (`bail!`, `ok_or`, or a `#[source]` field). As an `anyhow` context or a
/// `#[error(transparent)]` variant it is only text. `Display` uses the command line's names.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    parts: Vec<Part>,
    pub location: Option<Box<Location>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Text(String),
    /// A setting to change, and the value to give it if that is known.
    Setting(Setting, Option<String>),
}

impl Diagnostic {
    pub fn new(start: impl Into<Self>) -> Self {
        start.into()
    }

    /// Continues the sentence with text, a setting or another diagnostic.
    pub fn and(mut self, more: impl Into<Self>) -> Self {
        let Self { parts, location } = more.into();
        for part in parts {
            // Text is joined, so that masking sees a secret together with the name before it.
            match (self.parts.last_mut(), part) {
                (Some(Part::Text(text)), Part::Text(more)) => *text += &more,
                (_, part) => self.parts.push(part),
            }
        }
        self.location = location.or(self.location);
        self
    }

    pub fn at(self, location: Location) -> Self {
        let location = Some(Box::new(location));
        Self { location, ..self }
    }

    /// Joins an error and its sources with colons, keeping the diagnostics among them.
    pub fn from_error(error: &(dyn Error + 'static)) -> Self {
        let own = (error.downcast_ref().cloned()).unwrap_or_else(|| Self::new(error.to_string()));
        match error.source() {
            Some(source) => own.and(": ").and(Self::from_error(source)),
            None => own,
        }
    }

    /// Replaces whatever looks like a secret. An error may quote the user's input or the system.
    pub fn masked(mut self) -> Self {
        for part in &mut self.parts {
            if let Part::Text(text) | Part::Setting(_, Some(text)) = part {
                *text = mask_credentials(text);
            }
        }
        self
    }

    pub fn parts(&self) -> &[Part] {
        &self.parts
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{}:{}: ", location.file, location.line)?;
        }
        let mut separator = "";
        for part in &self.parts {
            separator = match part {
                Part::Text(text) => f.write_str(text).map(|()| "")?,
                Part::Setting(setting, value) => {
                    write!(f, "{separator}{}", setting.argument(value.as_deref()))?;
                    " "
                }
            };
        }
        Ok(())
    }
}

impl Error for Diagnostic {}

impl From<Part> for Diagnostic {
    fn from(part: Part) -> Self {
        Self {
            parts: vec![part],
            location: None,
        }
    }
}

impl From<Setting> for Diagnostic {
    fn from(setting: Setting) -> Self {
        Part::Setting(setting, None).into()
    }
}

impl From<String> for Diagnostic {
    fn from(text: String) -> Self {
        Part::Text(text).into()
    }
}

impl From<&String> for Diagnostic {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&str> for Diagnostic {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Setting {
    /// This setting with a value, as in `--protocol a2a`.
    pub fn set_to(self, value: impl Into<String>) -> Diagnostic {
        Part::Setting(self, Some(value.into())).into()
    }
}
