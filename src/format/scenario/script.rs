//! The `script` key: what the model and the user do, step by step.

use serde_json::Value;

use crate::format::record::call::McpToolName;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::record::{ToolKind, ToolUse};

/// One item of a script.
#[derive(Clone, Debug, PartialEq)]
pub enum ScriptStep {
    /// A turn with one call.
    Call(ScriptCall),
    /// A turn with several.
    Parallel(Vec<ScriptCall>),
    /// A thinking block, which opens the next turn.
    Think(String),
    /// A turn in words, which ends the answer to a prompt.
    Say(String),
    /// The model's API fails with this status, so many times.
    ApiError { status: u16, times: u32 },
    /// The context is full, so the agent summarises the conversation.
    Compact,
    /// The next prompt, in the same process.
    User(String),
    /// The next prompt, in a new process that continues the session.
    Resume(String),
}

/// A call that the model makes, and what the user does about it.
#[derive(Clone, Debug, PartialEq)]
pub struct ScriptCall {
    pub action: ScriptAction,
    /// Make it this many times, with `{{n}}` counting from 1.
    pub repeat: Option<u32>,
    /// The user is asked, and says this.
    pub answer: Option<PermissionAnswer>,
    /// The user interrupts it once this file exists.
    pub interrupt_when: Option<String>,
    pub background: bool,
}

/// What a call does. All but [`Self::Tool`] are portable: each agent uses its own tool for them.
#[derive(Clone, Debug, PartialEq)]
pub enum ScriptAction {
    Tool(NativeToolCall),
    Shell(String),
    Read(String),
    Write {
        path: String,
        content: String,
    },
    Edit {
        path: String,
        old: String,
        new: String,
    },
    Mcp {
        server: String,
        tool: String,
        input: Value,
    },
    Subagent {
        prompt: String,
        description: Option<String>,
        script: Vec<ScriptStep>,
    },
    /// Ends plan mode by putting this plan to the user.
    Plan(String),
}

/// A call of one of an agent's own tools.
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

impl ScriptAction {
    /// A `tool:` step's own call. A step that the agent cannot play, and so is never given, names no tool.
    pub fn to_native_call(&self) -> NativeToolCall {
        if let Self::Tool(own) = self {
            own.clone()
        } else {
            NativeToolCall::new("", Value::Null)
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

/// Some texts of a step, each with its key under that step.
pub(super) type KeyedTextsMut<'a> = Vec<(String, &'a mut String)>;

fn texts_in<'a>(key: &str, value: &'a mut Value) -> KeyedTextsMut<'a> {
    match value {
        Value::String(text) => vec![(key.to_owned(), text)],
        Value::Array(items) => items
            .iter_mut()
            .flat_map(|item| texts_in(key, item))
            .collect(),
        Value::Object(members) => members
            .iter_mut()
            .flat_map(|(name, member)| texts_in(&format!("{key}.{name}"), member))
            .collect(),
        _ => Vec::new(),
    }
}

