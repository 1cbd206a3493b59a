//! The formats of a run's `commands.jsonl` and `files.jsonl`. The first records each `beacon`
//! command that the run started, and the second records the files that Beacon wrote.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::text::excerpt;

/// The length to which a subcommand is shortened in a command's label.
const MAX_LABEL_CHARS: usize = 60;
/// The length to which a command's output is shortened in its exit summary.
const MAX_SUMMARY_CHARS: usize = 300;
/// A shell reports this exit code or a higher one for a program that could not be run or that was
/// killed by a signal.
const FIRST_ABNORMAL_EXIT_CODE: i32 = 126;

/// The part of a run in which a `beacon` command was started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandPhase {
    /// An attempt to install while another program holds the port of Beacon's collector, the server
    /// that receives the agent's telemetry.
    PortTaken,
    /// The install of an earlier build, which is then upgraded.
    EarlierBuild,
    /// An attempt to install that failed while a settings file of the agent's had a syntax error.
    SettingsRefused,
    /// The install of the build under test.
    #[default]
    Install,
    /// The step with this index in the scenario's `before` list.
    Before(usize),
    /// The agent's session.
    Session,
    /// The step with this index in the scenario's `after` list.
    After(usize),
    /// A probe, which is a check of the install that is made at the end of the run.
    Probe,
}

impl CommandPhase {
    pub fn is_before_session(self) -> bool {
        matches!(
            self,
            Self::PortTaken
                | Self::EarlierBuild
                | Self::SettingsRefused
                | Self::Install
                | Self::Before(_)
        )
    }
}

/// Writes a phrase that can follow the name of a command in a message.
impl fmt::Display for CommandPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PortTaken => f.write_str("with its port taken"),
            Self::EarlierBuild => f.write_str("of the earlier build"),
            Self::SettingsRefused => f.write_str("with broken settings"),
            Self::Install => f.write_str("at the install"),
            Self::Before(index) => write!(f, "in before[{index}]"),
            Self::Session => f.write_str("around the session"),
            Self::After(index) => write!(f, "in after[{index}]"),
            Self::Probe => f.write_str("in a probe"),
        }
    }
}

/// A subcommand of `beacon` whose effects or output we know how to check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BeaconCommandKind {
    /// `endpoint install` or `endpoint repair`. Each logs an event.
    Install,
    /// `endpoint user-config repair-installed`, which sets up a user's agents after Beacon has been
    /// installed for the whole system.
    Configure,
    Uninstall,
    Status,
    Doctor,
    TokenUsage,
    CiExec,
    /// `endpoint AGENT sync`, which logs what it finds in an agent's session files.
    Sync,
}

impl BeaconCommandKind {
    /// Identifies the subcommand in the arguments of `beacon`. Returns `None` for an unknown one,
    /// and for a dry run or a request for help, which have no effect.
    pub fn from_arguments(arguments: &[String]) -> Option<Self> {
        // Anything after `--` belongs to the program that Beacon starts.
        let beacon_arguments: Vec<&str> = arguments
            .iter()
            .map(String::as_str)
            .take_while(|argument| *argument != "--")
            .collect();
        let has_no_effect = beacon_arguments
            .iter()
            .any(|argument| ["--dry-run", "--print", "--help", "-h"].contains(argument));
        if has_no_effect {
            return None;
        }

        Some(match beacon_arguments.as_slice() {
            ["endpoint", "install" | "repair", ..] => Self::Install,
            ["endpoint", "user-config", "repair-installed", ..] => Self::Configure,
            ["endpoint", "uninstall", ..] => Self::Uninstall,
            ["endpoint", "status", ..] | ["status", ..] => Self::Status,
            ["endpoint", "doctor", ..] | ["doctor", ..] => Self::Doctor,
            ["endpoint", _, "sync", ..] => Self::Sync,
            ["token-usage", ..] => Self::TokenUsage,
            ["ci", "exec", ..] => Self::CiExec,
            _ => return None,
        })
    }

    /// Whether the subcommand changes or describes what is installed.
    pub fn is_about_install(self) -> bool {
        !matches!(self, Self::TokenUsage | Self::CiExec | Self::Sync)
    }
}

/// The state of Beacon's install just after a command. It is observed directly in the guest (the
/// disposable Linux machine), and not taken from what Beacon says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GuestInstallSnapshot {
    /// The executable of each collector process that was running.
    pub collectors: Vec<String>,
    /// The TCP ports on which some process was listening.
    pub ports: Vec<u16>,
    /// The files in which Beacon configures the agent, relative to the user's home directory.
    pub watched: Vec<String>,
    /// The text of each watched file that existed, and of its backups, by path.
    pub settings: BTreeMap<String, String>,
    /// The names of Beacon's hooks in the watched files.
    pub hooks: Vec<String>,
    /// The names of the telemetry settings in the watched files.
    pub telemetry: Vec<String>,
}

/// One invocation of `beacon`, which is one line of `commands.jsonl`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BeaconCommandRun {
    /// The part of the run in which the command was started.
    pub moment: CommandPhase,
    /// The arguments after `beacon`.
    pub words: Vec<String>,
    pub as_root: bool,
    /// The exit code, or `None` if the command never ended.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// The state of the install afterwards, if that was recorded. Despite the field's name, this
    /// describes the guest and not the user's own machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<GuestInstallSnapshot>,
    /// The files that the scenario's step expects the command to create, and that existed
    /// afterwards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub created: Vec<String>,
    /// For a sync after the session, the line of the saved log at which its events begin. Every
    /// later line was read from session files too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_log_line: Option<usize>,
}

