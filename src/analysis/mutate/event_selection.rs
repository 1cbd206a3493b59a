//! Classifies the events of Beacon's log, so that a mutation (deliberate damage to a copy of a run)
//! can choose a suitable one to change.

use crate::format::record::ReportedEventKind;
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::record::sent::InterpretedEntry;
use crate::store::{RunEvidence, sent_from_log};

/// Whether the event reached Beacon by the agent's main channel: OTLP logs, or hooks for an agent
/// that exports no OTLP.
pub fn is_from_agent(event: &LoggedEvent<'_>, evidence: &RunEvidence) -> bool {
    let main_channel = if evidence.telemetry_profile.exports_otlp {
        LoggedEventChannel::Logs
    } else {
        LoggedEventChannel::Direct
    };
    event.channel() == main_channel && event.harness() == evidence.harness
}

/// Whether the event reports a prompt. Every run has one, and no build may log it wrongly.
pub fn is_prompt(event: &LoggedEvent<'_>, evidence: &RunEvidence) -> bool {
    has_kind(event, ReportedEventKind::Prompt, evidence)
}

/// Whether the event reports the result of a tool call.
pub fn is_call_result(event: &LoggedEvent<'_>, evidence: &RunEvidence) -> bool {
    has_kind(event, ReportedEventKind::Result, evidence)
}

/// Whether the event reports activity of this kind, such as a prompt.
pub fn has_kind(event: &LoggedEvent<'_>, kind: ReportedEventKind, evidence: &RunEvidence) -> bool {
    interpret_event(event, evidence).is_some_and(|interpreted| interpreted.kind == kind)
}

/// Works out what an event reports, from the copy of the OTLP entry in its `raw` field. For an
/// agent that has only hooks, it uses the event's action instead.
///
/// Returns `None` if the copy is missing or, for an agent that has only hooks, if the event is not
/// that agent's.
pub fn interpret_event(
    event: &LoggedEvent<'_>,
    evidence: &RunEvidence,
) -> Option<InterpretedEntry> {
    if evidence.telemetry_profile.exports_otlp {
        let entry = sent_from_log::otlp_entry_from_event(event)?;
        return Some(evidence.meta.agent().adapter().interpret_any_entry(&entry));
    }

    if event.harness() != evidence.harness {
        return None;
    }
    let kind = match event.action() {
        "prompt.submitted" => ReportedEventKind::Prompt,
        "approval.allowed" | "approval.denied" => ReportedEventKind::Decision,
        "command.executed" | "file.read" | "file.modified" | "mcp.tool_invoked" => {
            ReportedEventKind::Result
        }
        _ => ReportedEventKind::Activity,
    };
    Some(InterpretedEntry::new(kind, event.action()))
}
