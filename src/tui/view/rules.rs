//! Draws the Rules screen, which shows whether Beacon's threat rules fire when a real agent acts
//! out their fixtures (the example events that come with each rule).
//!
//! The table has a row for each rule, and a column for each agent and collection mode (how Beacon
//! collects: `ci`, `user` or `system`). The selected cell is explained under it.

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, split_off_top};
use super::fixture_status::{fixture_result_line, fixture_status_role};
use crate::engine::rules::{RuleResultsCell, ThreatRulesReport};
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{DashboardState, RulesScreenState};
use crate::tui::styling::{StyleRole, StyledLine};

const INTRODUCTION: &str = "Each of Beacon's threat rules has fixtures: example events. A real agent reproduces each, and \
    the build under test scans the log. The agent's shell executes nothing, so no command of a \
    fixture is run.";

const RESULT_COLUMN_WIDTH: usize = 21;
const MIN_RULE_COLUMN_WIDTH: usize = 21;
const MAX_RULE_COLUMN_WIDTH: usize = 46;
/// The column of rule ids is narrowed to make room for up to this many columns of results.
const PRIORITY_COLUMN_COUNT: usize = 2;
/// The height of the column titles and one rule.
const MIN_TABLE_HEIGHT: u16 = 2;
/// The number of rows that are kept for the explanation under the table, including a blank one.
const EXPLANATION_HEIGHT: u16 = 4;

/// Draws the latest results, or an introduction if there are none. While fixtures are being acted
/// out, a line of progress comes first.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let state = canvas.state;
    let rules_screen = &state.rules;
    let mut content_area = canvas.draw_pane(area, rules_border(rules_screen));

    if let Some(message) = &rules_screen.progress_message {
        let progress = StyledLine::new(StyleRole::Accent, canvas.spinner_glyph())
            .append_spaces(1)
            .append(StyleRole::Text, message);
        canvas.draw_row(split_off_top(&mut content_area, 1), progress);
    }
    let Some(report) = &rules_screen.report else {
        canvas.draw_wrapped(content_area, &introduction_lines(state));
        return;
    };

    let table_height = content_area
        .height
        .saturating_sub(EXPLANATION_HEIGHT)
        .max(MIN_TABLE_HEIGHT);
    draw_table(
        canvas,
        split_off_top(&mut content_area, table_height.into()),
        report,
    );
    split_off_top(&mut content_area, 1);
    canvas.draw_wrapped(content_area, &explanation_lines(state, report));
}

/// Returns a border with the title and summary of the report, if there is one.
fn rules_border(rules_screen: &RulesScreenState) -> PaneBorder {
    let border = PaneBorder::new("Rules", true);
    let Some(report) = &rules_screen.report else {
        return border;
    };

    let summary = report.summary();
    let summary_role = if summary.ok {
        StyleRole::Pass
    } else {
        StyleRole::Fail
    };
    border
        .with_subtitle(StyledLine::new(StyleRole::Muted, &report.title))
        .with_note(StyledLine::new(summary_role, summary))
}

/// Returns what the screen is for, and how to start unless the fixtures are already running.
fn introduction_lines(state: &DashboardState) -> [StyledLine; 3] {
    let start_hint = if state.rules.progress_message.is_some() {
        StyledLine::default()
    } else {
        let description = "starts, with the agents and collection modes chosen in the settings";
        state.key_hint(KeyScope::Rules, KeyAction::RunAll, description)
    };
    [
        StyledLine::new(StyleRole::Muted, INTRODUCTION),
        StyledLine::default(),
        start_hint,
    ]
}

