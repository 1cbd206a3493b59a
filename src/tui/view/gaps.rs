//! Draws the Gaps screen. A gap is a known fault of Beacon or of an agent that does not fail a run.
//! The screen has a row for each fault, the worst first, and the selected gap's details under them.

use std::collections::BTreeSet;

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::canvas::{
    DashboardCanvas, ListWidget, PANE_FRAME_HEIGHT, PANE_FRAME_WIDTH, PaneBorder, split_off_top,
};
use crate::base::text::{one_line, pluralize};
use crate::engine::jobs::gaps::{GapListEntry, GapStatus};
use crate::format::scenario::gap_triage::{GapSeverity, triage_meaning};
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{DashboardState, GapsScreenState};
use crate::tui::styling::{StyleRole, StyledLine};

const SEVERITY_WIDTH: usize = 9;
const OWNER_WIDTH: usize = 10;
const AGENTS_WIDTH: usize = 9;
const RULES_WIDTH: usize = 7;
const STATUS_WIDTH: usize = 10;
/// The reasons get a column if at least this many columns are left for it.
const MIN_REASON_WIDTH: usize = 30;
/// The details get their pane on a screen with at least this many rows.
const MIN_HEIGHT_FOR_DETAILS: u16 = 14;
/// The least height of that pane, so that the list does not jump as the selection moves.
const MIN_DETAIL_HEIGHT: usize = 9;
const DETAIL_LABEL_WIDTH: usize = 10;

pub fn draw(canvas: &mut DashboardCanvas<'_>, mut area: Rect) {
    let state = canvas.state;
    let screen = &state.gaps;
    if let Some(gap) = screen.selected()
        && area.height >= MIN_HEIGHT_FOR_DETAILS
    {
        let width = usize::from(area.width.saturating_sub(PANE_FRAME_WIDTH));
        let lines = detail_lines(state, gap);
        let lines: Vec<StyledLine> = lines.iter().flat_map(|line| line.wrap(width)).collect();
        let height = usize::from(area.height);
        let detail_height = (lines.len() + PANE_FRAME_HEIGHT).max(MIN_DETAIL_HEIGHT);
        let list_area = split_off_top(&mut area, height - detail_height.min(height / 2));
        let inside = canvas.draw_pane(area, detail_border(state, gap));
        canvas.draw_rows(inside, lines);
        area = list_area;
    }

    let border = PaneBorder::new("Known gaps", true)
        .with_filter(&screen.filter)
        .with_status(counts_label(screen));
    let mut inside = canvas.draw_pane(area, border);
    let loading_text = "Reading the recent runs…";
    let Some(gaps) = canvas.loaded_or_draw_placeholder(inside, &screen.entries, loading_text)
    else {
        return;
    };
    if gaps.is_empty() {
        canvas.draw_placeholder(
            inside,
            "There are no known gaps, so every fault fails a run.",
        );
        return;
    }
    if screen.rows.is_empty() {
        let text = "No gap matches. Filter by severity (high), owner (beacon), agent or any word.";
        canvas.draw_placeholder(inside, text);
        return;
    }

    let table = GapTableLayout::new(&screen.rows, inside.width.into());
    canvas.draw_row(split_off_top(&mut inside, 1), table.title_line());
    let list = ListWidget::new(&screen.cursor, screen.rows.len(), true);
    canvas.draw_list(inside, &list, |index| {
        Vec::from_iter(table.row_line(&screen.rows[index]))
    });
}

/// Returns a summary such as `2 fixed · 9 gaps in 7 faults, worst first`.
fn counts_label(screen: &GapsScreenState) -> StyledLine {
    let gaps = || screen.rows.iter().flatten();
    let fixed_count = gaps().filter(|gap| gap.state == GapStatus::Fixed).count();
    let mut label = StyledLine::default();
    if fixed_count > 0 {
        label = label.append(StyleRole::Pass, format!("{fixed_count} fixed · "));
    }
    let gap_count = pluralize(gaps().count(), "gap");
    let fault_count = pluralize(screen.rows.len(), "fault");
    label.append(
        StyleRole::Muted,
        format!("{gap_count} in {fault_count}, worst first"),
    )
}

