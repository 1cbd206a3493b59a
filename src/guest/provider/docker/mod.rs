//! The `docker` provider, whose guests are Docker or Podman containers.
//!
//! The host talks to a guest over the stdin and stdout of `run --rm`, which are called the *link*.
//! The container exits when the link closes, so nothing is left behind even if this program is
//! killed with SIGKILL. The *client* is the `docker` or `podman` program.

mod build_context;
mod containers;
mod engine;
mod images;
mod machine;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::process::Command;
use tokio::sync::Mutex;

use self::containers::{
    RUN_LABEL, container_name, find_container_name, prune_and_list_containers, remove_container,
};
use self::engine::{ContainerEngine, ContainerEngineKind};
use self::images::DockerImageBuilder;
use self::machine::{DockerClientProcess, DockerMachine};
use super::cleanup_tasks::GuestCleanupTasks;
use super::image::BOOT_SCRIPT_PATH;
use super::{
    CpuArchitecture, GuestConnection, GuestListing, GuestRequirement, GuestSpec, Provider,
    RunningGuest,
};
use crate::base::error::{Result, SuggestFix, UserError};
use crate::base::progress::ProgressReporter;
use crate::base::secret::random_hex;

pub(super) use engine::find_engine_clients;

/// The fix to suggest when a container with systemd cannot start.
const SYSTEMD_FIX: &str = "systemd needs a cgroup that the container may write: use an engine that \
                           runs as root, or a rootless one in a systemd login on cgroup v2";
/// Podman disconnects from a container when it sees its detach keys on stdin. This sequence is one
/// that no real data stream contains.
const UNLIKELY_DETACH_KEYS: &str =
    "ctrl-^,ctrl-_,ctrl-],ctrl-^,ctrl-y,ctrl-_,ctrl-^,ctrl-v,ctrl-],ctrl-_";

/// Returns a provider that uses the first of the client programs that can reach its engine.
/// `base_image` replaces the default image that guests are built on.
pub async fn open(
    client_paths: Vec<PathBuf>,
    base_image: Option<&str>,
) -> Result<Arc<dyn Provider>> {
    let engine = ContainerEngine::find(client_paths).await?;
    let image_builder = DockerImageBuilder::new(engine.clone(), base_image);
    Ok(Arc::new(DockerProvider {
        engine,
        image_builder,
        cleanup_tasks: GuestCleanupTasks::default(),
    }))
}

/// How a container is started, which depends on whether it runs systemd, and on the engine.
struct ContainerBootOptions {
    /// The additional flags of the `run` command.
    run_flags: &'static [&'static str],
    /// The shell function to run in `boot.sh`, the script that is every container's entry point.
    boot_function: &'static str,
}

impl ContainerBootOptions {
    fn new(requirement: GuestRequirement, engine_kind: ContainerEngineKind) -> Self {
        match (requirement, engine_kind) {
            (GuestRequirement::Systemd, ContainerEngineKind::Podman) => Self {
                run_flags: &["--systemd=always", "--cgroupns=private"],
                boot_function: "container_with_systemd",
            },
            // Docker mounts cgroups read-only, so the container needs the right to remount them.
            (GuestRequirement::Systemd, ContainerEngineKind::Docker) => Self {
                run_flags: &[
                    "--cgroupns=private",
                    "--tmpfs=/run",
                    "--tmpfs=/run/lock",
                    "--cap-add=SYS_ADMIN",
                    "--security-opt=apparmor=unconfined",
                ],
                boot_function: "container_with_cgroups",
            },
            _ => Self {
                run_flags: &[],
                boot_function: "container",
            },
        }
    }
}

/// The provider that runs each guest as a container of one engine.
struct DockerProvider {
    engine: ContainerEngine,
    image_builder: DockerImageBuilder,
    cleanup_tasks: GuestCleanupTasks,
}

impl DockerProvider {
    /// Returns the beginning of a `run` or `exec` command that passes its stdin on unchanged.
    fn interactive_command(&self, subcommand: &str) -> Command {
        let mut command = self.engine.command();
        command.args([subcommand, "--interactive"]);
        // Podman looks for its detach keys even without a terminal, and would swallow them.
        if self.engine.kind == ContainerEngineKind::Podman {
            // A remote Podman before version 5.8 refuses an empty list of keys.
            let keys = if self.engine.has_server {
                UNLIKELY_DETACH_KEYS
            } else {
                ""
            };
            command.arg(format!("--detach-keys={keys}"));
        }
        command
    }

