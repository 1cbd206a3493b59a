//! Damaging a copy of a run, to prove that the checks can fail.

mod damage;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use strum::IntoEnumIterator;

use super::examine::{Case, Examined};
use super::ledger::check_name;
use super::verify::Brief;
use super::{Judged, Outcome, Severity, Verdict, Verifier, live};
use crate::problem::{Context, Problem, Result};
use crate::scenario::Rule;
use crate::scenario::file::suggest;

/// A kind of damage that needs no argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter, strum::EnumString, strum::IntoStaticStr)]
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
    LeaveFile,
}

impl Kind {
    /// The rule that must catch it. Any check may catch the Go tool's modes.
    pub fn rule(self) -> Option<Rule> {
        Some(match self {
            Self::CorruptLine | Self::DropCommands | Self::PlantSecret | Self::LeaveService | Self::DropRetainedLog => {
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
            Self::LeaveFile => Rule::Leftovers,
        })
    }
}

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
            Some(("drop-action", action)) if !action.is_empty() => Some(Self::DropAction(action.to_owned())),
            Some(("expect", index)) => index.parse().ok().map(Self::Expectation),
            _ => mode.parse().ok().map(Self::Plain),
        };
        known.ok_or_else(|| {
            let modes: Vec<&str> =
                ["all", "drop-action:ACTION", "expect:INDEX"].into_iter().chain(Kind::iter().map(Into::into)).collect();
            Problem::new(format!("no mutation is called `{mode}`")).fix(suggest(mode, &modes))
        })
    }
}

/// What came of one mutation.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Mutant {
    /// The name of the run.
    pub run: String,
    pub mode: String,
    /// What was done to the copy.
    pub damage: String,
    /// Whether the check it was aimed at failed for it.
    pub caught: bool,
    /// The checks that fail because of it.
    pub caught_by: Vec<String>,
    /// The verdict on the damaged copy.
    #[serde(skip)]
    pub judged: Judged,
}

impl Verifier {
    /// Fails if the mutation does not fit the run. The saved run is never changed.
    pub fn mutate(&self, path: &Path, mutation: &Mutation) -> Result<Mutant> {
        let brief = self.brief(path)?;
        let before = self.examine(&brief)?;
        self.attempt(&brief, &before.verdict, mutation)?.ok_or_else(|| {
            Problem::new(format!("`{mutation}` finds nothing to damage in {}", path.display()))
                .fix("`--mutate all` applies the modes that fit")
        })
    }

    /// Every mode that fits a passing run, and one aimed at each required expectation.
    pub fn mutate_all(&self, path: &Path) -> Result<Vec<Mutant>> {
        let brief = self.brief(path)?;
        let Examined { verdict, .. } = self.examine(&brief)?;
        if verdict.outcome != Outcome::Pass {
            let what = format!("{} is {}, so damage to it would prove nothing", path.display(), verdict.outcome);
            return Err(Problem::new(what).fix("use a run that passes"));
        }
        let required = brief
            .entry
            .scenario
            .expect
            .iter()
            .enumerate()
            .filter(|(index, one)| !one.optional && has_passed(&verdict, &live::check_name(*index, &one.action)));
        let required: Vec<_> = required.collect();
        let commands_matter = has_passed(&verdict, &check_name(Rule::Present))
            || required.iter().any(|(_, one)| one.action == "command.executed");
        let kinds = Kind::iter().filter(|kind| *kind != Kind::DropCommands || commands_matter);
        let mutations =
            kinds.map(Mutation::Plain).chain(required.iter().map(|(index, _)| Mutation::Expectation(*index)));
        mutations.filter_map(|mutation| self.attempt(&brief, &verdict, &mutation).transpose()).collect()
    }

    fn attempt(&self, brief: &Brief, before: &Verdict, mutation: &Mutation) -> Result<Option<Mutant>> {
        let mut case: Case<'_> = brief.case(&self.options);
        let target = match mutation {
            Mutation::Plain(kind) => kind.rule().map(check_name),
            Mutation::DropAction(_) => None,
            Mutation::Expectation(index) => {
                case.scenario.expect.get(*index).map(|one| live::check_name(*index, &one.action))
            }
        };
        let failed = |check: &str| before.with(Severity::Fail).any(|finding| finding.check == check);
        if matches!(mutation, Mutation::Plain(_))
            && target.as_ref().is_some_and(|rule| !has_passed(before, rule) && !failed(rule))
        {
            return Ok(None);
        }
        let scratch =
            tempfile::Builder::new().prefix("beacon-sandbox-").tempdir().context("cannot make a temporary folder")?;
        let Some(damage) = damage::apply(mutation, &mut case, scratch.path())? else { return Ok(None) };
        let verdict = case.examine()?.verdict;

        let is_new = |check: &str, summary: &str| {
            !before.with(Severity::Fail).any(|old| old.check == check && old.summary == summary)
        };
        let new_failures = verdict.with(Severity::Fail).filter(|finding| is_new(&finding.check, &finding.summary));
        let mut caught_by: Vec<String> = new_failures.map(|finding| finding.check.clone()).collect();
        caught_by.dedup();
        caught_by.sort_by_key(|check| Some(check) != target.as_ref());
        let caught = target.map_or(!caught_by.is_empty(), |target| caught_by.contains(&target));
        let judged = brief.judged(verdict);
        Ok(Some(Mutant { run: judged.name(), mode: mutation.to_string(), damage, caught, caught_by, judged }))
    }
}

fn has_passed(verdict: &Verdict, check: &str) -> bool {
    verdict.passed.iter().any(|passed| passed.check == check)
}
