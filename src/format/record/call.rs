//! The description of a tool call that is shared by every agent, and by both an agent's output and
//! its telemetry.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

/// What a tool does, whatever name an agent gives it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ToolKind {
    /// Runs a shell command.
    Shell,
    /// Reads a file.
    Read,
    /// Creates a file or replaces all of its content.
    Write,
    /// Changes part of a file.
    Edit,
    /// Deletes a file.
    Delete,
    /// Searches files by name or by content.
    Search,
    /// Calls a tool of a Model Context Protocol (MCP) server.
    Mcp,
    /// Fetches a web page or searches the web.
    Fetch,
    /// Starts a subagent.
    Subagent,
    #[default]
    Other,
}

impl ToolKind {
    /// Returns Beacon's word for what a tool of this kind does to its file, if that is known.
    pub fn file_operation(self) -> Option<&'static str> {
        match self {
            Self::Read | Self::Search => Some("read"),
            Self::Write => Some("create"),
            Self::Edit => Some("modify"),
            Self::Delete => Some("delete"),
            Self::Shell | Self::Mcp | Self::Fetch | Self::Subagent | Self::Other => None,
        }
    }
}

/// One of the files of a call that changes several, as a patch can.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedFile {
    /// What the call does to this file.
    pub kind: ToolKind,
    pub path: String,
}

/// The name of an MCP server, and of one of its tools.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct McpToolName {
    pub server: String,
    pub tool: String,
}

impl McpToolName {
    /// Splits `name` into a server and a tool at the first `separator`, if it has one.
    pub fn split(name: &str, separator: &str) -> Option<Self> {
        let (server, tool) = name.split_once(separator)?;
        Some(Self {
            server: server.to_owned(),
            tool: tool.to_owned(),
        })
    }
}

/// The tool that a call used, and the main arguments of that call. An argument is `None` if the
/// call does not have it or the agent did not report it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolUse {
    /// The agent's own name for the tool.
    pub name: String,
    pub kind: ToolKind,
    /// The shell command that the call runs.
    pub command: Option<String>,
    /// The file or directory that the call acts on.
    pub path: Option<String>,
    /// The files that the call changes after the one at `path`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_files: Vec<ChangedFile>,
    /// The server and the tool, for a call of an MCP tool.
    pub mcp: Option<McpToolName>,
    /// The type of subagent that the call starts.
    pub subagent_type: Option<String>,
    /// The text that the call writes to a file.
    pub written_text: Option<String>,
    /// Another tool name that the agent may use when it passes this call to hooks.
    #[serde(skip)]
    pub hook_alias: Option<&'static str>,
}

impl ToolUse {
    /// Describes a call of an MCP tool that the agent knows as `name`. The arguments are left out,
    /// because only the tool's server knows what they mean.
    pub fn from_mcp_tool(name: &str, mcp: McpToolName) -> Self {
        Self {
            name: name.to_owned(),
            kind: ToolKind::Mcp,
            mcp: Some(mcp),
            ..Self::default()
        }
    }

    /// Returns the call as if it acted on only one of its other files.
    #[must_use]
    pub fn on_file(&self, file: &ChangedFile) -> Self {
        Self {
            kind: file.kind,
            path: Some(file.path.clone()),
            other_files: Vec::new(),
            ..self.clone()
        }
    }

    /// Returns the call as if it acted only on the file at `path`, if that is one of its other
    /// files.
    pub fn on_other_file_at(&self, path: &str) -> Option<Self> {
        let mut single_calls = self.other_files.iter().map(|file| self.on_file(file));
        single_calls.find(|call| call.matches_path(path))
    }

    /// Returns the command if there is one, and otherwise the path.
    pub fn command_or_path(&self) -> Option<&str> {
        self.command.as_deref().or(self.path.as_deref())
    }

    /// Whether the call reads, writes, edits or deletes a file.
    pub fn is_file_operation(&self) -> bool {
        matches!(
            self.kind,
            ToolKind::Read | ToolKind::Write | ToolKind::Edit | ToolKind::Delete
        )
    }

    /// Whether `candidate` is the call's path, either exactly as the model gave it or as an agent
    /// might have made it absolute. For example, `/work/b.txt` matches a call on `b.txt`. The
    /// working and home directories are not known here, so any directory is accepted for them.
    pub fn matches_path(&self, candidate: &str) -> bool {
        let Some(given_path) = self.path.as_deref() else {
            return false;
        };
        if given_path == candidate {
            return true;
        }

        let without_home = given_path.strip_prefix("~/").unwrap_or(given_path);
        candidate.starts_with('/') && Path::new(candidate).ends_with(normalize_path(without_home))
    }
}

/// Resolves `.` and `..` without consulting the file system. A leading `..` is dropped.
fn normalize_path(path: &str) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            Component::ParentDir => {
                normalized.pop();
            }
            Component::CurDir => {}
            other => normalized.push(other),
        }
    }
    normalized
}

/// How a tool call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CallOutcome {
    Succeeded,
    /// The call ran, and ended in an error or with a non-zero exit code.
    Failed,
    /// The user or a permission rule forbade the call.
    Denied,
    /// The call needed the user's permission, and nobody was there to give it.
    Unanswered,
    /// The agent rejected the call itself, as for an unknown tool or invalid input. It sends no
    /// telemetry about such a call.
    Refused,
    /// The user stopped the call while it was running.
    Interrupted,
    /// No result was reported.
    Unfinished,
}

impl CallOutcome {
    /// Whether the tool is known to have started running.
    pub fn was_executed(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Interrupted)
    }

    /// Whether the call did not run because it lacked permission.
    pub fn was_denied_or_unanswered(self) -> bool {
        matches!(self, Self::Denied | Self::Unanswered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call_on(path: &str) -> ToolUse {
        ToolUse {
            path: Some(path.into()),
            ..ToolUse::default()
        }
    }

    #[test]
    fn a_path_matches_its_absolute_form_and_no_other_path() {
        assert!(call_on("b.txt").matches_path("/work/b.txt"));
        assert!(call_on("~/a/../b").matches_path("/home/b"));
        assert!(call_on("/a/./b").matches_path("/a/b"));

        assert!(!call_on("b.txt").matches_path("/work/ab.txt"));
        assert!(!call_on("/a/b").matches_path("/x/a/b"));
        assert!(!call_on("/a/b").matches_path("b"));
    }
}
