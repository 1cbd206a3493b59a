//! Draws the Diff screen, which compares two runs or two batches side by side. The summary comes
//! first, and then each run, those that got worse first.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;

use ratatui::layout::{Constraint, Rect};

use super::bars::bar_length;
use super::build_label::short_build_label;
use super::canvas::{DashboardCanvas, PaneBorder, saturating_u16, split_off_top};
use super::comparison::{note_lines, summary_lines};
use crate::analysis::diff::{ChangeDirection, ChangeTopic, DiffChange, RunPairDiff, RunSetDiff};
use crate::analysis::report::ComparisonView;
use crate::base::text::pluralize;
use crate::store::history::{TestedConfiguration, run_name};
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::DiffScreenState;
use crate::tui::styling::{StyleRole, StyledLine};

/// The widest that the table gets. In a wider one it is hard to follow a label to its values.
const MAX_TABLE_WIDTH: usize = 148;
const MAX_LABEL_WIDTH: usize = 48;
/// The width of the space after the label and of the divider between the two values, together.
const SEPARATORS_WIDTH: usize = 4;
/// The width of the word that starts a change's label, such as `worse`, with its padding.
const DIRECTION_WIDTH: usize = 7;
const MAX_LINES_PER_VALUE: usize = 4;
const MAX_BAR_WIDTH: usize = 40;
/// The table's heading is left out if the pane has fewer rows than this.
const MIN_HEIGHT_FOR_HEADING: u16 = 10;

/// Draws the latest comparison, or instructions if there has been none.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let Some(diff_screen) = &canvas.state.diff else {
        draw_instructions(canvas, area);
        return;
    };

    let status = match &diff_screen.diff {
        Some(Ok(diff)) => change_counts_label(|direction| diff.count(direction)),
        _ => StyledLine::default(),
    };
    let content_area = canvas.draw_pane(area, PaneBorder::new("Diff", true).with_status(status));
    let Some(diff) =
        canvas.loaded_or_draw_placeholder(content_area, &diff_screen.diff, "Comparing…")
    else {
        return;
    };

    let table = DiffTableLayout::new(content_area.width.into());
    let mut table_area =
        content_area.centered_horizontally(Constraint::Length(saturating_u16(table.width)));
    if table_area.height >= MIN_HEIGHT_FOR_HEADING {
        let heading = heading_lines(table, diff_screen, diff);
        canvas.draw_rows(split_off_top(&mut table_area, heading.len()), heading);
    }

    let view = ComparisonView::new(diff, &diff_screen.context);
    let width = usize::from(table_area.width);
    let mut lines = summary_lines(&view, width);
    lines.push(StyledLine::default());
    lines.extend(body_lines(table, diff, diff_screen.show_unchanged));
    lines.extend(note_lines(&view, width));
    let height = usize::from(table_area.height);
    let line_count = lines.len();
    let first_visible = diff_screen.scroll.first_visible_line(height, line_count);
    canvas.draw_rows(table_area, lines.into_iter().skip(first_visible));
    canvas.draw_scrollbar(content_area, first_visible, height, line_count);
}

/// Draws a pane that explains how to start a comparison.
fn draw_instructions(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let state = canvas.state;
    let content_area = canvas.draw_pane(area, PaneBorder::new("Diff", true));

    let mark_key = state.keymap.key_name(KeyScope::History, KeyAction::Mark);
    let batch_key = state
        .keymap
        .key_name(KeyScope::History, KeyAction::MarkBatch);
    let how_to_mark = format!(
        "shows the history. There, mark two runs with {mark_key}, or two batches with {batch_key}."
    );
    let how_to_compare = "compares them; with no mark, it compares a run with the one before.";
    let lines = [
        StyledLine::new(StyleRole::Muted, "Nothing has been compared yet."),
        StyledLine::default(),
        state.key_hint(KeyScope::Anywhere, KeyAction::ShowHistory, &how_to_mark),
        state.key_hint(KeyScope::History, KeyAction::Diff, how_to_compare),
    ];
    canvas.draw_wrapped(content_area, &lines);
}

