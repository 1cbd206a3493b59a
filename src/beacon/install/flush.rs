//! Knowing when an installed collector has written all that it will.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use super::installation::BeaconInstallation;
use crate::base::error::Result;
use crate::beacon::inspection::GuestInspection;
use crate::beacon::log;
use crate::guest::provider::GuestCommand;
use crate::store::meta::RunMeta;

/// The collector's shipped timer is 5 s; the rest is for a busy machine.
const FLUSH_TIMER: Duration = Duration::from_secs(7);
/// The limit on the whole wait, even if the collector is still writing.
const LONGEST_BACKLOG: Duration = Duration::from_secs(60);

fn otlp_events(log: &[u8]) -> u64 {
    String::from_utf8_lossy(log)
        .lines()
        .filter(|line| log::is_otlp_event(line))
        .count() as u64
}

/// Waits until `logged` reaches what was `sent`, which tests the collector's own timer. That timer starts again with
/// each batch that the collector writes, so the wait does too.
pub async fn wait_for_timed_flush(sent: Option<u64>, mut logged: watch::Receiver<u64>) {
    let Some(sent) = sent else { return };
    let catching_up = async {
        loop {
            let so_far = *logged.borrow_and_update();
            if so_far >= sent {
                break;
            }
            let next_batch = timeout(FLUSH_TIMER, logged.wait_for(|count| *count > so_far)).await;
            if !matches!(next_batch, Ok(Ok(_))) {
                break;
            }
        }
    };
    let _ = timeout(LONGEST_BACKLOG, catching_up).await;
}

/// Forces a flush. After [`await_timer`], what only that brings is late, and what is still missing is lost.
pub async fn flush_and_collect_log(
    installation: &BeaconInstallation<'_>,
    sent: Option<u64>,
    meta: &mut RunMeta,
) -> Result<Vec<u8>> {
    let in_time = otlp_events(&log::collect(installation.guest, &installation.log_path).await?);
    let flushed = flush(installation).await?;
    meta.set_note("quiescent", flushed);
    let log = log::collect(installation.guest, &installation.log_path).await?;
    // With nothing to count we did not wait, so nothing was late.
    meta.conduct.late_events = sent
        .filter(|sent| *sent > 0)
        .map(|_| otlp_events(&log).saturating_sub(in_time));
    Ok(log)
}

/// SIGHUP makes the collector drain its pipelines and open its ports again, in the same process.
async fn flush(installation: &BeaconInstallation<'_>) -> Result<bool> {
    let before = installation.inspect().await?;
    let (collectors, port) = (before.collector_pids(), installation.plan.ports().grpc);
    if collectors.is_empty() {
        return Ok(false);
    }
    installation
        .guest
        .run(
            &GuestCommand::shell(installation.installing_user(), r#"kill -HUP "$@""#)
                .args(collectors.iter().map(u32::to_string)),
        )
        .await?;
    let has_reopened = |now: &GuestInspection| {
        now.socket_inode(port)
            .is_some_and(|socket| Some(socket) != before.socket_inode(port))
    };
    installation
        .wait_until(|now| now.collector_pids().is_empty() || has_reopened(now))
        .await
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    /// The seconds of a simulated clock that the wait for 100 events takes. Each step is a pause and a number of events.
    async fn seconds_waited(steps: Vec<(u64, u64)>) -> u64 {
        let (counter, logged) = watch::channel(0);
        tokio::spawn(async move {
            for (pause, events) in steps {
                sleep(Duration::from_secs(pause)).await;
                counter.send_modify(|count| *count += events);
            }
            counter.closed().await;
        });
        let start = Instant::now();
        wait_for_timed_flush(Some(100), logged).await;
        start.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn a_collector_is_waited_for_while_it_writes_a_backlog_and_no_longer() {
        assert_eq!(
            seconds_waited(vec![(4, 90), (5, 10)]).await,
            9,
            "the last batch came by its timer"
        );
        assert_eq!(
            seconds_waited(vec![(4, 90), (30, 10)]).await,
            11,
            "the last batch was late"
        );
        assert_eq!(
            seconds_waited(vec![(5, 0); 10]).await,
            7,
            "only hooks wrote"
        );
        assert_eq!(
            seconds_waited(vec![(5, 1); 100]).await,
            60,
            "it never catches up"
        );
    }
}
