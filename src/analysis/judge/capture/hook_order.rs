//! Checks that the events of Beacon's hooks are in the log in the order in which things happened.
//!
//! A *step* is something that a hook should log, such as the end of a tool call, and its *slot*
//! holds the log lines that report it. A *turn* is one response of the model, with its tool calls.

use std::collections::HashMap;

use super::matching::SourceSlot;
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::event_source::{EventSource, TimeWindow};
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::format::record::ReportedEventKind;
use crate::format::record::did::RunFileLine;
use crate::format::scenario::JudgeRule;
use crate::store::LOG;

/// A logged step whose hook call was recorded.
struct TimedLoggedStep<'a> {
    /// The line of the step's first event in the log.
    line: usize,
    /// The period in which the hook ran.
    window: TimeWindow,
    source: &'a EventSource<'a>,
}

/// A logged step whose position in its session is certain.
#[derive(Clone, Copy)]
struct OrderedLoggedStep<'a> {
    /// The line of the step's first event in the log.
    line: usize,
    /// The step's position in its session. The steps of one turn of the model share a position.
    position: usize,
    source: &'a EventSource<'a>,
}

/// Checks the steps whose hook calls were recorded. If one hook had ended before another began, its
/// event must come first.
pub fn check_order_by_call_time(slots: &[SourceSlot<'_>], ledger: &mut ComparisonLedger<'_>) {
    let mut logged_steps = Vec::new();
    for slot in slots {
        let source = &slot.source;
        if source.hook_call.is_some()
            && let Some(window) = source.window
            && let Some(&line) = slot.logged_lines.first()
        {
            logged_steps.push(TimedLoggedStep {
                line,
                window,
                source,
            });
        }
    }
    logged_steps.sort_by_key(|step| step.line);

    // Each step is compared with the one that started last among those logged before it.
    let Some((mut last_started, later_steps)) = logged_steps.split_first() else {
        return;
    };
    for step in later_steps {
        let sent = format!("before {}", last_started.source.stage_name());
        let logged = format!("after {}", last_started.source.stage_name());
        let comparison = RuleComparison {
            sent: Some(&sent),
            logged: Some(&logged),
            ..order_comparison(step.source, step.line)
        };
        ledger.record(step.window.to >= last_started.window.from, comparison);

        if step.window.from > last_started.window.from {
            last_started = step;
        }
    }
}

/// Checks the required steps whose position in their session is certain. They must be logged in
/// that order. The steps of one turn may come in any order, except that the first one logged must
/// not be the end of a call whose start is logged too.
///
/// `positions` has the position of each slot, or `None` where it is not certain.
pub fn check_order_within_sessions(
    slots: &[SourceSlot<'_>],
    positions: &[Option<usize>],
    ledger: &mut ComparisonLedger<'_>,
) {
    let mut logged_steps = Vec::new();
    for (slot, position) in slots.iter().zip(positions) {
        if slot.is_required
            && let Some(position) = *position
            && let Some(&line) = slot.logged_lines.first()
        {
            logged_steps.push(OrderedLoggedStep {
                line,
                position,
                source: &slot.source,
            });
        }
    }
    logged_steps.sort_by_key(|step| step.line);

    let mut previous_by_session: HashMap<Option<&str>, OrderedLoggedStep<'_>> = HashMap::new();
    for step in logged_steps {
        let Some(previous) = previous_by_session.insert(step.source.session, step) else {
            continue;
        };
        let is_first_of_turn = previous.position < step.position;
        let ends_before_start = is_first_of_turn
            && step.source.kind == ReportedEventKind::HookAfter
            && has_logged_start(slots, step.source);

        if ends_before_start {
            let comparison = RuleComparison {
                did: Some("after its start"),
                logged: Some("before its start"),
                ..order_comparison(step.source, step.line)
            };
            ledger.record(false, comparison);
        } else {
            let did = format!("before {}", previous.source.stage_name());
            let logged = format!("after {}", previous.source.stage_name());
            let comparison = RuleComparison {
                did: Some(&did),
                logged: Some(&logged),
                ..order_comparison(step.source, step.line)
            };
            ledger.record(previous.position <= step.position, comparison);
        }
    }
}

/// Returns whether the same tool call has a required start, and that start was logged.
fn has_logged_start(slots: &[SourceSlot<'_>], call_end: &EventSource<'_>) -> bool {
    let call_number = call_end.call.map(|call| call.number);
    let start = slots.iter().find(|slot| {
        slot.source.kind == ReportedEventKind::HookBefore
            && slot.source.call.map(|call| call.number) == call_number
    });
    start.is_some_and(|slot| slot.is_required && slot.is_logged())
}

/// Returns a comparison about the position of the event on this line. The caller adds the values.
fn order_comparison<'a>(source: &EventSource<'a>, line: usize) -> RuleComparison<'a> {
    RuleComparison {
        place: Some(RunFileLine { file: LOG, line }),
        ..RuleComparison::for_source(JudgeRule::Order, *source)
    }
}
