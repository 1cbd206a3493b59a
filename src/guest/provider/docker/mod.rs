//! The `docker` provider: Docker or Podman.
//!
//! The link is the stdin and stdout of `run --rm`, and the container ends when it closes, so even a
//! SIGKILL leaves nothing behind.

mod engine;
mod images;

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub(super) use engine::find_engine_clients;
use jiff::Timestamp;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::sync::Mutex;

use self::engine::{ContainerEngine, ContainerEngineKind, engine_error};
use self::images::DockerImageBuilder;
use super::cleanup_tasks::GuestCleanupTasks;
use super::image::{self, BOOT_SCRIPT_PATH};
use super::{
    CpuArchitecture, Guest, GuestListing, GuestMachine, GuestRequirement, GuestSpec, Provider,
    RunningSandbox,
};
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::progress::ProgressReporter;
use crate::format::record::ProviderKind;
use crate::guest::provider::interface::no_such_guest_error;

/// Its value is the run's name.
const LABEL: &str = "beacon-sandbox";
const NAME_PREFIX: &str = "beacon-sandbox-";
/// Labels cannot change, so a kept container carries its expiry in its name, after this.
const UNTIL: &str = "-until-";
/// How long a container gets to end by itself.
const GRACE: Duration = Duration::from_secs(10);
const START_LIMIT: Duration = Duration::from_secs(180);
const SYSTEMD_FIX: &str = "systemd needs a cgroup that the container may write: use an engine that runs as root, or \
                           a rootless one in a systemd login on cgroup v2";

/// Uses the first of these clients that reaches an engine.
pub async fn open(clients: Vec<PathBuf>, image: Option<&str>) -> Result<Arc<dyn Provider>> {
    let engine = ContainerEngine::find(clients).await?;
    let images = DockerImageBuilder::new(engine.clone(), image);
    Ok(Arc::new(DockerProvider {
        engine,
        images,
        cleanups: GuestCleanupTasks::default(),
    }))
}

/// The provider whose guests are containers.
struct DockerProvider {
    engine: ContainerEngine,
    images: DockerImageBuilder,
    cleanups: GuestCleanupTasks,
}

/// The engine's client, carrying a link.
struct DockerClientProcess(Child);

impl DockerClientProcess {
    fn spawn(command: &mut Command) -> Result<Self> {
        command
            .stdin(Stdio::piped())
            .spawn()
            .map(Self)
            .context("cannot start the engine's client")
    }

    async fn connect(&mut self) -> Result<Guest> {
        let pipes = self.0.stdout.take().zip(self.0.stdin.take());
        let (from, to) = pipes.ok_or_else(|| UserError::new("the engine's client has no pipes"))?;
        match tokio::time::timeout(START_LIMIT, Guest::connect(from, to)).await {
            Ok(Ok(guest)) => Ok(guest),
            _ => Err(engine_error(
                "the container did not start",
                &self.last_words().await.unwrap_or("no answer".into()),
            )),
        }
    }

    /// `None` if it is still running.
    async fn last_words(&mut self) -> Option<String> {
        let mut said = Vec::new();
        let ended = async {
            if let Some(stderr) = &mut self.0.stderr {
                let _ = stderr.read_to_end(&mut said).await;
            }
            self.0.wait().await
        };
        let status = tokio::time::timeout(Duration::from_secs(2), ended)
            .await
            .ok()?
            .ok()?;
        Some(
            format!("{} ({status})", String::from_utf8_lossy(&said).trim())
                .trim()
                .to_owned(),
        )
    }
}

const UNLIKELY_KEYS: &str = "ctrl-^,ctrl-_,ctrl-],ctrl-^,ctrl-y,ctrl-_,ctrl-^,ctrl-v,ctrl-],ctrl-_";

impl DockerProvider {
    /// The start of `run` or `exec`.
    fn interactive(&self, verb: &str) -> Command {
        let mut command = self.engine.command();
        command.args([verb, "--interactive"]);
        // Podman looks for its detach keys even without a terminal, and would eat them.
        // A remote one before 5.8 refuses to have none, so it gets keys that no stream has.
        let keys = if self.engine.has_server {
            UNLIKELY_KEYS
        } else {
            ""
        };
        command.args(
            (self.engine.kind == ContainerEngineKind::Podman)
                .then(|| format!("--detach-keys={keys}")),
        );
        command
    }

