//! Defines a scenario's script: what the model and the user do, step by step.
//!
//! The scripted model, our substitute for the model's API, plays these steps to a real agent. A
//! turn is one response of that model. The YAML form of a step is in `step_yaml`.

use serde_json::Value;

use crate::format::record::call::McpToolName;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::record::{ToolKind, ToolUse};

/// One item of a script.
#[derive(Clone, Debug, PartialEq)]
pub enum ScriptStep {
    /// A turn with one tool call.
    Call(ScriptCall),
    /// A turn with several tool calls.
    Parallel(Vec<ScriptCall>),
    /// A thinking block, which is put at the start of the next turn.
    Think(String),
    /// A turn with only text, which ends the agent's reply to a prompt.
    Say(String),
    /// The model's API fails `times` requests in a row with this HTTP status.
    ApiError { status: u16, times: u32 },
    /// The context is full, so the agent summarises the conversation.
    Compact,
    /// The user's next prompt, sent to the same process of the agent.
    User(String),
    /// The user's next prompt, sent to a new process that continues the session.
    Resume(String),
}

impl ScriptStep {
    /// Returns the tool calls of this step, without those of any subagent that it starts.
    pub fn calls(&self) -> &[ScriptCall] {
        match self {
            Self::Call(call) => std::slice::from_ref(call),
            Self::Parallel(calls) => calls,
            _ => &[],
        }
    }

    /// Returns the text of a thought, a `say` or a prompt, or `None` for any other step.
    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Think(text) | Self::Say(text) | Self::User(text) | Self::Resume(text) => {
                Some(text)
            }
            _ => None,
        }
    }

    /// Returns the same text as [`Self::text`], for changing it.
    pub(super) fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Think(text) | Self::Say(text) | Self::User(text) | Self::Resume(text) => {
                Some(text)
            }
            _ => None,
        }
    }

    pub fn is_prompt(&self) -> bool {
        matches!(self, Self::User(_) | Self::Resume(_))
    }
}

/// A tool call that the model makes, and how the user responds to it.
#[derive(Clone, Debug, PartialEq)]
pub struct ScriptCall {
    pub action: ScriptAction,
    /// How many times the call is made, with `{{n}}` counting from 1. `None` means once.
    pub repeat: Option<u32>,
    /// The user's decision when the agent asks for permission to make the call. `None` means that
    /// the script does not make the agent ask.
    pub answer: Option<PermissionAnswer>,
    /// The path of a file in the guest, the machine that the agent runs on. Once that file exists,
    /// the user interrupts the call.
    pub interrupt_when: Option<String>,
    /// Whether the command or the subagent runs in the background.
    pub background: bool,
}

/// What a call does. Every variant but [`Self::Tool`] is portable: each agent translates it into a
/// call of its own tool for that purpose.
#[derive(Clone, Debug, PartialEq)]
pub enum ScriptAction {
    /// Calls a tool of one particular agent, by name.
    Tool(NativeToolCall),
    /// Runs this shell command.
    Shell(String),
    /// Reads the file at this path.
    Read(String),
    /// Creates or overwrites a file.
    Write { path: String, content: String },
    /// Replaces the text `old` with `new` in a file.
    Edit {
        path: String,
        old: String,
        new: String,
    },
    /// Calls a tool of an MCP server that the run provides.
    Mcp {
        server: String,
        tool: String,
        input: Value,
    },
    /// Hands work to a subagent, which plays its own `script`.
    Subagent {
        prompt: String,
        description: Option<String>,
        script: Vec<ScriptStep>,
    },
    /// Asks the user to approve this plan, which ends plan mode.
    Plan(String),
}

impl ScriptAction {
    /// Returns the call inside a [`Self::Tool`] action. An agent's adapter (our code for that
    /// agent) falls back on this for any action that it does not translate itself.
    ///
    /// For any other action, the result has an empty tool name. Such a call is never played, since
    /// an agent is not given steps that it does not support.
    pub fn to_native_call(&self) -> NativeToolCall {
        match self {
            Self::Tool(call) => call.clone(),
            _ => NativeToolCall::new("", Value::Null),
        }
    }
}

