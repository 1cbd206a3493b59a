//! Disposable Linux guests. A provider only starts a machine and opens one byte stream to
//! `relay.py` in it; commands, files and ports all go through that, the same for every provider.
//!
//! Every guest has the user `agent` (uid 1001) with a home, `sh`, `bash`, `git`, `tar` and
//! `python3`, a PID 1 that reaps orphans, and no network beyond its own loopback.

mod cleanups;
mod command;
pub mod conformance;
pub mod docker;
mod guest;
mod image;
mod link;
pub mod modal;
#[cfg(target_os = "linux")]
pub mod native;
mod provider;

use std::sync::Arc;

pub use command::{AGENT_HOME, AGENT_UID, Command, Output, Piece, Process, User};
pub use guest::{Feed, Guest, Listener, Proxy};
pub use link::{Input, RELAY_COMMAND, RELAY_SOURCE};

use crate::base::places::Places;
use crate::base::problem::Result;
pub use provider::{
    Arch, GuestSpec, Listing, Machine, Needs, Provider, ProviderKind, Sandbox, Tool,
};

/// Finds the provider and its settings, and starts nothing. `image` replaces the base image.
pub async fn open(
    kind: ProviderKind,
    image: Option<&str>,
    places: &Places,
) -> Result<Arc<dyn Provider>> {
    image.map(image::check_name).transpose()?;
    Ok(match kind {
        #[cfg(target_os = "linux")]
        ProviderKind::Native => Arc::new(native::Native::new(places)),
        #[cfg(not(target_os = "linux"))]
        ProviderKind::Native => {
            return Err(
                Problem::new("the native provider needs Linux").fix("use --provider docker")
            );
        }
        ProviderKind::Docker => docker::open(docker::clients()?, image).await?,
        ProviderKind::Modal => modal::open(
            modal::Settings::resolve(&places.home, |name| std::env::var(name).ok())?,
            image,
        ),
    })
}