    fn run_command(&self, spec: &GuestSpec, id: &str, image: &str) -> Command {
        let (privileges, mode): (&[&str], _) = match (spec.requirement, self.engine.kind) {
            (GuestRequirement::Systemd, ContainerEngineKind::Podman) => (
                &["--systemd=always", "--cgroupns=private"],
                "container_with_systemd",
            ),
            (GuestRequirement::Systemd, ContainerEngineKind::Docker) => (
                &[
                    "--cgroupns=private",
                    "--tmpfs=/run",
                    "--tmpfs=/run/lock",
                    "--cap-add=SYS_ADMIN",
                    "--security-opt=apparmor=unconfined",
                ],
                "container_with_cgroups",
            ),
            _ => (&[], "container"),
        };
        let mut run = self.interactive("run");
        // With a log driver the engine would save all that crosses the link.
        run.args([
            "--rm",
            "--pull=never",
            "--network=none",
            "--log-driver=none",
            "--security-opt=no-new-privileges",
        ]);
        // For the tap. Docker grants it anyway, and Podman does not.
        run.args([
            "--cap-add=NET_RAW",
            "--hostname=sandbox",
            "--user=0:0",
            "--entrypoint=/usr/bin/env",
        ]);
        run.args([
            format!("--name={NAME_PREFIX}{id}"),
            format!("--label={LABEL}={}", spec.name),
        ]);
        run.args(privileges)
            .args(self.images.platform_flag(spec.arch));
        // Clients copy the host's proxy settings into a container.
        run.args([
            image,
            "-i",
            "container=docker",
            BOOT_SCRIPT_PATH,
            mode,
            &spec.lifetime.as_secs().max(1).to_string(),
        ]);
        run
    }

    /// A kept container has no client to remove it, and Podman's own clean-up gets one try, which can
    /// fail. So one that has ended is removed here, and is listed only if that fails too.
    async fn containers(&self) -> Result<Vec<ListedContainer>> {
        let label = match self.engine.kind {
            ContainerEngineKind::Docker => format!(".Label {LABEL:?}"),
            ContainerEngineKind::Podman => format!("index .Labels {LABEL:?}"),
        };
        let format = format!("--format={{{{.Names}}}}|{{{{.Status}}}}|{{{{{label}}}}}");
        let listing = ["ps", "--all", &format!("--filter=label={LABEL}"), &format];
        let mut left = Vec::new();
        for found in self
            .engine
            .run("cannot list containers", listing)
            .await?
            .lines()
            .filter_map(ListedContainer::parse)
        {
            let is_spent = found.listing.expires.is_some() && !found.is_up;
            if !is_spent || remove(&self.engine, &found.container).await.is_err() {
                left.push(found);
            }
        }
        Ok(left)
    }

    async fn container(&self, id: &str) -> Result<String> {
        let found = self
            .containers()
            .await?
            .into_iter()
            .find(|found| found.listing.id == id);
        found
            .map(|found| found.container)
            .ok_or_else(|| no_such_guest_error(id))
    }
}

/// One of our containers, as the engine lists it.
struct ListedContainer {
    container: String,
    is_up: bool,
    listing: GuestListing,
}

impl ListedContainer {
    fn parse(line: &str) -> Option<Self> {
        let (container, rest) = line.split_once('|')?;
        let (status, name) = rest.split_once('|')?;
        let rest = container.strip_prefix(NAME_PREFIX)?;
        let (id, until) = rest.split_once(UNTIL).unwrap_or((rest, ""));
        let expires = until
            .parse()
            .ok()
            .and_then(|second| Timestamp::from_second(second).ok());
        Some(Self {
            container: container.into(),
            // Older Podmans have no field with the bare state.
            is_up: ["up", "paused"]
                .iter()
                .any(|word| status.to_lowercase().starts_with(word)),
            listing: GuestListing {
                provider: ProviderKind::Docker,
                id: id.into(),
                name: name.into(),
                expires,
            },
        })
    }
}

