//! Looks up the mappings that apply to the source of an event. A mapping is a contributor's
//! declaration that Beacon logs something differently on purpose. A source is the thing that an
//! event reports, such as a telemetry record that the agent sent.

use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::format::scenario::mapping::MappingChange;

/// Returns the changes of the mappings whose conditions this source meets, in declaration order.
pub fn changes_for_source<'a>(
    context: &'a JudgeContext<'a>,
    source: &'a EventSource<'a>,
) -> impl Iterator<Item = &'a MappingChange> {
    context
        .mappings
        .iter()
        .filter(|mapping| {
            mapping.when.are_met(|key| {
                context
                    .run_condition_value(key)
                    .or_else(|| source.condition_value(key))
            })
        })
        .map(|mapping| &mapping.change)
}

/// Returns whether the source must have no event, which is so in two cases:
///
/// - A mapping declares that Beacon drops it.
/// - It is a record about the agent's own workings, which Beacon keeps out of its log, and no
///   mapping gives it an `event.action`.
pub fn must_not_be_logged(context: &JudgeContext<'_>, source: &EventSource<'_>) -> bool {
    let is_agent_internal = source
        .sent_record
        .is_some_and(|record| record.interpreted.is_agent_internal);
    if is_agent_internal && !changes_for_source(context, source).any(is_action_change) {
        return true;
    }
    changes_for_source(context, source).any(|change| *change == MappingChange::Dropped)
}

/// Returns whether a mapping declares that Beacon writes events with this action by itself.
pub fn is_added_action(context: &JudgeContext<'_>, action: &str) -> bool {
    context.mappings.iter().any(
        |mapping| matches!(&mapping.change, MappingChange::AddedAction(added) if added == action),
    )
}

fn is_action_change(change: &MappingChange) -> bool {
    matches!(change, MappingChange::Field(path, _) if path == "event.action")
}
