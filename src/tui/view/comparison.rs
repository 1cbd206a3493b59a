//! Lays out the summary of a comparison, for the Diff screen.

use crate::analysis::report::ComparisonView;
use crate::tui::styling::{StyleRole, StyledLine, replace_flags_with_settings};

/// Returns the headline and each section, wrapped to `width`.
pub(super) fn summary_lines(view: &ComparisonView, width: usize) -> Vec<StyledLine> {
    let mut lines = vec![
        StyledLine::new(view.tone, &view.headline),
        StyledLine::new(StyleRole::Muted, &view.scope),
    ];
    for section in &view.sections {
        lines.push(StyledLine::default());
        lines.push(StyledLine::new(StyleRole::Strong, section.title));
        for line in &section.lines {
            let bullet = StyledLine::new(section.tone, "- ").indent_wrapped_here();
            lines.push(bullet.append(StyleRole::Text, &line.text));
            lines.extend(line.details.iter().map(|detail| detail_line(detail)));
        }
    }
    lines.iter().flat_map(|line| line.wrap(width)).collect()
}

/// Returns a line of an example's input or diff, coloured by its first character.
pub(super) fn detail_line(detail: &str) -> StyledLine {
    let role = match detail.chars().next() {
        Some('-') => StyleRole::Fail,
        Some('+') => StyleRole::Pass,
        _ => StyleRole::Muted,
    };
    let margin = StyledLine::default().append_spaces(4).indent_wrapped_here();
    margin.append(role, detail)
}

/// Returns the comparison's notes, wrapped to `width`.
pub(super) fn note_lines(view: &ComparisonView, width: usize) -> Vec<StyledLine> {
    let mut lines = Vec::new();
    for note in &view.notes {
        let label = StyledLine::new(StyleRole::Warn, "note ").indent_wrapped_here();
        let line = label.append(StyleRole::Muted, replace_flags_with_settings(note));
        lines.extend(line.wrap(width));
    }
    lines
}
