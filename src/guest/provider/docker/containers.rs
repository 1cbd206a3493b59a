//! Names, lists and removes the containers that serve as guests.
//!
//! A *kept* container is one that stays running after its run, so that the user can look around in
//! it. The *engine* is Docker or Podman.

use std::time::Duration;

use jiff::Timestamp;

use super::engine::{ContainerEngine, ContainerEngineKind};
use crate::base::error::{Result, UserError};
use crate::format::record::ProviderKind;
use crate::guest::provider::GuestListing;
use crate::guest::provider::interface::no_such_guest_error;

/// The key of the label that marks a container as ours. The label's value is the name of the run.
pub const RUN_LABEL: &str = "beacon-sandbox";
const NAME_PREFIX: &str = "beacon-sandbox-";
/// The text between the guest's id and its expiry time in the name of a kept container.
const EXPIRY_SEPARATOR: &str = "-until-";
const REMOVAL_ATTEMPTS: u32 = 20;
const REMOVAL_RETRY_DELAY: Duration = Duration::from_millis(100);

/// Returns the name that a guest's container is started with.
pub fn container_name(guest_id: &str) -> String {
    format!("{NAME_PREFIX}{guest_id}")
}

/// Returns the name that a guest's container gets when it is kept after its run. The expiry time
/// goes in the name because a container's labels cannot be changed.
pub fn kept_container_name(guest_id: &str, expires: Timestamp) -> String {
    let name = container_name(guest_id);
    format!("{name}{EXPIRY_SEPARATOR}{}", expires.as_second())
}

/// One of our containers, as the engine's `ps` command reports it.
pub struct ListedContainer {
    /// The engine's name for the container.
    name: String,
    /// Whether the container is running or paused.
    is_up: bool,
    pub listing: GuestListing,
}

impl ListedContainer {
    /// Parses a line of the form `container name|status|run name`. Returns `None` if the line has
    /// another form, or the container is not named as ours are.
    fn parse(line: &str) -> Option<Self> {
        let (name, other_fields) = line.split_once('|')?;
        let (status, run_name) = other_fields.split_once('|')?;

        let id_and_expiry = name.strip_prefix(NAME_PREFIX)?;
        let (guest_id, expiry_text) = id_and_expiry
            .split_once(EXPIRY_SEPARATOR)
            .unwrap_or((id_and_expiry, ""));
        let expiry_seconds = expiry_text.parse().ok();
        let expires = expiry_seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());

        // The status text is used because older versions of Podman have no field for the state.
        let status = status.to_lowercase();
        Some(Self {
            name: name.into(),
            is_up: status.starts_with("up") || status.starts_with("paused"),
            listing: GuestListing {
                provider: ProviderKind::Docker,
                id: guest_id.into(),
                name: run_name.into(),
                expires,
            },
        })
    }
}

/// Lists our containers, after removing the kept ones that have exited.
///
/// The `run --rm` process that would remove a kept container is gone. Podman's own clean-up gets
/// one try, which can fail. Such a container is listed only if it cannot be removed here either.
pub async fn prune_and_list_containers(engine: &ContainerEngine) -> Result<Vec<ListedContainer>> {
    let run_name_field = match engine.kind {
        ContainerEngineKind::Docker => format!(".Label {RUN_LABEL:?}"),
        ContainerEngineKind::Podman => format!("index .Labels {RUN_LABEL:?}"),
    };
    let format_flag = ["--format={{.Names}}|{{.Status}}|{{", &run_name_field, "}}"].concat();
    let filter_flag = format!("--filter=label={RUN_LABEL}");
    let arguments = ["ps", "--all", &filter_flag, &format_flag];
    let output = engine.run("cannot list containers", arguments).await?;

    let mut remaining = Vec::new();
    for container in output.lines().filter_map(ListedContainer::parse) {
        // `expires` is read from the container's name, and only a kept container's name has it.
        let was_kept = container.listing.expires.is_some();
        if was_kept && !container.is_up && remove_container(engine, &container.name).await.is_ok() {
            continue;
        }
        remaining.push(container);
    }
    Ok(remaining)
}

/// Returns the current name of a guest's container, or an error if there is no such guest.
pub async fn find_container_name(engine: &ContainerEngine, guest_id: &str) -> Result<String> {
    for container in prune_and_list_containers(engine).await? {
        if container.listing.id == guest_id {
            return Ok(container.name);
        }
    }
    Err(no_such_guest_error(guest_id))
}

/// Kills and removes a container, and returns once the engine no longer lists it.
///
/// The result of `rm` alone is not trusted: the engine may be removing the container too, which
/// makes `rm` fail or return early.
pub async fn remove_container(engine: &ContainerEngine, name: &str) -> Result<()> {
    let error_context = format!("cannot remove the container {name}");
    let filter_flag = format!("--filter=name={name}");
    let mut last_rm_error = None;
    for _ in 0..REMOVAL_ATTEMPTS {
        // With `rm` alone, Podman would wait ten seconds for a PID 1 that ignores SIGTERM.
        let _ = engine.run(&error_context, ["kill", name]).await;
        let rm_arguments = ["rm", "--force", "--volumes", name];
        last_rm_error = engine.run(&error_context, rm_arguments).await.err();

        let ps_arguments = ["ps", "--all", "--quiet", &filter_flag];
        if engine.run(&error_context, ps_arguments).await?.is_empty() {
            return Ok(());
        }
        tokio::time::sleep(REMOVAL_RETRY_DELAY).await;
    }
    Err(last_rm_error.unwrap_or_else(|| {
        UserError::new(error_context).with_fix("stop it with `beacon-sandbox sandboxes`")
    }))
}
