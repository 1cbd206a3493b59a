//! The modes of `--mutate`.

use std::fmt;
use std::str::FromStr;

use strum::IntoEnumIterator;

use crate::base::error::{Result, UserError};
use crate::base::file::spelling_suggestion;
use crate::format::scenario::JudgeRule;

/// A kind of damage that needs no argument.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
pub enum MutationKind {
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

impl MutationKind {
    /// The rule that must catch it. Any check may catch the Go tool's modes.
    pub fn target_rule(self) -> Option<JudgeRule> {
        Some(match self {
            Self::CorruptLine
            | Self::DropCommands
            | Self::PlantSecret
            | Self::LeaveService
            | Self::DropRetainedLog => {
                return None;
            }
            Self::UnsendRecord => JudgeRule::Sent,
            Self::LoseEvent => JudgeRule::Present,
            Self::RepeatEvent => JudgeRule::Once,
            Self::InventEvent => JudgeRule::Invented,
            Self::SwapEvents => JudgeRule::Order,
            Self::DropSession => JudgeRule::Session,
            Self::ShiftTime => JudgeRule::Time,
            Self::WrongAction => JudgeRule::Action,
            Self::FlipDecision => JudgeRule::Decision,
            Self::CutCommand => JudgeRule::Command,
            Self::CutPrompt => JudgeRule::Prompt,
            Self::WrongPath => JudgeRule::Path,
            Self::WrongMcp => JudgeRule::Mcp,
            Self::WrongTool => JudgeRule::Field,
            Self::DoubleUsage => JudgeRule::Usage,
            Self::FakeFailure => JudgeRule::Failure,
            Self::LeakValue => JudgeRule::Secret,
            Self::DropHooks => JudgeRule::Hooks,
            Self::CrashHook => JudgeRule::Crash,
            Self::HangHook => JudgeRule::Hang,
            Self::BlockCall => JudgeRule::Block,
            Self::LeaveFile => JudgeRule::Leftovers,
            Self::CrashCommand => JudgeRule::Step,
            Self::FalseReport => JudgeRule::Report,
            Self::SecondCollector => JudgeRule::Install,
            Self::LoseSettings => JudgeRule::Settings,
            Self::LoseForwarded | Self::RepeatForwarded | Self::AlterForwarded => JudgeRule::Events,
            Self::WrongToken => JudgeRule::Protocol,
            Self::ForwardSecret => JudgeRule::Exposure,
            Self::PrintToken => JudgeRule::Token,
        })
    }
}

/// One way of damaging a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MutationMode {
    Simple(MutationKind),
    DropAction(String),
    /// Aimed at the expectation with this index.
    Expectation(usize),
}

impl fmt::Display for MutationMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Simple(kind) => f.write_str(kind.into()),
            Self::DropAction(action) => write!(f, "drop-action:{action}"),
            Self::Expectation(index) => write!(f, "expect:{index}"),
        }
    }
}

impl FromStr for MutationMode {
    type Err = UserError;

    fn from_str(mode: &str) -> Result<Self> {
        let known = match mode.split_once(':') {
            Some(("drop-action", action)) if !action.is_empty() => {
                Some(Self::DropAction(action.to_owned()))
            }
            Some(("expect", index)) => index.parse().ok().map(Self::Expectation),
            _ => mode.parse().ok().map(Self::Simple),
        };
        known.ok_or_else(|| {
            let modes: Vec<&str> = ["all", "sweep", "drop-action:ACTION", "expect:INDEX"]
                .into_iter()
                .chain(MutationKind::iter().map(Into::into))
                .collect();
            UserError::new(format!("no mutation is called `{mode}`"))
                .with_fix(spelling_suggestion(mode, &modes))
        })
    }
}
