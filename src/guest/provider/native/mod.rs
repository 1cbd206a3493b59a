//! The `native` provider: Linux namespaces over the host's /usr.
//!
//! We start a copy of ourselves, the keeper, because only a single-threaded process can make a
//! user namespace. It forks the guest's PID 1, and kills it when our end of the link closes, so
//! even a SIGKILL leaves nothing behind.

mod cgroup;
mod id_map;
mod kept_guests;
mod root_filesystem;
mod supervisor;
mod syscalls;

use std::path::PathBuf;
use std::process::Stdio;

use async_trait::async_trait;
use jiff::Timestamp;
pub use supervisor::run_if_supervisor;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout};

use self::id_map::NamespaceIdMap;
use self::kept_guests::KeptGuestFile;
use self::root_filesystem::NativeGuestConfig;
use self::supervisor::NamespaceSupervisorRequest;
use super::{
    CpuArchitecture, Guest, GuestListing, GuestMachine, GuestRequirement, GuestSpec, Provider,
    RELAY_COMMAND, RunningSandbox,
};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::progress::ProgressReporter;

/// The provider whose guests are namespaces of this machine.
pub struct NativeProvider {
    home: PathBuf,
    kept_folder: PathBuf,
}

impl NativeProvider {
    pub fn new(places: &AppDirectories) -> Self {
        Self {
            home: places.home.clone(),
            kept_folder: places.data.join("kept"),
        }
    }
}

/// The child process that holds a guest's namespaces open.
struct NamespaceSupervisorProcess {
    child: Child,
}

impl NamespaceSupervisorProcess {
    fn spawn(order: &NamespaceSupervisorRequest) -> Result<(Self, ChildStdout, ChildStdin)> {
        // This path still works after our file was replaced by a rebuild.
        let mut child = tokio::process::Command::new("/proc/self/exe")
            .arg0("beacon-sandbox")
            .arg(supervisor::SUPERVISOR_FLAG)
            .arg(serde_json::to_string(order).context("cannot describe the guest")?)
            .env_clear()
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot start the sandbox's keeper")?;
        let pipes = child.stdout.take().zip(child.stdin.take());
        let (stdout, stdin) =
            pipes.ok_or_else(|| UserError::new("the sandbox's keeper has no pipes"))?;
        Ok((Self { child }, stdout, stdin))
    }

    /// What it printed before it ended. Its stdin must be closed.
    async fn last_words(self) -> String {
        let output = self.child.wait_with_output().await;
        output
            .map(|output| crate::base::text::one_line(&String::from_utf8_lossy(&output.stderr)))
            .unwrap_or_default()
    }
}

