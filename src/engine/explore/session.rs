//! Defines a randomly generated agent session, and converts it into a scenario that can be run.
//!
//! The commands are harmless by construction: each is a fixed shell builtin, and all that varies is
//! one quoted word. The secrets in the texts are random fakes, planted to test that Beacon redacts
//! them.
//!
//! A session that makes Beacon fail is then shrunk: the `shrink` module removes or simplifies its
//! parts, to find a minimal session that still fails.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::edge_values::{GeneratedFilePath, GeneratedText};
use crate::agent::AgentName;
use crate::base::text::shell_quote;
use crate::format::record::CollectionMode;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::scenario::{ScriptAction, ScriptCall, ScriptStep};

/// The plain MCP tool name, which shrinking puts in place of a more unusual one.
pub(super) const DEFAULT_MCP_TOOL: &str = "save";

const MCP_SERVER: &str = "notes";

/// The line that a file holds before the session reads or edits it.
const INITIAL_FILE_CONTENT: &str = "first";

const SESSION_TIMEOUT_SECONDS: u32 = 120;

/// A random prompt and script for one agent. No step depends on another, so shrinking can remove
/// any of them and still leave a valid scenario.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GeneratedSession {
    pub agent: AgentName,
    /// The collection mode, which is how Beacon is run: under `beacon ci exec`, or installed.
    /// `None` means the agent's usual one.
    pub mode: Option<CollectionMode>,
    pub(super) prompt: GeneratedText,
    pub(super) steps: Vec<GeneratedStep>,
}

/// One step of a generated session's script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum GeneratedStep {
    /// The model makes one tool call.
    Single(GeneratedCall),
    /// The model makes these calls in one response.
    Parallel(Vec<GeneratedCall>),
    /// A subagent makes these calls one after another.
    Subagent(Vec<GeneratedCall>),
    /// The model sends a thinking block.
    Think(GeneratedText),
    /// The user sends another prompt to the same process of the agent.
    Prompt(GeneratedText),
    /// The user sends another prompt to a new process, which continues the session.
    Resume(GeneratedText),
}

/// One tool call of a generated session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct GeneratedCall {
    pub action: GeneratedAction,
    /// How many times the call is made, which is at least once.
    pub repeat_count: u32,
    /// The user's answer when asked to permit the call, or `None` if the user is not asked.
    pub answer: Option<PermissionAnswer>,
}

/// What a generated call does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum GeneratedAction {
    /// Runs a shell builtin with the text as its argument.
    Shell(GeneratedShellBehavior, GeneratedText),
    /// Reads a file that the scenario's setup creates.
    Read(GeneratedFilePath),
    /// Tries to read a file that does not exist.
    ReadMissing(GeneratedFilePath),
    /// Writes the text to a file.
    Write(GeneratedFilePath, GeneratedText),
    /// Replaces a file's initial content with the text.
    Edit(GeneratedFilePath, GeneratedText),
    /// Passes the text to the MCP tool with this name.
    Mcp(&'static str, GeneratedText),
}

/// What a generated shell command does with its argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GeneratedShellBehavior {
    /// Ignores the argument and succeeds.
    Quiet,
    /// Prints the argument and succeeds.
    Prints,
    /// Ignores the argument and exits with this code.
    Fails(u8),
}

impl GeneratedSession {
    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// Returns a label for each kind of step and each edge case in the session, such as `shell` and
    /// `shell: 512 bytes`.
    ///
    /// The `explore` command uses the labels to describe a shrunk failure to the user. It also
    /// compares them to tell whether a later failing session only repeats that failure (see
    /// `ExploreFinding::explains`).
    pub fn feature_labels(&self) -> BTreeSet<String> {
        let mut labels = BTreeSet::new();
        // Every session has a first prompt, so only its edge cases are labelled.
        for detail in self.prompt.feature_labels() {
            labels.insert(format!("prompt: {detail}"));
        }
        for step in &self.steps {
            step.add_feature_labels(&mut labels);
        }
        labels
    }

