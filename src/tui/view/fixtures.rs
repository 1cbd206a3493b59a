//! Draws the Fixtures page for one of Beacon's threat rules.
//!
//! A fixture is a set of example events on which the rule must fire, or must not. The page lists
//! the rule's fixtures, and shows the selected one's events beside those that Beacon logged when a
//! real agent acted it out.

use ratatui::layout::{Constraint, Layout, Rect};
use serde_json::Value;

use super::canvas::{
    DashboardCanvas, ListWidget, PANE_FRAME_HEIGHT, PaneBorder, saturating_u16, split_off_top,
};
use super::fixture_status::{fixture_result_line, fixture_status_label};
use crate::engine::rules::fixture::ExpectedRuleMatch;
use crate::engine::rules::{FixtureResult, flatten_event_fields};
use crate::format::record::otlp::value_to_text;
use crate::tui::state::ListCursor;
use crate::tui::styling::{StyleRole, StyledLine};

/// The number of rows under the list: a blank one, and two that explain the selected result.
const EXPLANATION_HEIGHT: usize = 3;
const STATUS_COLUMN_WIDTH: usize = 15;
const EXPECTATION_COLUMN_WIDTH: usize = 11;

/// Draws the page for `results`, which are those of one rule, agent and collection mode (how Beacon
/// collects, such as `ci`).
pub fn draw(
    canvas: &mut DashboardCanvas<'_>,
    area: Rect,
    results: &[FixtureResult],
    cursor: &ListCursor,
) {
    let Some(selected) = results.get(cursor.index) else {
        return;
    };
    let list_height = results.len().min(usize::from(area.height) / 4).max(1);
    let list_pane_height = saturating_u16(list_height + EXPLANATION_HEIGHT + PANE_FRAME_HEIGHT);
    let [list_pane_area, events_area] =
        Layout::vertical([Constraint::Length(list_pane_height), Constraint::Fill(1)]).areas(area);

    let agent_and_mode = format!("{} via {}", selected.agent, selected.via);
    let border = PaneBorder::new(&selected.fixture.rule, true)
        .with_subtitle(StyledLine::new(StyleRole::Muted, agent_and_mode));
    let mut content_area = canvas.draw_pane(list_pane_area, border);
    let list_area = split_off_top(&mut content_area, list_height);
    let list = ListWidget::new(cursor, results.len(), true);
    canvas.draw_list(list_area, &list, |index| {
        vec![list_item_line(&results[index])]
    });
    split_off_top(&mut content_area, 1);
    canvas.draw_wrapped(content_area, &[fixture_result_line(selected)]);

    let [fixture_area, logged_area] =
        Layout::horizontal([Constraint::Fill(1); 2]).areas(events_area);
    draw_events_pane(
        canvas,
        fixture_area,
        "Fixture",
        &selected.fixture.events,
        selected,
    );
    draw_events_pane(canvas, logged_area, "Logged", &selected.logged, selected);
}

/// Returns a fixture's status, whether its rule must fire, and its name.
fn list_item_line(result: &FixtureResult) -> StyledLine {
    // A fixture's `verdict` is what it requires of the rule, and not what happened.
    let expectation = if result.fixture.verdict == ExpectedRuleMatch::Match {
        "must fire"
    } else {
        "must not"
    };
    let expectation = StyledLine::new(StyleRole::Muted, expectation);
    fixture_status_label(result)
        .fit_to_width(STATUS_COLUMN_WIDTH)
        .concat(expectation.fit_to_width(EXPECTATION_COLUMN_WIDTH))
        .append(StyleRole::Text, &result.fixture.name)
}

/// Draws a pane with the fields of `events`, which are either the fixture's own events or the
/// logged events that correspond to them, in the same order.
fn draw_events_pane(
    canvas: &mut DashboardCanvas<'_>,
    area: Rect,
    title: &str,
    events: &[Value],
    result: &FixtureResult,
) {
    let content_area = canvas.draw_pane(area, PaneBorder::new(title, false));
    let lines: Vec<StyledLine> = events
        .iter()
        .zip(&result.fixture.events)
        .flat_map(|(event, fixture_event)| event_lines(event, fixture_event, result))
        .collect();

    if lines.is_empty() {
        canvas.draw_placeholder(content_area, "No run reproduced it.");
    } else {
        canvas.draw_wrapped(content_area, &lines);
    }
}

/// Returns a line for each field of `fixture_event`, with the value that `event` has for it, and
/// then a blank line. If the fixture has only one event, `event`'s other nested fields follow,
/// except those under `raw`, where Beacon keeps the telemetry that the event was made from.
fn event_lines(event: &Value, fixture_event: &Value, result: &FixtureResult) -> Vec<StyledLine> {
    let event_fields = flatten_event_fields(event);
    let fixture_fields = flatten_event_fields(fixture_event);

    let mut lines = Vec::new();
    for (path, _) in &fixture_fields {
        let value = match find_field(&event_fields, path) {
            Some(value) => value_to_text(value),
            None => "(missing)".to_owned(),
        };
        // `difference` is the first field that explains why the rule behaved differently on the
        // real log.
        let role = match &result.difference {
            Some(difference) if difference.field == *path => StyleRole::Fail,
            _ => StyleRole::Text,
        };
        lines.push(field_line(path, role, &value));
    }
    lines.push(StyledLine::default());

    if result.fixture.events.len() == 1 {
        for (path, value) in &event_fields {
            let is_worth_showing = path.contains('.') && !path.starts_with("raw.");
            if is_worth_showing && find_field(&fixture_fields, path).is_none() {
                lines.push(field_line(path, StyleRole::Muted, &value_to_text(value)));
            }
        }
    }
    lines
}

/// Looks up a dotted path among the fields of a flattened event.
fn find_field<'a>(fields: &[(String, &'a Value)], wanted_path: &str) -> Option<&'a Value> {
    let (_, value) = fields.iter().find(|(path, _)| path == wanted_path)?;
    Some(value)
}

fn field_line(path: &str, value_role: StyleRole, value: &str) -> StyledLine {
    StyledLine::new(StyleRole::JsonKey, path)
        .append_spaces(1)
        .append(value_role, value)
}
