//! Learning what a build with coverage counts, in a guest of its own.

use std::time::Duration;

use crate::base::error::Result;
use crate::base::progress::ProgressReporter;
use crate::beacon::GUEST_BIN;
use crate::beacon::build::BuildUnderTest;
use crate::beacon::coverage_counters::InstrumentedBuild;
use crate::engine::settings::choices::ChosenProvider;
use crate::format::coverage::InstrumentedProgram;
use crate::guest::provider::{CpuArchitecture, GuestExecutable, GuestRequirement, GuestSpec};

pub(super) async fn survey_coverage_blocks(
    chosen_provider: &ChosenProvider,
    build: &BuildUnderTest,
    arch: CpuArchitecture,
    module: String,
    progress: &ProgressReporter,
) -> Result<InstrumentedBuild> {
    let hooks = build
        .binaries()
        .and_then(|binaries| binaries.hooks_program.clone())
        .map(|copy| GuestExecutable {
            host_path: copy.path,
            guest_path: format!("{GUEST_BIN}/{}", InstrumentedProgram::Hooks),
            sha256: copy.sha256,
        });
    let spec = GuestSpec {
        name: "survey".into(),
        requirement: GuestRequirement::Agent,
        arch,
        executables: build.guest_tools().into_iter().chain(hooks).collect(),
        lifetime: Duration::from_secs(300),
        can_be_kept: false,
        provider_secret: None,
    };
    let sandbox = chosen_provider.provider.start(&spec, progress).await?;
    let gauges = InstrumentedBuild::discover(&sandbox.guest, module).await;
    sandbox.destroy().await.and(gauges)
}
