//! `run --changed`: narrowing the scenarios to a change, and widening the choices that were left open.

use super::coverage_cache::ReachedFilesCache;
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

/// Gives the scenarios for what the branch has changed, and says how it chose.
pub fn select_changed_scenarios(
    entries: Vec<ScenarioEntry>,
    launcher: &mut BatchLauncher,
) -> Result<(Vec<ScenarioEntry>, String)> {
    let origin = launcher.choices.beacon_origin(&launcher.directories)?;
    let selection = match origin.changes() {
        Some(changes) => select(entries, &changes, launcher),
        None if origin.checkout_and_commit().is_some() => {
            change_selection::select_all(entries, "git cannot tell what this branch changed")
        }
        None => change_selection::select_all(entries, "there is no checkout to compare"),
    };
    Ok(apply_selection_to_choices(selection, &mut launcher.choices))
}

/// Goes by `paths`, and by coverage for the files and the runs of which that has been measured.
fn select(
    entries: Vec<ScenarioEntry>,
    changes: &CheckoutChanges,
    launcher: &mut BatchLauncher,
) -> ChangeSelection {
    let (root, reached) = (
        &changes.checkout.root,
        ReachedFilesCache::load(changes, &launcher.directories),
    );
    let mut selection = change_selection::select_for_changes(entries.clone(), root, &changes.files);
    // A constant or a type may matter to a run that reaches none of its file's statements.
    let lines = if reached.files.is_empty() {
        Vec::new()
    } else {
        changes.read_changed_lines()
    };
    let measurable = lines
        .into_iter()
        .filter(|file| reached.files.contains(&file.path) && file.is_inside_functions());
    let measured: Vec<String> = measurable.map(|file| file.path).collect();
    if measured.is_empty() {
        return selection;
    }
    let others: Vec<String> = changes
        .files
        .iter()
        .filter(|file| !measured.contains(file))
        .cloned()
        .collect();
    let for_others = if others.is_empty() {
        Vec::new()
    } else {
        change_selection::select_for_changes(entries.clone(), root, &others).entries
    };
    let mut reaching = 0;
    for entry in &entries {
        for run in reached.runs_for_scenario(entry) {
            if measured.iter().any(|file| run.files.contains(file)) {
                reaching += 1;
                let is_usual = run.via == entry.scenario.default_mode()
                    || !run
                        .agent
                        .adapter()
                        .collection_modes()
                        .contains(&entry.scenario.default_mode())
                        && run.agent.adapter().collection_modes().first() == Some(&run.via);
                selection
                    .affected
                    .add_run(run.agent, (!is_usual).then_some(run.via));
                selection
                    .entries
                    .extend((!selection.entries.contains(entry)).then(|| entry.clone()));
            } else if !for_others.contains(entry) {
                launcher.options.excluded_combinations.insert((
                    run.scenario.clone(),
                    run.agent,
                    run.via,
                ));
            }
        }
    }
    selection.reason = format!(
        "by coverage, {} reached the {}, and {} that did not are left out. What was never measured goes by `paths`: {}",
        pluralize(reaching, "measured run"),
        pluralize(measured.len(), "changed Go file"),
        launcher.options.excluded_combinations.len(),
        selection.reason,
    );
    selection
}

/// Chooses the agents and the paths of a selection, where the user has chosen none.
pub(super) fn apply_selection_to_choices(
    ChangeSelection {
        entries,
        affected: reach,
        reason,
    }: ChangeSelection,
    choices: &mut RunChoices,
) -> (Vec<ScenarioEntry>, String) {
    let mut picked = vec![reason];
    // The live model costs money, and drives one agent.
    let is_free = choices.model() == ModelKind::Scripted;
    if is_free && choices.agents.is_empty() && !reach.agents.is_empty() {
        choices.agents = reach
            .agents
            .iter()
            .map(|agent| AgentChoice::One(*agent, None))
            .collect();
        picked.push(format!(
            "with {}",
            reach
                .agents
                .iter()
                .map(|agent| agent.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        ));
    }
    if is_free && choices.modes.is_empty() && !reach.collection_modes().is_empty() {
        choices.modes = reach.collection_modes();
        picked.push(format!(
            "via {}",
            CollectionMode::format_list(&choices.modes)
        ));
    }
    (entries, picked.join("; "))
}
