//! Doctor's checks of the Beacon under test: whether its programs exist, were built from the
//! current sources, and can be built.
//!
//! A binary is stale if it is missing, or was not built from the current sources. A run normally
//! builds a stale binary first, unless `--no-build` is given.

use std::process::Stdio;

use super::check::{DoctorCheckOutcome, DoctorCheckStatus, DoctorFix};
use super::context::{AssessedCheckoutBinary, DoctorContext};
use super::repair::AutomaticRepair;
use crate::base::app_directories::AppDirectories;
use crate::base::cache;
use crate::base::error::{Result, UserError};
use crate::base::text::one_line;
use crate::beacon::BeaconProgram;
use crate::beacon::freshness::{BinaryFreshness, CheckoutBinary};
use crate::beacon::origin::BuildOrigin;
use crate::beacon::recipe::COLLECTOR_COMMAND_ADVICE;
use crate::beacon::release::BeaconRelease;
use crate::guest::provider::CpuArchitecture;

/// Checks that Go is installed. Only building needs Go, so its absence is just a warning unless a
/// run would have to build.
pub(super) async fn check_go(context: &DoctorContext) -> Result<DoctorCheckOutcome> {
    // This runs outside the checkout, whose go.mod could make Go download another toolchain.
    let result = tokio::process::Command::new("go")
        .arg("version")
        .current_dir("/")
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await;
    if let Ok(output) = result
        && output.status.success()
    {
        let version = one_line(&String::from_utf8_lossy(&output.stdout));
        return Ok(DoctorCheckOutcome::ok(version));
    }

    let must_build = !context.environment.choices.no_build && has_stale_binary(context).await?;
    let status = if must_build {
        DoctorCheckStatus::Fail
    } else {
        DoctorCheckStatus::Warn
    };
    let error = UserError::new("`go version` does not run, so Beacon cannot be built")
        .with_fix("install the Go version that cli/beacon/go.mod names, and put it on PATH");
    Ok(DoctorCheckOutcome::from_error(status, error))
}

async fn has_stale_binary(context: &DoctorContext) -> Result<bool> {
    let binaries = context.checkout_binaries().await?;
    Ok(binaries.iter().any(AssessedCheckoutBinary::is_stale))
}

/// Checks that one of Beacon's programs is present, or that a run could get it. Having no Beacon at
/// all is not a failure: runs then use the reference collector, our own small substitute for it.
pub(super) async fn check_binary(
    context: &DoctorContext,
    program: BeaconProgram,
) -> Result<DoctorCheckOutcome> {
    let origin = context.beacon_origin()?;
    let arch = context.guest_arch().await;
    let directories = &context.environment.directories;

    match &origin {
        BuildOrigin::Reference { implied: false } => Ok(DoctorCheckOutcome::ok(
            "using the built-in reference collector, so Beacon will not be tested",
        )),
        BuildOrigin::Reference { implied: true } => {
            let advice =
                "work inside a Beacon checkout, or give --beacon a checkout, a folder or `latest`";
            Ok(DoctorCheckOutcome::warn(
                "no Beacon checkout here, so runs use the built-in reference collector and do \
                 not test Beacon",
                DoctorFix::Advice(advice.into()),
            ))
        }
        BuildOrigin::Release(release) => Ok(check_release(release, arch, directories)),
        BuildOrigin::SeparateBuild(build) => {
            // With no command to build the collector, a run reuses the collector binary that is
            // already in the checkout. This fails if that binary is not usable.
            if program == BeaconProgram::Collector && build.collector_command.is_none() {
                let build = build.clone();
                let cache_dir = directories.cache.clone();
                cache::run_blocking(move || build.reuse_checkout_collector(arch, &cache_dir))
                    .await?;
            }
            let detail = format!(
                "the first run will build {} in a separate copy of the sources",
                build.title()
            );
            Ok(DoctorCheckOutcome::ok(detail))
        }
        BuildOrigin::Checkout(_) | BuildOrigin::Folder(_) => {
            let Err(error) = origin.require_binary(program, arch) else {
                let path = origin.binary_path(program, arch).unwrap_or_default();
                return Ok(DoctorCheckOutcome::ok(directories.abbreviate_path(&path)));
            };
            if matches!(origin, BuildOrigin::Folder(_)) {
                return Err(error);
            }
            // A checkout's missing binary may be one that can be built or downloaded.
            report_checkout_binary(context, program).await?.ok_or(error)
        }
    }
}

