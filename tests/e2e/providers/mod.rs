//! The providers: one conformance suite for all, and what is particular to each.

use beacon_sandbox::internals::sandbox::conformance::{CHECKS, Finding, Subject};
use beacon_sandbox::internals::sandbox::{self, ProviderKind};
use beacon_sandbox::internals::{Places, Progress};
use libtest_mimic::{Completion, Trial};

pub fn trials() -> Vec<Trial> {
    let trial = |check: &'static sandbox::conformance::Check| {
        Trial::ignorable_test(format!("providers::native::{}", check.name), move || {
            let folder = tempfile::tempdir()?;
            let places = Places { data: folder.path().to_owned(), ..Places::discover()? };
            tokio::runtime::Runtime::new()?.block_on(async {
                let provider = sandbox::open(ProviderKind::Native, None, &places).await?;
                match Subject::new(provider, Progress::silent())?.check(check).await {
                    Finding::Passed => Ok(Completion::Completed),
                    Finding::Skipped(why) => Ok(Completion::ignored_with(why.what)),
                    Finding::Failed(problem) => Err(problem.into()),
                }
            })
        })
    };
    CHECKS.iter().map(trial).collect()
}
