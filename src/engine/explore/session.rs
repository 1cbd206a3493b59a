//! A generated session, and the scenario that plays it.
//!
//! Its commands are harmless by construction: each is a fixed builtin, and all that varies is one quoted word.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::edge_values::{GeneratedFilePath, GeneratedText};
use crate::agent::AgentName;
use crate::base::text::shell_quote;
use crate::format::record::CollectionMode;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::scenario::{ScriptAction, ScriptCall, ScriptStep};

/// What the files that are read and edited hold at first.
const FIRST_LINE: &str = "first";

/// Any part of it can be left out, and the rest still plays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GeneratedSession {
    pub agent: AgentName,
    /// `None` is the agent's usual path.
    pub mode: Option<CollectionMode>,
    pub(super) prompt: GeneratedText,
    pub(super) steps: Vec<GeneratedStep>,
}

/// One step of the script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum GeneratedStep {
    Single(GeneratedCall),
    Parallel(Vec<GeneratedCall>),
    Subagent(Vec<GeneratedCall>),
    Think(GeneratedText),
    Prompt(GeneratedText),
    Resume(GeneratedText),
}

/// One call, with how often it is made and what the user answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct GeneratedCall {
    pub action: GeneratedAction,
    pub repeat_count: u32,
    pub answer: Option<PermissionAnswer>,
}

/// What a call does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum GeneratedAction {
    Shell(GeneratedShellBehavior, GeneratedText),
    Read(GeneratedFilePath),
    /// Of a file that is not there.
    ReadMissing(GeneratedFilePath),
    Write(GeneratedFilePath, GeneratedText),
    Edit(GeneratedFilePath, GeneratedText),
    /// Of the tool with this name.
    Mcp(&'static str, GeneratedText),
}

/// What a command does with its word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GeneratedShellBehavior {
    Quiet,
    Prints,
    Fails(u8),
}

