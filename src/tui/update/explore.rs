//! Handles the keys and the progress of the Explore screen, which runs randomly generated agent
//! sessions in search of failures.

use super::context::{UpdateContext, progress_text};
use super::saved_runs;
use crate::base::error::Result;
use crate::base::progress::ProgressUpdate;
use crate::engine::events::ExploreProgress;
use crate::engine::jobs::request::ExplorePlan;
use crate::tui::keys::KeyAction;
use crate::tui::message::BackgroundWork;
use crate::tui::state::{DashboardScreen, ListCursor};

/// The numbers of sessions that the user can step through.
const SESSION_COUNT_STEPS: [u64; 7] = [10, 30, 100, 300, 1000, 3000, 10_000];
/// Seeds stay below this, so that they are short enough to read and to type.
const SEED_LIMIT: u64 = 1_000_000;

pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let screen = &mut context.state.exploration;
    let session_count = screen.session_count;
    match action {
        KeyAction::Back => context.show_screen(DashboardScreen::Run),
        KeyAction::Move(motion) => screen
            .cursor
            .move_by(motion, screen.progress.findings.len()),
        KeyAction::RepeatMore => {
            let larger = SESSION_COUNT_STEPS
                .into_iter()
                .find(|step| *step > session_count);
            screen.session_count = larger.unwrap_or(session_count);
        }
        KeyAction::RepeatLess => {
            let smaller = SESSION_COUNT_STEPS
                .into_iter()
                .rfind(|step| *step < session_count);
            screen.session_count = smaller.unwrap_or(session_count);
        }
        KeyAction::Cancel if screen.is_running => {
            context.start_work(BackgroundWork::StopGeneratedSessions);
        }
        KeyAction::RunAll => start_exploring(context),
        KeyAction::Enter => match screen.selected().map(|finding| finding.run.dir.clone()) {
            Some(run_dir) => saved_runs::open_runs(context, vec![run_dir]),
            None => start_exploring(context),
        },
        KeyAction::Edit => {
            if let Some(finding) = screen.selected() {
                let scenario_path = finding.scenario.clone();
                context.open_editor(scenario_path);
            }
        }
        _ => {}
    }
}

/// Starts a new exploration, and clears the findings of the previous one. Each session that fails
/// will be shrunk, which means cut down to a smaller one that still fails.
fn start_exploring(context: &mut UpdateContext<'_>) {
    if !context.check_no_generated_sessions_run() {
        return;
    }
    // `update` must be deterministic, so it cannot draw a random seed. It uses the time that is
    // recorded in the state.
    let seed = context.state.now.as_millisecond().unsigned_abs() % SEED_LIMIT;
    let screen = &mut context.state.exploration;
    let plan = ExplorePlan {
        seed,
        session_count: screen.session_count,
        time_limit: None,
        should_shrink: true,
    };

    screen.plan = Some(plan);
    screen.progress = ExploreProgress::default();
    screen.cursor = ListCursor::default();
    screen.is_running = true;
    context.start_work(BackgroundWork::Explore(plan));
}

/// Shows the progress of a build or a download that comes before the first session.
pub(super) fn on_preparing(context: &mut UpdateContext<'_>, progress: ProgressUpdate) {
    context.state.exploration.preparation_message = Some(progress_text(progress));
}

pub(super) fn on_progress(context: &mut UpdateContext<'_>, progress: ExploreProgress) {
    context.state.exploration.preparation_message = None;
    context.state.exploration.progress = progress;
}

pub(super) fn on_finished(context: &mut UpdateContext<'_>, result: Result<ExploreProgress>) {
    let progress = result.unwrap_or_else(|error| ExploreProgress {
        error: Some(error),
        ..ExploreProgress::default()
    });
    if let Some(error) = &progress.error {
        context.show_error("Cannot explore", error);
    }
    context.state.exploration.is_running = false;
    on_progress(context, progress);
}
