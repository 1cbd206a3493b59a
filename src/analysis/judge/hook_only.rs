//! What only a hook can log, so that a scenario written for a system install can run by any path.

use crate::format::scenario::EventExpectation;

const ACTIONS: [&str; 8] = [
    "session.started",
    "session.ended",
    "subagent.started",
    "subagent.stopped",
    "approval.requested",
    "tool.completed",
    "tool.failed",
    "tool.invoked",
];
/// The fields, by how they start.
const FIELDS: [&str; 7] = [
    "file.diff",
    "file.language",
    "raw.subagent",
    "session.working_directory",
    "repository",
    "branch",
    "gen_ai.tool.call.",
];

/// Whether an expectation asks for an event that the collector need not write.
pub fn needs_hooks(expectation: &EventExpectation) -> bool {
    let mut actions = [&expectation.action].into_iter().chain(&expectation.after);
    let mut fields = expectation
        .fields
        .iter()
        .chain(expectation.equals.keys())
        .chain(expectation.matches.keys());
    let is_hooks = actions.any(|action| ACTIONS.contains(&action.as_str()))
        || fields.any(|field| FIELDS.iter().any(|start| field.starts_with(start)));
    is_hooks && expectation.min_matches() > 0
}
