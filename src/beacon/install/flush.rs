//! Knowing when an installed collector has written all that it will.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use super::installation::Installation;
use crate::base::problem::Result;
use crate::beacon::inspection::Inspection;
use crate::beacon::log;
use crate::sandbox::Command;
use crate::store::meta::Meta;

/// The collector's shipped timer is 5 s; the rest is for a busy machine.
const FLUSH_TIMER: Duration = Duration::from_secs(7);

fn otlp_events(log: &[u8]) -> u64 {
    String::from_utf8_lossy(log).lines().filter(|line| log::came_by_otlp(line)).count() as u64
}

/// Waits until `logged` reaches what was `sent`, which tests the collector's own timer.
pub async fn await_timer(sent: Option<u64>, mut logged: watch::Receiver<u64>) {
    if let Some(sent) = sent {
        let _ = timeout(FLUSH_TIMER, logged.wait_for(|logged| *logged >= sent)).await;
    }
}

/// Forces a flush. After [`await_timer`], what only that brings is late, and what is still missing is lost.
pub async fn final_log(installation: &Installation<'_>, sent: Option<u64>, meta: &mut Meta) -> Result<Vec<u8>> {
    let in_time = otlp_events(&log::collect(installation.guest, &installation.log_path).await?);
    let flushed = flush(installation).await?;
    meta.note("quiescent", flushed);
    let log = log::collect(installation.guest, &installation.log_path).await?;
    // With nothing to count we did not wait, so nothing was late.
    meta.conduct.late_events = sent.filter(|sent| *sent > 0).map(|_| otlp_events(&log).saturating_sub(in_time));
    Ok(log)
}

/// SIGHUP makes the collector drain its pipelines and open its ports again, in the same process.
async fn flush(installation: &Installation<'_>) -> Result<bool> {
    let before = installation.inspect().await?;
    let (collectors, port) = (before.collectors(), installation.plan.ports().grpc);
    if collectors.is_empty() {
        return Ok(false);
    }
    installation
        .guest
        .run(&Command::shell(installation.owner(), r#"kill -HUP "$@""#).args(collectors.iter().map(u32::to_string)))
        .await?;
    let has_reopened = |now: &Inspection| now.socket(port).is_some_and(|socket| Some(socket) != before.socket(port));
    installation.wait_until(|now| now.collectors().is_empty() || has_reopened(now)).await
}
