//! What an event should report: a record that was sent, or a step that a hook saw.

use std::borrow::Cow;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::format::record::did::{Call, Prompt, Turn};
use crate::format::record::hook::HookCall;
use crate::format::record::otlp::as_text;
use crate::format::record::sent::{Detail, Record, SentCall};
use crate::format::record::{Fate, Hop, Kind, ToolUse, Usage};
use crate::format::scenario::condition::Fact;

/// The times between which something happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub from: Timestamp,
    pub to: Timestamp,
}

impl Window {
    /// The shortest that holds all these times.
    pub fn around(times: impl IntoIterator<Item = Timestamp>) -> Option<Self> {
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
    pub fn holds(self, logged: Timestamp) -> bool {
        self.from.duration_since(logged) < SignedDuration::from_secs(1) && logged <= self.to
    }
}

/// One thing that should become one event, with all that is known of it.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub kind: Kind,
    pub record: Option<&'a Record>,
    /// The call of a hook that was to log it, where those were recorded.
    pub hook: Option<&'a HookCall>,
    pub call: Option<&'a Call>,
    /// With its index among the prompts.
    pub prompt: Option<(usize, &'a Prompt)>,
    /// The model's turn that it reports.
    pub turn: Option<&'a Turn>,
    /// The agent made no call after it before it ended.
    pub is_closing: bool,
    /// The session in which it was done.
    pub session: Option<&'a str>,
    pub window: Option<Window>,
}

impl<'a> Source<'a> {
    pub fn of(kind: Kind) -> Self {
        Self {
            kind,
            record: None,
            hook: None,
            call: None,
            prompt: None,
            turn: None,
            is_closing: false,
            session: None,
            window: None,
        }
    }

    pub fn of_call(kind: Kind, call: &'a Call) -> Self {
        Self {
            call: Some(call),
            session: Some(&call.session),
            ..Self::of(kind)
        }
    }

    /// The hop that ends in its event.
    pub fn hop(&self) -> Hop {
        if self.is_sent() {
            Hop::SentToLogged
        } else {
            Hop::DidToLogged
        }
    }

    /// Whether it is known what the collector or the hook was given.
    pub fn is_sent(&self) -> bool {
        self.record.is_some() || self.hook.is_some()
    }

    pub fn sent_call(&self) -> Option<&'a SentCall> {
        self.record?.call()
    }

    /// The call and its input as they stood at this stage: a hook that runs before a call sees it as it was asked for.
    pub fn done(&self) -> Option<(&'a ToolUse, &'a Value)> {
        let call = self.call?;
        let asked = call
            .asked
            .as_ref()
            .filter(|_| self.kind == Kind::HookBefore);
        Some(asked.map_or((&call.tool, &call.input), |(tool, input)| (tool, input)))
    }

    pub fn tool(&self) -> Option<&'a ToolUse> {
        self.shown()
            .map(|(tool, _)| tool)
            .or_else(|| Some(&self.sent_call()?.tool))
    }

    /// The call and its input as a hook was shown them, or else as they were.
    pub fn shown(&self) -> Option<(&'a ToolUse, &'a Value)> {
        let to_hook = self.hook.and_then(|hook| hook.meaning.call.as_ref());
        to_hook
            .map(|(tool, input)| (tool, input))
            .or_else(|| self.done())
    }

    /// A call's id, as the collector or the hook was told it.
    pub fn told_call_id(&self) -> Option<&'a String> {
        self.sent_call()
            .and_then(|sent| sent.id.as_ref())
            .or_else(|| self.hook?.meaning.call_id.as_ref())
    }

    /// A call's exit code, as the collector or the hook was told it.
    pub fn told_exit_code(&self) -> Option<i64> {
        self.sent_call()
            .and_then(|sent| sent.exit_code)
            .or_else(|| self.hook?.meaning.exit_code)
    }

    /// The word for what was decided, as the collector or the hook was told it.
    pub fn told_decision(&self) -> Option<&'a str> {
        let sent = self
            .sent_call()
            .and_then(|sent| Some(sent.decision.as_ref()?.word.as_str()));
        sent.or_else(|| self.hook?.meaning.decision.as_deref())
    }

    /// What it counts: as it was sent, or else as it was.
    pub fn usage(&self) -> Usage {
        let to_hook = self
            .hook
            .and_then(|hook| hook.meaning.turn.as_ref())
            .map(|(_, usage)| *usage);
        self.record
            .map(Record::usage)
            .or(to_hook)
            .or(self.turn.map(|turn| turn.usage))
            .unwrap_or_default()
    }

    /// Whether a hook was told that the model or the session failed.
    pub fn is_mishap(&self) -> bool {
        matches!(self.kind, Kind::HookRetry | Kind::HookError)
            || (self.kind == Kind::HookTurn && self.hook.is_some_and(|hook| hook.meaning.failed))
    }

    /// Whether it is the end of a call, and that call failed.
    pub fn failed(&self) -> bool {
        let was_done = || {
            self.call
                .is_some_and(|call| matches!(call.fate, Fate::Failed | Fate::Interrupted))
        };
        let was_sent = self
            .sent_call()
            .and_then(|sent| sent.failed)
            .or(self.hook.map(|hook| hook.meaning.failed));
        matches!(self.kind, Kind::Result | Kind::HookAfter) && was_sent.unwrap_or_else(was_done)
    }

    pub fn fact(&self, fact: &Fact) -> Option<Cow<'a, str>> {
        match fact {
            Fact::Kind => Some(<&str>::from(self.kind).into()),
            Fact::Record => Some(self.record?.meaning.name.as_str().into()),
            Fact::Tool => Some(self.tool()?.name.as_str().into()),
            Fact::Command => self.tool()?.command.as_deref().map(Cow::from),
            Fact::Path => self.tool()?.path.as_deref().map(Cow::from),
            Fact::Fate => Some(<&str>::from(self.call?.fate).into()),
            Fact::Moment => self.is_closing.then_some("closing".into()),
            Fact::Export => self
                .record?
                .is_in_large_export
                .then_some("over 4 MiB".into()),
            Fact::Temporality => Some(
                if self.record?.envelope.point()?.cumulative {
                    "cumulative"
                } else {
                    "delta"
                }
                .into(),
            ),
            Fact::Series => {
                let Detail::Amount(_, increment) = self.record?.meaning.detail else {
                    return None;
                };
                (increment != self.record?.envelope.point()?.value).then_some("continued".into())
            }
            Fact::Stderr if self.kind.is_hook() => Some(
                self.hook
                    .map_or("not recorded", |hook| &hook.run.stderr)
                    .into(),
            ),
            Fact::Attribute(name) => Some(as_text(self.record?.attribute(name)?).into()),
            _ => None,
        }
    }

    /// Such as `tool_result` or `hook before`.
    pub fn stage(&self) -> String {
        self.record.map_or_else(
            || self.kind.to_string().replace('-', " "),
            |record| record.meaning.name.clone(),
        )
    }

    /// The value that says most about it.
    pub fn detail(&self) -> Option<&'a str> {
        let by_did = self
            .call
            .map(|call| call.subject.as_str())
            .or_else(|| self.prompt?.1.text.as_deref());
        self.record
            .map(Record::detail)
            .or(self.hook.map(HookCall::detail))
            .or(by_did)
    }
}
