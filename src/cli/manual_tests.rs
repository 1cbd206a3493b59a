//! Tests that the manual, which is the Markdown documentation, agrees with the real command line:
//! its table of flags, its example commands and its example config file.

use std::collections::BTreeSet;
use std::path::Path;

use clap::CommandFactory;

use super::CliArgs;
use crate::engine::settings::config::UserConfigFile;
use crate::format::scenario::yaml;

const REPOSITORY_ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// How the table's row for the dashboard starts. The dashboard has no command name.
const DASHBOARD_ROW_START: &str = "| (none)";

/// What can follow the command in an example: a redirection, a pipe, a remark or another command.
const EXAMPLE_TERMINATORS: [&str; 4] = [" > ", " | ", "  ", " && "];

/// Reads a file, whose path is either absolute or relative to the repository.
fn read_page(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(Path::new(REPOSITORY_ROOT).join(path)).unwrap()
}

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

/// Returns every page of the manual, and the text at the end of every command's help.
fn texts_with_examples() -> Vec<String> {
    let mut texts = Vec::new();
    for entry in Path::new(REPOSITORY_ROOT).join("docs").read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "md") {
            texts.push(read_page(path));
        }
    }
    texts.extend(["README.md", "AGENTS.md", "skill/SKILL.md"].map(read_page));

    let cli = CliArgs::command();
    for command in cli.get_subcommands().chain([&cli]) {
        if let Some(help) = command.get_after_help() {
            texts.push(help.to_string());
        }
    }
    texts
}

#[test]
fn the_table_of_commands_has_every_flag_and_no_other() {
    let page = read_page("docs/commands.md");
    let cli = CliArgs::command();

    let dashboard_row = find_line(&page, DASHBOARD_ROW_START);
    assert_eq!(documented_flags(&page, dashboard_row), visible_flags(&cli));
    for command in cli.get_subcommands() {
        let name = command.get_name();
        let row = find_line(&page, &format!("| `{name}` |"));
        assert_eq!(
            documented_flags(&page, row),
            visible_flags_with_subcommands(command),
            "{name}"
        );
    }
}

#[test]
fn every_flag_of_the_first_release_is_still_there() {
    let old_page = read_page("tests/fixtures/commands-0.1.md");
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

#[test]
fn every_example_in_the_manual_and_the_help_parses() {
    let mut example_count = 0;
    for text in texts_with_examples() {
        for line in text.lines().map(str::trim) {
            if !line.starts_with("beacon-sandbox ") {
                continue;
            }
            let mut command_line = line;
            for terminator in EXAMPLE_TERMINATORS {
                command_line = command_line.split(terminator).next().unwrap();
            }
            let arguments = shlex::split(command_line).unwrap();
            if let Err(error) = CliArgs::command().try_get_matches_from(arguments) {
                panic!("{line}\n{error}");
            }
            example_count += 1;
        }
    }
    // This shows that the examples were found at all.
    assert!(example_count > 30);
}

#[test]
fn the_example_config_is_valid() {
    let page = read_page("docs/commands.md");
    let (_, after_opening_fence) = page.split_once("```yaml").unwrap();
    let (example, _) = after_opening_fence.split_once("```").unwrap();

    let config: UserConfigFile = yaml::parse(Path::new("example"), example).unwrap();
    assert_eq!(config.to_choices().agent_versions.len(), 2);
}
