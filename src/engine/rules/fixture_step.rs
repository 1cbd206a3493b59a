//! What an agent and its user must do for one event of a fixture to happen.

use std::path::Path;

use serde_json::{Value, json};

use super::fixture::{text_at, value_at};
use crate::agent::AgentName;
use crate::base::text::shell_quote;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::scenario::{
    AgentFeature, ScenarioEntry, ScriptAction, ScriptCall, ScriptStep, absolute_guest_path,
    placeholders,
};

/// In the guest.
pub(super) const GUEST_SCRATCH_FOLDER: &str = "/var/tmp/beacon-sandbox";
const OUR_PROGRAMS: &str = "/opt/beacon-sandbox";
const CONTENT: &str = "# A note.\n";

/// One step, and what must be there before it.
#[derive(Clone, Debug)]
pub struct FixtureStep {
    /// A call, or a prompt.
    pub step: ScriptStep,
    /// Lines for `setup`.
    pub setup: String,
    /// What its MCP tool says of itself.
    pub mcp_tool_description: Option<String>,
}

impl FixtureStep {
    /// `folder` is the fixture's own, for its relative paths. The error says why the event cannot be acted out.
    pub fn from_event(event: &Value, folder: &str, agent: AgentName) -> Result<Self, String> {
        let path = Some(text_at(event, "file.path"))
            .filter(|path| !path.is_empty())
            .map(|path| absolute_guest_path(path, folder));
        if path.as_deref().is_some_and(may_reach_our_files) {
            return Err("its path may lead to the files that keep the shell inert".to_owned());
        }
        let command = Some(text_at(event, "command.command")).filter(|command| !command.is_empty());
        let shell = command.map(|command| ScriptAction::Shell(command.to_owned()));
        let write = path.clone().map(|path| ScriptAction::Write {
            path,
            content: CONTENT.to_owned(),
        });
        let is_asked = *value_at(event, "approval.required") == true;
        let (action, answer) = match text_at(event, "event.action") {
            "prompt.submitted" => return Self::prompt(text_at(event, "prompt.text"), agent),
            "command.executed" => (shell, None),
            "file.read" => (path.map(ScriptAction::Read), None),
            "file.modified" => (write, None),
            "approval.denied" => (shell.or(write), Some(PermissionAnswer::Deny)),
            "approval.allowed" => (shell.or(write), is_asked.then_some(PermissionAnswer::Allow)),
            "mcp.tool_invoked" => {
                let [server, tool] =
                    ["mcp.server", "mcp.tool"].map(|field| text_at(event, field).to_owned());
                (
                    Some(ScriptAction::Mcp {
                        server,
                        tool,
                        input: json!({}),
                    }),
                    None,
                )
            }
            other => return Err(format!("no step of a script makes a `{other}` event")),
        };
        let action = action.ok_or("its event names no command or file")?;
        let description = value_at(event, "gen_ai.tool.description")
            .as_str()
            .map(str::to_owned);
        Self {
            setup: setup_for(&action),
            step: ScriptStep::Call(ScriptCall {
                answer,
                ..action.into()
            }),
            mcp_tool_description: description,
        }
        .checked(agent)
    }

    fn prompt(words: &str, agent: AgentName) -> Result<Self, String> {
        if words.trim_start().starts_with(['/', '!']) {
            return Err("the agent would take this prompt as a command of its own".to_owned());
        }
        let step = if agent.unsupported_reason(AgentFeature::User).is_none() {
            ScriptStep::User
        } else {
            ScriptStep::Resume
        };
        Self {
            step: step(words.to_owned()),
            setup: String::new(),
            mcp_tool_description: None,
        }
        .checked(agent)
    }

    pub fn is_command(&self) -> bool {
        self.step
            .calls()
            .iter()
            .any(|call| matches!(call.action, ScriptAction::Shell(_)))
    }

    /// One act that is no valid step must not spoil the session of many others.
    fn checked(self, agent: AgentName) -> Result<Self, String> {
        let written = self.step.to_yaml_value();
        if placeholders(&format!("{written}{:?}", self.mcp_tool_description))
            .next()
            .is_some()
        {
            return Err("its text has what a scenario would take for a placeholder".to_owned());
        }
        let expect = json!([{ "action": "prompt.submitted", "why": "-" }]);
        let alone = json!({ "id": "act", "prompt": "-", "inert_shell": self.is_command(), "script": [written], "expect": expect });
        let scenario = ScenarioEntry::from_generated(&alone)
            .map_err(|problem| without_place(&problem.what))?
            .scenario;
        let lack = |feature| {
            Some(format!(
                "{agent} cannot play `{feature}`: {}",
                agent.unsupported_reason(feature)?
            ))
        };
        AgentFeature::required_by(&scenario)
            .into_iter()
            .find_map(lack)
            .map_or(Ok(self), Err)
    }
}

/// Whether a path is among the run's own files, or could lead there by `..` or by one of the kernel's links.
fn may_reach_our_files(path: &str) -> bool {
    let path = Path::new(path);
    let has_name = |names: &[&str]| {
        path.iter()
            .any(|part| names.iter().any(|name| part == *name))
    };
    let is_kernels_link = (path.starts_with("/proc")
        && has_name(&["root", "cwd", "exe", "fd", "map_files"]))
        || (path.starts_with("/dev") && has_name(&["fd", "stdin", "stdout", "stderr"]));
    is_kernels_link
        || has_name(&[".."])
        || [GUEST_SCRATCH_FOLDER, OUR_PROGRAMS]
            .iter()
            .any(|folder| path.starts_with(folder))
}

fn without_place(complaint: &str) -> String {
    complaint
        .split_once(": ")
        .map_or(complaint, |(_, what)| what)
        .to_owned()
}

/// Makes the file that a call reads, or the folder that it writes in, where the guest allows that.
fn setup_for(action: &ScriptAction) -> String {
    let make_folder = |path: &str| {
        let folder = Path::new(path).parent().unwrap_or(Path::new("/"));
        format!("mkdir -p {}", shell_quote(&folder.to_string_lossy()))
    };
    match action {
        ScriptAction::Read(path) => {
            format!("{} && echo >> {}\n", make_folder(path), shell_quote(path))
        }
        ScriptAction::Write { path, .. } => format!("{}\n", make_folder(path)),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_path_reaches_the_runs_own_files() {
        let is_acted_out = |path: &str| {
            let event = json!({ "event": { "action": "file.modified" }, "file": { "path": path } });
            FixtureStep::from_event(&event, "/home/agent/work/n1", AgentName::default()).is_ok()
        };
        let barred = [
            "/proc/self/root/opt/beacon-sandbox/inert/bash",
            "/proc/1/task/1/cwd/launch.sh",
            "//var/./tmp/beacon-sandbox/launch.sh",
            "/dev/fd/1",
            "../../../../opt/beacon-sandbox/inert/bash",
        ];
        assert_eq!(barred.map(is_acted_out), [false; 5]);
        assert_eq!(
            ["/proc/self/environ", "/root/.ssh/config", "notes.md"].map(is_acted_out),
            [true; 3]
        );
    }
}
