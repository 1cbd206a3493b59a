//! Draws the Events pane: a bar chart of the events in Beacon's log.
//!
//! There is a bar for each action, such as `command.executed`, that compares how many events the
//! agent sent with how many Beacon logged. The user can switch to a bar for each interval of time.

use std::fmt::Display;

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::bars::bar_length;
use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, saturating_u16, split_off_top};
use crate::tui::state::{
    HistogramBar, JobDisplayState, RunListState, ShortfallCause, UnmetExpectationState,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// The number of rows that the column titles take above the bars.
pub const TITLE_ROW_HEIGHT: usize = 1;

const SENT_TITLE: &str = "sent";
const LOGGED_TITLE: &str = "logged";
const KNOWN_GAP_LABEL: &str = "known gap";
const MIN_ACTION_COLUMN_WIDTH: usize = 6;
/// The row of column titles is drawn only if it leaves room for this many bars, or for all of them.
const MIN_BARS_UNDER_TITLES: usize = 5;

/// Draws the events of the selected run in `runs`, or of all runs if the user has asked for that.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect, runs: &RunListState, is_focused: bool) {
    let bars = runs.histogram_bars();
    let border = PaneBorder::new("Events", is_focused)
        .with_status(totals_label(runs, &bars))
        .with_note(StyledLine::new(StyleRole::Muted, counted_runs_label(runs)));
    let content_area = canvas.draw_pane(area, border);

    if bars.is_empty() {
        let placeholder = if runs.selected_job().is_some_and(JobDisplayState::has_ended) {
            "Nothing was logged."
        } else {
            "What Beacon logs is counted here."
        };
        canvas.draw_placeholder(content_area, placeholder);
    } else if runs.histogram_by_time {
        draw_by_time(canvas, content_area, runs);
    } else {
        draw_by_action(canvas, content_area, runs, &bars, is_focused);
    }
}

/// Returns a summary such as `12 sent · 11 logged`, or an empty line if there are no bars.
fn totals_label(runs: &RunListState, bars: &[HistogramBar]) -> StyledLine {
    let mut label = StyledLine::default();
    if bars.is_empty() {
        return label;
    }

    if let Some(sent) = total_sent(runs, bars) {
        label = label.append(StyleRole::Muted, format!("{sent} sent · "));
    }
    let logged = bars
        .iter()
        .map(|bar| bar.logged)
        .fold(0, u64::saturating_add);
    label.append(StyleRole::Logged, format!("{logged} logged"))
}

/// Returns how many events the agent sent, or `None` if that is not known. Counts by action are
/// known only once a run has ended and has a verdict, so until then this uses each run's running
/// total.
fn total_sent(runs: &RunListState, bars: &[HistogramBar]) -> Option<u64> {
    let counts_by_action = bars.iter().filter_map(|bar| bar.sent);
    if let Some(total) = counts_by_action.reduce(u64::saturating_add) {
        return Some(total);
    }
    let running_totals = runs
        .histogram_jobs()
        .iter()
        .filter_map(|job| job.sent_count);
    running_totals.reduce(u64::saturating_add)
}

/// Returns which runs are counted, or an empty string if there are not several to choose from.
fn counted_runs_label(runs: &RunListState) -> &str {
    match runs.histogram_jobs() {
        [] => "",
        [_] if runs.jobs.len() == 1 => "",
        [job] => &job.scenario,
        [_, _, ..] => "whole batch",
    }
}

fn draw_by_action(
    canvas: &mut DashboardCanvas<'_>,
    mut area: Rect,
    runs: &RunListState,
    bars: &[HistogramBar],
    is_focused: bool,
) {
    let layout = ActionChartLayout::new(bars, area);
    if layout.has_titles {
        canvas.draw_row(
            split_off_top(&mut area, TITLE_ROW_HEIGHT),
            layout.title_line(),
        );
    }

    let list = ListWidget {
        selected: is_focused.then(|| runs.selected_bar_index(bars)),
        highlight_width: saturating_u16(layout.action_width),
        ..ListWidget::new(&runs.histogram_cursor, bars.len(), is_focused)
    };
    canvas.draw_list(area, &list, |index| vec![layout.bar_line(&bars[index])]);
}

/// The columns and scale of the chart by action. Each line has the action's name, the number sent
/// if that is known, the number logged, and the bar.
struct ActionChartLayout {
    /// The width of the whole chart.
    width: usize,
    action_width: usize,
    /// The count that fills the whole length of a bar.
    max_count: u64,
    /// The number of digits in `max_count`.
    count_digits: usize,
    has_sent_column: bool,
    /// Whether there is a row of column titles. Without it, an arrow leads from sent to logged.
    has_titles: bool,
}

