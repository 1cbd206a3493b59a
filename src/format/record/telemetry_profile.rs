//! Describes what an agent sends to Beacon when nothing is wrong. The judge (which later checks the
//! saved run) expects exactly this much from the agent.

use super::usage::{ModelUsage, UsageMeasure};

/// What one agent includes in its telemetry, and how it calls Beacon's hooks, which are programs
/// that run around each step.
#[derive(Clone, Copy, Debug)]
pub struct TelemetryProfile {
    /// Whether we have code that reads the agent's output, telemetry and hook calls. Without it,
    /// the other fields mean nothing, and the log is checked only against what the model saw.
    pub has_reader: bool,
    /// Whether the agent exports OpenTelemetry (OTLP) data at all.
    pub exports_otlp: bool,
    /// For some tools, the agent reports the decision to allow or deny a call separately from the
    /// call's result. These are the names of those tools. `None` means every tool.
    pub tools_with_decisions: Option<&'static [&'static str]>,
    /// Whether the decision record of a shell call includes the command.
    pub decisions_have_commands: bool,
    /// The measures that the agent reports in its record of each request to the model.
    pub usage_in_requests: &'static [UsageMeasure],
    /// The measures that the agent adds up, and reports as metrics or in a span for each prompt.
    pub usage_in_metrics: &'static [UsageMeasure],
    /// If the agent can report its tokens in a span, the name of a span that is always its child.
    pub usage_span_child: Option<&'static str>,
    /// Whether the count of input tokens that the agent sends includes those that were read from
    /// the model's prompt cache or written to it.
    pub input_includes_cache: bool,
    /// Whether the count of input tokens in the "did" record includes them.
    pub did_input_includes_cache: bool,
    /// Whether the agent's metrics say which session they belong to.
    pub metrics_have_sessions: bool,
    /// The text that replaces a secret in the agent's own output, if it masks secrets there. Its
    /// telemetry still has the secret itself.
    pub secret_mask: Option<&'static str>,
    /// Whether the agent's own records have a call as it ran, if a user's hook has rewritten it.
    pub shows_rewritten_calls: bool,
    /// The tool whose input is a program that calls other tools, if the agent has one.
    pub program_tool: Option<&'static str>,
    pub hook_mechanism: HookMechanism,
}

/// What calls Beacon's hook program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookMechanism {
    NoHooks,
    /// The agent calls it at fixed points of a session, such as before each tool call.
    Lifecycle,
    /// A plugin of Beacon's queues the agent's events, and calls it for each.
    Plugin,
    /// The agent calls it when a process starts and when an answer ends, but only if its user has
    /// trusted the hooks. A run does not trust them unless its scenario does.
    OnceTrusted,
}

impl TelemetryProfile {
    /// The profile of an agent that exports its prompts and the results of its calls over OTLP, and
    /// has no decision records, usage or hooks. Other profiles are written as changes to this one.
    pub const OTLP_ONLY: Self = Self {
        has_reader: true,
        exports_otlp: true,
        tools_with_decisions: Some(&[]),
        decisions_have_commands: true,
        usage_in_requests: &[],
        usage_in_metrics: &[],
        usage_span_child: None,
        input_includes_cache: false,
        did_input_includes_cache: false,
        metrics_have_sessions: true,
        secret_mask: None,
        shows_rewritten_calls: true,
        program_tool: None,
        hook_mechanism: HookMechanism::NoHooks,
    };

    /// Returns usage from the "did" record with counts that do not overlap, as Beacon's must be.
    pub fn disjoint_usage(&self, counted: ModelUsage) -> ModelUsage {
        if self.did_input_includes_cache {
            counted.with_uncached_input()
        } else {
            counted
        }
    }

    /// Whether the agent sends a separate decision record for a call of the tool with this name.
    pub fn sends_decision(&self, tool_name: &str) -> bool {
        match self.tools_with_decisions {
            Some(tool_names) => tool_names.contains(&tool_name),
            None => true,
        }
    }
}
