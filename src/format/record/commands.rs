//! `commands.jsonl` and `files.jsonl`: each of Beacon's commands that a run started, and the files that Beacon wrote.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::text::excerpt;

/// The part of a run that a command belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandPhase {
    /// An install while another program holds the collector's port.
    PortTaken,
    /// The install of the build that is then upgraded.
    EarlierBuild,
    #[default]
    Install,
    /// The scenario's step with this index in `before`.
    Before(usize),
    Session,
    After(usize),
    Probe,
}

impl CommandPhase {
    pub fn is_before_session(self) -> bool {
        matches!(
            self,
            Self::PortTaken | Self::EarlierBuild | Self::Install | Self::Before(_)
        )
    }
}

impl fmt::Display for CommandPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PortTaken => f.write_str("with its port taken"),
            Self::EarlierBuild => f.write_str("of the earlier build"),
            Self::Install => f.write_str("at the install"),
            Self::Before(index) => write!(f, "in before[{index}]"),
            Self::Session => f.write_str("around the session"),
            Self::After(index) => write!(f, "in after[{index}]"),
            Self::Probe => f.write_str("in a probe"),
        }
    }
}

/// The commands of which we know what they should do or say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BeaconCommandKind {
    /// `install` or `repair`. Each logs an event.
    Install,
    /// Configuring the user of a system install.
    Configure,
    Uninstall,
    Status,
    Doctor,
    TokenUsage,
    CiExec,
}

impl BeaconCommandKind {
    pub fn from_arguments(words: &[String]) -> Option<Self> {
        let words: Vec<&str> = words
            .iter()
            .map(String::as_str)
            .take_while(|word| *word != "--")
            .collect();
        if words
            .iter()
            .any(|word| ["--dry-run", "--help", "-h"].contains(word))
        {
            return None;
        }
        Some(match words.as_slice() {
            ["endpoint", "install" | "repair", ..] => Self::Install,
            ["endpoint", "user-config", "repair-installed", ..] => Self::Configure,
            ["endpoint", "uninstall", ..] => Self::Uninstall,
            ["endpoint", "status", ..] | ["status", ..] => Self::Status,
            ["endpoint", "doctor", ..] | ["doctor", ..] => Self::Doctor,
            ["token-usage", ..] => Self::TokenUsage,
            ["ci", "exec", ..] => Self::CiExec,
            _ => return None,
        })
    }

    /// Whether it changes or describes what is installed.
    pub fn is_about_install(self) -> bool {
        !matches!(self, Self::TokenUsage | Self::CiExec)
    }
}

/// What the guest itself showed just after a command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GuestInstallSnapshot {
    /// The executable of each collector that ran.
    pub collectors: Vec<String>,
    /// The TCP ports on which something listened.
    pub ports: Vec<u16>,
    /// The files in which Beacon configures the agent, by their paths under the user's home.
    pub watched: Vec<String>,
    /// The text of those that exist, and of their backups.
    pub settings: BTreeMap<String, String>,
    /// The names of Beacon's hooks, and of the telemetry settings, in those files.
    pub hooks: Vec<String>,
    pub telemetry: Vec<String>,
}

/// One run of `beacon`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BeaconCommandRun {
    pub moment: CommandPhase,
    /// Its arguments.
    pub words: Vec<String>,
    pub as_root: bool,
    /// `None` if it never ended.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<GuestInstallSnapshot>,
    /// Those of the files that its step asks for which then existed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub created: Vec<String>,
}

impl BeaconCommandRun {
    pub fn kind(&self) -> Option<BeaconCommandKind> {
        BeaconCommandKind::from_arguments(&self.words)
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.words
            .iter()
            .any(|word| word.split('=').next() == Some(flag))
    }

    /// Such as `` `beacon endpoint doctor` in before[0] ``.
    pub fn label(&self) -> String {
        let words: Vec<&str> = self
            .words
            .iter()
            .map(String::as_str)
            .take_while(|word| !word.starts_with('-'))
            .collect();
        format!("`beacon {}` {}", excerpt(&words.join(" "), 60), self.moment)
    }

    /// Both streams, stderr last.
    pub fn combined_output(&self) -> String {
        format!("{}\n{}", self.stdout.trim(), self.stderr.trim())
            .trim()
            .to_owned()
    }

    pub fn stdout_json(&self) -> Option<Value> {
        find_json_in_output(&self.stdout)
    }

    /// How it ended, and the start of what it then said.
    pub fn exit_summary(&self) -> String {
        let said = if self.stderr.trim().is_empty() {
            &self.stdout
        } else {
            &self.stderr
        };
        match (self.code, excerpt(said, 300)) {
            (None, _) => "no end".to_owned(),
            (Some(code), said) if said.is_empty() => format!("exit {code}"),
            (Some(code), said) => format!("exit {code}: {said}"),
        }
    }
}

/// The first JSON object or list that starts a line. Beacon may print lines of text before it.
pub fn find_json_in_output(text: &str) -> Option<Value> {
    let starts = text
        .match_indices(['{', '['])
        .map(|(at, _)| at)
        .filter(|at| *at == 0 || text[..*at].ends_with('\n'));
    starts.into_iter().find_map(|at| {
        serde_json::Deserializer::from_str(&text[at..])
            .into_iter()
            .next()?
            .ok()
    })
}

/// A signal, a program that could not be run, or the Go runtime's last words.
pub fn is_crash(code: i32, output: &str) -> bool {
    !(0..126).contains(&code)
        || output
            .lines()
            .any(|line| line.starts_with("panic:") || line.starts_with("fatal error:"))
}

/// A file of Beacon's other than its log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BeaconWrittenFile {
    pub path: String,
    /// Only its owner may read it.
    pub is_private: bool,
    pub text: String,
    /// It was too large, and `text` is its start.
    #[serde(default)]
    pub is_cut: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_only_talks_has_no_verb() {
        let verb = |line: &str| {
            BeaconCommandKind::from_arguments(
                &line.split(' ').map(str::to_owned).collect::<Vec<_>>(),
            )
        };
        assert_eq!(
            verb("endpoint repair --system"),
            Some(BeaconCommandKind::Install)
        );
        assert_eq!(verb("endpoint install --dry-run"), None);
        assert_eq!(
            verb("ci exec -- tool --help"),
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
