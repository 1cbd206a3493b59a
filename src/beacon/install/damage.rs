//! Breaking an install as a crash or a user's edit would, without Beacon's help.

use serde_json::Value;

use super::installation::Installation;
use crate::base::problem::{Problem, Result};
use crate::beacon::inspection::Inspection;
use crate::format::scenario::Damage;
use crate::guest::provider::{AGENT_HOME, Command, User};

/// systemd would start a killed collector again.
const STOP: &str = r#"[ ! -d /run/systemd/system ] || systemctl stop '*beacon*'; kill -KILL "$@" 2> /dev/null; true"#;

pub async fn inflict(installation: &Installation<'_>, damage: Damage) -> Result<()> {
    match damage {
        Damage::StopCollector => stop_collector(installation).await,
        Damage::RemoveHooks | Damage::RemoveTelemetry => edit_settings(installation, damage).await,
    }
}

async fn stop_collector(installation: &Installation<'_>) -> Result<()> {
    let pids = installation.inspect().await?.collectors();
    let stop = Command::shell(installation.owner(), STOP).args(pids.iter().map(u32::to_string));
    installation
        .guest
        .require("cannot stop the collector", &stop)
        .await?;
    let lingers = |now: &Inspection| {
        now.collectors().iter().any(|pid| pids.contains(pid))
            || (now.collectors().is_empty() && now.socket(installation.plan.ports().grpc).is_some())
    };
    if !installation.wait_until(|now| !lingers(now)).await? {
        return Err(Problem::new(
            "cannot stop the collector: it or its port is still there after it was killed",
        ));
    }
    Ok(())
}

async fn edit_settings(installation: &Installation<'_>, damage: Damage) -> Result<()> {
    let agent = installation.console.agent.get();
    let host = Inspection::of_host(installation.guest, installation.owner(), agent).await?;
    for (file, text) in host
        .settings
        .iter()
        .filter(|(file, _)| agent.settings_files().contains(&file.as_str()))
    {
        let unwanted: Vec<String> = match damage {
            Damage::RemoveHooks => agent
                .hooks_in_settings(text)
                .into_iter()
                .map(|hook| hook.command)
                .collect(),
            _ => agent.telemetry_in_settings(text).map_err(Problem::new)?,
        };
        let path = format!("{AGENT_HOME}/{file}");
        match serde_json::from_str::<Value>(text) {
            _ if unwanted.is_empty() => {}
            Ok(mut settings) => {
                take_out(&mut settings, &unwanted);
                installation
                    .guest
                    .put(&path, settings.to_string().as_bytes(), 0o600, User::Agent)
                    .await?;
            }
            // A plugin, or a file that we do not edit, goes whole.
            Err(_) => drop(
                installation
                    .guest
                    .require(
                        "cannot remove a file",
                        &Command::new(User::Agent, ["rm", &path]),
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
