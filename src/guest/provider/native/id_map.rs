//! Chooses and applies the id map of a native guest's user namespace, which says what user and
//! group ids on the host the guest's users have. `agent` is the guest's unprivileged user.

use nix::unistd::{User, getegid, geteuid};

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::host::find_program;
use crate::guest::provider::{AGENT_UID, GuestRequirement};

/// The fewest ids that a guest with a root needs: enough for root, the system groups and `agent`.
const MIN_ID_COUNT: u32 = 2048;
/// How many ids a guest gets when the host has plenty.
const PREFERRED_ID_COUNT: u32 = 65536;
/// A host id above every range that distributions and container tools hand out.
const UNUSED_RANGE_START: u32 = 2_000_000_000;
/// How many ids at the end of a range are left alone, because `nobody` is among them.
const RESERVED_TRAILING_IDS: u64 = 8;

/// A range of consecutive user ids or group ids on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostIdRange {
    start: u32,
    count: u32,
}

/// The user id and group id that own a file on the host.
#[derive(Clone, Copy, Debug)]
pub struct HostOwnerIds {
    pub uid: u32,
    pub gid: u32,
}

/// How a guest's user and group ids map to the host's.
#[derive(Clone, Copy, Debug)]
pub enum NamespaceIdMap {
    /// The guest's `agent` is the current user, and the guest has no root. This needs no privilege.
    SingleUser,
    /// All of the guest's ids map to host ids that nobody uses. This is for when the current user
    /// is root, whose own id would let the guest access root's files.
    UnusedRange {
        uids: HostIdRange,
        gids: HostIdRange,
    },
    /// The guest's root is the current user, and its other ids are that user's ranges from
    /// /etc/subuid and /etc/subgid.
    SubordinateRange {
        uids: HostIdRange,
        gids: HostIdRange,
    },
}

impl NamespaceIdMap {
    /// Chooses the map for a guest that must meet `requirement`. An error says what this machine
    /// lacks for that.
    pub fn choose(requirement: GuestRequirement) -> Result<Self> {
        if geteuid().is_root() {
            Self::from_unused_ranges()
        } else if requirement == GuestRequirement::Agent {
            Ok(Self::SingleUser)
        } else {
            Self::from_subordinate_ranges()
        }
    }

    fn from_unused_ranges() -> Result<Self> {
        let uids = find_unused_range(&read_or_empty("/proc/self/uid_map"));
        let gids = find_unused_range(&read_or_empty("/proc/self/gid_map"));
        let Some((uids, gids)) = uids.zip(gids) else {
            let message = "running as root, and no spare user ids are available to keep the \
                guest away from root's files";
            let fix = "run as an ordinary user, or use --provider docker";
            return Err(UserError::new(message).with_fix(fix));
        };
        Ok(Self::UnusedRange { uids, gids })
    }

    fn from_subordinate_ranges() -> Result<Self> {
        if find_program("newuidmap").is_none() {
            let fix =
                "install the uidmap package (shadow-utils on Fedora), or use --provider docker";
            return Err(
                UserError::new("a guest with root access needs the program newuidmap")
                    .with_fix(fix),
            );
        }

        // The files may refer to the user by name or by number.
        let mut user_aliases = Vec::new();
        if let Ok(Some(user)) = User::from_uid(geteuid()) {
            user_aliases.push(user.name);
        }
        user_aliases.push(geteuid().to_string());

        let uids = find_subordinate_range(&read_or_empty("/etc/subuid"), &user_aliases);
        let gids = find_subordinate_range(&read_or_empty("/etc/subgid"), &user_aliases);
        let Some((uids, gids)) = uids.zip(gids) else {
            let message = "a guest with root access needs an id range for your user in \
                /etc/subuid and /etc/subgid";
            let fix =
                "run `sudo usermod --add-subuids 524288-589823 --add-subgids 524288-589823 $USER`";
            return Err(UserError::new(message).with_fix(fix));
        };
        Ok(Self::SubordinateRange { uids, gids })
    }

    /// Whether a guest with this map has a root user.
    pub fn has_root(self) -> bool {
        !matches!(self, Self::SingleUser)
    }

    /// Returns the host ids of the guest's root, or `None` if the guest has no root or its root is
    /// the current user.
    pub fn host_ids_of_guest_root(self) -> Option<HostOwnerIds> {
        match self {
            Self::UnusedRange { uids, gids } => Some(HostOwnerIds {
                uid: uids.start,
                gid: gids.start,
            }),
            Self::SingleUser | Self::SubordinateRange { .. } => None,
        }
    }