impl ScriptCall {
    /// Those that may hold placeholders. A subagent's script is not among them.
    pub(super) fn texts_mut(&mut self) -> KeyedTextsMut<'_> {
        let keyed = |key: &str, text| (key.to_owned(), text);
        let mut texts = match &mut self.action {
            ScriptAction::Tool(call) => texts_in("input", &mut call.input),
            ScriptAction::Mcp { input, .. } => texts_in("mcp.input", input),
            ScriptAction::Shell(command) => vec![keyed("shell", command)],
            ScriptAction::Read(path) => vec![keyed("read", path)],
            ScriptAction::Plan(plan) => vec![keyed("plan", plan)],
            ScriptAction::Write { path, content } => {
                vec![keyed("write.path", path), keyed("write.content", content)]
            }
            ScriptAction::Edit { path, old, new } => {
                vec![
                    keyed("edit.path", path),
                    keyed("edit.old", old),
                    keyed("edit.new", new),
                ]
            }
            ScriptAction::Subagent {
                prompt,
                description,
                ..
            } => {
                let description = description
                    .iter_mut()
                    .map(|text| keyed("subagent.description", text));
                description
                    .chain([keyed("subagent.prompt", prompt)])
                    .collect()
            }
        };
        texts.extend(
            self.interrupt_when
                .iter_mut()
                .map(|path| keyed("interrupt_when", path)),
        );
        texts
    }

    /// The paths that may be relative to the session's directory.
    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let own = match &mut self.action {
            ScriptAction::Read(path)
            | ScriptAction::Write { path, .. }
            | ScriptAction::Edit { path, .. } => Some(path),
            _ => None,
        };
        own.into_iter().chain(&mut self.interrupt_when)
    }

    /// The portable steps that may have made a call of this tool.
    pub fn portable_candidates(tool: &ToolUse, input: &Value) -> Vec<Self> {
        let text = |text: &Option<String>| text.clone().unwrap_or_default();
        let (path, written) = (text(&tool.path), text(&tool.written_text));
        let actions = match (tool.kind, tool.mcp.clone()) {
            (_, Some(McpToolName { server, tool })) => vec![ScriptAction::Mcp {
                server,
                tool,
                input: input.clone(),
            }],
            (ToolKind::Shell, _) => vec![ScriptAction::Shell(text(&tool.command))],
            (ToolKind::Read, _) => vec![ScriptAction::Read(path)],
            (ToolKind::Write, _) => vec![ScriptAction::Write {
                path,
                content: written,
            }],
            (ToolKind::Edit, _) => {
                let texts = input
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter_map(|(_, value)| value.as_str());
                texts
                    .map(|old| ScriptAction::Edit {
                        path: path.clone(),
                        old: old.to_owned(),
                        new: written.clone(),
                    })
                    .collect()
            }
            _ => Vec::new(),
        };
        actions.into_iter().map(Self::from).collect()
    }

    /// The steps of the subagent that it starts.
    pub fn subagent_script(&self) -> &[ScriptStep] {
        if let ScriptAction::Subagent { script, .. } = &self.action {
            script
        } else {
            &[]
        }
    }
}

impl ScriptStep {
    /// Those that it makes itself.
    pub fn calls(&self) -> &[ScriptCall] {
        match self {
            Self::Call(call) => std::slice::from_ref(call),
            Self::Parallel(calls) => calls,
            _ => &[],
        }
    }

    /// Its words, if it is words.
    pub(super) fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Think(words) | Self::Say(words) | Self::User(words) | Self::Resume(words) => {
                Some(words)
            }
            _ => None,
        }
    }

    pub fn is_prompt(&self) -> bool {
        matches!(self, Self::User(_) | Self::Resume(_))
    }
}

/// Every step of a script, with those of its subagents.
pub fn all_steps(script: &[ScriptStep]) -> Vec<&ScriptStep> {
    let with_inner = |step| {
        let inner = ScriptStep::calls(step)
            .iter()
            .flat_map(|call| all_steps(call.subagent_script()));
        std::iter::once(step).chain(inner)
    };
    script.iter().flat_map(with_inner).collect()
}

/// Every call of a script, with those of its subagents.
pub fn all_calls(script: &[ScriptStep]) -> Vec<&ScriptCall> {
    all_steps(script)
        .into_iter()
        .flat_map(ScriptStep::calls)
        .collect()
}

/// All that a script says, as one text.
pub(super) fn script_text(script: &[ScriptStep]) -> String {
    let mut said = Vec::new();
    for step in all_steps(script) {
        said.extend(step.clone().text_mut().cloned());
        for call in step.calls() {
            said.extend(
                call.clone()
                    .texts_mut()
                    .into_iter()
                    .map(|(_, text)| std::mem::take(text)),
            );
        }
    }
    // Also as JSON, which is how telemetry carries it.
    format!("{} {}", said.join(" "), Value::from(said.clone()))
}

/// What the scripted model plays for a scenario. The steps still hold their placeholders.
#[derive(Clone, Debug, PartialEq)]
pub enum ResolvedScript {
    FromScenario(Vec<ScriptStep>),
    /// From the shipped scenario with the same id.
    FromShippedScenario(Vec<ScriptStep>),
    /// One shell command, taken from the prompt.
    FromPrompt(Vec<ScriptStep>),
    /// The lines to add to the file.
    Missing(String),
}

impl ResolvedScript {
    pub(super) fn from_prompt(prompt: &str) -> Self {
        let after_phrase = prompt
            .to_ascii_lowercase()
            .find("shell command")
            .map(|at| &prompt[at..]);
        match after_phrase
            .and_then(|rest| rest.split_once(':'))
            .map(|(_, command)| command.trim())
        {
            Some(command) if !command.is_empty() => Self::FromPrompt(vec![ScriptStep::Call(
                ScriptAction::Shell(command.to_owned()).into(),
            )]),
            _ => Self::Missing("script:\n  - shell: \"echo {{canary}}\"".to_owned()),
        }
    }
}