fn check_release(
    release: &BeaconRelease,
    arch: CpuArchitecture,
    directories: &AppDirectories,
) -> DoctorCheckOutcome {
    match release.find_cached(arch, directories) {
        Some(cached) => DoctorCheckOutcome::ok(format!("release {} is in the cache", cached.tag)),
        None => DoctorCheckOutcome::warn(
            format!("release {release} is not downloaded yet; the first run will download it"),
            DoctorFix::Automatic(AutomaticRepair::DownloadRelease(release.clone(), arch)),
        ),
    }
}

/// Checks that a checkout's binary was built from its current sources. Returns `None` if the binary
/// is missing, because [`check_binary`] reports that.
pub(super) async fn check_freshness(
    context: &DoctorContext,
    program: BeaconProgram,
) -> Result<Option<DoctorCheckOutcome>> {
    let origin = context.beacon_origin()?;
    let arch = context.guest_arch().await;
    if origin.require_binary(program, arch).is_err() {
        return Ok(None);
    }
    report_checkout_binary(context, program).await
}

/// Reports whether a checkout's binary is fresh. Returns `None` if the build is not a checkout.
async fn report_checkout_binary(
    context: &DoctorContext,
    program: BeaconProgram,
) -> Result<Option<DoctorCheckOutcome>> {
    let binaries = context.checkout_binaries().await?;
    let Some(assessed) = binaries
        .iter()
        .find(|assessed| assessed.binary.program == program)
    else {
        return Ok(None);
    };
    let outcome = match &assessed.freshness {
        BinaryFreshness::Fresh(_) => DoctorCheckOutcome::ok("up to date with the sources"),
        BinaryFreshness::Stale(reason) => {
            report_stale_binary(context, &assessed.binary, reason).await?
        }
    };
    Ok(Some(outcome))
}

/// Reports a binary that is missing or out of date. This is a warning if a run would build it, or
/// if it exists and `--no-build` accepts it. A binary with no build command otherwise fails the
/// check, as does a missing one that a run would not build.
async fn report_stale_binary(
    context: &DoctorContext,
    binary: &CheckoutBinary,
    reason: &str,
) -> Result<DoctorCheckOutcome> {
    let origin = context.beacon_origin()?;
    let is_missing = origin.require_binary(binary.program, binary.arch).is_err();
    let no_build = context.environment.choices.no_build;

    // `recipe` is the build command. Only the collector can lack one.
    if binary.recipe.is_none() {
        let would_be_tested_as_it_is = no_build && !is_missing;
        if would_be_tested_as_it_is {
            let advice = DoctorFix::Advice(COLLECTOR_COMMAND_ADVICE.into());
            return Ok(DoctorCheckOutcome::warn(reason, advice));
        }
        return Ok(report_unbuildable_collector(binary, reason));
    }

    let fix = DoctorFix::Automatic(AutomaticRepair::BuildBinary(binary.clone()));
    let would_be_built = !no_build && can_build_all_stale_binaries(context).await?;
    if would_be_built {
        let detail = format!("{reason}; the next run will build it");
        Ok(DoctorCheckOutcome::warn(detail, fix))
    } else if is_missing {
        Ok(DoctorCheckOutcome::fail(reason, fix))
    } else {
        Ok(DoctorCheckOutcome::warn(reason, fix))
    }
}

/// Whether every stale binary has a build command. If one has none, a run builds neither.
async fn can_build_all_stale_binaries(context: &DoctorContext) -> Result<bool> {
    let binaries = context.checkout_binaries().await?;
    Ok(binaries
        .iter()
        .filter(|assessed| assessed.is_stale())
        .all(|assessed| assessed.binary.recipe.is_some()))
}

/// Reports a collector that must be built but has no build command. A download is offered only if
/// it would not replace a file of the user's.
fn report_unbuildable_collector(binary: &CheckoutBinary, reason: &str) -> DoctorCheckOutcome {
    let error = binary.no_build_command_error(reason);
    let has_existing_file = binary.path().metadata().is_ok_and(|file| file.len() > 0);
    if has_existing_file {
        return DoctorCheckOutcome::from_error(DoctorCheckStatus::Fail, error);
    }
    let download = AutomaticRepair::DownloadCollector(binary.checkout.clone(), binary.arch);
    DoctorCheckOutcome::fail(error.what, DoctorFix::Automatic(download))
}
