//! Checks an event that reports the model's answer under an action that no shipped mapping knows,
//! such as `agent.message`. Nothing says which field has the answer, so all of them are searched.

use super::actions::possible_meanings;
use super::checked_field::CheckedField;
use super::field_expectation::{EventWithSource, ExpectedValue};
use super::recorded_values::RecordedValues;
use super::source_texts::{possible_answers, texts_of_source};
use crate::analysis::judge::comparison::ComparisonBasis;
use crate::analysis::judge::event_source::SourceRoute;
use crate::format::record::ReportedEventKind;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::{ActionMeaning, EventFact, MappingSet, RAW_ATTRIBUTES};

/// The path of the field in which Beacon describes an event in its own words.
const MESSAGE_FIELD: &str = "message";

/// A text in an event, and the dotted path of its field.
struct LoggedFieldText {
    path: String,
    text: String,
}

/// Returns a failed field if an event about an answer has words that were never said, or if it was
/// added for an answer and does not hold it.
pub fn find_false_answer<'a>(pair: EventWithSource<'_, '_>) -> Option<CheckedField<'a>> {
    let source = pair.source;
    let action = pair.event.action();
    let is_new_action = MappingSet::shipped().meaning_of(action).is_none();
    if !(is_new_action || source.route == SourceRoute::Added)
        || !possible_meanings(pair.context.mappings, action).contains(&ActionMeaning::Answer)
    {
        return None;
    }

    let comparer = pair.text_comparer();
    let answers = possible_answers(pair);
    let source_texts = texts_of_source(source);
    let is_answer = |text: &str| answers.iter().any(|answer| comparer.is_copy(answer, text));
    let was_said = |text: &str| {
        is_answer(text)
            || source_texts
                .iter()
                .any(|given| comparer.is_copy(given, text))
    };

    let texts = list_unexplained_texts(pair);
    // A single word may be an id or a label, while several words must come from somewhere.
    let invented = texts.iter().find(|logged| {
        logged.path != MESSAGE_FIELD
            && logged.text.trim().contains(char::is_whitespace)
            && !was_said(&logged.text)
    });
    let must_hold_answer = source.route == SourceRoute::Added
        && matches!(
            source.kind,
            ReportedEventKind::HookAnswer | ReportedEventKind::HookSubagentStop
        )
        && !answers.is_empty();
    let lacks_answer = must_hold_answer && !texts.iter().any(|logged| is_answer(&logged.text));
    if invented.is_none() && !lacks_answer {
        return None;
    }

    let answer = answers.last().map(|answer| (*answer).to_owned());
    let was_given_to_hook = source
        .hook_call
        .is_some_and(|hook| hook.payload.answer.is_some());
    Some(CheckedField {
        path: invented
            .map(|logged| logged.path.clone())
            .unwrap_or_default()
            .into(),
        rule: JudgeRule::Field,
        basis: ComparisonBasis::Fact,
        passed: false,
        expected: ExpectedValue::one_of(answer.clone()),
        expected_text: Some("the model's answer".to_owned()),
        logged: invented.map(|logged| logged.text.clone()),
        recorded: RecordedValues {
            sent: if was_given_to_hook {
                answer.clone()
            } else {
                None
            },
            did: if was_given_to_hook { None } else { answer },
        },
        copy_of: None,
        is_only_tolerated: false,
    })
}

/// Returns the event's texts, without those that another check compares with a fact, such as the
/// working directory, and without Beacon's copy of what it was sent.
fn list_unexplained_texts(pair: EventWithSource<'_, '_>) -> Vec<LoggedFieldText> {
    let mut texts = Vec::new();
    let mut add_text = |path: &str, text: &str| {
        let fact = MappingSet::shipped()
            .field(path)
            .and_then(|field| field.fact);
        let is_explained = fact.is_some_and(|fact| !matches!(fact, EventFact::Text(_)));
        if !is_explained && !path.starts_with(RAW_ATTRIBUTES) {
            texts.push(LoggedFieldText {
                path: path.to_owned(),
                text: text.to_owned(),
            });
        }
    };
    pair.event.fields.for_each_string("", &mut add_text);
    pair.event.raw().for_each_string("raw", &mut add_text);
    texts
}
