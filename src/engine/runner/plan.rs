//! The plan of a batch (the runs of one command): what it will run, what it must skip, and the most
//! that it can cost.
//!
//! A plan is made from scenarios in `scenario_planning` or from recordings in `replay_planning`,
//! and is started in `batch`.

use super::batch_context::BatchContext;
use super::batch_environment::BatchEnvironment;
use super::idle_runs::IdleRunCounter;
use super::planned_job::PlannedJob;
use crate::base::error::{Result, SuggestFix};
use crate::base::host::create_temp_file_beside;
use crate::engine::settings::batch_options::BatchOptions;
use crate::format::scenario::GapsAndMappings;
use crate::store::{SkippedScenario, new_batch_name};

/// A batch of runs that has been planned, but not started.
pub struct PlannedBatch {
    pub(super) context: BatchContext,
    /// The jobs, in the order that they will start.
    pub(super) jobs: Vec<PlannedJob>,
    /// The scenarios that cannot run, each with its reason.
    pub skipped: Vec<SkippedScenario>,
    /// Whether `--partition` gave all of the runs to other machines.
    pub is_share_empty: bool,
    /// What the user should know before the batch starts, such as which credential pays for it.
    pub notes: Vec<String>,
}

impl PlannedBatch {
    /// Returns a batch that has no jobs yet. Fails if the output folder is not writable.
    pub(super) fn without_jobs(
        environment: BatchEnvironment,
        gaps_and_mappings: &GapsAndMappings,
        options: BatchOptions,
    ) -> Result<Self> {
        // The name `probe` is a dummy. This creates the folder and a temporary file in it, which is
        // removed at once.
        create_temp_file_beside(&options.output_dir.join("probe"))
            .suggest_fix("make that folder writable, or choose another with --out")?;

        let mut notes = Vec::new();
        if let Some(credential) = environment.model.credential() {
            notes.push(format!("the live model is billed to {credential}"));
        }
        if let Some(error) = &environment.chosen_provider.native_error {
            notes.push(format!(
                "using docker, because the native provider does not work here: {error}"
            ));
        }
        if let Some(binaries) = environment.build.binaries() {
            notes.extend_from_slice(&binaries.stale_reasons);
        }
        notes.extend_from_slice(&gaps_and_mappings.notes);

        let context = BatchContext {
            environment,
            batch_name: options.batch_name.clone().unwrap_or_else(new_batch_name),
            gaps_and_mappings: gaps_and_mappings.clone(),
            options,
            idle_runs: IdleRunCounter::default(),
        };
        Ok(Self {
            context,
            jobs: Vec::new(),
            skipped: Vec::new(),
            is_share_empty: false,
            notes,
        })
    }

    /// Returns the environment that the batch will run in.
    pub fn environment(&self) -> &BatchEnvironment {
        &self.context.environment
    }

    /// Returns the gaps and mappings by which the batch's runs are judged.
    pub fn gaps_and_mappings(&self) -> &GapsAndMappings {
        &self.context.gaps_and_mappings
    }

    /// Returns the name that is saved with each of the batch's runs.
    pub fn name(&self) -> &str {
        &self.context.batch_name
    }

    /// Whether the batch replays recordings (what the agents of saved runs sent) instead of running
    /// agents.
    pub fn is_replay(&self) -> bool {
        self.context.environment.is_for_replays()
    }

    /// Returns the number of planned runs, not counting retries.
    pub fn run_count(&self) -> usize {
        self.jobs.len()
    }

    /// Returns the most that the batch can cost for the model and the guests together, including
    /// retries. Returns `None` if the batch is free. The result is never above `--max-cost`.
    pub fn max_cost_usd(&self) -> Option<f64> {
        let context = &self.context;
        let mut total_usd: f64 = 0.0;
        for job in &self.jobs {
            let attempt_usd = context.model_budget_usd(job) + context.max_guest_cost_usd(job);
            let max_attempts = 1.0 + f64::from(job.retries_left);
            total_usd += attempt_usd * max_attempts;
        }

        let capped_usd = total_usd.min(context.options.max_cost_usd.unwrap_or(f64::MAX));
        (capped_usd > 0.0).then_some(capped_usd)
    }
}
