//! The commands that act on saved runs, such as opening, exporting, replaying and judging them
//! again. They work the same on every screen on which a run can be selected.
//!
//! To *judge* a run is to check its saved files and give a verdict. To *replay* it is to send what
//! its agent sent to Beacon again, without the agent.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::context::UpdateContext;
use super::{batch, dialog, diff, log_page, mutations, timeline};
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::store::history::{self, RunHistoryEntry};
use crate::store::{self, JudgedRun};
use crate::tui::keys::KeyAction;
use crate::tui::message::{BackgroundWork, WriteFileRequest};
use crate::tui::state::{
    DashboardRunRequest, DashboardScreen, JobDisplayState, JobDisplayStatus, LogPageQuery,
    OpenedRunsState, PromptKind, RunListState, RunScreenPane,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// Carries out a command on the selected runs, or tells the user why it cannot.
pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let selected_runs = context.state.selected_runs();
    if selected_runs.is_empty() {
        // The log is the only thing that can be opened before a run has ended.
        let has_opened_log = action == KeyAction::Log && log_page::try_open_live_log(context, None);
        if !has_opened_log {
            context.show_toast("Select a finished run first.");
        }
        return;
    }

    let run_dirs: Vec<PathBuf> = selected_runs.iter().map(|run| run.dir.clone()).collect();
    match (action, run_dirs.as_slice()) {
        (KeyAction::Export, _) => ask_for_archive_path(context, run_dirs),
        (KeyAction::RunAgain, _) => {
            let unique_ids: BTreeSet<String> = selected_runs
                .into_iter()
                .map(|run| run.scenario_id)
                .collect();
            let scenario_ids = Vec::from_iter(unique_ids);
            batch::submit_request(
                context,
                DashboardRunRequest::RunAgain {
                    scenario_ids,
                    run_dirs,
                },
            );
        }
        (KeyAction::Replay, _) => {
            batch::submit_request(context, DashboardRunRequest::Replays(run_dirs));
        }
        (KeyAction::Diff, _) => diff_with_previous(context, run_dirs),
        (KeyAction::Log, _) => log_page::open_log(context, LogPageQuery::new(run_dirs, store::LOG)),
        (KeyAction::Verify, _) => {
            context.show_toast(format!(
                "Judging {} again…",
                pluralize(run_dirs.len(), "run")
            ));
            context.start_work(BackgroundWork::VerifyRuns(run_dirs));
        }

        // These commands take exactly one run.
        (KeyAction::DraftScenario, [dir]) => ask_for_draft_scenario_id(context, dir.clone()),
        (KeyAction::DraftGap, [dir]) => draft_gap(context, dir.clone()),
        (KeyAction::Mutate, [dir]) => mutations::open_mutations(context, dir.clone()),
        (KeyAction::Timeline, [dir]) => timeline::open_timeline(context, dir.clone()),
        _ => context.show_toast("This works on one run. Move down to select one."),
    }
}

fn ask_for_archive_path(context: &mut UpdateContext<'_>, run_dirs: Vec<PathBuf>) {
    let suggested_path = match run_dirs.as_slice() {
        [dir] => format!("{}.tar.gz", history::run_name(dir)),
        _ => "runs.tar.gz".to_owned(),
    };
    let help =
        "Secrets are masked. Prompts, commands and their output remain, so look before you share.";
    let prompt = PromptKind::ArchivePath { run_dirs };
    dialog::open_prompt(context, "Export as", &[help], prompt, &suggested_path);
}

fn ask_for_draft_scenario_id(context: &mut UpdateContext<'_>, run_dir: PathBuf) {
    let help = "Its script and expectations will be what happened in this run.";
    let prompt = PromptKind::ScenarioId {
        source_run: Some(run_dir),
    };
    dialog::open_prompt(context, "The new scenario's id", &[help], prompt, "");
}

/// Drafts a known gap, a file that describes a fault so that it no longer fails a run. The fault is
/// the finding that is selected in the Verdict pane, or else the run's first failure.
fn draft_gap(context: &mut UpdateContext<'_>, run_dir: PathBuf) {
    let selected_finding = match context.state.screen {
        DashboardScreen::Run => context.state.shown_runs().selected_finding(),
        _ => None,
    };
    let check = selected_finding.map(|finding| finding.check.clone());
    context.write_file(WriteFileRequest::DraftGap {
        run: run_dir,
        check,
    });
}

