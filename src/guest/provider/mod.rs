//! Providers, which start guests: the disposable Linux machines that the agent and Beacon run in.
//!
//! A provider only starts a guest and opens one byte stream, called the link, to the relay in it.
//! The relay is the script `relay.py`. It runs commands, copies files and forwards ports for the
//! host, so those operations are the same for every provider.
//!
//! Every guest has the user `agent` (uid 1001) with a home directory, the programs `sh`, `bash`,
//! `git`, `tar` and `python3`, a PID 1 that reaps orphans, and no network beyond its own loopback.
//! The one exception is a Modal guest that holds an API key: it may reach Anthropic's servers.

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
mod process;
mod relay_frame;
mod relay_link;

use std::sync::Arc;

use crate::base::app_directories::AppDirectories;
use crate::base::error::Result;
use crate::format::record::ProviderKind;

pub use command::{AGENT_HOME, AGENT_UID, GuestCommand, GuestUser};
pub use interface::{
    CpuArchitecture, GuestExecutable, GuestListing, GuestMachine, GuestRequirement, GuestSpec,
    Provider, RunningGuest,
};
pub use operations::{GuestByteStream, GuestConnection, GuestPortListener, GuestProxyListener};
pub use process::{GuestCommandOutput, GuestProcess, GuestProcessEvent};
pub use relay_link::{GUEST_PYTHON_COMMAND, RELAY_SOURCE, RelayChannelWriter};

/// Returns the provider of the given kind, set up from the user's environment. No guest is started.
///
/// `base_image` replaces the default image that Docker and Modal guests are built on.
pub async fn open_provider(
    kind: ProviderKind,
    base_image: Option<&str>,
    directories: &AppDirectories,
) -> Result<Arc<dyn Provider>> {
    if let Some(name) = base_image {
        image::validate_image_name(name)?;
    }

    match kind {
        #[cfg(target_os = "linux")]
        ProviderKind::Native => Ok(Arc::new(native::NativeProvider::new(directories))),
        #[cfg(not(target_os = "linux"))]
        ProviderKind::Native => {
            let error = crate::base::error::UserError::new("the native provider needs Linux");
            Err(error.with_fix("use --provider docker"))
        }
        ProviderKind::Docker => docker::open(docker::find_engine_clients()?, base_image).await,
        ProviderKind::Modal => {
            let read_variable = |name: &str| std::env::var(name).ok();
            let settings = modal::ModalSettings::resolve(&directories.home, read_variable)?;
            Ok(modal::open(settings, base_image))
        }
    }
}
