//! Which of the host's ids the guest's users are.

use nix::unistd::{getegid, geteuid};

use crate::base::error::{ErrorContext, Result, UserError};
use crate::guest::provider::{AGENT_UID, GuestRequirement};

/// Enough ids for root, the system groups and `agent`.
const FEWEST: u32 = 2048;
const USUAL: u32 = 65536;
/// Above every range that distributions and container tools hand out.
const UNUSED_BASE: u32 = 2_000_000_000;

/// A run of the host's user or group ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostIdRange {
    start: u32,
    count: u32,
}

/// Which of the host's ids a guest's users have.
#[derive(Clone, Copy, Debug)]
pub enum NamespaceIdMap {
    /// `agent` is the user, and there is no root. Needs no privilege.
    SingleUser,
    /// For host root, whose own id would give the guest root's files.
    UnusedRange {
        uids: HostIdRange,
        gids: HostIdRange,
    },
    /// Guest root is the user; the rest come from /etc/subuid and /etc/subgid.
    SubordinateRange {
        uids: HostIdRange,
        gids: HostIdRange,
    },
}

/// A range of the ids that exist for us, avoiding 0. In a container those are few.
fn unused_range(own_map: &str) -> Option<HostIdRange> {
    own_map.lines().rev().find_map(|line| {
        let mut numbers = line.split_whitespace().map(str::parse::<u64>);
        let (start, count) = (numbers.next()?.ok()?, numbers.nth(1)?.ok()?);
        if (start..start + count).contains(&u64::from(UNUSED_BASE + USUAL))
            && start <= u64::from(UNUSED_BASE)
        {
            return Some(HostIdRange {
                start: UNUSED_BASE,
                count: USUAL,
            });
        }
        // Leave out the last ids, among which is `nobody`.
        let first = (start + count)
            .checked_sub(u64::from(FEWEST) + 8)
            .filter(|first| *first > start)?;
        Some(HostIdRange {
            start: u32::try_from(first).ok()?,
            count: FEWEST,
        })
    })
}

fn subordinate_range(file: &str, owners: &[String]) -> Option<HostIdRange> {
    file.lines().find_map(|line| {
        let mut fields = line.trim().split(':');
        fields
            .next()
            .filter(|owner| owners.iter().any(|ours| ours == owner))?;
        let (start, count): (u32, u32) =
            (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        (count >= FEWEST).then_some(HostIdRange {
            start,
            count: count.min(USUAL),
        })
    })
}

fn read(path: &str) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

impl NamespaceIdMap {
    pub fn choose(needs: GuestRequirement) -> Result<Self> {
        if geteuid().is_root() {
            let ranges = unused_range(&read("/proc/self/uid_map"))
                .zip(unused_range(&read("/proc/self/gid_map")));
            return ranges
                .map(|(uids, gids)| Self::UnusedRange { uids, gids })
                .ok_or_else(|| {
                    UserError::new(
                        "root has no spare user ids here, and a guest must not own root's files",
                    )
                    .with_fix("run as an ordinary user, or use --provider docker")
                });
        }
        if needs == GuestRequirement::Agent {
            return Ok(Self::SingleUser);
        }
        if crate::base::host::find_program("newuidmap").is_none() {
            return Err(
                UserError::new("a guest with a root needs newuidmap").with_fix(
                    "install the uidmap package (shadow-utils on Fedora), or use --provider docker",
                ),
            );
        }
        let name = nix::unistd::User::from_uid(geteuid())
            .ok()
            .flatten()
            .map(|user| user.name);
        let owners: Vec<String> = name.into_iter().chain([geteuid().to_string()]).collect();
        let ranges = subordinate_range(&read("/etc/subuid"), &owners)
            .zip(subordinate_range(&read("/etc/subgid"), &owners));
        ranges.map(|(uids, gids)| Self::SubordinateRange { uids, gids }).ok_or_else(|| {
            UserError::new("a guest with a root needs a range for you in /etc/subuid and /etc/subgid")
                .with_fix("run `sudo usermod --add-subuids 524288-589823 --add-subgids 524288-589823 $USER`")
        })
    }

    pub fn has_root(self) -> bool {
        !matches!(self, Self::SingleUser)
    }

    /// The host's uid and gid of guest root, where they are not our own.
    pub fn host_ids_of_guest_root(self) -> Option<(u32, u32)> {
        match self {
            Self::UnusedRange { uids, gids } => Some((uids.start, gids.start)),
            _ => None,
        }
    }

    pub async fn apply(self, pid: u32) -> Result<()> {
        let write = |file: &str, text: String| {
            std::fs::write(format!("/proc/{pid}/{file}"), text)
                .context(format!("cannot write the guest's {file}"))
        };
        match self {
            Self::SingleUser => {
                write("setgroups", "deny".into())?;
                write("uid_map", format!("{AGENT_UID} {} 1", geteuid()))?;
                write("gid_map", format!("{AGENT_UID} {} 1", getegid()))
            }
            Self::UnusedRange { uids, gids } => {
                write("uid_map", format!("0 {} {}", uids.start, uids.count))?;
                write("gid_map", format!("0 {} {}", gids.start, gids.count))
            }
            Self::SubordinateRange { uids, gids } => {
                map_with("newuidmap", pid, geteuid().as_raw(), uids).await?;
                map_with("newgidmap", pid, getegid().as_raw(), gids).await
            }
        }
    }
}

async fn map_with(program: &str, pid: u32, own: u32, range: HostIdRange) -> Result<()> {
    let arguments = [pid, 0, own, 1, 1, range.start, range.count].map(|number| number.to_string());
    let output = tokio::process::Command::new(program)
        .args(arguments)
        .output()
        .await
        .context(format!("cannot run {program}"))?;
    if output.status.success() {
        return Ok(());
    }
    Err(UserError::new(format!(
        "{program} failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    ))
    .with_fix("check your lines in /etc/subuid and /etc/subgid, or use --provider docker"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn root_never_lends_the_guest_its_own_id() {
        assert_eq!(
            unused_range("0 0 4294967295"),
            Some(HostIdRange {
                start: UNUSED_BASE,
                count: USUAL
            })
        );
        assert_eq!(
            unused_range("0 1000 1\n1 100000 65536"),
            Some(HostIdRange {
                start: 63481,
                count: FEWEST
            })
        );
        assert_eq!(unused_range("0 1000 1"), None);
    }

    #[test]
    fn a_subordinate_range_is_the_users_own_and_large_enough() {
        let file = "other:100000:65536\nme:200000:10\n1000:300000:70000\n";
        let owners = ["me".to_owned(), "1000".to_owned()];
        assert_eq!(
            subordinate_range(file, &owners),
            Some(HostIdRange {
                start: 300_000,
                count: USUAL
            })
        );
        assert_eq!(subordinate_range(file, &owners[..1]), None);
    }
}
