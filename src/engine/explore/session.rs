//! A generated session, and the scenario that plays it.
//!
//! Its commands are harmless by construction: each is a fixed builtin, and all that varies is one quoted word.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::wording::{FileName, Text};
use crate::agent::AgentName;
use crate::base::text::shell_word;
use crate::format::record::Via;
use crate::format::record::user::Answer;
use crate::format::scenario::{Action, Call, Step};

/// What the files that are read and edited hold at first.
const FIRST_LINE: &str = "first";

/// Any part of it can be left out, and the rest still plays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    pub agent: AgentName,
    /// `None` is the agent's usual path.
    pub via: Option<Via>,
    pub(super) prompt: Text,
    pub(super) moves: Vec<Move>,
}

/// One step of the script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Move {
    Alone(Deed),
    Together(Vec<Deed>),
    Subagent(Vec<Deed>),
    Think(Text),
    Prompt(Text),
    Resume(Text),
}

/// One call, with how often it is made and what the user answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Deed {
    pub work: Work,
    pub times: u32,
    pub answer: Option<Answer>,
}

/// What a call does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Work {
    Shell(Ending, Text),
    Read(FileName),
    /// Of a file that is not there.
    ReadAbsent(FileName),
    Write(FileName, Text),
    Edit(FileName, Text),
    /// Of the tool with this name.
    Mcp(&'static str, Text),
}

/// What a command does with its word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Quiet,
    Prints,
    Fails(u8),
}

impl Work {
    fn action(&self) -> Action {
        match self {
            Self::Shell(ending, text) => {
                let word = shell_word(&text.to_string());
                Action::Shell(match ending {
                    Ending::Quiet => format!("true {word}"),
                    Ending::Prints => format!("printf '%s\\n' {word}"),
                    Ending::Fails(code) => format!("true {word}; (exit {code})"),
                })
            }
            Self::Read(file) => Action::Read(file.to_string()),
            Self::ReadAbsent(file) => Action::Read(format!("absent/{file}")),
            Self::Write(file, text) => Action::Write {
                path: file.to_string(),
                content: format!("{text}\n"),
            },
            Self::Edit(file, text) => Action::Edit {
                path: file.to_string(),
                old: FIRST_LINE.to_owned(),
                new: text.to_string(),
            },
            Self::Mcp(tool, text) => Action::Mcp {
                server: "notes".to_owned(),
                tool: (*tool).to_owned(),
                input: json!({ "text": text.to_string() }),
            },
        }
    }

    fn text(&self) -> Option<&Text> {
        match self {
            Self::Shell(_, text)
            | Self::Write(_, text)
            | Self::Edit(_, text)
            | Self::Mcp(_, text) => Some(text),
            Self::Read(_) | Self::ReadAbsent(_) => None,
        }
    }

    pub fn file(&self) -> Option<&FileName> {
        match self {
            Self::Read(file)
            | Self::ReadAbsent(file)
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
        let path = shell_word(&file.to_string());
        Some(format!(
            "mkdir -p \"$(dirname {path})\" && echo {FIRST_LINE} > {path}\n"
        ))
    }
}

impl Deed {
    fn call(&self) -> Call {
        Call {
            repeat: Some(self.times).filter(|times| *times > 1),
            answer: self.answer,
            ..self.work.action().into()
        }
    }

