//! Finds arguments that a tool accepts. Nothing here is specific to one server.

mod file_types;
mod schema;
mod search;
mod values;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use rigorrun_io::limited::{self, MAX_SMALL_FILE};
use serde::Deserialize;

pub use file_types::asks_for_a_type;
pub use schema::{Guess, build};
pub use search::{Search, variants};
pub use values::{ValuePool, singular_words};

use crate::tool::{Arguments, Tool};

/// The user's own arguments, by tool.
#[derive(Default, Deserialize)]
pub struct UserArguments(BTreeMap<String, Sets>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a tool's arguments, or a list of such")]
enum Sets {
    One(Arguments),
    Several(Vec<Arguments>),
}

impl UserArguments {
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self::default());
        };
        let cannot_read = || format!("cannot read {}", path.display());
        let text = limited::read_to_string(path, MAX_SMALL_FILE).with_context(cannot_read)?;
        serde_saphyr::from_str(text.trim_start_matches('\u{feff}')).with_context(cannot_read)
    }

    pub fn apply_to(&self, tools: &mut [Tool]) -> Result<()> {
        let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
        let names = names.join(", ");
        for (name, sets) in &self.0 {
            let tool = (tools.iter_mut().find(|tool| tool.name == *name))
                .with_context(|| format!("--args names {name}, but the tools are: {names}"))?;
            tool.given = match sets {
                Sets::One(set) => vec![set.clone()],
                Sets::Several(sets) => sets.clone(),
            };
        }
        Ok(())
    }
}

impl Tool {
    fn build(&self, guess: &Guess, pool: &ValuePool) -> schema::Built {
        let mut built = build(&self.name, &self.schema, guess, pool);
        for (name, value) in self.given.get(guess.given).into_iter().flatten() {
            built.arguments.insert(name.clone(), value.clone());
        }
        built
    }

    pub fn arguments(&self, guess: &Guess, pool: &ValuePool) -> Arguments {
        self.build(guess, pool).arguments
    }
}
