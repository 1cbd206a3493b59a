//! The dashboard.
//!
//! The `driver` turns keys, signals and news into `message`s. `update` applies each to the `state`
//! and returns effects, which `effects` performs on other threads. `view` draws the state.

mod effects;
mod event_loop;
mod external_command;
mod input;
mod keys;
mod message;
mod settings;
mod state;
mod styling;
mod terminal;
#[cfg(test)]
mod tests;
mod update;
mod view;

use std::io::Write;
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;

use futures_util::FutureExt;

use self::effects::{BackgroundWorkers, DashboardSender, MESSAGE_QUEUE_CAPACITY};
use self::event_loop::DashboardEventLoop;
use self::message::{DashboardExit, DashboardMessage};
pub use self::settings::DashboardLaunchConfig;
use self::settings::{DashboardSettings, LaunchConfigLoader};
use self::state::DashboardState;
use self::styling::TerminalCapabilities;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::text::printable;
use crate::store::history::run_name;

/// `open` names a run to show first.
pub fn run(launch: LaunchConfigLoader, open: Option<String>) -> Result<ExitCode> {
    let mut state = DashboardState::new(DashboardSettings::load(&launch)?);
    (state.terminal_support, state.time_zone) = (
        TerminalCapabilities::detect(|name| std::env::var(name).ok()),
        jiff::tz::TimeZone::system(),
    );

    let exit = crate::engine::block_on(drive(&mut state, launch, open))?;
    Ok(farewell(&state, exit))
}

async fn drive(
    state: &mut DashboardState,
    launch: LaunchConfigLoader,
    open: Option<String>,
) -> Result<DashboardExit> {
    let (sender, messages) = tokio::sync::mpsc::channel(MESSAGE_QUEUE_CAPACITY);
    report_panics(DashboardSender(sender.clone()));
    input::spawn_hangup_watcher(DashboardSender(sender.clone()));
    let mut workers = BackgroundWorkers::new(DashboardSender(sender), launch);
    let driver =
        DashboardEventLoop::new(state, &mut workers).context("cannot use this terminal")?;
    match AssertUnwindSafe(driver.run(messages, open))
        .catch_unwind()
        .await
    {
        Ok(exit) if exit.forced => Ok(exit),
        Ok(exit) => workers.shut_down().await.map(|()| exit),
        Err(panic) => {
            // Even a bug must leave no guest behind.
            let _ = workers.shut_down().await;
            std::panic::resume_unwind(panic)
        }
    }
}

/// A panic of the screen's thread is printed on a restored terminal. One elsewhere becomes a dialog.
fn report_panics(DashboardSender(sender): DashboardSender) {
    let (print, screen) = (std::panic::take_hook(), std::thread::current().id());
    std::panic::set_hook(Box::new(move |panic| {
        let problem = || {
            UserError::new(format!("a background task {panic}"))
                .with_fix("this is a bug: please report it")
        };
        if std::thread::current().id() == screen
            || sender
                .try_send(DashboardMessage::BackgroundError(problem()))
                .is_err()
        {
            terminal::restore_terminal();
            print(panic);
        }
    }));
}

/// What stays on the terminal: how the last batch went, and any guest that may be left.
fn farewell(state: &DashboardState, exit: DashboardExit) -> ExitCode {
    let board = &state.live_runs;
    let mut lines = Vec::new();
    if let Some(name) = board.batch_name.as_ref().filter(|_| !board.jobs.is_empty()) {
        lines.push(format!(
            "{} · see `beacon-sandbox show {name}`",
            board.totals_row().plain_text()
        ));
    }
    let running = board.jobs.iter().filter(|job| job.is_running());
    let left: Vec<String> = running
        .filter_map(|job| job.dir.as_deref())
        .map(run_name)
        .collect();
    if exit.forced && !left.is_empty() {
        let provider = state
            .setup
            .provider
            .map(|kind| format!(" --provider {kind}"))
            .unwrap_or_default();
        let what = format!("the guests of {} may still be up", left.join(", "));
        lines.push(
            UserError::new(what)
                .with_fix(format!("see `beacon-sandbox sandboxes{provider}`"))
                .to_string(),
        );
    }
    lines.extend(board.error.iter().map(UserError::to_string));
    lines.iter().for_each(|line| {
        drop(writeln!(
            crate::base::output::StandardStream::Stderr,
            "{}",
            printable(line)
        ))
    });
    ExitCode::from(if board.error.is_some() {
        exit.code.max(1)
    } else {
        exit.code
    })
}
