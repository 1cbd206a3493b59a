//! What `doctor --fix` may do. None of it signs in, makes a key or needs sudo.

use crate::base::error::Result;
use crate::base::progress::ProgressReporter;
use crate::beacon::checkout::BeaconCheckout;
use crate::beacon::freshness::{self, CheckoutBinary};
use crate::beacon::recipe::download_collector;
use crate::beacon::release::BeaconRelease;
use crate::engine::settings::environment::RunEnvironment;
use crate::guest::package::AgentProgram;
use crate::guest::provider::CpuArchitecture;

/// A fix that we can make ourselves.
#[derive(Clone, Debug, PartialEq)]
pub enum AutomaticRepair {
    DownloadAgent(Vec<AgentProgram>),
    DownloadRelease(BeaconRelease, CpuArchitecture),
    /// Into a checkout that has none.
    DownloadCollector(BeaconCheckout, CpuArchitecture),
    BuildBinary(CheckoutBinary),
    BuildImage,
}

impl std::fmt::Display for AutomaticRepair {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::DownloadAgent(programs) => {
                let title = programs.first().map_or("the agent", |program| {
                    program.agent.adapter().display_name()
                });
                write!(f, "download {title} from your npm registry")
            }
            Self::DownloadRelease(release, _) => write!(f, "download Beacon {release} from GitHub"),
            Self::DownloadCollector(..) => {
                f.write_str("download the latest release's collector from GitHub")
            }
            Self::BuildBinary(binary) => binary.recipe.iter().try_for_each(|recipe| recipe.fmt(f)),
            Self::BuildImage => f.write_str("build the guest's image"),
        }
    }
}

impl AutomaticRepair {
    /// Dropping the future stops it, and leaves nothing half made.
    pub async fn apply(
        &self,
        environment: &RunEnvironment,
        progress: &ProgressReporter,
    ) -> Result<()> {
        let places = &environment.directories;
        match self {
            Self::DownloadAgent(programs) => {
                for program in programs {
                    program.find_or_download(places, progress).await?;
                }
                Ok(())
            }
            Self::DownloadRelease(release, arch) => {
                release.fetch(*arch, places, progress).await.map(drop)
            }
            Self::DownloadCollector(checkout, arch) => {
                download_collector(checkout, *arch, places, progress).await
            }
            Self::BuildBinary(binary) => freshness::build(binary, progress).await,
            Self::BuildImage => {
                environment
                    .choices
                    .open_provider(places)
                    .await?
                    .start_empty_guest(progress)
                    .await?
                    .destroy()
                    .await
            }
        }
    }
}
