//! Describes the *source* of a logged event: the one thing that the event should report, such as a
//! telemetry record that the agent sent, or a step for which the agent called a hook (a program of
//! Beacon's that runs around each step).
//!
//! The judge, which checks a saved run, pairs each event in Beacon's log with a source, and checks
//! the event's fields against what is known about that source. That knowledge comes from what the
//! agent *sent* to Beacon, and from what it *did* according to its own output and session files
//! ("the agent's own record").

use std::borrow::Cow;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::format::record::did::{DidCall, DidPrompt, DidTurn};
use crate::format::record::hook::ParsedHookCall;
use crate::format::record::otlp::value_to_text;
use crate::format::record::sent::{SentCall, SentEntry, SentEntryDetail, decision_allows_call};
use crate::format::record::{CallOutcome, EvidenceHop, ModelUsage, ReportedEventKind, ToolUse};
use crate::format::scenario::condition::ConditionKey;

/// The earliest and the latest time at which something can have happened. Both are inclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeWindow {
    pub from: Timestamp,
    pub to: Timestamp,
}

impl TimeWindow {
    /// Returns the shortest window that includes all of `times`, or `None` if there are none.
    pub fn spanning(times: impl IntoIterator<Item = Timestamp>) -> Option<Self> {
        let mut times = times.into_iter();
        let first = times.next()?;
        let mut window = Self {
            from: first,
            to: first,
        };
        for time in times {
            window.from = window.from.min(time);
            window.to = window.to.max(time);
        }
        Some(window)
    }

    /// Returns the window extended by `margin` at both ends. An end that would overflow is left
    /// where it is.
    #[must_use]
    pub fn widened(self, margin: SignedDuration) -> Self {
        Self {
            from: self.from.checked_sub(margin).unwrap_or(self.from),
            to: self.to.checked_add(margin).unwrap_or(self.to),
        }
    }

    /// Whether a time from Beacon's log fits this window. Beacon rounds times down to the second,
    /// so a time that is less than a second before the window fits too.
    pub fn contains(self, logged: Timestamp) -> bool {
        self.from.duration_since(logged) < SignedDuration::from_secs(1) && logged <= self.to
    }
}

/// How an event comes to report its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SourceRoute {
    /// It is the source's own event, from the collector, a hook or the installer.
    Usual,
    /// It is a further event that Beacon logs beside the source's own.
    Added,
    /// Beacon read the source from the agent's session files afterwards.
    Sync,
}

/// One thing that should become one event in Beacon's log, with everything that is known about it.
/// A field is `None` if it does not apply to this kind of source, or was not recorded.
#[derive(Clone, Copy, Debug)]
pub struct EventSource<'a> {
    pub kind: ReportedEventKind,
    pub route: SourceRoute,
    /// The telemetry record that the agent sent to Beacon's collector.
    pub sent_record: Option<&'a SentEntry>,
    /// The call of the hook that should have logged the event.
    pub hook_call: Option<&'a ParsedHookCall>,
    /// The tool call, according to the agent's own record.
    pub call: Option<&'a DidCall>,
    /// The prompt's index among the run's prompts, and the prompt itself.
    pub prompt: Option<(usize, &'a DidPrompt)>,
    /// The model's turn that the event reports.
    pub turn: Option<&'a DidTurn>,
    /// Whether the agent made no further tool call after this.
    pub is_at_session_end: bool,
    /// The id of the session, according to the agent's own record.
    pub session: Option<&'a str>,
    /// The window in which the event's time must lie.
    pub window: Option<TimeWindow>,
}

impl<'a> EventSource<'a> {
    /// Creates a source about which nothing but its kind is known.
    pub fn from_kind(kind: ReportedEventKind) -> Self {
        Self {
            kind,
            route: SourceRoute::Usual,
            sent_record: None,
            hook_call: None,
            call: None,
            prompt: None,
            turn: None,
            is_at_session_end: false,
            session: None,
            window: None,
        }
    }

    /// Creates a source for one stage of a tool call, such as its result.
    pub fn from_call(kind: ReportedEventKind, call: &'a DidCall) -> Self {
        Self {
            call: Some(call),
            session: Some(&call.session),
            ..Self::from_kind(kind)
        }
    }

    /// Returns the hop, which says what the logged event is compared with. It is sent → logged if
    /// we know what Beacon was sent, and otherwise did → logged.
    pub fn hop(&self) -> EvidenceHop {
        if self.is_sent() {
            EvidenceHop::SentToLogged
        } else {
            EvidenceHop::DidToLogged
        }
    }

