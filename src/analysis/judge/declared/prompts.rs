//! Checks that each prompt is logged once, with its text.

use super::checker::{DeclaredLogChecker, ExpectedField};
use super::pairing::EventPairing;
use crate::analysis::judge::capture::record_presence;
use crate::analysis::judge::event_source::EventSource;
use crate::format::record::ReportedEventKind;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::ActionMeaning;

const PROMPT_FIELD: &str = "prompt.text";

pub fn check(checker: &mut DeclaredLogChecker<'_, '_>) {
    let context = checker.context;
    let events = checker.events;
    let prompts = &context.did.prompts;
    let comparer = context.text_comparer();
    let text_of = |index: usize| prompts[index].text.as_deref().unwrap_or_default();

    let is_prompt_event = |index: &usize| events[*index].meaning == Some(ActionMeaning::Prompt);
    let has_text = |event: usize, prompt: usize| {
        comparer.is_copy(text_of(prompt), events[event].event.text(PROMPT_FIELD))
    };
    let prompt_events = (0..events.len()).filter(is_prompt_event).collect();
    let pairing = EventPairing::new(prompt_events, prompts.len(), &[&has_text], &|_, _| true);

    for (index, event_indexes) in pairing.events_by_source.iter().enumerate() {
        let text = text_of(index);
        let source = EventSource {
            prompt: Some((index, &prompts[index])),
            ..EventSource::from_kind(ReportedEventKind::HookPrompt)
        };
        let mut presence = checker.comparison(JudgeRule::Present, source, text);
        presence.expected = Some("prompt.submitted");
        record_presence(context, !event_indexes.is_empty(), presence, checker.ledger);

        for (position, &event_index) in event_indexes.iter().enumerate() {
            let event = &events[event_index];
            checker.ledger.add_logged(&source, event.line, &event.event);
            checker.check_has_source(event, true);
            checker.check_once(source, event, position == 0);
            let expected = ExpectedField {
                rule: JudgeRule::Prompt,
                path: PROMPT_FIELD,
                value: text,
            };
            checker.check_field(source, event, expected, |logged| {
                comparer.is_sufficient_copy(text, logged)
            });
        }
    }
    for event_index in pairing.events_without_source {
        checker.check_has_source(&events[event_index], false);
    }
}
