//! Keys on the History screen.

use std::path::PathBuf;

use clap::ValueEnum;

use super::context::Update;
use super::{dialog, diff, saved};
use crate::base::text::count;
use crate::store::history::Listed;
use crate::store::verdict::Outcome;
use crate::tui::keys::{Action, Motion};
use crate::tui::look::{Role, Row};
use crate::tui::message::Work;
use crate::tui::state::{Intent, Mark, Screen, turned};

/// How many runs the question before deleting names.
const NAMED: usize = 200;

fn dirs(runs: &[&Listed]) -> Vec<PathBuf> {
    runs.iter().map(|run| run.dir.clone()).collect()
}

/// A run of the Go tool has no batch, and stands for itself.
fn batch_of(run: &Listed) -> Mark {
    run.batch
        .clone()
        .map_or_else(|| Mark::Run(run.name.clone()), Mark::Batch)
}

pub(super) fn on_action(update: &mut Update<'_>, action: Action) {
    let history = &mut update.state.history;
    match (action, history.selected().cloned()) {
        (Action::Back, _) if !history.marks.is_empty() => history.marks.clear(),
        (Action::Back, _) if history.outcome.is_none() => update.show(Screen::Run),
        (Action::Back | Action::Outcomes, _) => {
            let outcomes = Outcome::value_variants().iter().rev().copied().map(Some);
            let next = turned(
                &[None].into_iter().chain(outcomes).collect::<Vec<_>>(),
                history.outcome,
                true,
            );
            history.outcome = next.filter(|_| action == Action::Outcomes);
            history.refilter();
        }
        (Action::Move(motion), _) => history.cursor.step(motion, history.count()),
        (Action::Mark, Some(run)) => {
            history.toggle(Mark::Run(run.name));
            history.cursor.step(Motion::Down, history.count());
        }
        (Action::MarkBatch, Some(run)) => history.toggle(batch_of(&run)),
        (Action::Enter, Some(run)) => saved::visit(update, Work::Open(vec![run.dir])),
        (Action::WholeBatch, Some(run)) => {
            let runs = dirs(&history.marked(&batch_of(&run)));
            saved::visit(update, Work::Open(runs));
        }
        (Action::Delete, Some(run)) => offer_to_delete(update, &run),
        _ => {}
    }
    peek(update);
}

/// Asks for the verdict of the run under the cursor.
pub(super) fn peek(update: &mut Update<'_>) {
    if let Some(run) = update
        .state
        .history
        .selected()
        .filter(|_| update.state.screen == Screen::History)
    {
        update.ask_for(Work::Peek(run.dir.clone()));
    }
}

fn offer_to_delete(update: &mut Update<'_>, selected: &Listed) {
    let history = &update.state.history;
    let is_marked = |run: &&Listed| history.marks.iter().any(|mark| mark.covers(run));
    let runs = if history.marks.is_empty() {
        vec![selected]
    } else {
        history.all().iter().filter(is_marked).collect()
    };
    let mut body = vec![
        Row::of(
            Role::Text,
            "Logs and verdicts go too, and cannot be brought back.",
        ),
        Row::default(),
    ];
    body.extend(
        runs.iter()
            .take(NAMED)
            .map(|run| Row::of(Role::Strong, &run.name)),
    );
    body.extend(
        (runs.len() > NAMED)
            .then(|| Row::of(Role::Muted, format!("and {} more", runs.len() - NAMED))),
    );
    dialog::ask(
        update,
        format!("Delete {}?", count(runs.len(), "run")),
        body,
        Intent::Delete(dirs(&runs)),
    );
}

pub(super) fn diff_marked(update: &mut Update<'_>) {
    let history = &update.state.history;
    let here = history
        .selected()
        .map(|run| match history.marks.as_slice() {
            [Mark::Batch(_)] => batch_of(run),
            _ => Mark::Run(run.name.clone()),
        });
    let marks = match (history.marks.as_slice(), &here) {
        ([one, other], _) => [one, other],
        ([one], Some(here)) if one != here => [one, here],
        ([_], _) => return update.tell("Move to the other run, or mark it too."),
        _ => return update.tell("A diff takes two marks: two runs, or two batches."),
    };
    let mut sides = marks.map(|mark| history.marked(mark));
    sides.sort_by_key(|runs| runs.iter().map(|run| run.started).min());
    diff::compare(update, sides.map(|runs| dirs(&runs)));
}
