//! Breaking an install as a crash or a user's edit would, without Beacon's help.

use serde_json::Value;

use super::installation::BeaconInstallation;
use crate::base::error::{Result, UserError};
use crate::beacon::inspection::GuestInspection;
use crate::format::scenario::InstallDamage;
use crate::guest::provider::{AGENT_HOME, GuestCommand, GuestUser};

/// systemd would start a killed collector again.
const STOP: &str = r#"[ ! -d /run/systemd/system ] || systemctl stop '*beacon*'; kill -KILL "$@" 2> /dev/null; true"#;

pub async fn apply_damage(
    installation: &BeaconInstallation<'_>,
    damage: InstallDamage,
) -> Result<()> {
    match damage {
        InstallDamage::StopCollector => stop_collector(installation).await,
        InstallDamage::RemoveHooks | InstallDamage::RemoveTelemetry => {
            edit_settings(installation, damage).await
        }
    }
}

async fn stop_collector(installation: &BeaconInstallation<'_>) -> Result<()> {
    let pids = installation.inspect().await?.collector_pids();
    let stop = GuestCommand::shell(installation.installing_user(), STOP)
        .args(pids.iter().map(u32::to_string));
    installation
        .guest
        .run_checked("cannot stop the collector", &stop)
        .await?;
    let lingers = |now: &GuestInspection| {
        now.collector_pids().iter().any(|pid| pids.contains(pid))
            || (now.collector_pids().is_empty()
                && now.socket_inode(installation.plan.ports().grpc).is_some())
    };
    if !installation.wait_until(|now| !lingers(now)).await? {
        return Err(UserError::new(
            "cannot stop the collector: it or its port is still there after it was killed",
        ));
    }
    Ok(())
}

async fn edit_settings(installation: &BeaconInstallation<'_>, damage: InstallDamage) -> Result<()> {
    let agent = installation.command_runner.agent.adapter();
    let host = GuestInspection::capture_host_state(
        installation.guest,
        installation.installing_user(),
        agent,
    )
    .await?;
    for (file, text) in host
        .settings
        .iter()
        .filter(|(file, _)| agent.beacon_settings_paths().contains(&file.as_str()))
    {
        let unwanted: Vec<String> = match damage {
            InstallDamage::RemoveHooks => agent
                .hooks_in_settings(text)
                .into_iter()
                .map(|hook| hook.command)
                .collect(),
            _ => agent.telemetry_in_settings(text).map_err(UserError::new)?,
        };
        let path = format!("{AGENT_HOME}/{file}");
        match serde_json::from_str::<Value>(text) {
            _ if unwanted.is_empty() => {}
            Ok(mut settings) => {
                take_out(&mut settings, &unwanted);
                installation
                    .guest
                    .write_file(
                        &path,
                        settings.to_string().as_bytes(),
                        0o600,
                        GuestUser::Agent,
                    )
                    .await?;
            }
            // A plugin, or a file that we do not edit, goes whole.
            Err(_) => drop(
                installation
                    .guest
                    .run_checked(
                        "cannot remove a file",
                        &GuestCommand::new(GuestUser::Agent, ["rm", &path]),
                    )
                    .await?,
            ),
        }
    }
    Ok(())
}

/// Removes each member with one of these names, and each item of a list that holds one of them as a text.
fn take_out(settings: &mut Value, unwanted: &[String]) {
    match settings {
        Value::Object(members) => {
            members.retain(|name, _| !unwanted.contains(name));
            members
                .values_mut()
                .for_each(|member| take_out(member, unwanted));
        }
        Value::Array(items) => items.retain(|item| !holds(item, unwanted)),
        _ => {}
    }
}

fn holds(value: &Value, texts: &[String]) -> bool {
    match value {
        Value::String(text) => texts.contains(text),
        Value::Array(items) => items.iter().any(|item| holds(item, texts)),
        Value::Object(members) => members.values().any(|member| holds(member, texts)),
        _ => false,
    }
}
