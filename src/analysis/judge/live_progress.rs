//! Ticking off expectations while Beacon is still writing its log.

use std::collections::BTreeMap;

use serde::Serialize;

use super::expectation_matcher::ExpectationMatcher;
use super::log_counts::increment_count;
use super::wording::expectation_check_name;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::Scenario;

/// How one expectation stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ExpectationProgress {
    /// The name that its finding will have, such as `expect[1].command.executed`.
    pub check: String,
    pub action: String,
    pub matched: u64,
    pub needed: u64,
    pub met: bool,
    pub optional: bool,
}

/// What a log holds so far, for showing progress.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct LiveLogProgress {
    pub events: u64,
    pub actions: BTreeMap<String, u64>,
    /// How many events have each second as their time.
    #[serde(skip)]
    pub by_second: BTreeMap<i64, u64>,
    /// One for each expectation, in the scenario's order.
    pub ticks: Vec<ExpectationProgress>,
}

/// A preview only: the verdict is always reached from the saved log.
pub struct LiveLogTracker {
    lines: usize,
    actions: BTreeMap<String, u64>,
    by_second: BTreeMap<i64, u64>,
    matchers: Vec<ExpectationMatcher>,
}

impl LiveLogTracker {
    pub fn new(scenario: &Scenario, canary: &str) -> Self {
        let matchers = scenario
            .expand(canary)
            .expect
            .iter()
            .map(ExpectationMatcher::new)
            .collect();
        Self {
            lines: 0,
            actions: BTreeMap::new(),
            by_second: BTreeMap::new(),
            matchers,
        }
    }

    pub fn observe_line(&mut self, line: &str) {
        let line = line.trim();
        if line.is_empty() {
            return;
        }
        self.lines += 1;
        if let Ok(event) = LoggedEvent::parse(line) {
            increment_count(&mut self.actions, event.action());
            event
                .time()
                .into_iter()
                .for_each(|time| *self.by_second.entry(time.as_second()).or_default() += 1);
            self.matchers
                .iter_mut()
                .for_each(|matcher| matcher.observe_event(self.lines, &event));
        }
    }

    pub fn snapshot(&self) -> LiveLogProgress {
        let tick = |(index, matcher): (usize, &ExpectationMatcher)| ExpectationProgress {
            check: expectation_check_name(index, &matcher.expectation.action),
            action: matcher.expectation.action.clone(),
            matched: matcher.matched.count as u64,
            needed: matcher.expectation.min_matches(),
            met: matcher.is_met(),
            optional: matcher.expectation.optional,
        };
        LiveLogProgress {
            events: self.lines as u64,
            actions: self.actions.clone(),
            by_second: self.by_second.clone(),
            ticks: self.matchers.iter().enumerate().map(tick).collect(),
        }
    }
}
