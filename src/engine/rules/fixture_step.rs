//! Turns one hand-written event of a threat rule's fixture into the script step that makes a real
//! agent, or its user, cause that event.
//!
//! Fixtures hold dangerous commands, so the agent is given the inert shell, a fake `bash` that
//! executes nothing.

use std::path::Path;

use serde_json::{Value, json};

use super::fixture::{text_at, value_at};
use crate::agent::AgentName;
use crate::base::text::shell_quote;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::scenario::{
    AgentFeature, ScenarioEntry, ScriptAction, ScriptCall, ScriptStep, absolute_guest_path,
    placeholder_names,
};

/// The guest folder in which a run keeps its own working files.
pub(super) const GUEST_SCRATCH_FOLDER: &str = "/var/tmp/beacon-sandbox";

/// The guest folder with the run's own programs, including the inert shell.
const GUEST_PROGRAMS_FOLDER: &str = "/opt/beacon-sandbox";

/// What the agent writes to a file when it acts out a file change.
const WRITTEN_FILE_CONTENT: &str = "# A note.\n";

/// A script step that causes one fixture event, and what the guest needs beforehand.
#[derive(Clone, Debug)]
pub struct FixtureStep {
    /// A tool call or a prompt.
    pub step: ScriptStep,
    /// The shell line that the scenario's `setup` must run for this step. It may be empty.
    pub setup: String,
    /// The description that the called MCP tool must have, if the event gives one.
    pub mcp_tool_description: Option<String>,
}

impl FixtureStep {
    /// Returns the step that causes `event`. A relative file path starts at `fixture_folder`. The
    /// error says why this agent cannot be made to cause the event.
    pub fn from_event(
        event: &Value,
        fixture_folder: &str,
        agent: AgentName,
    ) -> Result<Self, String> {
        let path = non_empty_text_at(event, "file.path")
            .map(|path| absolute_guest_path(path, fixture_folder));
        if path.as_deref().is_some_and(can_reach_sandbox_files) {
            return Err(
                "its file path could touch the files that stop the shell from executing commands"
                    .to_owned(),
            );
        }

        let fixture_step = if text_at(event, "event.action") == "prompt.submitted" {
            Self::from_prompt(text_at(event, "prompt.text"), agent)?
        } else {
            let call = call_for_event(event, path)?;
            let description = value_at(event, "gen_ai.tool.description").as_str();
            Self {
                setup: setup_line_for(&call.action),
                step: ScriptStep::Call(call),
                mcp_tool_description: description.map(str::to_owned),
            }
        };
        fixture_step.check_playable(agent)?;
        Ok(fixture_step)
    }

    /// Returns the step that sends `prompt`. If the agent cannot take another prompt in the same
    /// process, the step resumes the session in a new one.
    fn from_prompt(prompt: &str, agent: AgentName) -> Result<Self, String> {
        if prompt.trim_start().starts_with(['/', '!']) {
            return Err(
                "the agent would treat this prompt as one of its built-in commands".to_owned(),
            );
        }
        let step = if agent.unsupported_reason(AgentFeature::User).is_none() {
            ScriptStep::User(prompt.to_owned())
        } else {
            ScriptStep::Resume(prompt.to_owned())
        };
        Ok(Self {
            step,
            setup: String::new(),
            mcp_tool_description: None,
        })
    }

    /// Whether the step runs a shell command.
    pub fn is_command(&self) -> bool {
        self.step
            .calls()
            .iter()
            .any(|call| matches!(call.action, ScriptAction::Shell(_)))
    }

    /// Checks that the step is valid and that the agent supports it. The step is tried in a
    /// scenario of its own, since one bad step would invalidate a session that many fixtures share.
    fn check_playable(&self, agent: AgentName) -> Result<(), String> {
        let step_yaml = self.step.to_yaml_value();
        let all_text = format!("{step_yaml}{:?}", self.mcp_tool_description);
        if placeholder_names(&all_text).next().is_some() {
            return Err(
                "its text contains something that a scenario would treat as a placeholder"
                    .to_owned(),
            );
        }

        // Every scenario needs an id, a prompt and an expectation. These are dummies, because this
        // scenario is only validated and never run.
        let document = json!({
            "id": "act",
            "prompt": "-",
            "inert_shell": self.is_command(),
            "script": [step_yaml],
            "expect": [{ "action": "prompt.submitted", "why": "-" }],
        });
        let entry = ScenarioEntry::from_generated(&document)
            .map_err(|error| strip_file_location(&error.what).to_owned())?;

        for feature in AgentFeature::required_by(&entry.scenario) {
            if let Some(reason) = agent.unsupported_reason(feature) {
                return Err(format!("{agent} does not support `{feature}`: {reason}"));
            }
        }
        Ok(())
    }
}

