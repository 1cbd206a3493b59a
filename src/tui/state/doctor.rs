//! The state of the Doctor pane. The doctor is a set of checks that everything a run needs is in
//! place. They run in the background, and their results arrive one by one.

use std::collections::BTreeMap;

use super::ListCursor;
use crate::engine::doctor::{
    AutomaticRepair, DoctorCheck, DoctorCheckName, DoctorCheckStatus, DoctorFix,
};

/// The doctor's results and the user's position among them.
#[derive(Default)]
pub struct DoctorPaneState {
    /// The latest result of each check, or `None` for a check that has no result yet.
    pub checks: BTreeMap<DoctorCheckName, Option<DoctorCheck>>,
    pub is_running: bool,
    /// The checks that have reported a result since the doctor was last started.
    finished_checks: Vec<DoctorCheckName>,
    pub cursor: ListCursor,
}

/// Whether a check is about Beacon's collector, the server that turns telemetry into events.
pub fn is_collector_check(name: DoctorCheckName) -> bool {
    matches!(
        name,
        DoctorCheckName::CollectorBinary | DoctorCheckName::CollectorFreshness
    )
}

impl DoctorPaneState {
    /// Records that these checks have started. Each keeps its previous result until it has a new
    /// one, so that the pane does not flicker whenever a file is saved.
    pub fn start_checks(&mut self, names: Vec<DoctorCheckName>) {
        self.is_running = true;
        self.finished_checks.clear();

        let selected_name = self.selected_name();
        let mut previous_results = std::mem::take(&mut self.checks);
        for name in names {
            self.checks
                .insert(name, previous_results.remove(&name).flatten());
        }
        self.restore_selection(selected_name);
    }

    /// Records a check's result. It is shown only if [`Self::start_checks`] named that check.
    pub fn record_result(&mut self, check: DoctorCheck) {
        self.finished_checks.push(check.name);
        if let Some(result) = self.checks.get_mut(&check.name) {
            *result = Some(check);
        }
    }

    /// Records that the doctor has finished, and removes the checks that reported no result.
    pub fn finish_checks(&mut self) {
        self.is_running = false;

        let selected_name = self.selected_name();
        let finished_checks = std::mem::take(&mut self.finished_checks);
        self.checks.retain(|name, _| finished_checks.contains(name));
        self.restore_selection(selected_name);
    }

    fn selected_name(&self) -> Option<DoctorCheckName> {
        self.checks.keys().nth(self.cursor.index).copied()
    }

    /// Moves the cursor back to a check after the list has changed.
    fn restore_selection(&mut self, selected_name: Option<DoctorCheckName>) {
        let new_index = self
            .checks
            .keys()
            .position(|name| Some(*name) == selected_name);
        self.cursor.restore_selection(new_index, self.checks.len());
    }

    /// Returns the result of the selected check, or `None` if it has none yet.
    pub fn selected(&self) -> Option<&DoctorCheck> {
        self.checks.values().nth(self.cursor.index)?.as_ref()
    }

    /// Returns the index of the first urgent check. A failed check comes first, because it would
    /// stop a run. If none failed, a warning that a build is older than its sources also counts.
    pub fn first_urgent_index(&self) -> Option<usize> {
        self.index_of_first(|check| check.status == DoctorCheckStatus::Fail)
            .or_else(|| self.index_of_first(is_stale_build_warning))
    }

    /// Returns the index of the first urgent check, or else of a warning. One that the dashboard can
    /// repair comes before one that only gives advice, which may stay on this machine for good.
    pub fn most_severe_index(&self) -> Option<usize> {
        self.first_urgent_index()
            .or_else(|| self.index_of_first(is_repairable_warning))
            .or_else(|| self.index_of_first(|check| check.status == DoctorCheckStatus::Warn))
    }

    fn index_of_first(&self, predicate: impl Fn(&DoctorCheck) -> bool) -> Option<usize> {
        self.checks
            .values()
            .position(|result| result.as_ref().is_some_and(&predicate))
    }

    /// Whether a run would stop because Beacon's collector is missing or older than its sources.
    pub fn is_collector_missing_or_stale(&self) -> bool {
        self.results()
            .any(|check| check.status == DoctorCheckStatus::Fail && is_collector_check(check.name))
    }

    /// Whether some check's fix is a download or a build. Preparing a batch of runs does those by
    /// itself, so the checks must be run again afterwards.
    pub fn needs_download_or_build(&self) -> bool {
        self.results().any(|check| {
            matches!(
                check.fix,
                Some(DoctorFix::Automatic(
                    AutomaticRepair::DownloadAgent(..)
                        | AutomaticRepair::DownloadRelease(..)
                        | AutomaticRepair::BuildBinary(_)
                ))
            )
        })
    }

    pub fn count_with_status(&self, status: DoctorCheckStatus) -> usize {
        self.results()
            .filter(|check| check.status == status)
            .count()
    }

    fn results(&self) -> impl Iterator<Item = &DoctorCheck> {
        self.checks.values().flatten()
    }
}

fn is_repairable_warning(check: &DoctorCheck) -> bool {
    let is_repairable = matches!(
        check.fix,
        Some(DoctorFix::Automatic(_) | DoctorFix::Interactive(_))
    );
    is_repairable && check.status == DoctorCheckStatus::Warn
}

fn is_stale_build_warning(check: &DoctorCheck) -> bool {
    let is_freshness_check = matches!(
        check.name,
        DoctorCheckName::BeaconFreshness | DoctorCheckName::CollectorFreshness
    );
    is_freshness_check && check.status == DoctorCheckStatus::Warn
}
