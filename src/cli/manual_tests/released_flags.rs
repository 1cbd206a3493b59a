//! Tests that the flags in the first release's table of commands still exist.

use std::collections::BTreeSet;

use clap::CommandFactory;

use super::read_file;
use crate::cli::CliArgs;

/// How the table's row for the dashboard starts. The dashboard has no command name.
const DASHBOARD_ROW_START: &str = "| (none)";

fn find_line<'a>(page: &'a str, prefix: &str) -> &'a str {
    let line = page.lines().find(|line| line.starts_with(prefix));
    line.unwrap_or_else(|| panic!("no line starts {prefix}"))
}

/// Returns the names of the flags that a line of Markdown has in backticks, without their dashes.
fn flags_in_line(line: &str) -> BTreeSet<String> {
    line.split('`')
        .filter_map(|code| code.strip_prefix("--"))
        .map(str::to_owned)
        .collect()
}

/// Returns the flags in one row of a page's table of commands. A row may refer to the shared groups
/// "choices" and "report", whose flags the page lists on lines of their own.
fn documented_flags(page: &str, row: &str) -> BTreeSet<String> {
    let mut flags = flags_in_line(row);
    if row.contains(", choices") {
        flags.extend(flags_in_line(find_line(page, "- Choices:")));
    }
    if row.contains(", report") {
        flags.extend(flags_in_line(find_line(page, "- Report:")));
    }
    flags
}

/// Returns the long names of a command's flags, except hidden ones.
fn visible_flags(command: &clap::Command) -> BTreeSet<String> {
    command
        .get_arguments()
        .filter(|flag| !flag.is_hide_set())
        .filter_map(clap::Arg::get_long)
        .map(str::to_owned)
        .collect()
}

fn visible_flags_with_subcommands(command: &clap::Command) -> BTreeSet<String> {
    let mut flags = visible_flags(command);
    for subcommand in command.get_subcommands() {
        flags.extend(visible_flags(subcommand));
    }
    flags
}

#[test]
fn every_flag_of_the_first_release_is_still_there() {
    let old_page = read_file("tests/fixtures/commands-0.1.md");
    let cli = CliArgs::command();
    for row in old_page.lines() {
        let command = if row.starts_with("| `") {
            let name = row.split('`').nth(1).unwrap();
            cli.find_subcommand(name).unwrap()
        } else if row.starts_with(DASHBOARD_ROW_START) {
            &cli
        } else {
            continue;
        };
        let old_flags = documented_flags(&old_page, row);
        let current_flags = visible_flags_with_subcommands(command);
        assert!(old_flags.is_subset(&current_flags), "{row}");
    }
}
