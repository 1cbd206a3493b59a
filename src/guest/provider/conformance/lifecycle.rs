//! Conformance checks of starting, keeping and stopping guests. Each public function is one check,
//! and returns an error if the provider fails it.
//!
//! A *kept* guest is one that stays running after the host has disconnected from it. To *enter* it
//! is to connect to it again, with `Provider::attach`.

use std::time::Duration;

use jiff::Timestamp;

use super::harness::{
    GUEST_LIFETIME, ProviderUnderTest, ensure, ensure_equal, run_shell, with_check_timeout,
};
use super::system::wait_for_systemd;
use crate::base::error::Result;
use crate::guest::provider::GuestUser::{Agent, Root};
use crate::guest::provider::{
    GuestCommand, GuestConnection, GuestListing, GuestRequirement, GuestSpec,
};

/// Lists the provider's running guests that were started from `spec`.
async fn list_guests(harness: &ProviderUnderTest, spec: &GuestSpec) -> Result<Vec<GuestListing>> {
    let mut listings = harness.provider.list().await?;
    listings.retain(|listing| listing.name == spec.name);
    Ok(listings)
}

/// Waits for the provider's clean-up, and fails if a guest started from `spec` is still listed.
async fn ensure_no_guest_left(harness: &ProviderUnderTest, spec: &GuestSpec) -> Result<()> {
    harness.provider.finish_cleanup().await?;
    ensure_equal("guests left", list_guests(harness, spec).await?.len(), 0)
}

/// Checks that two guests which run at the same time see none of each other's files or ports.
pub async fn guests_share_nothing(harness: &ProviderUnderTest) -> Result<()> {
    const PORT: u16 = 18080;
    let spec = harness.new_guest_spec(GuestRequirement::Agent);
    let (first, second) = tokio::try_join!(harness.start_guest(&spec), harness.start_guest(&spec))?;

    with_check_timeout(async {
        let path = "/home/agent/mine";
        first
            .connection
            .write_file(path, b"x", 0o644, Agent)
            .await?;
        let file_in_second = second.connection.read_file(path, 1).await?;
        ensure_equal("the other's file", file_in_second, None)?;

        let _listener = first.connection.listen(PORT).await?;
        let is_refused = second.connection.connect_to_port(PORT).await.is_err();
        ensure(is_refused, "the other's port is unreachable")
    })
    .await?;

    tokio::try_join!(first.destroy(), second.destroy())?;
    ensure_no_guest_left(harness, &spec).await
}

/// Checks that operations fail, instead of returning an empty result, once the guest's relay has
/// died. The relay is the process in the guest that serves the host's requests.
pub async fn a_lost_guest_is_an_error(harness: &ProviderUnderTest) -> Result<()> {
    let spec = harness.new_guest_spec(GuestRequirement::Agent);
    let sandbox = harness.start_guest(&spec).await?;

    with_check_timeout(async {
        let guest = &sandbox.connection;
        // The relay is every command's parent, and runs as root if the guest has one.
        let has_root = run_shell(guest, Root, ":").await.is_ok();
        let relay_user = if has_root { Root } else { Agent };
        let kill_relay = GuestCommand::shell(relay_user, "kill -9 $PPID; sleep 1000");
        let has_failed = guest.run(&kill_relay).await.is_err();
        ensure(has_failed, "a command in a lost guest has no result")?;

        let has_failed = guest.read_file("/etc/passwd", 1).await.is_err();
        ensure(has_failed, "a lost guest's files do not read as missing")
    })
    .await?;

    sandbox.destroy().await?;
    ensure_no_guest_left(harness, &spec).await
}

/// Checks that no guest is left behind when a start is cancelled, at whatever stage.
pub async fn an_abandoned_start_leaves_nothing(harness: &ProviderUnderTest) -> Result<()> {
    let spec = harness.new_guest_spec(GuestRequirement::Agent);

    // Cancel later and later, until a start completes. That guest is dropped without `destroy`.
    let mut cancel_after = Duration::from_millis(1);
    loop {
        match tokio::time::timeout(cancel_after, harness.start_guest(&spec)).await {
            Ok(Ok(_started)) => break,
            Ok(Err(error)) => return Err(error),
            Err(_cancelled) => cancel_after *= 3,
        }
    }
    ensure_no_guest_left(harness, &spec).await
}

/// Checks that a kept guest is listed, that it still has the sample script `small-tool` when it is
/// entered again, and that it can be stopped.
pub async fn a_kept_guest_is_listed_entered_and_stopped(harness: &ProviderUnderTest) -> Result<()> {
    check_kept_guest(harness, GuestRequirement::Agent, async |guest| {
        let output = run_shell(guest, Agent, "small-tool").await?;
        ensure_equal("a tool", output, "small")
    })
    .await
}

/// Checks that systemd can be reached in a kept guest when the guest is entered again.
pub async fn a_kept_systemd_guest_is_entered(harness: &ProviderUnderTest) -> Result<()> {
    check_kept_guest(harness, GuestRequirement::Systemd, wait_for_systemd).await
}

/// Starts a guest with a daemon in it, keeps it, attaches to it twice, and stops it. `check_inside`
/// runs on each of the new connections.
async fn check_kept_guest(
    harness: &ProviderUnderTest,
    requirement: GuestRequirement,
    check_inside: impl AsyncFn(&GuestConnection) -> Result<()>,
) -> Result<()> {
    let provider = &harness.provider;
    let spec = harness.new_guest_spec(requirement);
    let sandbox = harness.start_guest(&spec).await?;
    let guest_id = sandbox.machine.id().to_owned();
    let start_daemon = "setsid sleep 1000 > /dev/null 2>&1 & echo $!";
    let daemon_pid = run_shell(&sandbox.connection, Agent, start_daemon).await?;
    // The time must fall within the guest's lifetime, which a Modal guest cannot outlive.
    let expires = Timestamp::now() + GUEST_LIFETIME / 2;
    sandbox.keep_until(expires).await?;

    let check_result = with_check_timeout(async {
        provider.finish_cleanup().await?;
        let listings = list_guests(harness, &spec).await?;
        ensure_only_listing(&listings, &guest_id, expires)?;

        // The second round shows that closing the first connection did not end the guest.
        for _ in 0..2 {
            let guest = provider.attach(&guest_id).await?;
            let print_name = format!("cat /proc/{daemon_pid}/comm");
            let daemon_name = run_shell(&guest, Agent, &print_name).await?;
            ensure_equal("the daemon", daemon_name, "sleep")?;
            check_inside(&guest).await?;
        }
        Ok(())
    })
    .await;
    // Stop the guest even if the check has failed.
    let stop_result = provider.stop(&guest_id).await;
    check_result.and(stop_result)?;

    let has_attach_failed = provider.attach(&guest_id).await.is_err();
    ensure(has_attach_failed, "a stopped guest cannot be entered")?;
    let has_second_stop_failed = provider.stop(&guest_id).await.is_err();
    ensure(has_second_stop_failed, "a stopped guest is unknown")?;
    ensure_no_guest_left(harness, &spec).await
}

/// Fails unless `listings` is exactly one guest, with this id and, to the second, this expiry time.
fn ensure_only_listing(listings: &[GuestListing], id: &str, expires: Timestamp) -> Result<()> {
    let listed_ids: Vec<&str> = listings.iter().map(|listing| listing.id.as_str()).collect();
    ensure_equal("the listed ids", listed_ids, [id])?;

    let listed_expiry = listings.first().and_then(|listing| listing.expires);
    ensure_equal(
        "its expiry",
        listed_expiry.map(Timestamp::as_second),
        Some(expires.as_second()),
    )
}
