//! Builds the root file system of a native guest: a tmpfs with a few generated files, in which the
//! host's programs are bind-mounted read-only.
//!
//! The tree is assembled under a staging directory, which then becomes the root.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::{Mode, umask};

use super::guest_config::NativeGuestConfig;
use super::syscalls;
use crate::base::error::{ErrorContext, Result};
use crate::guest::provider::{AGENT_HOME, AGENT_UID, RELAY_SOURCE};

/// Where the guest has the relay, which is the script that serves the host's requests.
pub const RELAY_PATH: &str = "/opt/beacon-sandbox/relay.py";
/// The path of systemd, on the host and in the guest alike.
pub const SYSTEMD_PATH: &str = "/usr/lib/systemd/systemd";

/// The directory on which the new root is assembled. Any directory would do: the mount is private
/// to the guest, and the files to be mounted were opened before it hid them.
const STAGING_DIRECTORY: &str = "/dev";
/// The mount flags of the kernel's own file systems, such as /proc.
const NO_DEVICES_OR_EXEC: MsFlags = MsFlags::MS_NODEV.union(MsFlags::MS_NOEXEC);

/// The host's programs and libraries, which the guest sees read-only if they exist.
const SHARED_SYSTEM_PATHS: [&str; 9] = [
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
/// The host's devices that the guest may use, if they exist.
const SHARED_DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];
/// The path and content of each file that is written into a guest.
const GENERATED_FILES: [(&str, &str); 8] = [
    (
        "/etc/passwd",
        "root:x:0:0:root:/root:/bin/bash\n\
         agent:x:1001:1001::/home/agent:/bin/bash\n\
         nobody:x:65534:65534::/:/bin/false\n",
    ),
    ("/etc/group", "root:x:0:\nagent:x:1001:\nnogroup:x:65534:\n"),
    ("/etc/hosts", "127.0.0.1 localhost sandbox\n"),
    (
        "/etc/nsswitch.conf",
        "passwd: files\ngroup: files\nhosts: files\n",
    ),
    // Beacon runs `runuser` to configure the account of the logged-in user, and `runuser` needs
    // this file.
    (
        "/etc/pam.d/runuser",
        "auth sufficient pam_rootok.so\nsession required pam_permit.so\n",
    ),
    // These two targets are all that systemd needs to boot and to start a service.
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
/// The path and target of each symbolic link that is created in a guest.
const GENERATED_SYMLINKS: [(&str, &str); 6] = [
    ("/var/run", "/run"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];

/// How one of the host's files or directories is made to appear in a guest.
enum NativeMountSource {
    /// The open file or directory is bind-mounted read-only.
    ReadOnly(File),
    /// The open device is bind-mounted, and stays writable.
    Device(File),
    /// A symbolic link is made to this path under /usr, which is mounted anyway.
    Symlink(PathBuf),
}

/// The host's files that a guest will see. They are opened in advance, because they may no longer
/// be reachable by path when the time comes to mount them.
pub struct NativeMountSources {
    /// Each source with its path in the guest, in the order of mounting.
    by_guest_path: Vec<(String, NativeMountSource)>,
}

impl NativeMountSources {
    /// Opens the host's system directories, its devices, and the executables that `config` names.
    pub fn open(config: &NativeGuestConfig) -> Result<Self> {
        let mut by_guest_path = Vec::new();
        for path in SHARED_SYSTEM_PATHS {
            if Path::new(path).exists() {
                by_guest_path.push((path.to_owned(), open_system_path(path)?));
            }
        }
        for path in SHARED_DEVICES {
            if Path::new(path).exists() {
                let source = NativeMountSource::Device(open_for_mounting(Path::new(path))?);
                by_guest_path.push((path.to_owned(), source));
            }
        }
        for executable in &config.executables {
            let source = NativeMountSource::ReadOnly(open_for_mounting(&executable.host_path)?);
            by_guest_path.push((executable.guest_path.clone(), source));
        }
        Ok(Self { by_guest_path })
    }

    /// Puts every source in its place under the staging directory.
    fn mount_all(self) -> io::Result<()> {
        for (guest_path, source) in self.by_guest_path {
            let target = create_staged_parents(&guest_path)?;
            match source {
                NativeMountSource::Symlink(real_path) => symlink(real_path, &target)?,
                NativeMountSource::Device(file) => bind_mount(&file, &target)?,
                NativeMountSource::ReadOnly(file) => {
                    bind_mount(&file, &target)?;
                    syscalls::make_mount_read_only(&target)?;
                }
            }
        }
        Ok(())
    }
}

/// Returns the source for a system path such as /bin, which on many systems is a link into /usr.
fn open_system_path(path: &str) -> Result<NativeMountSource> {
    let real_path = fs::canonicalize(path).context(format!("resolving {path}"))?;
    if path != "/usr" && real_path.starts_with("/usr") {
        return Ok(NativeMountSource::Symlink(real_path));
    }
    Ok(NativeMountSource::ReadOnly(open_for_mounting(&real_path)?))
}

/// Opens a handle that only refers to a file, and cannot read or write it.
fn open_for_mounting(path: &Path) -> Result<File> {
    File::options()
        .read(true)
        .custom_flags(libc::O_PATH)
        .open(path)
        .context(format!("opening {}", path.display()))
}

/// Builds the guest's file system and makes it this process's root. The process must already be in
/// the guest's own mount namespace.
pub fn build_and_enter(config: &NativeGuestConfig, sources: NativeMountSources) -> io::Result<()> {
    umask(Mode::from_bits_truncate(0o022));
    mount_base_filesystems()?;
    create_directories()?;
    for (path, content) in GENERATED_FILES {
        fs::write(create_staged_parents(path)?, content)?;
    }
    for (path, target) in GENERATED_SYMLINKS {
        symlink(target, staged_path(path))?;
    }
    sources.mount_all()?;

    if config.has_systemd() {
        mount_filesystem("sysfs", "/sys", NO_DEVICES_OR_EXEC | MsFlags::MS_RDONLY, "")?;
        mount_filesystem("cgroup2", "/sys/fs/cgroup", NO_DEVICES_OR_EXEC, "")?;
    }
    hide_host_directories(config)?;
    enter_staged_root()
}

/// Mounts the guest's empty root, its /dev and its /proc.
fn mount_base_filesystems() -> io::Result<()> {
    // Stop mounts from propagating between the host and the guest.
    let all_private = MsFlags::MS_REC | MsFlags::MS_PRIVATE;
    mount(None::<&str>, "/", None::<&str>, all_private, None::<&str>)?;

    mount_tmpfs("/")?;
    mount_tmpfs("/dev")?;
    let devpts_options = "newinstance,ptmxmode=666";
    mount_filesystem("devpts", "/dev/pts", MsFlags::MS_NOEXEC, devpts_options)?;
    mount_filesystem("proc", "/proc", NO_DEVICES_OR_EXEC, "")
}

/// Creates the system's directories, the temporary directories, and the home of `agent`.
fn create_directories() -> io::Result<()> {
    for directory in ["/root", "/run", "/var/log", "/var/lib"] {
        fs::create_dir_all(staged_path(directory))?;
    }
    for directory in ["/tmp", "/var/tmp", "/dev/shm"] {
        fs::create_dir(staged_path(directory))?;
        fs::set_permissions(staged_path(directory), Permissions::from_mode(0o1777))?;
    }
    for relative_path in ["", ".local", ".local/bin"] {
        let directory = staged_path(AGENT_HOME).join(relative_path);
        fs::create_dir_all(&directory)?;
        chown(&directory, Some(AGENT_UID), Some(AGENT_UID))?;
    }
    Ok(())
}

/// Mounts an empty file system over each part of the host's /usr that the guest must not see.
fn hide_host_directories(config: &NativeGuestConfig) -> io::Result<()> {
    // The host may have a Beacon of its own installed here.
    let mut directories = vec![Path::new("/usr/local")];

    let home = &config.host_home;
    // `/usr` itself has two components, and hiding it would hide every program.
    let is_home_below_usr = home.starts_with("/usr") && home.components().count() > 2;
    if is_home_below_usr {
        directories.push(home);
    }
    // The guest's systemd must not start the host's units.
    if config.has_systemd() {
        directories.push(Path::new("/usr/lib/systemd/system"));
        directories.push(Path::new("/usr/lib/systemd/system-generators"));
    }

    for directory in directories {
        let metadata = fs::symlink_metadata(staged_path(directory));
        if metadata.is_ok_and(|metadata| metadata.is_dir()) {
            mount_tmpfs(directory)?;
        }
    }
    Ok(())
}

/// Makes the staging directory the root, and detaches the host's file system.
fn enter_staged_root() -> io::Result<()> {
    std::env::set_current_dir(STAGING_DIRECTORY)?;
    // This stacks the old root on top of the new one, from where it is then unmounted.
    nix::unistd::pivot_root(".", ".")?;
    umount2(".", MntFlags::MNT_DETACH)?;
    std::env::set_current_dir("/")
}

/// Returns where a path in the guest is while the file system is being assembled.
fn staged_path(guest_path: impl AsRef<Path>) -> PathBuf {
    let guest_path = guest_path.as_ref();
    Path::new(STAGING_DIRECTORY).join(guest_path.strip_prefix("/").unwrap_or(guest_path))
}

/// Creates the directories above a file in the guest, and returns that file's staged path.
fn create_staged_parents(guest_path: &str) -> io::Result<PathBuf> {
    let path = staged_path(guest_path);
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    Ok(path)
}

fn mount_tmpfs(guest_path: impl AsRef<Path>) -> io::Result<()> {
    mount_filesystem("tmpfs", guest_path, MsFlags::empty(), "mode=755")
}

/// Mounts a new file system in the guest, creating its mount point. The mount ignores set-uid bits.
fn mount_filesystem(
    fs_type: &str,
    guest_path: impl AsRef<Path>,
    flags: MsFlags,
    options: &str,
) -> io::Result<()> {
    let target = staged_path(&guest_path);
    fs::create_dir_all(&target)?;
    let flags = flags | MsFlags::MS_NOSUID;
    mount(Some(fs_type), &target, Some(fs_type), flags, Some(options)).map_err(|error| {
        let guest_path = guest_path.as_ref().display();
        io::Error::other(format!("mounting {fs_type} on {guest_path}: {error}"))
    })
}

/// Creates `target` as a mount point of the right type, and bind-mounts `source` on it.
fn bind_mount(source: &File, target: &Path) -> io::Result<()> {
    if source.metadata()?.is_dir() {
        fs::create_dir(target)?;
    } else {
        fs::write(target, "")?;
    }
    let source_path = format!("/proc/self/fd/{}", source.as_raw_fd());
    mount(
        Some(source_path.as_str()),
        target,
        None::<&str>,
        MsFlags::MS_BIND | MsFlags::MS_REC,
        None::<&str>,
    )?;
    Ok(())
}
