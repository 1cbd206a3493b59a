//! The threat rules by agent and path, with the reason for the selected cell under them.

use ratatui::layout::Rect;

use super::canvas::{Canvas, Chrome, List, cut_top};
use crate::engine::rules::{Cell, FixtureResult, Report, Standing};
use crate::tui::keys::{Action, Scope};
use crate::tui::look::{Role, Row};

const ABOUT: &str = "A real agent acts out each fixture of the checkout's threat rules, and the build under test scans \
    the log. The agent's shell executes nothing, so no command of a fixture is run.";
const COLUMN: usize = 21;
const WIDEST_NAME: usize = 46;
/// The lines under the table.
const DETAIL: u16 = 4;

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let table = &canvas.state.rules;
    let mut chrome = Chrome::new("Rules", true);
    if let Some(report) = &table.report {
        let summary = report.summary();
        chrome = chrome
            .about(Row::of(Role::Muted, &report.title))
            .note(Row::of(
                if summary.ok { Role::Pass } else { Role::Fail },
                summary,
            ));
    }
    let mut inside = canvas.pane(area, chrome);
    if let Some(news) = &table.news {
        canvas.row(
            cut_top(&mut inside, 1),
            Row::of(Role::Accent, canvas.spinner())
                .gap(1)
                .and(Role::Text, news),
        );
    }
    let Some(report) = &table.report else {
        let start = table.news.is_none().then(|| {
            canvas.state.hint(
                Scope::Rules,
                Action::RunAll,
                "acts them out, with the agents and paths of the settings",
            )
        });
        return canvas.wrapped(
            inside,
            &[
                Row::of(Role::Muted, ABOUT),
                Row::default(),
                start.unwrap_or_default(),
            ],
        );
    };
    let height = inside.height.saturating_sub(DETAIL).max(2);
    draw_table(canvas, cut_top(&mut inside, height.into()), report);
    cut_top(&mut inside, 1);
    let failed = report.runs_not_passed().next().map(|run| {
        Row::of(
            Role::Fail,
            format!("{} {}  ", run.verdict.outcome, run.verdict.scenario),
        )
        .join(
            canvas
                .state
                .hint(Scope::Rules, Action::OpenLast, "opens it"),
        )
    });
    let telling = table.selected().and_then(Cell::telling).map(verdict_of);
    canvas.wrapped(
        inside,
        &failed.into_iter().chain(telling).collect::<Vec<_>>(),
    );
}

fn draw_table(canvas: &mut Canvas<'_>, mut area: Rect, report: &Report) {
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
        Row::of(Role::Strong, format!("{agent} {via} "))
            .and(Role::Muted, format!("{firing}/{}", cells.len()))
            .fit(COLUMN)
    });
    canvas.row(
        cut_top(&mut area, 1),
        heads.fold(Row::default().gap(label), Row::join),
    );
    let row = |index: usize| {
        let cells = columns
            .iter()
            .filter_map(|(column, (.., cells))| Some((*column, *cells.get(index)?)));
        let name = cells
            .clone()
            .next()
            .map(|(_, cell)| cell.rule())
            .unwrap_or_default();
        let drawn = cells.map(|(column, cell)| {
            let is_selected = (column, index) == (table.column, table.row.index);
            let role = if is_selected {
                Role::Selection
            } else {
                role(cell.standing(), cell.fails())
            };
            Row::of(role, format!("{} {}", cell.word(), cell.score())).fit(COLUMN)
        });
        vec![drawn.fold(Row::of(Role::Text, name).fit(label - 1).gap(1), Row::join)]
    };
    canvas.list(
        area,
        &List {
            reach: 0,
            ..List::new(
                &table.row,
                all.first().map_or(0, |(.., cells)| cells.len()),
                true,
            )
        },
        row,
    );
}

pub(super) fn role(standing: Standing, fails: bool) -> Role {
    match standing {
        _ if fails => Role::Fail,
        Standing::Agrees => Role::Pass,
        Standing::NotActedOut => Role::Muted,
        _ => Role::Gap,
    }
}

/// A fixture's name, its standing and the reason for that.
pub(super) fn verdict_of(fixture_result: &FixtureResult) -> Row {
    let gap = fixture_result
        .known_gap
        .as_ref()
        .map(|gap| format!("  known gap {gap}"))
        .unwrap_or_default();
    let head = Row::of(Role::Strong, &fixture_result.fixture.name)
        .gap(1)
        .and(
            role(fixture_result.standing, fixture_result.fails()),
            fixture_result.standing,
        );
    head.gap(2)
        .and(Role::Text, fixture_result.explanation())
        .and(Role::Gap, gap)
}
