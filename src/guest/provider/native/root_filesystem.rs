//! The guest's file system: a tmpfs, with the host's programs bound in read-only.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use nix::mount::{MntFlags, MsFlags, mount, umount2};

use super::syscalls;
use crate::base::error::{ErrorContext, Result};
use crate::guest::provider::GuestExecutable;
use crate::guest::provider::{AGENT_HOME, AGENT_UID, RELAY_SOURCE};
use serde::{Deserialize, Serialize};

pub const RELAY_PATH: &str = "/opt/beacon-sandbox/relay.py";
pub const SYSTEMD_PATH: &str = "/usr/lib/systemd/systemd";

/// Any folder will do: the mount is private, and the sources were opened before it hid them.
const STAGE: &str = "/dev";
const PROGRAMS: [&str; 9] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/os-release",
];
const DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];
const FILES: [(&str, &str); 8] = [
    (
        "/etc/passwd",
        "root:x:0:0:root:/root:/bin/bash\nagent:x:1001:1001::/home/agent:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
    ),
    ("/etc/group", "root:x:0:\nagent:x:1001:\nnogroup:x:65534:\n"),
    ("/etc/hosts", "127.0.0.1 localhost sandbox\n"),
    (
        "/etc/nsswitch.conf",
        "passwd: files\ngroup: files\nhosts: files\n",
    ),
    // Beacon configures the console user through `runuser`.
    (
        "/etc/pam.d/runuser",
        "auth sufficient pam_rootok.so\nsession required pam_permit.so\n",
    ),
    // All that systemd needs to boot and to start a service.
    (
        "/etc/systemd/system/sysinit.target",
        "[Unit]\nDescription=Initialised\n",
    ),
    (
        "/etc/systemd/system/multi-user.target",
        "[Unit]\nDescription=Running\nAllowIsolate=yes\n",
    ),
    (RELAY_PATH, RELAY_SOURCE),
];

/// What a path in a guest's root is made from.
enum NativeMountSource {
    ReadOnly(File),
    Device(File),
    Link(PathBuf),
}

/// The host's files that the guest gets, by their path in the guest.
pub struct NativeMountSources(Vec<(String, NativeMountSource)>);

impl NativeMountSources {
    pub fn open(blueprint: &NativeGuestConfig) -> Result<Self> {
        let open = |path: &Path| {
            File::options()
                .read(true)
                .custom_flags(libc::O_PATH)
                .open(path)
                .context(format!("opening {}", path.display()))
        };
        let mut sources = Vec::new();
        for name in PROGRAMS.into_iter().filter(|name| Path::new(name).exists()) {
            let real = fs::canonicalize(name).context(format!("resolving {name}"))?;
            let linked_into_usr = name != "/usr" && real.starts_with("/usr");
            sources.push((
                name.to_owned(),
                if linked_into_usr {
                    NativeMountSource::Link(real)
                } else {
                    NativeMountSource::ReadOnly(open(&real)?)
                },
            ));
        }
        for name in DEVICES.into_iter().filter(|name| Path::new(name).exists()) {
            sources.push((
                name.to_owned(),
                NativeMountSource::Device(open(Path::new(name))?),
            ));
        }
        for tool in &blueprint.tools {
            sources.push((
                tool.guest_path.clone(),
                NativeMountSource::ReadOnly(open(&tool.host_path)?),
            ));
        }
        Ok(Self(sources))
    }
}

fn staged(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    Path::new(STAGE).join(path.strip_prefix("/").unwrap_or(path))
}

/// The path of a file to be made, with the folders above it in place.
fn prepared(path: &str) -> io::Result<PathBuf> {
    let path = staged(path);
    path.parent().map(fs::create_dir_all).transpose()?;
    Ok(path)
}

fn mount_new(kind: &str, path: impl AsRef<Path>, flags: MsFlags, options: &str) -> io::Result<()> {
    let target = staged(&path);
    fs::create_dir_all(&target)?;
    mount(
        Some(kind),
        &target,
        Some(kind),
        flags | MsFlags::MS_NOSUID,
        Some(options),
    )
    .map_err(|error| {
        io::Error::other(format!(
            "mounting {kind} on {}: {error}",
            path.as_ref().display()
        ))
    })
}