impl BeaconCommandRun {
    /// Returns which subcommand this is. See [`BeaconCommandKind::from_arguments`] for `None`.
    pub fn kind(&self) -> Option<BeaconCommandKind> {
        BeaconCommandKind::from_arguments(&self.words)
    }

    /// Whether `flag` is among the arguments, either alone or as `flag=value`.
    pub fn has_flag(&self, flag: &str) -> bool {
        self.words
            .iter()
            .any(|argument| argument.split('=').next() == Some(flag))
    }

    /// Whether the command failed because Beacon does not know one of its subcommands or flags.
    pub fn is_unknown_to_beacon(&self) -> bool {
        self.code != Some(0)
            && find_unknown_argument(&self.words, &self.combined_output()).is_some()
    }

    /// Returns a name for the command in messages, such as `` `beacon endpoint doctor` in
    /// before[0] ``.
    pub fn label(&self) -> String {
        let words_before_flags: Vec<&str> = self
            .words
            .iter()
            .map(String::as_str)
            .take_while(|argument| !argument.starts_with('-'))
            .collect();
        let subcommand = words_before_flags.join(" ");
        let subcommand = excerpt(&subcommand, MAX_LABEL_CHARS);
        format!("`beacon {subcommand}` {}", self.moment)
    }

    /// Returns stdout followed by stderr, without surrounding whitespace.
    pub fn combined_output(&self) -> String {
        let output = format!("{}\n{}", self.stdout.trim(), self.stderr.trim());
        output.trim().to_owned()
    }

    /// Returns the JSON that the command printed to stdout, if it printed any.
    pub fn stdout_json(&self) -> Option<Value> {
        find_json_in_output(&self.stdout)
    }

    /// Describes how the command ended: its exit code and the start of its stderr, or of its stdout
    /// if stderr is blank.
    pub fn exit_summary(&self) -> String {
        let Some(code) = self.code else {
            return "no end".to_owned();
        };

        let output = if self.stderr.trim().is_empty() {
            &self.stdout
        } else {
            &self.stderr
        };
        let output_start = excerpt(output, MAX_SUMMARY_CHARS);
        if output_start.is_empty() {
            format!("exit {code}")
        } else {
            format!("exit {code}: {output_start}")
        }
    }
}

/// Returns the first valid JSON object or array that begins at the start of a line. Beacon may
/// print lines of plain text before it.
pub fn find_json_in_output(output: &str) -> Option<Value> {
    for (start, _) in output.match_indices(['{', '[']) {
        let starts_line = start == 0 || output[..start].ends_with('\n');
        if !starts_line {
            continue;
        }

        // Unlike `from_str`, a stream of values allows other text to follow the JSON.
        let mut values = serde_json::Deserializer::from_str(&output[start..]).into_iter();
        if let Some(Ok(value)) = values.next() {
            return Some(value);
        }
    }
    None
}

/// Returns the name of the first of `arguments` that Beacon's output calls an unknown flag or
/// subcommand.
pub fn find_unknown_argument<'a>(arguments: &'a [String], output: &str) -> Option<&'a str> {
    // The arguments after `--` belong to a child command, not to Beacon.
    for argument in arguments.iter().take_while(|argument| *argument != "--") {
        let name = argument.split('=').next().unwrap_or_default();
        let unknown_flag = format!("unknown flag: {name}");
        let unknown_command = format!("unknown command \"{name}\"");
        if output.lines().any(|line| line.ends_with(&unknown_flag))
            || output.contains(&unknown_command)
        {
            return Some(name);
        }
    }
    None
}

/// Whether a command crashed: it was killed by a signal, it could not be run, or its output has a
/// panic or a fatal error of the Go runtime.
pub fn is_crash(exit_code: i32, output: &str) -> bool {
    let exited_normally = (0..FIRST_ABNORMAL_EXIT_CODE).contains(&exit_code);
    !exited_normally
        || output
            .lines()
            .any(|line| line.starts_with("panic:") || line.starts_with("fatal error:"))
}

/// A file that Beacon wrote, other than its log. It is one line of `files.jsonl`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BeaconWrittenFile {
    pub path: String,
    /// Whether only the file's owner may read it.
    pub is_private: bool,
    pub text: String,
    /// Whether the file was too large to save, so that `text` holds only its start.
    #[serde(default)]
    pub is_cut: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command_kind(command_line: &str) -> Option<BeaconCommandKind> {
        let arguments: Vec<String> = command_line.split(' ').map(str::to_owned).collect();
        BeaconCommandKind::from_arguments(&arguments)
    }

    #[test]
    fn a_dry_run_has_no_kind_but_flags_after_two_dashes_are_ignored() {
        assert_eq!(
            command_kind("endpoint repair --system"),
            Some(BeaconCommandKind::Install)
        );
        assert_eq!(command_kind("endpoint install --dry-run"), None);
        assert_eq!(
            command_kind("endpoint any sync"),
            Some(BeaconCommandKind::Sync)
        );
        assert_eq!(command_kind("endpoint any sync --print"), None);
        assert_eq!(
            command_kind("ci exec -- tool --help"),
            Some(BeaconCommandKind::CiExec)
        );
    }

    #[test]
    fn json_is_found_after_lines_of_text() {
        assert_eq!(
            find_json_in_output("[warning] a {b}\n{\"a\": 1}\nmore"),
            Some(serde_json::json!({ "a": 1 }))
        );
        assert_eq!(find_json_in_output("only {\"a\": 1} text"), None);
    }
}