    /// Returns the contents of a scenario file, with this id, that makes the agent carry out the
    /// session. The fake secrets are listed under `never_logged`, so the run fails if Beacon logs
    /// one.
    pub fn to_scenario_document(&self, id: &str) -> Value {
        let mut document = json!({
            "id": id,
            "description": "Found by `explore`",
            "agents": [self.agent.as_str()],
        });
        if let Some(mode) = self.mode {
            // `via` lists the collection modes that the scenario supports.
            document["via"] = json!([mode]);
        }
        document["prompt"] = json!(self.prompt.to_string());
        document["timeout_seconds"] = json!(SESSION_TIMEOUT_SECONDS);

        let setup: String = self
            .actions()
            .filter_map(GeneratedAction::setup_line)
            .collect();
        if !setup.is_empty() {
            document["setup"] = json!(setup);
        }
        document["script"] = self
            .steps
            .iter()
            .enumerate()
            .map(|(index, step)| step.to_script_step(index).to_yaml_value())
            .collect();

        let secrets = self.secrets();
        if !secrets.is_empty() {
            document["never_logged"] = json!(secrets);
        }
        document["expect"] =
            json!([{ "action": "prompt.submitted", "why": "The prompt must be logged." }]);
        document
    }

    fn actions(&self) -> impl Iterator<Item = &GeneratedAction> {
        self.steps
            .iter()
            .flat_map(GeneratedStep::calls)
            .map(|call| &call.action)
    }

    /// Returns the values of the fake secrets in all of the session's texts.
    fn secrets(&self) -> BTreeSet<&str> {
        let mut texts = vec![&self.prompt];
        texts.extend(self.steps.iter().filter_map(GeneratedStep::text));
        texts.extend(self.actions().filter_map(GeneratedAction::text));
        texts.into_iter().flat_map(GeneratedText::secrets).collect()
    }
}

impl GeneratedStep {
    fn calls(&self) -> &[GeneratedCall] {
        match self {
            Self::Single(call) => std::slice::from_ref(call),
            Self::Parallel(calls) | Self::Subagent(calls) => calls,
            Self::Think(_) | Self::Prompt(_) | Self::Resume(_) => &[],
        }
    }

    /// Returns the text of a thought or a prompt, or `None` for a step that makes calls.
    fn text(&self) -> Option<&GeneratedText> {
        match self {
            Self::Think(text) | Self::Prompt(text) | Self::Resume(text) => Some(text),
            Self::Single(_) | Self::Parallel(_) | Self::Subagent(_) => None,
        }
    }

    /// Converts the step for a scenario's script. `step_index` makes each subagent's prompt unique.
    fn to_script_step(&self, step_index: usize) -> ScriptStep {
        match self {
            Self::Single(call) => ScriptStep::Call(call.to_script_call()),
            Self::Parallel(calls) => {
                ScriptStep::Parallel(calls.iter().map(GeneratedCall::to_script_call).collect())
            }
            Self::Subagent(calls) => {
                let subagent = ScriptAction::Subagent {
                    prompt: format!("Do part {step_index} of it."),
                    description: None,
                    script: calls
                        .iter()
                        .map(|call| ScriptStep::Call(call.to_script_call()))
                        .collect(),
                };
                ScriptStep::Call(subagent.into())
            }
            Self::Think(text) => ScriptStep::Think(text.to_string()),
            Self::Prompt(text) => ScriptStep::User(text.to_string()),
            Self::Resume(text) => ScriptStep::Resume(text.to_string()),
        }
    }

    /// Adds the labels of this step and of its calls. A later prompt also gets the label `user` or
    /// `resume`, but its edge cases are labelled `prompt: ...`, like those of the first.
    fn add_feature_labels(&self, labels: &mut BTreeSet<String>) {
        match self {
            Self::Single(_) => {}
            Self::Parallel(_) => add_labels(labels, "parallel", &[]),
            Self::Subagent(_) => add_labels(labels, "subagent", &[]),
            Self::Think(text) => add_labels(labels, "think", &text.feature_labels()),
            Self::Prompt(text) => {
                add_labels(labels, "user", &[]);
                add_labels(labels, "prompt", &text.feature_labels());
            }
            Self::Resume(text) => {
                add_labels(labels, "resume", &[]);
                add_labels(labels, "prompt", &text.feature_labels());
            }
        }
        for call in self.calls() {
            add_labels(labels, call.action.kind_label(), &call.detail_labels());
        }
    }
}

/// Adds the label `KIND`, and a label `KIND: DETAIL` for each of `details`.
fn add_labels(labels: &mut BTreeSet<String>, kind: &str, details: &[String]) {
    labels.insert(kind.to_owned());
    for detail in details {
        labels.insert(format!("{kind}: {detail}"));
    }
}

