//! `conformance`: holds a provider to what the runner expects of it.

use std::process::ExitCode;
use std::time::Instant;

use super::console::{BAD, CAUTION, DIM, GOOD, paint, print, print_stderr};
use super::signals::SignalListener;
use crate::base::error::{Result, UserError};
use crate::base::progress::{ProgressReporter, ProgressUpdate};
use crate::base::text::{format_duration, printable};
use crate::cli::context::CommandContext;
use crate::format::record::ProviderKind;
use crate::guest::provider::conformance::{
    CONFORMANCE_CHECKS, ConformanceCheck, ConformanceOutcome, ProviderUnderTest,
};
use crate::guest::provider::{self, GuestRequirement};

/// Check that a provider's guests work: commands, files, ports, root, systemd and clean-up
#[derive(clap::Args)]
pub struct ConformanceArgs {
    /// The provider to check
    #[arg(long, value_enum)]
    provider: ProviderKind,
    /// The base image, for docker and modal [default: ubuntu:24.04]
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
    /// Run only the checks whose name contains this
    filter: Option<String>,
}

pub async fn execute(args: ConformanceArgs, setting: &CommandContext) -> Result<ExitCode> {
    let filter = args.filter.unwrap_or_default();
    let checks: Vec<&ConformanceCheck> = CONFORMANCE_CHECKS
        .iter()
        .filter(|check| check.name.contains(&filter))
        .collect();
    if checks.is_empty() {
        return Err(
            UserError::new(format!("no check's name contains {filter:?}"))
                .with_fix("leave it out to run them all"),
        );
    }
    let provider =
        provider::open_provider(args.provider, args.image.as_deref(), &setting.directories).await?;
    provider.check_support(GuestRequirement::Agent).await?;
    let price = provider.usd_per_minute(GuestRequirement::Systemd);
    if price > 0.0 {
        print_stderr(format!(
            "Each check starts a sandbox or a few, for some seconds, at up to ${price:.3} a minute."
        ));
    }
    let progress = ProgressReporter::new(|update| match update {
        ProgressUpdate::Line { text } => print_stderr(paint(DIM, text)),
        ProgressUpdate::Transfer { what, done, total } if Some(done) == total => {
            print_stderr(paint(DIM, format!("{what}: done")))
        }
        ProgressUpdate::Transfer { .. } => {}
    });
    let subject = ProviderUnderTest::new(provider.clone(), progress)?;
    let outcome = SignalListener::listen()?
        .run_unless_interrupted(run_all(&subject, &checks))
        .await;
    provider
        .finish_cleanup()
        .await
        .map(|()| outcome.unwrap_or_else(ExitCode::from))
}

async fn run_all(subject: &ProviderUnderTest, checks: &[&ConformanceCheck]) -> ExitCode {
    let (mut passed, mut skipped, mut failed) = (0, 0, 0);
    for check in checks {
        let began = Instant::now();
        let (count, label, problem) = match subject.run_check(check).await {
            ConformanceOutcome::Passed => (&mut passed, paint(GOOD, "ok  "), None),
            ConformanceOutcome::Skipped(problem) => {
                (&mut skipped, paint(CAUTION, "skip"), Some(problem))
            }
            ConformanceOutcome::Failed(problem) => (&mut failed, paint(BAD, "FAIL"), Some(problem)),
        };
        *count += 1;
        print(format!(
            "{label} {} {}",
            check.name,
            paint(DIM, format_duration(began.elapsed()))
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
