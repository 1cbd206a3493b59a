//! Go's way of writing flags: one dash, and `=true` or `=false` after a switch.

use std::ffi::OsString;

/// Rewrites the flags that the command has, and leaves values and unknown words to clap.
pub fn normalise(
    root: &clap::Command,
    arguments: impl IntoIterator<Item = OsString>,
) -> Vec<OsString> {
    let mut arguments = arguments.into_iter();
    let mut written = Vec::from_iter(arguments.next());
    let mut command = root;
    while let Some(argument) = arguments.next() {
        let word = argument.to_str().unwrap_or_default();
        let Some(flag) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
            command = command.find_subcommand(word).unwrap_or(command);
            written.push(argument);
            continue;
        };
        let (name, value) = flag
            .split_once('=')
            .map_or((flag, None), |(name, value)| (name, Some(value)));
        let named = |known: &&clap::Arg| {
            known.get_long() == Some(name)
                || known
                    .get_all_aliases()
                    .is_some_and(|aliases| aliases.contains(&name))
        };
        match (
            command
                .get_arguments()
                .find(named)
                .map(|known| known.get_action().takes_values()),
            value,
        ) {
            _ if word == "--" => written.extend([argument].into_iter().chain(arguments.by_ref())),
            (None, None) if ["help", "version"].contains(&name) => {
                written.push(format!("--{name}").into())
            }
            (None, _) => written.push(argument),
            (Some(false), Some("false" | "0")) => {}
            (Some(false), Some("true" | "1")) => written.push(format!("--{name}").into()),
            (Some(true), None) => written.extend(
                [format!("--{name}").into()]
                    .into_iter()
                    .chain(arguments.next()),
            ),
            (Some(_), _) => written.push(format!("--{flag}").into()),
        }
    }
    written
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn flags_gain_a_dash_and_values_stay_as_they_are() {
        let normalised = |line: &str| {
            let words = normalise(
                &crate::cli::CliArgs::command(),
                line.split(' ').map(OsString::from),
            );
            words.join(" ".as_ref()).into_string().unwrap()
        };
        assert_eq!(
            normalised("x run -scenario s02 -repeat=2 -json=true -strict=false -h"),
            "x run --scenario s02 --repeat=2 --json -h"
        );
        assert_eq!(
            normalised("x run -out -json -bogus -- -suite"),
            "x run --out -json -bogus -- -suite"
        );
    }
}
