//! The doctor's checks, as they come in.

use std::collections::BTreeMap;

use super::Cursor;
use crate::doctor::{Check, CheckName, Fix, Repair, Status};

#[derive(Default)]
pub struct Doctor {
    /// `None` for one that is still running.
    pub checks: BTreeMap<CheckName, Option<Check>>,
    pub examining: bool,
    pub cursor: Cursor,
}

impl Doctor {
    pub fn selected(&self) -> Option<&Check> {
        self.checks.values().nth(self.cursor.index)?.as_ref()
    }

    /// The index of the first of the gravest problems.
    pub fn gravest(&self) -> Option<usize> {
        let first =
            |status| self.checks.values().position(|check| check.as_ref().is_some_and(|it| it.status == status));
        first(Status::Fail).or_else(|| first(Status::Warn))
    }

    /// Whether it has found something missing that getting ready for a batch fetches.
    pub fn awaits_download(&self) -> bool {
        let mut fixes = self.checks.values().flatten().filter_map(|check| check.fix.as_ref());
        fixes.any(|fix| matches!(fix, Fix::Automatic(Repair::DownloadAgent(..) | Repair::DownloadRelease(..))))
    }

    pub fn with(&self, status: Status) -> usize {
        self.checks.values().flatten().filter(|check| check.status == status).count()
    }

    /// Changes the checks, keeping the cursor on the same one.
    pub fn change(&mut self, change: impl FnOnce(&mut BTreeMap<CheckName, Option<Check>>)) {
        let selected = self.checks.keys().nth(self.cursor.index).copied();
        change(&mut self.checks);
        self.cursor.keep(self.checks.keys().position(|name| Some(*name) == selected), self.checks.len());
    }
}
