//! Starting, keeping and ending guests.

use std::time::Duration;

use jiff::Timestamp;

use super::subject::{LIFETIME, Subject, ensure, patiently, same, shell};
use super::system;
use crate::base::problem::Result;
use crate::guest::provider::User::{Agent, Root};
use crate::guest::provider::{Command, Guest, GuestSpec, Listing, Needs};

async fn listed(subject: &Subject, spec: &GuestSpec) -> Result<Vec<Listing>> {
    Ok(subject
        .provider
        .list()
        .await?
        .into_iter()
        .filter(|listing| listing.name == spec.name)
        .collect())
}

async fn ensure_gone(subject: &Subject, spec: &GuestSpec) -> Result<()> {
    subject.provider.finish_cleanup().await?;
    same("guests left", listed(subject, spec).await?.len(), 0)
}

pub async fn guests_share_nothing(subject: &Subject) -> Result<()> {
    let spec = subject.spec(Needs::Agent);
    let (one, other) = tokio::try_join!(subject.start(&spec), subject.start(&spec))?;
    patiently("the check", async {
        one.guest
            .put("/home/agent/mine", b"x", 0o644, Agent)
            .await?;
        same(
            "the other's file",
            other.guest.read("/home/agent/mine", 1).await?,
            None,
        )?;
        let _listener = one.guest.listen(18080).await?;
        ensure(
            other.guest.dial(18080).await.is_err(),
            "the other's port is unreachable",
        )
    })
    .await?;
    tokio::try_join!(one.destroy(), other.destroy())?;
    ensure_gone(subject, &spec).await
}

pub async fn a_lost_guest_is_an_error(subject: &Subject) -> Result<()> {
    let spec = subject.spec(Needs::Agent);
    let sandbox = subject.start(&spec).await?;
    patiently("the check", async {
        // A command's parent is the relay.
        let user = if shell(&sandbox.guest, Root, ":").await.is_ok() {
            Root
        } else {
            Agent
        };
        let lost = sandbox
            .guest
            .run(&Command::shell(user, "kill -9 $PPID; sleep 1000"))
            .await;
        ensure(lost.is_err(), "a command in a lost guest has no result")?;
        ensure(
            sandbox.guest.read("/etc/passwd", 1).await.is_err(),
            "a lost guest's files do not read as missing",
        )
    })
    .await?;
    sandbox.destroy().await?;
    ensure_gone(subject, &spec).await
}

pub async fn an_abandoned_start_leaves_nothing(subject: &Subject) -> Result<()> {
    let spec = GuestSpec {
        keepable: true,
        ..subject.spec(Needs::Agent)
    };
    // Ever later, until one is abandoned after it has started.
    let mut wait = Duration::from_millis(1);
    while tokio::time::timeout(wait, subject.start(&spec))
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
    subject: &Subject,
    needs: Needs,
    look: impl AsyncFn(&Guest) -> Result<()>,
) -> Result<()> {
    let spec = GuestSpec {
        keepable: true,
        ..subject.spec(needs)
    };
    let sandbox = subject.start(&spec).await?;
    let id = sandbox.machine.id().to_owned();
    let daemon = shell(
        &sandbox.guest,
        Agent,
        "setsid sleep 1000 > /dev/null 2>&1 & echo $!",
    )
    .await?;
    let until = Timestamp::now() + LIFETIME / 2;
    sandbox.keep(until).await?;
    let entered = patiently("the check", async {
        subject.provider.finish_cleanup().await?;
        let listings = listed(subject, &spec).await?;
        same(
            "the listed ids",
            listings
                .iter()
                .map(|listing| listing.id.as_str())
                .collect::<Vec<_>>(),
            [id.as_str()],
        )?;
        let expires = listings.first().and_then(|listing| listing.expires);
        same(
            "its expiry",
            expires.map(Timestamp::as_second),
            Some(until.as_second()),
        )?;
        for _ in 0..2 {
            let guest = subject.provider.attach(&id).await?;
            same(
                "the daemon",
                shell(&guest, Agent, &format!("cat /proc/{daemon}/comm")).await?,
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

pub async fn a_kept_guest_is_listed_entered_and_stopped(subject: &Subject) -> Result<()> {
    keep_and_enter(subject, Needs::Agent, async |guest| {
        same("a tool", shell(guest, Agent, "small-tool").await?, "small")
    })
    .await
}

pub async fn a_kept_systemd_guest_is_entered(subject: &Subject) -> Result<()> {
    keep_and_enter(subject, Needs::Systemd, system::booted).await
}
