//! The scenarios' pane.

use super::context::Update;
use super::{batch, gaps, saved};
use crate::base::problem::Result;
use crate::format::scenario::Suite;
use crate::tui::keys::{Action, Motion};
use crate::tui::message::{Effect, ExternalCommand, Work, Writing};
use crate::tui::state::{Item, Page, Pager};

pub(super) fn on_action(update: &mut Update<'_>, action: Action) {
    let state = &mut *update.state;
    let length = state.picker.items().len();
    let Some(item) = state.picker.selected() else {
        return;
    };
    let id = item.id().into_owned();
    match action {
        Action::Move(motion) => state.picker.cursor.step(motion, length),
        Action::Mark if matches!(item, Item::Broken(_)) => update.tell("A broken file cannot run."),
        Action::Mark => {
            if !state.picker.marked.remove(&id) {
                state.picker.marked.insert(id);
            }
            state.picker.cursor.step(Motion::Down, length);
        }
        Action::Enter if !state.picker.marked.is_empty() => {
            let marked = state.picker.marked.iter().cloned().collect();
            batch::run(update, marked);
        }
        Action::Enter if matches!(item, Item::Scenario(_)) => batch::run(update, vec![id]),
        Action::Enter | Action::Preview => {
            let text = Pager::new(item.preview(&state.environment.places));
            state.pages.push(Page::Reader { title: id, text });
        }
        Action::Edit => match item.path() {
            Some(path) => update
                .effects
                .push(Effect::HandOver(ExternalCommand::Edit(path.to_owned()))),
            None => update.ask_for(Work::Write(Writing::CopyOut(id))),
        },
        Action::OpenLast => {
            let last = state.history.recent(&id).next().map(|run| run.dir.clone());
            match last {
                Some(dir) => saved::visit(update, Work::Open(vec![dir])),
                None => update.tell(format!("{id} has not run yet.")),
            }
        }
        _ => {}
    }
}

pub(super) fn suite_loaded(update: &mut Update<'_>, suite: Result<Suite>) {
    let gist = |suite: &Suite| (suite.entries.len(), suite.broken.clone());
    let before = update.state.picker.suite().map(|suite| gist(suite));
    // The doctor has a check of the scenarios.
    if before.is_some() && before != suite.as_ref().ok().map(gist) {
        update.ask_for(Work::Examine);
    }
    update.state.picker.load(suite);
    gaps::refresh(update);
}