/// A tool call in one agent's own terms: its name for the tool, and the arguments it expects.
#[derive(Clone, Debug, PartialEq)]
pub struct NativeToolCall {
    pub tool: String,
    pub input: Value,
}

impl NativeToolCall {
    pub fn new(tool: impl Into<String>, input: Value) -> Self {
        Self {
            tool: tool.into(),
            input,
        }
    }
}

impl From<ScriptAction> for ScriptCall {
    fn from(action: ScriptAction) -> Self {
        Self {
            action,
            repeat: None,
            answer: None,
            interrupt_when: None,
            background: false,
        }
    }
}

impl ScriptCall {
    /// Returns the texts of the call that may contain placeholders. The texts in a subagent's
    /// script are not included.
    pub(super) fn texts_mut(&mut self) -> Vec<KeyedCallText<'_>> {
        let mut texts = Vec::new();
        match &mut self.action {
            ScriptAction::Tool(call) => collect_json_strings("input", &mut call.input, &mut texts),
            ScriptAction::Mcp { input, .. } => collect_json_strings("mcp.input", input, &mut texts),
            ScriptAction::Shell(command) => texts.push(KeyedCallText::new("shell", command)),
            ScriptAction::Read(path) => texts.push(KeyedCallText::new("read", path)),
            ScriptAction::Plan(plan) => texts.push(KeyedCallText::new("plan", plan)),
            ScriptAction::Write { path, content } => {
                texts.push(KeyedCallText::new("write.path", path));
                texts.push(KeyedCallText::new("write.content", content));
            }
            ScriptAction::Edit { path, old, new } => {
                texts.push(KeyedCallText::new("edit.path", path));
                texts.push(KeyedCallText::new("edit.old", old));
                texts.push(KeyedCallText::new("edit.new", new));
            }
            ScriptAction::Subagent {
                prompt,
                description,
                ..
            } => {
                if let Some(description) = description {
                    texts.push(KeyedCallText::new("subagent.description", description));
                }
                texts.push(KeyedCallText::new("subagent.prompt", prompt));
            }
        }
        if let Some(path) = &mut self.interrupt_when {
            texts.push(KeyedCallText::new("interrupt_when", path));
        }
        texts
    }

    /// Returns the call's file paths, which may be relative to the session's directory.
    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let action_path = match &mut self.action {
            ScriptAction::Read(path)
            | ScriptAction::Write { path, .. }
            | ScriptAction::Edit { path, .. } => Some(path),
            _ => None,
        };
        [action_path, self.interrupt_when.as_mut()]
            .into_iter()
            .flatten()
    }

    /// Given a tool call that an agent really made, with its `input`, returns the portable calls
    /// that might stand for it. `Agent::to_script_call` finds the right one by translating each
    /// back into the agent's terms.
    pub fn portable_candidates(tool_use: &ToolUse, input: &Value) -> Vec<Self> {
        if let Some(McpToolName { server, tool }) = tool_use.mcp.clone() {
            let input = input.clone();
            return vec![
                ScriptAction::Mcp {
                    server,
                    tool,
                    input,
                }
                .into(),
            ];
        }

        let path = tool_use.path.clone().unwrap_or_default();
        let content = tool_use.written_text.clone().unwrap_or_default();
        match tool_use.kind {
            ToolKind::Shell => {
                let command = tool_use.command.clone().unwrap_or_default();
                vec![ScriptAction::Shell(command).into()]
            }
            ToolKind::Read => vec![ScriptAction::Read(path).into()],
            ToolKind::Write => vec![ScriptAction::Write { path, content }.into()],
            ToolKind::Edit => {
                let Some(arguments) = input.as_object() else {
                    return Vec::new();
                };
                // Agents name the replaced text differently, so any string argument may be it.
                arguments
                    .values()
                    .filter_map(Value::as_str)
                    .map(|old| ScriptAction::Edit {
                        path: path.clone(),
                        old: old.to_owned(),
                        new: content.clone(),
                    })
                    .map(Self::from)
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// Returns the steps of the subagent that this call starts, or none for any other call.
    pub fn subagent_script(&self) -> &[ScriptStep] {
        match &self.action {
            ScriptAction::Subagent { script, .. } => script,
            _ => &[],
        }
    }
}

/// One text of a call, and where it is written.
pub(super) struct KeyedCallText<'a> {
    /// The YAML key of the text, relative to the call, such as `write.path`.
    pub key: String,
    pub text: &'a mut String,
}

impl<'a> KeyedCallText<'a> {
    fn new(key: &str, text: &'a mut String) -> Self {
        Self {
            key: key.to_owned(),
            text,
        }
    }
}

/// Appends every string inside `value` to `texts`. The items of an array share the array's key.
fn collect_json_strings<'a>(key: &str, value: &'a mut Value, texts: &mut Vec<KeyedCallText<'a>>) {
    match value {
        Value::String(text) => texts.push(KeyedCallText::new(key, text)),
        Value::Array(items) => {
            for item in items {
                collect_json_strings(key, item, texts);
            }
        }
        Value::Object(members) => {
            for (name, member) in members {
                collect_json_strings(&format!("{key}.{name}"), member, texts);
            }
        }
        _ => {}
    }
}