/// Opens a diff of these runs against the earlier runs that are comparable with them.
fn diff_with_previous(context: &mut UpdateContext<'_>, after: Vec<PathBuf>) {
    let all_runs = context.state.history.all_runs();
    let after_names: BTreeSet<String> = after.iter().map(|dir| history::run_name(dir)).collect();

    let mut before = Vec::new();
    for run in all_runs {
        if after_names.contains(&run.name)
            && let Some(baseline) = find_baseline(all_runs, run)
            && !after_names.contains(&baseline.name)
        {
            before.push(baseline.dir.clone());
        }
    }

    if before.is_empty() {
        context.show_toast("The history has no earlier run to compare with.");
    } else {
        diff::open_diff(context, before, after);
    }
}

/// Returns the run to compare `run` with. For a replay, that is its original if it is still saved.
/// Otherwise it is the previous run of the same scenario with the same agent and Beacon setup,
/// skipping those that ended in ERROR.
fn find_baseline<'a>(
    all_runs: &'a [RunHistoryEntry],
    run: &'a RunHistoryEntry,
) -> Option<&'a RunHistoryEntry> {
    if let Some(original_name) = &run.replay_of
        && let Some(original) = all_runs.iter().find(|other| other.name == *original_name)
    {
        return Some(original);
    }
    history::previous_comparable_run(all_runs, run)
}

/// Shows the saved runs in these folders on the Run screen.
pub(super) fn open_runs(context: &mut UpdateContext<'_>, run_dirs: Vec<PathBuf>) {
    show_loading_runs(context);
    context.start_work(BackgroundWork::OpenRuns(run_dirs));
}

/// Shows on the Run screen the saved run or batch that `name` means on the command line.
pub(super) fn open_runs_by_name(context: &mut UpdateContext<'_>, name: String) {
    show_loading_runs(context);
    context.start_work(BackgroundWork::OpenRunsByName(name));
}

/// Switches to the Run screen, with a placeholder for the runs that are about to be loaded.
fn show_loading_runs(context: &mut UpdateContext<'_>) {
    context.state.opened_runs = Some(OpenedRunsState {
        run_list: RunListState {
            is_loading: true,
            ..RunListState::default()
        },
        return_screen: context.state.screen,
    });
    context.state.focus = RunScreenPane::Verdict;
    context.show_screen(DashboardScreen::Run);
}

/// Shows the runs that have been loaded, unless the user has gone back in the meantime.
pub(super) fn on_runs_opened(context: &mut UpdateContext<'_>, jobs: Result<Vec<JobDisplayState>>) {
    let Some(opened) = &mut context.state.opened_runs else {
        return;
    };
    opened.run_list = match jobs {
        Ok(jobs) => RunListState::from_saved_jobs(jobs),
        Err(error) => RunListState {
            error: Some(error),
            ..RunListState::default()
        },
    };
}

/// Shows the new verdicts of runs that were judged again, wherever those runs appear.
pub(super) fn on_runs_verified(context: &mut UpdateContext<'_>, result: Result<Vec<JudgedRun>>) {
    let runs = match result {
        Ok(runs) => runs,
        Err(error) => {
            context.show_error("Cannot judge the run", &error);
            return;
        }
    };

    let state = &mut *context.state;
    replace_verdicts(&mut state.live_runs, &runs);
    if let Some(opened) = &mut state.opened_runs {
        replace_verdicts(&mut opened.run_list, &runs);
    }
    let label = StyledLine::new(StyleRole::Text, "Judged again: ");
    state.toast = Some(label.concat(summarise_verdicts(runs)));
    context.start_work(BackgroundWork::LoadHistory);
}

fn replace_verdicts(run_list: &mut RunListState, runs: &[JudgedRun]) {
    for job in &mut run_list.jobs {
        if let Some(run) = runs.iter().find(|run| Some(&run.dir) == job.dir.as_ref()) {
            job.status = JobDisplayStatus::Judged(Box::new(run.clone()));
        }
    }
}

/// Returns the verdict of a single run, or the totals of several.
fn summarise_verdicts(runs: Vec<JudgedRun>) -> StyledLine {
    if let [JudgedRun { verdict, .. }] = runs.as_slice() {
        let reason = match &verdict.reason {
            Some(reason) => format!(" {reason}"),
            None => String::new(),
        };
        return StyledLine::new(verdict.outcome, verdict.headline())
            .append(StyleRole::Muted, reason);
    }
    let jobs = runs
        .into_iter()
        .map(JobDisplayState::from_saved_run)
        .collect();
    RunListState::from_saved_jobs(jobs).totals_row()
}
