//! Disposable Linux guests. A provider only starts a machine and opens one byte stream to
//! `relay.py` in it; commands, files and ports all go through that, the same for every provider.
//!
//! Every guest has the user `agent` (uid 1001) with a home, `sh`, `bash`, `git`, `tar` and
//! `python3`, a PID 1 that reaps orphans, and no network beyond its own loopback.

mod cleanup_tasks;
mod command;
pub mod conformance;
pub mod docker;
mod image;
mod interface;
pub mod modal;
#[cfg(target_os = "linux")]
pub mod native;
mod operations;
mod relay_link;

use std::sync::Arc;

pub use command::{
    AGENT_HOME, AGENT_UID, GuestCommand, GuestCommandOutput, GuestProcess, GuestProcessEvent,
    GuestUser,
};
pub use operations::{Guest, GuestByteStream, GuestPortListener, GuestProxyListener};
pub use relay_link::{RELAY_COMMAND, RELAY_SOURCE, RelayChannelWriter};

use crate::base::app_directories::AppDirectories;
use crate::base::error::Result;
use crate::format::record::ProviderKind;
pub use interface::{
    CpuArchitecture, GuestExecutable, GuestListing, GuestMachine, GuestRequirement, GuestSpec,
    Provider, RunningSandbox,
};

/// Finds the provider and its settings, and starts nothing. `image` replaces the base image.
pub async fn open_provider(
    kind: ProviderKind,
    image: Option<&str>,
    places: &AppDirectories,
) -> Result<Arc<dyn Provider>> {
    image.map(image::validate_image_name).transpose()?;
    Ok(match kind {
        #[cfg(target_os = "linux")]
        ProviderKind::Native => Arc::new(native::NativeProvider::new(places)),
        #[cfg(not(target_os = "linux"))]
        ProviderKind::Native => {
            return Err(
                Problem::new("the native provider needs Linux").fix("use --provider docker")
            );
        }
        ProviderKind::Docker => docker::open(docker::find_engine_clients()?, image).await?,
        ProviderKind::Modal => modal::open(
            modal::ModalSettings::resolve(&places.home, |name| std::env::var(name).ok())?,
            image,
        ),
    })
}
