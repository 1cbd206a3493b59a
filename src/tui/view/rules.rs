//! The threat rules by agent and path, with the reason for the selected cell under them.

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, split_off_top};
use crate::engine::rules::{FixtureResult, FixtureStatus, RuleResultsCell, ThreatRulesReport};
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::styling::{StyleRole, StyledLine};

const ABOUT: &str = "A real agent acts out each fixture of the checkout's threat rules, and the build under test scans \
    the log. The agent's shell executes nothing, so no command of a fixture is run.";
const COLUMN: usize = 21;
const WIDEST_NAME: usize = 46;
/// The lines under the table.
const DETAIL: u16 = 4;

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let table = &canvas.state.rules;
    let mut chrome = PaneBorder::new("Rules", true);
    if let Some(report) = &table.report {
        let summary = report.summary();
        chrome = chrome
            .with_subtitle(StyledLine::new(StyleRole::Muted, &report.title))
            .with_note(StyledLine::new(
                if summary.ok {
                    StyleRole::Pass
                } else {
                    StyleRole::Fail
                },
                summary,
            ));
    }
    let mut inside = canvas.draw_pane(area, chrome);
    if let Some(news) = &table.progress_message {
        canvas.draw_row(
            split_off_top(&mut inside, 1),
            StyledLine::new(StyleRole::Accent, canvas.spinner_glyph())
                .append_spaces(1)
                .append(StyleRole::Text, news),
        );
    }
    let Some(report) = &table.report else {
        let start = table.progress_message.is_none().then(|| {
            canvas.state.key_hint(
                KeyScope::Rules,
                KeyAction::RunAll,
                "acts them out, with the agents and paths of the settings",
            )
        });
        return canvas.draw_wrapped(
            inside,
            &[
                StyledLine::new(StyleRole::Muted, ABOUT),
                StyledLine::default(),
                start.unwrap_or_default(),
            ],
        );
    };
    let height = inside.height.saturating_sub(DETAIL).max(2);
    draw_table(canvas, split_off_top(&mut inside, height.into()), report);
    split_off_top(&mut inside, 1);
    let failed = report.runs_not_passed().next().map(|run| {
        StyledLine::new(
            StyleRole::Fail,
            format!("{} {}  ", run.verdict.outcome, run.verdict.scenario),
        )
        .concat(
            canvas
                .state
                .key_hint(KeyScope::Rules, KeyAction::OpenLast, "opens it"),
        )
    });
    let telling = table
        .selected()
        .and_then(RuleResultsCell::representative_result)
        .map(fixture_result_row);
    canvas.draw_wrapped(
        inside,
        &failed.into_iter().chain(telling).collect::<Vec<_>>(),
    );
}

fn draw_table(canvas: &mut DashboardCanvas<'_>, mut area: Rect, report: &ThreatRulesReport) {
    let (table, all) = (&canvas.state.rules, report.columns());
    let label = usize::from(area.width)
        .saturating_sub(COLUMN * all.len().min(2))
        .clamp(COLUMN, WIDEST_NAME);
    let fitting = (usize::from(area.width).saturating_sub(label) / COLUMN).max(1);
    let columns: Vec<_> = all
        .iter()
        .enumerate()
        .skip((table.column + 1).saturating_sub(fitting))
        .take(fitting)
        .collect();
    let heads = columns.iter().map(|(_, (agent, via, cells))| {
        let firing = cells.iter().filter(|cell| cell.can_fire()).count();
        StyledLine::new(StyleRole::Strong, format!("{agent} {via} "))
            .append(StyleRole::Muted, format!("{firing}/{}", cells.len()))
            .fit_to_width(COLUMN)
    });
    canvas.draw_row(
        split_off_top(&mut area, 1),
        heads.fold(
            StyledLine::default().append_spaces(label),
            StyledLine::concat,
        ),
    );
    let row = |index: usize| {
        let cells = columns
            .iter()
            .filter_map(|(column, (.., cells))| Some((*column, *cells.get(index)?)));
        let name = cells
            .clone()
            .next()
            .map(|(_, cell)| cell.rule_id())
            .unwrap_or_default();
        let drawn = cells.map(|(column, cell)| {
            let is_selected = (column, index) == (table.column, table.row.index);
            let role = if is_selected {
                StyleRole::Selection
            } else {
                fixture_status_role(cell.status(), cell.has_unexcused_failure())
            };
            StyledLine::new(
                role,
                format!("{} {}", cell.status_label(), cell.score_label()),
            )
            .fit_to_width(COLUMN)
        });
        vec![
            drawn.fold(
                StyledLine::new(StyleRole::Text, name)
                    .fit_to_width(label - 1)
                    .append_spaces(1),
                StyledLine::concat,
            ),
        ]
    };
    canvas.draw_list(
        area,
        &ListWidget {
            highlight_width: 0,
            ..ListWidget::new(
                &table.row,
                all.first().map_or(0, |(.., cells)| cells.len()),
                true,
            )
        },
        row,
    );
}

pub(super) fn fixture_status_role(standing: FixtureStatus, fails: bool) -> StyleRole {
    match standing {
        _ if fails => StyleRole::Fail,
        FixtureStatus::Agrees => StyleRole::Pass,
        FixtureStatus::NotActedOut => StyleRole::Muted,
        _ => StyleRole::Gap,
    }
}

/// A fixture's name, its standing and the reason for that.
pub(super) fn fixture_result_row(fixture_result: &FixtureResult) -> StyledLine {
    let gap = fixture_result
        .known_gap
        .as_ref()
        .map(|gap| format!("  known gap {gap}"))
        .unwrap_or_default();
    let head = StyledLine::new(StyleRole::Strong, &fixture_result.fixture.name)
        .append_spaces(1)
        .append(
            fixture_status_role(
                fixture_result.standing,
                fixture_result.is_unexcused_failure(),
            ),
            fixture_result.standing,
        );
    head.append_spaces(2)
        .append(StyleRole::Text, fixture_result.explanation())
        .append(StyleRole::Gap, gap)
}
