//! Breaking an install as a crash or a user's edit would, without Beacon's help.

use serde_json::Value;

use super::installation::Installation;
use crate::beacon::inspection::Inspection;
use crate::problem::{Problem, Result};
use crate::sandbox::{AGENT_HOME, Command, User};
use crate::scenario::Damage;

/// systemd would start a killed collector again.
const STOP: &str = r#"[ ! -d /run/systemd/system ] || systemctl stop '*beacon*'; kill -KILL "$@" 2> /dev/null; true"#;

impl Installation<'_> {
    pub async fn damage(&self, damage: Damage) -> Result<()> {
        match damage {
            Damage::StopCollector => self.stop_collector().await,
            Damage::RemoveHooks | Damage::RemoveTelemetry => self.edit_settings(damage).await,
        }
    }

    async fn stop_collector(&self) -> Result<()> {
        let pids = self.inspect().await?.collectors();
        let stop = Command::shell(self.owner(), STOP).args(pids.iter().map(u32::to_string));
        self.guest.require("cannot stop the collector", &stop).await?;
        let lingers = |now: Inspection| {
            now.collectors().iter().any(|pid| pids.contains(pid))
                || (now.collectors().is_empty() && now.socket(self.plan.ports().grpc).is_some())
        };
        while lingers(self.inspect().await?) {}
        Ok(())
    }

    async fn edit_settings(&self, damage: Damage) -> Result<()> {
        let agent = self.console.agent.get();
        let host = Inspection::of_host(self.guest, self.owner(), agent).await?;
        for (file, text) in host.settings.iter().filter(|(file, _)| agent.settings_files().contains(&file.as_str())) {
            let unwanted: Vec<String> = match damage {
                Damage::RemoveHooks => agent.hooks_in_settings(text).into_iter().map(|hook| hook.command).collect(),
                _ => agent.telemetry_in_settings(text).map_err(Problem::new)?,
            };
            let path = format!("{AGENT_HOME}/{file}");
            match serde_json::from_str::<Value>(text) {
                _ if unwanted.is_empty() => {}
                Ok(mut settings) => {
                    take_out(&mut settings, &unwanted);
                    self.guest.put(&path, settings.to_string().as_bytes(), 0o600, User::Agent).await?;
                }
                // A plugin, or a file that we do not edit, goes whole.
                Err(_) => {
                    drop(self.guest.require("cannot remove a file", &Command::new(User::Agent, ["rm", &path])).await?)
                }
            }
        }
        Ok(())
    }
}

/// Removes each member with one of these names, and each item of a list that holds one of them as a text.
fn take_out(settings: &mut Value, unwanted: &[String]) {
    match settings {
        Value::Object(members) => {
            members.retain(|name, _| !unwanted.contains(name));
            members.values_mut().for_each(|member| take_out(member, unwanted));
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
