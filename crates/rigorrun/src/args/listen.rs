//! `--listen` and `--listen-host`, which are checked together.

use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command, Error, FromArgMatches};
use rigorrun_io::listen::Listen;

#[derive(Args)]
struct Written {
    /// Listen on this IP address too, for an agent in a container [default: 127.0.0.1 alone]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    /// Answer to this host name; agents are given the first (repeatable)
    #[arg(long, value_name = "NAME")]
    listen_host: Vec<String>,
}

/// `None` if neither is given.
pub struct ListenOptions(pub Option<Listen>);

impl FromArgMatches for ListenOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let Written {
            listen,
            listen_host,
        } = Written::from_arg_matches(matches)?;
        let is_given = listen.is_some() || !listen_host.is_empty();
        let given = is_given.then(|| Listen::new(listen.as_deref(), &listen_host));
        let checked = given.transpose().map(Self);
        checked.map_err(|why| Error::raw(ErrorKind::ValueValidation, why))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|it| *self = it)
    }
}

impl Args for ListenOptions {
    fn augment_args(command: Command) -> Command {
        Written::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Written::augment_args_for_update(command)
    }
}
