//! Reads what a command prints for `--help`, in the layout of Cobra, the library that Beacon uses.

/// What one command's help offers.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct CommandHelp {
    pub subcommands: Vec<String>,
    /// Whether the command does something itself, besides grouping others.
    pub is_runnable: bool,
    /// The names in its usage line, such as `path` for `<path>` or `[path]`.
    pub argument_names: Vec<String>,
    pub flags: Vec<CommandFlag>,
}

/// A flag, by its long name without the dashes.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct CommandFlag {
    pub name: String,
    /// The type of its value, such as `string`. A switch has none.
    pub value_type: Option<String>,
    pub is_on_by_default: bool,
}

impl CommandHelp {
    pub fn parse(text: &str) -> Self {
        let mut help = Self::default();
        // The description comes first, and may hold anything.
        let sections = text.rfind("Usage:\n").map_or("", |start| &text[start..]);
        let mut heading = "";
        for line in sections.lines().filter(|line| !line.is_empty()) {
            if !line.starts_with(' ') {
                heading = line;
            } else if heading == "Usage:" && !line.ends_with("[command]") {
                help.is_runnable = true;
                help.argument_names = argument_names(line);
            } else if heading.ends_with("Commands:") {
                help.subcommands
                    .extend(line.split_whitespace().next().map(str::to_owned));
            } else if heading.ends_with("Flags:") {
                help.flags.extend(CommandFlag::parse(line));
            }
        }
        help.subcommands.retain(|name| name != "help");
        help.flags.retain(|flag| flag.name != "help");
        help
    }

    pub fn has_flag(&self, name: &str) -> bool {
        self.flags.iter().any(|flag| flag.name == name)
    }
}

fn argument_names(usage_line: &str) -> Vec<String> {
    let words = usage_line
        .split_whitespace()
        .filter(|word| word.starts_with(['<', '[']));
    words
        .map(|word| word.trim_matches(['<', '>', '[', ']']).to_owned())
        .filter(|name| name != "flags")
        .collect()
}

impl CommandFlag {
    /// Parses a line such as `  -o, --output string   Where to write`.
    fn parse(line: &str) -> Option<Self> {
        let line = line.trim_start();
        let spelling = line
            .split("  ")
            .next()
            .filter(|text| text.starts_with('-'))?;
        let mut words = spelling.split_once("--")?.1.split(' ');
        Some(Self {
            name: words.next()?.to_owned(),
            value_type: words.next().map(str::to_owned),
            is_on_by_default: line.ends_with("(default true)"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn help_gives_the_subcommands_arguments_and_flags() {
        let help = CommandHelp::parse(
            "Does things.\n  --not a flag\n\nUsage:\n  tool add <path> [flags]\n  tool add [command]\n\n\
             Available Commands:\n  help   Help\n  more   Adds more\n\nFlags:\n  -h, --help   help\n  \
             -o, --out string   Where, unless --keep\n      --keep   Keep (default true)\n",
        );
        assert!(help.is_runnable);
        assert_eq!(help.subcommands, ["more"]);
        assert_eq!(help.argument_names, ["path"]);
        let flags = help.flags.iter();
        let flags: Vec<_> = flags
            .map(|flag| {
                (
                    flag.name.as_str(),
                    flag.value_type.as_deref(),
                    flag.is_on_by_default,
                )
            })
            .collect();
        assert_eq!(
            flags,
            [("out", Some("string"), false), ("keep", None, true)]
        );
    }
}
