//! The doctor's checks, as they come in.

use std::collections::BTreeMap;

use super::Cursor;
use crate::engine::doctor::{Check, CheckName, Fix, Repair, Status};

/// The Doctor pane.
#[derive(Default)]
pub struct Doctor {
    /// `None` for one that is still running.
    pub checks: BTreeMap<CheckName, Option<Check>>,
    pub examining: bool,
    /// The checks that have come in since it began.
    pub answered: Vec<CheckName>,
    pub cursor: Cursor,
}

impl Doctor {
    pub fn selected(&self) -> Option<&Check> {
        self.checks.values().nth(self.cursor.index)?.as_ref()
    }

    /// The index of the first check that stops a run, or else of one that finds the build stale.
    pub fn urgent(&self) -> Option<usize> {
        let is_stale = |check: &Check| {
            matches!(
                check.name,
                CheckName::BeaconFreshness | CheckName::CollectorFreshness
            )
        };
        self.first(|check| check.status == Status::Fail)
            .or_else(|| self.first(|check| check.status == Status::Warn && is_stale(check)))
    }

    /// Whether a run would stop because the collector is missing or stale.
    pub fn lacks_collector(&self) -> bool {
        let is_collectors = |name| {
            matches!(
                name,
                CheckName::CollectorBinary | CheckName::CollectorFreshness
            )
        };
        self.first(|check| check.status == Status::Fail && is_collectors(check.name))
            .is_some()
    }

    /// The index of the first of the gravest problems.
    pub fn gravest(&self) -> Option<usize> {
        self.urgent()
            .or_else(|| self.first(|check| check.status == Status::Warn))
    }

    fn first(&self, fits: impl Fn(&Check) -> bool) -> Option<usize> {
        self.checks
            .values()
            .position(|check| check.as_ref().is_some_and(&fits))
    }

    /// Whether it has found something that getting ready for a batch downloads or builds.
    pub fn awaits_preparation(&self) -> bool {
        let mut fixes = self
            .checks
            .values()
            .flatten()
            .filter_map(|check| check.fix.as_ref());
        fixes.any(|fix| {
            matches!(
                fix,
                Fix::Automatic(
                    Repair::DownloadAgent(..) | Repair::DownloadRelease(..) | Repair::Build(_)
                )
            )
        })
    }

    pub fn with(&self, status: Status) -> usize {
        self.checks
            .values()
            .flatten()
            .filter(|check| check.status == status)
            .count()
    }

    /// Changes the checks, keeping the cursor on the same one.
    pub fn change(&mut self, change: impl FnOnce(&mut BTreeMap<CheckName, Option<Check>>)) {
        let selected = self.checks.keys().nth(self.cursor.index).copied();
        change(&mut self.checks);
        self.cursor.keep(
            self.checks.keys().position(|name| Some(*name) == selected),
            self.checks.len(),
        );
    }
}
