//! The scenarios' pane.

use super::context::UpdateContext;
use super::{batch, gaps, saved_runs};
use crate::base::error::Result;
use crate::format::scenario::ScenarioSuite;
use crate::tui::keys::{CursorMotion, KeyAction};
use crate::tui::message::{BackgroundWork, DashboardEffect, ExternalCommand, WriteFileRequest};
use crate::tui::state::{OverlayPage, PagerState, ScenarioPickerItem};

pub(super) fn on_action(update: &mut UpdateContext<'_>, action: KeyAction) {
    let state = &mut *update.state;
    let length = state.picker.visible_items().len();
    let Some(item) = state.picker.selected() else {
        return;
    };
    let id = item.id().into_owned();
    match action {
        KeyAction::Move(motion) => state.picker.cursor.move_by(motion, length),
        KeyAction::Mark if matches!(item, ScenarioPickerItem::Broken(_)) => {
            update.show_toast("A broken file cannot run.")
        }
        KeyAction::Mark => {
            if !state.picker.marked.remove(&id) {
                state.picker.marked.insert(id);
            }
            state.picker.cursor.move_by(CursorMotion::Down, length);
        }
        KeyAction::Enter if !state.picker.marked.is_empty() => {
            let marked = state.picker.marked.iter().cloned().collect();
            batch::run_scenarios(update, marked);
        }
        KeyAction::Enter if matches!(item, ScenarioPickerItem::Scenario(_)) => {
            batch::run_scenarios(update, vec![id])
        }
        KeyAction::Enter | KeyAction::Preview => {
            let text = PagerState::new(item.preview_rows(&state.environment.directories));
            state.pages.push(OverlayPage::Text { title: id, text });
        }
        KeyAction::Edit => match item.path() {
            Some(path) => {
                update
                    .effects
                    .push(DashboardEffect::RunExternalCommand(ExternalCommand::Edit(
                        path.to_owned(),
                    )))
            }
            None => update.start_work(BackgroundWork::WriteFile(
                WriteFileRequest::CopyShippedScenario(id),
            )),
        },
        KeyAction::OpenLast => {
            let last = state
                .history
                .judged_runs_of(&id)
                .next()
                .map(|run| run.dir.clone());
            match last {
                Some(dir) => saved_runs::open_runs(update, BackgroundWork::OpenRuns(vec![dir])),
                None => update.show_toast(format!("{id} has not run yet.")),
            }
        }
        _ => {}
    }
}

pub(super) fn on_suite_loaded(update: &mut UpdateContext<'_>, suite: Result<ScenarioSuite>) {
    let gist = |suite: &ScenarioSuite| (suite.entries.len(), suite.invalid_files.clone());
    let before = update.state.picker.suite().map(|suite| gist(suite));
    // The doctor has a check of the scenarios.
    if before.is_some() && before != suite.as_ref().ok().map(gist) {
        update.start_work(BackgroundWork::RunDoctor);
    }
    update.state.picker.load(suite);
    gaps::refresh(update);
}
