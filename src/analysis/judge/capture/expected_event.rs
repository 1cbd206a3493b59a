//! Builds the event that Beacon should have logged for a source, and records whether it is present.
//! A *source* is something that should become one event, such as a telemetry record or a tool call.
//!
//! A *known gap* is a documented fault of Beacon or of the agent. When one loses an event, the
//! built event becomes a *repair*: an edit to the log that undoes the gap. The check of a
//! scenario's expectations applies the repairs to tell whether a gap is why an expectation was not
//! met.

use serde_json::{Value, json};

use super::field_expectation::EventWithSource;
use super::mapped_values::mapped_expectation;
use crate::analysis::judge::comparison::{ComparisonOutcome, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::repair::LogRepair;
use crate::format::record::ReportedEventKind;
use crate::format::record::json::set_at_path;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::mapping::MappingSet;

/// How many times the fields are filled in. Some follow from others, as the category does from the
/// action, so the second round reads the results of the first.
const FILL_ROUNDS: usize = 2;

/// Returns the event that a source should have become, by the shipped mappings, with only its
/// required fields.
pub fn build_expected_event(context: &JudgeContext<'_>, source: &EventSource<'_>) -> Value {
    let mut expected_event = json!({});
    for _ in 0..FILL_ROUNDS {
        let line = expected_event.to_string();
        let Ok(event_so_far) = LoggedEvent::parse(&line) else {
            break;
        };
        let pair = EventWithSource::new(context, source, &event_so_far);
        let lookup = pair.lookup().shipped_only();

        for field in MappingSet::shipped().fields() {
            let Some(convention) = lookup.field_convention(field) else {
                continue;
            };
            let expectation = mapped_expectation(&convention, field, pair.at_field(&field.path));
            let mut value = expectation.value.example();
            // An example may be only a description, which would make the whole event unreadable.
            if expectation.is_optional || !LoggedEvent::can_hold(&field.path, &value) {
                value = Value::Null;
            }
            set_at_path(&mut expected_event, &field.path, value);
        }
    }
    expected_event
}

/// Returns the events that a call on several files should have for each file after the first.
pub fn build_events_of_other_files(
    context: &JudgeContext<'_>,
    source: &EventSource<'_>,
) -> Vec<Value> {
    let mut events = Vec::new();
    // The agent's own record may list the files in another order than the patch that was sent.
    let tool = source.sent_call().map(|sent| &sent.tool).or(source.tool());
    for file in tool.into_iter().flat_map(|tool| &tool.other_files) {
        let mut event = build_expected_event(context, source);
        set_at_path(&mut event, "file.path", file.path.as_str().into());
        set_at_path(&mut event, "tool.path", file.path.as_str().into());
        set_at_path(
            &mut event,
            "file.operation",
            file.kind.file_operation().into(),
        );
        events.push(event);
    }
    events
}

/// Records in the ledger whether the source's event was logged, or whether its telemetry was sent.
///
/// If a gap excuses the absence, this also adds the missing event as a repair. For a lost turn of
/// the model, it notes the turn's usage too, which the check of Beacon's `token-usage` report then
/// leaves out.
pub fn record_presence(
    context: &JudgeContext<'_>,
    is_present: bool,
    comparison: RuleComparison<'_>,
    ledger: &mut ComparisonLedger<'_>,
) -> ComparisonOutcome {
    let outcome = ledger.record(is_present, comparison);
    let Some(source) = comparison.source() else {
        return outcome;
    };

    ledger.add_repair(&outcome, || {
        LogRepair::AddEvent(build_expected_event(context, source))
    });
    if matches!(outcome, ComparisonOutcome::Excused(_))
        && source.kind == ReportedEventKind::HookTurn
        && let Some(turn) = source.turn
    {
        ledger.lost_turn_usage.insert(turn.id.clone(), turn.usage);
    }
    outcome
}
