//! The `native` provider, whose guests are Linux namespaces that share the host's /usr read-only.
//!
//! Only a single-threaded process can create a user namespace, so the provider starts a second copy
//! of this program for each guest, called the supervisor. The supervisor forks the guest's PID 1,
//! and kills it when the host's end of the connection closes. Nothing is therefore left behind even
//! if this program is killed with SIGKILL.

mod cgroup;
mod guest_config;
mod guest_init;
mod id_map;
mod kept_guests;
mod root_filesystem;
mod supervisor;
mod supervisor_process;
mod syscalls;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use jiff::Timestamp;

use self::guest_config::NativeGuestConfig;
use self::id_map::NamespaceIdMap;
use self::kept_guests::KeptGuestFile;
use self::supervisor::NamespaceSupervisorRequest;
use self::supervisor_process::NamespaceSupervisorProcess;
use super::{
    CpuArchitecture, GUEST_PYTHON_COMMAND, GuestConnection, GuestListing, GuestMachine,
    GuestRequirement, GuestSpec, Provider, RunningGuest,
};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::base::secret::random_hex;

pub use supervisor::run_if_supervisor;

/// The provider that runs each guest in a set of Linux namespaces on this machine.
pub struct NativeProvider {
    /// The user's home directory, which guests must not see.
    host_home: PathBuf,
    /// The directory with the records of the guests that are kept running after their runs.
    kept_records_directory: PathBuf,
}

impl NativeProvider {
    pub fn new(directories: &AppDirectories) -> Self {
        Self {
            host_home: directories.home.clone(),
            kept_records_directory: directories.data.join("kept"),
        }
    }
}

#[async_trait]
impl Provider for NativeProvider {
    fn architectures(&self) -> Vec<CpuArchitecture> {
        vec![CpuArchitecture::HOST]
    }

    async fn check_support(&self, requirement: GuestRequirement) -> Result<()> {
        let [python_path, ..] = GUEST_PYTHON_COMMAND;
        require_host_program(&[python_path], "python3")?;
        NamespaceIdMap::choose(requirement)?;
        if requirement >= GuestRequirement::Root {
            let runuser_paths = ["/usr/sbin/runuser", "/sbin/runuser", "/usr/bin/runuser"];
            require_host_program(&runuser_paths, "util-linux")?;
        }
        if requirement == GuestRequirement::Systemd {
            require_host_program(&[root_filesystem::SYSTEMD_PATH], "systemd")?;
            cgroup::find_writable_parent()?;
        }
        Ok(())
    }

    async fn start(&self, spec: &GuestSpec, _progress: &ProgressReporter) -> Result<RunningGuest> {
        self.check_support(spec.requirement).await?;
        let id_map = NamespaceIdMap::choose(spec.requirement)?;
        let guest_id = format!("native-{}", random_hex(6));
        let kept_record_path = kept_guests::record_path(&self.kept_records_directory, &guest_id);
        let cgroup = if spec.requirement == GuestRequirement::Systemd {
            Some(cgroup::create(&guest_id, id_map.host_ids_of_guest_root())?)
        } else {
            None
        };

        let request = NamespaceSupervisorRequest::Build(NativeGuestConfig {
            has_root: id_map.has_root(),
            executables: spec.executables.clone(),
            host_home: self.host_home.clone(),
            cgroup,
            kept_record_path: kept_record_path.clone(),
        });
        let (supervisor, mut pipes) = NamespaceSupervisorProcess::spawn(&request)?;
        // The block owns the pipes, so a failure closes them, and the supervisor then exits.
        let connecting = async move {
            let init_pid = pipes.perform_handshake(id_map).await?;
            let guest = pipes.connect_to_relay().await?;
            Ok((init_pid, guest))
        };
        let (init_pid, guest) = match connecting.await {
            Ok(connected) => connected,
            Err(error) => return Err(explain_start_failure(error, supervisor).await),
        };

        let machine = NativeMachine {
            guest_id,
            run_name: spec.name.clone(),
            init_pid,
            has_root: id_map.has_root(),
            kept_record_path,
            supervisor,
        };
        Ok(RunningGuest {
            connection: guest,
            machine: Box::new(machine),
        })
    }

    async fn list(&self) -> Result<Vec<GuestListing>> {
        let records = KeptGuestFile::list_running(&self.kept_records_directory);
        Ok(records.iter().map(KeptGuestFile::to_listing).collect())
    }

