//! Learning what a build with coverage counts, in a guest of its own.

use std::time::Duration;

use crate::beacon::GUEST_BIN;
use crate::beacon::build::Build;
use crate::beacon::counters::Gauges;
use crate::choices::Venue;
use crate::coverage::Program;
use crate::problem::Result;
use crate::progress::Progress;
use crate::sandbox::{Arch, GuestSpec, Needs, Tool};

pub(super) async fn survey(
    venue: &Venue,
    build: &Build,
    arch: Arch,
    module: String,
    progress: &Progress,
) -> Result<Gauges> {
    let hooks = build.binaries().and_then(|binaries| binaries.hooks.clone()).map(|copy| Tool {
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
    let sandbox = venue.provider.start(&spec, progress).await?;
    let gauges = Gauges::survey(&sandbox.guest, module).await;
    sandbox.destroy().await.and(gauges)
}
