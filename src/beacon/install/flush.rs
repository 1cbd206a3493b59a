//! Waits until an installed collector has written all its events, and then fetches the log.
//!
//! The collector holds events back in batches, which a timer flushes. A run first waits for that
//! timer, and then forces a flush. An event that reaches the log only after the forced flush counts
//! as late. One that is missing even then is lost.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use super::installation::{BeaconInstallation, STATE_POLL_INTERVAL};
use crate::base::error::Result;
use crate::beacon::inspection::GuestInspection;
use crate::beacon::log;
use crate::guest::provider::GuestCommand;
use crate::store::meta::RunMeta;

/// How long to wait for the collector's next batch. Its timer is 5 s, and the rest allows for a
/// busy machine.
const BATCH_TIMEOUT: Duration = Duration::from_secs(7);

/// The limit on the whole wait, even if the collector is still writing.
const TOTAL_TIMEOUT: Duration = Duration::from_secs(60);

/// Waits for the collector's own timer to flush the events that the agent sent.
///
/// `sent_count` is how many events the agent's telemetry (OTLP) should produce, and `logged_count`
/// follows how many of them are in the log. The wait ends when the second reaches the first, or
/// when a timeout passes. If `sent_count` is unknown, there is no wait.
pub async fn wait_for_timed_flush(sent_count: Option<u64>, logged_count: watch::Receiver<u64>) {
    if let Some(sent_count) = sent_count {
        // A timeout is not an error, because the forced flush that follows gets the rest.
        let _ = timeout(TOTAL_TIMEOUT, wait_while_growing(logged_count, sent_count)).await;
    }
}

/// Waits until the count reaches `target` or stops growing. The collector's timer restarts with
/// each batch that it writes, so our timeout does too.
async fn wait_while_growing(mut logged_count: watch::Receiver<u64>, target: u64) {
    loop {
        let current = *logged_count.borrow_and_update();
        if current >= target {
            return;
        }
        let next_batch = logged_count.wait_for(|count| *count > current);
        let has_grown = matches!(timeout(BATCH_TIMEOUT, next_batch).await, Ok(Ok(_)));
        if !has_grown {
            return;
        }
    }
}

/// Forces the collector to flush, and returns the complete log.
///
/// `sent_count` is the value that was given to [`wait_for_timed_flush`], or `None` if there was no
/// wait. After a wait, `meta` gets the number of late events, which only this flush brought. Its
/// note `quiescent` says whether the flush finished.
pub async fn flush_and_collect_log(
    installation: &BeaconInstallation<'_>,
    sent_count: Option<u64>,
    meta: &mut RunMeta,
) -> Result<Vec<u8>> {
    let guest = installation.guest;
    let count_before_flush = count_otlp_events(&log::collect(guest, &installation.log_path).await?);
    let has_flushed = force_flush(installation).await?;
    meta.set_note("quiescent", has_flushed);
    let complete_log = log::collect(guest, &installation.log_path).await?;

    // If there were no events to wait for, we did not wait for the timer, so nothing counts as
    // late.
    let has_waited = sent_count.is_some_and(|count| count > 0);
    meta.conduct.late_events = if has_waited {
        Some(count_otlp_events(&complete_log).saturating_sub(count_before_flush))
    } else {
        None
    };
    Ok(complete_log)
}

fn count_otlp_events(log_content: &[u8]) -> u64 {
    String::from_utf8_lossy(log_content)
        .lines()
        .filter(|line| log::is_otlp_event(line))
        .count() as u64
}

/// Sends SIGHUP, which makes the collector write out the events that it holds and then reopen its
/// ports. A new socket on its port, or its exit, therefore shows that the flush is over. Returns
/// false if no collector was running, or if neither happened in time.
async fn force_flush(installation: &BeaconInstallation<'_>) -> Result<bool> {
    let state_before = installation.inspect().await?;
    let pids = state_before.collector_pids();
    if pids.is_empty() {
        return Ok(false);
    }

    let send_sighup = GuestCommand::shell(installation.installing_user(), r#"kill -HUP "$@""#)
        .args(pids.iter().map(u32::to_string));
    installation.guest.run(&send_sighup).await?;

    let port = installation.grpc_port();
    let old_socket = state_before.socket_inode(port);
    let has_finished = |state: &GuestInspection| {
        let has_reopened_port = state.is_listening(port) && state.socket_inode(port) != old_socket;
        has_reopened_port || !state.has_collector()
    };
    // An inspection at once would nearly always be too early.
    tokio::time::sleep(STATE_POLL_INTERVAL).await;
    installation.wait_until(has_finished).await
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    /// Returns how many simulated seconds the wait for 100 events takes. Each batch is a pair: a
    /// pause in seconds, and the number of events that are logged after that pause.
    async fn seconds_waited(batches: Vec<(u64, u64)>) -> u64 {
        let (count_sender, logged_count) = watch::channel(0);
        tokio::spawn(async move {
            for (pause_seconds, event_count) in batches {
                sleep(Duration::from_secs(pause_seconds)).await;
                count_sender.send_modify(|count| *count += event_count);
            }
            count_sender.closed().await;
        });

        let start = Instant::now();
        wait_for_timed_flush(Some(100), logged_count).await;
        start.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn a_collector_is_waited_for_while_it_writes_a_backlog_and_no_longer() {
        let last_batch_on_time = vec![(4, 90), (5, 10)];
        assert_eq!(seconds_waited(last_batch_on_time).await, 9);

        let last_batch_late = vec![(4, 90), (30, 10)];
        assert_eq!(seconds_waited(last_batch_late).await, 11);

        let only_hook_events = vec![(5, 0); 10];
        assert_eq!(seconds_waited(only_hook_events).await, 7);

        let never_catches_up = vec![(5, 1); 100];
        assert_eq!(seconds_waited(never_catches_up).await, 60);
    }
}