/// Returns a summary such as `2 regressions · 1 improvement`, given a function that counts the
/// changes in one direction.
fn change_counts_label(count_changes: impl Fn(ChangeDirection) -> usize) -> StyledLine {
    let mut label = StyledLine::default();
    for (direction, role, noun) in [
        (ChangeDirection::Regression, StyleRole::Fail, "regression"),
        (ChangeDirection::Improvement, StyleRole::Pass, "improvement"),
        (
            ChangeDirection::Neutral,
            StyleRole::Muted,
            "behaviour change",
        ),
    ] {
        let count = count_changes(direction);
        if count == 0 {
            continue;
        }
        if label.width() > 0 {
            label = label.append(StyleRole::Muted, " · ");
        }
        label = label.append(role, pluralize(count, noun));
    }

    if label.width() == 0 {
        return StyledLine::new(StyleRole::Muted, "no change");
    }
    label
}

/// The column widths of the diff table. Each line has a label, the value before, a vertical
/// divider, and the value after.
#[derive(Clone, Copy)]
struct DiffTableLayout {
    /// The width of the whole table.
    width: usize,
    label_width: usize,
    /// The width of each of the two value columns.
    value_width: usize,
}

impl DiffTableLayout {
    fn new(available_width: usize) -> Self {
        let width = available_width.min(MAX_TABLE_WIDTH);
        let label_width = (width * 3 / 8).min(MAX_LABEL_WIDTH);
        Self {
            width,
            label_width,
            value_width: (width - label_width).saturating_sub(SEPARATORS_WIDTH) / 2,
        }
    }

    /// Returns one line of the table, with each cell clipped to its column. `before` is aligned
    /// to the right, so that a pair of bars grows outwards from the divider.
    fn line(self, label: StyledLine, before: StyledLine, after: StyledLine) -> StyledLine {
        let before = before.clip_to_width(self.value_width);
        // The extra column is the space after the label.
        let padding = self.value_width.saturating_sub(before.width()) + 1;
        label
            .fit_to_width(self.label_width)
            .append_spaces(padding)
            .concat(before)
            .append(StyleRole::Border, " │ ")
            .concat(after.clip_to_width(self.value_width))
    }

    /// Returns the lines of one entry of the table, with each cell wrapped in its column.
    fn wrapped_lines(
        self,
        label: &StyledLine,
        before: &StyledLine,
        after: &StyledLine,
    ) -> Vec<StyledLine> {
        let label_lines = label.wrap(self.label_width);
        let before_lines = before.wrap_to_max_lines(self.value_width, MAX_LINES_PER_VALUE);
        let after_lines = after.wrap_to_max_lines(self.value_width, MAX_LINES_PER_VALUE);
        let height = label_lines
            .len()
            .max(before_lines.len())
            .max(after_lines.len());

        let mut lines = Vec::with_capacity(height);
        for index in 0..height {
            let label = label_lines.get(index).cloned().unwrap_or_default();
            let mut before = before_lines.get(index).cloned().unwrap_or_default();
            let after = after_lines.get(index).cloned().unwrap_or_default();
            if before_lines.len() > 1 {
                // Padding to the full width keeps a wrapped value aligned to the left.
                before = before.fit_to_width(self.value_width);
            }
            lines.push(self.line(label, before, after));
        }
        lines
    }
}

/// Returns the table's heading, which names the runs on each side and what they tested.
fn heading_lines(
    table: DiffTableLayout,
    diff_screen: &DiffScreenState,
    diff: &RunSetDiff,
) -> Vec<StyledLine> {
    let [before_runs, after_runs] = &diff_screen.sides;
    vec![
        table.line(
            StyledLine::default(),
            StyledLine::new(StyleRole::Strong, "Before"),
            StyledLine::new(StyleRole::Strong, "After"),
        ),
        table.line(
            StyledLine::default(),
            runs_label(before_runs, table.value_width),
            runs_label(after_runs, table.value_width),
        ),
        configuration_line(table, diff, "beacon", short_build_label),
        configuration_line(table, diff, "agent", |tested| tested.agent.version.clone()),
    ]
}

/// Returns the name of a single run, or the number of runs if there is not exactly one.
fn runs_label(run_directories: &[PathBuf], width: usize) -> StyledLine {
    let name = match run_directories {
        [directory] => run_name(directory),
        _ => pluralize(run_directories.len(), "run"),
    };
    // Similar runs differ at the end of their names, so a long name keeps its end.
    if name.len() > width
        && let Some((_, suffix)) = name.rsplit_once('-')
    {
        return StyledLine::new(StyleRole::Text, format!("…-{suffix}"));
    }
    StyledLine::new(StyleRole::Text, name)
}

