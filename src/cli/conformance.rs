//! The `conformance` command, which checks that a provider's guests work as `engine::runner`
//! expects. A provider is what starts guests (the disposable Linux machines of runs), such as
//! Docker or Modal.

use std::process::ExitCode;

use super::console::{BAD, CAUTION, DIM, GOOD, paint, print, print_stderr};
use super::context::CommandContext;
use super::signals::SignalListener;
use crate::base::error::Result;
use crate::base::progress::{ProgressReporter, ProgressUpdate};
use crate::base::text::{format_duration, printable};
use crate::engine::jobs::conformance::{ConformanceCheckReport, ConformanceRun};
use crate::format::record::ProviderKind;

/// Test that a provider, such as Docker, makes working guests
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

/// Runs the checks, and then waits until their guests are gone, even after a signal.
pub async fn execute(args: ConformanceArgs, context: &CommandContext) -> Result<ExitCode> {
    let filter = args.filter.unwrap_or_default();
    let progress = ProgressReporter::new(print_progress);
    let run = ConformanceRun::prepare(
        args.provider,
        args.image.as_deref(),
        &filter,
        &context.directories,
        progress,
    )
    .await?;
    let price = run.max_usd_per_minute();
    if price > 0.0 {
        print_stderr(format!(
            "Each check starts a sandbox or a few, for some seconds, at up to ${price:.3} a minute."
        ));
    }

    let outcome = SignalListener::listen()?
        .run_unless_interrupted(run_and_print_checks(&run))
        .await;
    run.finish_cleanup().await?;
    Ok(outcome.unwrap_or_else(ExitCode::from))
}

/// Prints the provider's lines of progress, and a line for each download that ends.
fn print_progress(update: ProgressUpdate) {
    match update {
        ProgressUpdate::Line { text } => print_stderr(paint(DIM, text)),
        ProgressUpdate::Transfer { what, done, total } => {
            if Some(done) == total {
                print_stderr(paint(DIM, format!("{what}: done")));
            }
        }
    }
}

/// Prints each result as soon as it is known. The exit code is 0 only if at least one check passed
/// and none failed.
async fn run_and_print_checks(run: &ConformanceRun) -> ExitCode {
    let mut passed = 0;
    let mut skipped = 0;
    let mut failed = 0;
    let print_and_count = |report: ConformanceCheckReport| {
        let label = if report.error.is_none() {
            passed += 1;
            paint(GOOD, "ok  ")
        } else if report.was_skipped {
            skipped += 1;
            paint(CAUTION, "skip")
        } else {
            failed += 1;
            paint(BAD, "FAIL")
        };
        print(format!(
            "{label} {} {}",
            report.name,
            paint(DIM, format_duration(report.duration))
        ));
        if let Some(error) = report.error {
            for line in printable(&error.to_string()).lines() {
                print(format!("     {}", line.trim_start()));
            }
        }
    };
    run.run_checks(print_and_count).await;

    print(format!(
        "{passed} passed, {skipped} skipped, {failed} failed"
    ));
    if failed == 0 && passed > 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
