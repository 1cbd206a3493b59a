//! Links each telemetry record that the agent sent to the tool call or prompt that it reports.
//!
//! The result for each record is a *source*, which holds all that is known about it. Later checks
//! compare the record with what the agent did, and Beacon's event with the record.

use std::collections::HashSet;

use super::time_windows::{CLOCK_SLACK, agent_activity_window, replay_window};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::{EventSource, TimeWindow};
use crate::format::record::did::{DidCall, DidPrompt, PromptAuthor};
use crate::format::record::sent::{SentCall, SentEntry, decision_allows_call};
use crate::format::record::{CallOutcome, ReportedEventKind, ToolKind};

/// Returns a source for each sent record, in the order of the records.
pub fn link_sent_records<'a>(context: &'a JudgeContext<'a>) -> Vec<EventSource<'a>> {
    // A record of the kind `Metric` stands for a metric with all of its data points. It has no
    // single time, so Beacon logs the time of its arrival.
    let metric_window = if context.is_replay() {
        replay_window(context)
    } else {
        agent_activity_window(context).map(|window| window.widened(CLOCK_SLACK))
    };

    let records = context.sent.entries.iter();
    let mut sources: Vec<EventSource<'a>> = records
        .map(|record| source_for_record(context, record, metric_window))
        .collect();
    link_calls_without_ids(context, &mut sources);
    link_prompts(context, &mut sources);
    sources
}

/// Returns whether a record names the tool that the call used. Any two MCP tools count as the same.
pub fn is_same_tool(call: &DidCall, sent: &SentCall) -> bool {
    call.tool.name == sent.tool.name
        || (call.tool.kind == ToolKind::Mcp && sent.tool.kind == ToolKind::Mcp)
}

/// Returns whether the source's record holds a decision that denies the call.
pub fn is_rejection(source: &EventSource<'_>) -> bool {
    let decision = source.sent_call().and_then(|sent| sent.decision.as_ref());
    decision.is_some_and(|decision| decision_allows_call(&decision.value) == Some(false))
}

/// Returns the source for a record, linked to its call if the record has that call's id. Its
/// session is that of the call, or else the one that the record names, or else the main one.
fn source_for_record<'a>(
    context: &'a JudgeContext<'a>,
    record: &'a SentEntry,
    metric_window: Option<TimeWindow>,
) -> EventSource<'a> {
    let did = context.did;
    let call = record
        .call()
        .and_then(|sent| did.call_index(sent.id.as_ref()?))
        .map(|index| &did.calls[index]);
    let session = call
        .map(|call| call.session.as_str())
        .or(record.interpreted.session.as_deref())
        .or(did.main_session.as_deref());
    let window = match record.interpreted.kind {
        ReportedEventKind::Metric => metric_window,
        // The tokens that a span adds up were used between its start and its end.
        ReportedEventKind::Tokens => {
            TimeWindow::spanning(record.time.into_iter().chain(record.envelope.span_end))
        }
        _ => TimeWindow::spanning(record.time),
    };

    EventSource {
        sent_record: Some(record),
        call,
        session,
        window,
        ..EventSource::from_kind(record.interpreted.kind)
    }
}

/// The ways in which a record disagrees with a call. Lower is better, and the fields are compared
/// in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CallDisagreement {
    has_other_command_or_path: bool,
    /// Whether the agent refused the call itself, in which case it need not send any record.
    was_refused: bool,
    has_other_outcome: bool,
    has_other_decision: bool,
}

impl CallDisagreement {
    fn between(call: &DidCall, sent: &SentCall, was_sent_as_rejected: bool) -> Self {
        let has_other_command =
            sent.tool.command.is_some() && sent.tool.command != call.tool.command;
        let sent_path = sent.tool.path.as_ref();
        let has_other_path = sent_path.is_some_and(|path| !call.tool.matches_path(path));
        let has_failed = call.outcome != CallOutcome::Succeeded;
        Self {
            has_other_command_or_path: has_other_command || has_other_path,
            was_refused: call.outcome == CallOutcome::Refused,
            has_other_outcome: sent.failed.is_some_and(|failed| failed != has_failed),
            has_other_decision: was_sent_as_rejected != call.outcome.was_denied_or_unanswered(),
        }
    }
}

/// Links the records that are about a tool call but have no call id. Each gets the call that it
/// disagrees with least, and a tie goes to the earliest call. The call must be of the same session
/// and tool, and must not have a record of that type already.
fn link_calls_without_ids<'a>(context: &'a JudgeContext<'a>, sources: &mut [EventSource<'a>]) {
    let mut linked_calls: HashSet<(usize, &str)> = sources
        .iter()
        .filter_map(|source| Some((source.call?.number, record_type(source))))
        .collect();

    for source in sources {
        let Some(sent) = source.sent_call().filter(|sent| sent.id.is_none()) else {
            continue;
        };
        let was_sent_as_rejected = is_rejection(source);
        let candidates = context.did.calls.iter().filter(|call| {
            Some(call.session.as_str()) == source.session
                && is_same_tool(call, sent)
                && !linked_calls.contains(&(call.number, record_type(source)))
        });
        source.call = candidates
            .min_by_key(|call| CallDisagreement::between(call, sent, was_sent_as_rejected));
        if let Some(call) = source.call {
            linked_calls.insert((call.number, record_type(source)));
        }
    }
}

/// Returns the type of a source's record. A call may have several repeats, each of its own name.
fn record_type<'a>(source: &EventSource<'a>) -> &'a str {
    match source.sent_record {
        Some(record) if source.kind == ReportedEventKind::Repeat => &record.interpreted.name,
        _ => source.kind.into(),
    }
}

/// Links each prompt record to a prompt of its session. Records are first linked to prompts with
/// the same text, and the rest are then paired in order. A prompt that the agent gave itself, as
/// when a background task ends, is linked only by its text.
fn link_prompts<'a>(context: &'a JudgeContext<'a>, sources: &mut [EventSource<'a>]) {
    let comparer = context.text_comparer();
    let mut unlinked_prompts: Vec<_> = context.did.prompts.iter().enumerate().collect();

    link_prompts_where(sources, &mut unlinked_prompts, |prompt, sent_text| {
        let text = prompt.text.as_ref();
        text.is_some_and(|text| comparer.is_copy(text, sent_text))
    });
    link_prompts_where(sources, &mut unlinked_prompts, |prompt, _| {
        prompt.author != PromptAuthor::Agent
    });
}

/// Links each prompt record that is still unlinked to the first prompt of its session for which
/// `is_match(prompt, sent_text)` is true, and removes that prompt from `unlinked_prompts`. That
/// list pairs each prompt with its index in the run.
fn link_prompts_where<'a>(
    sources: &mut [EventSource<'a>],
    unlinked_prompts: &mut Vec<(usize, &'a DidPrompt)>,
    is_match: impl Fn(&DidPrompt, &str) -> bool,
) {
    for source in sources {
        if source.kind != ReportedEventKind::Prompt || source.prompt.is_some() {
            continue;
        }
        let sent_text = source
            .sent_record
            .and_then(SentEntry::prompt)
            .unwrap_or_default();
        let position = unlinked_prompts.iter().position(|(_, prompt)| {
            Some(prompt.session.as_str()) == source.session && is_match(prompt, sent_text)
        });
        if let Some(position) = position {
            source.prompt = Some(unlinked_prompts.remove(position));
        }
    }
}
