//! Draws the Timeline page, which follows a run one prompt or tool call at a time. Three columns
//! show what the agent did, what it sent to Beacon, and what Beacon logged.
//!
//! A row is marked `FAIL` if the three disagree. It is marked `GAP` if that is excused by a known
//! gap, which is a confirmed fault that does not fail a run.

use std::collections::BTreeSet;
use std::path::Path;

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, split_off_top};
use crate::analysis::judge::ComparisonOutcome;
use crate::analysis::judge::timeline::{RunTimeline, RunTimelineEntry, RunTimelineRow};
use crate::base::text::{one_line, pluralize};
use crate::format::record::CallOutcome;
use crate::store::history::run_name;
use crate::tui::state::{ListCursor, PendingResult};
use crate::tui::styling::{StyleRole, StyledLine};

/// The width of the label that starts each row, such as `ok` or `FAIL`, with its padding.
const OUTCOME_COLUMN_WIDTH: usize = 5;
/// The width of the two dividers between the three columns, together.
const DIVIDERS_WIDTH: usize = 6;
const MAX_LINES_PER_VALUE: usize = 3;
const MAX_MISMATCHES_PER_ROW: usize = 4;

/// Draws the timeline of the run in `run_directory`, or a placeholder until it has loaded.
pub fn draw(
    canvas: &mut DashboardCanvas<'_>,
    area: Rect,
    run_directory: &Path,
    timeline: &PendingResult<RunTimeline>,
    cursor: &ListCursor,
) {
    let mut border = PaneBorder::new("Timeline", true)
        .with_subtitle(StyledLine::new(StyleRole::Text, run_name(run_directory)));
    if let Some(Ok(timeline)) = timeline {
        border = border.with_status(row_counts_label(timeline));
    }
    let mut content_area = canvas.draw_pane(area, border);

    let loading_text = "Matching what was done, sent and logged…";
    let Some(timeline) = canvas.loaded_or_draw_placeholder(content_area, timeline, loading_text)
    else {
        return;
    };
    let width = usize::from(content_area.width);
    if let Some(note) = &timeline.note {
        let note_lines = StyledLine::new(StyleRole::Warn, note).wrap(width);
        canvas.draw_rows(
            split_off_top(&mut content_area, note_lines.len()),
            note_lines,
        );
    }
    if timeline.rows.is_empty() {
        canvas.draw_placeholder(content_area, "This run has no prompt or call to show.");
        return;
    }

    let table = TimelineTableLayout::new(width);
    canvas.draw_row(split_off_top(&mut content_area, 1), table.title_line());

    // The timeline has a note if one of its columns is empty. Without a note, what was done, sent
    // and logged was all available to compare.
    let has_all_records = timeline.note.is_none();
    let separator = table.separator_line();
    let list = ListWidget::new(cursor, timeline.rows.len(), true);
    canvas.draw_list(content_area, &list, |index| {
        let mut lines = table.row_lines(&timeline.rows[index], has_all_records);
        lines.push(separator.clone());
        lines
    });
}

/// Returns a summary such as `1 wrong · 2 with a gap · 9 rows`.
fn row_counts_label(timeline: &RunTimeline) -> StyledLine {
    let mut failed_count = 0;
    let mut excused_count = 0;
    for row in &timeline.rows {
        match row.worst_outcome() {
            ComparisonOutcome::Failed(_) => failed_count += 1,
            ComparisonOutcome::Excused(_) => excused_count += 1,
            ComparisonOutcome::Passed => {}
        }
    }

    let mut label = StyledLine::default();
    if failed_count > 0 {
        label = label
            .append(StyleRole::Fail, format!("{failed_count} wrong"))
            .append(StyleRole::Muted, " · ");
    }
    if excused_count > 0 {
        label = label
            .append(StyleRole::Gap, format!("{excused_count} with a gap"))
            .append(StyleRole::Muted, " · ");
    }
    label.append(StyleRole::Muted, pluralize(timeline.rows.len(), "row"))
}

/// The layout of the timeline's table: an outcome label, and three columns of equal width.
struct TimelineTableLayout {
    column_width: usize,
}

impl TimelineTableLayout {
    fn new(table_width: usize) -> Self {
        Self {
            column_width: table_width.saturating_sub(OUTCOME_COLUMN_WIDTH + DIVIDERS_WIDTH) / 3,
        }
    }

    /// Joins the cells of one line of the screen.
    fn line(
        &self,
        outcome: StyledLine,
        did: StyledLine,
        sent: StyledLine,
        logged: StyledLine,
    ) -> StyledLine {
        outcome
            .fit_to_width(OUTCOME_COLUMN_WIDTH)
            .concat(did.fit_to_width(self.column_width))
            .append(StyleRole::Border, " │ ")
            .concat(sent.fit_to_width(self.column_width))
            .append(StyleRole::Border, " │ ")
            .concat(logged)
    }

    fn title_line(&self) -> StyledLine {
        self.line(
            StyledLine::default(),
            StyledLine::new(StyleRole::Strong, "Did").append(StyleRole::Muted, " the agent"),
            StyledLine::new(StyleRole::Strong, "Sent").append(StyleRole::Muted, " by the agent"),
            StyledLine::new(StyleRole::Strong, "Logged").append(StyleRole::Muted, " by Beacon"),
        )
    }

    /// Returns the horizontal line that is drawn under each row.
    fn separator_line(&self) -> StyledLine {
        let outcome = "─".repeat(OUTCOME_COLUMN_WIDTH);
        let column = "─".repeat(self.column_width);
        StyledLine::new(
            StyleRole::Border,
            format!("{outcome}{column}─┼─{column}─┼─{column}"),
        )
    }