    /// Returns the `run` command that starts the container of a guest.
    fn container_run_command(&self, spec: &GuestSpec, guest_id: &str, image: &str) -> Command {
        let boot_options = ContainerBootOptions::new(spec.requirement, self.engine.kind);
        let mut command = self.interactive_command("run");
        command.args([
            "--rm",
            "--pull=never",
            "--network=none",
            // With a log driver, the engine would save everything that crosses the link.
            "--log-driver=none",
            "--security-opt=no-new-privileges",
            // The tap, which records the agent's telemetry, needs this to capture packets. Docker
            // grants it anyway, but Podman does not.
            "--cap-add=NET_RAW",
            "--hostname=sandbox",
            "--user=0:0",
            "--entrypoint=/usr/bin/env",
        ]);
        command.arg(format!("--name={}", container_name(guest_id)));
        command.arg(format!("--label={RUN_LABEL}={}", spec.name));
        command.args(boot_options.run_flags);
        command.args(self.image_builder.platform_flag(spec.arch));
        command.arg(image);

        // The rest are the arguments of `env`. Its `-i` clears the proxy settings that clients copy
        // from the host into a container.
        command.args(["-i", "container=docker"]);
        command.args([BOOT_SCRIPT_PATH, boot_options.boot_function]);
        // `boot.sh` stops serving the host after this many seconds. 0 would mean no limit.
        command.arg(spec.lifetime.as_secs().max(1).to_string());
        command
    }
}

#[async_trait]
impl Provider for DockerProvider {
    fn architectures(&self) -> Vec<CpuArchitecture> {
        match self.engine.arch {
            // Desktop engines on Arm emulate amd64, which is what Beacon's Makefile builds.
            CpuArchitecture::Arm64 => vec![CpuArchitecture::Arm64, CpuArchitecture::Amd64],
            CpuArchitecture::Amd64 => vec![CpuArchitecture::Amd64],
        }
    }

    async fn check_support(&self, requirement: GuestRequirement) -> Result<()> {
        // `open` has already reached the engine, so only systemd on Podman is left to check.
        let is_podman = self.engine.kind == ContainerEngineKind::Podman;
        if requirement != GuestRequirement::Systemd || !is_podman {
            return Ok(());
        }

        let template = "{{.Host.CgroupsVersion}} rootless={{.Host.Security.Rootless}}";
        let arguments = ["info", "--format", template];
        let cgroup_setup = self
            .engine
            .run("cannot ask Podman about cgroups", arguments)
            .await?;
        if cgroup_setup == "v1 rootless=true" {
            let error = UserError::new("systemd in a rootless container needs cgroup v2");
            return Err(error.with_fix(SYSTEMD_FIX));
        }
        Ok(())
    }

    async fn start(&self, spec: &GuestSpec, progress: &ProgressReporter) -> Result<RunningGuest> {
        let image = self.image_builder.ensure_built(spec, progress).await?;
        let guest_id = format!("docker-{}", random_hex(8));
        let mut command = self.container_run_command(spec, &guest_id, &image);
        let client = DockerClientProcess::spawn(&mut command)?;

        // `machine` takes the client before the wait. If the start is cancelled, dropping `machine`
        // then removes the container.
        let mut machine = DockerMachine {
            engine: self.engine.clone(),
            cleanup_tasks: self.cleanup_tasks.clone(),
            guest_id,
            client: Mutex::default(),
        };
        let client = machine.client.get_mut().insert(client);
        let mut connection = client.connect().await;
        if connection.is_err() {
            // The image may have been removed since it was built.
            self.image_builder.build_cache.clear().await;
        }
        if spec.requirement == GuestRequirement::Systemd {
            connection = connection.suggest_fix(SYSTEMD_FIX);
        }

        Ok(RunningGuest {
            connection: connection?,
            machine: Box::new(machine),
        })
    }

    async fn finish_cleanup(&self) -> Result<()> {
        self.cleanup_tasks.wait_for_all().await
    }

    async fn list(&self) -> Result<Vec<GuestListing>> {
        let containers = prune_and_list_containers(&self.engine).await?;
        let listings = containers.into_iter().map(|container| container.listing);
        Ok(listings.collect())
    }

    async fn attach(&self, id: &str) -> Result<GuestConnection> {
        let name = find_container_name(&self.engine, id).await?;
        let mut command = self.interactive_command("exec");
        // The client must outlive this function. It exits by itself when the link closes.
        command.kill_on_drop(false);
        command.arg(name);
        command.args(["/usr/bin/env", "-i", BOOT_SCRIPT_PATH, "container_link"]);
        DockerClientProcess::spawn(&mut command)?.connect().await
    }

    async fn stop(&self, id: &str) -> Result<()> {
        let name = find_container_name(&self.engine, id).await?;
        remove_container(&self.engine, &name).await
    }
}
