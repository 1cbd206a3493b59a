//! Works out how many of a source's input tokens did not come from the model's prompt cache. Some
//! agents count the cached tokens as input too. Beacon's counts must not overlap, so that a sum has
//! each token once.

use super::field_expectation::EventWithSource;
use crate::format::record::UsageMeasure;
use crate::format::record::sent::{SentEntry, SentEntryDetail};

/// What a wrong count of input tokens is a copy of, if it includes the cached ones.
pub const COUNT_WITH_CACHE: &str = "the count with the cache";

/// Returns the source's input tokens without the cached ones, as an increment.
pub fn uncached_input(pair: EventWithSource<'_, '_>) -> Option<f64> {
    let usage = pair.source.usage();
    let mut input = usage.get(UsageMeasure::Input)?;
    if pair.context.telemetry_profile().input_includes_cache {
        input -= usage.cached_tokens();
    }
    for point in cache_points_beside(pair) {
        input -= point.usage().cached_tokens();
    }
    Some(input.max(0.0))
}

/// Returns the value of the source's data point, without the cached tokens that it includes.
pub fn uncached_point_value(pair: EventWithSource<'_, '_>) -> Option<f64> {
    let mut value = pair.source.sent_record?.envelope.point()?.value;
    for entry in cache_points_beside(pair) {
        value -= entry.envelope.point()?.value;
    }
    Some(value.max(0.0))
}

/// Returns what the source's point of input tokens comes to if the cached tokens of every other
/// series of its moment are subtracted too. Returns `None` if there is no such series.
pub fn input_less_other_caches(pair: EventWithSource<'_, '_>) -> Option<f64> {
    let input_point = pair.source.sent_record?;
    let mut other_cached = 0.0;
    for entry in &pair.context.sent.entries {
        if counted_measure(entry) == Some(UsageMeasure::CacheRead)
            && entry.time == input_point.time
            && !differs_only_in_type(entry, input_point)
        {
            other_cached += entry.usage().cached_tokens();
        }
    }
    let input = uncached_input(pair)?;
    (other_cached > 0.0).then_some((input - other_cached).max(0.0))
}

/// Returns the data points that count the cached part of the source's point of input tokens.
fn cache_points_beside<'a>(pair: EventWithSource<'a, '_>) -> Vec<&'a SentEntry> {
    // The points add up to the agent's own count, so they include the cache only if that does.
    let includes_cache = pair.context.telemetry_profile().did_input_includes_cache;
    let Some(input_point) = pair.source.sent_record else {
        return Vec::new();
    };
    if !includes_cache || counted_measure(input_point) != Some(UsageMeasure::Input) {
        return Vec::new();
    }

    let is_cache_point = |entry: &&SentEntry| {
        let counts_cache = matches!(
            counted_measure(entry),
            Some(UsageMeasure::CacheRead | UsageMeasure::CacheCreation)
        );
        counts_cache && differs_only_in_type(entry, input_point)
    };
    let entries = pair.context.sent.entries.iter();
    entries.filter(is_cache_point).collect()
}

fn counted_measure(entry: &SentEntry) -> Option<UsageMeasure> {
    match entry.interpreted.detail {
        SentEntryDetail::UsageAmount(measure, _) => measure,
        _ => None,
    }
}

/// Whether two data points are of one metric and one moment, and have all but one attribute in
/// common. That one names the type of token.
fn differs_only_in_type(entry: &SentEntry, other: &SentEntry) -> bool {
    let attributes = entry.attributes.iter();
    let own_attributes = attributes.filter(|attribute| !other.attributes.contains(attribute));
    entry.message == other.message && entry.time == other.time && own_attributes.count() == 1
}
