//! The dashboard's input from the operating system: terminal events such as key presses, Unix
//! signals, and the closing of the terminal. Also suspends the process for Ctrl-Z.

use std::future::poll_fn;
use std::io;
use std::task::Poll;
use std::time::Duration;

use crossterm::event::{Event, EventStream};
use futures_util::StreamExt;
use nix::sys::signal::Signal::{SIGCONT, SIGTSTP};
use nix::sys::signal::{SigSet, kill, raise};
use nix::unistd::{getpgid, getpgrp, getpid, getppid};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::effects::DashboardSender;
use super::message::{DashboardExit, DashboardMessage};
use crate::base::output::make_writes_interruptible;

/// How long to wait for the reader's thread to stop. It stops at once, unless it is in the middle
/// of an escape sequence.
const READER_STOP_TIMEOUT: Duration = Duration::from_millis(200);
const EVENT_QUEUE_CAPACITY: usize = 64;

// A shell reports death by a signal as 128 plus the signal's number.
const SIGINT_EXIT_CODE: u8 = 130;
const SIGQUIT_EXIT_CODE: u8 = 131;
const SIGTERM_EXIT_CODE: u8 = 143;

/// Reads key, mouse, paste and resize events from the terminal. It uses a thread of its own,
/// because crossterm's reader never returns once the terminal is closed.
pub struct TerminalEventReader {
    events: mpsc::Receiver<Event>,
    reader_task: JoinHandle<()>,
}

impl TerminalEventReader {
    /// Starts reading in the background. Must be called inside a Tokio runtime.
    pub fn start() -> Self {
        let (sender, events) = mpsc::channel(EVENT_QUEUE_CAPACITY);
        let runtime = tokio::runtime::Handle::current();
        let reader_task =
            tokio::task::spawn_blocking(move || runtime.block_on(forward_terminal_events(sender)));
        Self {
            events,
            reader_task,
        }
    }

    /// Waits for the next event. Returns `None` once the terminal cannot be read.
    pub async fn next(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    /// Stops reading, so that later key presses go to the next program that reads the terminal.
    pub async fn stop(self) {
        // Closing the channel is what tells the reader to stop.
        drop(self.events);
        let _ = tokio::time::timeout(READER_STOP_TIMEOUT, self.reader_task).await;
    }
}

/// Sends each terminal event to `sender`, until the receiver is dropped or reading fails.
async fn forward_terminal_events(sender: mpsc::Sender<Event>) {
    let mut stream = EventStream::new();
    loop {
        tokio::select! {
            biased;
            () = sender.closed() => return,
            event = stream.next() => {
                let Some(Ok(event)) = event else {
                    return;
                };
                // If the receiver is gone, the next iteration returns.
                let _ = sender.send(event).await;
            }
        }
    }
}

/// Starts a thread that tells the dashboard to quit when its terminal is closed. SIGHUP is not
/// enough for that: it goes only to the session leader, which may not pass it on.
pub fn spawn_hangup_watcher(DashboardSender(sender): DashboardSender) {
    std::thread::spawn(move || {
        // With no events requested, `poll` returns only for a hangup or an error.
        let stdin = io::stdin();
        let mut poll_fds = [PollFd::new(&stdin, PollFlags::empty())];
        while poll(&mut poll_fds, None) == Err(Errno::INTR) {}

        if poll_fds[0].revents().contains(PollFlags::HUP) {
            let _ = sender.blocking_send(DashboardMessage::Terminate(DashboardExit::SIGHUP_CODE));
        }
    });
}

/// Suspends this process as Ctrl-Z would, and returns once it is resumed.
///
/// The shell may be waiting for a wrapper program that started this process. So the parent and the
/// process group's leader are suspended too, if they are in our group.
///
/// The rest of the group keeps running. A child that was stopped before its `exec` would block the
/// thread that spawns it, and the shell would then never see this process stop.
pub fn suspend_until_resumed() {
    let group_leader = getpgrp();
    let parent = getppid();
    let stop_signal = SigSet::from(SIGTSTP);

    // Our own signal is raised first and kept pending, so that an early `fg` cancels it.
    if stop_signal.thread_block().is_ok() {
        let _ = raise(SIGTSTP);
    }
    for pid in [parent, group_leader] {
        let is_wrapper = pid != getpid() && getpgid(Some(pid)) == Ok(group_leader);
        if is_wrapper {
            let _ = kill(pid, SIGTSTP);
        }
    }
    let _ = stop_signal.thread_unblock();
}

/// A Unix signal, classified by how the dashboard reacts to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DashboardSignal {
    /// SIGINT or SIGQUIT, with the code to exit with. The keyboard sends these while another
    /// program, such as an editor, has the terminal, and they are then meant for that program.
    Interrupt(u8),
    /// SIGHUP or SIGTERM, with the code to exit with.
    Terminate(u8),
    /// SIGCONT, which means that the process has been resumed after a stop.
    Continue,
}

/// Receives the Unix signals that the dashboard handles.
pub struct DashboardSignalListener {
    /// For each signal, what it means to the dashboard and the stream on which it arrives.
    streams: Vec<(DashboardSignal, Signal)>,
}

impl DashboardSignalListener {
    /// Installs the signal handlers. From then on, these signals do not end the process directly.
    /// It also moves writes to stdout and stderr to background threads, so that a blocked write
    /// cannot keep a signal from being handled.
    pub fn listen() -> io::Result<Self> {
        make_writes_interruptible()?;

        let streams = vec![
            (
                DashboardSignal::Terminate(DashboardExit::SIGHUP_CODE),
                signal(SignalKind::hangup())?,
            ),
            (
                DashboardSignal::Interrupt(SIGINT_EXIT_CODE),
                signal(SignalKind::interrupt())?,
            ),
            (
                DashboardSignal::Interrupt(SIGQUIT_EXIT_CODE),
                signal(SignalKind::quit())?,
            ),
            (
                DashboardSignal::Terminate(SIGTERM_EXIT_CODE),
                signal(SignalKind::terminate())?,
            ),
            (
                DashboardSignal::Continue,
                signal(SignalKind::from_raw(SIGCONT as i32))?,
            ),
        ];
        Ok(Self { streams })
    }

    /// Waits for the next signal.
    pub async fn next(&mut self) -> DashboardSignal {
        poll_fn(|context| {
            for (meaning, stream) in &mut self.streams {
                if stream.poll_recv(context).is_ready() {
                    return Poll::Ready(*meaning);
                }
            }
            Poll::Pending
        })
        .await
    }
}
