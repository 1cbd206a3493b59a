//! Checks a *stand-in* run, in which no agent ran and Beacon was given hand-written payloads that
//! imitate one. There is no record of what an agent did, so only the scenario says what the log
//! should hold.
//!
//! Beacon may add an event that the scenario does not name, such as one for the model's answer.
//! That is a convention, provided that a payload holds what the event says.

use std::collections::HashSet;

use super::capture::{MappingLookup, can_be_added, content_texts, texts_of_source};
use super::comparison::{ComparisonOutcome, RuleComparison};
use super::context::JudgeContext;
use super::event_source::EventSource;
use super::hook_behavior;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use super::observation::{
    ConventionObservation, ConventionSubject, ObservationScope, ObservedForm,
};
use crate::format::record::did::RunFileLine;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::{EvidenceHop, ReportedEventKind};
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::{ActionMeaning, EventFact, EventHeaderFact, ToolCallFact};
use crate::store::LOG;

/// Checks that the scenario or the mappings account for each event of a stand-in run.
pub struct StandInEventChecker<'a> {
    context: &'a JudgeContext<'a>,
    /// The texts in each payload, which is a hook's input or a telemetry record.
    texts_by_payload: Vec<Vec<String>>,
    /// The index of the payload and the action of each added event.
    added_events: HashSet<(usize, String)>,
}

impl<'a> StandInEventChecker<'a> {
    /// Returns `None` unless this is a stand-in run.
    pub fn begin(context: &'a JudgeContext<'a>) -> Option<Self> {
        context.meta.setup.stand_in.as_ref()?;
        let mut texts_by_payload = Vec::new();
        for call in context.evidence.hook_calls.iter() {
            texts_by_payload.push(texts_of_source(&EventSource {
                hook_call: Some(call),
                ..generic_source()
            }));
        }
        for record in &context.sent.entries {
            texts_by_payload.push(texts_of_source(&EventSource {
                sent_record: Some(record),
                ..generic_source()
            }));
        }
        Some(Self {
            context,
            texts_by_payload,
            added_events: HashSet::new(),
        })
    }

    /// Records in the `ledger`, from which the verdict is built, whether the event is invented. It
    /// is not if the scenario's `expect` list names its action, if it is about Beacon's install, or
    /// if a payload holds what it says. In that last case, only the scenario is incomplete.
    pub fn observe_event(
        &mut self,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let context = self.context;
        let action = event.action();
        let install = EventSource::from_kind(ReportedEventKind::Install);
        let install_actions = MappingLookup::new(context, &install).expected_actions();
        let mut expectations = context.scenario.expect.iter();
        let is_expected = expectations.any(|expectation| expectation.action == action)
            || install_actions.contains(&action);

        let subject = "an action that no expectation names";
        let event_summary = format!("{action} {}", event.key_field());
        let comparison = RuleComparison {
            place: Some(RunFileLine { file: LOG, line }),
            logged: Some(event_summary.trim_end()),
            ..RuleComparison::for_named(JudgeRule::Invented, EvidenceHop::SentToLogged, subject)
        };
        if is_expected || self.is_call_without_target(event) || !self.claim_payload(event) {
            ledger.record(is_expected, comparison);
            return;
        }

        let comparison = RuleComparison {
            rule: JudgeRule::Unnamed,
            ..comparison
        };
        // Whatever the payloads spent must be counted by the events that the scenario names.
        if can_be_added(context.mappings, action) && !event.is_populated("gen_ai.usage") {
            self.record_added_event(action, comparison, ledger);
        } else {
            ledger.record(false, comparison);
        }
    }

    /// Whether the event says that a certain kind of call was made, and names no command, file or
    /// MCP tool by which a payload could show that.
    fn is_call_without_target(&self, event: &LoggedEvent<'_>) -> bool {
        let meaning = self.context.mappings.meaning_of(event.action());
        let target_fields = ["command.command", "file.path", "mcp.tool"];
        meaning.is_some_and(ActionMeaning::is_specific_call)
            && !target_fields.iter().any(|path| event.is_populated(path))
    }

