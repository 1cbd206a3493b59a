//! Tracks which of a scenario's expectations (the events that it requires or forbids) are met while
//! Beacon is still writing its log, so that the dashboard and the CLI can show progress.
//!
//! This is only a preview. The verdict is always reached from the saved log, after the run.

use std::collections::BTreeMap;

use serde::Serialize;

use super::expectation_matcher::ExpectationMatcher;
use super::log_counts::increment_count;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::mapping::MappingSet;
use crate::format::scenario::{Scenario, expectation_check_name};

/// How far the log so far goes towards meeting one expectation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ExpectationProgress {
    /// The name under which the verdict will report the expectation, such as
    /// `expect[1].command.executed`.
    pub check: String,
    /// The action that a matching event has, such as `command.executed`.
    pub action: String,
    /// How many events have matched.
    pub matched: u64,
    /// The fewest events that must match.
    pub needed: u64,
    /// Whether enough events, and not too many, have matched.
    pub met: bool,
    /// Whether the run can pass without this expectation being met.
    pub optional: bool,
}

/// A summary of what Beacon has logged so far in a run that is in progress.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct LiveLogProgress {
    /// The number of lines that are not blank, including any that cannot be parsed.
    pub events: u64,
    /// The number of events with each action.
    pub actions: BTreeMap<String, u64>,
    /// The number of events in each second, by Unix time.
    #[serde(skip)]
    pub by_second: BTreeMap<i64, u64>,
    /// The progress of each expectation, in the scenario's order.
    pub ticks: Vec<ExpectationProgress>,
}

/// Takes the lines of a log as they are written, and summarises them on demand.
pub struct LiveLogTracker {
    line_count: usize,
    counts_by_action: BTreeMap<String, u64>,
    counts_by_second: BTreeMap<i64, u64>,
    /// One matcher for each expectation, in the scenario's order.
    matchers: Vec<ExpectationMatcher>,
}

impl LiveLogTracker {
    /// Creates a tracker for a run of `scenario`. The `canary`, which is the run's random marker
    /// word, is filled into the expectations.
    pub fn new(scenario: &Scenario, canary: &str, mappings: &MappingSet) -> Self {
        let expectations = scenario.expand(canary).expect;
        let to_matcher = |expectation| ExpectationMatcher::new(expectation, mappings);
        Self {
            line_count: 0,
            counts_by_action: BTreeMap::new(),
            counts_by_second: BTreeMap::new(),
            matchers: expectations.iter().map(to_matcher).collect(),
        }
    }

    /// Takes the next line of the log into account. A line that cannot be parsed is only counted.
    pub fn observe_line(&mut self, line: &str) {
        let line = line.trim();
        if line.is_empty() {
            return;
        }
        self.line_count += 1;
        let Ok(event) = LoggedEvent::parse(line) else {
            return;
        };

        increment_count(&mut self.counts_by_action, event.action());
        if let Some(time) = event.time() {
            *self.counts_by_second.entry(time.as_second()).or_default() += 1;
        }
        for matcher in &mut self.matchers {
            matcher.observe_event(self.line_count, &event);
        }
    }

    /// Returns a summary of the lines that have been observed so far.
    pub fn snapshot(&self) -> LiveLogProgress {
        let mut ticks = Vec::with_capacity(self.matchers.len());
        for (index, matcher) in self.matchers.iter().enumerate() {
            let expectation = &matcher.expectation;
            ticks.push(ExpectationProgress {
                check: expectation_check_name(index, &expectation.action),
                action: expectation.action.clone(),
                matched: matcher.match_count() as u64,
                needed: expectation.min_matches(),
                met: matcher.is_met(),
                optional: expectation.optional,
            });
        }

        LiveLogProgress {
            events: self.line_count as u64,
            actions: self.counts_by_action.clone(),
            by_second: self.counts_by_second.clone(),
            ticks,
        }
    }
}
