//! Making a guest the machine that an install scenario asks for.

use crate::base::error::Result;
use crate::beacon::GUEST_BIN;
use crate::format::scenario::InstallSettings;
use crate::guest::provider::{AGENT_HOME, Guest, GuestCommand, GuestUser, RELAY_COMMAND};

fn python(user: GuestUser, source: &str) -> GuestCommand {
    GuestCommand::new(user, RELAY_COMMAND).args(["-c", source])
}

/// Gives systemd's word for the state it reached.
pub async fn wait_for_systemd(guest: &Guest) -> Result<String> {
    // `--wait` needs systemd's socket, which is the first thing to wait for.
    let script = r#"
        until state=$(systemctl is-system-running 2>/dev/null); [ "$state" = running ] || [ "$state" = degraded ]; do sleep 0.02; done
        [ "$(cat /proc/1/comm)" = systemd ] || { echo "PID 1 is $(cat /proc/1/comm)"; exit 1; }
        echo "$state""#;
    let command =
        GuestCommand::shell(GuestUser::Root, script).timeout(std::time::Duration::from_secs(90));
    Ok(guest
        .run_checked("systemd did not boot in the guest", &command)
        .await?
        .stdout_text())
}

/// Takes `agent` out of /etc/passwd and leaves it known to the name service, and proves both.
pub async fn hide_agent_from_passwd(guest: &Guest) -> Result<()> {
    let task = "cannot make `agent` an NSS-only user";
    guest
        .run_checked(task, &python(GuestUser::Root, include_str!("nscd.py")))
        .await?;
    let script = r#"
        others=$(grep -v '^agent:' /etc/passwd) && printf '%s\n' "$others" > /etc/passwd
        ! grep -q '^agent:' /etc/passwd && getent passwd agent && getent passwd 1001"#;
    guest
        .run_checked(task, &GuestCommand::shell(GuestUser::Root, script))
        .await
        .map(drop)
}

/// Gives the user the settings, and Beacon the folder, that the scenario describes.
pub async fn copy_scenario_files(
    guest: &Guest,
    install: &InstallSettings,
    owner: GuestUser,
) -> Result<()> {
    for (path, text) in &install.settings {
        guest
            .write_file(
                &format!("{AGENT_HOME}/{path}"),
                text.as_bytes(),
                0o644,
                GuestUser::Agent,
            )
            .await?;
    }
    if let Some(folder) = &install.folder {
        let copy = GuestCommand::shell(owner, r#"mkdir -p "$2" && cp -L "$1"/* "$2""#)
            .args([GUEST_BIN, folder]);
        guest
            .run_checked("cannot copy Beacon to the `folder` of `install`", &copy)
            .await?;
    }
    Ok(())
}
