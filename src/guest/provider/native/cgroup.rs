//! Creates and removes the cgroup of a native guest (one made of Linux namespaces) that runs
//! systemd.
//!
//! Systemd needs a cgroup that it may write to, and exits without any message if it has none.

use std::fs::{self, DirEntry};
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::id_map::HostOwnerIds;
use crate::base::error::{ErrorContext, Result, UserError};

/// The start of the name of a guest's cgroup. The creator's pid and the guest's id follow.
const NAME_PREFIX: &str = "beacon-sandbox-";
/// The places where systems mount the cgroup v2 hierarchy.
const V2_MOUNT_POINTS: [&str; 2] = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"];
/// The entries that a user must own to manage a cgroup. The empty name is the directory itself.
const DELEGATED_ENTRIES: [&str; 4] = [
    "",
    "cgroup.procs",
    "cgroup.subtree_control",
    "cgroup.threads",
];

/// Returns the directory of this process's own cgroup, under which a guest's can be created. An
/// error means that cgroup v2 is not mounted, or that this process may not write there.
pub fn find_writable_parent() -> Result<PathBuf> {
    let Some(directory) = find_current_cgroup() else {
        let error = UserError::new("systemd in the guest needs cgroup v2, which is not mounted");
        return Err(error.with_fix("use --provider docker"));
    };
    if is_writable(&directory) && is_writable(&directory.join("cgroup.procs")) {
        return Ok(directory);
    }
    Err(UserError::new(format!(
        "systemd in the guest needs a cgroup delegated to your user, and {} is not one",
        directory.display()
    ))
    .with_fix("put `systemd-run --user --scope -p Delegate=yes` in front of the command"))
}

/// Returns the directory of this process's cgroup, or `None` if the system has no cgroup v2.
fn find_current_cgroup() -> Option<PathBuf> {
    let mount_point = V2_MOUNT_POINTS
        .into_iter()
        .map(Path::new)
        .find(|path| path.join("cgroup.controllers").exists())?;
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    // Hierarchy 0 is cgroup v2.
    let relative_path = memberships
        .lines()
        .find_map(|line| line.strip_prefix("0::/"))?;
    Some(mount_point.join(relative_path))
}

fn is_writable(path: &Path) -> bool {
    access(path, AccessFlags::W_OK).is_ok()
}

/// Creates the cgroup of a guest and returns its directory. The cgroup is handed to `owner`, or
/// stays the current user's if that is `None`. This also removes the cgroups that earlier runs
/// abandoned.
pub fn create(guest_id: &str, owner: Option<HostOwnerIds>) -> Result<PathBuf> {
    let parent = find_writable_parent()?;
    remove_abandoned_cgroups(&parent);

    let directory = parent.join(format!("{NAME_PREFIX}{}-{guest_id}", std::process::id()));
    fs::create_dir(&directory)
        .context(format!("cannot make the cgroup {}", directory.display()))?;
    if let Some(owner) = owner {
        for name in DELEGATED_ENTRIES {
            chown(directory.join(name), Some(owner.uid), Some(owner.gid))
                .context("cannot delegate the cgroup to the guest")?;
        }
    }
    Ok(directory)
}

/// Removes the cgroups that were left behind. A guest's supervisor process normally removes its
/// cgroup, but cannot if it is killed.
fn remove_abandoned_cgroups(parent: &Path) {
    let Ok(entries) = fs::read_dir(parent) else {
        return;
    };
    for entry in entries.flatten() {
        // A cgroup that has lost its creator but still has processes belongs to a guest that the
        // user has kept running after its run.
        if has_creator_exited(&entry) && has_no_processes(&entry.path()) {
            remove(&entry.path());
        }
    }
}

/// Whether `entry` is one of our cgroups, and the process named in it is no longer running.
fn has_creator_exited(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    let creator_pid = name
        .to_str()
        .and_then(|name| name.strip_prefix(NAME_PREFIX)?.split('-').next());
    creator_pid.is_some_and(|pid| !Path::new("/proc").join(pid).exists())
}

fn has_no_processes(cgroup: &Path) -> bool {
    let events = fs::read_to_string(cgroup.join("cgroup.events"));
    events.is_ok_and(|text| text.contains("populated 0"))
}

/// Removes a cgroup and all the cgroups below it, ignoring failures. The files in a cgroup cannot
/// be deleted, and vanish with its directory.
pub fn remove(cgroup: &Path) {
    if let Ok(entries) = fs::read_dir(cgroup) {
        for entry in entries.flatten() {
            if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                remove(&entry.path());
            }
        }
    }
    let _ = fs::remove_dir(cgroup);
}