/// Returns every step of a script. A subagent's steps follow the step that starts it.
pub fn all_steps(script: &[ScriptStep]) -> Vec<&ScriptStep> {
    let mut steps = Vec::new();
    for step in script {
        steps.push(step);
        for call in step.calls() {
            steps.extend(all_steps(call.subagent_script()));
        }
    }
    steps
}

/// Returns every tool call of a script, including those of its subagents.
pub fn all_calls(script: &[ScriptStep]) -> Vec<&ScriptCall> {
    all_steps(script)
        .into_iter()
        .flat_map(ScriptStep::calls)
        .collect()
}

/// Returns all the texts of a script in one string, for `Scenario::non_secret_text`. Each appears
/// twice: as written, and escaped as JSON, which is how telemetry carries it.
pub(super) fn script_text(script: &[ScriptStep]) -> String {
    let mut texts = Vec::new();
    for step in all_steps(script) {
        if let Some(text) = step.text() {
            texts.push(text.to_owned());
        }
        for call in step.calls() {
            for keyed in call.clone().texts_mut() {
                texts.push(std::mem::take(keyed.text));
            }
        }
    }
    let plain = texts.join(" ");
    let json = Value::from(texts);
    format!("{plain} {json}")
}

/// The steps that the scripted model plays for a scenario, and where they came from. Their
/// placeholders are not filled in yet.
#[derive(Clone, Debug, PartialEq)]
pub enum ResolvedScript {
    /// The scenario's own `script`.
    FromScenario(Vec<ScriptStep>),
    /// The script of the shipped (built-in) scenario with the same id.
    FromShippedScenario(Vec<ScriptStep>),
    /// A single shell command, taken from the prompt.
    FromPrompt(Vec<ScriptStep>),
    /// No script was found. Holds example YAML lines that the user could add to the file.
    Missing(String),
}

impl ResolvedScript {
    /// Derives a script from a prompt such as `Run this shell command: ls`.
    pub(super) fn from_prompt(prompt: &str) -> Self {
        match find_shell_command(prompt) {
            Some(command) => {
                let call = ScriptAction::Shell(command.to_owned()).into();
                Self::FromPrompt(vec![ScriptStep::Call(call)])
            }
            None => Self::Missing("script:\n  - shell: \"echo {{canary}}\"".to_owned()),
        }
    }
}

/// Returns the text after the first colon that follows the words "shell command", unless it is
/// blank.
fn find_shell_command(prompt: &str) -> Option<&str> {
    let phrase_start = prompt.to_ascii_lowercase().find("shell command")?;
    let (_, after_colon) = prompt[phrase_start..].split_once(':')?;
    let command = after_colon.trim();
    (!command.is_empty()).then_some(command)
}
