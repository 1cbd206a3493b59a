//! The dashboard.
//!
//! The `driver` turns keys, signals and news into `message`s. `update` applies each to the `state`
//! and returns effects, which `effects` performs on other threads. `view` draws the state.

mod driver;
mod effects;
mod external;
mod input;
mod keys;
mod look;
mod message;
mod settings;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod update;
mod view;

use std::io::Write;
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::time::Duration;

use futures_util::FutureExt;

use self::driver::Driver;
use self::effects::{BACKLOG, Mailbox, Workers};
use self::look::TerminalSupport;
use self::message::{Exit, Message};
pub use self::settings::Launch;
use self::settings::{ReadLaunch, Settings};
use self::state::State;
use crate::base::problem::{Context, Problem, Result};
use crate::base::text::printable;
use crate::store::history::name_of;

/// A watch or a bisect nests its batches on one thread, and needs the stack that the command line's main thread has.
const STACK_BYTES: usize = 8 << 20;

/// `open` names a run to show first.
pub fn run(launch: ReadLaunch, open: Option<String>) -> Result<ExitCode> {
    let mut state = State::new(Settings::read(&launch)?);
    (state.support, state.zone) = (
        TerminalSupport::detect(|name| std::env::var(name).ok()),
        jiff::tz::TimeZone::system(),
    );

    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build();
    let runtime = runtime.context("cannot start")?;
    let exit = runtime.block_on(drive(&mut state, launch, open));
    // A read of a closed terminal, or of a huge log, must not hold up the exit.
    runtime.shutdown_timeout(Duration::from_millis(200));
    Ok(farewell(&state, exit?))
}

async fn drive(state: &mut State, launch: ReadLaunch, open: Option<String>) -> Result<Exit> {
    let (sender, messages) = tokio::sync::mpsc::channel(BACKLOG);
    report_panics(Mailbox(sender.clone()));
    input::notice_hangup(Mailbox(sender.clone()));
    let mut workers = Workers::new(Mailbox(sender), launch);
    let driver = Driver::new(state, &mut workers).context("cannot use this terminal")?;
    match AssertUnwindSafe(driver.run(messages, open))
        .catch_unwind()
        .await
    {
        Ok(exit) if exit.forced => Ok(exit),
        Ok(exit) => workers.finish().await.map(|()| exit),
        Err(panic) => {
            // Even a bug must leave no guest behind.
            let _ = workers.finish().await;
            std::panic::resume_unwind(panic)
        }
    }
}

/// A panic of the screen's thread is printed on a restored terminal. One elsewhere becomes a dialog.
fn report_panics(Mailbox(sender): Mailbox) {
    let (print, screen) = (std::panic::take_hook(), std::thread::current().id());
    std::panic::set_hook(Box::new(move |panic| {
        let problem = || {
            Problem::new(format!("a background task {panic}"))
                .fix("this is a bug: please report it")
        };
        if std::thread::current().id() == screen
            || sender.try_send(Message::Trouble(problem())).is_err()
        {
            terminal::restore();
            print(panic);
        }
    }));
}

/// What stays on the terminal: how the last batch went, and any guest that may be left.
fn farewell(state: &State, exit: Exit) -> ExitCode {
    let board = &state.live;
    let mut lines = Vec::new();
    if let Some(name) = board.name.as_ref().filter(|_| !board.jobs.is_empty()) {
        lines.push(format!(
            "{} · see `beacon-sandbox show {name}`",
            board.totals().plain()
        ));
    }
    let running = board.jobs.iter().filter(|job| job.is_running());
    let left: Vec<String> = running
        .filter_map(|job| job.dir.as_deref())
        .map(name_of)
        .collect();
    if exit.forced && !left.is_empty() {
        let provider = state
            .setup
            .provider
            .map(|kind| format!(" --provider {kind}"))
            .unwrap_or_default();
        let what = format!("the guests of {} may still be up", left.join(", "));
        lines.push(
            Problem::new(what)
                .fix(format!("see `beacon-sandbox sandboxes{provider}`"))
                .to_string(),
        );
    }
    lines.extend(board.trouble.iter().map(Problem::to_string));
    lines.iter().for_each(|line| {
        drop(writeln!(
            crate::base::output::Stream::Stderr,
            "{}",
            printable(line)
        ))
    });
    ExitCode::from(if board.trouble.is_some() {
        exit.code.max(1)
    } else {
        exit.code
    })
}
