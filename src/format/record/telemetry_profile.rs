//! What an agent sends when all is well. The judge asks for no more than this, and for no less.

use super::collection::CollectionMode;
use super::usage::UsageMeasure;

/// One agent's ways.
#[derive(Clone, Copy, Debug)]
pub struct TelemetryProfile {
    /// It exports OTLP.
    pub exports_otlp: bool,
    /// The tools whose calls get a decision apart from their result. `None` stands for all.
    pub tools_with_decisions: Option<&'static [&'static str]>,
    pub decisions_have_commands: bool,
    /// What its records of requests count, and what its metrics do.
    pub usage_in_requests: &'static [UsageMeasure],
    pub usage_in_metrics: &'static [UsageMeasure],
    pub metrics_have_sessions: bool,
    /// What its own output has in place of a secret. It sends the secret itself.
    pub secret_mask: Option<&'static str>,
    pub hook_mechanism: HookMechanism,
    /// The paths by which Beacon installs them.
    pub modes_with_hooks: &'static [CollectionMode],
}

/// When Beacon's hook program is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookMechanism {
    NoHooks,
    /// By the agent, at fixed moments of a session.
    Lifecycle,
    /// By a plugin of Beacon's, which queues the agent's events.
    Plugin,
}

impl TelemetryProfile {
    /// Of an agent that sends its prompts and its calls as OTLP, and nothing else.
    pub const OTLP_ONLY: Self = Self {
        exports_otlp: true,
        tools_with_decisions: Some(&[]),
        decisions_have_commands: true,
        usage_in_requests: &[],
        usage_in_metrics: &[],
        metrics_have_sessions: true,
        secret_mask: None,
        hook_mechanism: HookMechanism::NoHooks,
        modes_with_hooks: &[],
    };

    pub fn sends_decision(&self, tool: &str) -> bool {
        self.tools_with_decisions
            .is_none_or(|tools| tools.contains(&tool))
    }

    /// An agent that exports nothing has only its hooks, whatever collects.
    pub fn expects_hooks(&self, via: CollectionMode) -> bool {
        self.modes_with_hooks.contains(&via) || !self.exports_otlp
    }
}
