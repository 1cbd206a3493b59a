//! Implements `run --changed`, which runs only what the changes on the user's branch can affect.
//!
//! A scenario is selected if its `paths` (globs of the Beacon source files that it tests) match a
//! changed file, or if an earlier `run --coverage` saw it execute code in one. The changes also
//! decide the agents and collection modes (`--via`: Beacon runs under `beacon ci exec`, or is
//! installed for one user or for the system), unless the user has chosen those.

use super::coverage_cache::{ReachedFilesCache, RunReachedFiles};
use super::launch::BatchLauncher;
use crate::agent::AgentChoice;
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::beacon::changes::CheckoutChanges;
use crate::engine::runner::change_selection::{self, ChangeSelection};
use crate::engine::settings::choices::RunChoices;
use crate::format::record::CollectionMode;
use crate::format::scenario::ScenarioEntry;
use crate::store::meta::ModelKind;

/// The scenarios that some changed files can affect.
pub struct AffectedScenarios {
    pub entries: Vec<ScenarioEntry>,
    /// A sentence for the user on how the scenarios, agents and collection modes were selected.
    pub reason: String,
}

/// Returns those of `entries` that the branch's changes can affect, or all of them if the changes
/// are unknown. It also sets the launcher's agents, collection modes and excluded combinations.
pub fn select_changed_scenarios(
    entries: Vec<ScenarioEntry>,
    launcher: &mut BatchLauncher,
) -> Result<AffectedScenarios> {
    let origin = launcher.choices.beacon_origin(&launcher.directories)?;
    let selection = match origin.changes() {
        Some(changes) => select_by_paths_and_coverage(&entries, &changes, launcher),
        None if origin.checkout_and_commit().is_some() => {
            change_selection::select_all(entries, "git cannot tell what this branch changed")
        }
        None => change_selection::select_all(entries, "there is no checkout to compare"),
    };
    Ok(apply_selection_to_choices(selection, &mut launcher.choices))
}

/// Selects scenarios by their `paths`, and then corrects that with the coverage of earlier runs.
/// Each of those runs measured one *combination* of a scenario, an agent and a collection mode.
///
/// A combination that executed code in a changed file is added to the selection. One that did not
/// is added to the launcher's `excluded_combinations`, unless its scenario is also needed for a
/// changed file that coverage says nothing about.
fn select_by_paths_and_coverage(
    entries: &[ScenarioEntry],
    changes: &CheckoutChanges,
    launcher: &mut BatchLauncher,
) -> ChangeSelection {
    let root = &changes.checkout.root;
    let reached_files = ReachedFilesCache::load(changes, &launcher.directories);
    let mut selection =
        change_selection::select_for_changes(entries.to_vec(), root, &changes.files);
    let measured_files = measured_changed_files(changes, &reached_files);
    if measured_files.is_empty() {
        return selection;
    }

    // Coverage cannot rule out a scenario for the other changed files, such as a YAML file or a Go
    // file with a changed constant. The scenarios that `paths` selects for those are kept.
    let mut unmeasured_files = changes.files.clone();
    unmeasured_files.retain(|file| !measured_files.contains(file));
    let mut needed_for_unmeasured_files = Vec::new();
    if !unmeasured_files.is_empty() {
        needed_for_unmeasured_files =
            change_selection::select_for_changes(entries.to_vec(), root, &unmeasured_files).entries;
    }

    let excluded_combinations = &mut launcher.options.excluded_combinations;
    let mut reaching_run_count = 0;
    for entry in entries {
        for run in reached_files.runs_for_scenario(entry) {
            if measured_files.iter().any(|file| run.files.contains(file)) {
                reaching_run_count += 1;
                let mode = non_default_mode(run, entry);
                selection.affected.add_run(run.agent, mode);
                if !selection.entries.contains(entry) {
                    selection.entries.push(entry.clone());
                }
            } else if !needed_for_unmeasured_files.contains(entry) {
                excluded_combinations.insert((run.scenario.clone(), run.agent, run.mode));
            }
        }
    }

    selection.reason = format!(
        "by coverage, {} reached the {}, and {} that did not are left out. What was never measured goes by `paths`: {}",
        pluralize(reaching_run_count, "measured run"),
        pluralize(measured_files.len(), "changed Go file"),
        excluded_combinations.len(),
        selection.reason,
    );
    selection
}

/// Returns the changed files for which coverage can tell which runs are affected. Such a file has
/// coverage counters, and has changed only inside functions.
fn measured_changed_files(
    changes: &CheckoutChanges,
    reached_files: &ReachedFilesCache,
) -> Vec<String> {
    let instrumented_files = &reached_files.instrumented_files;
    if instrumented_files.is_empty() {
        return Vec::new();
    }
    // A changed constant or type may matter to a run that reaches none of its file's statements.
    changes
        .read_changed_lines()
        .into_iter()
        .filter(|file| instrumented_files.contains(&file.path) && file.is_inside_functions())
        .map(|file| file.path)
        .collect()
}

/// Returns a measured run's collection mode, or `None` if the batch would use that mode without
/// `--via`. The default is the scenario's mode, or the agent's first mode if the agent does not
/// support the scenario's. Naming a default mode would force it on the other scenarios too.
fn non_default_mode(run: &RunReachedFiles, entry: &ScenarioEntry) -> Option<CollectionMode> {
    let scenario_mode = entry.scenario.default_mode();
    let agent_modes = run.agent.adapter().collection_modes();
    let is_agent_fallback =
        !agent_modes.contains(&scenario_mode) && agent_modes.first() == Some(&run.mode);
    if run.mode == scenario_mode || is_agent_fallback {
        None
    } else {
        Some(run.mode)
    }
}

/// Sets the agents and collection modes in `choices` to those that a selection needs, where the
/// user has chosen none and the model is the scripted one. Returns the selection's scenarios.
pub(super) fn apply_selection_to_choices(
    selection: ChangeSelection,
    choices: &mut RunChoices,
) -> AffectedScenarios {
    let affected = selection.affected;
    let mut reason = selection.reason;

    // The live (real) model costs money and drives one agent, so agents and modes are added only
    // with the free, scripted model.
    if choices.model() == ModelKind::Scripted {
        if choices.agents.is_empty() && !affected.agents.is_empty() {
            let mut names = Vec::new();
            for agent in &affected.agents {
                // `None` leaves the agent at its default version.
                choices.agents.push(AgentChoice::One(*agent, None));
                names.push(agent.as_str());
            }
            reason += &format!("; with {}", names.join(", "));
        }

        let affected_modes = affected.collection_modes();
        if choices.modes.is_empty() && !affected_modes.is_empty() {
            reason += &format!("; via {}", CollectionMode::format_list(&affected_modes));
            choices.modes = affected_modes;
        }
    }
    AffectedScenarios {
        entries: selection.entries,
        reason,
    }
}
