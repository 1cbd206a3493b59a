//! Breaks an install of Beacon as a crash or a user's edit would, so that a scenario can check that
//! Beacon notices and repairs it. None of Beacon's own commands are used.

use serde_json::Value;

use super::installation::BeaconInstallation;
use crate::base::error::{Result, UserError};
use crate::beacon::inspection::GuestInspection;
use crate::format::scenario::InstallDamage;
use crate::guest::provider::{AGENT_HOME, GuestCommand, GuestConnection, GuestUser};

/// A shell script that kills the processes in its arguments. It stops Beacon's systemd units first,
/// because systemd would restart a killed collector.
const STOP_COLLECTOR_SCRIPT: &str = r#"[ ! -d /run/systemd/system ] || systemctl stop '*beacon*'; kill -KILL "$@" 2> /dev/null; true"#;

/// Damages the install. An error means that we could not do so, which is not Beacon's fault.
pub async fn apply_damage(
    installation: &BeaconInstallation<'_>,
    damage: InstallDamage,
) -> Result<()> {
    match damage {
        InstallDamage::StopCollector => stop_collector(installation).await,
        InstallDamage::RemoveHooks | InstallDamage::RemoveTelemetry => {
            remove_from_agent_settings(installation, damage).await
        }
    }
}

/// Kills the running collectors, and waits until they are gone.
async fn stop_collector(installation: &BeaconInstallation<'_>) -> Result<()> {
    let killed_pids = installation.inspect().await?.collector_pids();
    let stop = GuestCommand::shell(installation.installing_user(), STOP_COLLECTOR_SCRIPT)
        .args(killed_pids.iter().map(u32::to_string));
    installation
        .guest
        .run_checked("cannot stop the collector", &stop)
        .await?;

    let port = installation.grpc_port();
    let has_stopped = |state: &GuestInspection| {
        let running_pids = state.collector_pids();
        let is_still_running = running_pids.iter().any(|pid| killed_pids.contains(pid));
        // The port can stay open for a moment after the process has left the process list.
        let is_port_left_open = running_pids.is_empty() && state.is_listening(port);
        !is_still_running && !is_port_left_open
    };
    if !installation.wait_until(has_stopped).await? {
        return Err(UserError::new(
            "cannot stop the collector: it is still running, or its port is still open, after it \
             was killed",
        ));
    }
    Ok(())
}

/// Removes either Beacon's hooks or its telemetry settings from the coding agent's settings files.
async fn remove_from_agent_settings(
    installation: &BeaconInstallation<'_>,
    damage: InstallDamage,
) -> Result<()> {
    let guest = installation.guest;
    let agent = installation.command_runner.agent.adapter();
    let snapshot =
        GuestInspection::capture_install_state(guest, installation.installing_user(), agent, &[])
            .await?;

    for (path, text) in &snapshot.settings {
        let is_backup = !agent.beacon_settings_paths().contains(&path.as_str());
        if is_backup {
            continue;
        }

        let unwanted: Vec<String> = if damage == InstallDamage::RemoveHooks {
            let hooks = agent.hooks_in_settings(text);
            hooks.into_iter().map(|hook| hook.command).collect()
        } else {
            agent.telemetry_in_settings(text).map_err(UserError::new)?
        };
        if !unwanted.is_empty() {
            remove_from_file(guest, &format!("{AGENT_HOME}/{path}"), text, &unwanted).await?;
        }
    }
    Ok(())
}

/// Rewrites the JSON file at `path`, which holds `text`, without the unwanted entries. A file in
/// any other format, such as a plugin, is deleted whole.
async fn remove_from_file(
    guest: &GuestConnection,
    path: &str,
    text: &str,
    unwanted: &[String],
) -> Result<()> {
    if let Ok(mut settings) = serde_json::from_str::<Value>(text) {
        remove_from_json(&mut settings, unwanted);
        let new_text = settings.to_string();
        guest
            .write_file(path, new_text.as_bytes(), 0o600, GuestUser::Agent)
            .await?;
    } else {
        let remove = GuestCommand::new(GuestUser::Agent, ["rm", path]);
        guest.run_checked("cannot remove a file", &remove).await?;
    }
    Ok(())
}

/// Removes each object member whose key is in `unwanted`, and each array item that contains one of
/// those strings as a value.
fn remove_from_json(value: &mut Value, unwanted: &[String]) {
    match value {
        Value::Object(members) => {
            members.retain(|key, _| !unwanted.contains(key));
            for member in members.values_mut() {
                remove_from_json(member, unwanted);
            }
        }
        Value::Array(items) => items.retain(|item| !contains_any_string(item, unwanted)),
        _ => {}
    }
}

/// Whether the value, or any value nested in it, equals one of the strings.
fn contains_any_string(value: &Value, strings: &[String]) -> bool {
    match value {
        Value::String(text) => strings.contains(text),
        Value::Array(items) => items.iter().any(|item| contains_any_string(item, strings)),
        Value::Object(members) => members
            .values()
            .any(|member| contains_any_string(member, strings)),
        _ => false,
    }
}
