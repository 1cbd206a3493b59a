//! Counts a run's passed and failed comparisons by capability. The counts fill the capability
//! matrix, a table that shows what Beacon captures of each agent.
//!
//! A capability is a kind of agent activity that an audit asks about, such as commands or file
//! reads. Its *key field* is the value without which it counts as not captured, such as the text of
//! a command. These counts never change the outcome of a run.
//!
//! A *comparison* checks one value against Beacon's log, or against what the agent sent to Beacon.
//! Its *source* is the prompt, tool call or other activity that the logged event should report.

use super::comparison::{ComparisonOutcome, RuleComparison};
use super::context::JudgeContext;
use super::event_source::EventSource;
use super::rule_table::{CapabilityRole, rule_spec};
use super::wording::rule_check_name;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::record::{CallOutcome, EvidenceHop, ReportedEventKind, ToolKind, UsageMeasure};
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::ACTION_FIELD;
use crate::store::capability::{CapabilityResult, CapabilityResults, CaptureCapability};

/// Returns a result with all counts at zero for each capability that the agent used in this run.
/// If no comparison is later added to a result, the agent did not send that activity to Beacon.
pub fn used_capabilities(context: &JudgeContext<'_>) -> CapabilityResults {
    let mut results = CapabilityResults::new();

    // A lack of comparisons proves nothing unless all of the session's telemetry was recorded.
    let is_all_telemetry_known =
        context.is_tapped() && !context.is_replay() && !context.was_killed();
    if !is_all_telemetry_known {
        return results;
    }

    let mut mark_used = |capability| {
        results.insert(capability, CapabilityResult::default());
    };
    for call in &context.did.calls {
        if call.outcome.was_executed()
            && let Some(capability) = capability_of_tool(call.tool.kind)
        {
            mark_used(capability);
        }
        if call.user_answer == Some(PermissionAnswer::Allow) {
            mark_used(CaptureCapability::Approval);
        }
        if call.outcome.was_denied_or_unanswered() {
            mark_used(CaptureCapability::Denial);
        }
        if call.outcome == CallOutcome::Failed {
            mark_used(CaptureCapability::Failure);
        }
    }

    let final_report = context.did.final_report.as_ref();
    if final_report.is_some_and(|report| report.failed == Some(false)) {
        // Every successful session had a prompt and used the model.
        mark_used(CaptureCapability::Prompt);
        mark_used(CaptureCapability::Tokens);
        // Only a reader can tell whether the agent sent a cost.
        if context.telemetry_profile().has_reader {
            mark_used(CaptureCapability::Cost);
        }
    }
    results
}

/// Adds a comparison's outcome to the capability that it tests, if it tests one. The ledger, which
/// records every comparison, calls this. `reported_rule` is the rule under which the ledger reports
/// a failure of the comparison.
pub fn record_comparison(
    results: &mut CapabilityResults,
    comparison: &RuleComparison<'_>,
    reported_rule: JudgeRule,
    outcome: &ComparisonOutcome,
) {
    if *outcome == ComparisonOutcome::Passed && is_failure_shown_by_action(comparison) {
        results.entry(CaptureCapability::Failure).or_default().right += 1;
    }
    let Some(tested) = tested_capability(comparison) else {
        return;
    };
    let is_about_agent = comparison.hop == EvidenceHop::DidToSent;

    if *outcome == ComparisonOutcome::Passed {
        // Only a key field that reached the log shows that the capability is captured.
        if tested.is_key_field && !is_about_agent {
            results.entry(tested.capability).or_default().right += 1;
        }
        return;
    }

    let result = results.entry(tested.capability).or_default();
    if is_about_agent {
        // The agent did not send the value correctly, so Beacon could not have logged it.
        result.unsent += 1;
    } else if tested.is_key_field {
        result.wrong += 1;
    } else {
        // Only a lesser detail is wrong, and not the key field.
        result.flawed += 1;
    }

    if let ComparisonOutcome::Excused(gap_id) = outcome {
        result.gaps.insert(gap_id.clone());
    } else {
        result.failures.insert(rule_check_name(reported_rule));
    }
}

/// Whether this is the action of a failed call that has no other field to show its failure.
fn is_failure_shown_by_action(comparison: &RuleComparison<'_>) -> bool {
    let is_failed_hook_call = |source: &EventSource<'_>| {
        source.kind == ReportedEventKind::HookAfter
            && source.is_failed_call_end()
            && source.reported_exit_code().is_none()
    };
    comparison.field == ACTION_FIELD && comparison.source().is_some_and(is_failed_hook_call)
}

