//! Lays out the details of one item of a review: before beside after, or the source that did not run,
//! and what the user can do about it.

use unicode_width::UnicodeWidthStr;

use super::comparison::detail_line;
use crate::base::text::{one_line, pluralize};
use crate::engine::jobs::review::{
    CauseEvidence, ChangeReview, EventField, ReviewEvidence, ReviewItem, ReviewItemState,
    SourceListing,
};
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::DashboardState;
use crate::tui::styling::{StyleRole, StyledLine, replace_flags_with_settings};

const MAX_LINES_PER_CHANGED_VALUE: usize = 6;
const MAX_VALUE_WIDTH: usize = 60;
const DIVIDER: &str = " │ ";
const DIVIDER_WIDTH: usize = 3;

/// Returns the lines of an item's details, none wider than `width`.
pub(super) fn detail_lines(
    state: &DashboardState,
    review: &ChangeReview,
    item: &ReviewItem,
    width: usize,
) -> Vec<StyledLine> {
    let mut lines = Vec::new();
    // Under the list, a title that is not cut there need not be repeated.
    let is_title_needed = state.review.is_item_open || item.title.width() > width * 2 / 3;
    if is_title_needed && !matches!(item.evidence, ReviewEvidence::Source(_)) {
        lines.push(StyledLine::new(StyleRole::Strong, &item.title));
    }
    lines.extend(advice_line(state, item));

    let event_fields = loaded_event_fields(state, item);
    match &item.evidence {
        ReviewEvidence::Cause(cause) => {
            let table = BeforeAfterTable::new(review, cause, event_fields, width);
            lines.extend(table.example_lines(cause, item.tone.into()));
            add_failures_and_mappings(&mut lines, review, item);
            if let Some(command) = &cause.command {
                add_heading(&mut lines, "To see it again");
                lines.push(StyledLine::new(StyleRole::Accent, command));
            }
            if !event_fields.is_empty() {
                add_heading(&mut lines, "The whole event");
                lines.extend(table.event_lines(event_fields, item.tone.into()));
            }
        }
        ReviewEvidence::Source(listings) => {
            for listing in listings {
                lines.extend(source_lines(listing, item.tone.into()));
            }
        }
        ReviewEvidence::Lines(texts) => {
            for text in texts {
                let bullet = StyledLine::new(StyleRole::Muted, "- ").indent_wrapped_here();
                lines.push(bullet.append(StyleRole::Text, replace_flags_with_settings(text)));
            }
            add_failures_and_mappings(&mut lines, review, item);
        }
    }
    lines.iter().flat_map(|line| line.wrap(width)).collect()
}

/// Returns no fields while they are being read, or if their runs are gone.
fn loaded_event_fields<'s>(state: &'s DashboardState, item: &ReviewItem) -> &'s [EventField] {
    match &state.review.example_event {
        Some((query, Ok(fields))) if item.event_query() == Some(query) => fields,
        _ => &[],
    }
}

fn advice_line(state: &DashboardState, item: &ReviewItem) -> Option<StyledLine> {
    let (action, text) = match item.state.as_ref()? {
        ReviewItemState::NotAccepted => (
            KeyAction::Accept,
            "to accept this if you meant it. A run then fails if it breaks.",
        ),
        ReviewItemState::BreaksMapping => (
            KeyAction::Accept,
            "to replace the mapping. If you did not mean this, fix the code.",
        ),
        ReviewItemState::GapFixed(_) => (
            KeyAction::DropFixed,
            "to drop the known gap, so that a run fails if the fault comes back.",
        ),
        ReviewItemState::Accepted | ReviewItemState::GapDropped => return None,
    };
    Some(
        StyledLine::new(StyleRole::Muted, "Press ").concat(state.key_hint(
            KeyScope::Review,
            action,
            text,
        )),
    )
}

fn add_heading(lines: &mut Vec<StyledLine>, heading: &str) {
    if !lines.is_empty() {
        lines.push(StyledLine::default());
    }
    lines.push(StyledLine::new(StyleRole::Strong, heading));
}

fn add_failures_and_mappings(
    lines: &mut Vec<StyledLine>,
    review: &ChangeReview,
    item: &ReviewItem,
) {
    let assessment = &review.assessment;
    if !item.can_be_accepted() {
        return;
    }
    if item.state == Some(ReviewItemState::BreaksMapping) {
        for failure in assessment
            .failures
            .iter()
            .filter(|failure| item.explains(failure))
        {
            add_heading(
                lines,
                &format!("Fails in {}", pluralize(failure.run_count, "run")),
            );
            lines.push(StyledLine::new(StyleRole::Fail, &failure.description));
            lines.extend(
                failure
                    .values
                    .iter()
                    .map(|values| StyledLine::new(StyleRole::Text, values)),
            );
        }
    }

    let mut yaml = String::new();
    for (subject, text) in &assessment.new_mappings {
        if !item.conventions.includes(subject) {
            continue;
        }
        if text.is_empty() {
            add_heading(
                lines,
                &format!("Accepting would remove the mapping of {subject}"),
            );
        }
        yaml += text;
    }
    if !yaml.is_empty() {
        add_heading(lines, "Accepting would write");
        lines.extend(StyledLine::from_multiline_text(StyleRole::Text, &yaml));
    }
}