    /// Returns the lines for one prompt or call: as many as its tallest column needs.
    fn row_lines(&self, row: &RunTimelineRow, has_all_records: bool) -> Vec<StyledLine> {
        let did = did_lines(row, self.column_width);
        // The Sent column has both the agent's telemetry and its calls of Beacon's hooks.
        let sent = entry_lines(
            &[row.sent.as_slice(), &row.hooks].concat(),
            self.column_width,
        );
        let logged = logged_lines(row, self.column_width);
        let height = did.len().max(sent.len()).max(logged.len());

        let mut lines = Vec::with_capacity(height + 1);
        for index in 0..height {
            let outcome = if index == 0 {
                outcome_label(row, has_all_records)
            } else {
                StyledLine::default()
            };
            lines.push(self.line(
                outcome,
                did.get(index).cloned().unwrap_or_default(),
                sent.get(index).cloned().unwrap_or_default(),
                logged.get(index).cloned().unwrap_or_default(),
            ));
        }
        lines
    }
}

/// Returns `FAIL`, `GAP` or `ok`. A row with nothing to compare gets a dash, so that it does not
/// look as if it had been checked.
fn outcome_label(row: &RunTimelineRow, has_all_records: bool) -> StyledLine {
    match row.worst_outcome() {
        ComparisonOutcome::Failed(_) => StyledLine::new(StyleRole::Fail, "FAIL"),
        ComparisonOutcome::Excused(_) => StyledLine::new(StyleRole::Gap, "GAP"),
        ComparisonOutcome::Passed if has_all_records && !row.logged.is_empty() => {
            StyledLine::new(StyleRole::Pass, "ok")
        }
        ComparisonOutcome::Passed => StyledLine::new(StyleRole::Muted, "-"),
    }
}

/// Returns a row's Did column: the tool, anything unusual about the call, and its subject.
fn did_lines(row: &RunTimelineRow, width: usize) -> Vec<StyledLine> {
    let mut label = StyledLine::new(StyleRole::Strong, &row.tool);
    if let Some(call_outcome) = row.call_outcome
        && call_outcome != CallOutcome::Succeeded
    {
        label = label.append(StyleRole::Warn, format!(" {call_outcome}"));
    }
    if let Some(answer) = row.user_answer {
        label = label.append(StyleRole::Muted, format!(" (the user said {answer})"));
    }
    if row.in_subagent {
        label = label.append(StyleRole::Gap, " subagent");
    }
    label_with_detail(label, &row.subject, width)
}

/// Returns a row's Logged column: Beacon's events, the destinations (such as Splunk) that they were
/// forwarded to, and how they differ from what was expected.
fn logged_lines(row: &RunTimelineRow, width: usize) -> Vec<StyledLine> {
    let mut lines = entry_lines(&row.logged, width);
    for entry in &row.forwarded {
        lines.push(StyledLine::new(StyleRole::Muted, &entry.label));
    }
    for mismatch in mismatch_labels(row) {
        lines.extend(mismatch.wrap_to_max_lines(width, MAX_LINES_PER_VALUE));
    }
    lines
}

/// Returns the label and detail of each sent record or logged event, or the word `nothing`.
fn entry_lines(entries: &[RunTimelineEntry], width: usize) -> Vec<StyledLine> {
    if entries.is_empty() {
        return vec![StyledLine::new(StyleRole::Muted, "nothing")];
    }

    let mut lines = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        // An approval and its result usually have the same detail, which is shown only once.
        let is_repeated = entries
            .get(index + 1)
            .is_some_and(|next| next.detail == entry.detail);
        // Equal durations are separate measurements, so each of them is shown.
        let is_duration = entry.detail.ends_with(" ms");
        let detail = if is_repeated && !is_duration {
            ""
        } else {
            &entry.detail
        };
        let label = StyledLine::new(StyleRole::Accent, &entry.label);
        lines.extend(label_with_detail(label, detail, width));
    }
    lines
}

/// Puts `detail` on the same line as `label` if both fit in `width`, and otherwise under it.
fn label_with_detail(label: StyledLine, detail: &str, width: usize) -> Vec<StyledLine> {
    let detail = StyledLine::new(StyleRole::Text, one_line(detail));
    if detail.width() == 0 {
        return vec![label];
    }
    if label.width() + detail.width() < width {
        return vec![label.append_spaces(1).concat(detail)];
    }

    let mut lines = vec![label];
    lines.extend(detail.wrap_to_max_lines(width, MAX_LINES_PER_VALUE));
    lines
}

/// Describes the first few distinct comparisons of a row that failed or that a known gap excused.
fn mismatch_labels(row: &RunTimelineRow) -> Vec<StyledLine> {
    let mut already_listed = BTreeSet::new();
    let mut labels = Vec::new();
    for comparison in &row.field_outcomes {
        if !already_listed.insert((&comparison.outcome, &comparison.field)) {
            continue;
        }
        let mut label = match &comparison.outcome {
            ComparisonOutcome::Passed => continue,
            ComparisonOutcome::Excused(gap_id) => {
                StyledLine::new(StyleRole::Gap, format!("known gap {gap_id}"))
            }
            // This rule is one that the comparison applies, and not one of Beacon's threat rules.
            ComparisonOutcome::Failed(rule) => {
                StyledLine::new(StyleRole::Fail, format!("fails the check `{rule}`"))
            }
        };
        if !comparison.field.is_empty() {
            label = label.append(StyleRole::Muted, format!(" in {}", comparison.field));
        }

        labels.push(label);
        if labels.len() == MAX_MISMATCHES_PER_ROW {
            break;
        }
    }
    labels
}
