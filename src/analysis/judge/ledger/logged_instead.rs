//! Tests the `instead` section of a known gap, which says what an event holds in place of a field
//! that is missing or wrong.

use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::sent_texts::SourceTexts;
use crate::analysis::judge::text_comparison::is_redacted_or_truncated;
use crate::format::record::json::BorrowedJson;
use crate::format::scenario::gap_instead::{InsteadCondition, InsteadPlaceholder};

/// Whether the comparison's event meets the condition. In a list or an object, any one string may
/// meet it. A field that is absent is matched as an empty text.
pub(super) fn is_logged_instead(
    context: &JudgeContext<'_>,
    condition: &InsteadCondition,
    comparison: &RuleComparison<'_>,
) -> bool {
    let is_met_by = |text: &str| is_met_by_text(context, condition, comparison, text);
    let event = comparison.event_fields;
    match event.and_then(|event| event.get_path(&condition.field)) {
        None | Some(BorrowedJson::Null) => condition.is_match(""),
        Some(container @ (BorrowedJson::List(_) | BorrowedJson::Object(_))) => {
            let mut is_met = false;
            container.for_each_string("", &mut |_path, text| is_met = is_met || is_met_by(text));
            is_met
        }
        Some(value) => is_met_by(&value.to_text()),
    }
}

fn is_met_by_text(
    context: &JudgeContext<'_>,
    condition: &InsteadCondition,
    comparison: &RuleComparison<'_>,
    text: &str,
) -> bool {
    if condition.is_match(text) {
        return true;
    }

    let expected = comparison.expected.unwrap_or_default().trim();
    if condition.has_placeholder(InsteadPlaceholder::Expected) && !expected.is_empty() {
        let marker = InsteadPlaceholder::Expected.marker();
        if condition.is_match(&text.replace(expected, marker)) {
            return true;
        }
        // Redaction or truncation may have hidden the expected value in a text that did hold it.
        if is_redacted_or_truncated(text)
            && condition.is_match(marker)
            && is_copy_of_sent_text(context, comparison, text, expected)
        {
            return true;
        }
    }

    condition.has_placeholder(InsteadPlaceholder::Sent)
        && condition.is_match(InsteadPlaceholder::Sent.marker())
        && is_copy_of_sent_text(context, comparison, text, "")
}

/// Whether `logged` is a copy of a text that was sent for this event and that has `required_part`
/// in it. If the run has no record of what was sent, nothing contradicts that.
fn is_copy_of_sent_text(
    context: &JudgeContext<'_>,
    comparison: &RuleComparison<'_>,
    logged: &str,
    required_part: &str,
) -> bool {
    let source = comparison.source();
    let Some(sent_texts) = source.and_then(|source| SourceTexts::of_source(context, source)) else {
        return true;
    };
    let comparer = context.text_comparer();
    sent_texts.has_text(|sent| sent.contains(required_part) && comparer.is_copy(sent, logged))
}
