//! Works out the periods in which the timestamps of a run's events must lie.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::TimeWindow;
use crate::format::record::ReportedEventKind;

/// How long before a session's first known time, or after its last, something may still happen.
/// It is generous because the machine may be very busy.
pub const CLOCK_SLACK: SignedDuration = SignedDuration::from_mins(2);

/// The longest time that a telemetry record may take from the agent to Beacon's collector.
const MAX_DELIVERY_TIME: SignedDuration = SignedDuration::from_secs(15);

/// Returns the period from the first to the last time at which the agent is known to have been
/// working, or `None` if the run has no such time. A record of the kind `Metric` stands for many
/// data points and has no single time, so it is left out.
pub fn agent_activity_window(context: &JudgeContext<'_>) -> Option<TimeWindow> {
    let records = context.sent.entries.iter();
    let record_times = records
        .filter(|record| record.interpreted.kind != ReportedEventKind::Metric)
        .filter_map(|record| record.time);
    let turn_times = context.did.turns.iter().filter_map(|turn| turn.time);
    let prompt_times = context.did.prompts.iter().filter_map(|prompt| prompt.time);
    TimeWindow::spanning(record_times.chain(turn_times).chain(prompt_times))
}

/// Returns the period in which a record that was created at this time can have reached the
/// collector, or `None` if that is not known.
pub fn arrival_window(context: &JudgeContext<'_>, created_at: Timestamp) -> Option<TimeWindow> {
    if context.is_replay() {
        return replay_window(context);
    }
    Some(TimeWindow {
        from: created_at,
        to: created_at.checked_add(MAX_DELIVERY_TIME).ok()?,
    })
}

/// Returns the period in which a replay took place by the host's clock, or `None` if its start was
/// not saved.
///
/// A replay sends the telemetry of an earlier run to Beacon again, with no agent. The records keep
/// their original times, so those say nothing about when Beacon received them.
pub fn replay_window(context: &JudgeContext<'_>) -> Option<TimeWindow> {
    let run = &context.meta.run;
    let started_at = run.started_at?;
    let ended_at = run
        .duration_ms
        .and_then(|ms| started_at.checked_add(Duration::from_millis(ms)).ok());
    let window = TimeWindow {
        from: started_at,
        to: ended_at.unwrap_or(started_at),
    };
    Some(window.widened(CLOCK_SLACK))
}
