//! Recognises where a wrong value in Beacon's log came from. It may be an exact copy of another
//! part of the event's source (the telemetry record or step that the event reports). For example,
//! Beacon may log a metric's running total where the increment belongs.
//!
//! The origin tells one fault from another, so findings show it. A known gap, which describes a
//! fault that should not fail a run, can require a certain origin with its `copy_of` condition.

use super::field_expectation::{EventWithSource, ExpectedValue};
use super::time_windows::arrival_window;
use super::uncached_input::{
    COUNT_WITH_CACHE, input_less_other_caches, uncached_input, uncached_point_value,
};
use crate::format::record::json::BorrowedJson;
use crate::format::record::usage::is_same_amount;
use crate::format::record::{ReportedEventKind, UsageMeasure};
use crate::format::scenario::JudgeRule;

/// Returns a description of what a wrong value is a copy of, or `None` if it is not recognised.
/// `rule` is the rule that the value breaks.
pub fn find_origin(
    pair: EventWithSource<'_, '_>,
    rule: JudgeRule,
    expected: &ExpectedValue,
    logged: &BorrowedJson<'_>,
) -> Option<&'static str> {
    match rule {
        JudgeRule::Time => origin_of_time(pair),
        JudgeRule::Usage => origin_of_amount(pair, logged.as_f64()?),
        _ => origin_of_text(pair, rule, expected, logged.as_str().unwrap_or_default()),
    }
}

/// Recognises the time at which a record reached the collector, logged in place of its own time.
fn origin_of_time(pair: EventWithSource<'_, '_>) -> Option<&'static str> {
    let arrival = arrival_window(pair.context, pair.source.sent_record?.time?)?;
    let is_arrival_time = arrival.contains(pair.event.time()?);
    is_arrival_time.then_some("the time of its arrival")
}

/// Recognises input tokens with too few or too many cached ones taken off, tokens that another record has already
/// counted, and a metric's total so far that was logged in place of its increment.
fn origin_of_amount(pair: EventWithSource<'_, '_>, logged: f64) -> Option<&'static str> {
    let source = pair.source;
    let is_sent_input = source.usage().get(UsageMeasure::Input) == Some(logged);
    if is_sent_input && uncached_input(pair) != Some(logged) {
        return Some(COUNT_WITH_CACHE);
    }

    if input_less_other_caches(pair) == Some(logged) {
        return Some("the count less the cache of another series");
    }

    let point = source.sent_record?.envelope.point()?;
    let is_value_of_point =
        is_same_amount(point.value, logged) || is_same_amount(uncached_point_value(pair)?, logged);
    if source.kind == ReportedEventKind::Repeat && point.value == logged {
        Some("a second count")
    } else if point.is_cumulative && is_value_of_point {
        Some("the running total")
    } else {
        None
    }
}

/// Recognises a command that was taken from the wrong attribute, in which case it returns that
/// attribute's name, and a text that has lost its outer quotes.
fn origin_of_text(
    pair: EventWithSource<'_, '_>,
    rule: JudgeRule,
    expected: &ExpectedValue,
    logged: &str,
) -> Option<&'static str> {
    let comparer = pair.text_comparer();
    // An agent may send a command in several attributes, some of them shortened.
    if rule == JudgeRule::Command
        && let Some(sent) = pair.source.sent_call()
    {
        for (attribute, command) in &sent.command_forms {
            if comparer.is_copy(command, logged) {
                return Some(attribute);
            }
        }
    }

    let ExpectedValue::TextCopy(text) = expected else {
        return None;
    };
    let is_unquoted = comparer.is_copy(text.trim().trim_matches('"'), logged);
    is_unquoted.then_some("the text without its outer quotes")
}