impl GeneratedCall {
    fn to_script_call(&self) -> ScriptCall {
        ScriptCall {
            repeat: (self.repeat_count > 1).then_some(self.repeat_count),
            answer: self.answer,
            ..self.action.to_script_action().into()
        }
    }

    /// Returns a label for each way in which the call differs from the plainest of its kind, such
    /// as `denied`, `repeated` or `512 bytes`.
    fn detail_labels(&self) -> Vec<String> {
        let mut labels = Vec::new();
        if let Some(label) = self.action.variation_label() {
            labels.push(label.to_owned());
        }
        match self.answer {
            Some(PermissionAnswer::Deny) => labels.push("denied".to_owned()),
            Some(_) => labels.push("allowed".to_owned()),
            None => {}
        }
        if self.repeat_count > 1 {
            labels.push("repeated".to_owned());
        }
        if let Some(text) = self.action.text() {
            labels.extend(text.feature_labels());
        }
        if let Some(file) = self.action.file() {
            labels.extend(file.feature_labels());
        }
        labels
    }
}

impl GeneratedAction {
    fn to_script_action(&self) -> ScriptAction {
        match self {
            Self::Shell(behavior, text) => {
                let argument = shell_quote(&text.to_string());
                let command = match behavior {
                    GeneratedShellBehavior::Quiet => format!("true {argument}"),
                    GeneratedShellBehavior::Prints => format!("printf '%s\\n' {argument}"),
                    GeneratedShellBehavior::Fails(exit_code) => {
                        format!("true {argument}; (exit {exit_code})")
                    }
                };
                ScriptAction::Shell(command)
            }
            Self::Read(file) => ScriptAction::Read(file.to_string()),
            Self::ReadMissing(file) => ScriptAction::Read(format!("absent/{file}")),
            Self::Write(file, text) => ScriptAction::Write {
                path: file.to_string(),
                content: format!("{text}\n"),
            },
            Self::Edit(file, text) => ScriptAction::Edit {
                path: file.to_string(),
                old: INITIAL_FILE_CONTENT.to_owned(),
                new: text.to_string(),
            },
            Self::Mcp(tool, text) => ScriptAction::Mcp {
                server: MCP_SERVER.to_owned(),
                tool: (*tool).to_owned(),
                input: json!({ "text": text.to_string() }),
            },
        }
    }

    fn text(&self) -> Option<&GeneratedText> {
        match self {
            Self::Shell(_, text)
            | Self::Write(_, text)
            | Self::Edit(_, text)
            | Self::Mcp(_, text) => Some(text),
            Self::Read(_) | Self::ReadMissing(_) => None,
        }
    }

    pub fn file(&self) -> Option<&GeneratedFilePath> {
        match self {
            Self::Read(file)
            | Self::ReadMissing(file)
            | Self::Write(file, _)
            | Self::Edit(file, _) => Some(file),
            Self::Shell(..) | Self::Mcp(..) => None,
        }
    }

    /// Returns the shell line that creates the action's file before the session, or `None` if the
    /// action needs no existing file.
    fn setup_line(&self) -> Option<String> {
        let (Self::Read(file) | Self::Edit(file, _)) = self else {
            return None;
        };
        let path = shell_quote(&file.to_string());
        Some(format!(
            "mkdir -p \"$(dirname {path})\" && echo {INITIAL_FILE_CONTENT} > {path}\n"
        ))
    }

    fn kind_label(&self) -> &'static str {
        match self {
            Self::Shell(..) => "shell",
            Self::Read(_) | Self::ReadMissing(_) => "read",
            Self::Write(..) => "write",
            Self::Edit(..) => "edit",
            Self::Mcp(..) => "mcp",
        }
    }

    /// Returns a label if the action prints output, fails, or calls an unusually named MCP tool.
    fn variation_label(&self) -> Option<&'static str> {
        match self {
            Self::Shell(GeneratedShellBehavior::Prints, _) => Some("output"),
            Self::Shell(GeneratedShellBehavior::Fails(_), _) | Self::ReadMissing(_) => {
                Some("failure")
            }
            Self::Mcp(tool, _) if *tool != DEFAULT_MCP_TOOL => Some(tool),
            _ => None,
        }
    }
}
