//! The checks of the Beacon under test.

use std::process::Stdio;

use super::check::{DoctorCheckOutcome, DoctorCheckStatus, DoctorFix};
use super::context::DoctorContext;
use super::repair::AutomaticRepair;
use crate::base::cache;
use crate::base::error::{Result, UserError};
use crate::beacon::BeaconProgram;
use crate::beacon::freshness::{BinaryFreshness, CheckoutBinary};
use crate::beacon::origin::BuildOrigin;
use crate::beacon::recipe::COLLECTOR_COMMAND_ADVICE;

fn origin(examination: &DoctorContext) -> Result<BuildOrigin> {
    examination
        .environment
        .choices
        .beacon_origin(&examination.environment.directories)
}

/// What a run would make of a binary that is missing or stale, for this reason.
async fn needs_build(
    examination: &DoctorContext,
    binary: &CheckoutBinary,
    reason: &str,
) -> Result<DoctorCheckOutcome> {
    let is_missing = origin(examination)?
        .require_binary(binary.part, binary.arch)
        .is_err();
    let no_build = examination.environment.choices.no_build;
    if binary.recipe.is_none() {
        if no_build && !is_missing {
            return Ok(DoctorCheckOutcome::warn(
                reason,
                DoctorFix::Advice(COLLECTOR_COMMAND_ADVICE.into()),
            ));
        }
        let problem = binary.no_build_command_error(reason);
        if binary.path().metadata().is_ok_and(|file| file.len() > 0) {
            return Ok(DoctorCheckOutcome::from_error(
                DoctorCheckStatus::Fail,
                problem,
            ));
        }
        let download = AutomaticRepair::DownloadCollector(binary.checkout.clone(), binary.arch);
        return Ok(DoctorCheckOutcome(
            DoctorCheckStatus::Fail,
            problem.what,
            Some(DoctorFix::Automatic(download)),
        ));
    }
    let fix = Some(DoctorFix::Automatic(AutomaticRepair::BuildBinary(
        binary.clone(),
    )));
    let lacks_recipe = |(other, freshness): &(CheckoutBinary, BinaryFreshness)| {
        other.recipe.is_none() && matches!(freshness, BinaryFreshness::Stale(_))
    };
    let would_build = !no_build
        && !examination
            .checkout_binaries()
            .await?
            .iter()
            .any(lacks_recipe);
    Ok(if would_build {
        DoctorCheckOutcome(
            DoctorCheckStatus::Warn,
            format!("{reason}; a run builds it first"),
            fix,
        )
    } else {
        DoctorCheckOutcome(
            if is_missing {
                DoctorCheckStatus::Fail
            } else {
                DoctorCheckStatus::Warn
            },
            reason.to_owned(),
            fix,
        )
    })
}

/// Only building needs Go, so its absence stops nobody whose binaries are fresh.
pub(super) async fn check_go(examination: &DoctorContext) -> Result<DoctorCheckOutcome> {
    // Outside the checkout, whose go.mod could make it download another toolchain.
    let output = tokio::process::Command::new("go")
        .arg("version")
        .current_dir("/")
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await;
    if let Some(output) = output.ok().filter(|output| output.status.success()) {
        return Ok(DoctorCheckOutcome::ok(crate::base::text::one_line(
            &String::from_utf8_lossy(&output.stdout),
        )));
    }
    let is_stale = |(_, freshness): &(CheckoutBinary, BinaryFreshness)| {
        matches!(freshness, BinaryFreshness::Stale(_))
    };
    let must_build = !examination.environment.choices.no_build
        && examination.checkout_binaries().await?.iter().any(is_stale);
    let status = if must_build {
        DoctorCheckStatus::Fail
    } else {
        DoctorCheckStatus::Warn
    };
    let problem = UserError::new("`go version` does not run, so Beacon cannot be built");
    Ok(DoctorCheckOutcome::from_error(
        status,
        problem.with_fix("install the Go version that cli/beacon/go.mod names, and put it on PATH"),
    ))
}

pub(super) async fn check_binary(
    examination: &DoctorContext,
    part: BeaconProgram,
) -> Result<DoctorCheckOutcome> {
    let (origin, arch, places) = (
        origin(examination)?,
        examination.arch().await,
        &examination.environment.directories,
    );
    let path = origin.binary_path(part, arch).unwrap_or_default();
    Ok(match (&origin, origin.require_binary(part, arch)) {
        (BuildOrigin::Reference { implied: false }, _) => {
            DoctorCheckOutcome::ok("the reference collector, so Beacon will not be tested")
        }
        (BuildOrigin::Reference { implied: true }, _) => DoctorCheckOutcome::warn(
            "no Beacon here, so runs use the reference collector and do not test Beacon",
            DoctorFix::Advice(
                "work inside a Beacon checkout, or give --beacon a checkout, a folder or `latest`"
                    .into(),
            ),
        ),
        (BuildOrigin::Release(release), _) => match release.find_cached(arch, places) {
            Some(unpacked) => {
                DoctorCheckOutcome::ok(format!("release {} is in the cache", unpacked.tag))
            }
            None => DoctorCheckOutcome::warn(
                format!("release {release} is not downloaded yet; a run would do that first"),
                DoctorFix::Automatic(AutomaticRepair::DownloadRelease(release.clone(), arch)),
            ),
        },
        (BuildOrigin::SeparateBuild(apart), _) => {
            if part == BeaconProgram::Collector && apart.collector_command.is_none() {
                let (apart, cache) = (apart.clone(), places.cache.clone());
                cache::run_blocking(move || apart.reuse_checkout_collector(arch, &cache)).await?;
            }
            DoctorCheckOutcome::ok(format!("a run builds {} apart, once", apart.title()))
        }
        (_, Ok(())) => DoctorCheckOutcome::ok(places.abbreviate_path(&path)),
        (BuildOrigin::Checkout(_), Err(problem)) => {
            assessed(examination, part).await?.ok_or(problem)?
        }
        (BuildOrigin::Folder(_), Err(problem)) => return Err(problem),
    })
}

/// `None` for a binary that is missing, which its own check says.
pub(super) async fn check_freshness(
    examination: &DoctorContext,
    part: BeaconProgram,
) -> Result<Option<DoctorCheckOutcome>> {
    if origin(examination)?
        .require_binary(part, examination.arch().await)
        .is_err()
    {
        return Ok(None);
    }
    assessed(examination, part).await
}

/// `None` unless the build is a checkout.
async fn assessed(
    examination: &DoctorContext,
    part: BeaconProgram,
) -> Result<Option<DoctorCheckOutcome>> {
    let binaries = examination.checkout_binaries().await?;
    match binaries.iter().find(|(binary, _)| binary.part == part) {
        Some((_, BinaryFreshness::Fresh(_))) => Ok(Some(DoctorCheckOutcome::ok(
            "built from the present sources",
        ))),
        Some((binary, BinaryFreshness::Stale(reason))) => {
            needs_build(examination, binary, reason).await.map(Some)
        }
        None => Ok(None),
    }
}
