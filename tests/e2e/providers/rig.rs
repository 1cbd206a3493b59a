//! A provider to test, and the means to reach it. Only engines that a variable names are used.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use beacon_sandbox::internals::provider::conformance::ProviderUnderTest;
use beacon_sandbox::internals::provider::modal::{self, ModalSettings};
use beacon_sandbox::internals::provider::{
    self, GuestRequirement, GuestSpec, Provider, ProviderKind, docker,
};
use beacon_sandbox::internals::{AppDirectories, ProgressReporter, UserError};

use tokio::process::Command;

use super::stand_in::StandIn;
use crate::support::{Home, Skip};

pub enum Stop {
    Skipped(String),
    Failed(String),
}

pub type Outcome<T = ()> = Result<T, Stop>;

impl From<UserError> for Stop {
    fn from(problem: UserError) -> Self {
        Self::Failed(problem.to_string())
    }
}

impl From<Skip> for Stop {
    fn from(Skip(why): Skip) -> Self {
        Self::Skipped(why)
    }
}

impl From<std::io::Error> for Stop {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

pub fn prerequisite(variable: &str) -> Outcome<String> {
    std::env::var(variable).map_err(|_| Stop::Skipped(format!("{variable} is not set")))
}

/// Runs a copy of the program from `folder`, since that user may not reach the build's.
pub fn as_ordinary_user(program: &Path, settings: &[String], folder: &Path) -> Outcome<Command> {
    let mut command = Command::new(prerequisite("BEACON_SANDBOX_TEST_AS_USER")?);
    let copy = folder.join(uuid::Uuid::new_v4().to_string());
    // By another process: a file that we had open for writing could be busy in one that we fork.
    assert!(
        std::process::Command::new("cp")
            .arg(program)
            .arg(&copy)
            .status()?
            .success()
    );
    std::fs::set_permissions(folder, std::fs::Permissions::from_mode(0o1777))?;
    command.args(settings).arg(copy);
    Ok(command)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Target {
    Native,
    Docker,
    Podman,
    Modal,
}

pub const TARGETS: [Target; 4] = [
    Target::Native,
    Target::Docker,
    Target::Podman,
    Target::Modal,
];

impl Target {
    pub fn kind(self) -> ProviderKind {
        match self {
            Self::Native => ProviderKind::Native,
            Self::Docker | Self::Podman => ProviderKind::Docker,
            Self::Modal => ProviderKind::Modal,
        }
    }

    /// The engine's client, and the base image in that engine.
    pub fn engine(self) -> Outcome<(PathBuf, String)> {
        let client = prerequisite(&format!(
            "BEACON_SANDBOX_TEST_{}",
            self.to_string().to_uppercase()
        ))?;
        Ok((client.into(), prerequisite("BEACON_SANDBOX_TEST_IMAGE")?))
    }
}

pub struct Rig {
    pub target: Target,
    pub provider: Arc<dyn Provider>,
    pub subject: ProviderUnderTest,
    pub stand_in: Option<Arc<StandIn>>,
    pub folder: tempfile::TempDir,
    home: Home,
}

/// A new client of the stand-in, with some variables replaced.
pub fn modal_client(
    stand_in: &StandIn,
    image: Option<&str>,
    changes: &[(&str, &str)],
) -> Outcome<Arc<dyn Provider>> {
    let changes = changes
        .iter()
        .map(|(name, value)| (*name, (*value).to_owned()));
    let variables: std::collections::HashMap<_, _> =
        stand_in.variables().into_iter().chain(changes).collect();
    let settings =
        ModalSettings::resolve("/nonexistent".as_ref(), |name| variables.get(name).cloned())?;
    Ok(modal::open(
        ModalSettings {
            connect_timeout: Duration::from_secs(1),
            ..settings
        },
        image,
    ))
}

impl Rig {
    pub async fn open(target: Target) -> Outcome<Self> {
        Self::with_latency(target, Duration::ZERO).await
    }

    /// With a plain guest's description.
    pub async fn with_spec(target: Target) -> Outcome<(Self, GuestSpec)> {
        let rig = Self::open(target).await?;
        rig.require(GuestRequirement::Agent).await?;
        let spec = rig.subject.new_guest_spec(GuestRequirement::Agent);
        Ok((rig, spec))
    }

    pub async fn with_latency(target: Target, latency: Duration) -> Outcome<Self> {
        let folder = tempfile::tempdir()?;
        let mut stand_in = None;
        let provider = match target {
            Target::Native => {
                let places = AppDirectories {
                    data: folder.path().join("beacon-sandbox"),
                    ..AppDirectories::discover()?
                };
                provider::open_provider(ProviderKind::Native, None, &places)
                    .await
                    .map_err(|problem| Stop::Skipped(problem.what))?
            }
            Target::Docker | Target::Podman => {
                let (client, image) = target.engine()?;
                docker::open(vec![client], Some(&image)).await?
            }
            Target::Modal => modal_client(
                stand_in.insert(StandIn::start(latency).await.map_err(Stop::Skipped)?),
                None,
                &[],
            )?,
        };
        let subject = ProviderUnderTest::new(provider.clone(), ProgressReporter::silent())?;
        Ok(Self {
            target,
            provider,
            subject,
            stand_in,
            folder,
            home: Home::new(),
        })
    }

    /// Skips where this machine cannot give a native guest that, which the stand-in needs too.
    pub async fn require(&self, needs: GuestRequirement) -> Outcome {
        let provider = self
            .stand_in
            .as_ref()
            .map_or(&self.provider, |stand_in| &stand_in.native);
        provider
            .check_support(needs)
            .await
            .map_err(|problem| Stop::Skipped(problem.what))
    }

    pub async fn is_gone(&self, spec: &GuestSpec) -> Outcome<bool> {
        Ok(self
            .provider
            .list()
            .await?
            .iter()
            .all(|guest| guest.name != spec.name))
    }

    /// The binary, with a home of its own and this provider.
    pub fn command(&self, subcommand: &str) -> Outcome<Command> {
        Home::ready()?;
        let mut command = Command::from(self.home.command(&[
            subcommand,
            "--provider",
            &self.target.kind().to_string(),
        ]));
        command
            .env("XDG_DATA_HOME", self.folder.path())
            .kill_on_drop(true);
        match self.target {
            Target::Native => &mut command,
            Target::Modal => command.envs(self.stand_in().variables()),
            Target::Docker | Target::Podman => {
                let (client, image) = self.target.engine()?;
                command
                    .env("BEACON_SANDBOX_ENGINE", client)
                    .args(["--image", &image])
            }
        };
        Ok(command)
    }

    pub fn run(&self, beacon: &str) -> Outcome<Command> {
        let mut command = self.command("run")?;
        command.args(["--model", "scripted", "--beacon", beacon]);
        Ok(command)
    }

    pub fn stand_in(&self) -> &Arc<StandIn> {
        self.stand_in.as_ref().expect("a rig for Modal")
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if let Some(stand_in) = &self.stand_in {
            stand_in.stop_listening();
        }
    }
}
