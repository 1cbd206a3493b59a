//! Tests Beacon, a tool that logs what AI coding agents do.
//!
//! A *run* starts a disposable Linux machine (the *guest*), where a real agent plays a *scenario*
//! while Beacon watches. The run saves three records: what the agent *did*, what it *sent* to
//! Beacon, and what Beacon *logged*. The *judge* then compares them and returns a verdict.
//!
//! `docs/concepts.md` defines the other terms, and `docs/architecture.md` says what each folder is
//! for. The product is the `beacon-sandbox` binary, and [`main`] is the whole public API.

mod agent;
mod analysis;
mod base;
mod beacon;
mod cli;
mod engine;
mod format;
mod guest;
mod store;
mod tui;

/// Runs the command line, as the binary does.
pub fn main() -> std::process::ExitCode {
    // The native provider starts this same program again, as the supervisor of a guest.
    #[cfg(target_os = "linux")]
    if let Some(exit_code) = guest::provider::native::run_if_supervisor() {
        return exit_code;
    }
    cli::main()
}

/// What the tests and benchmarks reach into. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub mod provider {
        pub use crate::format::record::ProviderKind;
        pub use crate::guest::provider::*;
    }
    pub use crate::agent::{AgentLaunchOptions, AgentName, DUMMY_ROOT_CERTIFICATE_PATH};
    pub use crate::analysis::judge::JudgeOptions;
    pub use crate::base::app_directories::AppDirectories;
    pub use crate::base::error::UserError;
    pub use crate::base::progress::ProgressReporter;
    pub use crate::beacon::reference;
    pub use crate::engine::jobs::RunVerifier;
    pub use crate::format::record::CollectionMode;
    pub use crate::format::scenario::Scenario;
    pub use crate::guest::package::AgentProgram;
    pub use crate::store::verdict::VerdictOutcome;

    /// The scripted model, playing these steps for an agent.
    pub fn scripted_model(
        agent: AgentName,
        steps: serde_json::Value,
    ) -> serde_json::Result<axum::Router> {
        use crate::guest::model::scripted::{ScriptPlayer, router};
        let scenario = Scenario {
            script: serde_json::from_value(steps)?,
            ..Scenario::default()
        };
        Ok(router(ScriptPlayer::new(agent.adapter(), &scenario)))
    }
}