    fn traits(&self) -> Vec<String> {
        let (kind, manner) = match &self.work {
            Work::Shell(Ending::Quiet, _) => ("shell", None),
            Work::Shell(Ending::Prints, _) => ("shell", Some("output")),
            Work::Shell(Ending::Fails(_), _) => ("shell", Some("failure")),
            Work::Read(_) => ("read", None),
            Work::ReadAbsent(_) => ("read", Some("failure")),
            Work::Write(..) => ("write", None),
            Work::Edit(..) => ("edit", None),
            Work::Mcp(tool, _) => ("mcp", Some(*tool).filter(|tool| *tool != PLAIN_TOOL)),
        };
        let answer = self.answer.map(|answer| {
            if answer == Answer::Deny {
                "denied"
            } else {
                "allowed"
            }
        });
        let manners = [manner, answer, (self.times > 1).then_some("repeated")]
            .into_iter()
            .flatten()
            .map(str::to_owned);
        let values = self
            .work
            .text()
            .into_iter()
            .flat_map(Text::traits)
            .chain(self.work.file().into_iter().flat_map(FileName::traits));
        with_kind(kind, manners.chain(values))
    }
}

pub(super) const PLAIN_TOOL: &str = "save";

fn with_kind(kind: &str, traits: impl IntoIterator<Item = String>) -> Vec<String> {
    [kind.to_owned()]
        .into_iter()
        .chain(traits.into_iter().map(|one| format!("{kind}: {one}")))
        .collect()
}

impl Move {
    pub fn deeds(&self) -> &[Deed] {
        match self {
            Self::Alone(deed) => std::slice::from_ref(deed),
            Self::Together(deeds) | Self::Subagent(deeds) => deeds,
            Self::Think(_) | Self::Prompt(_) | Self::Resume(_) => &[],
        }
    }

    fn text(&self) -> Option<&Text> {
        if let Self::Think(text) | Self::Prompt(text) | Self::Resume(text) = self {
            Some(text)
        } else {
            None
        }
    }

    /// `number` tells its subagent from the others.
    fn step(&self, number: usize) -> Step {
        match self {
            Self::Alone(deed) => Step::Call(deed.call()),
            Self::Together(deeds) => Step::Parallel(deeds.iter().map(Deed::call).collect()),
            Self::Subagent(deeds) => {
                let script = deeds.iter().map(|deed| Step::Call(deed.call())).collect();
                Step::Call(
                    Action::Subagent {
                        prompt: format!("Do part {number} of it."),
                        description: None,
                        script,
                    }
                    .into(),
                )
            }
            Self::Think(text) => Step::Think(text.to_string()),
            Self::Prompt(text) => Step::User(text.to_string()),
            Self::Resume(text) => Step::Resume(text.to_string()),
        }
    }

    fn traits(&self) -> Vec<String> {
        let own = match self {
            Self::Alone(_) => Vec::new(),
            Self::Together(_) => vec!["parallel".to_owned()],
            Self::Subagent(_) => vec!["subagent".to_owned()],
            Self::Think(text) => with_kind("think", text.traits()),
            Self::Prompt(text) => {
                [vec!["user".to_owned()], with_kind("prompt", text.traits())].concat()
            }
            Self::Resume(text) => [
                vec!["resume".to_owned()],
                with_kind("prompt", text.traits()),
            ]
            .concat(),
        };
        own.into_iter()
            .chain(self.deeds().iter().flat_map(Deed::traits))
            .collect()
    }
}

impl Session {
    pub fn steps(&self) -> usize {
        self.moves.len()
    }

    /// What is special about it, such as `shell: 512 bytes`. A session with all the traits of another may fail as that does.
    pub fn traits(&self) -> BTreeSet<String> {
        let of_prompt = with_kind("prompt", self.prompt.traits())
            .into_iter()
            .skip(1);
        of_prompt
            .chain(self.moves.iter().flat_map(Move::traits))
            .collect()
    }

    /// The document of its scenario file.
    pub fn scenario(&self, id: &str) -> Value {
        let works = || {
            self.moves
                .iter()
                .flat_map(Move::deeds)
                .map(|deed| &deed.work)
        };
        let texts = [&self.prompt]
            .into_iter()
            .chain(self.moves.iter().filter_map(Move::text))
            .chain(works().filter_map(Work::text));
        let secrets: BTreeSet<&str> = texts.flat_map(Text::secrets).collect();
        let setup: String = works().filter_map(Work::setup).collect();
        let mut document = json!({
            "id": id,
            "description": "Found by `explore`",
            "agents": [self.agent.as_str()],
            "via": self.via.map(|via| [via]),
            "prompt": self.prompt.to_string(),
            "timeout_seconds": 120,
            "setup": Some(setup).filter(|setup| !setup.is_empty()),
            "script": self.moves.iter().enumerate().map(|(number, one)| one.step(number).to_written()).collect::<Value>(),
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
