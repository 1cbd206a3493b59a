//! Follows Beacon's log while a run is under way, so that the user can watch events arrive and the
//! scenario's expectations being met.
//!
//! The progress is reported as a tally: the counts of the events logged, and of the expectations
//! met, so far.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::event_sender::RunEventSender;
use super::line_buffer::take_complete_lines;
use super::run::ActiveRun;
use crate::analysis::judge::LiveLogTracker;
use crate::base::error::Result;
use crate::base::secret::SecretFinder;
use crate::beacon::log::is_otlp_event;
use crate::engine::events::{JobId, LiveLogBuffer, RunEvent};
use crate::guest::provider::GuestConnection;

/// Reports progress as Beacon's log grows. The verdict never depends on these reports. Clones
/// share their state.
#[derive(Clone)]
pub(super) struct BeaconLogWatcher {
    job: JobId,
    event_sender: RunEventSender,
    state: Arc<Mutex<LogReadingState>>,
    /// How many of the logged events came from the agent's OTLP telemetry.
    otlp_event_count: watch::Sender<u64>,
    /// The lines so far, masked for display.
    displayed_lines: LiveLogBuffer,
    /// Finds the real API key, which must never be displayed.
    key_finder: Arc<SecretFinder>,
}

/// How far a [`BeaconLogWatcher`] has read.
struct LogReadingState {
    /// Counts the events, and the expectations that they meet.
    tracker: LiveLogTracker,
    /// The start of a line whose end has not arrived yet.
    partial_line: Vec<u8>,
}

impl BeaconLogWatcher {
    /// Creates a watcher, and reports the tally of an empty log.
    pub fn new(run: &ActiveRun) -> Self {
        let tracker = start_tracker(run);
        report_tally(run, &tracker);

        let state = LogReadingState {
            tracker,
            partial_line: Vec::new(),
        };
        Self {
            job: run.id,
            event_sender: run.event_sender.clone(),
            state: Arc::new(Mutex::new(state)),
            otlp_event_count: watch::Sender::new(0),
            displayed_lines: LiveLogBuffer::default(),
            key_finder: run.key_finder.clone(),
        }
    }

    /// Processes the next chunk of the log, and reports the new tally.
    pub fn feed(&self, chunk: &[u8]) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.partial_line.extend_from_slice(chunk);
        let new_lines = take_complete_lines(&mut state.partial_line);

        for line in String::from_utf8_lossy(&new_lines).lines() {
            if line.is_empty() {
                continue;
            }
            state.tracker.observe_line(line);
            self.displayed_lines
                .push(|| self.key_finder.mask_text(line));
            // Subscribers are woken by every line, even one that leaves the count unchanged.
            self.otlp_event_count
                .send_modify(|count| *count += u64::from(is_otlp_event(line)));
        }

        self.event_sender.send_unless_backlogged(RunEvent::Logged {
            job: self.job,
            tally: state.tracker.snapshot(),
            log: Some(self.displayed_lines.clone()),
        });
    }

    /// Follows the log at `path` in a background task, until the returned handle is dropped.
    pub async fn follow(
        &self,
        guest: &GuestConnection,
        path: &str,
    ) -> Result<AbortOnDropHandle<()>> {
        let mut stream = guest.follow_file(path).await?;
        let watcher = self.clone();
        let task = tokio::spawn(async move {
            // An error only stops the following. The final log is read separately.
            while let Ok(Some(chunk)) = stream.next_chunk().await {
                watcher.feed(&chunk);
            }
        });
        Ok(AbortOnDropHandle::new(task))
    }

    /// Returns a receiver for the number of logged events that came from OTLP telemetry. A run uses
    /// it to wait until Beacon has logged all that the agent sent.
    pub fn subscribe_to_otlp_count(&self) -> watch::Receiver<u64> {
        self.otlp_event_count.subscribe()
    }

    /// Reports the tally of the final log. The log is counted from its start, because a watcher may
    /// have stopped following it before its end.
    pub fn report_final_tally(run: &ActiveRun, log: &[u8]) {
        let mut tracker = start_tracker(run);
        for line in String::from_utf8_lossy(log).lines() {
            tracker.observe_line(line);
        }
        report_tally(run, &tracker);
    }
}

fn start_tracker(run: &ActiveRun) -> LiveLogTracker {
    let mappings = &run.context.gaps_and_mappings.mappings;
    LiveLogTracker::new(&run.job.entry.scenario, &run.canary, mappings)
}

/// Reports the tracker's counts without any log lines.
fn report_tally(run: &ActiveRun, tracker: &LiveLogTracker) {
    run.event_sender.send_unless_backlogged(RunEvent::Logged {
        job: run.id,
        tally: tracker.snapshot(),
        log: None,
    });
}
