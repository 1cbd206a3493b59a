//! Checks the mappings that are about a field's values in several events: that they are unique, or
//! that they increase.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::field_expectation::EventWithSource;
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::format::record::EvidenceHop;
use crate::format::record::did::RunFileLine;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::{MappedConvention, SeriesRule};
use crate::store::LOG;

/// The value of a field in one event to which a `unique` or `increasing` mapping applies.
pub struct SeriesValue {
    /// The mapping's index in `MappingSet::other_mappings`.
    mapping_index: usize,
    line: usize,
    session: String,
    text: String,
}

/// Adds the event's values for each such mapping. Events are not matched in the order of the log,
/// so the values are compared only at the end.
pub fn collect_series_values(
    pair: EventWithSource<'_, '_>,
    line: usize,
    values: &mut Vec<SeriesValue>,
) {
    for (mapping_index, mapping) in pair.context.mappings.other_mappings().iter().enumerate() {
        if let MappedConvention::Series { path, .. } = &mapping.convention
            && pair.lookup().applies(mapping)
            && let Some(logged) = pair.at_field(path).logged()
        {
            values.push(SeriesValue {
                mapping_index,
                line,
                session: pair.event.session().to_owned(),
                text: logged.to_text().into_owned(),
            });
        }
    }
}

/// Compares each value with the earlier ones of its mapping.
pub fn check_series(
    context: &JudgeContext<'_>,
    mut values: Vec<&SeriesValue>,
    ledger: &mut ComparisonLedger<'_>,
) {
    values.sort_by_key(|value| value.line);
    // The key is the mapping's index, with the value for `unique` or the session for `increasing`.
    let mut earlier_values: HashMap<(usize, &str), &SeriesValue> = HashMap::new();
    for value in values {
        let mapping = &context.mappings.other_mappings()[value.mapping_index];
        let MappedConvention::Series { path, rule } = &mapping.convention else {
            continue;
        };
        let group = match rule {
            SeriesRule::Unique => &value.text,
            SeriesRule::Increasing => &value.session,
        };
        let Some(earlier) = earlier_values.insert((value.mapping_index, group), value) else {
            continue;
        };
        let expected = match rule {
            SeriesRule::Unique => format!("another value than on line {}", earlier.line),
            SeriesRule::Increasing if is_increase(&earlier.text, &value.text) => continue,
            SeriesRule::Increasing => {
                format!("more than {} on line {}", earlier.text, earlier.line)
            }
        };

        let comparison = RuleComparison {
            basis: context.convention_basis(Some(mapping)),
            place: Some(RunFileLine {
                file: LOG,
                line: value.line,
            }),
            field: path,
            logged: Some(&value.text),
            expected: Some(&expected),
            ..RuleComparison::for_named(JudgeRule::Field, EvidenceHop::SentToLogged, "an event")
        };
        ledger.record(false, comparison);
        ledger.observations.broken_series.insert(path.clone());
    }
}

/// Whether `later` is greater than `earlier`: as a number if both are numbers, or else as a text.
pub fn is_increase(earlier: &str, later: &str) -> bool {
    // A float cannot tell neighbouring large integers apart, such as times in nanoseconds.
    if let (Ok(earlier), Ok(later)) = (earlier.parse::<i128>(), later.parse::<i128>()) {
        return earlier < later;
    }
    match (earlier.parse::<f64>(), later.parse::<f64>()) {
        (Ok(earlier), Ok(later)) => earlier.partial_cmp(&later) == Some(Ordering::Less),
        _ => earlier < later,
    }
}
