//! Checks that Beacon cuts long texts where the mappings say, and nowhere else. Whether a cut text
//! is a true copy is checked with its field.

use super::field_expectation::EventWithSource;
use super::source_texts::texts_of_source;
use crate::analysis::judge::comparison::{ComparisonOutcome, RuleComparison};
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::observation::{
    ConventionObservation, ConventionSubject, ObservationScope, ObservedForm,
};
use crate::analysis::judge::text_comparison::{
    REDACTION_MARKER, TRUNCATION_MARKER, TRUNCATION_SLACK_BYTES,
};
use crate::format::record::did::RunFileLine;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::MappedField;
use crate::store::LOG;

/// How far over its limit a cut text may be. A cut through a character leaves a few bytes, and the
/// log has three bytes in place of each.
const MAX_OVERSHOOT_BYTES: usize = 6;

/// The numbers of which a limit is likely to be a multiple, with the likeliest first.
const ROUND_SIZES: [usize; 5] = [256, 100, 64, 50, 10];

/// Records, for each text of the event that is cut or long, whether its length fits its limit.
pub fn check_text_limits(
    pair: EventWithSource<'_, '_>,
    line: usize,
    ledger: &mut ComparisonLedger<'_>,
) {
    let limits = pair.text_comparer().limits;
    let shortest_limit = limits.iter().copied().min().unwrap_or(usize::MAX);
    let event = pair.event;
    if event.line.len() <= shortest_limit && !event.line.contains(TRUNCATION_MARKER) {
        return;
    }

    let mut check_text = |path: &str, text: &str| {
        let is_of_interest = text.len() > shortest_limit || text.ends_with(TRUNCATION_MARKER);
        // Redaction changes a text's length, and may come before or after the cut.
        if is_of_interest && !text.contains(REDACTION_MARKER) {
            check_text_length(pair.at_field(path), text, line, ledger);
        }
    };
    event.fields.for_each_string("", &mut check_text);
    event.raw().for_each_string("raw", &mut check_text);
}

fn check_text_length(
    pair: EventWithSource<'_, '_>,
    text: &str,
    line: usize,
    ledger: &mut ComparisonLedger<'_>,
) {
    let Some((mapping, limit)) = pair.lookup().limit(pair.path) else {
        return;
    };
    let length = text.len();
    let is_cut = text.ends_with(TRUNCATION_MARKER);
    let passed = match limit {
        Some(limit) if is_cut => {
            length + TRUNCATION_SLACK_BYTES >= limit && length <= limit + MAX_OVERSHOOT_BYTES
        }
        Some(limit) => length <= limit,
        None => !is_cut,
    };
    // The text may have had the marker before it reached Beacon.
    if !passed
        && is_cut
        && texts_of_source(pair.source)
            .iter()
            .any(|sent| sent.trim() == text)
    {
        return;
    }

    let (form, logged) = if is_cut {
        (
            ObservedForm::CutAt(guess_limit(length)),
            format!("cut to {length} bytes"),
        )
    } else {
        (
            ObservedForm::Uncut(length),
            format!("{length} bytes, not cut"),
        )
    };
    let expected = match limit {
        Some(limit) => format!("cut at {limit} bytes"),
        None => "never cut".to_owned(),
    };
    let field = find_enclosing_field(pair);
    let subject = ConventionSubject::Limit(match field {
        _ if pair.path.starts_with("raw.") => "raw.*".to_owned(),
        Some(field) => field.path.clone(),
        None => pair.path.to_owned(),
    });
    let observe = || {
        let scope = ObservationScope::new(pair.context, Some(pair.source), "");
        ConventionObservation::new(scope.into(), vec![form.clone()])
    };

    // A pass is not recorded, since it would suggest that a gap about this field is fixed.
    if !passed {
        let rule = field.map_or(JudgeRule::Field, |field| field.rule);
        let comparison = RuleComparison {
            basis: pair.context.convention_basis(Some(mapping)),
            place: Some(RunFileLine { file: LOG, line }),
            field: pair.path,
            logged: Some(&logged),
            expected: Some(&expected),
            ..RuleComparison::for_source(rule, *pair.source)
        };
        if let ComparisonOutcome::Excused(_) = ledger.record(false, comparison) {
            return;
        }
        ledger.suggest_mapping(&comparison, || observe().suggest_mapping(&subject));
    }
    ledger.observations.add(&subject, !passed, observe);
}

/// Returns the mapped field that the pair's path leads to, or leads into.
fn find_enclosing_field<'a>(pair: EventWithSource<'a, '_>) -> Option<&'a MappedField> {
    let mut path = pair.path;
    loop {
        if let Some(field) = pair.context.mappings.field(path) {
            return Some(field);
        }
        (path, _) = path.rsplit_once('.')?;
    }
}

/// Returns the roundest limit at which a text would be cut to this length.
fn guess_limit(cut_length: usize) -> usize {
    let lowest = cut_length.saturating_sub(MAX_OVERSHOOT_BYTES);
    for size in ROUND_SIZES {
        let limit = lowest.next_multiple_of(size).max(size);
        if limit <= cut_length + TRUNCATION_SLACK_BYTES {
            return limit;
        }
    }
    cut_length
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_guessed_from_the_length_of_a_cut_text() {
        for (cut_length, limit) in [
            (4095, 4096),
            (8194, 8192),
            (999, 1000),
            (63, 64),
            (1499, 1500),
        ] {
            assert_eq!(guess_limit(cut_length), limit);
        }
    }
}
