//! What can be done with saved runs, from any screen that selects some.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::context::Update;
use super::{batch, dialog, diff, pages};
use crate::analysis::mutate::Mutant;
use crate::base::problem::Result;
use crate::base::text::count;
use crate::store::Judged;
use crate::store::{self, history};
use crate::tui::keys::Action;
use crate::tui::look::{Role, Row};
use crate::tui::message::{Request, Work, Writing};
use crate::tui::state::{
    Board, Cursor, Excerpt, Job, Page, Pager, Pane, Question, Screen, Stage, Visit,
};

pub(super) fn on_selected_runs(update: &mut Update<'_>, action: Action) {
    let (runs, scenarios): (Vec<PathBuf>, BTreeSet<String>) =
        update.state.selected_runs().into_iter().unzip();
    match (action, runs.as_slice()) {
        (Action::Log, []) if pages::open_live_log(update, None) => {}
        (_, []) => update.tell("That needs a run that has ended."),
        (Action::Export, _) => {
            let name = if let [run] = runs.as_slice() {
                history::name_of(run)
            } else {
                "runs".to_owned()
            };
            let help = [
                "Secrets are masked. Prompts, commands and their output remain, so look before you share.",
            ];
            dialog::prompt(
                update,
                "Export as",
                &help,
                Question::ArchiveFile(runs),
                &format!("{name}.tar.gz"),
            );
        }
        (Action::DraftScenario, [run]) => {
            let help = ["Its script and expectations will be what happened in this run."];
            dialog::prompt(
                update,
                "The new scenario's id",
                &help,
                Question::ScenarioId(Some(run.clone())),
                "",
            );
        }
        (Action::DraftGap, [run]) => {
            let check = update
                .state
                .board()
                .selected_finding()
                .filter(|_| update.state.screen == Screen::Run)
                .map(|finding| finding.check.clone());
            update.ask_for(Work::Write(Writing::DraftGap {
                run: run.clone(),
                check,
            }));
        }
        (Action::RunAgain, _) => batch::request(
            update,
            Request::Again(scenarios.into_iter().collect(), runs),
        ),
        (Action::Replay, _) => batch::request(update, Request::Replays(runs)),
        (Action::Diff, _) => diff_with_previous(update, runs),
        (Action::Log, _) => pages::open_log(update, Excerpt::of(runs, store::LOG)),
        (Action::Verify, _) => {
            update.tell(format!("Judging {} again…", count(runs.len(), "run")));
            update.ask_for(Work::Verify(runs));
        }
        (Action::Mutate, [run]) => {
            update.state.pages.push(Page::Mutants {
                name: history::name_of(run),
                text: None,
            });
            update.ask_for(Work::Mutate(run.clone()));
        }
        (Action::Timeline, [run]) => {
            update.state.pages.push(Page::Timeline {
                run: run.clone(),
                timeline: None,
                cursor: Cursor::default(),
            });
            update.ask_for(Work::Timeline(run.clone()));
        }
        _ => update.tell("That takes one run: move down to it."),
    }
}

fn diff_with_previous(update: &mut Update<'_>, after: Vec<PathBuf>) {
    let all = update.state.history.all();
    let names: BTreeSet<String> = after.iter().map(|run| history::name_of(run)).collect();
    let previous = |run: &'_ history::Listed| match &run.replay_of {
        Some(original) => all
            .iter()
            .find(|other| other.name == *original)
            .or_else(|| history::previous(all, run)),
        None => history::previous(all, run),
    };
    let earlier = all
        .iter()
        .filter(|run| names.contains(&run.name))
        .filter_map(previous);
    let before: Vec<PathBuf> = earlier
        .filter(|run| !names.contains(&run.name))
        .map(|run| run.dir.clone())
        .collect();
    if before.is_empty() {
        update.tell("The history has no earlier run to compare with.");
    } else {
        diff::compare(update, [before, after]);
    }
}

/// Shows saved runs on the Run screen, once `work` has read them.
pub(super) fn visit(update: &mut Update<'_>, work: Work) {
    let board = Board {
        loading: true,
        ..Board::default()
    };
    update.state.visit = Some(Visit {
        board,
        from: update.state.screen,
    });
    update.state.focus = Pane::Verdict;
    update.show(Screen::Run);
    update.ask_for(work);
}

pub(super) fn opened(update: &mut Update<'_>, jobs: Result<Vec<Job>>) {
    if let Some(visit) = &mut update.state.visit {
        let failed = |problem| Board {
            trouble: Some(problem),
            ..Board::default()
        };
        visit.board = jobs.map_or_else(failed, Board::of_saved);
    }
}

pub(super) fn verified(update: &mut Update<'_>, runs: Result<Vec<Judged>>) {
    let runs = match runs {
        Ok(runs) => runs,
        Err(problem) => return update.complain("It cannot be judged", &problem),
    };
    let state = &mut *update.state;
    for board in [&mut state.live]
        .into_iter()
        .chain(state.visit.as_mut().map(|visit| &mut visit.board))
    {
        for job in &mut board.jobs {
            if let Some(run) = runs.iter().find(|run| Some(&run.dir) == job.dir.as_ref()) {
                job.stage = Stage::Judged(Box::new(run.clone()));
            }
        }
    }
    let result = match runs.as_slice() {
        [Judged { verdict, .. }] => {
            let reason = verdict
                .reason
                .as_ref()
                .map(|reason| format!(" {reason}"))
                .unwrap_or_default();
            Row::of(verdict.outcome, verdict.headline()).and(Role::Muted, reason)
        }
        _ => Board::of_saved(runs.into_iter().map(Job::saved).collect()).totals(),
    };
    state.toast = Some(Row::of(Role::Text, "Judged again: ").join(result));
    update.ask_for(Work::ListHistory);
}

pub(super) fn mutated(update: &mut Update<'_>, mutants: Result<Vec<Mutant>>) {
    if let Some(Page::Mutants { text, .. }) = update.state.pages.last_mut() {
        *text = Some(mutants.map(|mutants| Pager::new(mutant_rows(mutants))));
    }
}

/// Those that were missed come first.
fn mutant_rows(mut mutants: Vec<Mutant>) -> Vec<Row> {
    mutants.sort_by_key(|mutant| mutant.caught);
    let caught = mutants.iter().filter(|mutant| mutant.caught).count();
    let role = if caught == mutants.len() {
        Role::Pass
    } else {
        Role::Fail
    };
    let summary = Row::of(
        role,
        format!("{caught} of {} caught.", count(mutants.len(), "mutation")),
    );
    let row = |mutant: &Mutant| {
        let word = if mutant.caught {
            Row::of(Role::Pass, "caught ")
        } else {
            Row::of(Role::Fail, "MISSED ")
        };
        let by = mutant
            .caught_by
            .first()
            .map(|check| format!(" → {check}"))
            .unwrap_or_default();
        let mode = Row::of(Role::Strong, &mutant.mode).fit(18);
        word.join(mode)
            .hang()
            .and(Role::Text, &mutant.damage)
            .and(Role::Accent, by)
    };
    let head = [
        summary.and(
            Role::Muted,
            " Each damaged a copy; the saved run is as it was.",
        ),
        Row::default(),
    ];
    head.into_iter().chain(mutants.iter().map(row)).collect()
}
