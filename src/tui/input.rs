//! Keys and signals.

use std::io;
use std::time::Duration;

use crossterm::event::{Event, EventStream};
use futures_util::StreamExt;
use nix::sys::signal::Signal::{SIGCONT, SIGTSTP};
use nix::sys::signal::{SigSet, kill, raise};
use nix::unistd::{getpgid, getpgrp, getpid, getppid};
use rustix::event::{PollFd, PollFlags};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::effects::DashboardSender;
use super::message::{DashboardExit, DashboardMessage};

/// The reader stops at once, unless it is in the middle of an escape sequence.
const STOPPING: Duration = Duration::from_millis(200);

/// Reads the terminal on a thread of its own, because crossterm's reader never returns once the terminal is closed.
pub struct TerminalEventReader {
    events: mpsc::Receiver<Event>,
    reader: tokio::task::JoinHandle<()>,
}

impl TerminalEventReader {
    pub fn start() -> Self {
        let (sender, events) = mpsc::channel(64);
        let runtime = tokio::runtime::Handle::current();
        let read = async move {
            let mut stream = EventStream::new();
            loop {
                tokio::select! {
                    biased;
                    () = sender.closed() => return,
                    event = stream.next() => match event {
                        Some(Ok(event)) => drop(sender.send(event).await),
                        _ => return,
                    },
                }
            }
        };
        Self {
            events,
            reader: tokio::task::spawn_blocking(move || runtime.block_on(read)),
        }
    }

    /// `None` once the terminal cannot be read.
    pub async fn next(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    /// After this, every key goes to whoever reads the terminal next.
    pub async fn stop(self) {
        drop(self.events);
        let _ = tokio::time::timeout(STOPPING, self.reader).await;
    }
}

/// SIGHUP goes only to the leader of the session, which may not pass it on.
pub fn spawn_hangup_watcher(DashboardSender(sender): DashboardSender) {
    std::thread::spawn(move || {
        let stdin = io::stdin();
        let mut terminal = [PollFd::new(&stdin, PollFlags::empty())];
        while rustix::event::poll(&mut terminal, None) == Err(rustix::io::Errno::INTR) {}
        if terminal[0].revents().contains(PollFlags::HUP) {
            let _ = sender.blocking_send(DashboardMessage::Terminate(DashboardExit::SIGHUP_CODE));
        }
    });
}

/// Stops us and the wrappers that a shell waits for, as Ctrl-Z would. Not the whole group: a child
/// stopped before its `exec` holds the thread that spawns it, and the shell would never see us stop.
pub fn suspend_until_resumed() {
    let (leader, parent, stop) = (getpgrp(), getppid(), SigSet::from(SIGTSTP));
    let wrappers = [parent, leader]
        .into_iter()
        .filter(|pid| *pid != getpid() && getpgid(Some(*pid)) == Ok(leader));
    // Ours is raised first and held back, so that an `fg` which comes before it cancels it.
    let _ = stop.thread_block().and_then(|()| raise(SIGTSTP));
    wrappers.for_each(|pid| _ = kill(pid, SIGTSTP));
    let _ = stop.thread_unblock();
}

/// What a signal means to the dashboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DashboardSignal {
    /// One that the keyboard sends while another program has the terminal.
    Interrupt(u8),
    Terminate(u8),
    Continue,
}

/// The signals that the dashboard listens for.
pub struct DashboardSignalListener(Vec<(DashboardSignal, tokio::signal::unix::Signal)>);

impl DashboardSignalListener {
    pub fn listen() -> io::Result<Self> {
        crate::base::output::make_writes_interruptible()?;
        let meanings = [
            (
                DashboardSignal::Terminate(DashboardExit::SIGHUP_CODE),
                SignalKind::hangup(),
            ),
            (DashboardSignal::Interrupt(130), SignalKind::interrupt()),
            (DashboardSignal::Interrupt(131), SignalKind::quit()),
            (DashboardSignal::Terminate(143), SignalKind::terminate()),
            (
                DashboardSignal::Continue,
                SignalKind::from_raw(SIGCONT as i32),
            ),
        ];
        meanings
            .into_iter()
            .map(|(meaning, kind)| Ok((meaning, signal(kind)?)))
            .collect::<io::Result<_>>()
            .map(Self)
    }

    pub async fn next(&mut self) -> DashboardSignal {
        std::future::poll_fn(|context| {
            let arrived = self.0.iter_mut().find_map(|(meaning, signal)| {
                signal.poll_recv(context).is_ready().then_some(*meaning)
            });
            arrived.map_or(std::task::Poll::Pending, std::task::Poll::Ready)
        })
        .await
    }
}
