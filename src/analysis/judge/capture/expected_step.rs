//! Describes one step of a run for which Beacon's hooks, or its installer, should write an event.

use crate::analysis::judge::event_source::EventSource;

/// A step that may or must be logged, such as the start of a session or the end of a tool call.
pub struct ExpectedHookStep<'a> {
    /// What happened, with all that is known about it. The step's event is checked against this.
    pub source: EventSource<'a>,
    /// Whether the log must have an event for the step.
    pub is_required: bool,
    /// The step's position in its session, or `None` if that is not certain. Steps that may come in
    /// any order share a position.
    pub order_in_session: Option<usize>,
}

impl<'a> ExpectedHookStep<'a> {
    /// Creates a step whose position in its session is not known.
    pub fn unordered(source: EventSource<'a>, is_required: bool) -> Self {
        Self {
            source,
            is_required,
            order_in_session: None,
        }
    }
}
