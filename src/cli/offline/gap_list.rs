//! Prints the list of known gaps, the worst first.

use super::render::{PLAIN, TerminalTableRow, print_table_within_width};
use crate::base::text::pluralize;
use crate::cli::console::{ACCENT, BAD, BOLD, CAUTION, DIM, GOOD, paint, print};
use crate::engine::jobs::gaps::{GapListEntry, GapStatus, group_by_fault};
use crate::format::scenario::gap_triage::GapSeverity;

const COLUMN_TITLES: [&str; 6] = [
    "SEVERITY",
    "GAP",
    "OWNER",
    "STATE",
    "DISABLES",
    "WHAT HAPPENS",
];

/// Prints a row for each gap. Gaps for the same fault with other agents are indented under it.
pub fn print_gap_list(entries: &[GapListEntry]) {
    let mut rows: Vec<TerminalTableRow> =
        vec![COLUMN_TITLES.map(|title| (DIM, title.to_owned())).into()];
    for group in group_by_fault(entries) {
        for (position, gap) in group.iter().enumerate() {
            rows.push(gap_row(gap, position > 0));
        }
    }
    print_table_within_width(&rows);

    print("");
    print(format!(
        "{} for {}; + marks the same fault with another agent",
        paint(BOLD, pluralize(entries.len(), "gap")),
        pluralize(group_by_fault(entries).count(), "fault")
    ));
    print(paint(
        DIM,
        "`beacon-sandbox gaps ID` prints one as a bug report",
    ));
    for gap in entries.iter().filter(|gap| gap.state == GapStatus::Fixed) {
        let build = gap.beacon.as_deref().unwrap_or_default();
        let line = format!("{} did not occur with Beacon {build}", gap.id);
        print(format!("{} {}", paint(GOOD, "FIXED"), paint(PLAIN, line)));
    }
}

fn gap_row(gap: &GapListEntry, has_same_fault_as_above: bool) -> TerminalTableRow {
    let severity = match gap.severity() {
        Some(severity @ GapSeverity::High) => (BAD, severity.to_string()),
        Some(severity @ GapSeverity::Medium) => (CAUTION, severity.to_string()),
        Some(severity @ GapSeverity::Low) => (PLAIN, severity.to_string()),
        None => (PLAIN, String::new()),
    };
    let id = if has_same_fault_as_above {
        (PLAIN, format!("+ {}", gap.id))
    } else {
        (BOLD, gap.id.clone())
    };
    let state_style = match gap.state {
        GapStatus::Occurred => ACCENT,
        GapStatus::Fixed => GOOD,
        GapStatus::NotSeen | GapStatus::Dropped => DIM,
    };
    let disabled_rules = match gap.disables.len() {
        0 => String::new(),
        count => pluralize(count, "rule"),
    };
    vec![
        severity,
        id,
        (
            DIM,
            gap.owner()
                .map(|owner| owner.to_string())
                .unwrap_or_default(),
        ),
        (state_style, gap.state.to_string()),
        (PLAIN, disabled_rules),
        (PLAIN, gap.reason.clone().unwrap_or_default()),
    ]
}
