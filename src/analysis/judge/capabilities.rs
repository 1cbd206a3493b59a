//! Which capabilities each comparison bears on, and which a run has used.

use super::comparison::{ComparisonOutcome, RuleComparison};
use super::context::JudgeContext;
use super::event_source::EventSource;
use super::rule_table::{CapabilityRole, rule_spec};
use super::wording::rule_check_name;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::record::{CallOutcome, EvidenceHop, ReportedEventKind, ToolKind, UsageMeasure};
use crate::format::scenario::JudgeRule;
use crate::store::capability::{CapabilityResult, CapabilityResults, CaptureCapability};

/// An empty showing for each thing that was done. One that stays empty was not sent.
pub fn used_capabilities(case: &JudgeContext<'_>) -> CapabilityResults {
    let did = case.did;
    let of_calls = did.calls.iter().flat_map(|call| {
        [
            of_tool(call.tool.kind).filter(|_| call.outcome.was_executed()),
            (call.user_answer == Some(PermissionAnswer::Allow))
                .then_some(CaptureCapability::Approval),
            call.outcome
                .was_denied_or_unanswered()
                .then_some(CaptureCapability::Denial),
            (call.outcome == CallOutcome::Failed).then_some(CaptureCapability::Failure),
        ]
    });
    let has_answered = did
        .final_report
        .as_ref()
        .is_some_and(|ending| ending.failed == Some(false));
    let of_session = [
        CaptureCapability::Prompt,
        CaptureCapability::Tokens,
        CaptureCapability::Cost,
    ]
    .into_iter()
    .filter(|_| has_answered);
    // Without the tap, or in a replay of part of a session, silence proves nothing.
    let knows_all_sent = case.is_tapped() && !case.is_replay() && !case.was_killed();
    of_calls
        .flatten()
        .chain(of_session)
        .filter(|_| knows_all_sent)
        .map(|used| (used, CapabilityResult::default()))
        .collect()
}

fn of_tool(kind: ToolKind) -> Option<CaptureCapability> {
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

/// The capability of which a source is the report.
fn of_source(source: &EventSource<'_>) -> Option<CaptureCapability> {
    let decision = || {
        source.call.map(|call| {
            if call.outcome.was_denied_or_unanswered() {
                CaptureCapability::Denial
            } else {
                CaptureCapability::Approval
            }
        })
    };
    match source.kind {
        ReportedEventKind::Prompt | ReportedEventKind::HookPrompt => {
            Some(CaptureCapability::Prompt)
        }
        ReportedEventKind::Result | ReportedEventKind::HookAfter => of_tool(source.tool()?.kind),
        ReportedEventKind::Decision | ReportedEventKind::HookDecision => decision(),
        ReportedEventKind::HookSubagentStart | ReportedEventKind::HookSubagentStop => {
            Some(CaptureCapability::Subagent)
        }
        ReportedEventKind::Tokens | ReportedEventKind::HookTurn => Some(CaptureCapability::Tokens),
        ReportedEventKind::Cost => Some(CaptureCapability::Cost),
        _ => None,
    }
}

/// The capability that a comparison bears on, and whether the comparison is of its essence.
fn bearing(comparison: &RuleComparison<'_>) -> Option<(CaptureCapability, bool)> {
    let (field, source) = (comparison.field, comparison.source());
    let role = rule_spec(comparison.rule).capability;
    if role == CapabilityRole::Redaction {
        return Some((CaptureCapability::Redaction, true));
    }
    if field == UsageMeasure::Cost.log_field() {
        return Some((CaptureCapability::Cost, true));
    }
    if field.starts_with("gen_ai.usage.") {
        return Some((CaptureCapability::Tokens, true));
    }

    let source = source?;
    match role {
        CapabilityRole::CallFailure => source
            .is_failed_call_end()
            .then_some((CaptureCapability::Failure, true)),
        CapabilityRole::Decision if source.kind == ReportedEventKind::Result => {
            Some((CaptureCapability::Approval, field == "approval.decision"))
        }
        CapabilityRole::Presence => Some((of_source(source)?, false)),
        CapabilityRole::Value | CapabilityRole::Decision => {
            let capability = of_source(source)?;
            Some((capability, essence(capability) == Some(field)))
        }
        CapabilityRole::Unrelated | CapabilityRole::Redaction => None,
    }
}

/// The field without which a capability counts as missing.
fn essence(capability: CaptureCapability) -> Option<&'static str> {
    match capability {
        CaptureCapability::Prompt => Some("prompt.text"),
        CaptureCapability::Command => Some("command.command"),
        CaptureCapability::Read | CaptureCapability::Write | CaptureCapability::Edit => {
            Some("file.path")
        }
        CaptureCapability::Mcp => Some("mcp.tool"),
        CaptureCapability::Approval | CaptureCapability::Denial | CaptureCapability::Subagent => {
            Some("event.action")
        }
        CaptureCapability::Failure
        | CaptureCapability::Tokens
        | CaptureCapability::Cost
        | CaptureCapability::Redaction => None,
    }
}

/// Adds a comparison, which was filed under `rule`, to the capability that it bears on.
pub fn record_comparison(
    showings: &mut CapabilityResults,
    comparison: &RuleComparison<'_>,
    rule: JudgeRule,
    ruling: &ComparisonOutcome,
) {
    let Some((capability, is_essence)) = bearing(comparison) else {
        return;
    };
    let (is_kept, is_beacons) = (
        *ruling == ComparisonOutcome::Passed,
        comparison.hop != EvidenceHop::DidToSent,
    );
    if is_kept && !(is_essence && is_beacons) {
        return;
    }
    let showing = showings.entry(capability).or_default();
    *match (is_kept, is_beacons, is_essence) {
        (true, ..) => &mut showing.right,
        (false, false, _) => &mut showing.unsent,
        (false, true, true) => &mut showing.wrong,
        (false, true, false) => &mut showing.flawed,
    } += 1;
    match ruling {
        ComparisonOutcome::Passed => {}
        ComparisonOutcome::Excused(gap) => _ = showing.gaps.insert(gap.clone()),
        ComparisonOutcome::Failed(_) => _ = showing.failures.insert(rule_check_name(rule)),
    }
}