    /// Installs the map in the user namespace that the process `pid` has just created.
    pub async fn apply(self, pid: u32) -> Result<()> {
        let write_proc_file = |name: &str, text: &str| {
            std::fs::write(format!("/proc/{pid}/{name}"), text)
                .context(format!("cannot write the guest's {name}"))
        };
        // A line of a map is the first id in the guest, the first id on the host, and a count.
        match self {
            Self::SingleUser => {
                // The kernel requires this before an unprivileged user may write `gid_map`.
                write_proc_file("setgroups", "deny")?;
                write_proc_file("uid_map", &format!("{AGENT_UID} {} 1", geteuid()))?;
                write_proc_file("gid_map", &format!("{AGENT_UID} {} 1", getegid()))
            }
            Self::UnusedRange { uids, gids } => {
                write_proc_file("uid_map", &format!("0 {} {}", uids.start, uids.count))?;
                write_proc_file("gid_map", &format!("0 {} {}", gids.start, gids.count))
            }
            Self::SubordinateRange { uids, gids } => {
                run_mapping_program("newuidmap", pid, geteuid().as_raw(), uids).await?;
                run_mapping_program("newgidmap", pid, getegid().as_raw(), gids).await
            }
        }
    }
}

fn read_or_empty(path: &str) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

/// Picks a range of host ids for a guest, given the text of this process's `uid_map` or `gid_map`.
/// The range never includes root's id, 0. Returns `None` if too few ids exist, as may happen in a
/// container. The last line of the map that has enough ids is used.
fn find_unused_range(current_map: &str) -> Option<HostIdRange> {
    current_map.lines().rev().find_map(unused_range_in_line)
}

/// Picks a range from the ids that one line of an id map makes available.
fn unused_range_in_line(line: &str) -> Option<HostIdRange> {
    let mut fields = line.split_whitespace();
    let first_id: u64 = fields.next()?.parse().ok()?;
    let _first_id_in_parent_namespace = fields.next()?;
    let id_count: u64 = fields.next()?.parse().ok()?;
    let end = first_id + id_count;

    let covers_preferred_range = first_id <= u64::from(UNUSED_RANGE_START)
        && u64::from(UNUSED_RANGE_START + PREFERRED_ID_COUNT) < end;
    if covers_preferred_range {
        return Some(HostIdRange {
            start: UNUSED_RANGE_START,
            count: PREFERRED_ID_COUNT,
        });
    }

    // Otherwise take as few ids as possible, from the top of what is available.
    let start = end.checked_sub(u64::from(MIN_ID_COUNT) + RESERVED_TRAILING_IDS)?;
    // The line's first id is never taken, because it may be root's.
    if start <= first_id {
        return None;
    }
    Some(HostIdRange {
        start: u32::try_from(start).ok()?,
        count: MIN_ID_COUNT,
    })
}

/// Returns the first range in the text of /etc/subuid or /etc/subgid that is large enough and is
/// listed under one of `user_aliases`.
fn find_subordinate_range(file_text: &str, user_aliases: &[String]) -> Option<HostIdRange> {
    file_text.lines().find_map(|line| {
        let mut fields = line.trim().split(':');
        let owner = fields.next()?;
        let start: u32 = fields.next()?.parse().ok()?;
        let count: u32 = fields.next()?.parse().ok()?;

        let is_ours = user_aliases.iter().any(|alias| alias == owner);
        if !is_ours || count < MIN_ID_COUNT {
            return None;
        }
        Some(HostIdRange {
            start,
            count: count.min(PREFERRED_ID_COUNT),
        })
    })
}

/// Runs `newuidmap` or `newgidmap`, to map the guest's id 0 to `current_id` and the guest's ids
/// from 1 upwards to `range`.
async fn run_mapping_program(
    program: &str,
    pid: u32,
    current_id: u32,
    range: HostIdRange,
) -> Result<()> {
    let root_mapping = [0, current_id, 1];
    let range_mapping = [1, range.start, range.count];
    let output = tokio::process::Command::new(program)
        .arg(pid.to_string())
        .args(root_mapping.map(|number| number.to_string()))
        .args(range_mapping.map(|number| number.to_string()))
        .output()
        .await
        .context(format!("cannot run {program}"))?;
    if output.status.success() {
        return Ok(());
    }

    let stderr = String::from_utf8_lossy(&output.stderr);
    let error = UserError::new(format!("{program} failed: {}", stderr.trim()));
    Err(error.with_fix("check your lines in /etc/subuid and /etc/subgid, or use --provider docker"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(start: u32, count: u32) -> HostIdRange {
        HostIdRange { start, count }
    }

    #[test]
    fn an_unused_range_never_includes_the_id_of_root() {
        assert_eq!(
            find_unused_range("0 0 4294967295"),
            Some(range(UNUSED_RANGE_START, PREFERRED_ID_COUNT))
        );
        assert_eq!(
            find_unused_range("0 1000 1\n1 100000 65536"),
            Some(range(63481, MIN_ID_COUNT))
        );
        assert_eq!(find_unused_range("0 1000 1"), None);
    }

    #[test]
    fn a_subordinate_range_belongs_to_the_user_and_is_large_enough() {
        let file_text = "other:100000:65536\nme:200000:10\n1000:300000:70000\n";
        let user_aliases = ["me".to_owned(), "1000".to_owned()];
        assert_eq!(
            find_subordinate_range(file_text, &user_aliases),
            Some(range(300_000, PREFERRED_ID_COUNT))
        );
        assert_eq!(find_subordinate_range(file_text, &user_aliases[..1]), None);
    }
}