/// The kernel says only "not permitted", so look for the usual reasons.
fn refusal(detail: &str) -> UserError {
    let setting = |name: &str| {
        std::fs::read_to_string(format!("/proc/sys/{name}"))
            .unwrap_or_default()
            .trim()
            .to_owned()
    };
    let in_container = ["/.dockerenv", "/run/.containerenv"]
        .iter()
        .any(|marker| std::path::Path::new(marker).exists());
    let fix = if setting("kernel/apparmor_restrict_unprivileged_userns") == "1" {
        "AppArmor limits user namespaces: run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`"
    } else if setting("kernel/unprivileged_userns_clone") == "0" {
        "user namespaces are off: run `sudo sysctl -w kernel.unprivileged_userns_clone=1`"
    } else if setting("user/max_user_namespaces") == "0" {
        "user namespaces are off: run `sudo sysctl -w user.max_user_namespaces=15000`"
    } else if in_container {
        "start this container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
         --security-opt systempaths=unconfined`"
    } else {
        "allow unprivileged user namespaces on this machine"
    };
    UserError::new(format!(
        "cannot make a sandbox from Linux namespaces: {detail}"
    ))
    .with_fix(format!("{fix}, or use --provider docker"))
}

/// Gives the keeper its id map, and returns the host's pid of the guest's PID 1.
async fn shake_hands(
    from: &mut ChildStdout,
    to: &mut ChildStdin,
    map: NamespaceIdMap,
) -> Result<i32> {
    let ended = |_| UserError::new("the keeper ended");
    map.apply(from.read_u32().await.map_err(ended)?).await?;
    to.write_all(b"\n").await.map_err(ended)?;
    from.read_i32().await.map_err(ended)
}

#[async_trait]
impl Provider for NativeProvider {
    fn architectures(&self) -> Vec<CpuArchitecture> {
        vec![CpuArchitecture::HOST]
    }

    async fn check_support(&self, needs: GuestRequirement) -> Result<()> {
        let require = |paths: &[&str], package: &str| match paths
            .iter()
            .any(|path| std::path::Path::new(path).exists())
        {
            true => Ok(()),
            false => Err(UserError::new(format!(
                "the guest uses this machine's programs, and {} is missing",
                paths[0]
            ))
            .with_fix(format!(
                "install the {package} package, or use --provider docker"
            ))),
        };
        require(&RELAY_COMMAND[..1], "python3")?;
        NamespaceIdMap::choose(needs)?;
        if needs >= GuestRequirement::Root {
            require(
                &["/usr/sbin/runuser", "/sbin/runuser", "/usr/bin/runuser"],
                "util-linux",
            )?;
        }
        if needs == GuestRequirement::Systemd {
            require(&[root_filesystem::SYSTEMD_PATH], "systemd")?;
            cgroup::find_writable_parent()?;
        }
        Ok(())
    }

    async fn start(
        &self,
        spec: &GuestSpec,
        _progress: &ProgressReporter,
    ) -> Result<RunningSandbox> {
        self.check_support(spec.requirement).await?;
        let map = NamespaceIdMap::choose(spec.requirement)?;
        let id = format!("native-{}", crate::base::secret::random_hex(6));
        let record = kept_guests::record_path(&self.kept_folder, &id);
        let cgroup = if spec.requirement == GuestRequirement::Systemd {
            Some(cgroup::create(&id, map.host_ids_of_guest_root())?)
        } else {
            None
        };
        let blueprint = NativeGuestConfig {
            has_root: map.has_root(),
            tools: spec.executables.clone(),
            host_home: self.home.clone(),
            cgroup,
            record: record.clone(),
        };
        let (keeper, mut from, mut to) =
            NamespaceSupervisorProcess::spawn(&NamespaceSupervisorRequest::Build(blueprint))?;
        let started = async {
            let init = shake_hands(&mut from, &mut to, map).await?;
            Ok::<_, UserError>((init, Guest::connect(from, to).await?))
        };
        match started.await {
            Ok((init, guest)) => {
                let machine = NativeMachine {
                    id,
                    name: spec.name.clone(),
                    init,
                    has_root: map.has_root(),
                    record,
                    keeper,
                };
                Ok(RunningSandbox {
                    guest,
                    machine: Box::new(machine),
                })
            }
            Err(problem) if problem.fix.is_some() => Err(problem),
            Err(problem) => {
                let said = keeper.last_words().await;
                Err(refusal(if said.is_empty() {
                    &problem.what
                } else {
                    &said
                }))
            }
        }
    }

    async fn list(&self) -> Result<Vec<GuestListing>> {
        Ok(KeptGuestFile::list_running(&self.kept_folder)
            .iter()
            .map(KeptGuestFile::to_listing)
            .collect())
    }

    async fn attach(&self, id: &str) -> Result<Guest> {
        let kept = KeptGuestFile::find(&self.kept_folder, id)?;
        let (keeper, from, to) =
            NamespaceSupervisorProcess::spawn(&NamespaceSupervisorRequest::Join {
                init: kept.init,
                has_root: kept.has_root,
            })?;
        match Guest::connect(from, to).await {
            Ok(guest) => Ok(guest),
            Err(_) => Err(UserError::new(format!(
                "cannot enter {id}: {}",
                keeper.last_words().await
            ))),
        }
    }

    async fn stop(&self, id: &str) -> Result<()> {
        KeptGuestFile::find(&self.kept_folder, id)?.stop().await
    }
}

/// One guest.
struct NativeMachine {
    id: String,
    name: String,
    init: i32,
    has_root: bool,
    record: PathBuf,
    keeper: NamespaceSupervisorProcess,
}

#[async_trait]
impl GuestMachine for NativeMachine {
    fn id(&self) -> &str {
        &self.id
    }

    async fn keep_until(self: Box<Self>, _guest: &Guest, until: Timestamp) -> Result<()> {
        KeptGuestFile::new(self.id, self.name, self.init, self.has_root, until)?.save(&self.record)
    }

    async fn destroy(mut self: Box<Self>) -> Result<()> {
        self.keeper
            .child
            .wait()
            .await
            .map(drop)
            .context("cannot wait for the sandbox to end")
    }
}
