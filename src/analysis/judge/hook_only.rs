//! Recognises the expectations (events that a scenario requires in the log) that only Beacon's
//! hooks can meet. A hook is a program that the agent calls around each step. Beacon's other input
//! is its collector, which receives the agent's telemetry.
//!
//! A scenario that was written for a system install, which has hooks, can also be run without them,
//! for example under `beacon ci exec`. `JudgeContext::unjudged_reason` then skips these
//! expectations.

use crate::format::scenario::EventExpectation;

/// The actions that a hook logs and that Beacon's collector need not log.
const HOOK_ONLY_ACTIONS: [&str; 8] = [
    "session.started",
    "session.ended",
    "subagent.started",
    "subagent.stopped",
    "approval.requested",
    "tool.completed",
    "tool.failed",
    "tool.invoked",
];

/// A hook fills in the fields whose dotted paths start with these prefixes. The collector need not.
const HOOK_ONLY_FIELD_PREFIXES: [&str; 7] = [
    "file.diff",
    "file.language",
    "raw.subagent",
    "session.working_directory",
    "repository",
    "branch",
    "gen_ai.tool.call.",
];

/// Whether an expectation requires an action or a field that only a hook is sure to log.
pub fn needs_hooks(expectation: &EventExpectation) -> bool {
    // An expectation that forbids an event can be met without hooks.
    if expectation.min_matches() == 0 {
        return false;
    }

    let prerequisite = expectation.after.as_deref();
    is_hook_only_action(&expectation.action)
        || prerequisite.is_some_and(is_hook_only_action)
        || has_hook_only_field(&expectation.fields)
        || has_hook_only_field(expectation.equals.keys())
        || has_hook_only_field(expectation.matches.keys())
}

fn is_hook_only_action(action: &str) -> bool {
    HOOK_ONLY_ACTIONS.contains(&action)
}

fn has_hook_only_field<'a>(paths: impl IntoIterator<Item = &'a String>) -> bool {
    paths.into_iter().any(|path| {
        HOOK_ONLY_FIELD_PREFIXES
            .iter()
            .any(|prefix| path.starts_with(prefix))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expecting(action: &str) -> EventExpectation {
        EventExpectation {
            action: action.to_owned(),
            ..EventExpectation::default()
        }
    }

    #[test]
    fn only_an_action_or_a_field_from_a_hook_needs_hooks() {
        assert!(needs_hooks(&expecting("session.started")));

        let mut expectation = expecting("file.modified");
        expectation.fields.push("file.path".to_owned());
        assert!(!needs_hooks(&expectation));
        expectation.fields.push("file.diff_hash".to_owned());
        assert!(needs_hooks(&expectation));
    }

    #[test]
    fn forbidding_an_event_does_not_need_hooks() {
        let mut expectation = expecting("tool.failed");
        expectation.max_count = Some(0);
        assert!(!needs_hooks(&expectation));
    }
}