/// Returns once it is gone. The engine may be removing it too, which makes `rm` fail or return early.
async fn remove(engine: &ContainerEngine, container: &str) -> Result<()> {
    let task = format!("cannot remove the container {container}");
    let mut removal = Ok(());
    for _ in 0..20 {
        // Podman would first wait ten seconds for a PID 1 that ignores SIGTERM.
        let _ = engine.run(&task, ["kill", container]).await;
        removal = engine
            .run(&task, ["rm", "--force", "--volumes", container])
            .await
            .map(drop);
        if engine
            .run(
                &task,
                [
                    "ps",
                    "--all",
                    "--quiet",
                    &format!("--filter=name={container}"),
                ],
            )
            .await?
            .is_empty()
        {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    removal.and(Err(
        UserError::new(task).with_fix("stop it with `beacon-sandbox sandboxes`")
    ))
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

    async fn check_support(&self, needs: GuestRequirement) -> Result<()> {
        // `open` has reached the engine.
        if (needs, self.engine.kind) != (GuestRequirement::Systemd, ContainerEngineKind::Podman) {
            return Ok(());
        }
        let question = [
            "info",
            "--format",
            "{{.Host.CgroupsVersion}} rootless={{.Host.Security.Rootless}}",
        ];
        match self
            .engine
            .run("cannot ask Podman about cgroups", question)
            .await?
            .as_str()
        {
            "v1 rootless=true" => Err(UserError::new(
                "systemd in a rootless container needs cgroup v2",
            )
            .with_fix(SYSTEMD_FIX)),
            _ => Ok(()),
        }
    }

    async fn start(&self, spec: &GuestSpec, progress: &ProgressReporter) -> Result<RunningSandbox> {
        let image = self.images.ensure_built(spec, progress).await?;
        let id = format!("docker-{}", crate::base::secret::random_hex(8));
        let client = DockerClientProcess::spawn(&mut self.run_command(spec, &id, &image))?;
        let mut container = DockerMachine {
            engine: self.engine.clone(),
            cleanups: self.cleanups.clone(),
            id,
            client: Mutex::default(),
        };
        let connected = container.client.get_mut().insert(client).connect().await;
        if connected.is_err() {
            self.images.build_cache.clear().await;
        }
        let guest = if spec.requirement == GuestRequirement::Systemd {
            connected.suggest_fix(SYSTEMD_FIX)
        } else {
            connected
        }?;
        Ok(RunningSandbox {
            guest,
            machine: Box::new(container),
        })
    }

    async fn finish_cleanup(&self) -> Result<()> {
        self.cleanups.wait_for_all().await
    }

    async fn list(&self) -> Result<Vec<GuestListing>> {
        Ok(self
            .containers()
            .await?
            .into_iter()
            .map(|found| found.listing)
            .collect())
    }

    async fn attach(&self, id: &str) -> Result<Guest> {
        let mut exec = self.interactive("exec");
        // It ends by itself when the link closes.
        exec.kill_on_drop(false).args([
            &self.container(id).await?,
            "/usr/bin/env",
            "-i",
            BOOT_SCRIPT_PATH,
            "container_link",
        ]);
        DockerClientProcess::spawn(&mut exec)?.connect().await
    }

    async fn stop(&self, id: &str) -> Result<()> {
        remove(&self.engine, &self.container(id).await?).await
    }
}

/// One guest.
struct DockerMachine {
    engine: ContainerEngine,
    cleanups: GuestCleanupTasks,
    id: String,
    /// `None` once the container is kept or on its way out.
    client: Mutex<Option<DockerClientProcess>>,
}

impl DockerMachine {
    fn name(&self) -> String {
        format!("{NAME_PREFIX}{}", self.id)
    }

    /// The link must be closed, or about to be.
    fn end(&mut self) -> Option<impl Future<Output = Result<()>> + use<>> {
        let (DockerClientProcess(mut client), engine, name) = (
            self.client.get_mut().take()?,
            self.engine.clone(),
            self.name(),
        );
        Some(self.cleanups.start(async move {
            // A client that ends well has seen the container removed.
            if tokio::time::timeout(GRACE, client.wait())
                .await
                .is_ok_and(|ended| ended.is_ok_and(|it| it.success()))
            {
                return Ok(());
            }
            let _ = client.kill().await;
            remove(&engine, &name).await
        }))
    }
}

impl Drop for DockerMachine {
    fn drop(&mut self) {
        drop(self.end());
    }
}

#[async_trait]
impl GuestMachine for DockerMachine {
    fn id(&self) -> &str {
        &self.id
    }

    async fn exit_reason(&self) -> Option<String> {
        let said = self.client.lock().await.as_mut()?.last_words().await?;
        Some(match self.engine.probe().await {
            Ok(_) => format!(
                "the container ended: {}",
                crate::base::text::excerpt(&said, 300)
            ),
            Err(problem) => problem.what,
        })
    }

    async fn keep_until(mut self: Box<Self>, guest: &Guest, until: Timestamp) -> Result<()> {
        image::keep_guest_until(guest, until).await?;
        let name = self.name();
        let renamed = format!("{name}{UNTIL}{}", until.as_second());
        self.engine
            .run("cannot keep the container", ["rename", &name, &renamed])
            .await?;
        // Killing the client closes the link and leaves the container.
        self.client.get_mut().take();
        Ok(())
    }

    async fn destroy(mut self: Box<Self>) -> Result<()> {
        match self.end() {
            Some(ending) => ending.await,
            None => Ok(()),
        }
    }
}
