//! Prepares a guest (the disposable Linux machine of a run) for a scenario that installs Beacon:
//! its init system, its user accounts, and the files that must exist before the install.

use serde_json::Value;

use crate::format::scenario::agent_file::AgentFile;
use std::time::Duration;

use crate::base::error::Result;
use crate::beacon::GUEST_BIN;
use crate::format::scenario::{CollectorServiceKind, InstallMode, InstallSettings};
use crate::guest::provider::{
    AGENT_HOME, GUEST_PYTHON_COMMAND, GuestCommand, GuestConnection, GuestRequirement, GuestUser,
};
use crate::store::meta::RunMeta;

const SYSTEMD_BOOT_TIMEOUT: Duration = Duration::from_secs(90);

const MAX_SETTINGS_BYTES: usize = 1 << 20;

/// Returns the kind of guest that an install needs: one with systemd, one with a root user, or one
/// with only the unprivileged user `agent`.
pub fn guest_requirements(install: &InstallSettings) -> GuestRequirement {
    if install.needs_real_systemd || install.service == Some(CollectorServiceKind::Systemd) {
        GuestRequirement::Systemd
    } else if install.mode == InstallMode::System {
        GuestRequirement::Root
    } else {
        GuestRequirement::Agent
    }
}

/// If the install needs systemd, waits for it to boot and notes its state in `meta`. If the install
/// sets `nss_only_user`, removes the Unix user `agent` from /etc/passwd.
pub async fn prepare_guest(
    guest: &GuestConnection,
    install: &InstallSettings,
    meta: &mut RunMeta,
) -> Result<()> {
    if guest_requirements(install) == GuestRequirement::Systemd {
        let state = wait_for_systemd(guest).await?;
        meta.set_note("systemd_state", state);
    }
    if install.nss_only_user {
        hide_agent_from_passwd(guest).await?;
    }
    Ok(())
}

/// Waits until systemd has booted, and returns its state: `running` or `degraded`.
async fn wait_for_systemd(guest: &GuestConnection) -> Result<String> {
    // This polls, because `systemctl --wait` needs systemd's socket, which may not exist yet.
    let script = r#"
        until state=$(systemctl is-system-running 2>/dev/null); [ "$state" = running ] || [ "$state" = degraded ]; do sleep 0.02; done
        [ "$(cat /proc/1/comm)" = systemd ] || { echo "PID 1 is $(cat /proc/1/comm)"; exit 1; }
        echo "$state""#;
    let command = GuestCommand::shell(GuestUser::Root, script).timeout(SYSTEMD_BOOT_TIMEOUT);
    let output = guest
        .run_checked("systemd did not boot in the guest", &command)
        .await?;
    Ok(output.stdout_text())
}

/// Makes the Unix user `agent` (uid 1001) look like a user from a directory service such as LDAP:
/// absent from /etc/passwd, but known to the system's name service (NSS). Fails unless both are
/// then true.
///
/// This leaves `nscd.py` running in the guest, to answer the lookups for that user.
async fn hide_agent_from_passwd(guest: &GuestConnection) -> Result<()> {
    let error_context = "cannot set up the guest's `agent` account for `nss_only_user`";
    let start_name_service = GuestCommand::new(GuestUser::Root, GUEST_PYTHON_COMMAND)
        .args(["-c", include_str!("nscd.py")]);
    guest
        .run_checked(error_context, &start_name_service)
        .await?;

    let script = r#"
        others=$(grep -v '^agent:' /etc/passwd) && printf '%s\n' "$others" > /etc/passwd
        ! grep -q '^agent:' /etc/passwd && getent passwd agent && getent passwd 1001"#;
    let remove_and_verify = GuestCommand::shell(GuestUser::Root, script);
    guest.run_checked(error_context, &remove_and_verify).await?;
    Ok(())
}

/// Returns the JSON `base` with the members of `overrides`, or `None` if either is not plain JSON.
fn merge_json_texts(base: &[u8], overrides: &str) -> Option<String> {
    let mut merged: Value = serde_json::from_slice(base).ok()?;
    merge_json(&mut merged, serde_json::from_str(overrides).ok()?);
    Some(format!("{merged:#}\n"))
}

fn merge_json(base: &mut Value, overrides: Value) {
    match (base, overrides) {
        (Value::Object(base_members), Value::Object(members)) => {
            for (name, member) in members {
                merge_json(base_members.entry(name).or_insert(Value::Null), member);
            }
        }
        (base, overrides) => *base = overrides,
    }
}

/// Writes the files under the scenario's `install.settings` into the home of the user `agent`. If
/// the scenario sets `install.folder`, Beacon's programs are also copied there, as
/// `installing_user`.
pub async fn copy_scenario_files(
    guest: &GuestConnection,
    agent: &AgentFile,
    install: &InstallSettings,
    installing_user: GuestUser,
) -> Result<()> {
    for (relative_path, text) in &install.settings {
        let path = format!("{AGENT_HOME}/{relative_path}");
        // The agent's own file holds its login and its model, without which it cannot run.
        let mut text = text.clone();
        if agent.settings.contains_key(relative_path)
            && let Some(own_settings) = guest.read_file(&path, MAX_SETTINGS_BYTES).await?
            && let Some(merged) = merge_json_texts(&own_settings, &text)
        {
            text = merged;
        }
        guest
            .write_file(&path, text.as_bytes(), 0o644, GuestUser::Agent)
            .await?;
    }

    if let Some(folder) = &install.folder {
        let script = r#"mkdir -p "$2" && cp -L "$1"/* "$2""#;
        let copy = GuestCommand::shell(installing_user, script).args([GUEST_BIN, folder]);
        guest
            .run_checked(
                "cannot copy Beacon to the scenario's `install.folder`",
                &copy,
            )
            .await?;
    }
    Ok(())
}
