//! The modes of `--mutate`.

use std::fmt;
use std::str::FromStr;

use strum::IntoEnumIterator;

use crate::base::file::suggest;
use crate::base::problem::{Problem, Result};
use crate::format::scenario::Rule;

/// A kind of damage that needs no argument.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    CorruptLine,
    DropCommands,
    PlantSecret,
    LeaveService,
    DropRetainedLog,
    UnsendRecord,
    LoseEvent,
    RepeatEvent,
    InventEvent,
    SwapEvents,
    DropSession,
    ShiftTime,
    WrongAction,
    FlipDecision,
    CutCommand,
    CutPrompt,
    WrongPath,
    WrongMcp,
    WrongTool,
    DoubleUsage,
    FakeFailure,
    LeakValue,
    DropHooks,
    CrashHook,
    HangHook,
    BlockCall,
    LeaveFile,
    CrashCommand,
    FalseReport,
    SecondCollector,
    LoseSettings,
    LoseForwarded,
    RepeatForwarded,
    AlterForwarded,
    WrongToken,
    ForwardSecret,
    PrintToken,
}

impl Kind {
    /// The rule that must catch it. Any check may catch the Go tool's modes.
    pub fn rule(self) -> Option<Rule> {
        Some(match self {
            Self::CorruptLine
            | Self::DropCommands
            | Self::PlantSecret
            | Self::LeaveService
            | Self::DropRetainedLog => {
                return None;
            }
            Self::UnsendRecord => Rule::Sent,
            Self::LoseEvent => Rule::Present,
            Self::RepeatEvent => Rule::Once,
            Self::InventEvent => Rule::Invented,
            Self::SwapEvents => Rule::Order,
            Self::DropSession => Rule::Session,
            Self::ShiftTime => Rule::Time,
            Self::WrongAction => Rule::Action,
            Self::FlipDecision => Rule::Decision,
            Self::CutCommand => Rule::Command,
            Self::CutPrompt => Rule::Prompt,
            Self::WrongPath => Rule::Path,
            Self::WrongMcp => Rule::Mcp,
            Self::WrongTool => Rule::Field,
            Self::DoubleUsage => Rule::Usage,
            Self::FakeFailure => Rule::Failure,
            Self::LeakValue => Rule::Secret,
            Self::DropHooks => Rule::Hooks,
            Self::CrashHook => Rule::Crash,
            Self::HangHook => Rule::Hang,
            Self::BlockCall => Rule::Block,
            Self::LeaveFile => Rule::Leftovers,
            Self::CrashCommand => Rule::Step,
            Self::FalseReport => Rule::Report,
            Self::SecondCollector => Rule::Install,
            Self::LoseSettings => Rule::Settings,
            Self::LoseForwarded | Self::RepeatForwarded | Self::AlterForwarded => Rule::Events,
            Self::WrongToken => Rule::Protocol,
            Self::ForwardSecret => Rule::Exposure,
            Self::PrintToken => Rule::Token,
        })
    }
}

/// One way of damaging a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mutation {
    Plain(Kind),
    DropAction(String),
    /// Aimed at the expectation with this index.
    Expectation(usize),
}

impl fmt::Display for Mutation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(kind) => f.write_str(kind.into()),
            Self::DropAction(action) => write!(f, "drop-action:{action}"),
            Self::Expectation(index) => write!(f, "expect:{index}"),
        }
    }
}

impl FromStr for Mutation {
    type Err = Problem;

    fn from_str(mode: &str) -> Result<Self> {
        let known = match mode.split_once(':') {
            Some(("drop-action", action)) if !action.is_empty() => {
                Some(Self::DropAction(action.to_owned()))
            }
            Some(("expect", index)) => index.parse().ok().map(Self::Expectation),
            _ => mode.parse().ok().map(Self::Plain),
        };
        known.ok_or_else(|| {
            let modes: Vec<&str> = ["all", "sweep", "drop-action:ACTION", "expect:INDEX"]
                .into_iter()
                .chain(Kind::iter().map(Into::into))
                .collect();
            Problem::new(format!("no mutation is called `{mode}`")).fix(suggest(mode, &modes))
        })
    }
}
