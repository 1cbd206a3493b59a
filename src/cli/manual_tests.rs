//! Tests that keep the commands, flags and config in the manual true.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::CommandFactory;

use super::CliArgs;

fn page(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn flags_in(text: &str) -> BTreeSet<String> {
    text.split('`')
        .filter_map(|code| code.strip_prefix("--"))
        .map(str::to_owned)
        .collect()
}

fn own_flags(command: &clap::Command) -> BTreeSet<String> {
    command
        .get_arguments()
        .filter(|flag| !flag.is_hide_set())
        .filter_map(clap::Arg::get_long)
        .map(str::to_owned)
        .collect()
}

#[test]
fn the_table_of_commands_has_every_flag_and_no_other() {
    let (page, cli) = (page("docs/commands.md"), CliArgs::command());
    let line = |start: &str| {
        page.lines()
            .find(|line| line.starts_with(start))
            .unwrap_or_else(|| panic!("no line starts {start}"))
    };
    let listed = |start: &str| {
        let row = line(start);
        let groups = [(", choices", "- Choices:"), (", report", "- Report:")]
            .into_iter()
            .filter(|(mention, _)| row.contains(mention));
        groups
            .map(|(_, group)| line(group))
            .chain([row])
            .flat_map(flags_in)
            .collect::<BTreeSet<_>>()
    };
    assert_eq!(listed("| (none) |"), own_flags(&cli));
    for command in cli.get_subcommands() {
        let flags: BTreeSet<String> = command
            .get_subcommands()
            .chain([command])
            .flat_map(own_flags)
            .collect();
        assert_eq!(
            listed(&format!("| `{}` |", command.get_name())),
            flags,
            "{}",
            command.get_name()
        );
    }
}

#[test]
fn every_flag_of_the_first_release_is_still_there() {
    let (old, cli) = (page("tests/fixtures/commands-0.1.md"), CliArgs::command());
    let group = |name: &str| flags_in(old.lines().find(|line| line.starts_with(name)).unwrap());
    for row in old
        .lines()
        .filter(|line| line.starts_with("| `") || line.starts_with("| (none)"))
    {
        let command = if row.starts_with("| `") {
            cli.find_subcommand(row.split('`').nth(1).unwrap()).unwrap()
        } else {
            &cli
        };
        let groups = [(", choices", "- Choices:"), (", report", "- Report:")]
            .into_iter()
            .filter(|(word, _)| row.contains(word));
        let offered: BTreeSet<String> = groups
            .flat_map(|(_, name)| group(name))
            .chain(flags_in(row))
            .collect();
        let present: BTreeSet<String> = command
            .get_subcommands()
            .chain([command])
            .flat_map(own_flags)
            .collect();
        assert!(offered.is_subset(&present), "{row}");
    }
}

#[test]
fn every_example_in_the_manual_and_the_help_parses() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let pages = pages
        .chain(["README.md", "AGENTS.md", "skill/SKILL.md"].map(PathBuf::from))
        .map(page);
    let cli = CliArgs::command();
    let help = cli
        .get_subcommands()
        .chain([&cli])
        .filter_map(clap::Command::get_after_help)
        .map(ToString::to_string);
    let mut examples = 0;
    for text in pages.chain(help) {
        for line in text
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with("beacon-sandbox "))
        {
            let command = [" > ", " | ", "  ", " && "]
                .iter()
                .fold(line, |line, end| line.split(end).next().unwrap());
            let parsed = CliArgs::command().try_get_matches_from(shlex::split(command).unwrap());
            assert!(parsed.is_ok(), "{line}\n{}", parsed.unwrap_err());
            examples += 1;
        }
    }
    assert!(examples > 30);
}

#[test]
fn the_example_config_is_valid() {
    let page = page("docs/commands.md");
    let example = page
        .split("```yaml")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let config: crate::engine::settings::config::UserConfigFile =
        crate::format::scenario::yaml::parse(Path::new("example"), example).unwrap();
    assert_eq!(config.to_choices().agent_versions.len(), 2);
}
