//! Tests that the example commands and the example files in the manual are valid.

use std::path::Path;

use clap::CommandFactory;

use super::{all_pages, read_file};
use crate::cli::CliArgs;
use crate::engine::settings::config::UserConfigFile;
use crate::format::scenario::agent_file::AgentFile;
use crate::format::scenario::yaml;

/// What can follow the command in an example: a redirection, a pipe, a remark or another command.
const EXAMPLE_TERMINATORS: [&str; 4] = [" > ", " | ", "  ", " && "];

/// Returns every page of the manual, and the text at the end of every command's help.
fn texts_with_examples() -> Vec<String> {
    let mut texts: Vec<String> = all_pages().iter().map(read_file).collect();
    let cli = CliArgs::command();
    for command in cli.get_subcommands().chain([&cli]) {
        if let Some(help) = command.get_after_help() {
            texts.push(help.to_string());
        }
    }
    texts
}

/// Returns the content of the first YAML block in a page.
fn first_yaml_example(page_path: &str) -> String {
    let page = read_file(page_path);
    let (_, after_opening_fence) = page.split_once("```yaml\n").unwrap();
    let (example, _) = after_opening_fence.split_once("```").unwrap();
    example.to_owned()
}

#[test]
fn every_example_in_the_manual_and_the_help_parses() {
    let mut example_count = 0;
    for text in texts_with_examples() {
        for line in text.lines().map(str::trim) {
            // The reference also has usage lines, such as `beacon-sandbox run [OPTIONS]`.
            if !line.starts_with("beacon-sandbox ")
                || line.contains("[OPTIONS]")
                || line.ends_with("<COMMAND>")
            {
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
fn the_example_configs_are_valid_and_set_the_collectors_command() {
    for page in ["docs/commands.md", "docs/guide.md"] {
        let example = first_yaml_example(page);
        let config: UserConfigFile = yaml::parse(Path::new(page), &example).unwrap();
        assert!(config.to_choices().collector_build_command.is_some());
    }
}

#[test]
fn the_example_agent_is_valid() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("example.yaml");
    std::fs::write(&path, first_yaml_example("docs/agents.md")).unwrap();
    assert_eq!(AgentFile::read(&path).unwrap().logged_as, "pi_cli");
}
