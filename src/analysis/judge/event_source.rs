//! What an event should report: a record that was sent, or a step that a hook saw.

use std::borrow::Cow;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::format::record::did::{DidCall, DidPrompt, DidTurn};
use crate::format::record::hook::ParsedHookCall;
use crate::format::record::otlp::value_to_text;
use crate::format::record::sent::{SentCall, SentEntry, SentEntryDetail};
use crate::format::record::{CallOutcome, EvidenceHop, ModelUsage, ReportedEventKind, ToolUse};
use crate::format::scenario::condition::ConditionKey;

/// The times between which something happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeWindow {
    pub from: Timestamp,
    pub to: Timestamp,
}

impl TimeWindow {
    /// The shortest that holds all these times.
    pub fn spanning(times: impl IntoIterator<Item = Timestamp>) -> Option<Self> {
        let instants = times.into_iter().map(|time| Self {
            from: time,
            to: time,
        });
        instants.reduce(|a, b| Self {
            from: a.from.min(b.from),
            to: a.to.max(b.to),
        })
    }

    #[must_use]
    pub fn widened(self, slack: SignedDuration) -> Self {
        Self {
            from: self.from.checked_sub(slack).unwrap_or(self.from),
            to: self.to.checked_add(slack).unwrap_or(self.to),
        }
    }

    /// Beacon writes whole seconds, rounded down.
    pub fn contains(self, logged: Timestamp) -> bool {
        self.from.duration_since(logged) < SignedDuration::from_secs(1) && logged <= self.to
    }
}

/// One thing that should become one event, with all that is known of it.
#[derive(Clone, Copy, Debug)]
pub struct EventSource<'a> {
    pub kind: ReportedEventKind,
    pub sent_record: Option<&'a SentEntry>,
    /// The call of a hook that was to log it, where those were recorded.
    pub hook_call: Option<&'a ParsedHookCall>,
    pub call: Option<&'a DidCall>,
    /// With its index among the prompts.
    pub prompt: Option<(usize, &'a DidPrompt)>,
    /// The model's turn that it reports.
    pub turn: Option<&'a DidTurn>,
    /// The agent made no call after it before it ended.
    pub is_at_session_end: bool,
    /// The session in which it was done.
    pub session: Option<&'a str>,
    pub window: Option<TimeWindow>,
}

impl<'a> EventSource<'a> {
    pub fn from_kind(kind: ReportedEventKind) -> Self {
        Self {
            kind,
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

    pub fn from_call(kind: ReportedEventKind, call: &'a DidCall) -> Self {
        Self {
            call: Some(call),
            session: Some(&call.session),
            ..Self::from_kind(kind)
        }
    }

    /// The hop that ends in its event.
    pub fn hop(&self) -> EvidenceHop {
        if self.is_sent() {
            EvidenceHop::SentToLogged
        } else {
            EvidenceHop::DidToLogged
        }
    }

    /// Whether it is known what the collector or the hook was given.
    pub fn is_sent(&self) -> bool {
        self.sent_record.is_some() || self.hook_call.is_some()
    }

    pub fn sent_call(&self) -> Option<&'a SentCall> {
        self.sent_record?.call()
    }

    /// The call and its input as they stood at this stage: a hook that runs before a call sees it as it was asked for.
    pub fn call_as_done(&self) -> Option<(&'a ToolUse, &'a Value)> {
        let call = self.call?;
        let asked = call
            .before_hook_rewrite
            .as_ref()
            .filter(|_| self.kind == ReportedEventKind::HookBefore);
        Some(asked.map_or((&call.tool, &call.input), |(tool, input)| (tool, input)))
    }

    pub fn tool(&self) -> Option<&'a ToolUse> {
        self.call_as_seen_by_hook()
            .map(|(tool, _)| tool)
            .or_else(|| Some(&self.sent_call()?.tool))
    }

    /// The call and its input as a hook was shown them, or else as they were.
    pub fn call_as_seen_by_hook(&self) -> Option<(&'a ToolUse, &'a Value)> {
        let to_hook = self.hook_call.and_then(|hook| hook.payload.call.as_ref());
        to_hook
            .map(|(tool, input)| (tool, input))
            .or_else(|| self.call_as_done())
    }

