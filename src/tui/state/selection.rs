//! What the user has selected in the dashboard. The Run screen has a list of scenarios and a list
//! of runs, and they share one selection: moving in one list moves the cursor of the other.
//!
//! A run in that list is called a job, and it is *judged* once it has a verdict.

use std::path::PathBuf;

use super::{DashboardScreen, DashboardState, JobDisplayState, RunScreenPane};
use crate::store::history::RunHistoryEntry;

/// A saved run that a command such as Verify or Replay acts on.
pub struct SelectedSavedRun {
    pub dir: PathBuf,
    pub scenario_id: String,
}

impl DashboardState {
    /// Whether the Run screen's selection is one of its runs. Otherwise, the user has selected in
    /// the Scenarios pane a scenario that has no run on the screen.
    pub fn is_shown_run_selected(&self) -> bool {
        if self.focus != RunScreenPane::Scenarios {
            return true;
        }
        match (self.shown_runs().selected_job(), self.picker.selected()) {
            (Some(job), Some(item)) => item.id() == self.picker.row_id(&job.scenario),
            _ => false,
        }
    }

    /// Makes both lists select the same scenario. The Scenarios pane leads while it has the focus,
    /// and otherwise the list of runs does. `update` calls this after every message.
    pub fn sync_selections(&mut self) {
        // `reference` is our own small collector, which is tested in place of Beacon.
        let is_reference = self.setup.beacon_label.as_deref() == Some("reference");
        self.picker
            .apply_settings(&self.environment.choices, is_reference);

        if self.focus != RunScreenPane::Scenarios {
            self.select_scenario_of_selected_job();
        } else if !self.is_shown_run_selected() {
            self.select_job_of_selected_scenario();
        }
    }

    fn select_scenario_of_selected_job(&mut self) {
        if let Some(job) = self.shown_runs().selected_job() {
            let scenario_id = job.scenario.clone();
            self.picker.select_by_id(&scenario_id);
        }
    }

    fn select_job_of_selected_scenario(&mut self) {
        let Some(item) = self.picker.selected() else {
            return;
        };
        let scenario_id = item.id();
        let jobs = &self.shown_runs().jobs;
        let is_of_row = |job: &JobDisplayState| self.picker.row_id(&job.scenario) == scenario_id;
        if let Some(index) = jobs.iter().position(is_of_row) {
            self.shown_runs_mut().select_job(index);
        }
    }

    /// Returns the saved runs that a command such as Verify acts on. This is usually just the
    /// selected run. For a scenario with no run on the screen, it is the latest judged run. For the
    /// batch's row of the Verdict pane, it is every judged run of the batch.
    pub fn selected_runs(&self) -> Vec<SelectedSavedRun> {
        let history_entry = if self.screen == DashboardScreen::History {
            self.history.selected()
        } else if self.is_shown_run_selected() {
            return self.selected_judged_jobs();
        } else {
            self.latest_run_of_selected_scenario()
        };

        match history_entry {
            Some(entry) => vec![SelectedSavedRun {
                dir: entry.dir.clone(),
                scenario_id: entry.scenario.clone(),
            }],
            None => Vec::new(),
        }
    }

    fn selected_judged_jobs(&self) -> Vec<SelectedSavedRun> {
        let use_tree_selection = self.focus == RunScreenPane::Verdict;
        let mut runs = Vec::new();
        for job in self.shown_runs().selected_jobs(use_tree_selection) {
            if let Some(run) = job.judged_run() {
                runs.push(SelectedSavedRun {
                    dir: run.dir.clone(),
                    scenario_id: job.scenario.clone(),
                });
            }
        }
        runs
    }

    fn latest_run_of_selected_scenario(&self) -> Option<&RunHistoryEntry> {
        let scenario_id = self.picker.selected()?.id();
        self.history.judged_runs_of(&scenario_id).next()
    }
}
