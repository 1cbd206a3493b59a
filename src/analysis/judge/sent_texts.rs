//! Lists the texts that the agent gave Beacon for one *source*, which is the telemetry record or
//! the hook call that one event reports. A known gap excuses a text in an event only if it came
//! from that event's own source.

use std::collections::BTreeMap;

use super::context::JudgeContext;
use super::event_source::EventSource;
use crate::format::record::ReportedEventKind;
use crate::format::record::json::BorrowedJson;
use crate::format::record::otlp::value_to_text;

/// What the agent gave Beacon for one source.
#[derive(Default)]
pub struct SourceTexts {
    /// The body of the telemetry record, and the value of each of its attributes.
    pub telemetry: Vec<String>,
    /// The input of the hook call, as JSON text.
    pub hook_input: Option<String>,
}

impl SourceTexts {
    /// Returns `None` if the run has no record of what was sent for the source.
    pub fn of_source(context: &JudgeContext<'_>, source: &EventSource<'_>) -> Option<Self> {
        let mut texts = Self::default();
        if let Some(hook_call) = source.hook_call {
            texts.hook_input = Some(hook_call.run.input.clone());
        } else if let Some(record) = source.sent_record
            && context.is_tapped()
        {
            texts.telemetry.push(record.message.clone());
            for attribute in &record.attributes {
                let (_name, value) = attribute.as_ref();
                texts.telemetry.push(value_to_text(value));
            }
        } else if source.kind != ReportedEventKind::Install {
            return None;
        }
        Some(texts)
    }

    /// Whether one of the texts passes the test. The strings inside a JSON text count too.
    pub fn has_text(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        for text in self.telemetry.iter().chain(&self.hook_input) {
            let mut is_found = is_wanted(text);
            if let Ok(json) = serde_json::from_str::<BorrowedJson<'_>>(text) {
                json.for_each_string("", &mut |_path, inner_text| {
                    is_found = is_found || is_wanted(inner_text);
                });
            }
            if is_found {
                return true;
            }
        }
        false
    }
}

/// Remembers what was sent for the few lines of the log that hold a planted secret. A line is
/// searched for secrets before its event has been matched to a source.
#[derive(Default)]
pub struct LeakedLineSources {
    texts_by_line: BTreeMap<usize, Option<SourceTexts>>,
}

impl LeakedLineSources {
    pub fn add_leaked_line(&mut self, line: usize) {
        self.texts_by_line.insert(line, None);
    }

    /// Notes the source of the event on this line, if the line holds a secret.
    pub fn add_source(
        &mut self,
        context: &JudgeContext<'_>,
        line: usize,
        source: &EventSource<'_>,
    ) {
        if let Some(texts) = self.texts_by_line.get_mut(&line) {
            *texts = SourceTexts::of_source(context, source);
        }
    }

    /// Removes and returns what was sent for this line, or `None` if that is not known.
    pub fn take_texts(&mut self, line: usize) -> Option<SourceTexts> {
        self.texts_by_line.remove(&line).flatten()
    }
}