/// Returns the lines under the table: the first run that did not pass, if any, and the fixture
/// result that best explains the selected cell.
fn explanation_lines(state: &DashboardState, report: &ThreatRulesReport) -> Vec<StyledLine> {
    let mut lines = Vec::new();
    if let Some(run) = report.runs_not_passed().next() {
        let failure = format!("{} {}  ", run.verdict.outcome, run.verdict.scenario);
        let hint = state.key_hint(KeyScope::Rules, KeyAction::OpenLast, "opens it");
        lines.push(StyledLine::new(StyleRole::Fail, failure).concat(hint));
    }
    if let Some(cell) = state.rules.selected()
        && let Some(result) = cell.representative_result()
    {
        lines.push(fixture_result_line(result));
    }
    lines
}

/// A column of the table that is in view: the results for one agent and collection mode.
struct VisibleRulesColumn<'a> {
    /// Whether the selected cell is in this column.
    is_selected: bool,
    /// One cell for each rule.
    cells: &'a [RuleResultsCell<'a>],
}

/// Draws as many columns as fit, scrolled sideways so that the selected one is in view.
fn draw_table(canvas: &mut DashboardCanvas<'_>, mut area: Rect, report: &ThreatRulesReport) {
    let rules_screen = &canvas.state.rules;
    let all_columns = report.columns();

    let width = usize::from(area.width);
    let rule_width = width
        .saturating_sub(RESULT_COLUMN_WIDTH * all_columns.len().min(PRIORITY_COLUMN_COUNT))
        .clamp(MIN_RULE_COLUMN_WIDTH, MAX_RULE_COLUMN_WIDTH);
    let visible_count = (width.saturating_sub(rule_width) / RESULT_COLUMN_WIDTH).max(1);
    let first_visible = (rules_screen.column + 1).saturating_sub(visible_count);

    let mut titles = StyledLine::default().append_spaces(rule_width);
    let mut columns = Vec::new();
    let columns_in_view = all_columns
        .iter()
        .enumerate()
        .skip(first_visible)
        .take(visible_count);
    for (index, (agent, mode, cells)) in columns_in_view {
        let firing_count = cells.iter().filter(|cell| cell.can_fire()).count();
        let title = StyledLine::new(StyleRole::Strong, format!("{agent} {mode} "))
            .append(StyleRole::Muted, format!("{firing_count}/{}", cells.len()));
        titles = titles.concat(title.fit_to_width(RESULT_COLUMN_WIDTH));
        columns.push(VisibleRulesColumn {
            is_selected: index == rules_screen.column,
            cells,
        });
    }
    canvas.draw_row(split_off_top(&mut area, 1), titles);

    let rule_count = all_columns.first().map_or(0, |(.., cells)| cells.len());
    // Only the selected cell is highlighted, not its whole row.
    let list = ListWidget {
        highlight_width: 0,
        ..ListWidget::new(&rules_screen.row, rule_count, true)
    };
    canvas.draw_list(area, &list, |rule_index| {
        let is_selected_row = rule_index == rules_screen.row.index;
        vec![rule_line(&columns, rule_index, is_selected_row, rule_width)]
    });
}

/// Returns a rule's id, followed by its status and score in each visible column. A score such as
/// `5/7` counts the fixtures on which the rule behaved as required.
fn rule_line(
    columns: &[VisibleRulesColumn<'_>],
    rule_index: usize,
    is_selected_row: bool,
    rule_width: usize,
) -> StyledLine {
    // This assumes that every column lists the same rules in the same order.
    let first_cell = columns
        .iter()
        .find_map(|column| column.cells.get(rule_index));
    let rule_id = first_cell.map_or("", |cell| cell.rule_id());
    let mut line = StyledLine::new(StyleRole::Text, rule_id)
        .fit_to_width(rule_width - 1)
        .append_spaces(1);

    for column in columns {
        let Some(cell) = column.cells.get(rule_index) else {
            continue;
        };
        let role = if is_selected_row && column.is_selected {
            StyleRole::Selection
        } else {
            fixture_status_role(cell.status(), cell.has_unexcused_failure())
        };
        let text = format!("{} {}", cell.status_label(), cell.score_label());
        line = line.concat(StyledLine::new(role, text).fit_to_width(RESULT_COLUMN_WIDTH));
    }
    line
}
