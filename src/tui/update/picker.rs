//! Handles the keys of the Scenarios pane, in which the user marks, runs, previews and edits
//! scenarios.

use super::context::UpdateContext;
use super::{batch, gaps, review, saved_runs};
use crate::base::error::Result;
use crate::format::scenario::ScenarioSuite;
use crate::tui::keys::{CursorMotion, KeyAction};
use crate::tui::message::{BackgroundWork, WriteFileRequest};
use crate::tui::state::{OverlayPage, PagerState, ScenarioPickerItem};

pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let state = &mut *context.state;
    let picker = &mut state.picker;
    let item_count = picker.row_count();
    let Some(item) = picker.selected() else {
        match action {
            KeyAction::Move(motion) => picker.cursor.move_by(motion, item_count),
            KeyAction::Enter | KeyAction::Preview if picker.is_fold_selected() => {
                picker.toggle_fold()
            }
            _ => {}
        }
        return;
    };
    let id = item.id().into_owned();
    let is_broken = matches!(item, ScenarioPickerItem::Broken(_));
    let can_run = matches!(item, ScenarioPickerItem::Scenario(_));

    match action {
        KeyAction::Move(motion) => picker.cursor.move_by(motion, item_count),
        KeyAction::Mark if is_broken => context.show_toast("A broken file cannot run."),
        KeyAction::Mark if !can_run => context.show_toast("This scenario cannot run."),
        KeyAction::Mark => {
            let was_marked = picker.marked_ids.remove(&id);
            if !was_marked {
                picker.marked_ids.insert(id);
            }
            picker.cursor.move_by(CursorMotion::Down, item_count);
        }
        KeyAction::Enter if !picker.marked_ids.is_empty() => {
            let marked_ids = picker.marked_or_filtered_ids();
            batch::run_scenarios(context, marked_ids);
        }
        KeyAction::Enter if can_run => {
            let ids = picker.with_shipped_counterparts(vec![id]);
            batch::run_scenarios(context, ids);
        }
        // On an item that cannot run, Enter shows why.
        KeyAction::Enter | KeyAction::Preview => {
            let text = PagerState::new(item.preview_rows(&state.environment));
            state.pages.push(OverlayPage::Text { title: id, text });
        }
        KeyAction::Edit => match item.path().map(ToOwned::to_owned) {
            Some(path) => context.open_editor(path),
            // A shipped (built-in) scenario has no file, so the editor opens once it has been
            // copied to one.
            None => context.write_file(WriteFileRequest::CopyShippedScenario(id)),
        },
        KeyAction::OpenLast => open_latest_run(context, &id),
        _ => {}
    }
}

fn open_latest_run(context: &mut UpdateContext<'_>, scenario_id: &str) {
    let latest_run = context.state.history.judged_runs_of(scenario_id).next();
    match latest_run {
        Some(run) => saved_runs::open_runs(context, vec![run.dir.clone()]),
        None => context.show_toast(format!("{scenario_id} has not run yet.")),
    }
}

pub(super) fn on_suite_loaded(context: &mut UpdateContext<'_>, suite: Result<ScenarioSuite>) {
    if let Some(old_suite) = context.state.picker.loaded_suite()
        && is_doctor_check_outdated(old_suite, &suite)
    {
        context.start_work(BackgroundWork::RunDoctor);
    }
    context.state.picker.load(suite);
    gaps::reload_if_shown(context);
    review::reassess(context);
}

/// The Doctor pane has a check that counts the scenarios and reports the invalid files. Returns
/// whether that check would have another result for the new suite (set of scenarios).
fn is_doctor_check_outdated(old_suite: &ScenarioSuite, new_suite: &Result<ScenarioSuite>) -> bool {
    let Ok(new_suite) = new_suite else {
        return true;
    };
    old_suite.entries.len() != new_suite.entries.len()
        || old_suite.invalid_files != new_suite.invalid_files
        || old_suite.inactive != new_suite.inactive
}
