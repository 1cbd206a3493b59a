//! Describes the commands and their flags from clap's definition, which `--help` prints too.

use clap::{Arg, Command, CommandFactory};

use super::markdown::{MarkdownSection, code, prose};
use super::source_items::SourceItem;
use crate::cli::CliArgs;

/// Returns a section for the program itself, and then one for each command.
pub fn all_commands() -> String {
    command_sections("beacon-sandbox", &CliArgs::command())
}

/// Returns the keys of `config.yaml`. A key that is the default of a flag gets that flag's help,
/// and any other its doc comment.
pub fn config_keys() -> String {
    let cli = CliArgs::command();
    let run_command = cli.find_subcommand("run").unwrap();
    let mut section = MarkdownSection::new("Config keys", "", &["Key", "Default of", "Meaning"]);
    for field in SourceItem::named_type("UserConfigFile").members() {
        let flag_name = field.name.replace('_', "-");
        let mut flags = run_command.get_arguments().chain(cli.get_arguments());
        let (flag, meaning) = match flags.find(|flag| flag.get_long() == Some(&flag_name)) {
            Some(flag) => (code(format!("--{flag_name}")), argument_help(flag)),
            None => (String::new(), field.doc),
        };
        section.add_row(&[&code(&field.name), &flag, &meaning]);
    }
    section.finish()
}

/// Returns the section of a command, which is typed as `words`, and those of its subcommands.
fn command_sections(words: &str, command: &Command) -> String {
    let title = words.trim_start_matches("beacon-sandbox ");
    let about = command.get_long_about().or(command.get_about());
    let about = about.map(ToString::to_string).unwrap_or_default();
    let mut text = format!("## {title}\n\n{}.\n\n", prose(&about).trim_end_matches('.'));

    let arguments: Vec<&Arg> = command
        .get_arguments()
        .filter(|arg| !arg.is_hide_set())
        .collect();
    if !arguments.is_empty() {
        let mut table = MarkdownSection::continuing(text, &["Argument", "Meaning"]);
        for argument in arguments {
            table.add_row(&[&code(argument_syntax(argument)), &argument_help(argument)]);
        }
        text = table.finish();
    }
    if let Some(examples) = command.get_after_help() {
        text += &format!("```text\n{}\n```\n\n", examples.to_string().trim_end());
    }
    for subcommand in command.get_subcommands() {
        if !subcommand.is_hide_set() {
            text += &command_sections(&format!("{words} {}", subcommand.get_name()), subcommand);
        }
    }
    text
}

/// Returns how an argument is written, such as `-o, --output FILE` or `RUN`.
fn argument_syntax(argument: &Arg) -> String {
    let mut words = Vec::new();
    words.extend(argument.get_short().map(|letter| format!("-{letter},")));
    words.extend(argument.get_long().map(|name| format!("--{name}")));
    if argument.get_action().takes_values() {
        words.push(match argument.get_value_names() {
            Some([name, ..]) => name.to_string(),
            _ => argument.get_id().as_str().to_uppercase(),
        });
    }
    words.join(" ")
}

/// Returns an argument's help, followed by its default and the values that it can have.
fn argument_help(argument: &Arg) -> String {
    let help = argument.get_long_help().or(argument.get_help());
    let mut text = help.map(ToString::to_string).unwrap_or_default();
    if !argument.get_action().takes_values() {
        return text;
    }
    for default in argument.get_default_values() {
        text += &format!(" [default: {}]", default.display());
    }
    for value in argument.get_possible_values() {
        if value.is_hide_set() {
            continue;
        }
        text += &format!(" • {}", code(value.get_name()));
        if let Some(meaning) = value.get_help() {
            text += &format!(": {meaning}");
        }
    }
    text.trim().to_owned()
}
