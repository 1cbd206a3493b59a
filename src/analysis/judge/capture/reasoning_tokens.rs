//! Works out how many tokens a source says that the model spent on reasoning. They are part of the
//! output tokens, so they count towards no total of their own.

use super::field_expectation::{EventWithSource, ExpectedValue, FieldExpectation};
use super::source_texts::hook_input;
use crate::format::record::otlp::value_to_text;
use crate::format::record::sent::{SentEntry, SentEntryDetail};

/// The words that agents have for reasoning, in the name of a count or of a type of token.
const REASONING_WORDS: [&str; 2] = ["reasoning", "thought"];

/// Where OpenCode's plugin has the count, in what it gives to the hook.
const HOOK_INPUT_POINTER: &str = "/properties/info/tokens/reasoning";

/// Returns the expected count. It may always be left out, since no sum depends on it.
pub fn expected_reasoning_tokens(pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let count = if let Some(record) = pair.source.sent_record {
        sent_count(record)
    } else if let Some(input) = hook_input(pair.source) {
        input
            .pointer(HOOK_INPUT_POINTER)
            .and_then(|count| count.as_f64())
    } else {
        return ExpectedValue::Unknown.optional_if(true);
    };
    count
        .map_or(ExpectedValue::Absent, ExpectedValue::Amount)
        .optional_if(true)
}

fn sent_count(record: &SentEntry) -> Option<f64> {
    for attribute in &record.attributes {
        let (name, value) = attribute.as_ref();
        if let SentEntryDetail::UsageAmount(None, amount) = record.interpreted.detail
            && name.ends_with("type")
            && mentions_reasoning(&value_to_text(value))
        {
            return Some(amount);
        }
        if name.contains("token")
            && mentions_reasoning(name)
            && let Ok(count) = value_to_text(value).parse()
        {
            return Some(count);
        }
    }
    None
}

fn mentions_reasoning(name: &str) -> bool {
    REASONING_WORDS.iter().any(|word| name.contains(word))
}
