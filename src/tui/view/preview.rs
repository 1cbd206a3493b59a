//! Draws the Preview box of the Run screen, which shows what the selected scenario does and how its
//! latest runs went.

use std::collections::BTreeMap;

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, PANE_FRAME_HEIGHT, PANE_FRAME_WIDTH, PaneBorder};
use crate::format::record::CollectionMode;
use crate::format::scenario::ScenarioEntry;
use crate::store::history::RunHistoryEntry;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{DashboardState, RunScreenPane, ScenarioPickerItem, run_status_label};
use crate::tui::styling::{StyleRole, StyledLine, replace_flags_with_settings};

/// The width of the labels that start the preview's sections, such as `last` and `prompt`.
const SECTION_LABEL_WIDTH: usize = 8;
/// The columns of the top border that are not free for the file path.
const TITLE_MARGIN: usize = 12;
const AGENT_COLUMN_WIDTH: usize = 9;

/// Draws the preview of the selected scenario, or an empty box if none is selected.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let state = canvas.state;
    let mut border = PaneBorder::new("Preview", false);
    let Some(item) = state.picker.selected() else {
        let content_area = canvas.draw_pane(area, border);
        if state.picker.is_fold_selected() {
            canvas.draw_wrapped(content_area, &folded_scenario_lines(state));
        }
        return;
    };

    let source = match item.path() {
        Some(path) => {
            let shown_path = state.environment.directories.abbreviate_path(path);
            let fits = shown_path.len() + TITLE_MARGIN <= usize::from(area.width);
            if fits {
                shown_path
            } else {
                "your own file".to_owned()
            }
        }
        None => "shipped".to_owned(),
    };
    border = border.with_subtitle(StyledLine::new(StyleRole::Muted, source));

    let lines = preview_lines(state, item);
    if is_too_long_for_pane(&lines, area) && canvas.has_focus(RunScreenPane::Scenarios) {
        border = border.with_note(state.key_hint(KeyScope::Scenarios, KeyAction::Preview, "more"));
    }
    let content_area = canvas.draw_pane(area, border);
    canvas.draw_wrapped(content_area, &lines);
}

/// Returns each reason why scenarios cannot run, with their ids under it.
fn folded_scenario_lines(state: &DashboardState) -> Vec<StyledLine> {
    let mut ids_by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for item in state.picker.items_that_cannot_run() {
        let reason = state
            .picker
            .skip_reason(&item.id())
            .unwrap_or(item.description());
        ids_by_reason
            .entry(reason)
            .or_default()
            .push(item.id().into_owned());
    }

    let mut lines = Vec::new();
    for (reason, ids) in ids_by_reason {
        lines.push(StyledLine::new(
            StyleRole::Text,
            replace_flags_with_settings(reason),
        ));
        let indent = StyledLine::default().append_spaces(2).indent_wrapped_here();
        lines.push(indent.append(StyleRole::Muted, ids.join(", ")));
    }
    lines
}

/// Returns an item's own preview, with a scenario's [`run_status_lines`] after its description.
fn preview_lines(state: &DashboardState, item: ScenarioPickerItem<'_>) -> Vec<StyledLine> {
    let mut lines = item.preview_rows(&state.environment);
    if let ScenarioPickerItem::Scenario(entry) = item {
        // The description, if there is one, is the first line.
        let after_description = usize::from(entry.scenario.description.is_some());
        lines.splice(
            after_description..after_description,
            run_status_lines(state, entry),
        );
    }
    lines
}

/// Returns a line on why the scenario cannot run with the current settings, if it cannot. Then
/// comes a line for each agent that has run it, with the latest outcome in each collection mode
/// (how Beacon collects: `ci`, `user` or `system`).
fn run_status_lines(state: &DashboardState, entry: &ScenarioEntry) -> Vec<StyledLine> {
    let mut lines = Vec::new();
    if let Some(reason) = state.picker.skip_reason(&entry.scenario.id) {
        let line = StyledLine::new(StyleRole::Warn, "cannot run: ")
            .indent_wrapped_here()
            .append(StyleRole::Warn, reason);
        lines.push(line);
    }

    let row_ids = vec![entry.scenario.id.clone()];
    if state.picker.with_shipped_counterparts(row_ids).len() > 1 {
        let note = "The shipped scenario with this id has other checks, so it runs too.";
        lines.push(StyledLine::new(StyleRole::Muted, note));
    }

    let latest_runs = latest_runs_by_agent_and_mode(state, &entry.scenario.id);
    for (index, (agent, runs_by_mode)) in latest_runs.into_iter().enumerate() {
        let section_label = if index == 0 { "last" } else { "" };
        let mut line = StyledLine::new(StyleRole::Accent, section_label)
            .fit_to_width(SECTION_LABEL_WIDTH)
            .indent_wrapped_here()
            .concat(StyledLine::new(StyleRole::Text, agent).fit_to_width(AGENT_COLUMN_WIDTH));
        for (mode, run) in runs_by_mode {
            let (role, status) = run_status_label(run);
            line = line
                .append(StyleRole::Muted, mode)
                .append_spaces(1)
                .append(role, status)
                .append_spaces(2);
        }
        lines.push(line);
    }
    lines
}

/// Returns a scenario's latest judged run for each agent and collection mode, ignoring replays, in
/// which no agent ran.
fn latest_runs_by_agent_and_mode<'a>(
    state: &'a DashboardState,
    scenario_id: &str,
) -> BTreeMap<&'a str, BTreeMap<CollectionMode, &'a RunHistoryEntry>> {
    let mut latest_runs: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    for run in state.history.judged_runs_of(scenario_id) {
        if run.replay_of.is_none() {
            // The history is sorted newest first, so the first run for a key is kept.
            let runs_by_mode = latest_runs.entry(run.tested.agent.label()).or_default();
            runs_by_mode.entry(run.tested.via).or_insert(run);
        }
    }
    latest_runs
}

/// Whether `lines`, once wrapped, need more rows than a pane drawn in `pane_area` has.
fn is_too_long_for_pane(lines: &[StyledLine], pane_area: Rect) -> bool {
    let width = usize::from(pane_area.width.saturating_sub(PANE_FRAME_WIDTH));
    let height = usize::from(pane_area.height).saturating_sub(PANE_FRAME_HEIGHT);
    let mut wrapped_lines = lines.iter().flat_map(|line| line.wrap(width));
    wrapped_lines.nth(height).is_some()
}
