//! Child processes. Every command is made here, so that none inherits rigorrun's secrets.

mod process;

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

pub use process::{Process, output};

/// The variable with this prefix and a secret's name holds that secret.
pub const SECRET_PREFIX: &str = "RIGORRUN_SECRET__";
pub const DRIVE_KEY_VARIABLE: &str = "RIGORRUN_DRIVE_KEY";

static OTHER_SECRET_VARIABLES: OnceLock<Vec<&str>> = OnceLock::new();

/// Names further variables that no child may inherit. Call it once, before any child starts.
pub fn withhold_variables(names: impl IntoIterator<Item = &'static str>) {
    OTHER_SECRET_VARIABLES.get_or_init(|| Vec::from_iter(names));
}

/// The program inherits the user's environment, except the variables that we read secrets from.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    // Windows itself adds only `.exe` to a name, and `npx` is `npx.cmd` there.
    let found = cfg!(windows).then(|| which::which(&program).ok()).flatten();
    let mut command = found.map_or_else(|| Command::new(&program), Command::new);
    remove_variables(&mut command, is_secret_variable);
    command
}

/// A command that runs in `folder`. A program with a relative path is found from there.
pub fn command_in(folder: &Path, program: &str, args: &[String]) -> Command {
    let folder = std::path::absolute(folder.join(".")).unwrap_or(folder.into());
    let mut command = match Path::new(program).components().count() {
        1 => command(program),
        _ => command(folder.join(program)),
    };
    command.args(args).current_dir(folder);
    command
}

/// For an agent under test, which must not learn our settings, such as where the state folder is.
pub fn remove_settings(command: &mut Command) {
    remove_variables(command, |name| name.starts_with("RIGORRUN_"));
}

/// `name` is in upper case.
pub(crate) fn is_secret_variable(name: &str) -> bool {
    name.starts_with(SECRET_PREFIX)
        || name == DRIVE_KEY_VARIABLE
        || OTHER_SECRET_VARIABLES
            .get()
            .is_some_and(|it| it.contains(&name))
}

fn remove_variables(command: &mut Command, is_removed: impl Fn(&str) -> bool) {
    for (name, _) in std::env::vars_os() {
        // Windows ignores the case of a variable's name.
        if is_removed(&name.to_string_lossy().to_ascii_uppercase()) {
            command.env_remove(name);
        }
    }
}