fn bind(source: &File, target: &Path) -> io::Result<()> {
    if source.metadata()?.is_dir() {
        fs::create_dir(target)
    } else {
        fs::write(target, "")
    }?;
    let source = format!("/proc/self/fd/{}", source.as_raw_fd());
    Ok(mount(
        Some(source.as_str()),
        target,
        None::<&str>,
        MsFlags::MS_BIND | MsFlags::MS_REC,
        None::<&str>,
    )?)
}

pub fn build_and_enter(
    blueprint: &NativeGuestConfig,
    sources: NativeMountSources,
) -> io::Result<()> {
    let (plain, inert) = (MsFlags::empty(), MsFlags::MS_NODEV | MsFlags::MS_NOEXEC);
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o022));
    mount(
        None::<&str>,
        "/",
        None::<&str>,
        MsFlags::MS_REC | MsFlags::MS_PRIVATE,
        None::<&str>,
    )?;
    mount_new("tmpfs", "/", plain, "mode=755")?;
    mount_new("tmpfs", "/dev", plain, "mode=755")?;
    mount_new(
        "devpts",
        "/dev/pts",
        MsFlags::MS_NOEXEC,
        "newinstance,ptmxmode=666",
    )?;
    mount_new("proc", "/proc", inert, "")?;

    for folder in ["/root", "/run", "/var/log", "/var/lib"] {
        fs::create_dir_all(staged(folder))?;
    }
    for folder in ["/tmp", "/var/tmp", "/dev/shm"] {
        fs::create_dir(staged(folder))?;
        fs::set_permissions(staged(folder), Permissions::from_mode(0o1777))?;
    }
    for folder in ["", ".local", ".local/bin"].map(|inside| staged(AGENT_HOME).join(inside)) {
        fs::create_dir_all(&folder)?;
        chown(&folder, Some(AGENT_UID), Some(AGENT_UID))?;
    }
    for (path, content) in FILES {
        fs::write(prepared(path)?, content)?;
    }
    for (path, target) in [
        ("/var/run", "/run"),
        ("/dev/ptmx", "pts/ptmx"),
        ("/dev/fd", "/proc/self/fd"),
        ("/dev/stdin", "fd/0"),
        ("/dev/stdout", "fd/1"),
        ("/dev/stderr", "fd/2"),
    ] {
        symlink(target, staged(path))?;
    }
    for (path, source) in sources.0 {
        let target = prepared(&path)?;
        match source {
            NativeMountSource::Link(real) => symlink(real, &target)?,
            NativeMountSource::Device(file) => bind(&file, &target)?,
            NativeMountSource::ReadOnly(file) => {
                bind(&file, &target).and_then(|()| syscalls::make_mount_read_only(&target))?
            }
        }
    }

    // A Beacon installed on the host, a home directory under /usr, and the host's own units.
    let mut hidden = vec![Path::new("/usr/local")];
    hidden.extend(
        Some(blueprint.host_home.as_path())
            .filter(|home| home.starts_with("/usr") && home.components().count() > 2),
    );
    if blueprint.cgroup.is_some() {
        hidden.extend(
            [
                "/usr/lib/systemd/system",
                "/usr/lib/systemd/system-generators",
            ]
            .map(Path::new),
        );
        mount_new("sysfs", "/sys", inert | MsFlags::MS_RDONLY, "")?;
        mount_new("cgroup2", "/sys/fs/cgroup", inert, "")?;
    }
    for folder in hidden {
        if fs::symlink_metadata(staged(folder)).is_ok_and(|found| found.is_dir()) {
            mount_new("tmpfs", folder, plain, "mode=755")?;
        }
    }

    std::env::set_current_dir(STAGE)?;
    nix::unistd::pivot_root(".", ".")?;
    umount2(".", MntFlags::MNT_DETACH)?;
    std::env::set_current_dir("/")
}

/// What a guest is built from.
#[derive(Serialize, Deserialize)]
pub struct NativeGuestConfig {
    pub has_root: bool,
    pub tools: Vec<GuestExecutable>,
    pub host_home: PathBuf,
    /// With a cgroup, PID 1 is systemd.
    pub cgroup: Option<PathBuf>,
    pub record: PathBuf,
}
