//! The data of the Events pane's histogram: the events in Beacon's log, counted by action or by
//! time. An action is the type of an event, such as `command.executed`.
//!
//! Each bar also counts the telemetry *records* that the agent sent, which Beacon should have
//! turned into events. A *job* is one run, and it gets its verdict when it has been checked.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{JobDisplayState, RunListState};
use crate::analysis::report::VerdictView;
use crate::store::verdict::{Verdict, VerdictOutcome};

/// The counts for one action.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HistogramBar {
    pub action: String,
    /// The number of events with this action in Beacon's log.
    pub logged: u64,
    /// The number of records that the agent sent for this action. It is `None` if the agent sent
    /// none, and until every counted run has its verdict.
    pub sent: Option<u64>,
    pub expectation: UnmetExpectationState,
    /// Why fewer events were logged than sent, if they were.
    pub shortfall: ShortfallCause,
}

/// Why a run logged fewer events of an action than the agent sent. Later variants are worse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ShortfallCause {
    /// There is no shortfall, or the run passed with it and has no known gap.
    #[default]
    Harmless,
    /// The run passed, and has known gaps.
    KnownGap,
    /// The run did not pass.
    Failure,
}

impl ShortfallCause {
    fn of_verdict(verdict: &Verdict) -> Self {
        if verdict.outcome != VerdictOutcome::Pass {
            Self::Failure
        } else if verdict.known_gaps.is_empty() {
            Self::Harmless
        } else {
            Self::KnownGap
        }
    }
}

/// Whether some run's scenario expects an action that is absent from the run's log. Later variants
/// are worse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnmetExpectationState {
    /// The action was logged, or is not expected.
    #[default]
    NotApplicable,
    /// The run has no verdict yet, so the event may still come.
    Pending,
    /// The run has ended without the event.
    Missing,
}

impl RunListState {
    /// Returns a bar for each action. Expected actions that are absent come first, then those that
    /// were sent more often than logged. Within each group, the most frequent comes first.
    pub fn histogram_bars(&self) -> Vec<HistogramBar> {
        let jobs = self.histogram_jobs();
        // A sent count that covers only some of the jobs cannot be compared with a logged count
        // that covers them all. A job that has logged nothing does not upset the comparison.
        let are_sent_counts_complete = jobs
            .iter()
            .all(|job| job.logged_counts().is_empty() || has_sent_counts(job));

        let mut bars_by_action: BTreeMap<&str, HistogramBar> = BTreeMap::new();
        for job in jobs {
            for (action, count) in job.logged_counts() {
                bars_by_action.entry(action).or_default().logged += count;
            }
            if are_sent_counts_complete && let Some(run) = job.judged_run() {
                for (action, count) in &run.verdict.sent_histogram {
                    let bar = bars_by_action.entry(action).or_default();
                    *bar.sent.get_or_insert(0) += count;
                    if job.logged_counts().get(action).unwrap_or(&0) < count {
                        bar.shortfall = bar.shortfall.max(ShortfallCause::of_verdict(&run.verdict));
                    }
                }
            }
            for (action, state) in unmet_expectations(job) {
                if !job.logged_counts().contains_key(action) {
                    let bar = bars_by_action.entry(action).or_default();
                    bar.expectation = bar.expectation.max(state);
                }
            }
        }

        let mut bars: Vec<HistogramBar> = bars_by_action
            .into_iter()
            .map(|(action, bar)| HistogramBar {
                action: action.to_owned(),
                ..bar
            })
            .collect();
        bars.sort_by_key(|bar| {
            let has_unlogged_records = bar.sent > Some(bar.logged);
            Reverse((bar.expectation, has_unlogged_records, bar.logged))
        });
        bars
    }

    /// Splits the time from the first event to the last into at most `max_buckets` equal intervals.
    /// Returns each interval's start, in seconds after the first event, and its number of events.
    pub fn time_buckets(&self, max_buckets: usize) -> Vec<(i64, u64)> {
        let counts_by_second = self
            .histogram_jobs()
            .iter()
            .flat_map(|job| &job.log_progress.by_second);
        let seconds = counts_by_second.clone().map(|(second, _)| *second);
        let Some(first_second) = seconds.clone().min() else {
            return Vec::new();
        };
        let last_second = seconds.fold(first_second, i64::max);

        let total_seconds = last_second - first_second;
        // The `+ 1` keeps the last event within `max_buckets` buckets, and the length above zero.
        let bucket_seconds = total_seconds / max_buckets.max(1) as i64 + 1;
        let mut buckets: Vec<(i64, u64)> = (0..=total_seconds / bucket_seconds)
            .map(|index| (index * bucket_seconds, 0))
            .collect();
        for (second, count) in counts_by_second {
            let index = (second - first_second) / bucket_seconds;
            let (_start, bucket_count) = &mut buckets[index as usize];
            *bucket_count += count;
        }
        buckets
    }

    /// Returns the index in `bars` of the selected action, or 0 if it has no bar.
    pub fn selected_bar_index(&self, bars: &[HistogramBar]) -> usize {
        bars.iter()
            .position(|bar| Some(&bar.action) == self.selected_action.as_ref())
            .unwrap_or(0)
    }
}

/// Whether the job has a verdict that counts what the agent sent.
fn has_sent_counts(job: &JobDisplayState) -> bool {
    job.judged_run()
        .is_some_and(|run| !run.verdict.sent_histogram.is_empty())
}

/// Returns the action of each required expectation that the job has not met, and whether it may
/// still be met.
fn unmet_expectations(job: &JobDisplayState) -> Vec<(&str, UnmetExpectationState)> {
    if let Some(run) = job.judged_run() {
        return VerdictView::new(run)
            .failed_expectation_actions()
            .map(|action| (action, UnmetExpectationState::Missing))
            .collect();
    }
    // `ticks` has an entry for each expectation, with how many events have matched it so far.
    job.log_progress
        .ticks
        .iter()
        .filter(|progress| progress.matched < progress.needed && !progress.optional)
        .map(|progress| (progress.action.as_str(), UnmetExpectationState::Pending))
        .collect()
}