    /// Gives an added event to a payload that holds all that it says, and that has no event with
    /// this action yet. Returns whether there is one.
    fn claim_payload(&mut self, event: &LoggedEvent<'_>) -> bool {
        let action = event.action();
        let quoted_texts = self.list_quoted_texts(event);
        // Beacon needs no payload to report on itself.
        if self.context.mappings.meaning_of(action) == Some(ActionMeaning::Endpoint) {
            return quoted_texts.is_empty();
        }

        let comparer = self.context.text_comparer();
        for (index, texts) in self.texts_by_payload.iter().enumerate() {
            let is_in_payload =
                |quoted: &String| texts.iter().any(|text| comparer.is_copy(text, quoted));
            if quoted_texts.iter().all(is_in_payload)
                && self.added_events.insert((index, action.to_owned()))
            {
                return true;
            }
        }
        false
    }

    /// Returns the texts that an event can only have taken from a payload. Those are the texts in
    /// the fields that say what happened, and any of several words, except Beacon's own message.
    fn list_quoted_texts(&self, event: &LoggedEvent<'_>) -> Vec<String> {
        let mut texts = Vec::new();
        for field in self.context.mappings.fields() {
            if field.fact.is_some_and(is_quoted_from_payload)
                && let Some(value) = event.get_path(&field.path)
            {
                texts.extend(content_texts(value));
            }
        }
        event.fields.for_each_string("", &mut |path, text| {
            if path != "message" && text.trim().contains(char::is_whitespace) {
                texts.push(text.to_owned());
            }
        });
        texts
    }

    /// Records whether the mappings declare an added event that says nothing false.
    fn record_added_event(
        &self,
        action: &str,
        comparison: RuleComparison<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let context = self.context;
        let convention =
            MappingLookup::new(context, &generic_source()).added_event_presence(action);
        let is_declared = convention.presence.allows(true);
        let comparison = RuleComparison {
            basis: context.convention_basis(convention.mapping),
            ..comparison
        };
        if let ComparisonOutcome::Excused(_) = ledger.record(is_declared, comparison) {
            return;
        }

        let subject = ConventionSubject::AddedAction(action.to_owned());
        let observe = || {
            let scope = ObservationScope::new(context, None, "");
            ConventionObservation::new(scope.into(), vec![ObservedForm::Present])
        };
        ledger.suggest_mapping(&comparison, || observe().suggest_mapping(&subject));
        ledger.observations.add(&subject, !is_declared, observe);
    }
}

/// Whether a field for this fact holds a copy of something in a payload.
fn is_quoted_from_payload(fact: EventFact) -> bool {
    use ToolCallFact as Call;
    matches!(
        fact,
        EventFact::Text(_)
            | EventFact::Header(EventHeaderFact::Session)
            | EventFact::Call(Call::Name | Call::Id | Call::Command | Call::Path)
            | EventFact::Call(Call::Arguments | Call::Output | Call::Result)
    )
}

/// Returns the source of a payload. That belongs to no step of an agent, so its kind is generic.
fn generic_source<'a>() -> EventSource<'a> {
    EventSource::from_kind(ReportedEventKind::Activity)
}

/// Notes that no real agent ran, and checks that each call of Beacon's hook program ended properly.
/// `harness` is Beacon's name for the agent that was imitated.
pub fn finish(
    context: &JudgeContext<'_>,
    harness: &str,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let summary =
        format!("no real agent ran: Beacon was given prepared payloads that imitate {harness}");
    findings.info("agent.real", summary).set_why(
        "The real agent may send something different. Only the fields named in the \
            scenario's expectations were checked.",
    );

    for call in context.evidence.hook_calls.iter() {
        let source = EventSource {
            hook_call: Some(call),
            ..generic_source()
        };
        hook_behavior::check(context, call, source, ledger);
    }
}
