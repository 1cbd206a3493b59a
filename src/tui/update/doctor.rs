//! The doctor's pane: showing a fix, and running it.

use super::context::Update;
use super::dialog;
use crate::base::problem::Result;
use crate::base::progress;
use crate::engine::doctor::{CheckName, Fix, Repair};
use crate::store::verdict::Outcome;
use crate::tui::keys::{Action, Scope};
use crate::tui::look::{Role, Row, without_flags};
use crate::tui::message::{ExternalCommand, Request, Work};
use crate::tui::state::{Dialog, Intent, Output, Pane, Purpose};

pub(super) fn on_action(update: &mut Update<'_>, action: Action) {
    let doctor = &mut update.state.doctor;
    match action {
        Action::Move(motion) => doctor.cursor.step(motion, doctor.checks.len()),
        Action::Enter => offer_fix(update),
        Action::Examine => update.ask_for(Work::Examine),
        Action::Copy => match doctor
            .selected()
            .and_then(|check| check.fix.as_ref())
            .map(Fix::to_string)
        {
            Some(fix) => dialog::copy(update, fix),
            None => update.tell("This check needs no fix."),
        },
        _ => {}
    }
}

/// What stops a run or makes its verdict worthless comes first, then the news of the last batch, then warnings.
pub(super) fn fix_gravest(update: &mut Update<'_>) {
    let state = &mut *update.state;
    let is_on_a_problem = state.focus == Pane::Doctor
        && state
            .doctor
            .selected()
            .is_some_and(|check| check.fix.is_some());
    let urgent = if is_on_a_problem {
        Some(state.doctor.cursor.index)
    } else {
        state.doctor.urgent()
    };
    if urgent.is_none() && state.has_gap_to_drop() {
        return update.ask_for(Work::FindFixed);
    }
    if urgent.is_none()
        && state
            .board()
            .worst()
            .is_some_and(|worst| worst != Outcome::Pass)
    {
        state.focus = Pane::Verdict;
        state.board_mut().pinned = false;
        return state.board_mut().select_gravest();
    }
    match urgent.or(state.doctor.gravest()) {
        Some(index) => {
            state.doctor.cursor.index = index;
            offer_fix(update);
        }
        None => update.tell("There is nothing to fix."),
    }
}

fn offer_fix(update: &mut Update<'_>) {
    let Some(check) = update.state.doctor.selected().cloned() else {
        return;
    };
    let is_collectors = matches!(
        check.name,
        CheckName::CollectorBinary | CheckName::CollectorFreshness
    );
    if is_collectors
        && matches!(check.fix, Some(Fix::Advice(_)))
        && update.state.setup.collector_instructions.is_some()
    {
        return dialog::ask_for_collector_command(
            update,
            update
                .state
                .last_round
                .clone()
                .map(|last| Request::Build(last.into())),
        );
    }
    let mut body = Row::labelled(
        Row::of(check.status, check.status).fit(6),
        Role::Text,
        &without_flags(&check.detail),
    );
    let settings = update.state.keys.name(Scope::Anywhere, Action::Choose);
    let (question, purpose) = match (&check.fix, check.fix.as_ref().and_then(Fix::command)) {
        (Some(Fix::Automatic(repair)), _) => (
            "Do that now?".to_owned(),
            Purpose::Ask(Intent::Repair(repair.clone())),
        ),
        (_, Some(command)) => (
            "Run that now? It gets the terminal until it ends.".to_owned(),
            Purpose::Ask(Intent::Shell(command.to_owned())),
        ),
        (advice, None) => (
            format!("This one is yours to do. After this box, {settings} opens the settings."),
            Purpose::Tell(advice.as_ref().map(Fix::to_string)),
        ),
    };
    if let Some(fix) = &check.fix {
        let words = if let Fix::Advice(advice) = fix {
            without_flags(advice).into_owned()
        } else {
            fix.to_string()
        };
        body.push(Row::default());
        body.extend(Row::labelled(
            Row::of(Role::Accent, "fix").fit(6),
            Role::Strong,
            &words,
        ));
        body.extend([Row::default(), Row::of(Role::Text, question)]);
    }
    update
        .state
        .dialogs
        .push_back(Dialog::new(Role::Focus, check.name, body, purpose));
}

pub(super) fn repair(update: &mut Update<'_>, repair: Repair) {
    let body = Row::lines(Role::Strong, &repair.to_string());
    update.state.dialogs.push_front(Dialog::new(
        Role::Focus,
        "Fixing",
        body,
        Purpose::Repairing(Output::default()),
    ));
    update.ask_for(Work::Repair(repair));
}

pub(super) fn repairing(update: &mut Update<'_>, news: progress::Update) {
    if let Some(Dialog {
        purpose: Purpose::Repairing(output),
        ..
    }) = update.state.dialogs.front_mut()
    {
        output.take(news);
    }
}

pub(super) fn repaired(update: &mut Update<'_>, result: Result<()>) {
    let dialog = update
        .state
        .dialogs
        .pop_front_if(|dialog| matches!(dialog.purpose, Purpose::Repairing(_)));
    let Some(Dialog {
        purpose: Purpose::Repairing(output),
        ..
    }) = dialog
    else {
        return;
    };
    match result {
        Ok(()) => update.state.toast = Some(Row::of(Role::Pass, "The fix is done.")),
        Err(problem) => {
            let mut body = Row::problem(&problem);
            body.extend(
                (!output.rows.is_empty())
                    .then(Row::default)
                    .into_iter()
                    .chain(output.all()),
            );
            update.state.dialogs.push_front(Dialog::new(
                Role::Fail,
                "The fix failed",
                body,
                Purpose::Tell(None),
            ));
        }
    }
    update.ask_for(Work::Examine);
}

pub(super) fn came_back(update: &mut Update<'_>, external: &ExternalCommand, result: Result<()>) {
    let (title, next) = match external {
        ExternalCommand::Edit(_) => ("The editor failed", Work::LoadSuite),
        ExternalCommand::Shell(_) => ("The fix failed", Work::Examine),
    };
    result
        .err()
        .iter()
        .for_each(|problem| update.complain(title, problem));
    update.ask_for(next);
}
