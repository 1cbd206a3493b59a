//! Drives a real coding agent in a disposable Linux guest and checks that Beacon logged what it did.
//!
//! The product is the `beacon-sandbox` binary; [`main`] is the whole public API.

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

pub use cli::main;

/// What the tests and benchmarks reach into. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub mod provider {
        pub use crate::guest::provider::*;
    }
    pub use crate::agent::{AgentName, Launch, ROOT_CERTIFICATE};
    pub use crate::analysis::judge::Options;
    pub use crate::base::places::Places;
    pub use crate::base::problem::Problem;
    pub use crate::base::progress::Progress;
    pub use crate::beacon::reference;
    pub use crate::engine::jobs::Verifier;
    pub use crate::format::record::Via;
    pub use crate::format::scenario::Scenario;
    pub use crate::guest::package::Program;
    pub use crate::store::verdict::Outcome;

    /// The scripted model, playing these steps for an agent.
    pub fn scripted_model(
        agent: AgentName,
        steps: serde_json::Value,
    ) -> serde_json::Result<axum::Router> {
        use crate::guest::model::scripted::{Play, router};
        let scenario = Scenario {
            script: serde_json::from_value(steps)?,
            ..Scenario::default()
        };
        Ok(router(Play::new(agent.get(), &scenario)))
    }
}
