//! What the checks of prompts, calls and tokens share, and the check of the fields that every event
//! has.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::sent_values::SentValues;
use crate::analysis::judge::comparison::{ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::repair::LogRepair;
use crate::format::record::EvidenceHop;
use crate::format::record::did::RunFileLine;
use crate::format::record::json::BorrowedJson;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::ActionMeaning;
use crate::store::LOG;

/// The fields that say nothing about the agent, or that the invariants of every log cover.
const GENERAL_FIELDS: [&str; 12] = [
    "timestamp",
    "vendor",
    "product",
    "schema_version",
    "severity",
    "message",
    "event",
    "endpoint",
    "user",
    "harness",
    "session.id",
    "model",
];

/// An event of the log, and what its action claims.
pub struct MeaningfulEvent<'a> {
    pub line: usize,
    /// `None` for an action that no mapping has.
    pub meaning: Option<ActionMeaning>,
    pub event: LoggedEvent<'a>,
}

impl MeaningfulEvent<'_> {
    pub fn place(&self) -> Option<RunFileLine> {
        Some(RunFileLine {
            file: LOG,
            line: self.line,
        })
    }

    /// Returns the text at a dotted path, or `None` if it is missing or empty.
    pub fn text(&self, path: &str) -> Option<&str> {
        Some(self.event.text(path)).filter(|text| !text.is_empty())
    }
}

/// What one field of an event should hold.
pub struct ExpectedField<'a> {
    pub rule: JudgeRule,
    pub path: &'static str,
    pub value: &'a str,
}

/// The inputs and the results of the checks of one run.
pub struct DeclaredLogChecker<'a, 'ledger> {
    pub context: &'a JudgeContext<'a>,
    pub events: &'a [MeaningfulEvent<'a>],
    pub sent: SentValues,
    pub ledger: &'a mut ComparisonLedger<'ledger>,
    /// The paths of the fields that have been checked, by the line of their event.
    checked_fields: HashMap<usize, Vec<&'static str>>,
}

