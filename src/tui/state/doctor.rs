//! The doctor's checks, as they come in.

use std::collections::BTreeMap;

use super::ListCursor;
use crate::engine::doctor::{
    AutomaticRepair, DoctorCheck, DoctorCheckName, DoctorCheckStatus, DoctorFix,
};

/// The Doctor pane.
#[derive(Default)]
pub struct DoctorPaneState {
    /// `None` for one that is still running.
    pub checks: BTreeMap<DoctorCheckName, Option<DoctorCheck>>,
    pub is_running: bool,
    /// The checks that have come in since it began.
    pub finished_checks: Vec<DoctorCheckName>,
    pub cursor: ListCursor,
}

impl DoctorPaneState {
    pub fn selected(&self) -> Option<&DoctorCheck> {
        self.checks.values().nth(self.cursor.index)?.as_ref()
    }

    /// The index of the first check that stops a run, or else of one that finds the build stale.
    pub fn first_urgent_index(&self) -> Option<usize> {
        let is_stale = |check: &DoctorCheck| {
            matches!(
                check.name,
                DoctorCheckName::BeaconFreshness | DoctorCheckName::CollectorFreshness
            )
        };
        self.first(|check| check.status == DoctorCheckStatus::Fail)
            .or_else(|| {
                self.first(|check| check.status == DoctorCheckStatus::Warn && is_stale(check))
            })
    }

    /// Whether a run would stop because the collector is missing or stale.
    pub fn is_collector_missing_or_stale(&self) -> bool {
        let is_collectors = |name| {
            matches!(
                name,
                DoctorCheckName::CollectorBinary | DoctorCheckName::CollectorFreshness
            )
        };
        self.first(|check| check.status == DoctorCheckStatus::Fail && is_collectors(check.name))
            .is_some()
    }

    /// The index of the first of the gravest problems.
    pub fn most_severe_index(&self) -> Option<usize> {
        self.first_urgent_index()
            .or_else(|| self.first(|check| check.status == DoctorCheckStatus::Warn))
    }

    fn first(&self, fits: impl Fn(&DoctorCheck) -> bool) -> Option<usize> {
        self.checks
            .values()
            .position(|check| check.as_ref().is_some_and(&fits))
    }

    /// Whether it has found something that getting ready for a batch downloads or builds.
    pub fn needs_download_or_build(&self) -> bool {
        let mut fixes = self
            .checks
            .values()
            .flatten()
            .filter_map(|check| check.fix.as_ref());
        fixes.any(|fix| {
            matches!(
                fix,
                DoctorFix::Automatic(
                    AutomaticRepair::DownloadAgent(..)
                        | AutomaticRepair::DownloadRelease(..)
                        | AutomaticRepair::BuildBinary(_)
                )
            )
        })
    }

    pub fn count_with_status(&self, status: DoctorCheckStatus) -> usize {
        self.checks
            .values()
            .flatten()
            .filter(|check| check.status == status)
            .count()
    }

    /// Changes the checks, keeping the cursor on the same one.
    pub fn update_checks(
        &mut self,
        change: impl FnOnce(&mut BTreeMap<DoctorCheckName, Option<DoctorCheck>>),
    ) {
        let selected = self.checks.keys().nth(self.cursor.index).copied();
        change(&mut self.checks);
        self.cursor.restore_selection(
            self.checks.keys().position(|name| Some(*name) == selected),
            self.checks.len(),
        );
    }
}
