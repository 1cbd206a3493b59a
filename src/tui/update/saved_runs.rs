//! What can be done with saved runs, from any screen that selects some.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::context::UpdateContext;
use super::{batch, dialog, diff, pages};
use crate::analysis::mutate::MutationResult;
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::store::JudgedRun;
use crate::store::{self, history};
use crate::tui::keys::KeyAction;
use crate::tui::message::{BackgroundWork, WriteFileRequest};
use crate::tui::state::DashboardRunRequest;
use crate::tui::state::{
    DashboardScreen, JobDisplayState, JobDisplayStatus, ListCursor, LogPageQuery, OpenedRunsState,
    OverlayPage, PagerState, PromptKind, RunListState, RunScreenPane,
};
use crate::tui::styling::{StyleRole, StyledLine};

pub(super) fn on_action(update: &mut UpdateContext<'_>, action: KeyAction) {
    let (runs, scenarios): (Vec<PathBuf>, BTreeSet<String>) =
        update.state.selected_runs().into_iter().unzip();
    match (action, runs.as_slice()) {
        (KeyAction::Log, []) if pages::try_open_live_log(update, None) => {}
        (_, []) => update.show_toast("That needs a run that has ended."),
        (KeyAction::Export, _) => {
            let name = if let [run] = runs.as_slice() {
                history::run_name(run)
            } else {
                "runs".to_owned()
            };
            let help = [
                "Secrets are masked. Prompts, commands and their output remain, so look before you share.",
            ];
            dialog::open_prompt(
                update,
                "Export as",
                &help,
                PromptKind::ArchiveFile(runs),
                &format!("{name}.tar.gz"),
            );
        }
        (KeyAction::DraftScenario, [run]) => {
            let help = ["Its script and expectations will be what happened in this run."];
            dialog::open_prompt(
                update,
                "The new scenario's id",
                &help,
                PromptKind::ScenarioId(Some(run.clone())),
                "",
            );
        }
        (KeyAction::DraftGap, [run]) => {
            let check = update
                .state
                .shown_runs()
                .selected_finding()
                .filter(|_| update.state.screen == DashboardScreen::Run)
                .map(|finding| finding.check.clone());
            update.start_work(BackgroundWork::WriteFile(WriteFileRequest::DraftGap {
                run: run.clone(),
                check,
            }));
        }
        (KeyAction::RunAgain, _) => batch::submit_request(
            update,
            DashboardRunRequest::RunAgain(scenarios.into_iter().collect(), runs),
        ),
        (KeyAction::Replay, _) => batch::submit_request(update, DashboardRunRequest::Replays(runs)),
        (KeyAction::Diff, _) => diff_with_previous(update, runs),
        (KeyAction::Log, _) => pages::open_log(update, LogPageQuery::new(runs, store::LOG)),
        (KeyAction::Verify, _) => {
            update.show_toast(format!("Judging {} again…", pluralize(runs.len(), "run")));
            update.start_work(BackgroundWork::VerifyRuns(runs));
        }
        (KeyAction::Mutate, [run]) => {
            update.state.pages.push(OverlayPage::Mutants {
                name: history::run_name(run),
                text: None,
            });
            update.start_work(BackgroundWork::MutateRun(run.clone()));
        }
        (KeyAction::Timeline, [run]) => {
            update.state.pages.push(OverlayPage::Timeline {
                run: run.clone(),
                timeline: None,
                cursor: ListCursor::default(),
            });
            update.start_work(BackgroundWork::LoadTimeline(run.clone()));
        }
        _ => update.show_toast("That takes one run: move down to it."),
    }
}

fn diff_with_previous(update: &mut UpdateContext<'_>, after: Vec<PathBuf>) {
    let all = update.state.history.all_runs();
    let names: BTreeSet<String> = after.iter().map(|run| history::run_name(run)).collect();
    let previous = |run: &'_ history::RunHistoryEntry| match &run.replay_of {
        Some(original) => all
            .iter()
            .find(|other| other.name == *original)
            .or_else(|| history::previous_comparable_run(all, run)),
        None => history::previous_comparable_run(all, run),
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
        update.show_toast("The history has no earlier run to compare with.");
    } else {
        diff::open_diff(update, [before, after]);
    }
}