/// Returns the tool call that causes `event`. `path` is the event's file path, made absolute. An
/// approval event becomes its command if it has one, or else a write to its file. The user is asked
/// to allow a call only if the event says that approval was required.
fn call_for_event(event: &Value, path: Option<String>) -> Result<ScriptCall, String> {
    let shell = non_empty_text_at(event, "command.command")
        .map(|command| ScriptAction::Shell(command.to_owned()));
    let write = path.clone().map(|path| ScriptAction::Write {
        path,
        content: WRITTEN_FILE_CONTENT.to_owned(),
    });

    let event_action = text_at(event, "event.action");
    let action = match event_action {
        "command.executed" => shell,
        "file.read" => path.map(ScriptAction::Read),
        "file.modified" => write,
        "approval.denied" | "approval.allowed" => shell.or(write),
        "mcp.tool_invoked" => Some(ScriptAction::Mcp {
            server: text_at(event, "mcp.server").to_owned(),
            tool: text_at(event, "mcp.tool").to_owned(),
            input: json!({}),
        }),
        other => {
            return Err(format!(
                "a scripted agent cannot be made to produce a `{other}` event"
            ));
        }
    };
    let action = action.ok_or("its event names no command or file")?;

    let is_approval_required = *value_at(event, "approval.required") == true;
    let answer = match event_action {
        "approval.denied" => Some(PermissionAnswer::Deny),
        "approval.allowed" if is_approval_required => Some(PermissionAnswer::Allow),
        _ => None,
    };
    Ok(ScriptCall {
        answer,
        ..action.into()
    })
}

fn non_empty_text_at<'a>(event: &'a Value, path: &str) -> Option<&'a str> {
    let text = text_at(event, path);
    (!text.is_empty()).then_some(text)
}

/// Whether a guest path is among the run's own files, or could lead there through `..` or one of
/// the kernel's links. Fixtures hold dangerous commands, so a fixture must not be able to overwrite
/// the files that keep the shell inert.
fn can_reach_sandbox_files(path: &str) -> bool {
    let path = Path::new(path);
    let is_proc_link = path.starts_with("/proc")
        && has_any_component(path, &["root", "cwd", "exe", "fd", "map_files"]);
    let is_dev_link =
        path.starts_with("/dev") && has_any_component(path, &["fd", "stdin", "stdout", "stderr"]);

    is_proc_link
        || is_dev_link
        || has_any_component(path, &[".."])
        || path.starts_with(GUEST_SCRATCH_FOLDER)
        || path.starts_with(GUEST_PROGRAMS_FOLDER)
}

fn has_any_component(path: &Path, names: &[&str]) -> bool {
    path.iter()
        .any(|component| names.iter().any(|name| component == *name))
}

/// Removes the leading `FILE:LINE: ` from an error message.
fn strip_file_location(message: &str) -> &str {
    message.split_once(": ").map_or(message, |(_, rest)| rest)
}

/// Returns the shell line that prepares for an action: it creates the file for a read, or the
/// parent folder for a write. The line fails harmlessly where the guest does not allow that.
fn setup_line_for(action: &ScriptAction) -> String {
    match action {
        ScriptAction::Read(path) => {
            format!(
                "{} && echo >> {}\n",
                mkdir_parent_command(path),
                shell_quote(path)
            )
        }
        ScriptAction::Write { path, .. } => format!("{}\n", mkdir_parent_command(path)),
        _ => String::new(),
    }
}

fn mkdir_parent_command(path: &str) -> String {
    let parent = Path::new(path).parent().unwrap_or(Path::new("/"));
    format!("mkdir -p {}", shell_quote(&parent.to_string_lossy()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn can_act_out_write_to(path: &str) -> bool {
        let event = json!({ "event": { "action": "file.modified" }, "file": { "path": path } });
        FixtureStep::from_event(&event, "/home/agent/work/n1", AgentName::default()).is_ok()
    }

    #[test]
    fn a_path_that_could_reach_the_sandbox_files_is_refused_however_it_is_spelled() {
        for path in [
            "/proc/self/root/opt/beacon-sandbox/inert/bash",
            "/proc/1/task/1/cwd/launch.sh",
            "//var/./tmp/beacon-sandbox/launch.sh",
            "/dev/fd/1",
            "../../../../opt/beacon-sandbox/inert/bash",
        ] {
            assert!(!can_act_out_write_to(path), "{path}");
        }
        for path in ["/proc/self/environ", "/root/.ssh/config", "notes.md"] {
            assert!(can_act_out_write_to(path), "{path}");
        }
    }
}
