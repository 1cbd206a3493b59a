//! The events of a board, counted by action.

use std::collections::BTreeMap;

use super::{JobDisplayState, RunListState};
use crate::store::verdict::FindingSeverity;

/// The counts of one action.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HistogramBar {
    pub action: String,
    pub logged: u64,
    /// Known once every counted run has its verdict.
    pub sent: Option<u64>,
    pub expectation: UnmetExpectationState,
}

/// Whether a run expects this action and has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnmetExpectationState {
    #[default]
    NotApplicable,
    /// It may still come.
    Pending,
    Missing,
}

impl JobDisplayState {
    fn wanted(&self) -> Vec<(&str, UnmetExpectationState)> {
        let Some(run) = self.judged_run() else {
            let unmet = self
                .tally
                .ticks
                .iter()
                .filter(|tick| tick.matched < tick.needed && !tick.optional);
            return unmet
                .map(|tick| (tick.action.as_str(), UnmetExpectationState::Pending))
                .collect();
        };
        let missed = run
            .verdict
            .findings_with_severity(FindingSeverity::Fail)
            .filter_map(|finding| finding.check.strip_prefix("expect["));
        missed
            .filter_map(|rest| Some((rest.split_once("].")?.1, UnmetExpectationState::Missing)))
            .collect()
    }
}

impl RunListState {
    /// What is missing first, then the largest.
    pub fn histogram_bars(&self) -> Vec<HistogramBar> {
        let mut bars: BTreeMap<&str, HistogramBar> = BTreeMap::new();
        let jobs = self.histogram_jobs();
        let has_sent = |job: &JobDisplayState| {
            job.judged_run()
                .is_some_and(|run| !run.verdict.sent_histogram.is_empty())
        };
        let sent_known = jobs
            .iter()
            .all(|job| job.logged_counts().is_empty() || has_sent(job));
        for job in jobs {
            job.logged_counts()
                .iter()
                .for_each(|(action, n)| bars.entry(action).or_default().logged += n);
            for (action, n) in job
                .judged_run()
                .filter(|_| sent_known)
                .iter()
                .flat_map(|run| &run.verdict.sent_histogram)
            {
                *bars.entry(action).or_default().sent.get_or_insert(0) += n;
            }
            for (action, wanted) in job
                .wanted()
                .into_iter()
                .filter(|(action, _)| !job.logged_counts().contains_key(*action))
            {
                let bar = bars.entry(action).or_default();
                bar.expectation = bar.expectation.max(wanted);
            }
        }
        let mut bars: Vec<HistogramBar> = bars
            .into_iter()
            .map(|(action, bar)| HistogramBar {
                action: action.to_owned(),
                ..bar
            })
            .collect();
        bars.sort_by_key(|bar| {
            std::cmp::Reverse((bar.expectation, bar.sent > Some(bar.logged), bar.logged))
        });
        bars
    }

    /// At most this many equal stretches of time, each with its start in seconds from the first event, and its events.
    pub fn time_buckets(&self, most: usize) -> Vec<(i64, u64)> {
        let all = || {
            self.histogram_jobs()
                .iter()
                .flat_map(|job| &job.tally.by_second)
        };
        let Some((first, last)) = all()
            .map(|(second, _)| *second)
            .min()
            .zip(all().map(|(second, _)| *second).max())
        else {
            return Vec::new();
        };
        let length = (last - first) / most.max(1) as i64 + 1;
        let mut stretches: Vec<(i64, u64)> = (0..=(last - first) / length)
            .map(|index| (index * length, 0))
            .collect();
        all().for_each(|(second, events)| {
            stretches[((second - first) / length) as usize].1 += events
        });
        stretches
    }

    pub fn selected_bar_index(&self, bars: &[HistogramBar]) -> usize {
        bars.iter()
            .position(|bar| Some(&bar.action) == self.selected_action.as_ref())
            .unwrap_or(0)
    }
}