/// Returns a heading line for one `property` of the runs, such as the Beacon build. Each side lists
/// the distinct values that its runs have.
fn configuration_line(
    table: DiffTableLayout,
    diff: &RunSetDiff,
    label: &str,
    property: fn(&TestedConfiguration) -> Option<String>,
) -> StyledLine {
    let mut before_values = BTreeSet::new();
    let mut after_values = BTreeSet::new();
    for pair in &diff.scenarios {
        before_values.extend(property(&pair.before.tested));
        after_values.extend(property(&pair.after.tested));
    }
    table.line(
        StyledLine::new(StyleRole::Muted, label),
        StyledLine::new(StyleRole::Accent, Vec::from_iter(before_values).join(", ")),
        StyledLine::new(StyleRole::Accent, Vec::from_iter(after_values).join(", ")),
    )
}

/// Returns the scrolling part of the table: the scenarios that changed, then those that did not,
/// then those that only one side ran. An unchanged scenario takes one line, unless `show_unchanged`
/// is set or it is the only one.
fn body_lines(table: DiffTableLayout, diff: &RunSetDiff, show_unchanged: bool) -> Vec<StyledLine> {
    let (changed, unchanged): (Vec<&RunPairDiff>, Vec<&RunPairDiff>) = diff
        .scenarios
        .iter()
        .partition(|pair| !pair.changes.is_empty());

    let mut lines = Vec::new();
    for pair in changed {
        push_scenario_section(&mut lines, table, pair);
    }
    if show_unchanged || diff.scenarios.len() == 1 {
        for pair in unchanged {
            push_scenario_section(&mut lines, table, pair);
        }
    } else if !unchanged.is_empty() {
        push_unchanged_section(&mut lines, table, &unchanged);
    }

    for scenario_id in &diff.only_before {
        lines.push(unpaired_scenario_line(
            table,
            scenario_id,
            "ran",
            "did not run",
        ));
    }
    for scenario_id in &diff.only_after {
        lines.push(unpaired_scenario_line(
            table,
            scenario_id,
            "did not run",
            "ran",
        ));
    }
    lines
}

/// Adds one scenario in full: its title, outcomes, changes and event counts.
fn push_scenario_section(lines: &mut Vec<StyledLine>, table: DiffTableLayout, pair: &RunPairDiff) {
    let name = StyledLine::new(StyleRole::Strong, pair.title());
    let counts = change_counts_label(|direction| pair.count(direction));
    // A horizontal line fills the title's row, except for one space on each side of it.
    let rule_width = table
        .width
        .saturating_sub(name.width() + counts.width() + 2);
    let title = name
        .append_spaces(1)
        .append(StyleRole::Border, "─".repeat(rule_width))
        .append_spaces(1)
        .concat(counts);
    push_section_title(lines, title);

    let outcome_label = StyledLine::new(StyleRole::Muted, "outcome");
    lines.push(outcome_line(table, outcome_label, pair));
    for change in &pair.changes {
        // A change of outcome is already shown by the line above.
        if change.key.topic != ChangeTopic::Outcome {
            lines.extend(change_lines(table, change));
        }
    }
    lines.extend(action_bar_lines(table, pair));
}

/// Adds a section with one line for each scenario that did not change.
fn push_unchanged_section(
    lines: &mut Vec<StyledLine>,
    table: DiffTableLayout,
    pairs: &[&RunPairDiff],
) {
    let title = StyledLine::new(StyleRole::Strong, "unchanged").append_spaces(1);
    let rule = "─".repeat(table.width.saturating_sub(title.width()));
    push_section_title(lines, title.append(StyleRole::Border, rule));

    for pair in pairs {
        let label = StyledLine::new(StyleRole::Text, pair.title());
        lines.push(outcome_line(table, label, pair));
    }
}

/// Adds a section's title, with a blank line above it unless it is the first.
fn push_section_title(lines: &mut Vec<StyledLine>, title: StyledLine) {
    if !lines.is_empty() {
        lines.push(StyledLine::default());
    }
    lines.push(title);
}