impl<'a, 'ledger> DeclaredLogChecker<'a, 'ledger> {
    pub fn new(
        context: &'a JudgeContext<'a>,
        events: &'a [MeaningfulEvent<'a>],
        ledger: &'a mut ComparisonLedger<'ledger>,
    ) -> Self {
        Self {
            context,
            events,
            sent: SentValues::collect(context),
            ledger,
            checked_fields: HashMap::new(),
        }
    }

    pub fn mark_as_checked(&mut self, event: &MeaningfulEvent<'_>, path: &'static str) {
        self.checked_fields
            .entry(event.line)
            .or_default()
            .push(path);
    }

    /// Returns a comparison about `did`, a value of the source. If Beacon is known to have been sent
    /// that value, a fault lies between there and the log.
    pub fn comparison<'c>(
        &self,
        rule: JudgeRule,
        source: EventSource<'c>,
        did: &'c str,
    ) -> RuleComparison<'c> {
        let sent = self.sent.has_text(did).then_some(did);
        let hop = match sent {
            Some(_) => EvidenceHop::SentToLogged,
            None => EvidenceHop::DidToLogged,
        };
        RuleComparison {
            did: Some(did),
            sent,
            ..RuleComparison::new(rule, hop, ComparisonSubject::Source(source))
        }
    }

    /// Records whether a field is right. `is_right` is not asked about a missing one.
    pub fn check_field(
        &mut self,
        source: EventSource<'_>,
        event: &MeaningfulEvent<'_>,
        expected: ExpectedField<'_>,
        is_right: impl Fn(&str) -> bool,
    ) {
        let ExpectedField { rule, path, value } = expected;
        let logged = event.event.get_path(path).map(BorrowedJson::to_text);
        let mut comparison = RuleComparison {
            place: event.place(),
            field: path,
            logged: logged.as_deref(),
            event_fields: Some(&event.event.fields),
            ..self.comparison(rule, source, value)
        };
        // An action is Beacon's word, and not something that the agent did.
        if rule == JudgeRule::Action {
            comparison.expected = comparison.did.take();
            comparison.sent = None;
        }
        let outcome = self
            .ledger
            .record(logged.as_deref().is_some_and(is_right), comparison);
        self.mark_as_checked(event, path);

        let value = Value::from(value);
        if LoggedEvent::can_hold(path, &value) {
            self.ledger.add_repair(&outcome, || LogRepair::SetField {
                line: event.line,
                path: path.to_owned(),
                value,
            });
        }
    }

    /// Records whether `event` is the only one of its kind for the source.
    pub fn check_once(
        &mut self,
        source: EventSource<'_>,
        event: &MeaningfulEvent<'_>,
        is_first: bool,
    ) {
        let comparison = RuleComparison {
            place: event.place(),
            logged: Some("again"),
            expected: Some("1 time"),
            ..RuleComparison::for_source(JudgeRule::Once, source)
        };
        let outcome = self.ledger.record(is_first, comparison);
        let line = event.line;
        self.ledger
            .add_repair(&outcome, || LogRepair::RemoveLine { line });
    }

    /// Records whether an event about a prompt or a call has a source.
    pub fn check_has_source(&mut self, event: &MeaningfulEvent<'_>, has_source: bool) {
        let summary = format!("{} {}", event.event.action(), event.event.key_field());
        let subject = "an event with no source";
        let comparison = RuleComparison {
            place: event.place(),
            logged: Some(summary.trim_end()),
            ..RuleComparison::for_named(JudgeRule::Invented, EvidenceHop::DidToLogged, subject)
        };
        let outcome = self.ledger.record(has_source, comparison);
        let line = event.line;
        self.ledger
            .add_repair(&outcome, || LogRepair::RemoveLine { line });
    }

    /// Checks the harness and the model of every event, and that the prompts and calls all name one
    /// session.
    pub fn check_common_fields(&mut self) {
        let context = self.context;
        let harness = context
            .meta
            .setup
            .agent_logged_as
            .as_deref()
            .unwrap_or_default();
        let models = Vec::from_iter(
            context
                .did
                .sessions
                .values()
                .flat_map(|session| &session.models),
        );
        let needs_session = |event: &&MeaningfulEvent<'_>| {
            event.meaning.is_some_and(|meaning| {
                meaning == ActionMeaning::Prompt || meaning.needs_tool_call()
            })
        };
        let mut session_events = self.events.iter().filter(needs_session);
        let session = session_events.find_map(|event| event.text("session.id"));

        for event in self.events {
            let is_right = event.text("harness.name") == Some(harness);
            self.record_common_field(event, JudgeRule::Session, "harness.name", harness, is_right);

            if needs_session(&event) {
                let is_right = session.is_some() && event.text("session.id") == session;
                let expected = session.unwrap_or("the session's id");
                self.record_common_field(
                    event,
                    JudgeRule::Session,
                    "session.id",
                    expected,
                    is_right,
                );
            }
            // An agent may put its provider's name before that of the model.
            if let Some(logged) = event.text("model")
                && let Some(first_model) = models.first()
            {
                let is_right = models.iter().any(|model| logged.ends_with(model.as_str()));
                self.record_common_field(event, JudgeRule::Field, "model", first_model, is_right);
            }
        }
    }

    fn record_common_field(
        &mut self,
        event: &MeaningfulEvent<'_>,
        rule: JudgeRule,
        path: &str,
        expected: &str,
        is_right: bool,
    ) {
        let comparison = RuleComparison {
            place: event.place(),
            field: path,
            logged: event.text(path),
            expected: Some(expected),
            ..RuleComparison::for_named(rule, EvidenceHop::DidToLogged, event.event.action())
        };
        self.ledger.record(is_right, comparison);
    }

    /// Returns the dotted path of each field that some event has, and that was not checked there.
    pub fn unchecked_fields(&self) -> BTreeSet<String> {
        let mut unchecked = BTreeSet::new();
        for event in self.events {
            let checked_paths = self.checked_fields.get(&event.line);
            let mut pending = vec![(String::new(), &event.event.fields)];
            while let Some((path, value)) = pending.pop() {
                let is_checked = checked_paths.is_some_and(|paths| paths.contains(&path.as_str()));
                if is_checked || GENERAL_FIELDS.contains(&path.as_str()) {
                    continue;
                }
                // What is inside the arguments is the agent's own, and not a field of Beacon's.
                if value.members().is_empty()
                    || path.ends_with(".arguments")
                    || path.ends_with(".result")
                {
                    unchecked.insert(path);
                    continue;
                }
                for (key, member) in value.members() {
                    let separator = if path.is_empty() { "" } else { "." };
                    pending.push((format!("{path}{separator}{key}"), member));
                }
            }
        }
        unchecked
    }
}
