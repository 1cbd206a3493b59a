//! A tool call, as both the agent's output and its telemetry tell of it.

use std::path::{Component, Path, PathBuf};

/// What a tool does, whatever an agent calls it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ToolKind {
    Shell,
    Read,
    Write,
    Edit,
    Delete,
    /// Looks through files by name or content.
    Search,
    Mcp,
    Fetch,
    Subagent,
    #[default]
    Other,
}

/// A tool of an MCP server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct McpToolName {
    pub server: String,
    pub tool: String,
}

impl McpToolName {
    /// From a name in which `separator` first stands between the two.
    pub fn split(name: &str, separator: &str) -> Option<Self> {
        name.split_once(separator).map(|(server, tool)| Self {
            server: server.to_owned(),
            tool: tool.to_owned(),
        })
    }
}

/// A tool, and what it was used on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolUse {
    /// The agent's own name for it.
    pub name: String,
    pub kind: ToolKind,
    pub command: Option<String>,
    pub path: Option<String>,
    pub mcp: Option<McpToolName>,
    /// The type of subagent that it starts.
    pub subagent_type: Option<String>,
    /// The text that it puts in a file.
    pub written_text: Option<String>,
    /// Another name under which the agent may show this call to hooks.
    pub hook_alias: Option<&'static str>,
}

impl ToolUse {
    /// Its command or its path.
    pub fn command_or_path(&self) -> Option<&str> {
        self.command.as_deref().or(self.path.as_deref())
    }

    pub fn is_file_operation(&self) -> bool {
        matches!(
            self.kind,
            ToolKind::Read | ToolKind::Write | ToolKind::Edit | ToolKind::Delete
        )
    }

    /// Whether `resolved` is the path as it was given, or as an agent makes it absolute.
    pub fn matches_path(&self, resolved: &str) -> bool {
        self.path.as_deref().is_some_and(|given| {
            let plain = without_dots(given.strip_prefix("~/").unwrap_or(given));
            given == resolved || (resolved.starts_with('/') && Path::new(resolved).ends_with(plain))
        })
    }
}

/// Resolves `.` and `..` by the text alone. A `..` at the start is dropped.
fn without_dots(path: &str) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            Component::CurDir => {}
            other => plain.push(other),
        }
    }
    plain
}

/// How a call ended.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CallOutcome {
    Succeeded,
    Failed,
    Denied,
    /// It needed a person's consent, and nobody was there to give it.
    Unanswered,
    /// The agent turned it down itself, as for an unknown tool or invalid input, so nothing is sent.
    Refused,
    /// The user stopped it while it ran.
    Interrupted,
    Unfinished,
}

impl CallOutcome {
    pub fn was_executed(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Interrupted)
    }

    pub fn was_denied_or_unanswered(self) -> bool {
        matches!(self, Self::Denied | Self::Unanswered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_be_made_absolute_and_nothing_else() {
        let resolves = |given: &str, to| {
            ToolUse {
                path: Some(given.into()),
                ..ToolUse::default()
            }
            .matches_path(to)
        };
        assert!(
            resolves("b.txt", "/work/b.txt")
                && resolves("~/a/../b", "/home/b")
                && resolves("/a/./b", "/a/b")
        );
        assert!(
            !resolves("b.txt", "/work/ab.txt")
                && !resolves("/a/b", "/x/a/b")
                && !resolves("/a/b", "b")
        );
    }
}
