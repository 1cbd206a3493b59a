//! Known gaps: the narrow ways in which today's Beacon, or a version of an agent, is known to break a rule.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::condition::{ConditionKey, ConditionSet};
use super::validate::is_safe_id;
use super::{lenient, yaml};
use crate::base::file::FileError;
use crate::format::record::EvidenceHop;

/// A rule that every run is held to, with no expectation needed.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum JudgeRule {
    Sent,
    Present,
    Once,
    Invented,
    Order,
    Session,
    Time,
    Action,
    Decision,
    Command,
    Prompt,
    Path,
    Mcp,
    Field,
    Usage,
    Failure,
    Secret,
    Hooks,
    Crash,
    Hang,
    Block,
    Leftovers,
    /// A command ends as its step says, and never crashes.
    Step,
    /// `status`, `doctor` and `token-usage` say what is so.
    Report,
    /// An install or a repair leaves one working collector, or fails and says so.
    Install,
    /// The user's own settings survive, and a second install adds nothing.
    Settings,
    /// What was logged arrives once, unaltered, and nothing else does.
    Events,
    Protocol,
    /// What the log hides is not forwarded.
    Exposure,
    /// A destination's token stays in Beacon's private settings.
    Token,
    /// A threat rule that a scenario `detects` must fire, and one that it `never_detects` must not.
    Detection,
    /// An expectation must be met. It is for a fault that nothing but an expectation shows.
    Expectation,
    /// A threat rule must say of a fixture that was acted out what it says of the written one.
    Fixture,
    /// The restart, rollback and uninstall probes of an install scenario must pass.
    Probe,
    /// Beacon's programs must keep running, end in time and exit successfully.
    Process,
    /// Every line of the log must be a valid event with a readable time.
    Invariant,
    /// In a run with no transcript, the write that made the sentinel file must be logged.
    Sentinel,
    /// The run must start, leave the host unchanged and leak no API key. No gap can excuse this.
    Safety,
}

impl JudgeRule {
    /// Whether a known gap may name this rule.
    pub fn is_excusable(self) -> bool {
        self != Self::Safety
    }
}

/// One confirmed fault, which fails no run.
#[derive(Clone, Debug)]
pub struct KnownGap {
    pub path: PathBuf,
    pub id: String,
    /// The rule that it breaks, then any others.
    pub rules: Vec<JudgeRule>,
    /// Without one, it holds at either hop that ends in Beacon's log.
    hop: Option<EvidenceHop>,
    pub reason: String,
    /// The id of a scenario that shows it.
    pub scenario_id: String,
    /// The situation in which things go wrong. A run that has it and is right has fixed the gap.
    pub when: ConditionSet,
    /// The way in which they go wrong. Any other way still fails.
    pub excuses: ConditionSet,
    /// It depends on timing, so a run without it shows no fix.
    pub is_intermittent: bool,
}

/// A gap as its file has it.
#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a known gap, with `id`, `rule`, `excuses`, `reason` and `scenario`"
)]
struct KnownGapYaml {
    id: String,
    rule: JudgeRule,
    #[serde(default)]
    also: Vec<JudgeRule>,
    hop: Option<EvidenceHop>,
    #[serde(default)]
    when: BTreeMap<String, String>,
    excuses: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "lenient::flag")]
    sometimes: bool,
    #[serde(deserialize_with = "lenient::required_text")]
    reason: String,
    #[serde(deserialize_with = "lenient::required_text")]
    scenario: String,
}

impl KnownGap {
    pub fn parse(path: &Path, text: &str) -> Result<Self, FileError> {
        let KnownGapYaml {
            id,
            rule,
            also,
            hop,
            when,
            excuses,
            sometimes,
            reason,
            scenario,
        } = yaml::parse(path, text)?;
        let flaw = |key: &str, what: &str, fix: &str| {
            FileError::new(path, yaml::line_of_key(text, key), what).with_fix(fix)
        };
        if !is_safe_id(&id) {
            return Err(flaw(
                "id",
                "the id is no safe name",
                "use letters, digits, `.`, `_` and `-`",
            ));
        }
        let rules: Vec<JudgeRule> = std::iter::once(rule).chain(also).collect();
        if let Some(refused) = rules.iter().find(|named| !named.is_excusable()) {
            return Err(flaw(
                if *refused == rule { "rule" } else { "also" },
                &format!("no gap can excuse the rule `{refused}`"),
                "remove it: a run that never started, changed the host or leaked a key always fails",
            ));
        }
        if excuses.is_empty() {
            return Err(flaw(
                "excuses",
                "`excuses` is empty, which would excuse everything",
                "say what is logged",
            ));
        }
        if let Some((key, _)) = [("reason", &reason), ("scenario", &scenario)]
            .iter()
            .find(|(_, text)| text.is_empty())
        {
            return Err(flaw(
                key,
                &format!("`{key}` is blank"),
                "say what goes wrong, and which scenario shows it",
            ));
        }
        let when = ConditionSet::parse(&when, "when", path, text)?;
        if hop == Some(EvidenceHop::DidToSent)
            && !(when.has_condition_on(&ConditionKey::Agent)
                && when.has_condition_on(&ConditionKey::AgentVersion))
        {
            let what = "a gap between did and sent is an agent's, and this one names none";
            return Err(flaw(
                "hop",
                what,
                "add `agent` and `agent_version` to `when`",
            ));
        }
        let excuses = ConditionSet::parse(&excuses, "excuses", path, text)?;
        Ok(Self {
            path: path.to_owned(),
            id,
            rules,
            hop,
            reason: reason.trim().to_owned(),
            scenario_id: scenario,
            when,
            excuses,
            is_intermittent: sometimes,
        })
    }

    /// Whether the fault is the agent's own, and so is there with any collector.
    pub fn is_agent_fault(&self) -> bool {
        self.hop == Some(EvidenceHop::DidToSent)
    }

    /// The whole way includes the agent's part of it.
    pub fn applies_to_hop(&self, hop: EvidenceHop) -> bool {
        self.hop.map_or(hop != EvidenceHop::DidToSent, |own| {
            own == hop || (self.is_agent_fault() && hop == EvidenceHop::DidToLogged)
        })
    }
}
