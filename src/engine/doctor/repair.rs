//! The repairs that `doctor --fix` can carry out by itself. None of them signs in, creates a key or
//! needs sudo.

use std::fmt;

use crate::base::error::Result;
use crate::base::progress::ProgressReporter;
use crate::beacon::checkout::BeaconCheckout;
use crate::beacon::collector_setup::download_collector;
use crate::beacon::freshness::{self, CheckoutBinary};
use crate::beacon::release::BeaconRelease;
use crate::engine::settings::environment::RunEnvironment;
use crate::guest::package::AgentProgram;
use crate::guest::provider::CpuArchitecture;

/// A fix that we can make without the user's help. It is displayed as a description of what it will
/// do, or as the command that it will run.
#[derive(Clone, Debug, PartialEq)]
pub enum AutomaticRepair {
    /// Downloads these versions of agents into the cache.
    DownloadAgent(Vec<AgentProgram>),
    /// Downloads a release of Beacon into the cache.
    DownloadRelease(BeaconRelease, CpuArchitecture),
    /// Downloads the latest release's collector into a checkout that has none.
    DownloadCollector(BeaconCheckout, CpuArchitecture),
    /// Builds one of a checkout's binaries in place.
    BuildBinary(CheckoutBinary),
    /// Builds the container image that guests start from.
    BuildImage,
}

impl fmt::Display for AutomaticRepair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DownloadAgent(programs) => {
                let agent_name = match programs.first() {
                    Some(program) => program.agent.adapter().display_name(),
                    None => "the agent",
                };
                write!(f, "download {agent_name} from your npm registry")
            }
            Self::DownloadRelease(release, _) => write!(f, "download Beacon {release} from GitHub"),
            Self::DownloadCollector(..) => {
                f.write_str("download the latest release's collector from GitHub")
            }
            Self::BuildBinary(binary) => match &binary.recipe {
                Some(recipe) => recipe.fmt(f),
                None => Ok(()),
            },
            Self::BuildImage => f.write_str("build the guest's image"),
        }
    }
}

impl AutomaticRepair {
    /// Carries out the repair. Dropping the future cancels it, and leaves nothing half finished.
    pub async fn apply(
        &self,
        environment: &RunEnvironment,
        progress: &ProgressReporter,
    ) -> Result<()> {
        let directories = &environment.directories;
        match self {
            Self::DownloadAgent(programs) => {
                for program in programs {
                    program.find_or_download(directories, progress).await?;
                }
            }
            Self::DownloadRelease(release, arch) => {
                release.fetch(*arch, directories, progress).await?;
            }
            Self::DownloadCollector(checkout, arch) => {
                download_collector(checkout, *arch, directories, progress).await?;
            }
            Self::BuildBinary(binary) => freshness::build(binary, progress).await?,
            Self::BuildImage => {
                // The provider builds the image when it first starts a guest.
                let chosen = environment.choices.open_provider(directories).await?;
                let sandbox = chosen.start_empty_guest(progress).await?;
                sandbox.destroy().await?;
            }
        }
        Ok(())
    }
}