impl ActionChartLayout {
    fn new(bars: &[HistogramBar], area: Rect) -> Self {
        let width = usize::from(area.width);
        let longest_action = bars.iter().map(|bar| bar.action.width()).max().unwrap_or(0);
        let max_action_width = (width / 2).max(MIN_ACTION_COLUMN_WIDTH);

        let counts = bars.iter().map(|bar| bar.logged.max(bar.sent.unwrap_or(0)));
        let max_count = counts.max().unwrap_or(0);

        let has_sent_column = bars.iter().any(|bar| bar.sent.is_some());
        let has_spare_row = usize::from(area.height) > bars.len().min(MIN_BARS_UNDER_TITLES);
        Self {
            width,
            action_width: longest_action.clamp(MIN_ACTION_COLUMN_WIDTH, max_action_width),
            max_count,
            count_digits: max_count.to_string().len(),
            has_sent_column,
            has_titles: has_sent_column && has_spare_row,
        }
    }

    fn title_line(&self) -> StyledLine {
        StyledLine::default()
            .append_spaces(self.action_width)
            .append(StyleRole::Muted, self.count_cell(SENT_TITLE, SENT_TITLE))
            .append(
                StyleRole::Muted,
                self.count_cell(LOGGED_TITLE, LOGGED_TITLE),
            )
    }

    /// Returns the line for one action. It is in the failure style if a run that failed lost events.
    fn bar_line(&self, bar: &HistogramBar) -> StyledLine {
        // `Missing` means that a scenario expects the action, and its run ended without logging it.
        let has_lost_events = bar.expectation == UnmetExpectationState::Missing
            || bar.shortfall == ShortfallCause::Failure;
        let (action_role, logged_role) = if has_lost_events {
            (StyleRole::Fail, StyleRole::Fail)
        } else if bar.shortfall == ShortfallCause::KnownGap {
            (StyleRole::Text, StyleRole::Gap)
        } else {
            (StyleRole::Text, StyleRole::Strong)
        };
        let action = if bar.action.is_empty() {
            "(none)"
        } else {
            &bar.action
        };

        let mut line = StyledLine::new(action_role, action).fit_to_width(self.action_width);
        if self.has_sent_column {
            let sent_cell = match bar.sent {
                Some(sent) => self.count_cell(sent, SENT_TITLE),
                None => self.count_cell("-", SENT_TITLE),
            };
            line = line.append(StyleRole::Muted, sent_cell);
            if !self.has_titles {
                line = line.append(StyleRole::Muted, " →");
            }
        }
        line = line
            .append(logged_role, self.count_cell(bar.logged, LOGGED_TITLE))
            .append_spaces(1);

        let remaining_width = self.width.saturating_sub(line.width());
        line.concat(self.bar_with_expectation(bar, remaining_width))
    }

    /// Returns a space and `value`, aligned to the right in the column that has `column_title`.
    fn count_cell(&self, value: impl Display, column_title: &str) -> String {
        let column_width = if self.has_titles {
            self.count_digits.max(column_title.len())
        } else {
            self.count_digits
        };
        format!(" {value:>column_width$}")
    }

    /// Returns an action's bar. If a scenario expects the action and it has not been logged, a
    /// label after the bar says so.
    fn bar_with_expectation(&self, bar: &HistogramBar, width: usize) -> StyledLine {
        let label = match bar.expectation {
            UnmetExpectationState::NotApplicable if bar.shortfall == ShortfallCause::KnownGap => {
                let label = if width >= KNOWN_GAP_LABEL.len() {
                    KNOWN_GAP_LABEL
                } else {
                    "gap"
                };
                StyledLine::new(StyleRole::Gap, label)
            }
            UnmetExpectationState::NotApplicable => return self.bar_glyphs(bar, width),
            UnmetExpectationState::Pending => StyledLine::new(StyleRole::Muted, "○ expected"),
            UnmetExpectationState::Missing => StyledLine::new(StyleRole::Fail, "✗ missing"),
        };
        let glyphs = self.bar_glyphs(bar, width.saturating_sub(label.width() + 1));
        if glyphs.width() == 0 {
            return label;
        }
        glyphs.append_spaces(1).concat(label)
    }

    /// Returns a bar that is solid for the events logged, and shaded for any more that were sent.
    fn bar_glyphs(&self, bar: &HistogramBar, width: usize) -> StyledLine {
        let logged_length = bar_length(bar.logged, self.max_count, width);
        let sent_length = bar_length(bar.sent.unwrap_or(0), self.max_count, width);
        let lost_length = sent_length.saturating_sub(logged_length);
        StyledLine::new(StyleRole::Logged, "■".repeat(logged_length))
            .append(StyleRole::Sent, "░".repeat(lost_length))
    }
}

/// Draws a bar for each interval of time, with at most as many intervals as `area` has rows.
fn draw_by_time(canvas: &mut DashboardCanvas<'_>, area: Rect, runs: &RunListState) {
    let buckets = runs.time_buckets(area.height.into());
    let max_count = buckets.iter().map(|(_, count)| *count).max().unwrap_or(0);

    for (row, (start_second, count)) in area.rows().zip(buckets) {
        let label = StyledLine::new(StyleRole::Muted, format!("{start_second:>4} s"))
            .append(StyleRole::Strong, format!(" {count:>5} "));
        let bar_width = usize::from(area.width).saturating_sub(label.width());
        let bar = "■".repeat(bar_length(count, max_count, bar_width));
        canvas.draw_row(row, label.append(StyleRole::Logged, bar));
    }
}
