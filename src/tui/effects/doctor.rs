//! Running the doctor's checks and fixes.

use futures_util::StreamExt;

use super::DashboardSender;
use crate::base::cache::run_blocking;
use crate::beacon::origin::BuildOrigin;
use crate::beacon::recipe::CollectorBuildInstructions;
use crate::engine::doctor::AutomaticRepair;
use crate::engine::settings::environment::RunEnvironment;
use crate::store::history::run_name;
use crate::tui::message::DashboardMessage;
use crate::tui::state::ResolvedSetup;

pub async fn run_checks(environment: RunEnvironment, mailbox: DashboardSender) {
    mailbox
        .send(DashboardMessage::DoctorStarted(
            environment.required_checks(),
        ))
        .await;
    let check = async {
        let mut checks = environment.run_checks();
        while let Some(check) = checks.next().await {
            mailbox
                .send(DashboardMessage::DoctorCheckFinished(check))
                .await;
        }
        mailbox.send(DashboardMessage::DoctorFinished).await;
    };
    tokio::join!(check, async {
        mailbox
            .send(DashboardMessage::SetupResolved(setup(&environment).await))
            .await
    });
}

async fn setup(
    RunEnvironment {
        choices,
        directories: places,
        ..
    }: &RunEnvironment,
) -> ResolvedSetup {
    let provider = match choices.provider() {
        None => choices
            .open_provider(places)
            .await
            .ok()
            .map(|chosen_provider| chosen_provider.kind),
        chosen => chosen,
    };
    let beacon = match choices.beacon_origin(places) {
        Ok(BuildOrigin::Reference { .. }) => Some("reference".to_owned()),
        Ok(BuildOrigin::Release(release)) => Some(release.to_string()),
        Ok(BuildOrigin::Folder(folder)) => Some(run_name(&folder)),
        Ok(BuildOrigin::Checkout(checkout)) => {
            let name = run_name(&checkout.root);
            let revision = run_blocking(move || Ok(checkout.revision()))
                .await
                .ok()
                .flatten();
            Some(revision.map_or(name, |revision| {
                revision.commit + if revision.is_dirty { "+" } else { "" }
            }))
        }
        Ok(BuildOrigin::SeparateBuild(apart)) => Some(apart.title()),
        Err(_) => None,
    };
    let checkout = choices
        .find_checkout(places)
        .filter(|_| choices.collector_build_command.is_none());
    ResolvedSetup {
        provider,
        beacon,
        collector_instructions: checkout.as_ref().map(CollectorBuildInstructions::find),
    }
}

pub async fn apply_repair(
    repair: AutomaticRepair,
    environment: RunEnvironment,
    mailbox: DashboardSender,
) {
    let result = repair
        .apply(
            &environment,
            &mailbox.progress_reporter(DashboardMessage::RepairProgress),
        )
        .await;
    mailbox.send(DashboardMessage::RepairFinished(result)).await;
}
