//! The state that all the runs of a batch share, and the time and cost limits that follow from it.

use std::time::Duration;

use super::batch_environment::BatchEnvironment;
use super::idle_runs::IdleRunCounter;
use super::planned_job::PlannedJob;
use crate::engine::settings::batch_options::BatchOptions;
use crate::format::scenario::GapsAndMappings;

/// The time that a guest gets on top of the scenario's timeout. It covers starting the guest,
/// installing Beacon, and testing the install after the session.
const GUEST_OVERHEAD: Duration = Duration::from_secs(300);
/// How long a guest stays up after its run with `--keep-sandbox`.
pub(super) const KEPT_SANDBOX_LIFETIME: Duration = Duration::from_secs(3600);

/// Everything that the runs of one batch share.
pub(super) struct BatchContext {
    pub environment: BatchEnvironment,
    pub batch_name: String,
    /// The known faults and intended field changes that are allowed for when each saved run is
    /// checked.
    pub gaps_and_mappings: GapsAndMappings,
    pub options: BatchOptions,
    pub idle_runs: IdleRunCounter,
}

impl BatchContext {
    /// Returns the longest time for which the job's guest may exist.
    pub fn guest_lifetime(&self, job: &PlannedJob) -> Duration {
        let mut extra_time = GUEST_OVERHEAD;
        if self.options.keep_sandbox {
            extra_time += KEPT_SANDBOX_LIFETIME;
        }
        job.entry.scenario.timeout().saturating_add(extra_time)
    }

    /// Returns what the guest's provider, such as Modal, charges for running the job's guest for
    /// `duration`.
    pub fn guest_cost_usd(&self, job: &PlannedJob, duration: Duration) -> f64 {
        let provider = self.environment.provider();
        provider.usd_per_minute(job.guest_requirement()) * duration.as_secs_f64() / 60.0
    }

    /// Returns what the job's guest costs if it exists for its whole lifetime.
    pub fn max_guest_cost_usd(&self, job: &PlannedJob) -> f64 {
        self.guest_cost_usd(job, self.guest_lifetime(job))
    }

    /// Returns the most that one run of the job may spend on the model. The scripted model is free.
    pub fn model_budget_usd(&self, job: &PlannedJob) -> f64 {
        if self.environment.model.is_live() {
            job.entry.scenario.budget()
        } else {
            0.0
        }
    }
}
