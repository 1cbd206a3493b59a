//! Accepts flags in the style of Go's `flag` package, so that command lines written for the Go
//! program that this one replaced keep working. In that style a long flag may have a single dash,
//! and a switch may be followed by `=true` or `=false`.

use std::ffi::OsString;

/// The flags that clap adds itself, and that are therefore not among a command's arguments.
const BUILT_IN_FLAGS: [&str; 2] = ["help", "version"];

/// Rewrites Go-style flags to the form that clap expects, such as `-json=true` to `--json`.
///
/// `arguments` starts with the program's name. Values, unknown flags and everything after `--` are
/// left unchanged.
pub fn normalise(
    root_command: &clap::Command,
    arguments: impl IntoIterator<Item = OsString>,
) -> Vec<OsString> {
    let mut arguments = arguments.into_iter();
    let mut normalised = Vec::new();
    if let Some(program_name) = arguments.next() {
        normalised.push(program_name);
    }

    let mut command = root_command;
    while let Some(argument) = arguments.next() {
        let text = argument.to_str().unwrap_or_default();
        if text == "--" {
            normalised.push(argument);
            normalised.extend(arguments);
            break;
        }
        let Some(without_dashes) = text.strip_prefix("--").or(text.strip_prefix('-')) else {
            // If this word names a subcommand, the flags after it are that subcommand's.
            command = command.find_subcommand(text).unwrap_or(command);
            normalised.push(argument);
            continue;
        };

        let (name, inline_value) = match without_dashes.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (without_dashes, None),
        };
        let long_flag = OsString::from(format!("--{name}"));
        let Some(flag) = find_long_flag(command, name) else {
            let is_built_in = inline_value.is_none() && BUILT_IN_FLAGS.contains(&name);
            normalised.push(if is_built_in { long_flag } else { argument });
            continue;
        };

        let is_switch = !flag.get_action().takes_values();
        match inline_value {
            // A switch is off by default, so one that is set to false is left out.
            Some("false" | "0") if is_switch => {}
            Some("true" | "1") if is_switch => normalised.push(long_flag),
            Some(value) => normalised.push(format!("--{name}={value}").into()),
            None => {
                normalised.push(long_flag);
                // The next argument is this flag's value, even if it starts with a dash.
                if !is_switch && let Some(value) = arguments.next() {
                    normalised.push(value);
                }
            }
        }
    }
    normalised
}

/// Returns the command's flag that has this long name or alias.
fn find_long_flag<'a>(command: &'a clap::Command, name: &str) -> Option<&'a clap::Arg> {
    command.get_arguments().find(|flag| {
        let aliases = flag.get_all_aliases().unwrap_or_default();
        flag.get_long() == Some(name) || aliases.contains(&name)
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::CliArgs;

    fn normalise_line(line: &str) -> String {
        let arguments = normalise(&CliArgs::command(), line.split(' ').map(OsString::from));
        arguments.join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn known_flags_gain_a_dash_and_switches_lose_their_value() {
        assert_eq!(
            normalise_line("x run -scenario s02 -repeat=2 -json=true -strict=false -h"),
            "x run --scenario s02 --repeat=2 --json -h"
        );
    }

    #[test]
    fn values_unknown_flags_and_trailing_arguments_are_unchanged() {
        assert_eq!(
            normalise_line("x run -out -json -bogus -- -suite"),
            "x run --out -json -bogus -- -suite"
        );
    }
}