impl GeneratedAction {
    fn action(&self) -> ScriptAction {
        match self {
            Self::Shell(ending, text) => {
                let word = shell_quote(&text.to_string());
                ScriptAction::Shell(match ending {
                    GeneratedShellBehavior::Quiet => format!("true {word}"),
                    GeneratedShellBehavior::Prints => format!("printf '%s\\n' {word}"),
                    GeneratedShellBehavior::Fails(code) => format!("true {word}; (exit {code})"),
                })
            }
            Self::Read(file) => ScriptAction::Read(file.to_string()),
            Self::ReadMissing(file) => ScriptAction::Read(format!("absent/{file}")),
            Self::Write(file, text) => ScriptAction::Write {
                path: file.to_string(),
                content: format!("{text}\n"),
            },
            Self::Edit(file, text) => ScriptAction::Edit {
                path: file.to_string(),
                old: FIRST_LINE.to_owned(),
                new: text.to_string(),
            },
            Self::Mcp(tool, text) => ScriptAction::Mcp {
                server: "notes".to_owned(),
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

    /// The line of `setup` that makes its file.
    fn setup(&self) -> Option<String> {
        let (Self::Read(file) | Self::Edit(file, _)) = self else {
            return None;
        };
        let path = shell_quote(&file.to_string());
        Some(format!(
            "mkdir -p \"$(dirname {path})\" && echo {FIRST_LINE} > {path}\n"
        ))
    }
}

impl GeneratedCall {
    fn call(&self) -> ScriptCall {
        ScriptCall {
            repeat: Some(self.repeat_count).filter(|times| *times > 1),
            answer: self.answer,
            ..self.action.action().into()
        }
    }

    fn traits(&self) -> Vec<String> {
        let (kind, manner) = match &self.action {
            GeneratedAction::Shell(GeneratedShellBehavior::Quiet, _) => ("shell", None),
            GeneratedAction::Shell(GeneratedShellBehavior::Prints, _) => ("shell", Some("output")),
            GeneratedAction::Shell(GeneratedShellBehavior::Fails(_), _) => {
                ("shell", Some("failure"))
            }
            GeneratedAction::Read(_) => ("read", None),
            GeneratedAction::ReadMissing(_) => ("read", Some("failure")),
            GeneratedAction::Write(..) => ("write", None),
            GeneratedAction::Edit(..) => ("edit", None),
            GeneratedAction::Mcp(tool, _) => {
                ("mcp", Some(*tool).filter(|tool| *tool != DEFAULT_MCP_TOOL))
            }
        };
        let answer = self.answer.map(|answer| {
            if answer == PermissionAnswer::Deny {
                "denied"
            } else {
                "allowed"
            }
        });
        let manners = [
            manner,
            answer,
            (self.repeat_count > 1).then_some("repeated"),
        ]
        .into_iter()
        .flatten()
        .map(str::to_owned);
        let values = self
            .action
            .text()
            .into_iter()
            .flat_map(GeneratedText::feature_labels)
            .chain(
                self.action
                    .file()
                    .into_iter()
                    .flat_map(GeneratedFilePath::feature_labels),
            );
        with_kind(kind, manners.chain(values))
    }
}

pub(super) const DEFAULT_MCP_TOOL: &str = "save";

fn with_kind(kind: &str, traits: impl IntoIterator<Item = String>) -> Vec<String> {
    [kind.to_owned()]
        .into_iter()
        .chain(traits.into_iter().map(|one| format!("{kind}: {one}")))
        .collect()
}

impl GeneratedStep {
    pub fn calls(&self) -> &[GeneratedCall] {
        match self {
            Self::Single(deed) => std::slice::from_ref(deed),
            Self::Parallel(deeds) | Self::Subagent(deeds) => deeds,
            Self::Think(_) | Self::Prompt(_) | Self::Resume(_) => &[],
        }
    }

    fn text(&self) -> Option<&GeneratedText> {
        if let Self::Think(text) | Self::Prompt(text) | Self::Resume(text) = self {
            Some(text)
        } else {
            None
        }
    }

    /// `number` tells its subagent from the others.
    fn step(&self, number: usize) -> ScriptStep {
        match self {
            Self::Single(deed) => ScriptStep::Call(deed.call()),
            Self::Parallel(deeds) => {
                ScriptStep::Parallel(deeds.iter().map(GeneratedCall::call).collect())
            }
            Self::Subagent(deeds) => {
                let script = deeds
                    .iter()
                    .map(|deed| ScriptStep::Call(deed.call()))
                    .collect();
                ScriptStep::Call(
                    ScriptAction::Subagent {
                        prompt: format!("Do part {number} of it."),
                        description: None,
                        script,
                    }
                    .into(),
                )
            }
            Self::Think(text) => ScriptStep::Think(text.to_string()),
            Self::Prompt(text) => ScriptStep::User(text.to_string()),
            Self::Resume(text) => ScriptStep::Resume(text.to_string()),
        }
    }

    fn traits(&self) -> Vec<String> {
        let own = match self {
            Self::Single(_) => Vec::new(),
            Self::Parallel(_) => vec!["parallel".to_owned()],
            Self::Subagent(_) => vec!["subagent".to_owned()],
            Self::Think(text) => with_kind("think", text.feature_labels()),
            Self::Prompt(text) => [
                vec!["user".to_owned()],
                with_kind("prompt", text.feature_labels()),
            ]
            .concat(),
            Self::Resume(text) => [
                vec!["resume".to_owned()],
                with_kind("prompt", text.feature_labels()),
            ]
            .concat(),
        };
        own.into_iter()
            .chain(self.calls().iter().flat_map(GeneratedCall::traits))
            .collect()
    }
}

impl GeneratedSession {
    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// What is special about it, such as `shell: 512 bytes`. A session with all the traits of another may fail as that does.
    pub fn feature_labels(&self) -> BTreeSet<String> {
        let of_prompt = with_kind("prompt", self.prompt.feature_labels())
            .into_iter()
            .skip(1);
        of_prompt
            .chain(self.steps.iter().flat_map(GeneratedStep::traits))
            .collect()
    }

    /// The document of its scenario file.
    pub fn to_scenario_document(&self, id: &str) -> Value {
        let works = || {
            self.steps
                .iter()
                .flat_map(GeneratedStep::calls)
                .map(|deed| &deed.action)
        };
        let texts = [&self.prompt]
            .into_iter()
            .chain(self.steps.iter().filter_map(GeneratedStep::text))
            .chain(works().filter_map(GeneratedAction::text));
        let secrets: BTreeSet<&str> = texts.flat_map(GeneratedText::secrets).collect();
        let setup: String = works().filter_map(GeneratedAction::setup).collect();
        let mut document = json!({
            "id": id,
            "description": "Found by `explore`",
            "agents": [self.agent.as_str()],
            "via": self.mode.map(|via| [via]),
            "prompt": self.prompt.to_string(),
            "timeout_seconds": 120,
            "setup": Some(setup).filter(|setup| !setup.is_empty()),
            "script": self.steps.iter().enumerate().map(|(number, one)| one.step(number).to_yaml_value()).collect::<Value>(),
            "never_logged": Some(secrets).filter(|secrets| !secrets.is_empty()),
            "expect": [{ "action": "prompt.submitted", "why": "The prompt must be logged." }],
        });
        document
            .as_object_mut()
            .into_iter()
            .for_each(|keys| keys.retain(|_, value| !value.is_null()));
        document
    }
}
