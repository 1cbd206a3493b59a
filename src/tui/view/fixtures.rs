//! The fixtures of one rule, with the selected one beside what Beacon logged of it.

use ratatui::layout::{Constraint, Layout, Rect};
use serde_json::Value;

use super::canvas::{Canvas, Chrome, List, columns, cut_top};
use super::rules::{role, verdict_of};
use crate::engine::rules::fixture::Wanted;
use crate::engine::rules::{FixtureResult, fields};
use crate::format::record::otlp::as_text;
use crate::tui::look::{Role, Row};
use crate::tui::state::Cursor;

/// The lines for the selected fixture's standing, and those of a pane's frame.
const VERDICT: usize = 3;
const FRAME: usize = 2;

pub fn draw(
    canvas: &mut Canvas<'_>,
    area: Rect,
    fixture_results: &[FixtureResult],
    cursor: &Cursor,
) {
    let Some(fixture_result) = fixture_results.get(cursor.index) else {
        return;
    };
    let listed = fixture_results
        .len()
        .min(usize::from(area.height) / 4)
        .max(1);
    let [top, bottom] = Layout::vertical([
        Constraint::Length(columns(listed + VERDICT + FRAME)),
        Constraint::Fill(1),
    ])
    .areas(area);
    let route = Row::of(
        Role::Muted,
        format!("{} via {}", fixture_result.agent, fixture_result.via),
    );
    let mut inside = canvas.pane(
        top,
        Chrome::new(&fixture_result.fixture.rule, true).about(route),
    );
    let row = |index: usize| {
        let fixture_result = &fixture_results[index];
        let wanted = if fixture_result.fixture.verdict == Wanted::Match {
            "must fire"
        } else {
            "must not"
        };
        let standing = Row::of(
            role(fixture_result.standing, fixture_result.fails()),
            fixture_result.standing,
        )
        .fit(15);
        vec![
            standing
                .join(Row::of(Role::Muted, wanted).fit(11))
                .and(Role::Text, &fixture_result.fixture.name),
        ]
    };
    canvas.list(
        cut_top(&mut inside, listed),
        &List::new(cursor, fixture_results.len(), true),
        row,
    );
    cut_top(&mut inside, 1);
    canvas.wrapped(inside, &[verdict_of(fixture_result)]);

    let [left, right] = Layout::horizontal([Constraint::Fill(1); 2]).areas(bottom);
    for (area, title, events) in [
        (left, "Fixture", &fixture_result.fixture.events),
        (right, "Logged", &fixture_result.logged),
    ] {
        let inside = canvas.pane(area, Chrome::new(title, false));
        let rows = events
            .iter()
            .zip(&fixture_result.fixture.events)
            .flat_map(|(event, written)| event_rows(event, written, fixture_result));
        match rows.collect::<Vec<_>>() {
            rows if rows.is_empty() => canvas.empty(inside, "It was not acted out."),
            rows => canvas.wrapped(inside, &rows),
        }
    }
}

/// The fields that the fixture has. Of a fixture with one event, the further ones follow.
fn event_rows(event: &Value, written: &Value, fixture_result: &FixtureResult) -> Vec<Row> {
    let (own, wanted) = (fields(event), fields(written));
    let shown = |path: &str| {
        own.iter()
            .find(|(other, _)| other == path)
            .map(|(_, value)| as_text(value))
    };
    let row =
        |role, path: &str, value: String| Row::of(Role::JsonKey, path).gap(1).and(role, value);
    let named = wanted.iter().map(|(path, _)| {
        let is_lost = fixture_result
            .difference
            .as_ref()
            .is_some_and(|lost| lost.field == *path);
        row(
            if is_lost { Role::Fail } else { Role::Text },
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
        .map(|(path, value)| row(Role::Muted, path, as_text(value)));
    named.chain([Row::default()]).chain(further).collect()
}
