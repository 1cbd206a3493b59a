//! What `doctor --fix` may do. None of it signs in, makes a key or needs sudo.

use super::environment::Environment;
use crate::base::problem::Result;
use crate::base::progress::Progress;
use crate::beacon::checkout::Checkout;
use crate::beacon::freshness::{self, CheckoutBinary};
use crate::beacon::rebuild::download_collector;
use crate::beacon::release::Release;
use crate::guest::package::Program;
use crate::guest::provider::Arch;

/// A fix that we can make ourselves.
#[derive(Clone, Debug, PartialEq)]
pub enum Repair {
    DownloadAgent(Vec<Program>),
    DownloadRelease(Release, Arch),
    /// Into a checkout that has none.
    DownloadCollector(Checkout, Arch),
    Build(CheckoutBinary),
    BuildImage,
}

impl std::fmt::Display for Repair {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::DownloadAgent(programs) => {
                let title = programs
                    .first()
                    .map_or("the agent", |program| program.agent.get().title());
                write!(f, "download {title} from your npm registry")
            }
            Self::DownloadRelease(release, _) => write!(f, "download Beacon {release} from GitHub"),
            Self::DownloadCollector(..) => {
                f.write_str("download the latest release's collector from GitHub")
            }
            Self::Build(binary) => binary.recipe.iter().try_for_each(|recipe| recipe.fmt(f)),
            Self::BuildImage => f.write_str("build the guest's image"),
        }
    }
}

impl Repair {
    /// Dropping the future stops it, and leaves nothing half made.
    pub async fn apply(&self, environment: &Environment, progress: &Progress) -> Result<()> {
        let places = &environment.places;
        match self {
            Self::DownloadAgent(programs) => {
                for program in programs {
                    program.obtain(places, progress).await?;
                }
                Ok(())
            }
            Self::DownloadRelease(release, arch) => {
                release.obtain(*arch, places, progress).await.map(drop)
            }
            Self::DownloadCollector(checkout, arch) => {
                download_collector(checkout, *arch, places, progress).await
            }
            Self::Build(binary) => freshness::build(binary, progress).await,
            Self::BuildImage => {
                environment
                    .choices
                    .chosen_provider(places)
                    .await?
                    .empty_guest(progress)
                    .await?
                    .destroy()
                    .await
            }
        }
    }
}
