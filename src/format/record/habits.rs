//! What an agent sends when all is well. The judge asks for no more than this, and for no less.

use super::route::Via;
use super::usage::Measure;

/// One agent's ways.
#[derive(Clone, Copy, Debug)]
pub struct Habits {
    /// It exports OTLP.
    pub exports: bool,
    /// The tools whose calls get a decision apart from their result. `None` stands for all.
    pub decides_on: Option<&'static [&'static str]>,
    pub decisions_have_commands: bool,
    /// What its records of requests count, and what its metrics do.
    pub in_requests: &'static [Measure],
    pub in_metrics: &'static [Measure],
    pub metrics_have_sessions: bool,
    /// What its own output has in place of a secret. It sends the secret itself.
    pub mask: Option<&'static str>,
    pub hooks: Hooking,
    /// The paths by which Beacon installs them.
    pub hooks_by: &'static [Via],
}

/// When Beacon's hook program is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hooking {
    Never,
    /// By the agent, at fixed moments of a session.
    Lifecycle,
    /// By a plugin of Beacon's, which queues the agent's events.
    Plugin,
}

impl Habits {
    /// Of an agent that sends its prompts and its calls as OTLP, and nothing else.
    pub const PLAIN: Self = Self {
        exports: true,
        decides_on: Some(&[]),
        decisions_have_commands: true,
        in_requests: &[],
        in_metrics: &[],
        metrics_have_sessions: true,
        mask: None,
        hooks: Hooking::Never,
        hooks_by: &[],
    };

    pub fn sends_decision(&self, tool: &str) -> bool {
        self.decides_on.is_none_or(|tools| tools.contains(&tool))
    }

    /// An agent that exports nothing has only its hooks, whatever collects.
    pub fn promises_hooks(&self, via: Via) -> bool {
        self.hooks_by.contains(&via) || !self.exports
    }
}
