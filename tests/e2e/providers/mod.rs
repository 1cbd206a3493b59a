//! The providers: one conformance suite for all, and what is particular to each.

mod docker;
mod journeys;
mod modal;
mod modal_images;
mod modal_transport;
mod official;
mod rig;
mod sigkill;
mod stand_in;

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use beacon_sandbox::internals::provider::conformance::{
    CONFORMANCE_CHECKS, ConformanceCheck, ConformanceOutcome,
};
use beacon_sandbox::internals::provider::{
    GuestCommand, GuestConnection, GuestExecutable, GuestRequirement, GuestSpec, GuestUser,
};
use beacon_sandbox::internals::{ProgressReporter, UserError};
use libtest_mimic::{Completion, Trial};

use self::rig::{Outcome, Rig, Stop, TARGETS, Target};

/// Only a hang reaches these.
const TRIAL_LIMIT: Duration = Duration::from_secs(1800);
const WAIT_LIMIT: Duration = Duration::from_secs(60);

/// Trials named after their functions.
macro_rules! named {
    ($prefix:expr; $($function:ident $arguments:tt),* $(,)?) => {
        vec![$($crate::providers::trial($prefix, stringify!($function), move || $function $arguments)),*]
    };
}
use named;

pub fn trials() -> Vec<Trial> {
    sigkill::be_the_victim_if_asked();
    let mut trials = Vec::new();
    for target in TARGETS {
        trials.extend(
            CONFORMANCE_CHECKS
                .iter()
                .map(|check| trial(target, check.name, move || conforms(target, check))),
        );
        trials.extend(
            named![target; a_kept_guest_expires(target), only_the_loopback_is_there(target)],
        );
    }
    let particular = [
        docker::trials,
        modal::trials,
        modal_images::trials,
        modal_transport::trials,
        official::trials,
        sigkill::trials,
    ];
    trials.extend(particular.into_iter().flat_map(|trials| trials()));
    trials.extend(crate::support::slow(journeys::trials()));
    trials
}

fn trial<Body: Future<Output = Outcome>>(
    target: Target,
    name: &str,
    body: impl FnOnce() -> Body + Send + 'static,
) -> Trial {
    Trial::ignorable_test(format!("providers::{target}::{name}"), move || {
        match tokio::runtime::Runtime::new()?
            .block_on(async { tokio::time::timeout(TRIAL_LIMIT, body()).await })?
        {
            Ok(()) => Ok(Completion::Completed),
            Err(Stop::Skipped(why)) => Ok(Completion::ignored_with(why)),
            Err(Stop::Failed(why)) => Err(why.into()),
        }
    })
}

async fn until(what: &str, mut holds: impl AsyncFnMut() -> Outcome<bool>) -> Outcome {
    let began = std::time::Instant::now();
    while !holds().await? {
        assert!(began.elapsed() < WAIT_LIMIT, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

async fn shell(guest: &GuestConnection, user: GuestUser, script: &str) -> Outcome<String> {
    Ok(guest
        .run_checked(script, &GuestCommand::shell(user, script))
        .await?
        .stdout_text())
}

/// The exit code, and both streams.
async fn finish(command: &mut tokio::process::Command) -> Outcome<(i32, String)> {
    let output = command.output().await?;
    Ok((
        output.status.code().unwrap_or(-1),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
    ))
}

#[track_caller]
fn assert_names<T>(result: Result<T, UserError>, what: &str, fix: &str) {
    let Err(problem) = result else {
        panic!("expected a problem about {what}")
    };
    assert!(
        problem.what.contains(what) && problem.fix.as_deref().unwrap_or_default().contains(fix),
        "{problem}"
    );
}

/// A progress that keeps its updates, and a function that gives those since it was last called.
fn recorder() -> (ProgressReporter, impl Fn() -> String) {
    let updates = Arc::new(Mutex::new(String::new()));
    let sink = updates.clone();
    let progress = ProgressReporter::new(move |update| {
        *sink.lock().expect("a lock") += &format!("{update:?}\n")
    });
    (progress, move || {
        std::mem::take(&mut *updates.lock().expect("a lock"))
    })
}

fn script_tool(rig: &Rig, guest_path: &str, script: &str) -> Outcome<GuestExecutable> {
    use sha2::Digest;
    let sha256 = hex::encode(sha2::Sha256::digest(script));
    let host_path = rig.folder.path().join(&sha256);
    std::fs::write(&host_path, script)?;
    std::fs::set_permissions(&host_path, std::fs::Permissions::from_mode(0o755))?;
    Ok(GuestExecutable {
        host_path,
        guest_path: guest_path.into(),
        sha256,
    })
}

/// As if the last tool had been rebuilt.
fn with_new_build(spec: &GuestSpec, rig: &Rig) -> Outcome<GuestSpec> {
    let (mut spec, script) = (
        spec.clone(),
        format!("#!/bin/sh\necho rebuilt # {}\n", uuid::Uuid::new_v4()),
    );
    let tool = spec.executables.last_mut().expect("a tool");
    *tool = script_tool(rig, &tool.guest_path, &script)?;
    Ok(spec)
}

async fn conforms(target: Target, check: &ConformanceCheck) -> Outcome {
    let rig = Rig::open(target).await?;
    rig.require(check.requirement).await?;
    match rig.subject.run_check(check).await {
        ConformanceOutcome::Passed => assert_eq!(
            rig.stand_in
                .as_ref()
                .map_or(0, |stand_in| stand_in.sandboxes_up()),
            0
        ),
        ConformanceOutcome::Skipped(problem) | ConformanceOutcome::Failed(problem) => {
            return Err(problem.into());
        }
    }
    Ok(())
}

async fn a_kept_guest_expires(target: Target) -> Outcome {
    let rig = Rig::open(target).await?;
    for needs in [GuestRequirement::Agent, GuestRequirement::Systemd] {
        rig.require(needs).await?;
        let spec = rig.subject.new_guest_spec(needs);
        rig.subject
            .start_guest(&spec)
            .await?
            .keep_until(jiff::Timestamp::now() + Duration::from_secs(1))
            .await?;
        let gone = async || rig.is_gone(&spec).await;
        until(&format!("the {needs:?} guest has expired"), gone).await?;
    }
    Ok(())
}

async fn only_the_loopback_is_there(target: Target) -> Outcome {
    let (rig, spec) = Rig::with_spec(target).await?;
    let sandbox = rig.subject.start_guest(&spec).await?;
    assert_eq!(
        shell(
            &sandbox.connection,
            GuestUser::Agent,
            "tail -n +2 /proc/net/route"
        )
        .await?,
        ""
    );
    Ok(sandbox.destroy().await?)
}
