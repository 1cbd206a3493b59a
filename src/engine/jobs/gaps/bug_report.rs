//! Gathers what a bug report says about one known gap. Its example comes from the user's own runs,
//! or else from the shipped results.

use std::path::Path;

use super::list::{GapListEntry, list_from_history};
use super::sightings::{BeaconRun, GapHistory};
use super::status::GapStatus;
use crate::analysis::report::{GapBugReport, GapOccurrence};
use crate::base::error::{Result, UserError};
use crate::base::file::spelling_suggestion;
use crate::engine::jobs::rules::RULES_COMMAND;
use crate::engine::jobs::shipped_results::ShippedResults;
use crate::engine::jobs::verifier::RunVerifier;
use crate::format::scenario::gap_folder::FIXED_GAPS_FILE;
use crate::format::scenario::{KnownGap, ScenarioSuite};

/// Returns the report on the gap with this id. Fails if there is no such gap, or it was dropped.
pub fn build_bug_report(
    id: &str,
    suite: &ScenarioSuite,
    runs_dir: &Path,
    verifier: &RunVerifier,
) -> Result<GapBugReport> {
    let history = GapHistory::load(runs_dir)?;
    let entries = list_from_history(suite, &history);
    let gap = suite.gaps_and_mappings.gaps.iter().find(|gap| gap.id == id);
    let entry = entries.iter().find(|entry| entry.id == id);
    let (Some(gap), Some(entry)) = (gap, entry) else {
        return Err(unknown_gap_error(id, &entries));
    };

    let mut report = GapBugReport {
        id: gap.id.clone(),
        triage: gap.triage.clone(),
        reason: gap.reason.clone(),
        disables: entry.disables.clone(),
        same_fault: Vec::new(),
        is_intermittent: gap.is_intermittent,
        fixed_in: None,
        occurrence: None,
        is_from_shipped_results: false,
        command_arguments: arguments_without_a_run(gap, entry),
    };
    for other in &entries {
        if other.id != id && other.fault() == entry.fault() {
            report.same_fault.push(other.id.clone());
        }
    }

    if let Some(sighting) = history.deciding_sighting(gap) {
        if sighting.status == GapStatus::Occurred {
            report.occurrence = Some(describe_occurrence(gap, sighting.run, verifier));
        } else {
            report.fixed_in = entry.beacon.clone();
        }
    }
    if report.occurrence.is_none()
        && let Some(shipped) = ShippedResults::get().gaps.get(id)
    {
        report.occurrence = Some(shipped.occurrence.clone());
        report.is_from_shipped_results = true;
    }
    Ok(report)
}

fn unknown_gap_error(id: &str, entries: &[GapListEntry]) -> UserError {
    if entries.iter().any(|entry| entry.id == id) {
        return UserError::new(format!("the gap `{id}` was dropped as fixed")).with_fix(format!(
            "to restore it, remove it from gaps/{FIXED_GAPS_FILE}"
        ));
    }
    let ids: Vec<&str> = entries.iter().map(|entry| entry.id.as_str()).collect();
    UserError::new(format!("no known gap is called `{id}`")).with_fix(spelling_suggestion(id, &ids))
}

/// Returns the arguments that should show a gap, as far as its file says.
fn arguments_without_a_run(gap: &KnownGap, entry: &GapListEntry) -> Vec<String> {
    let mut arguments = if gap.scenario_id == RULES_COMMAND {
        vec![RULES_COMMAND.to_owned()]
    } else {
        run_arguments(&gap.scenario_id)
    };
    if let Some(agent) = entry.agents.first() {
        arguments.extend(["--agent".to_owned(), agent.to_string()]);
    }
    arguments
}

fn run_arguments(scenario_id: &str) -> Vec<String> {
    ["run", "--scenario", scenario_id].map(str::to_owned).into()
}

/// Describes a run in which the gap occurred. A verdict does not keep the values that a gap
/// explains, so the run is judged again for those. If that fails, the report has no values.
fn describe_occurrence(gap: &KnownGap, run: &BeaconRun, verifier: &RunVerifier) -> GapOccurrence {
    let judgement = verifier.judge_without_saving(&run.entry.dir);
    let mut example = judgement
        .ok()
        .and_then(|mut judgement| judgement.gap_examples.remove(&gap.id));

    let is_rules_session = run
        .entry
        .dir
        .parent()
        .is_some_and(|folder| folder.ends_with(RULES_COMMAND));
    let mut arguments = if is_rules_session {
        vec![RULES_COMMAND.to_owned()]
    } else {
        run_arguments(&run.entry.scenario)
    };
    let mut fixtures = run.fixture_gaps.occurrences.iter();
    if let Some(fixture) = fixtures.find(|fixture| fixture.gap == gap.id) {
        arguments = vec![RULES_COMMAND.to_owned(), fixture.threat_rule.clone()];
        example = example.or(fixture.example.clone());
    }

    let tested = &run.entry.tested;
    if let Some(agent) = tested.agent.real_agent() {
        let agent_choice = match &tested.agent.version {
            Some(version) => format!("{agent}@{version}"),
            None => agent.to_string(),
        };
        arguments.extend(["--agent".to_owned(), agent_choice]);
        arguments.extend(["--via".to_owned(), tested.via.to_string()]);
    }
    GapOccurrence {
        beacon: tested.beacon.clone().unwrap_or_default(),
        agent: tested.agent.to_string(),
        via: tested.via,
        command_arguments: arguments,
        example,
    }
}