/// The capability that one comparison tests.
struct TestedCapability {
    capability: CaptureCapability,
    /// Whether the comparison is of the capability's key field, and not of a lesser detail.
    is_key_field: bool,
}

impl TestedCapability {
    fn by_key_field(capability: CaptureCapability) -> Self {
        Self {
            capability,
            is_key_field: true,
        }
    }
}

/// Returns the capability that a comparison tests, or `None` if it tests none. Redaction is
/// recognised by the comparison's rule, and tokens and cost by its field. Any other capability
/// follows from the rule and the source together.
fn tested_capability(comparison: &RuleComparison<'_>) -> Option<TestedCapability> {
    let field = comparison.field;
    let role = rule_spec(comparison.rule).capability;
    if role == CapabilityRole::Redaction {
        return Some(TestedCapability::by_key_field(CaptureCapability::Redaction));
    }
    if field == UsageMeasure::Cost.log_field() {
        return Some(TestedCapability::by_key_field(CaptureCapability::Cost));
    }
    if field.starts_with("gen_ai.usage.") {
        return Some(TestedCapability::by_key_field(CaptureCapability::Tokens));
    }

    let source = comparison.source()?;
    match role {
        CapabilityRole::CallFailure => source
            .is_failed_call_end()
            .then_some(TestedCapability::by_key_field(CaptureCapability::Failure)),
        // A tool's result can carry the decision that allowed the call. That tests approvals, and
        // not the tool's own capability.
        CapabilityRole::Decision if source.kind == ReportedEventKind::Result => {
            Some(TestedCapability {
                capability: CaptureCapability::Approval,
                is_key_field: field == "approval.decision",
            })
        }
        CapabilityRole::Presence => Some(TestedCapability {
            capability: capability_of_source(source)?,
            is_key_field: false,
        }),
        CapabilityRole::Value | CapabilityRole::Decision => {
            let capability = capability_of_source(source)?;
            Some(TestedCapability {
                capability,
                is_key_field: key_fields_of(capability).contains(&field),
            })
        }
        CapabilityRole::Unrelated | CapabilityRole::Redaction => None,
    }
}

/// Returns the capability that a call of this kind of tool uses, if the matrix has one for it.
fn capability_of_tool(kind: ToolKind) -> Option<CaptureCapability> {
    match kind {
        ToolKind::Shell => Some(CaptureCapability::Command),
        ToolKind::Read => Some(CaptureCapability::Read),
        ToolKind::Write => Some(CaptureCapability::Write),
        ToolKind::Edit | ToolKind::Delete => Some(CaptureCapability::Edit),
        ToolKind::Mcp => Some(CaptureCapability::Mcp),
        ToolKind::Subagent => Some(CaptureCapability::Subagent),
        ToolKind::Search | ToolKind::Fetch | ToolKind::Other => None,
    }
}

/// Returns the capability that the event for this source should capture, if there is one.
fn capability_of_source(source: &EventSource<'_>) -> Option<CaptureCapability> {
    match source.kind {
        ReportedEventKind::Prompt | ReportedEventKind::HookPrompt => {
            Some(CaptureCapability::Prompt)
        }
        ReportedEventKind::Result | ReportedEventKind::HookAfter => {
            capability_of_tool(source.tool()?.kind)
        }
        ReportedEventKind::Decision | ReportedEventKind::HookDecision => {
            if source.call?.outcome.was_denied_or_unanswered() {
                Some(CaptureCapability::Denial)
            } else {
                Some(CaptureCapability::Approval)
            }
        }
        ReportedEventKind::HookSubagentStart | ReportedEventKind::HookSubagentStop => {
            Some(CaptureCapability::Subagent)
        }
        ReportedEventKind::Tokens | ReportedEventKind::HookTurn => Some(CaptureCapability::Tokens),
        ReportedEventKind::Cost => Some(CaptureCapability::Cost),
        _ => None,
    }
}

/// Returns the dotted paths of a capability's key fields. There are none for the capabilities that
/// [`tested_capability`] recognises by their rule or by their usage fields.
fn key_fields_of(capability: CaptureCapability) -> &'static [&'static str] {
    match capability {
        CaptureCapability::Prompt => &["prompt.text"],
        CaptureCapability::Command => &["command.command"],
        CaptureCapability::Read | CaptureCapability::Write | CaptureCapability::Edit => {
            &["file.path"]
        }
        CaptureCapability::Mcp => &["mcp.server", "mcp.tool"],
        CaptureCapability::Approval | CaptureCapability::Denial | CaptureCapability::Subagent => {
            &[ACTION_FIELD]
        }
        CaptureCapability::Failure
        | CaptureCapability::Tokens
        | CaptureCapability::Cost
        | CaptureCapability::Redaction => &[],
    }
}