fn outcome_line(table: DiffTableLayout, label: StyledLine, pair: &RunPairDiff) -> StyledLine {
    table.line(
        label,
        StyledLine::new(pair.before.outcome, pair.before.outcome),
        StyledLine::new(pair.after.outcome, pair.after.outcome),
    )
}

/// Returns the line for a scenario that only one side ran.
fn unpaired_scenario_line(
    table: DiffTableLayout,
    scenario_id: &str,
    before_text: &str,
    after_text: &str,
) -> StyledLine {
    table.line(
        StyledLine::new(StyleRole::Text, scenario_id),
        StyledLine::new(StyleRole::Muted, before_text),
        StyledLine::new(StyleRole::Muted, after_text),
    )
}

fn change_lines(table: DiffTableLayout, change: &DiffChange) -> Vec<StyledLine> {
    let (role, direction) = match change.key.direction {
        ChangeDirection::Regression => (StyleRole::Fail, "worse"),
        ChangeDirection::Improvement => (StyleRole::Pass, "better"),
        ChangeDirection::Neutral => (StyleRole::Text, "other"),
    };
    let field_label = match change.key.field.as_str() {
        "" => String::new(),
        path => format!("{path} of "),
    };
    let label = StyledLine::new(role, direction)
        .fit_to_width(DIRECTION_WIDTH)
        .indent_wrapped_here()
        .append(StyleRole::Muted, field_label)
        .append(StyleRole::Text, &change.subject);
    table.wrapped_lines(
        &label,
        &StyledLine::new(StyleRole::Text, &change.before),
        &StyledLine::new(role, &change.after),
    )
}

/// How many events of one action, such as `command.executed`, each of two runs logged.
struct ActionCountPair<'a> {
    action: &'a str,
    before: u64,
    after: u64,
}

impl ActionCountPair<'_> {
    fn larger_count(&self) -> u64 {
        self.before.max(self.after)
    }
}

/// Returns the counts of every action that either run logged. Counts that fell come first, then
/// those that rose, then equal ones. Within each group the largest come first.
fn sorted_action_counts(pair: &RunPairDiff) -> Vec<ActionCountPair<'_>> {
    let before_counts = &pair.before.actions;
    let after_counts = &pair.after.actions;
    let actions: BTreeSet<&String> = before_counts.keys().chain(after_counts.keys()).collect();

    let mut all_counts: Vec<ActionCountPair<'_>> = actions
        .into_iter()
        .map(|action| ActionCountPair {
            action,
            before: before_counts.get(action).copied().unwrap_or(0),
            after: after_counts.get(action).copied().unwrap_or(0),
        })
        .collect();
    all_counts.sort_by_key(|counts| {
        let is_unchanged = counts.before == counts.after;
        let has_risen = counts.after > counts.before;
        (is_unchanged, has_risen, Reverse(counts.larger_count()))
    });
    all_counts
}

/// Returns a line for each action, with a bar on each side for the number of its events.
fn action_bar_lines(table: DiffTableLayout, pair: &RunPairDiff) -> Vec<StyledLine> {
    let all_counts = sorted_action_counts(pair);
    let max_count = all_counts
        .iter()
        .map(ActionCountPair::larger_count)
        .max()
        .unwrap_or(0);
    // This includes the space between a number and its bar.
    let number_width = max_count.to_string().len() + 1;
    let bar_width = table
        .value_width
        .saturating_sub(number_width)
        .min(MAX_BAR_WIDTH);
    let bar = |count| "■".repeat(bar_length(count, max_count, bar_width));

    let mut lines = Vec::with_capacity(all_counts.len());
    for ActionCountPair {
        action,
        before,
        after,
    } in all_counts
    {
        // These two roles only serve as the chart colours here: `Logged` marks a count that
        // changed.
        let (bar_role, text_role) = if before == after {
            (StyleRole::Sent, StyleRole::Muted)
        } else {
            (StyleRole::Logged, StyleRole::Strong)
        };
        let before_cell = StyledLine::new(text_role, before)
            .append_spaces(usize::from(before > 0))
            .append(bar_role, bar(before));
        let after_cell = StyledLine::new(bar_role, bar(after))
            .append_spaces(usize::from(after > 0))
            .append(text_role, after);
        lines.push(table.line(StyledLine::new(text_role, action), before_cell, after_cell));
    }
    lines
}