/// Returns a range's place, and its lines with a mark beside the changed ones.
fn source_lines(listing: &SourceListing, role: StyleRole) -> Vec<StyledLine> {
    let mut lines = vec![StyledLine::new(StyleRole::Accent, &listing.range)];
    for (number, text) in &listing.lines {
        let (mark, text_role) = if listing.is_changed(*number) {
            ("›", role)
        } else {
            (" ", StyleRole::Muted)
        };
        let margin = StyledLine::new(text_role, format!("{mark}{number:>5}  "));
        lines.push(
            margin
                .indent_wrapped_here()
                .append(text_role, text.replace('\t', "  ")),
        );
    }
    lines.push(StyledLine::default());
    lines
}

/// A table with a field's name, its value with the base, and its value with the change.
struct BeforeAfterTable {
    build_labels: [String; 2],
    label_width: usize,
    value_width: usize,
}

impl BeforeAfterTable {
    fn new(
        review: &ChangeReview,
        cause: &CauseEvidence,
        fields: &[EventField],
        width: usize,
    ) -> Self {
        let example_labels = cause
            .examples
            .iter()
            .map(|example| &example.change.key.field);
        let labels = example_labels.chain(fields.iter().map(|field| &field.path));
        let longest_label = labels.map(|label| label.width()).max().unwrap_or(0);
        let label_width = longest_label.min(width / 3);
        let value_width = width.saturating_sub(label_width + 2 * DIVIDER_WIDTH) / 2;
        Self {
            build_labels: review.build_labels(),
            label_width,
            value_width: value_width.min(MAX_VALUE_WIDTH),
        }
    }

    fn heading(&self) -> Vec<StyledLine> {
        let [before, after] = [("Before ", 0), ("After ", 1)].map(|(title, side)| {
            StyledLine::new(StyleRole::Strong, title)
                .append(StyleRole::Muted, &self.build_labels[side])
        });
        self.row([StyledLine::default(), before, after], 1)
    }

    /// Returns one row, in which each cell wraps to at most `max_lines`.
    fn row(&self, cells: [StyledLine; 3], max_lines: usize) -> Vec<StyledLine> {
        let [label, before, after] = cells;
        let labels = label.wrap(self.label_width);
        let [before, after] =
            [before, after].map(|cell| cell.wrap_to_max_lines(self.value_width, max_lines));

        let mut lines = Vec::new();
        for index in 0..labels.len().max(before.len()).max(after.len()) {
            let cell = |column: &[StyledLine]| column.get(index).cloned().unwrap_or_default();
            let line = cell(&labels)
                .fit_to_width(self.label_width)
                .append(StyleRole::Border, DIVIDER)
                .concat(cell(&before).fit_to_width(self.value_width))
                .append(StyleRole::Border, DIVIDER)
                .concat(cell(&after).clip_to_width(self.value_width));
            lines.push(line);
        }
        lines
    }

    /// Returns the values of each example, under a line that says which record and run it is from.
    fn example_lines(&self, cause: &CauseEvidence, role: StyleRole) -> Vec<StyledLine> {
        let mut lines = self.heading();
        let mut previous_source = String::new();
        for example in &cause.examples {
            let change = &example.change;
            let source = format!("{} in {}", one_line(&change.subject), example.run_title);
            if source != previous_source {
                lines.push(StyledLine::new(StyleRole::Accent, &source));
            }
            previous_source = source;

            let cells = [
                StyledLine::new(StyleRole::Text, &change.key.field),
                StyledLine::new(StyleRole::Text, &change.before),
                StyledLine::new(role, &change.after),
            ];
            lines.extend(self.row(cells, MAX_LINES_PER_CHANGED_VALUE));
            lines.extend(change.details.iter().map(|detail| detail_line(detail)));
        }
        lines.push(StyledLine::new(
            StyleRole::Muted,
            format!("In all, {}.", cause.extent),
        ));
        lines
    }

    fn event_lines(&self, fields: &[EventField], role: StyleRole) -> Vec<StyledLine> {
        let mut lines = self.heading();
        for field in fields {
            let (label_role, after_role, max_lines) = if field.is_changed {
                (StyleRole::Strong, role, MAX_LINES_PER_CHANGED_VALUE)
            } else {
                (StyleRole::Muted, StyleRole::Muted, 1)
            };
            let [before, after] = field
                .values
                .each_ref()
                .map(|value| value.as_deref().unwrap_or("-"));
            let cells = [
                StyledLine::new(label_role, &field.path),
                StyledLine::new(label_role, before),
                StyledLine::new(after_role, after),
            ];
            lines.extend(self.row(cells, max_lines));
        }
        lines
    }
}
