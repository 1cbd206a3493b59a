//! What an agent without a reader sent to Beacon. The form of its hook inputs and telemetry is not
//! known, so they can only be searched for values.

use std::collections::HashSet;

use crate::analysis::judge::capture::texts_of_source;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::format::record::ReportedEventKind;
use crate::format::record::otlp::value_to_text;

/// The values in the recorded hook inputs and telemetry records of one run.
pub struct SentValues {
    texts: HashSet<String>,
    /// The whole numbers in each input or record.
    numbers_by_payload: Vec<HashSet<u64>>,
}

impl SentValues {
    pub fn collect(context: &JudgeContext<'_>) -> Self {
        let mut sent = Self {
            texts: HashSet::new(),
            numbers_by_payload: Vec::new(),
        };
        let generic_source = EventSource::from_kind(ReportedEventKind::Activity);
        for call in context.evidence.hook_calls.iter() {
            let hook_call = Some(call);
            sent.add_payload(
                &EventSource {
                    hook_call,
                    ..generic_source
                },
                &call.run.input,
            );
        }
        for record in &context.evidence.sent.entries {
            let values = record
                .attributes
                .iter()
                .map(|attribute| value_to_text(&attribute.1));
            let text = Vec::from_iter(values).join(" ");
            let sent_record = Some(record);
            sent.add_payload(
                &EventSource {
                    sent_record,
                    ..generic_source
                },
                &text,
            );
        }
        sent
    }

    fn add_payload(&mut self, source: &EventSource<'_>, whole_text: &str) {
        let texts = texts_of_source(source);
        self.texts
            .extend(texts.iter().map(|text| text.trim().to_owned()));

        let words = whole_text.split(|c: char| !c.is_alphanumeric() && !"-._".contains(c));
        let numbers = words.filter_map(|word| word.parse().ok());
        self.numbers_by_payload.push(numbers.collect());
    }

    /// Whether some input or record holds this text as a value of its own.
    pub fn has_text(&self, text: &str) -> bool {
        self.texts.contains(text.trim())
    }

    /// Whether one input or record holds both of these numbers.
    pub fn has_both_numbers(&self, first: u64, second: u64) -> bool {
        let mut payloads = self.numbers_by_payload.iter();
        payloads.any(|numbers| numbers.contains(&first) && numbers.contains(&second))
    }
}
