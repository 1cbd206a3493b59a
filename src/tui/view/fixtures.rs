//! The fixtures of one rule, with the selected one beside what Beacon logged of it.

use ratatui::layout::{Constraint, Layout, Rect};
use serde_json::Value;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, saturating_u16, split_off_top};
use super::rules::{fixture_result_row, fixture_status_role};
use crate::engine::rules::fixture::ExpectedRuleMatch;
use crate::engine::rules::{FixtureResult, flatten_event_fields};
use crate::format::record::otlp::value_to_text;
use crate::tui::state::ListCursor;
use crate::tui::styling::{StyleRole, StyledLine};

/// The lines for the selected fixture's standing, and those of a pane's frame.
const VERDICT: usize = 3;
const FRAME: usize = 2;

pub fn draw(
    canvas: &mut DashboardCanvas<'_>,
    area: Rect,
    fixture_results: &[FixtureResult],
    cursor: &ListCursor,
) {
    let Some(fixture_result) = fixture_results.get(cursor.index) else {
        return;
    };
    let listed = fixture_results
        .len()
        .min(usize::from(area.height) / 4)
        .max(1);
    let [top, bottom] = Layout::vertical([
        Constraint::Length(saturating_u16(listed + VERDICT + FRAME)),
        Constraint::Fill(1),
    ])
    .areas(area);
    let route = StyledLine::new(
        StyleRole::Muted,
        format!("{} via {}", fixture_result.agent, fixture_result.via),
    );
    let mut inside = canvas.draw_pane(
        top,
        PaneBorder::new(&fixture_result.fixture.rule, true).with_subtitle(route),
    );
    let row = |index: usize| {
        let fixture_result = &fixture_results[index];
        let wanted = if fixture_result.fixture.verdict == ExpectedRuleMatch::Match {
            "must fire"
        } else {
            "must not"
        };
        let standing = StyledLine::new(
            fixture_status_role(
                fixture_result.standing,
                fixture_result.is_unexcused_failure(),
            ),
            fixture_result.standing,
        )
        .fit_to_width(15);
        vec![
            standing
                .concat(StyledLine::new(StyleRole::Muted, wanted).fit_to_width(11))
                .append(StyleRole::Text, &fixture_result.fixture.name),
        ]
    };
    canvas.draw_list(
        split_off_top(&mut inside, listed),
        &ListWidget::new(cursor, fixture_results.len(), true),
        row,
    );
    split_off_top(&mut inside, 1);
    canvas.draw_wrapped(inside, &[fixture_result_row(fixture_result)]);

    let [left, right] = Layout::horizontal([Constraint::Fill(1); 2]).areas(bottom);
    for (area, title, events) in [
        (left, "Fixture", &fixture_result.fixture.events),
        (right, "Logged", &fixture_result.logged),
    ] {
        let inside = canvas.draw_pane(area, PaneBorder::new(title, false));
        let rows = events
            .iter()
            .zip(&fixture_result.fixture.events)
            .flat_map(|(event, written)| event_rows(event, written, fixture_result));
        match rows.collect::<Vec<_>>() {
            rows if rows.is_empty() => canvas.draw_placeholder(inside, "It was not acted out."),
            rows => canvas.draw_wrapped(inside, &rows),
        }
    }
}

/// The fields that the fixture has. Of a fixture with one event, the further ones follow.
fn event_rows(event: &Value, written: &Value, fixture_result: &FixtureResult) -> Vec<StyledLine> {
    let (own, wanted) = (flatten_event_fields(event), flatten_event_fields(written));
    let shown = |path: &str| {
        own.iter()
            .find(|(other, _)| other == path)
            .map(|(_, value)| value_to_text(value))
    };
    let row = |role, path: &str, value: String| {
        StyledLine::new(StyleRole::JsonKey, path)
            .append_spaces(1)
            .append(role, value)
    };
    let named = wanted.iter().map(|(path, _)| {
        let is_lost = fixture_result
            .difference
            .as_ref()
            .is_some_and(|lost| lost.field == *path);
        row(
            if is_lost {
                StyleRole::Fail
            } else {
                StyleRole::Text
            },
            path,
            shown(path).unwrap_or_else(|| "(missing)".to_owned()),
        )
    });
    let is_further = |(path, _): &&(String, &Value)| {
        fixture_result.fixture.events.len() == 1
            && path.contains('.')
            && !path.starts_with("raw.")
            && wanted.iter().all(|(other, _)| other != path)
    };
    let further = own
        .iter()
        .filter(is_further)
        .map(|(path, value)| row(StyleRole::Muted, path, value_to_text(value)));
    named
        .chain([StyledLine::default()])
        .chain(further)
        .collect()
}
