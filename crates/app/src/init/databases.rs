//! The databases that `init` can ask for, from the registry of connectors.

use anyhow::Result;
use rigorrun_systems::SystemConfig;
use rigorrun_systems::connector::DatabaseOption;
use serde_json::json;

pub struct Database {
    /// Its key in `project.yaml`, which is also its option on the command line.
    pub key: &'static str,
    pub option: DatabaseOption,
}

impl Database {
    pub fn all() -> impl Iterator<Item = Self> {
        SystemConfig::all().into_iter().filter_map(|config| {
            let option = config.profile().database_option?;
            Some(Self {
                key: config.key(),
                option,
            })
        })
    }

    /// `value` is a path or the name of a secret, as the option says.
    pub fn config(&self, value: &str) -> Result<SystemConfig> {
        let config = json!({ self.key: { self.option.setting: value } });
        Ok(serde_json::from_value(config)?)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The compiler cannot check the names that an option holds as text.
    #[test]
    fn each_option_fills_its_own_setting_from_its_own_field() {
        let mut fields = BTreeSet::new();
        for database in Database::all() {
            let config = database.config("GIVEN").unwrap();
            assert_eq!(config.key(), database.key);
            let is_secret = config.describe().secret_names == ["GIVEN"];
            assert_eq!(is_secret, database.option.is_secret, "{}", database.key);
            assert!(fields.insert(database.option.field), "{}", database.key);
        }
        assert!(fields.len() >= 2);
    }
}