/// The widths of the table's two flexible columns.
struct GapTableLayout {
    name_width: usize,
    /// Zero if there is no room for the reasons.
    reason_width: usize,
    /// Zero if the names need the room.
    owner_width: usize,
}

impl GapTableLayout {
    fn new(rows: &[Vec<GapListEntry>], width: usize) -> Self {
        let names = rows.iter().map(|row| row_name(row).width());
        let wanted_name_width = names.max().unwrap_or(0).max("FAULT".len()) + 1;
        let available =
            width.saturating_sub(SEVERITY_WIDTH + AGENTS_WIDTH + RULES_WIDTH + STATUS_WIDTH);
        let has_owner = available >= wanted_name_width + OWNER_WIDTH;
        let owner_width = if has_owner { OWNER_WIDTH } else { 0 };
        let name_width = wanted_name_width.min(available - owner_width);
        let spare_width = available - owner_width - name_width;
        Self {
            name_width,
            reason_width: if spare_width >= MIN_REASON_WIDTH {
                spare_width
            } else {
                0
            },
            owner_width,
        }
    }

    fn line(&self, cells: [StyledLine; 7]) -> StyledLine {
        let widths = [
            SEVERITY_WIDTH,
            self.name_width,
            self.owner_width,
            AGENTS_WIDTH,
            RULES_WIDTH,
            STATUS_WIDTH,
            self.reason_width,
        ];
        let mut line = StyledLine::default();
        for (cell, width) in cells.into_iter().zip(widths) {
            if width > 0 {
                line = line.concat(cell.fit_to_width(width));
            }
        }
        line
    }

    fn title_line(&self) -> StyledLine {
        let titles = [
            "SEVERITY",
            "FAULT",
            "OWNER",
            "AGENT",
            "RULES",
            "STATUS",
            "  WHAT HAPPENS",
        ];
        self.line(titles.map(|title| StyledLine::new(StyleRole::Muted, title)))
    }

    fn row_line(&self, gaps: &[GapListEntry]) -> Option<StyledLine> {
        let worst = gaps.first()?;
        let disabled_rules: BTreeSet<&String> = gaps.iter().flat_map(|gap| &gap.disables).collect();
        let rules = match disabled_rules.len() {
            0 => StyledLine::default(),
            count => StyledLine::new(StyleRole::Warn, format!("{count} off")),
        };
        let reason = one_line(worst.reason.as_deref().unwrap_or_default());
        Some(self.line([
            severity_label(worst),
            StyledLine::new(StyleRole::Text, row_name(gaps)),
            StyledLine::new(StyleRole::Muted, owner_name(worst)),
            StyledLine::new(StyleRole::Muted, agents_label(gaps)),
            rules,
            row_status(gaps),
            StyledLine::new(StyleRole::Muted, format!("  {reason}")),
        ]))
    }
}

/// Returns a single gap's id, or the name of the fault that several share.
fn row_name(gaps: &[GapListEntry]) -> String {
    match gaps {
        [] => String::new(),
        [gap] => gap.id.clone(),
        [first, ..] => format!("{} ×{}", first.fault(), gaps.len()),
    }
}

fn severity_label(gap: &GapListEntry) -> StyledLine {
    match gap.severity() {
        None => StyledLine::default(),
        Some(severity @ GapSeverity::High) => StyledLine::new(StyleRole::Fail, severity),
        Some(severity @ GapSeverity::Medium) => StyledLine::new(StyleRole::Warn, severity),
        Some(severity @ GapSeverity::Low) => StyledLine::new(StyleRole::Muted, severity),
    }
}

fn owner_name(gap: &GapListEntry) -> String {
    let owner = gap.owner().map(|owner| owner.to_string());
    owner.unwrap_or_default().replace('_', " ")
}