    /// Whether it is known what the agent gave to Beacon's collector or hook.
    pub fn is_sent(&self) -> bool {
        self.sent_record.is_some() || self.hook_call.is_some()
    }

    /// Returns the tool call as the telemetry record describes it.
    pub fn sent_call(&self) -> Option<&'a SentCall> {
        self.sent_record?.call()
    }

    /// Returns the tool and its input, from the agent's own record. A hook can rewrite a call
    /// before it runs. For a `HookBefore` source, this returns the call as the model asked for it,
    /// and for any other source the call as it ran.
    pub fn call_as_done(&self) -> Option<(&'a ToolUse, &'a Value)> {
        let call = self.call?;
        if self.kind == ReportedEventKind::HookBefore
            && let Some((tool, input)) = &call.before_hook_rewrite
        {
            return Some((tool, input));
        }
        Some((&call.tool, &call.input))
    }

    /// Returns the tool and its input as the hook got them, or else as the agent recorded them.
    pub fn call_as_seen_by_hook(&self) -> Option<(&'a ToolUse, &'a Value)> {
        if let Some(hook_call) = self.hook_call
            && let Some((tool, input)) = &hook_call.payload.call
        {
            return Some((tool, input));
        }
        self.call_as_done()
    }

    /// Returns the tool that was called. It is taken from the hook's input, the agent's own record
    /// or the telemetry record, in that order of preference.
    pub fn tool(&self) -> Option<&'a ToolUse> {
        match self.call_as_seen_by_hook() {
            Some((tool, _input)) => Some(tool),
            None => Some(&self.sent_call()?.tool),
        }
    }

    /// Returns the id of the tool call, as the agent reported it to the collector or the hook.
    pub fn reported_call_id(&self) -> Option<&'a String> {
        let in_telemetry = self.sent_call().and_then(|call| call.id.as_ref());
        in_telemetry.or_else(|| self.hook_call?.payload.call_id.as_ref())
    }

    /// Returns the tool call's exit code, as the agent reported it to the collector or the hook.
    pub fn reported_exit_code(&self) -> Option<i64> {
        let in_telemetry = self.sent_call().and_then(|call| call.exit_code);
        in_telemetry.or_else(|| self.hook_call?.payload.exit_code)
    }

    /// Returns the permission decision, in the word that the agent gave the collector or the hook.
    pub fn reported_decision(&self) -> Option<&'a str> {
        if let Some(call) = self.sent_call()
            && let Some(decision) = &call.decision
        {
            return Some(&decision.value);
        }
        self.hook_call?.payload.decision.as_deref()
    }

    /// Returns whether a permission decision allowed the call, or `None` if the source reports no
    /// decision. If the source is a decision and has no word for it, it follows from how the call
    /// ended.
    pub fn was_allowed(&self) -> Option<bool> {
        if let Some(decision) = self.reported_decision() {
            return decision_allows_call(decision);
        }
        let is_decision = matches!(
            self.kind,
            ReportedEventKind::Decision | ReportedEventKind::HookDecision
        );
        let call = self.call?;
        is_decision.then(|| !call.outcome.was_denied_or_unanswered())
    }

    /// Returns the tokens and cost that this source counts. They are taken from the telemetry
    /// record, the hook's input or the agent's own record, in that order of preference.
    pub fn usage(&self) -> ModelUsage {
        // The source's own event has counted them.
        if self.route == SourceRoute::Added {
            return ModelUsage::default();
        }
        if let Some(record) = self.sent_record {
            return record.usage();
        }
        if let Some(hook_call) = self.hook_call
            && let Some((_, usage)) = &hook_call.payload.turn
        {
            return *usage;
        }
        self.turn.map(|turn| turn.usage).unwrap_or_default()
    }

    /// Whether this is a hook call that reports a failure of the model or of the session.
    pub fn is_model_or_session_failure(&self) -> bool {
        match self.kind {
            ReportedEventKind::HookRetry | ReportedEventKind::HookError => true,
            ReportedEventKind::HookTurn => self.hook_call.is_some_and(|hook| hook.payload.failed),
            _ => false,
        }
    }

    /// Whether this is the end of a tool call that failed. What the agent reported to Beacon takes
    /// precedence over its own record.
    pub fn is_failed_call_end(&self) -> bool {
        let is_call_end = matches!(
            self.kind,
            ReportedEventKind::Result | ReportedEventKind::HookAfter
        );
        if !is_call_end {
            return false;
        }

        if let Some(failed) = self.sent_call().and_then(|call| call.failed) {
            return failed;
        }
        if let Some(hook_call) = self.hook_call {
            return hook_call.payload.failed;
        }
        self.call.is_some_and(|call| match call.outcome {
            CallOutcome::Failed | CallOutcome::Interrupted => true,
            CallOutcome::Succeeded | CallOutcome::Unfinished => false,
            // Only the session files have a result for a call that never ran.
            CallOutcome::Denied | CallOutcome::Unanswered | CallOutcome::Refused => {
                self.route == SourceRoute::Sync
            }
        })
    }

    /// Returns this source's value for the condition `key`, or `None` if it has none. Conditions
    /// say where a known gap (a confirmed fault) or a mapping (an intended change in Beacon's log)
    /// applies.
    pub fn condition_value(&self, key: &ConditionKey) -> Option<Cow<'a, str>> {
        let value: &'a str = match key {
            ConditionKey::Kind => <&str>::from(self.kind),
            ConditionKey::Record => &self.sent_record?.interpreted.name,
            ConditionKey::Tool => &self.tool()?.name,
            ConditionKey::ToolKind => self.tool()?.kind.into(),
            ConditionKey::Route if self.route == SourceRoute::Added => "added",
            ConditionKey::Route if self.route == SourceRoute::Sync => "sync",
            ConditionKey::Signal => self.sent_record?.envelope.signal.into(),
            ConditionKey::Severity => &self.sent_record?.envelope.severity,
            ConditionKey::Failed
                if self.is_failed_call_end() || self.is_model_or_session_failure() =>
            {
                "yes"
            }
            ConditionKey::ExitCode => return Some(self.reported_exit_code()?.to_string().into()),
            ConditionKey::Decision if self.was_allowed()? => "allowed",
            ConditionKey::Decision => "denied",
            ConditionKey::Command => self.tool()?.command.as_deref()?,
            ConditionKey::Path => self.tool()?.path.as_deref()?,
            // A call's "fate" is how it ended, such as failed or denied.
            ConditionKey::Fate => <&str>::from(self.call?.outcome),
            ConditionKey::Moment if self.is_at_session_end => "closing",
            ConditionKey::Export if self.sent_record?.is_in_large_export => "over 4 MiB",
            ConditionKey::Temporality => {
                if self.sent_record?.envelope.point()?.is_cumulative {
                    "cumulative"
                } else {
                    "delta"
                }
            }
            ConditionKey::Series if self.is_continued_running_total() => "continued",
            ConditionKey::Stderr if self.kind.is_hook() => match self.hook_call {
                Some(hook_call) => &hook_call.run.stderr,
                None => "not recorded",
            },
            ConditionKey::Attribute(name) => {
                return Some(value_to_text(self.sent_record?.attribute(name)?).into());
            }
            _ => return None,
        };
        Some(value.into())
    }

    /// Whether this is a running total of tokens or cost that includes earlier data points. For
    /// example, a point of 150 that follows one of 100 adds only 50.
    fn is_continued_running_total(&self) -> bool {
        let Some(record) = self.sent_record else {
            return false;
        };
        let SentEntryDetail::UsageAmount(_, increment) = record.interpreted.detail else {
            return false;
        };
        let point = record.envelope.point();
        point.is_some_and(|point| increment != point.value)
    }

    /// Returns what a finding calls this source: the agent's name for the telemetry record, or
    /// else the kind in words, such as `hook before`.
    pub fn stage_name(&self) -> String {
        match self.sent_record {
            Some(record) => record.interpreted.name.clone(),
            None if self.route == SourceRoute::Sync => {
                self.kind.to_string().replace("hook-", "synced ")
            }
            None => self.kind.to_string().replace('-', " "),
        }
    }

    /// Returns the value that best identifies this source, such as its command, path or prompt.
    pub fn key_field(&self) -> Option<&'a str> {
        if let Some(record) = self.sent_record {
            return Some(record.key_field());
        }
        if let Some(hook_call) = self.hook_call {
            return Some(hook_call.key_field());
        }
        if let Some(call) = self.call {
            return Some(&call.subject);
        }
        let (_index, prompt) = self.prompt?;
        prompt.text.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_accepts_a_time_that_was_rounded_down_and_no_other() {
        let at = |milliseconds| Timestamp::from_millisecond(milliseconds).unwrap();
        let window = TimeWindow::spanning([at(12_000), at(10_500), at(11_000)]).unwrap();
        assert!(window.contains(at(10_000)));
        assert!(window.contains(at(12_000)));
        assert!(!window.contains(at(9_500)));
        assert!(!window.contains(at(12_001)));
    }
}
