//! Recognises the expectations (events that a scenario requires in the log) that only Beacon's
//! hooks are sure to meet. A hook is a program that the agent calls around each step. Beacon's
//! other input is its collector, which receives the agent's telemetry.
//!
//! A scenario that was written for a system install, which has hooks, can also be run without them,
//! for example under `beacon ci exec`. `JudgeContext::unjudged_reason` then skips these
//! expectations. The mappings say what an action means, and which kinds of event have a field.

use strum::IntoEnumIterator;

use crate::format::record::ReportedEventKind;
use crate::format::scenario::EventExpectation;
use crate::format::scenario::condition::ConditionKey;
use crate::format::scenario::mapping::{
    ActionMeaning, EventFact, EventKindSet, HOOK_KINDS, MappedField, MappingSet, SENT_KINDS,
};

/// Whether an expectation requires an action or a field that only a hook of `agent` is sure to log.
pub fn needs_hooks(expectation: &EventExpectation, mappings: &MappingSet, agent: &str) -> bool {
    // An expectation that forbids an event can be met without hooks.
    if expectation.min_matches() == 0 {
        return false;
    }

    let actions = [&expectation.action].into_iter().chain(&expectation.after);
    let mut meanings = actions.filter_map(|action| mappings.meaning_of(action));
    let compared_paths = expectation.equals.keys().chain(expectation.matches.keys());
    let mut paths = expectation.fields.iter().chain(compared_paths);
    meanings.any(is_seen_only_by_hooks) || paths.any(|path| is_hook_path(path, mappings, agent))
}

/// Whether an agent's telemetry may have no record for an event with this meaning. Telemetry
/// reports a call once, when it has ended, and says little about the course of a session.
fn is_seen_only_by_hooks(meaning: ActionMeaning) -> bool {
    matches!(
        meaning,
        ActionMeaning::Start
            | ActionMeaning::End
            | ActionMeaning::SubagentStart
            | ActionMeaning::SubagentStop
            | ActionMeaning::Question
            | ActionMeaning::Call
            | ActionMeaning::Completion
            | ActionMeaning::FailedCall
    )
}

/// Whether the collector need not log anything at a dotted path, and a hook must. A detail of a
/// tool call counts even if no hook must log it, since a hook is given the whole call.
fn is_hook_path(path: &str, mappings: &MappingSet, agent: &str) -> bool {
    let mut is_logged_by_hook = false;
    for field in mappings.fields() {
        if !is_within(path, &field.path) && !is_within(&field.path, path) {
            continue;
        }
        if is_required_on_any(field, SENT_KINDS, agent) {
            return false;
        }
        is_logged_by_hook |= is_required_on_any(field, HOOK_KINDS, agent)
            || matches!(field.fact, Some(EventFact::Call(_)));
    }
    is_logged_by_hook
}

/// Whether a dotted path is `outer_path`, or leads to something inside it.
fn is_within(path: &str, outer_path: &str) -> bool {
    let rest = path.strip_prefix(outer_path);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether a mapping that may apply to the agent requires the field on one of these kinds.
fn is_required_on_any(field: &MappedField, kinds: EventKindSet, agent: &str) -> bool {
    field.mappings.iter().any(|mapping| {
        let is_required_on = |kind| {
            kinds.contains(kind) && mapping.applies_to_kind(kind) && !mapping.is_optional_on(kind)
        };
        ReportedEventKind::iter().any(is_required_on)
            && mapping.when.can_match_value(&ConditionKey::Agent, agent)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expecting(action: &str, field: &str) -> EventExpectation {
        EventExpectation {
            action: action.to_owned(),
            fields: vec![field.to_owned()],
            ..EventExpectation::default()
        }
    }

    fn is_for_hooks(expectation: &EventExpectation) -> bool {
        needs_hooks(expectation, MappingSet::shipped(), "an-agent")
    }

    #[test]
    fn only_an_action_or_a_field_from_a_hook_needs_hooks() {
        assert!(is_for_hooks(&expecting("session.started", "session.id")));
        for field in [
            "file.diff_hash",
            "file.language",
            "raw.subagent",
            "session.working_directory",
            "branch",
            "gen_ai.tool.call.id",
            "gen_ai.tool.call.arguments.text",
        ] {
            assert!(is_for_hooks(&expecting("file.modified", field)), "{field}");
        }
        for field in ["file", "file.path", "harness.version", "model", "new"] {
            assert!(!is_for_hooks(&expecting("file.modified", field)), "{field}");
        }
    }

    #[test]
    fn forbidding_an_event_does_not_need_hooks() {
        let mut expectation = expecting("tool.failed", "branch");
        expectation.max_count = Some(0);
        assert!(!is_for_hooks(&expectation));
    }
}
