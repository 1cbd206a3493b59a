//! Learning what a build with coverage counts, in a guest of its own.

use std::time::Duration;

use crate::base::problem::Result;
use crate::base::progress::Progress;
use crate::beacon::GUEST_BIN;
use crate::beacon::build::Build;
use crate::beacon::counters::Gauges;
use crate::engine::settings::choices::ChosenProvider;
use crate::format::coverage::Program;
use crate::guest::provider::{Arch, GuestSpec, Needs, Tool};

pub(super) async fn survey(
    chosen_provider: &ChosenProvider,
    build: &Build,
    arch: Arch,
    module: String,
    progress: &Progress,
) -> Result<Gauges> {
    let hooks = build
        .binaries()
        .and_then(|binaries| binaries.hooks.clone())
        .map(|copy| Tool {
            host_path: copy.path,
            guest_path: format!("{GUEST_BIN}/{}", Program::Hooks),
            sha256: copy.sha256,
        });
    let spec = GuestSpec {
        name: "survey".into(),
        needs: Needs::Agent,
        arch,
        tools: build.tools().into_iter().chain(hooks).collect(),
        lifetime: Duration::from_secs(300),
        keepable: false,
        provider_secret: None,
    };
    let sandbox = chosen_provider.provider.start(&spec, progress).await?;
    let gauges = Gauges::survey(&sandbox.guest, module).await;
    sandbox.destroy().await.and(gauges)
}
