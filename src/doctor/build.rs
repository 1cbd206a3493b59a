//! The checks of the Beacon under test.

use std::process::Stdio;

use super::check::{Finding, Fix, Status};
use super::examination::Examination;
use super::repair::Repair;
use crate::base::cache;
use crate::base::problem::{Problem, Result};
use crate::beacon::Part;
use crate::beacon::checkout::Checkout;
use crate::beacon::freshness::{Freshness, Subject};
use crate::beacon::origin::Origin;
use crate::beacon::rebuild::{COLLECTOR_ADVICE, Recipe};
use crate::beacon::release::Provenance;
use crate::sandbox::Arch;

fn origin(examination: &Examination) -> Result<Origin> {
    examination.environment.choices.origin(&examination.environment.places)
}

fn rebuild(examination: &Examination, checkout: &Checkout, part: Part, arch: Arch) -> Fix {
    match Recipe::of(checkout, part, arch, examination.environment.choices.collector_build_command.as_deref()) {
        Some(recipe) => Fix::Automatic(Repair::Build(recipe)),
        None => Fix::Advice(COLLECTOR_ADVICE.into()),
    }
}

/// Only building needs Go, so its absence stops nobody who has a binary.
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
        return Ok(Finding::ok(crate::base::text::one_line(&String::from_utf8_lossy(&output.stdout))));
    }
    let status = if origin(examination)?.require(Part::Cli, examination.arch().await).is_ok() {
        Status::Warn
    } else {
        Status::Fail
    };
    let problem = Problem::new("`go version` does not run, so Beacon cannot be built");
    Ok(Finding::of(status, problem.fix("install the Go version that cli/beacon/go.mod names, and put it on PATH")))
}

pub(super) async fn binary(examination: &Examination, part: Part) -> Result<Finding> {
    let (origin, arch, places) = (origin(examination)?, examination.arch().await, &examination.environment.places);
    let path = origin.binary(part, arch).unwrap_or_default();
    Ok(match (&origin, origin.require(part, arch)) {
        (Origin::Reference { implied: false }, _) => {
            Finding::ok("the reference collector, so Beacon will not be tested")
        }
        (Origin::Reference { implied: true }, _) => Finding::warn(
            "no Beacon here, so runs use the reference collector and do not test Beacon",
            Fix::Advice("work inside a Beacon checkout, or give --beacon a checkout, a folder or `latest`".into()),
        ),
        (Origin::Release(release), _) => match release.cached(arch, places) {
            Some(unpacked) => Finding::ok(format!("release {} is in the cache", unpacked.tag)),
            None => Finding::warn(
                format!("release {release} is not downloaded yet; a run would do that first"),
                Fix::Automatic(Repair::DownloadRelease(release.clone(), arch)),
            ),
        },
        (Origin::Apart(apart), _) => Finding::ok(format!("a run builds {} apart, once", apart.title())),
        (_, Ok(())) => Finding::ok(places.short(&path)),
        (Origin::Checkout(checkout), Err(problem)) => {
            let absent = !path.metadata().is_ok_and(|file| file.len() > 0);
            let fix = match rebuild(examination, checkout, part, arch) {
                Fix::Advice(_) if absent => Fix::Automatic(Repair::DownloadCollector(checkout.clone(), arch)),
                fix => fix,
            };
            Finding(Status::Fail, problem.what, Some(fix))
        }
        (Origin::Folder(_), Err(problem)) => return Err(problem),
    })
}

pub(super) async fn freshness(examination: &Examination, part: Part) -> Result<Option<Finding>> {
    let (origin, arch) = (origin(examination)?, examination.arch().await);
    let (Origin::Checkout(checkout), Ok(())) = (&origin, origin.require(part, arch)) else { return Ok(None) };
    let (examined, path, cache) =
        (checkout.clone(), checkout.binary(part, arch), examination.environment.places.cache.clone());
    let downloaded = Provenance::of(&path).is_some();
    let freshness = cache::blocking(move || {
        let copy = cache::snapshot(&cache, &path)?;
        Ok(Subject { checkout: &examined, part, path, copy: &copy }.freshness(&cache))
    })
    .await?;
    let fix = match (&freshness, rebuild(examination, checkout, part, arch)) {
        (Freshness::Unchanged(_), _) => {
            Fix::Advice("delete collector-builder/dist, which may name another checkout, and build again".into())
        }
        (Freshness::Unknowable(_), Fix::Advice(advice)) if downloaded => {
            Fix::Advice(format!("run `git fetch --tags`, or {advice}"))
        }
        (_, fix) => fix,
    };
    Ok(Some(
        freshness
            .warning(part)
            .map_or_else(|| Finding::ok("built from the present sources"), |warning| Finding::warn(warning, fix)),
    ))
}
