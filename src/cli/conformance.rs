//! `conformance`: holds a provider to what the runner expects of it.

use std::process::ExitCode;
use std::time::Instant;

use super::console::{BAD, CAUTION, DIM, GOOD, paint, print, tell};
use super::signals::Signals;
use crate::base::problem::{Problem, Result};
use crate::base::progress::{Progress, Update};
use crate::base::text::{elapsed, printable};
use crate::cli::setting::Setting;
use crate::guest::provider::conformance::{CHECKS, Check, Finding, Subject};
use crate::guest::provider::{self, Needs, ProviderKind};

/// Check that a provider's guests work: commands, files, ports, root, systemd and clean-up
#[derive(clap::Args)]
pub struct Args {
    /// The provider to check
    #[arg(long, value_enum)]
    provider: ProviderKind,
    /// The base image, for docker and modal [default: ubuntu:24.04]
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
    /// Run only the checks whose name contains this
    filter: Option<String>,
}

pub async fn execute(args: Args, setting: &Setting) -> Result<ExitCode> {
    let filter = args.filter.unwrap_or_default();
    let checks: Vec<&Check> = CHECKS
        .iter()
        .filter(|check| check.name.contains(&filter))
        .collect();
    if checks.is_empty() {
        return Err(Problem::new(format!("no check's name contains {filter:?}"))
            .fix("leave it out to run them all"));
    }
    let provider = provider::open(args.provider, args.image.as_deref(), &setting.places).await?;
    provider.offers(Needs::Agent).await?;
    let price = provider.usd_per_minute(Needs::Systemd);
    if price > 0.0 {
        tell(format!(
            "Each check starts a sandbox or a few, for some seconds, at up to ${price:.3} a minute."
        ));
    }
    let progress = Progress::new(|update| match update {
        Update::Line { text } => tell(paint(DIM, text)),
        Update::Transfer { what, done, total } if Some(done) == total => {
            tell(paint(DIM, format!("{what}: done")))
        }
        Update::Transfer { .. } => {}
    });
    let subject = Subject::new(provider.clone(), progress)?;
    let outcome = Signals::listen()?
        .unless_interrupted(run_all(&subject, &checks))
        .await;
    provider
        .finish_cleanup()
        .await
        .map(|()| outcome.unwrap_or_else(ExitCode::from))
}

async fn run_all(subject: &Subject, checks: &[&Check]) -> ExitCode {
    let (mut passed, mut skipped, mut failed) = (0, 0, 0);
    for check in checks {
        let began = Instant::now();
        let (count, label, problem) = match subject.check(check).await {
            Finding::Passed => (&mut passed, paint(GOOD, "ok  "), None),
            Finding::Skipped(problem) => (&mut skipped, paint(CAUTION, "skip"), Some(problem)),
            Finding::Failed(problem) => (&mut failed, paint(BAD, "FAIL"), Some(problem)),
        };
        *count += 1;
        print(format!(
            "{label} {} {}",
            check.name,
            paint(DIM, elapsed(began.elapsed()))
        ));
        for line in problem
            .map(|problem| printable(&problem.to_string()))
            .unwrap_or_default()
            .lines()
        {
            print(format!("     {}", line.trim_start()));
        }
    }
    print(format!(
        "{passed} passed, {skipped} skipped, {failed} failed"
    ));
    if failed == 0 && passed > 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