/// Shows saved runs on the Run screen, once `work` has read them.
pub(super) fn open_runs(update: &mut UpdateContext<'_>, work: BackgroundWork) {
    let board = RunListState {
        is_loading: true,
        ..RunListState::default()
    };
    update.state.opened_runs = Some(OpenedRunsState {
        board,
        return_screen: update.state.screen,
    });
    update.state.focus = RunScreenPane::Verdict;
    update.show_screen(DashboardScreen::Run);
    update.start_work(work);
}

pub(super) fn on_runs_opened(update: &mut UpdateContext<'_>, jobs: Result<Vec<JobDisplayState>>) {
    if let Some(visit) = &mut update.state.opened_runs {
        let failed = |problem| RunListState {
            error: Some(problem),
            ..RunListState::default()
        };
        visit.board = jobs.map_or_else(failed, RunListState::from_saved_jobs);
    }
}

pub(super) fn on_runs_verified(update: &mut UpdateContext<'_>, runs: Result<Vec<JudgedRun>>) {
    let runs = match runs {
        Ok(runs) => runs,
        Err(problem) => return update.show_error("It cannot be judged", &problem),
    };
    let state = &mut *update.state;
    for board in [&mut state.live_runs]
        .into_iter()
        .chain(state.opened_runs.as_mut().map(|visit| &mut visit.board))
    {
        for job in &mut board.jobs {
            if let Some(run) = runs.iter().find(|run| Some(&run.dir) == job.dir.as_ref()) {
                job.status = JobDisplayStatus::Judged(Box::new(run.clone()));
            }
        }
    }
    let result = match runs.as_slice() {
        [JudgedRun { verdict, .. }] => {
            let reason = verdict
                .reason
                .as_ref()
                .map(|reason| format!(" {reason}"))
                .unwrap_or_default();
            StyledLine::new(verdict.outcome, verdict.headline()).append(StyleRole::Muted, reason)
        }
        _ => RunListState::from_saved_jobs(
            runs.into_iter()
                .map(JobDisplayState::from_saved_run)
                .collect(),
        )
        .totals_row(),
    };
    state.toast = Some(StyledLine::new(StyleRole::Text, "Judged again: ").concat(result));
    update.start_work(BackgroundWork::LoadHistory);
}

pub(super) fn on_mutations_finished(
    update: &mut UpdateContext<'_>,
    mutants: Result<Vec<MutationResult>>,
) {
    if let Some(OverlayPage::Mutants { text, .. }) = update.state.pages.last_mut() {
        *text = Some(mutants.map(|mutants| PagerState::new(mutant_rows(mutants))));
    }
}

/// Those that were missed come first.
fn mutant_rows(mut mutants: Vec<MutationResult>) -> Vec<StyledLine> {
    mutants.sort_by_key(|mutant| mutant.caught);
    let caught = mutants.iter().filter(|mutant| mutant.caught).count();
    let role = if caught == mutants.len() {
        StyleRole::Pass
    } else {
        StyleRole::Fail
    };
    let summary = StyledLine::new(
        role,
        format!(
            "{caught} of {} caught.",
            pluralize(mutants.len(), "mutation")
        ),
    );
    let row = |mutant: &MutationResult| {
        let word = if mutant.caught {
            StyledLine::new(StyleRole::Pass, "caught ")
        } else {
            StyledLine::new(StyleRole::Fail, "MISSED ")
        };
        let by = mutant
            .caught_by
            .first()
            .map(|check| format!(" → {check}"))
            .unwrap_or_default();
        let mode = StyledLine::new(StyleRole::Strong, &mutant.mode).fit_to_width(18);
        word.concat(mode)
            .indent_wrapped_here()
            .append(StyleRole::Text, &mutant.damage)
            .append(StyleRole::Accent, by)
    };
    let head = [
        summary.append(
            StyleRole::Muted,
            " Each damaged a copy; the saved run is as it was.",
        ),
        StyledLine::default(),
    ];
    head.into_iter().chain(mutants.iter().map(row)).collect()
}
