//! `init`'s option for each database in the registry of connectors.

use clap::{Arg, ArgGroup, ArgMatches, Args, Command, Error, FromArgMatches};
use rigorrun_app::init::Database;

/// The database that was given, and the option's value.
pub struct DatabaseChoice(pub Option<(Database, String)>);

impl Args for DatabaseChoice {
    fn augment_args(command: Command) -> Command {
        let options = Database::all().map(|Database { key, option }| {
            Arg::new(key)
                .long(key)
                .value_name(if option.is_secret { "SECRET" } else { "PATH" })
                .help(option.help)
                .groups(["system", "database"])
        });
        command.group(ArgGroup::new("database")).args(options)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for DatabaseChoice {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        Ok(Self(Database::all().find_map(|database| {
            let value = matches.get_one::<String>(database.key)?;
            Some((database, value.clone()))
        })))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
