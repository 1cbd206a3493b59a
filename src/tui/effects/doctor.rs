//! The background work of the Doctor pane: checking that everything a run needs is in place,
//! applying automatic fixes, and finding the *setup*. The setup is the Beacon build that a run
//! would test, and the provider (such as Docker) that would start the run's disposable machine.

use futures_util::StreamExt;

use super::DashboardSender;
use crate::base::cache::run_blocking;
use crate::beacon::origin::BuildOrigin;
use crate::beacon::recipe::CollectorBuildInstructions;
use crate::engine::doctor::AutomaticRepair;
use crate::engine::settings::environment::RunEnvironment;
use crate::format::record::ProviderKind;
use crate::store::history::run_name;
use crate::tui::message::DashboardMessage;
use crate::tui::state::ResolvedSetup;

/// Runs the doctor's checks and resolves the setup concurrently, and sends each result when it is
/// known.
pub async fn run_checks(environment: RunEnvironment, sender: DashboardSender) {
    let check_names = environment.required_checks();
    sender
        .send(DashboardMessage::DoctorStarted(check_names))
        .await;

    let report_checks = async {
        let mut checks = environment.run_checks();
        while let Some(check) = checks.next().await {
            sender
                .send(DashboardMessage::DoctorCheckFinished(check))
                .await;
        }
        sender.send(DashboardMessage::DoctorFinished).await;
    };
    let report_setup = async {
        let setup = resolve_setup(&environment).await;
        sender.send(DashboardMessage::SetupResolved(setup)).await;
    };
    tokio::join!(report_checks, report_setup);
}

/// Applies the automatic fix for a check, and sends its output and then its result.
pub async fn apply_repair(
    repair: AutomaticRepair,
    environment: RunEnvironment,
    sender: DashboardSender,
) {
    let progress = sender.progress_reporter(DashboardMessage::RepairProgress);
    let result = repair.apply(&environment, &progress).await;
    sender.send(DashboardMessage::RepairFinished(result)).await;
}

async fn resolve_setup(environment: &RunEnvironment) -> ResolvedSetup {
    ResolvedSetup {
        provider: resolve_provider(environment).await,
        beacon_label: describe_beacon_build(environment).await,
        collector_instructions: find_collector_instructions(environment),
    }
}

/// Returns the provider that the user chose, or else the one that would be picked on this machine.
/// It is `None` if none was chosen and none works.
async fn resolve_provider(environment: &RunEnvironment) -> Option<ProviderKind> {
    let choices = &environment.choices;
    if let Some(provider) = choices.provider() {
        return Some(provider);
    }
    let opened = choices.open_provider(&environment.directories).await.ok()?;
    Some(opened.kind)
}

/// Returns a short label for the Beacon under test, or `None` if it cannot be found. A checkout is
/// labelled by its commit, followed by `+` if it has uncommitted changes, or by its folder's name
/// if the commit cannot be read.
async fn describe_beacon_build(environment: &RunEnvironment) -> Option<String> {
    let origin = environment
        .choices
        .beacon_origin(&environment.directories)
        .ok()?;
    let label = match origin {
        // The reference collector is our own small substitute for Beacon.
        BuildOrigin::Reference { .. } => "reference".to_owned(),
        BuildOrigin::Release(release) => release.to_string(),
        BuildOrigin::Folder(folder) => run_name(&folder),
        BuildOrigin::SeparateBuild(build) => build.title(),
        BuildOrigin::Checkout(checkout) => {
            let folder_name = run_name(&checkout.root);
            match run_blocking(move || Ok(checkout.revision())).await {
                Ok(Some(revision)) if revision.is_dirty => revision.commit + "+",
                Ok(Some(revision)) => revision.commit,
                Ok(None) | Err(_) => folder_name,
            }
        }
    };
    Some(label)
}

/// Returns what the Beacon checkout's documents say about building the collector (Beacon's
/// telemetry server). The dashboard suggests these steps when it asks for a build command. It is
/// `None` if there is no checkout, or the user has already configured a command for that.
fn find_collector_instructions(environment: &RunEnvironment) -> Option<CollectorBuildInstructions> {
    let choices = &environment.choices;
    let checkout = choices.find_checkout(&environment.directories)?;
    if choices.collector_build_command.is_some() {
        return None;
    }
    Some(CollectorBuildInstructions::find(&checkout))
}
