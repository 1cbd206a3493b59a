//! The cgroup that systemd needs to own. Without one it exits in silence.

use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::base::error::{ErrorContext, Result, UserError};

const PREFIX: &str = "beacon-sandbox-";

/// Our own cgroup in the version 2 tree, if we may make others under it.
pub fn find_writable_parent() -> Result<PathBuf> {
    let mount = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"].map(Path::new);
    let mount = mount
        .iter()
        .find(|mount| mount.join("cgroup.controllers").exists());
    let membership = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = membership
        .lines()
        .find_map(|line| line.strip_prefix("0::/"));
    let folder = mount
        .zip(own)
        .map(|(mount, own)| mount.join(own))
        .ok_or_else(|| {
            UserError::new("systemd in the guest needs cgroup v2, which is not mounted")
                .with_fix("use --provider docker")
        })?;
    if [folder.clone(), folder.join("cgroup.procs")]
        .iter()
        .all(|path| access(path, AccessFlags::W_OK).is_ok())
    {
        return Ok(folder);
    }
    Err(UserError::new(format!(
        "systemd in the guest needs a cgroup of your own, and {} is not",
        folder.display()
    ))
    .with_fix("put `systemd-run --user --scope -p Delegate=yes` in front of the command"))
}

pub fn create(id: &str, owner: Option<(u32, u32)>) -> Result<PathBuf> {
    let parent = find_writable_parent()?;
    sweep(&parent);
    let folder = parent.join(format!("{PREFIX}{}-{id}", std::process::id()));
    std::fs::create_dir(&folder).context(format!("cannot make the cgroup {}", folder.display()))?;
    if let Some((uid, gid)) = owner {
        for name in [
            "",
            "cgroup.procs",
            "cgroup.subtree_control",
            "cgroup.threads",
        ] {
            std::os::unix::fs::chown(folder.join(name), Some(uid), Some(gid))
                .context("cannot hand the cgroup to the guest")?;
        }
    }
    Ok(folder)
}

/// Removes what a killed keeper left. One that still has processes belongs to a kept guest.
fn sweep(parent: &Path) {
    for entry in std::fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let maker = name
            .to_str()
            .and_then(|name| name.strip_prefix(PREFIX)?.split('-').next());
        let empty = || {
            std::fs::read_to_string(entry.path().join("cgroup.events"))
                .is_ok_and(|text| text.contains("populated 0"))
        };
        if maker.is_some_and(|pid| !Path::new("/proc").join(pid).exists()) && empty() {
            remove(&entry.path());
        }
    }
}

pub fn remove(folder: &Path) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            remove(&entry.path());
        }
    }
    let _ = std::fs::remove_dir(folder);
}
