//! Plans a batch of replays. A replay gives a Beacon build what the agent of a saved run sent,
//! without running the agent again.
//!
//! A collection mode is a way of running Beacon: under `beacon ci exec`, or installed for a user or
//! for the system. A stand-in scenario has no agent, and gives Beacon payload files instead.

use std::num::NonZeroUsize;
use std::sync::Arc;

use super::batch_environment::BatchEnvironment;
use super::plan::PlannedBatch;
use super::planned_job::{JobInput, PlannedJob};
use super::recording::ReplayRecording;
use crate::base::error::Result;
use crate::base::host::cpu_count;
use crate::engine::settings::batch_options::BatchOptions;
use crate::format::record::CollectionMode;
use crate::format::scenario::GapsAndMappings;
use crate::guest::provider::GuestRequirement;

/// How many replays run at once on each CPU core by default. A replay spends most of its time
/// waiting for its collector to start.
const REPLAYS_PER_CORE: usize = 2;

impl PlannedBatch {
    /// Plans one replay of each recording. If Beacon cannot be installed in this environment, hook
    /// calls are left out and a note says so.
    pub async fn plan_replays(
        environment: BatchEnvironment,
        recordings: &[Arc<ReplayRecording>],
        gaps_and_mappings: &GapsAndMappings,
        mut options: BatchOptions,
    ) -> Result<Self> {
        if options.max_parallel_jobs.is_none() {
            options.max_parallel_jobs = NonZeroUsize::new(cpu_count().get() * REPLAYS_PER_CORE);
        }
        let has_beacon = environment.has_beacon();
        let can_install = has_beacon && has_root_guests(&environment).await;

        let mut batch = Self::without_jobs(environment, gaps_and_mappings, options)?;
        for recording in recordings {
            let mode = choose_replay_mode(recording, has_beacon, can_install);
            batch.jobs.push(PlannedJob {
                entry: recording.entry.clone(),
                input: choose_replay_input(recording, can_install),
                mode,
                retries_left: 0,
                retry_of: None,
                earlier_build: None,
            });
        }

        let has_hook_calls = recordings
            .iter()
            .any(|recording| recording.mode_for_hooks().is_some());
        if has_hook_calls && !can_install {
            let note = "hook calls are not replayed: that needs a real Beacon build, and a guest \
                with root access";
            batch.notes.push(note.to_owned());
        }
        Ok(batch)
    }
}

async fn has_root_guests(environment: &BatchEnvironment) -> bool {
    let provider = environment.provider();
    provider.check_support(GuestRequirement::Root).await.is_ok()
}

/// Returns the input for a recording's job. A stand-in scenario is run again from its payload files
/// if Beacon can be installed.
fn choose_replay_input(recording: &Arc<ReplayRecording>, can_install: bool) -> JobInput {
    match &recording.entry.scenario.stand_in {
        Some(stand_in) if can_install => JobInput::StandIn(stand_in.clone()),
        _ => JobInput::Replay(recording.clone()),
    }
}

/// Returns the collection mode for a recording's job. Beacon is installed only for a stand-in, hook
/// calls or forwarding. Anything else is replayed under `beacon ci exec`. The first two also need
/// `can_install`, which means a real Beacon and a guest with root.
fn choose_replay_mode(
    recording: &ReplayRecording,
    has_beacon: bool,
    can_install: bool,
) -> CollectionMode {
    let scenario = &recording.entry.scenario;
    if can_install && scenario.stand_in.is_some() {
        return CollectionMode::User;
    }
    if can_install && let Some(mode) = recording.mode_for_hooks() {
        return mode;
    }
    if has_beacon && !scenario.forward.is_empty() {
        return CollectionMode::User;
    }
    CollectionMode::Ci
}
