//! Runs a snapshot scenario: gives the guest the files that its steps may use, and has
//! `engine::snapshot` record the cases.

use super::observations::RunObservations;
use super::run::ActiveRun;
use super::services::BeaconServices;
use crate::base::error::{Result, UserError};
use crate::engine::events::RunPhase;
use crate::engine::snapshot::{SnapshotBuild, SnapshotSession, record_snapshot};
use crate::format::scenario::snapshot::SnapshotScope;
use crate::guest::provider::{GuestCommand, GuestConnection, GuestUser};
use crate::guest::snapshot_driver::{SNAPSHOT_FOLDER, SnapshotDriver};
use crate::store;

/// Records the snapshot, and adds it to `observations`. What was recorded before an error is kept.
pub async fn run_snapshot(
    run: &ActiveRun,
    services: &BeaconServices<'_>,
    scope: &SnapshotScope,
    observations: &mut RunObservations,
) -> Result<()> {
    let guest = services.guest();
    run.report_phase(RunPhase::Setup, None);
    let inputs = run.job.entry.load_snapshot_inputs(scope)?;
    upload_files(run, guest, &inputs.known_log).await?;
    let build = describe_build(run)?;

    run.report_phase(RunPhase::Session, None);
    let mut variables = inputs.settings.env.clone();
    variables.extend(run.scenario.env.clone());
    let driver = SnapshotDriver::start(guest, &variables).await?;
    let mut session = SnapshotSession::new(driver, &inputs, &services.fake_services);
    let recording = record_snapshot(
        &mut session,
        scope,
        &build,
        &run.context.options.snapshot_task,
    );
    let time_limit = run.scenario.timeout();
    let result = tokio::time::timeout(time_limit, recording).await;
    observations.add_records(store::SNAPSHOT, &session.recorded);
    result.map_err(|_| {
        UserError::new(format!(
            "the snapshot took more than {} s",
            time_limit.as_secs()
        ))
        .with_fix("raise its `timeout_seconds`")
    })?
}

/// Puts the known log in the guest as `log.jsonl`, and the build's threat rules under `rules`.
async fn upload_files(run: &ActiveRun, guest: &GuestConnection, known_log: &str) -> Result<()> {
    let log_path = format!("{SNAPSHOT_FOLDER}/log.jsonl");
    guest
        .write_file(&log_path, known_log.as_bytes(), 0o644, GuestUser::Agent)
        .await?;

    let binaries = run.environment().build.binaries();
    if let Some(archive) = binaries.and_then(|binaries| binaries.rules_archive.as_ref()) {
        let archive_path = format!("{SNAPSHOT_FOLDER}/rules.tar.gz");
        guest
            .write_file(&archive_path, archive, 0o644, GuestUser::Agent)
            .await?;
        let unpack = GuestCommand::new(GuestUser::Agent, ["tar", "-xzf", &archive_path])
            .cwd(SNAPSHOT_FOLDER);
        guest
            .run_checked("cannot unpack the rules", &unpack)
            .await?;
    }
    Ok(())
}

fn describe_build(run: &ActiveRun) -> Result<SnapshotBuild> {
    let environment = run.environment();
    let origin = environment.build_origin()?;
    let sources = origin.checkout_and_commit();
    let binaries = environment.build.binaries();
    Ok(SnapshotBuild {
        sources: sources.map(|(checkout, commit)| (checkout.clone(), commit.map(str::to_owned))),
        instrumented: environment.instrumented_build.clone(),
        rules_folder: binaries.and_then(|binaries| binaries.rules_folder.clone()),
    })
}
