//! The dashboard: the full-screen terminal interface for running scenarios and reading verdicts.
//!
//! It follows the Elm architecture. `event_loop` turns each key, signal or result of background
//! work into a `message`. `update` applies the message to the `state` and returns effects. The
//! event loop performs those that need the terminal, and `effects` does the rest on other threads.
//! `view` draws the state.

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
use crate::base::output::StandardStream;
use crate::base::text::printable;
use crate::store::history::run_name;

/// Shows the dashboard until the user quits, and returns the process's exit code. `run_to_open`
/// names a saved run or batch to show first.
///
/// Verdicts do not affect the exit code. If the user quit during a batch and stopping it failed, a
/// code of 0 becomes 1.
pub fn run(config_loader: LaunchConfigLoader, run_to_open: Option<String>) -> Result<ExitCode> {
    let mut state = DashboardState::new(DashboardSettings::load(&config_loader)?);
    state.terminal_support = TerminalCapabilities::detect(|name| std::env::var(name).ok());
    state.time_zone = jiff::tz::TimeZone::system();

    let exit = crate::engine::block_on(run_event_loop(&mut state, config_loader, run_to_open))?;
    print_exit_summary(&state, exit);

    if exit.code == 0 && state.live_runs.error.is_some() {
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::from(exit.code))
}

/// Runs the event loop to its end. Unless the exit is forced, it then stops the background work
/// and waits until every guest (the disposable machine of a run) has been removed.
async fn run_event_loop(
    state: &mut DashboardState,
    config_loader: LaunchConfigLoader,
    run_to_open: Option<String>,
) -> Result<DashboardExit> {
    let (sender, messages) = tokio::sync::mpsc::channel(MESSAGE_QUEUE_CAPACITY);
    let sender = DashboardSender(sender);
    install_panic_hook(sender.clone());
    input::spawn_hangup_watcher(sender.clone());

    let mut workers = BackgroundWorkers::new(sender, config_loader);
    let event_loop =
        DashboardEventLoop::new(state, &mut workers).context("cannot use this terminal")?;
    let exit_or_panic = AssertUnwindSafe(event_loop.run(messages, run_to_open))
        .catch_unwind()
        .await;

    match exit_or_panic {
        Ok(exit) => {
            if !exit.forced {
                workers.shut_down().await?;
            }
            Ok(exit)
        }
        Err(panic) => {
            // Even a bug must leave no guest behind.
            let _ = workers.shut_down().await;
            std::panic::resume_unwind(panic)
        }
    }
}

/// Makes a panic on a background thread show as an error dialog. A panic on the calling thread, or
/// one that cannot be queued as a message, restores the terminal and is printed as usual.
fn install_panic_hook(DashboardSender(sender): DashboardSender) {
    let previous_hook = std::panic::take_hook();
    let event_loop_thread = std::thread::current().id();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().id() != event_loop_thread {
            let error = UserError::new(format!("a background task {panic}"))
                .with_fix("this is a bug: please report it");
            if sender
                .try_send(DashboardMessage::BackgroundError(error))
                .is_ok()
            {
                return;
            }
        }
        terminal::restore_terminal();
        previous_hook(panic);
    }));
}

/// Prints what should stay on the terminal after the dashboard has closed: how the last batch
/// went, which guests may still be running, and any error from stopping the batch.
fn print_exit_summary(state: &DashboardState, exit: DashboardExit) {
    let run_list = &state.live_runs;
    if let Some(batch_name) = &run_list.batch_name
        && !run_list.jobs.is_empty()
    {
        let totals = run_list.totals_row().plain_text();
        print_to_stderr(&format!(
            "{totals} · see `beacon-sandbox show {batch_name}`"
        ));
    }
    if exit.forced
        && let Some(warning) = leftover_guests_warning(state)
    {
        print_to_stderr(&warning.to_string());
    }
    if let Some(error) = &run_list.error {
        print_to_stderr(&error.to_string());
    }
}

/// Returns a warning that names the runs that are still in progress, or `None` if none is.
fn leftover_guests_warning(state: &DashboardState) -> Option<UserError> {
    let run_names: Vec<String> = state
        .live_runs
        .jobs
        .iter()
        .filter(|job| job.is_running())
        .filter_map(|job| job.dir.as_deref())
        .map(run_name)
        .collect();
    if run_names.is_empty() {
        return None;
    }

    let provider_flag = match state.setup.provider {
        Some(provider) => format!(" --provider {provider}"),
        None => String::new(),
    };
    let warning = format!("the guests of {} may still be up", run_names.join(", "));
    Some(UserError::new(warning).with_fix(format!("see `beacon-sandbox sandboxes{provider_flag}`")))
}

fn print_to_stderr(line: &str) {
    // The write fails if the terminal has been closed, and then nobody is left to tell.
    let _ = writeln!(StandardStream::Stderr, "{}", printable(line));
}
