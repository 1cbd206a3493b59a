//! Lays out the program's main help, with the everyday commands first and the others in groups.
//! Clap itself can only list all the commands under one heading.

use super::console::BOLD;

/// The headings of the help, each with the names of its commands.
const COMMAND_GROUPS: [(&str, &[&str]); 7] = [
    ("Everyday commands", &["compare", "run", "doctor", "accept"]),
    ("What Beacon misses", &["gaps", "matrix", "rules"]),
    ("Finding a fault", &["replay", "bisect", "explore", "diff"]),
    ("Saved runs", &["runs", "show", "verify", "export", "clean"]),
    ("Scenarios", &["list", "new", "check", "schema"]),
    ("Guests", &["sandboxes", "conformance"]),
    ("Documentation", &["skill", "completions", "man"]),
];

const NAME_COLUMN_WIDTH: usize = 12;

/// Returns `program` with a help template that lists its commands in groups.
pub fn with_grouped_commands(program: clap::Command) -> clap::Command {
    let heading = *program.get_styles().get_header();
    let mut groups = String::new();
    for (title, names) in COMMAND_GROUPS {
        groups += &format!("{heading}{title}:{heading:#}\n");
        for command in names
            .iter()
            .filter_map(|name| program.find_subcommand(name))
        {
            let name = command.get_name();
            let about = command.get_about().cloned().unwrap_or_default();
            groups += &format!("  {BOLD}{name:NAME_COLUMN_WIDTH$}{BOLD:#} {about}\n");
        }
        groups += "\n";
    }
    program.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{groups}\
         {heading}Options, for the dashboard:{heading:#}\n{{options}}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::CliArgs;

    #[test]
    fn every_visible_command_is_in_one_group() {
        let program = CliArgs::command();
        let visible = program
            .get_subcommands()
            .filter(|command| !command.is_hide_set());
        let mut commands: Vec<&str> = visible.map(clap::Command::get_name).collect();
        let mut grouped: Vec<&str> = COMMAND_GROUPS
            .iter()
            .flat_map(|(_, names)| names.to_vec())
            .collect();
        commands.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, commands);
    }

    #[test]
    fn the_commands_fit_in_80_columns() {
        let help = with_grouped_commands(CliArgs::command())
            .render_help()
            .to_string();
        let commands = help.split("Everyday commands:").nth(1).unwrap();
        for line in commands
            .lines()
            .take_while(|line| !line.starts_with("Options"))
        {
            assert!(line.chars().count() <= 80, "{line}");
        }
    }
}
