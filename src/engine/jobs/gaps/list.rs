//! Lists the known gaps in the order in which a maintainer would fix them, each with what the saved
//! runs show of it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::sightings::GapHistory;
use super::status::GapStatus;
use crate::agent::AgentName;
use crate::base::error::Result;
use crate::engine::jobs::shipped_results::ShippedResults;
use crate::format::scenario::condition::ConditionKey;
use crate::format::scenario::gap_triage::{GapOwner, GapSeverity, GapTriage};
use crate::format::scenario::{JudgeRule, KnownGap, ScenarioSuite};

/// One row of the list of gaps.
#[derive(Clone, Debug, Default, Serialize)]
pub struct GapListEntry {
    pub id: String,
    /// The gap's severity, owner and fault, or `None` for a dropped gap.
    #[serde(flatten)]
    pub triage: Option<GapTriage>,
    /// The gap's description of the fault, or `None` for a dropped gap.
    pub reason: Option<String>,
    /// The agents that the gap is limited to. Empty if it can occur with any.
    pub agents: Vec<AgentName>,
    /// The ids of the threat rules that miss something which they should detect, because of the gap.
    pub disables: BTreeSet<String>,
    /// The id of a scenario that shows the gap, or `None` for a dropped gap.
    pub scenario: Option<String>,
    /// The user's file for the gap, or `None` for a shipped or dropped gap.
    pub file: Option<PathBuf>,
    pub state: GapStatus,
    /// The name of the run that `state` comes from, or `None` if it comes from no run.
    pub run: Option<String>,
    /// The label of the Beacon build that this run tested.
    pub beacon: Option<String>,
    /// Whether this run tested the user's latest build, and that build was up to date with its
    /// sources.
    #[serde(skip)]
    pub is_current: bool,
}

impl GapListEntry {
    /// Whether the user's latest build was up to date, and has shown that the gap is fixed.
    pub fn can_be_dropped(&self) -> bool {
        self.state == GapStatus::Fixed && self.is_current
    }

    pub fn severity(&self) -> Option<GapSeverity> {
        Some(self.triage.as_ref()?.severity)
    }

    pub fn owner(&self) -> Option<GapOwner> {
        Some(self.triage.as_ref()?.owner)
    }

    /// Returns the name that the gap shares with the gaps for the same fault with other agents.
    pub fn fault(&self) -> &str {
        self.triage
            .as_ref()
            .map_or(&self.id, |triage| &triage.fault)
    }
}

/// Returns every gap, the worst first and the dropped ones last. The gaps of one fault are next to
/// each other. Their status comes from the runs in `runs_dir`.
pub fn list_with_status(suite: &ScenarioSuite, runs_dir: &Path) -> Result<Vec<GapListEntry>> {
    Ok(list_from_history(suite, &GapHistory::load(runs_dir)?))
}

/// Splits a list into the gaps of each fault. The first gap of each is its worst.
pub fn group_by_fault(entries: &[GapListEntry]) -> impl Iterator<Item = &[GapListEntry]> {
    entries.chunk_by(|left, right| left.fault() == right.fault())
}

pub(super) fn list_from_history(suite: &ScenarioSuite, history: &GapHistory) -> Vec<GapListEntry> {
    let mut described = Vec::new();
    for gap in &suite.gaps_and_mappings.gaps {
        described.push((gap, describe_gap(gap, suite, history)));
    }
    described.sort_by_key(|(gap, entry)| GapPriority::of(gap, entry));
    let mut entries: Vec<GapListEntry> = described.into_iter().map(|(_, entry)| entry).collect();

    // Each gap moves up to the worst gap of the same fault.
    let mut fault_positions: HashMap<String, usize> = HashMap::new();
    for (position, entry) in entries.iter().enumerate() {
        let fault = entry.fault().to_owned();
        fault_positions.entry(fault).or_insert(position);
    }
    entries.sort_by_key(|entry| fault_positions.get(entry.fault()).copied());

    for id in &suite.gaps_and_mappings.fixed_gap_ids {
        entries.push(GapListEntry {
            id: id.clone(),
            state: GapStatus::Dropped,
            ..GapListEntry::default()
        });
    }
    entries
}

/// The order of the gaps. The fields count from the top, and the smallest value is the worst gap.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GapPriority {
    severity: GapSeverity,
    owner: GapOwner,
    sends_secrets_away: Reverse<bool>,
    disabled_rule_count: Reverse<usize>,
    logs_secrets: Reverse<bool>,
    id: String,
}

impl GapPriority {
    fn of(gap: &KnownGap, entry: &GapListEntry) -> Self {
        Self {
            severity: gap.triage.severity,
            owner: gap.triage.owner,
            sends_secrets_away: Reverse(gap.rules.contains(&JudgeRule::Exposure)),
            disabled_rule_count: Reverse(entry.disables.len()),
            logs_secrets: Reverse(gap.rules.contains(&JudgeRule::Secret)),
            id: gap.id.clone(),
        }
    }
}

fn describe_gap(gap: &KnownGap, suite: &ScenarioSuite, history: &GapHistory) -> GapListEntry {
    let mut entry = GapListEntry {
        id: gap.id.clone(),
        triage: Some(gap.triage.clone()),
        reason: Some(gap.reason.clone()),
        disables: disabled_threat_rules(gap, suite, history),
        scenario: Some(gap.scenario_id.clone()),
        // A shipped gap has no file that the user could open.
        file: (!gap.is_shipped()).then(|| gap.path.clone()),
        ..GapListEntry::default()
    };
    if gap.when.has_condition_on(&ConditionKey::Agent) {
        let is_affected = |agent: &AgentName| {
            gap.when
                .can_match_value(&ConditionKey::Agent, agent.as_str())
        };
        entry.agents = AgentName::all().filter(is_affected).collect();
    }

    if let Some(sighting) = history.deciding_sighting(gap) {
        let run = sighting.run;
        entry.state = sighting.status;
        entry.run = Some(run.entry.name.clone());
        entry.beacon = run.entry.tested.beacon_build_label();
        // `build.stale` lists the reasons to think that the binaries were older than their sources.
        entry.is_current =
            history.is_of_latest_build(run) && run.judged.meta.build.stale.is_empty();
    }
    entry
}

/// Returns the threat rules that stayed silent because of the gap, in the shipped results, in the
/// user's sessions of `rules`, or in the gap's own scenario.
fn disabled_threat_rules(
    gap: &KnownGap,
    suite: &ScenarioSuite,
    history: &GapHistory,
) -> BTreeSet<String> {
    let mut rules = BTreeSet::new();
    if let Some(shipped) = ShippedResults::get().gaps.get(&gap.id) {
        rules.extend(shipped.disables.iter().cloned());
    }
    for sighting in history.sightings_of(gap) {
        for occurrence in &sighting.run.fixture_gaps.occurrences {
            if occurrence.gap == gap.id && occurrence.is_silent {
                rules.insert(occurrence.threat_rule.clone());
            }
        }
    }

    // A gap about detection names its threat rules under `did`, and a silent rule logs nothing.
    let is_about_silent_rules = gap.rules.contains(&JudgeRule::Detection)
        && gap.excuses.can_match_value(&ConditionKey::Logged, "");
    if is_about_silent_rules && let Some(entry) = suite.get(&gap.scenario_id) {
        for rule in &entry.scenario.detects {
            if gap.when.can_match_value(&ConditionKey::Did, rule) {
                rules.insert(rule.clone());
            }
        }
    }
    rules
}
