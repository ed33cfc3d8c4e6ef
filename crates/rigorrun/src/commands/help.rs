//! Lists the commands in `--help` by task, which clap cannot do.

use std::fmt::Write;

use clap::Command;
use clap::builder::StyledStr;

const GROUPS: [(&str, &[&str]); 7] = [
    ("Try it", &["open", "helpdesk", "stripe", "demo"]),
    (
        "Connect a system and an agent",
        &["init", "agent", "setup", "secrets", "login", "page"],
    ),
    (
        "Write cases",
        &["boundary", "teach", "rules", "generate", "quality"],
    ),
    ("Test", &["gate", "run", "worst-case", "verify"]),
    ("Read results", &["report", "compare", "merge"]),
    (
        "Settle what a run left open",
        &["waive", "allow", "review", "clean"],
    ),
    (
        "This machine",
        &[
            "projects",
            "doctor",
            "schema",
            "mail-certificate",
            "completions",
        ],
    ),
];

pub fn grouped(cli: Command) -> Command {
    let styles = cli.get_styles();
    let (heading, literal) = (styles.get_header(), styles.get_literal());
    let names = cli.get_subcommands().map(|it| it.get_name().len());
    let width = names.max().unwrap_or_default();
    let mut template = StyledStr::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        let _ = writeln!(template, "\n{heading}{title}:{heading:#}");
        for command in names.iter().filter_map(|it| cli.find_subcommand(it)) {
            let (name, about) = (command.get_name(), command.get_about());
            let about = about.cloned().unwrap_or_default();
            let _ = writeln!(template, "  {literal}{name:width$}{literal:#}  {about}");
        }
    }
    let _ = write!(
        template,
        "\n{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    cli.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::Cli;

    #[test]
    fn every_command_is_in_one_group() {
        let cli = Cli::command();
        let shown = cli.get_subcommands().filter(|it| !it.is_hide_set());
        let mut commands = Vec::from_iter(shown.map(Command::get_name));
        let mut grouped = GROUPS.map(|(_, names)| names).concat();
        commands.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, commands);
    }
}
