//! The checks of the Beacon under test.

use std::process::Stdio;

use super::check::{Finding, Fix, Status};
use super::examination::Examination;
use super::repair::Repair;
use crate::base::cache;
use crate::base::problem::{Problem, Result};
use crate::beacon::Part;
use crate::beacon::freshness::{CheckoutBinary, Freshness};
use crate::beacon::origin::Origin;
use crate::beacon::rebuild::COLLECTOR_ADVICE;

fn origin(examination: &Examination) -> Result<Origin> {
    examination
        .environment
        .choices
        .origin(&examination.environment.places)
}

/// What a run would make of a binary that is missing or stale, for this reason.
async fn needs_build(
    examination: &Examination,
    binary: &CheckoutBinary,
    reason: &str,
) -> Result<Finding> {
    let is_missing = origin(examination)?
        .require(binary.part, binary.arch)
        .is_err();
    let no_build = examination.environment.choices.no_build;
    if binary.recipe.is_none() {
        if no_build && !is_missing {
            return Ok(Finding::warn(reason, Fix::Advice(COLLECTOR_ADVICE.into())));
        }
        let problem = binary.cannot_build(reason);
        if binary.path().metadata().is_ok_and(|file| file.len() > 0) {
            return Ok(Finding::of(Status::Fail, problem));
        }
        let download = Repair::DownloadCollector(binary.checkout.clone(), binary.arch);
        return Ok(Finding(
            Status::Fail,
            problem.what,
            Some(Fix::Automatic(download)),
        ));
    }
    let fix = Some(Fix::Automatic(Repair::Build(binary.clone())));
    let lacks_recipe = |(other, freshness): &(CheckoutBinary, Freshness)| {
        other.recipe.is_none() && matches!(freshness, Freshness::Stale(_))
    };
    let would_build = !no_build
        && !examination
            .checkout_binaries()
            .await?
            .iter()
            .any(lacks_recipe);
    Ok(if would_build {
        Finding(
            Status::Warn,
            format!("{reason}; a run builds it first"),
            fix,
        )
    } else {
        Finding(
            if is_missing {
                Status::Fail
            } else {
                Status::Warn
            },
            reason.to_owned(),
            fix,
        )
    })
}

/// Only building needs Go, so its absence stops nobody whose binaries are fresh.
pub(super) async fn go(examination: &Examination) -> Result<Finding> {
    // Outside the checkout, whose go.mod could make it download another toolchain.
    let output = tokio::process::Command::new("go")
        .arg("version")
        .current_dir("/")
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await;
    if let Some(output) = output.ok().filter(|output| output.status.success()) {
        return Ok(Finding::ok(crate::base::text::one_line(
            &String::from_utf8_lossy(&output.stdout),
        )));
    }
    let is_stale =
        |(_, freshness): &(CheckoutBinary, Freshness)| matches!(freshness, Freshness::Stale(_));
    let must_build = !examination.environment.choices.no_build
        && examination.checkout_binaries().await?.iter().any(is_stale);
    let status = if must_build {
        Status::Fail
    } else {
        Status::Warn
    };
    let problem = Problem::new("`go version` does not run, so Beacon cannot be built");
    Ok(Finding::of(
        status,
        problem.fix("install the Go version that cli/beacon/go.mod names, and put it on PATH"),
    ))
}

pub(super) async fn binary(examination: &Examination, part: Part) -> Result<Finding> {
    let (origin, arch, places) = (
        origin(examination)?,
        examination.arch().await,
        &examination.environment.places,
    );
    let path = origin.binary(part, arch).unwrap_or_default();
    Ok(match (&origin, origin.require(part, arch)) {
        (Origin::Reference { implied: false }, _) => {
            Finding::ok("the reference collector, so Beacon will not be tested")
        }
        (Origin::Reference { implied: true }, _) => Finding::warn(
            "no Beacon here, so runs use the reference collector and do not test Beacon",
            Fix::Advice(
                "work inside a Beacon checkout, or give --beacon a checkout, a folder or `latest`"
                    .into(),
            ),
        ),
        (Origin::Release(release), _) => match release.cached(arch, places) {
            Some(unpacked) => Finding::ok(format!("release {} is in the cache", unpacked.tag)),
            None => Finding::warn(
                format!("release {release} is not downloaded yet; a run would do that first"),
                Fix::Automatic(Repair::DownloadRelease(release.clone(), arch)),
            ),
        },
        (Origin::Apart(apart), _) => {
            if part == Part::Collector && apart.collector_command.is_none() {
                let (apart, cache) = (apart.clone(), places.cache.clone());
                cache::blocking(move || apart.users_collector(arch, &cache)).await?;
            }
            Finding::ok(format!("a run builds {} apart, once", apart.title()))
        }
        (_, Ok(())) => Finding::ok(places.short(&path)),
        (Origin::Checkout(_), Err(problem)) => assessed(examination, part).await?.ok_or(problem)?,
        (Origin::Folder(_), Err(problem)) => return Err(problem),
    })
}

/// `None` for a binary that is missing, which its own check says.
pub(super) async fn freshness(examination: &Examination, part: Part) -> Result<Option<Finding>> {
    if origin(examination)?
        .require(part, examination.arch().await)
        .is_err()
    {
        return Ok(None);
    }
    assessed(examination, part).await
}

/// `None` unless the build is a checkout.
async fn assessed(examination: &Examination, part: Part) -> Result<Option<Finding>> {
    let binaries = examination.checkout_binaries().await?;
    match binaries.iter().find(|(binary, _)| binary.part == part) {
        Some((_, Freshness::Fresh(_))) => Ok(Some(Finding::ok("built from the present sources"))),
        Some((binary, Freshness::Stale(reason))) => {
            needs_build(examination, binary, reason).await.map(Some)
        }
        None => Ok(None),
    }
}
