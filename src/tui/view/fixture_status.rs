//! Styles the result of testing one fixture, for the Rules screen and the Fixtures page. A fixture
//! is a set of example events on which one of Beacon's threat rules must fire, or must not.

use crate::engine::rules::{FixtureResult, FixtureStatus};
use crate::tui::styling::{StyleRole, StyledLine};

/// Returns the style for a status. `is_unexcused_failure` is whether the result is wrong and no
/// known gap (a confirmed fault that is excused) covers it.
pub fn fixture_status_role(status: FixtureStatus, is_unexcused_failure: bool) -> StyleRole {
    if is_unexcused_failure {
        return StyleRole::Fail;
    }
    match status {
        FixtureStatus::Agrees => StyleRole::Pass,
        FixtureStatus::NotActedOut => StyleRole::Muted,
        _ => StyleRole::Gap,
    }
}

/// Returns a result's status in its style, such as `cannot fire`.
pub fn fixture_status_label(result: &FixtureResult) -> StyledLine {
    // `standing` is the outcome of testing the fixture.
    let role = fixture_status_role(result.standing, result.is_unexcused_failure());
    StyledLine::new(role, result.standing)
}

/// Returns a fixture's name, its status, the reason for that, and any known gap that covers it.
pub fn fixture_result_line(result: &FixtureResult) -> StyledLine {
    let line = StyledLine::new(StyleRole::Strong, &result.fixture.name)
        .append_spaces(1)
        .concat(fixture_status_label(result))
        .append_spaces(2)
        .append(StyleRole::Text, result.explanation());
    match &result.known_gap {
        Some(gap_id) => line.append(StyleRole::Gap, format!("  known gap {gap_id}")),
        None => line,
    }
}
