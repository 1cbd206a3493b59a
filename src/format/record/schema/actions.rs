//! The values of `event.action`, the field that says what an event in Beacon's log reports.

/// Returns the part of an action before its first dot, such as `file` for `file.read`.
pub fn action_family(action: &str) -> &str {
    action.split('.').next().unwrap_or_default()
}
