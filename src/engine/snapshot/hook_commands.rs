//! Finds the command lines of hooks in what an install wrote or printed. Each platform has its own
//! format of settings, so this goes by lines and not by structure.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::format::scenario::snapshot::StepResult;

/// Returns each command that runs `program`, by its subcommand.
pub(super) fn find_hook_commands(
    results: &[StepResult],
    program: &str,
) -> BTreeMap<String, String> {
    let mut commands = BTreeMap::new();
    for result in results {
        let file_texts = result.files.iter().map(|file| &file.text);
        let lines = file_texts
            .chain([&result.stdout])
            .flat_map(|text| text.lines());
        for line in lines.filter(|line| line.contains(program)) {
            for command in commands_in_line(line, program) {
                if let Some(name) = subcommand_of(&command, program) {
                    commands.entry(name).or_insert(command);
                }
            }
        }
    }
    commands
}

/// A line may hold JSON strings or lists of arguments, as in JSON, TOML and TypeScript. Otherwise it
/// is a key of YAML with its value, or a line of a shell script.
fn commands_in_line(line: &str, program: &str) -> Vec<String> {
    let mut commands = Vec::new();
    let mut rest = line;
    while let Some(start) = rest.find(['"', '[']) {
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let command = match values.next() {
            Some(Ok(Value::String(text))) => Some(text),
            Some(Ok(Value::Array(items))) => {
                let words: Option<Vec<&str>> = items.iter().map(Value::as_str).collect();
                words.and_then(|words| shlex::try_join(words).ok())
            }
            _ => None,
        };
        let length = command.as_ref().map_or(1, |_| values.byte_offset());
        commands.extend(command.filter(|command| subcommand_of(command, program).is_some()));
        rest = &rest[start + length..];
    }
    if !commands.is_empty() {
        return commands;
    }

    let line = line.trim_start_matches([' ', '\t', '-']);
    match serde_saphyr::from_str::<BTreeMap<String, String>>(line) {
        Ok(entry) => entry.into_values().collect(),
        Err(_) => vec![line.to_owned()],
    }
}

/// Returns the first argument that is neither a flag nor a flag's value. Returns `None` if `command`
/// does not run `program`, but only mentions it.
fn subcommand_of(command: &str, program: &str) -> Option<String> {
    let words = shlex::split(command)?.into_iter();
    let mut words = words.skip_while(|word| word.contains('=') || word == "exec" || word == "env");
    if words.next()?.rsplit('/').next() != Some(program) {
        return None;
    }
    while let Some(word) = words.next() {
        if !word.starts_with('-') {
            return Some(word);
        }
        if !word.contains('=') {
            words.next();
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_is_found_in_each_format_and_a_mention_is_not() {
        let stdout = r#"
            {"hooks": [{"command": "A=1 '/x y/hooks' --platform a one"}, {"command": "/hooks two"}]}
            - command: '''/x y/hooks'' --log ''/l'' three'
            const argv = ["/x y/hooks", "--platform=a", "four"]
            exec /hooks five "$@"
            // Managed by hooks install
            "binary_path": "/hooks",
        "#;
        let result = StepResult {
            stdout: stdout.to_owned(),
            ..StepResult::default()
        };
        let commands = find_hook_commands(&[result], "hooks");
        assert_eq!(
            Vec::from_iter(commands.keys()),
            ["five", "four", "one", "three", "two"]
        );
        assert_eq!(commands["three"], "'/x y/hooks' --log '/l' three");
        assert_eq!(commands["four"], "'/x y/hooks' '--platform=a' four");
    }
}