    async fn attach(&self, id: &str) -> Result<GuestConnection> {
        let record = KeptGuestFile::find_running(&self.kept_records_directory, id)?;
        let request = NamespaceSupervisorRequest::Join {
            init_pid: record.init_pid,
            has_root: record.has_root,
        };
        let (supervisor, pipes) = NamespaceSupervisorProcess::spawn(&request)?;
        match pipes.connect_to_relay().await {
            Ok(guest) => Ok(guest),
            Err(_) => {
                let stderr = supervisor.wait_for_stderr().await;
                Err(UserError::new(format!("cannot enter {id}: {stderr}")))
            }
        }
    }

    async fn stop(&self, id: &str) -> Result<()> {
        let record = KeptGuestFile::find_running(&self.kept_records_directory, id)?;
        record.stop_guest().await
    }
}

/// Checks that a program which the guest needs is at one of `candidate_paths` on the host. The
/// error names the first path, and suggests installing `package`.
fn require_host_program(candidate_paths: &[&str], package: &str) -> Result<()> {
    if candidate_paths.iter().any(|path| Path::new(path).exists()) {
        return Ok(());
    }
    let usual_path = candidate_paths[0];
    let message = format!("the guest uses this machine's programs, and {usual_path} is missing");
    let fix = format!("install the {package} package, or use --provider docker");
    Err(UserError::new(message).with_fix(fix))
}

/// Returns the error to show for a guest that did not start. An error that already has a fix is
/// returned unchanged. Otherwise the supervisor's own message is preferred, and a fix is added.
async fn explain_start_failure(
    error: UserError,
    supervisor: NamespaceSupervisorProcess,
) -> UserError {
    if error.fix.is_some() {
        return error;
    }
    let stderr = supervisor.wait_for_stderr().await;
    let detail = if stderr.is_empty() {
        error.what
    } else {
        stderr
    };
    let message = format!("cannot make a sandbox from Linux namespaces: {detail}");
    let fix = format!("{}, or use --provider docker", guess_namespace_fix());
    UserError::new(message).with_fix(fix)
}

/// Returns advice on how to allow user namespaces on this machine. The kernel says only "not
/// permitted", so this looks for the usual causes.
fn guess_namespace_fix() -> &'static str {
    let is_in_container =
        Path::new("/.dockerenv").exists() || Path::new("/run/.containerenv").exists();
    if is_sysctl_set_to("kernel/apparmor_restrict_unprivileged_userns", "1") {
        "AppArmor limits user namespaces: run `sudo sysctl -w \
         kernel.apparmor_restrict_unprivileged_userns=0`"
    } else if is_sysctl_set_to("kernel/unprivileged_userns_clone", "0") {
        "user namespaces are off: run `sudo sysctl -w kernel.unprivileged_userns_clone=1`"
    } else if is_sysctl_set_to("user/max_user_namespaces", "0") {
        "user namespaces are off: run `sudo sysctl -w user.max_user_namespaces=15000`"
    } else if is_in_container {
        "start this container with `--security-opt seccomp=unconfined --security-opt \
         apparmor=unconfined --security-opt systempaths=unconfined`"
    } else {
        "allow unprivileged user namespaces on this machine"
    }
}

fn is_sysctl_set_to(name: &str, value: &str) -> bool {
    std::fs::read_to_string(format!("/proc/sys/{name}")).is_ok_and(|text| text.trim() == value)
}

/// The host's handle to one running native guest.
struct NativeMachine {
    guest_id: String,
    run_name: String,
    /// The pid that the guest's PID 1 has on the host.
    init_pid: i32,
    /// Whether the guest has a root user.
    has_root: bool,
    /// Where to save the record that tells the supervisor to leave the guest running.
    kept_record_path: PathBuf,
    supervisor: NamespaceSupervisorProcess,
}

#[async_trait]
impl GuestMachine for NativeMachine {
    fn id(&self) -> &str {
        &self.guest_id
    }

    async fn keep_until(self: Box<Self>, _guest: &GuestConnection, until: Timestamp) -> Result<()> {
        let record = KeptGuestFile::new(
            self.guest_id,
            self.run_name,
            self.init_pid,
            self.has_root,
            until,
        )?;
        record.save(&self.kept_record_path)
    }

    async fn destroy(mut self: Box<Self>) -> Result<()> {
        // The connection is already closed, which makes the supervisor kill the guest and exit.
        self.supervisor.wait_for_exit().await
    }
}
