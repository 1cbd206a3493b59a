//! Starting, keeping and ending guests.

use std::time::Duration;

use jiff::Timestamp;

use super::harness::{
    GUEST_LIFETIME, ProviderUnderTest, ensure, ensure_equal, run_shell, with_check_timeout,
};
use super::system;
use crate::base::error::Result;
use crate::guest::provider::GuestUser::{Agent, Root};
use crate::guest::provider::{Guest, GuestCommand, GuestListing, GuestRequirement, GuestSpec};

async fn listed(subject: &ProviderUnderTest, spec: &GuestSpec) -> Result<Vec<GuestListing>> {
    Ok(subject
        .provider
        .list()
        .await?
        .into_iter()
        .filter(|listing| listing.name == spec.name)
        .collect())
}

async fn ensure_gone(subject: &ProviderUnderTest, spec: &GuestSpec) -> Result<()> {
    subject.provider.finish_cleanup().await?;
    ensure_equal("guests left", listed(subject, spec).await?.len(), 0)
}

pub async fn guests_share_nothing(subject: &ProviderUnderTest) -> Result<()> {
    let spec = subject.new_guest_spec(GuestRequirement::Agent);
    let (one, other) = tokio::try_join!(subject.start_guest(&spec), subject.start_guest(&spec))?;
    with_check_timeout("the check", async {
        one.guest
            .write_file("/home/agent/mine", b"x", 0o644, Agent)
            .await?;
        ensure_equal(
            "the other's file",
            other.guest.read_file("/home/agent/mine", 1).await?,
            None,
        )?;
        let _listener = one.guest.listen(18080).await?;
        ensure(
            other.guest.connect_to_port(18080).await.is_err(),
            "the other's port is unreachable",
        )
    })
    .await?;
    tokio::try_join!(one.destroy(), other.destroy())?;
    ensure_gone(subject, &spec).await
}

pub async fn a_lost_guest_is_an_error(subject: &ProviderUnderTest) -> Result<()> {
    let spec = subject.new_guest_spec(GuestRequirement::Agent);
    let sandbox = subject.start_guest(&spec).await?;
    with_check_timeout("the check", async {
        // A command's parent is the relay.
        let user = if run_shell(&sandbox.guest, Root, ":").await.is_ok() {
            Root
        } else {
            Agent
        };
        let lost = sandbox
            .guest
            .run(&GuestCommand::shell(user, "kill -9 $PPID; sleep 1000"))
            .await;
        ensure(lost.is_err(), "a command in a lost guest has no result")?;
        ensure(
            sandbox.guest.read_file("/etc/passwd", 1).await.is_err(),
            "a lost guest's files do not read as missing",
        )
    })
    .await?;
    sandbox.destroy().await?;
    ensure_gone(subject, &spec).await
}

pub async fn an_abandoned_start_leaves_nothing(subject: &ProviderUnderTest) -> Result<()> {
    let spec = GuestSpec {
        can_be_kept: true,
        ..subject.new_guest_spec(GuestRequirement::Agent)
    };
    // Ever later, until one is abandoned after it has started.
    let mut wait = Duration::from_millis(1);
    while tokio::time::timeout(wait, subject.start_guest(&spec))
        .await
        .ok()
        .transpose()?
        .is_none()
    {
        wait *= 3;
    }
    ensure_gone(subject, &spec).await
}

async fn keep_and_enter(
    subject: &ProviderUnderTest,
    needs: GuestRequirement,
    look: impl AsyncFn(&Guest) -> Result<()>,
) -> Result<()> {
    let spec = GuestSpec {
        can_be_kept: true,
        ..subject.new_guest_spec(needs)
    };
    let sandbox = subject.start_guest(&spec).await?;
    let id = sandbox.machine.id().to_owned();
    let daemon = run_shell(
        &sandbox.guest,
        Agent,
        "setsid sleep 1000 > /dev/null 2>&1 & echo $!",
    )
    .await?;
    let until = Timestamp::now() + GUEST_LIFETIME / 2;
    sandbox.keep_until(until).await?;
    let entered = with_check_timeout("the check", async {
        subject.provider.finish_cleanup().await?;
        let listings = listed(subject, &spec).await?;
        ensure_equal(
            "the listed ids",
            listings
                .iter()
                .map(|listing| listing.id.as_str())
                .collect::<Vec<_>>(),
            [id.as_str()],
        )?;
        let expires = listings.first().and_then(|listing| listing.expires);
        ensure_equal(
            "its expiry",
            expires.map(Timestamp::as_second),
            Some(until.as_second()),
        )?;
        for _ in 0..2 {
            let guest = subject.provider.attach(&id).await?;
            ensure_equal(
                "the daemon",
                run_shell(&guest, Agent, &format!("cat /proc/{daemon}/comm")).await?,
                "sleep",
            )?;
            look(&guest).await?;
        }
        Ok(())
    });
    entered.await.and(subject.provider.stop(&id).await)?;
    ensure(
        subject.provider.attach(&id).await.is_err(),
        "a stopped guest cannot be entered",
    )?;
    ensure(
        subject.provider.stop(&id).await.is_err(),
        "a stopped guest is unknown",
    )?;
    ensure_gone(subject, &spec).await
}

pub async fn a_kept_guest_is_listed_entered_and_stopped(subject: &ProviderUnderTest) -> Result<()> {
    keep_and_enter(subject, GuestRequirement::Agent, async |guest| {
        ensure_equal(
            "a tool",
            run_shell(guest, Agent, "small-tool").await?,
            "small",
        )
    })
    .await
}

pub async fn a_kept_systemd_guest_is_entered(subject: &ProviderUnderTest) -> Result<()> {
    keep_and_enter(subject, GuestRequirement::Systemd, system::wait_for_systemd).await
}