fn agents_label(gaps: &[GapListEntry]) -> String {
    let agents: BTreeSet<_> = gaps.iter().flat_map(|gap| &gap.agents).collect();
    if gaps.iter().all(|gap| gap.state == GapStatus::Dropped) {
        return String::new();
    }
    if gaps.iter().any(|gap| gap.agents.is_empty()) {
        return "any".to_owned();
    }
    match Vec::from_iter(agents).as_slice() {
        [agent] => agent.to_string(),
        several => pluralize(several.len(), "agent"),
    }
}

fn status_label(status: GapStatus) -> StyledLine {
    let role = match status {
        GapStatus::Fixed => StyleRole::Pass,
        GapStatus::Occurred => StyleRole::Gap,
        GapStatus::NotSeen | GapStatus::Dropped => StyleRole::Muted,
    };
    StyledLine::new(role, status)
}

/// A fault is only called fixed if every one of its gaps is.
fn row_status(gaps: &[GapListEntry]) -> StyledLine {
    let count_of = |status| gaps.iter().filter(|gap| gap.state == status).count();
    let fixed_count = count_of(GapStatus::Fixed);
    if fixed_count > 0 && fixed_count < gaps.len() {
        return StyledLine::new(
            StyleRole::Pass,
            format!("{fixed_count}/{} fixed", gaps.len()),
        );
    }
    let statuses = [GapStatus::Occurred, GapStatus::Fixed, GapStatus::Dropped];
    let status = statuses.into_iter().find(|status| count_of(*status) > 0);
    status_label(status.unwrap_or(GapStatus::NotSeen))
}

fn detail_border(state: &DashboardState, gap: &GapListEntry) -> PaneBorder {
    let border = PaneBorder::new(&gap.id, false);
    let gap_count = state.gaps.selected_row().len();
    if gap_count == 1 {
        return border;
    }
    let position = format!("gap {} of {gap_count}  ", state.gaps.index_in_row + 1);
    let hint = state.key_hint(KeyScope::Gaps, KeyAction::Right, "next");
    border.with_status(StyledLine::new(StyleRole::Muted, position).concat(hint))
}

fn detail_lines(state: &DashboardState, gap: &GapListEntry) -> Vec<StyledLine> {
    let Some(triage) = &gap.triage else {
        let text = "This gap has been dropped, so a run fails if the fault comes back.";
        return vec![StyledLine::new(StyleRole::Muted, text)];
    };
    let labelled = |label: &str, value: StyledLine| {
        let label = StyledLine::new(StyleRole::Muted, label).fit_to_width(DETAIL_LABEL_WIDTH);
        label.indent_wrapped_here().concat(value)
    };

    let reason = one_line(gap.reason.as_deref().unwrap_or_default());
    let mut lines = vec![StyledLine::new(StyleRole::Text, reason)];
    if !gap.disables.is_empty() {
        let rules = Vec::from_iter(gap.disables.iter().map(String::as_str)).join(", ");
        let count = pluralize(gap.disables.len(), "threat rule");
        let value = StyledLine::new(StyleRole::Warn, format!("{count}: "));
        lines.push(labelled("disables", value.append(StyleRole::Text, rules)));
    }

    let mut status = status_label(gap.state);
    if let Some(build) = &gap.beacon {
        status = status.append(StyleRole::Text, format!(" with {build}"));
    }
    if let Some(scenario) = &gap.scenario {
        status = status.append(StyleRole::Muted, format!("; {scenario} shows it"));
    }
    lines.push(labelled("status", status));

    let owner = StyledLine::new(StyleRole::Text, owner_name(gap));
    for (label, value, meaning) in [
        ("owner", owner, triage_meaning(&triage.owner)),
        (
            "severity",
            severity_label(gap),
            triage_meaning(&triage.severity),
        ),
    ] {
        lines.push(labelled(
            label,
            value.append(StyleRole::Muted, format!("  {meaning}")),
        ));
    }
    if let Some(file) = &gap.file {
        let path = state.environment.directories.abbreviate_path(file);
        lines.push(labelled("file", StyledLine::new(StyleRole::Text, path)));
    }
    lines
}
