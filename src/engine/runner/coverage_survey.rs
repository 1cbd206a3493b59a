//! Lists all the blocks of code that have a counter in a Beacon build with coverage. The build's
//! programs have to be run for that, so the survey gets a guest of its own.

use std::time::Duration;

use crate::base::error::Result;
use crate::base::progress::ProgressReporter;
use crate::beacon::GUEST_BIN;
use crate::beacon::build::BuildUnderTest;
use crate::beacon::coverage_counters::InstrumentedBuild;
use crate::engine::settings::choices::ChosenProvider;
use crate::format::coverage::InstrumentedProgram;
use crate::guest::provider::{CpuArchitecture, GuestExecutable, GuestRequirement, GuestSpec};

const SURVEY_GUEST_LIFETIME: Duration = Duration::from_secs(300);

/// Returns the blocks of code that have a counter in `build`. `go_module` is the Go module path of
/// Beacon's sources. The guest is destroyed whether or not the survey works.
pub(super) async fn survey_coverage_blocks(
    chosen_provider: &ChosenProvider,
    build: &BuildUnderTest,
    arch: CpuArchitecture,
    go_module: String,
    progress: &ProgressReporter,
) -> Result<InstrumentedBuild> {
    let mut executables = build.guest_tools();
    if let Some(binaries) = build.binaries()
        && let Some(hooks_program) = binaries.hooks_program.clone()
    {
        executables.push(GuestExecutable {
            host_path: hooks_program.path,
            guest_path: format!("{GUEST_BIN}/{}", InstrumentedProgram::Hooks),
            sha256: hooks_program.sha256,
        });
    }

    let spec = GuestSpec {
        name: "survey".into(),
        requirement: GuestRequirement::Agent,
        arch,
        executables,
        lifetime: SURVEY_GUEST_LIFETIME,
        provider_secret: None,
    };
    let sandbox = chosen_provider.provider.start(&spec, progress).await?;
    let instrumented_build = InstrumentedBuild::discover(&sandbox.connection, go_module).await;
    sandbox.destroy().await?;
    instrumented_build
}