    /// A call's id, as the collector or the hook was told it.
    pub fn reported_call_id(&self) -> Option<&'a String> {
        self.sent_call()
            .and_then(|sent| sent.id.as_ref())
            .or_else(|| self.hook_call?.payload.call_id.as_ref())
    }

    /// A call's exit code, as the collector or the hook was told it.
    pub fn reported_exit_code(&self) -> Option<i64> {
        self.sent_call()
            .and_then(|sent| sent.exit_code)
            .or_else(|| self.hook_call?.payload.exit_code)
    }

    /// The word for what was decided, as the collector or the hook was told it.
    pub fn reported_decision(&self) -> Option<&'a str> {
        let sent = self
            .sent_call()
            .and_then(|sent| Some(sent.decision.as_ref()?.value.as_str()));
        sent.or_else(|| self.hook_call?.payload.decision.as_deref())
    }

    /// What it counts: as it was sent, or else as it was.
    pub fn usage(&self) -> ModelUsage {
        let to_hook = self
            .hook_call
            .and_then(|hook| hook.payload.turn.as_ref())
            .map(|(_, usage)| *usage);
        self.sent_record
            .map(SentEntry::usage)
            .or(to_hook)
            .or(self.turn.map(|turn| turn.usage))
            .unwrap_or_default()
    }

    /// Whether a hook was told that the model or the session failed.
    pub fn is_model_or_session_failure(&self) -> bool {
        matches!(
            self.kind,
            ReportedEventKind::HookRetry | ReportedEventKind::HookError
        ) || (self.kind == ReportedEventKind::HookTurn
            && self.hook_call.is_some_and(|hook| hook.payload.failed))
    }

    /// Whether it is the end of a call, and that call failed.
    pub fn is_failed_call_end(&self) -> bool {
        let was_done = || {
            self.call.is_some_and(|call| {
                matches!(call.outcome, CallOutcome::Failed | CallOutcome::Interrupted)
            })
        };
        let was_sent = self
            .sent_call()
            .and_then(|sent| sent.failed)
            .or(self.hook_call.map(|hook| hook.payload.failed));
        matches!(
            self.kind,
            ReportedEventKind::Result | ReportedEventKind::HookAfter
        ) && was_sent.unwrap_or_else(was_done)
    }

    pub fn fact(&self, fact: &ConditionKey) -> Option<Cow<'a, str>> {
        match fact {
            ConditionKey::Kind => Some(<&str>::from(self.kind).into()),
            ConditionKey::Record => Some(self.sent_record?.interpreted.name.as_str().into()),
            ConditionKey::Tool => Some(self.tool()?.name.as_str().into()),
            ConditionKey::Command => self.tool()?.command.as_deref().map(Cow::from),
            ConditionKey::Path => self.tool()?.path.as_deref().map(Cow::from),
            ConditionKey::Fate => Some(<&str>::from(self.call?.outcome).into()),
            ConditionKey::Moment => self.is_at_session_end.then_some("closing".into()),
            ConditionKey::Export => self
                .sent_record?
                .is_in_large_export
                .then_some("over 4 MiB".into()),
            ConditionKey::Temporality => Some(
                if self.sent_record?.envelope.point()?.is_cumulative {
                    "cumulative"
                } else {
                    "delta"
                }
                .into(),
            ),
            ConditionKey::Series => {
                let SentEntryDetail::UsageAmount(_, increment) =
                    self.sent_record?.interpreted.detail
                else {
                    return None;
                };
                (increment != self.sent_record?.envelope.point()?.value)
                    .then_some("continued".into())
            }
            ConditionKey::Stderr if self.kind.is_hook() => Some(
                self.hook_call
                    .map_or("not recorded", |hook| &hook.run.stderr)
                    .into(),
            ),
            ConditionKey::Attribute(name) => {
                Some(value_to_text(self.sent_record?.attribute(name)?).into())
            }
            _ => None,
        }
    }

    /// Such as `tool_result` or `hook before`.
    pub fn stage_name(&self) -> String {
        self.sent_record.map_or_else(
            || self.kind.to_string().replace('-', " "),
            |record| record.interpreted.name.clone(),
        )
    }

    /// The value that says most about it.
    pub fn detail(&self) -> Option<&'a str> {
        let by_did = self
            .call
            .map(|call| call.subject.as_str())
            .or_else(|| self.prompt?.1.text.as_deref());
        self.sent_record
            .map(SentEntry::key_field)
            .or(self.hook_call.map(ParsedHookCall::key_field))
            .or(by_did)
    }
}
