//! Which call or prompt each sent record tells of.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::{EventSource, TimeWindow};
use crate::analysis::judge::text_comparison::{LoggedTextComparer, RAW_LIMIT};
use crate::format::record::did::{DidCall, PromptAuthor};
use crate::format::record::sent::{SentCall, SentEntry};
use crate::format::record::{CallOutcome, ReportedEventKind, ToolKind};

/// For what happens before a session's first known time or after its last, on a machine that may be very busy.
pub const CLOCK_SLACK: SignedDuration = SignedDuration::from_mins(2);

/// From the first to the last time at which the agent is known to have been at work.
pub fn agent_activity_window(case: &JudgeContext<'_>) -> Option<TimeWindow> {
    let sent = case
        .sent
        .entries
        .iter()
        .filter(|record| record.interpreted.kind != ReportedEventKind::Metric)
        .map(|record| record.time);
    let done = case
        .did
        .turns
        .iter()
        .map(|turn| turn.time)
        .chain(case.did.prompts.iter().map(|prompt| prompt.time));
    TimeWindow::spanning(sent.chain(done).flatten())
}

/// A source for each sent record, in their order.
pub fn link_sent_records<'a>(case: &'a JudgeContext<'a>) -> Vec<EventSource<'a>> {
    let hours = agent_activity_window(case);
    let source = |record: &'a SentEntry| {
        let call = record
            .call()
            .and_then(|sent| case.did.call_index(sent.id.as_ref()?))
            .map(|index| &case.did.calls[index]);
        let session = call
            .map(|call| &call.session)
            .or(record.interpreted.session.as_ref())
            .or(case.did.main_session.as_ref());
        let window = if record.interpreted.kind == ReportedEventKind::Metric {
            arrival(case, hours)
        } else {
            TimeWindow::spanning(record.time)
        };
        EventSource {
            sent_record: Some(record),
            call,
            session: session.map(String::as_str),
            window,
            ..EventSource::from_kind(record.interpreted.kind)
        }
    };
    let mut sources: Vec<EventSource<'a>> = case.sent.entries.iter().map(source).collect();
    link_calls_without_ids(case, &mut sources);
    link_prompts(case, &mut sources);
    sources
}

/// A whole metric has no time of its own, and gets that of its arrival.
fn arrival(case: &JudgeContext<'_>, hours: Option<TimeWindow>) -> Option<TimeWindow> {
    if case.is_replay() {
        replay_window(case)
    } else {
        hours.map(|window| window.widened(CLOCK_SLACK))
    }
}

/// When a record that was made at this time can have reached the collector.
pub fn arrival_window(case: &JudgeContext<'_>, made: Timestamp) -> Option<TimeWindow> {
    const LONGEST_WAY: SignedDuration = SignedDuration::from_secs(15);
    if case.is_replay() {
        replay_window(case)
    } else {
        Some(TimeWindow {
            from: made,
            to: made.checked_add(LONGEST_WAY).ok()?,
        })
    }
}

/// When a replay took place, by the host's clock. Its records keep the times of their session.
pub fn replay_window(case: &JudgeContext<'_>) -> Option<TimeWindow> {
    let run = &case.meta.run;
    let ended = |started: Timestamp| {
        started
            .checked_add(std::time::Duration::from_millis(run.duration_ms?))
            .ok()
    };
    TimeWindow::spanning(
        run.started_at
            .into_iter()
            .chain(run.started_at.and_then(ended)),
    )
    .map(|window| window.widened(CLOCK_SLACK))
}

pub fn is_same_tool(call: &DidCall, sent: &SentCall) -> bool {
    call.tool.name == sent.tool.name
        || (call.tool.kind == ToolKind::Mcp && sent.tool.kind == ToolKind::Mcp)
}

/// Such a record goes to the first call of its tool that it agrees with, or else to the first.
fn link_calls_without_ids<'a>(case: &'a JudgeContext<'a>, sources: &mut [EventSource<'a>]) {
    let mut taken: HashSet<(usize, ReportedEventKind)> = sources
        .iter()
        .filter_map(|source| Some((source.call?.number, source.kind)))
        .collect();
    for source in sources {
        let Some(sent) = source.sent_call().filter(|sent| sent.id.is_none()) else {
            continue;
        };
        let is_rejection =
            sent.decision.as_ref().and_then(|decision| {
                crate::format::record::sent::is_allow_decision(&decision.value)
            }) == Some(false);
        let is_free = |call: &&DidCall| {
            Some(call.session.as_str()) == source.session
                && is_same_tool(call, sent)
                && !taken.contains(&(call.number, source.kind))
        };
        let disagreement = |call: &&DidCall| {
            let other_command =
                sent.tool.command.is_some() && sent.tool.command != call.tool.command;
            let other_path = sent
                .tool
                .path
                .as_ref()
                .is_some_and(|path| !call.tool.matches_path(path));
            let other_end = sent
                .failed
                .is_some_and(|failed| failed != (call.outcome != CallOutcome::Succeeded));
            (
                other_command || other_path,
                call.outcome == CallOutcome::Refused,
                other_end,
                is_rejection != call.outcome.was_denied_or_unanswered(),
            )
        };
        source.call = case
            .did
            .calls
            .iter()
            .filter(is_free)
            .min_by_key(disagreement);
        taken.extend(source.call.map(|call| (call.number, source.kind)));
    }
}

/// Those with the same text first, and then the rest in their order.
fn link_prompts<'a>(case: &'a JudgeContext<'a>, sources: &mut [EventSource<'a>]) {
    let fidelity = LoggedTextComparer {
        canary: case.canary(),
        planted_secrets: &case.scenario.never_logged,
    };
    let mut free: Vec<_> = case.did.prompts.iter().enumerate().collect();
    for by_text in [true, false] {
        for source in sources
            .iter_mut()
            .filter(|source| source.kind == ReportedEventKind::Prompt && source.prompt.is_none())
        {
            let sent = source
                .sent_record
                .and_then(SentEntry::prompt)
                .unwrap_or_default();
            let found = free.iter().position(|(_, prompt)| {
                let has_text = || {
                    prompt
                        .text
                        .as_ref()
                        .is_some_and(|text| fidelity.is_copy(text, sent, RAW_LIMIT))
                };
                Some(prompt.session.as_str()) == source.session
                    && if by_text {
                        has_text()
                    } else {
                        prompt.author != PromptAuthor::Agent
                    }
            });
            source.prompt = found.map(|index| free.remove(index));
        }
    }
}
