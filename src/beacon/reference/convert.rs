//! An agent's OTLP as Beacon events.

use jiff::Timestamp;
use serde_json::json;
use strum::IntoEnumIterator;

use super::event::{Event, LONGEST_FIELD, action_of_decision, action_of_result};
use super::hook_event;
use super::privacy::clean;
use crate::agent::{Agent, AgentName};
use crate::format::record::hook::HookRun;
use crate::format::record::otlp::{Entry, Export, Increments, Signal, as_text};
use crate::format::record::sent::{Detail, Meaning, is_runtime_metric};
use crate::format::record::{Kind, Measure};

/// The field and the attribute have one name.
const RESULT: &str = "gen_ai.tool.call.result";

/// Turns the exports of one run into log lines.
pub struct Converter {
    agent: &'static dyn Agent,
    hostname: String,
    user: String,
    increments: Increments,
}

impl Converter {
    /// Its events name this machine and this user.
    pub fn new(agent: AgentName, hostname: &str, user: &str) -> Self {
        Self {
            agent: agent.get(),
            hostname: hostname.to_owned(),
            user: user.to_owned(),
            increments: Increments::default(),
        }
    }

    /// Each line ends in a newline.
    pub fn log_lines(&mut self, export: &Export) -> String {
        let entries = self
            .agent
            .entries(export)
            .into_iter()
            .filter(|entry| !is_runtime_metric(&entry.message));
        entries
            .filter_map(|entry| Some(format!("{}\n", self.event(&entry)?.0)))
            .collect()
    }

    /// The same for one call of a hook, of an agent that has no other way to tell what it does.
    pub fn hook_lines(&self, call: &HookRun) -> String {
        if self.agent.habits().exports {
            return String::new();
        }
        let meaning = self.agent.read_hook(call);
        let told = std::iter::once(&meaning).chain(&meaning.further);
        let events =
            told.filter_map(|meaning| hook_event::fill(self.blank(call.started, ""), meaning));
        events.map(|event| format!("{}\n", event.0)).collect()
    }

    fn blank(&self, time: Timestamp, message: &str) -> Event {
        Event(json!({
            "timestamp": format!("{time:.0}"),
            "vendor": "beacon", "product": "endpoint-agent", "schema_version": "1.0",
            "event": {"kind": "agent_runtime"}, "severity": "info",
            "endpoint": {"hostname": self.hostname, "os": "linux"}, "user": {"name": self.user},
            "harness": {"name": self.agent.harness()}, "message": message,
        }))
    }

    /// `None` for chatter.
    fn event(&mut self, entry: &Entry) -> Option<Event> {
        let meaning = Some(self.agent.read_entry(entry)).filter(|meaning| !meaning.is_chatter)?;
        let message = if entry.message.is_empty() {
            &meaning.name
        } else {
            &entry.message
        };
        let mut event = self.blank(entry.time.unwrap_or_else(Timestamp::now), message);
        event.set("session.id", meaning.session.clone());
        event.set("harness.version", meaning.agent_version.clone());
        event.set("model", meaning.model.clone());
        event.copy_envelope(entry);
        match &meaning.detail {
            Detail::Prompt(text) => event.set(
                "prompt.text",
                text.as_ref().map(|text| clean(text, LONGEST_FIELD)),
            ),
            Detail::Call(_) if meaning.kind == Kind::Repeat => {}
            Detail::Call(call) => {
                event.describe_call(call);
                event.set(
                    RESULT,
                    entry
                        .attributes
                        .text(RESULT)
                        .map(|result| clean(&result, LONGEST_FIELD)),
                );
            }
            Detail::Amount(Some(measure), _) => {
                event.count(*measure, self.increments.of(entry));
                let mut words = entry.attributes.0.values().map(as_text);
                event.set(
                    "gen_ai.token.type",
                    words.find(|word| Measure::of_token_type(word) == Some(*measure)),
                );
            }
            Detail::Amount(None, _) | Detail::HookRun(..) | Detail::None => {}
        }
        // The cost is counted once, from its metric.
        if let Some(usage) = &meaning.usage {
            Measure::iter()
                .filter(|one| *one != Measure::Cost)
                .for_each(|one| event.count(one, usage.get(one)));
        }
        let action = if entry.envelope.signal == Signal::Metrics && meaning.kind == Kind::Repeat {
            "metric.observed"
        } else {
            action(&meaning)
        };
        event.set("event.action", action);
        event.set(
            "event.category",
            if entry.envelope.signal == Signal::Metrics {
                Some("metric")
            } else {
                action.split('.').next()
            },
        );
        Some(event)
    }
}

fn action(meaning: &Meaning) -> &'static str {
    let call = if let Detail::Call(call) = &meaning.detail {
        Some(call)
    } else {
        None
    };
    match meaning.kind {
        Kind::Prompt => "prompt.submitted",
        Kind::Decision => {
            action_of_decision(call.and_then(|call| Some(call.decision.as_ref()?.word.as_str())))
        }
        Kind::Result => action_of_result(call.map(|call| call.tool.kind).unwrap_or_default()),
        Kind::Start => "session.started",
        Kind::Error => "session.error",
        Kind::Status => "session.status",
        Kind::Connection => "mcp.connection",
        Kind::Tokens => "token.usage",
        Kind::Cost => "cost.usage",
        Kind::Metric => "metric.observed",
        Kind::Span => "trace.unclassified",
        _ => "session.activity",
    }
}
