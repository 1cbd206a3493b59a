//! Finds the texts that an event could truthfully quote: those in its source (the telemetry record
//! or hook call that it reports), and those that the model wrote.

use serde_json::Value;

use super::field_expectation::{EventWithSource, ExpectedValue, content_texts};
use crate::analysis::judge::event_source::{EventSource, SourceRoute};
use crate::format::record::ReportedEventKind;
use crate::format::record::did::DidCall;
use crate::format::record::json::parse_lenient_json;

/// Returns every text in the source. A text that holds JSON counts, and so do the texts inside it.
pub fn texts_of_source(source: &EventSource<'_>) -> Vec<String> {
    let mut texts = Vec::new();
    if let Some(record) = source.sent_record {
        texts.push(record.message.clone());
        for attribute in &record.attributes {
            collect_texts(&attribute.1, &mut texts);
        }
    }
    if let Some(input) = hook_input(source) {
        collect_texts(&input, &mut texts);
    }
    if let Some(call) = source.call {
        collect_texts(&call.input, &mut texts);
        texts.extend(call.result_text.clone());
        texts.push(call.id.clone());
        texts.push(call.tool.name.clone());
    }
    if let Some((_, prompt)) = source.prompt {
        texts.extend(prompt.text.clone());
    }
    texts.extend(source.turn.map(|turn| turn.id.clone()));
    texts
}

/// Returns the parsed input of the source's hook call, if it has one.
pub fn hook_input(source: &EventSource<'_>) -> Option<Value> {
    parse_lenient_json(&source.hook_call?.run.input).ok()
}

fn collect_texts(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::String(text) => {
            if text.starts_with(['[', '{', '"'])
                && let Ok(inner) = parse_lenient_json(text)
            {
                collect_texts(&inner, texts);
            }
            texts.push(text.clone());
        }
        Value::Array(items) => {
            for item in items {
                collect_texts(item, texts);
            }
        }
        Value::Object(members) => {
            for member in members.values() {
                collect_texts(member, texts);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// Returns the answers that an event of this source could report. That is the one that its hook was
/// given, or else any that the model wrote in the session.
pub fn possible_answers<'a>(pair: EventWithSource<'a, '_>) -> Vec<&'a str> {
    let source = pair.source;
    if let Some(hook_call) = source.hook_call
        && let Some(answer) = &hook_call.payload.answer
    {
        return vec![answer];
    }
    let mut answers = Vec::new();
    for answer in &pair.context.did.answers {
        if source
            .session
            .is_none_or(|session| session == answer.session)
        {
            answers.push(answer.text.as_str());
        }
    }
    answers
}

/// Returns what a field for the model's answer should hold.
pub fn expected_answer(pair: EventWithSource<'_, '_>) -> ExpectedValue {
    let answers = possible_answers(pair);
    let Some(last_answer) = answers.last() else {
        return ExpectedValue::Absent;
    };
    ExpectedValue::prechecked(quotes_only(pair, &answers), *last_answer)
}

/// Returns the expectation that each text in the field is one that the source holds, or an answer.
pub fn expected_any_text(pair: EventWithSource<'_, '_>) -> ExpectedValue {
    let source = pair.source;
    if source.route == SourceRoute::Sync {
        return expected_synced_text(pair);
    }
    // Without a recording of the hook's input, anything may have been in it.
    let is_thought = source.kind == ReportedEventKind::HookThought;
    if !source.is_sent() && (is_thought || source.kind == ReportedEventKind::HookTurn) {
        return ExpectedValue::Unknown;
    }
    if pair.logged().is_none() {
        return ExpectedValue::prechecked(false, "a text that was sent");
    }

    let source_texts = texts_of_source(source);
    let mut originals = possible_answers(pair);
    originals.extend(source_texts.iter().map(String::as_str));
    // Rebuilt from the log, a record's JSON may be cut, so that its texts cannot be taken apart.
    let passed = quotes_only(pair, &originals);
    if !passed && !pair.context.is_tapped() {
        return ExpectedValue::Unknown;
    }
    ExpectedValue::prechecked(passed, "a text that was sent")
}

/// Returns the expectation that each text in a field of a synced event was said in the run. A single
/// word may be an id or a label from the session files, of which we keep only some.
fn expected_synced_text(pair: EventWithSource<'_, '_>) -> ExpectedValue {
    let did = pair.context.did;
    let source_texts = texts_of_source(pair.source);
    let mut originals = possible_answers(pair);
    originals.extend(source_texts.iter().map(String::as_str));
    match pair.source.kind {
        ReportedEventKind::HookThought => {
            originals.extend(did.thoughts.iter().map(|thought| thought.text.as_str()));
        }
        ReportedEventKind::HookPrompt if pair.source.prompt.is_none() => {
            originals.extend(did.calls.iter().filter_map(DidCall::subagent_prompt));
        }
        _ => {}
    }

    let passed = quotes_only(pair, &originals);
    let texts = pair.logged().map(content_texts).unwrap_or_default();
    let is_one_word = matches!(texts.as_slice(), [text] if !text.contains(char::is_whitespace));
    if !passed && is_one_word {
        return ExpectedValue::Unknown;
    }
    ExpectedValue::prechecked(passed, "a text that was said")
}

/// Whether every text in the logged field is a copy of one of the `originals`.
fn quotes_only(pair: EventWithSource<'_, '_>, originals: &[&str]) -> bool {
    let Some(logged) = pair.logged() else {
        return false;
    };
    let comparer = pair.text_comparer();
    let texts = content_texts(logged);
    let is_quote = |text: &String| {
        originals.contains(&text.as_str())
            || originals
                .iter()
                .any(|original| comparer.is_copy(original, text))
    };
    !texts.is_empty() && texts.iter().all(is_quote)
}
