//! `run --changed`: narrowing the scenarios to a change, and widening the choices that were left open.

use super::launch::Launcher;
use super::reached::Reached;
use crate::agent::AgentChoice;
use crate::base::problem::Result;
use crate::base::text::count;
use crate::beacon::changes::Changes;
use crate::engine::runner::changed::{self, Selection};
use crate::engine::settings::choices::Choices;
use crate::format::record::Via;
use crate::format::scenario::Entry;
use crate::store::meta::ModelKind;

/// Gives the scenarios for what the branch has changed, and says how it chose.
pub fn choose(entries: Vec<Entry>, launcher: &mut Launcher) -> Result<(Vec<Entry>, String)> {
    let origin = launcher.choices.origin(&launcher.places)?;
    let selection = match origin.changes() {
        Some(changes) => select(entries, &changes, launcher),
        None if origin.sources().is_some() => {
            changed::everything(entries, "git cannot tell what this branch changed")
        }
        None => changed::everything(entries, "there is no checkout to compare"),
    };
    Ok(widen(selection, &mut launcher.choices))
}

/// Goes by `paths`, and by coverage for the files and the runs of which that has been measured.
fn select(entries: Vec<Entry>, changes: &Changes, launcher: &mut Launcher) -> Selection {
    let (root, reached) = (
        &changes.checkout.root,
        Reached::recall(changes, &launcher.places),
    );
    let mut selection = changed::select(entries.clone(), root, &changes.files);
    // A constant or a type may matter to a run that reaches none of its file's statements.
    let lines = if reached.files.is_empty() {
        Vec::new()
    } else {
        changes.lines()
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
        changed::select(entries.clone(), root, &others).entries
    };
    let mut reaching = 0;
    for entry in &entries {
        for run in reached.runs_of(entry) {
            if measured.iter().any(|file| run.files.contains(file)) {
                reaching += 1;
                let is_usual = run.via == entry.scenario.own_via()
                    || !run.agent.get().paths().contains(&entry.scenario.own_via())
                        && run.agent.get().paths().first() == Some(&run.via);
                selection
                    .reach
                    .add_run(run.agent, (!is_usual).then_some(run.via));
                selection
                    .entries
                    .extend((!selection.entries.contains(entry)).then(|| entry.clone()));
            } else if !for_others.contains(entry) {
                launcher
                    .options
                    .spared
                    .insert((run.scenario.clone(), run.agent, run.via));
            }
        }
    }
    selection.reason = format!(
        "by coverage, {} reached the {}, and {} that did not are left out. What was never measured goes by `paths`: {}",
        count(reaching, "measured run"),
        count(measured.len(), "changed Go file"),
        launcher.options.spared.len(),
        selection.reason,
    );
    selection
}

/// Chooses the agents and the paths of a selection, where the user has chosen none.
pub(super) fn widen(
    Selection {
        entries,
        reach,
        reason,
    }: Selection,
    choices: &mut Choices,
) -> (Vec<Entry>, String) {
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
    if is_free && choices.via.is_empty() && !reach.paths().is_empty() {
        choices.via = reach.paths();
        picked.push(format!("via {}", Via::name_of(&choices.via)));
    }
    (entries, picked.join("; "))
}
