//! Turns a comparison into what a reviewer reads: a headline, a few short sections with one line for
//! each cause, and the details. The terminal, the dashboard and Markdown only lay it out.

mod headline;
mod lines;

pub(super) use self::headline::describe_counts;
use self::headline::{headline, headline_tone, scope_line};
pub use self::lines::ComparisonLine;
use self::lines::{
    assertion_lines, cause_line, lines_by_file, new_fault_lines, note_lines, outcome_line,
    uncompared_lines, unconfirmed_lines, unexercised_lines,
};
use super::comparison_context::DiffReportContext;
use super::emphasis::DisplayTone;
use crate::analysis::diff::{ChangeDirection, RunSetDiff};

/// A titled list, the most important line first.
#[derive(Clone, Debug)]
pub struct ComparisonSection {
    pub title: &'static str,
    pub tone: DisplayTone,
    pub lines: Vec<ComparisonLine>,
    /// How many lines a short report shows. The rest are folded.
    short_length: usize,
}

impl ComparisonSection {
    /// Returns the lines that a short report shows, and those that it folds.
    pub fn split_lines(&self) -> (&[ComparisonLine], &[ComparisonLine]) {
        self.lines.split_at(self.short_length.min(self.lines.len()))
    }
}

/// A comparison, ready to be laid out.
#[derive(Clone, Debug)]
pub struct ComparisonView {
    pub headline: String,
    pub tone: DisplayTone,
    /// One line on what was compared.
    pub scope: String,
    /// The sections that are not empty.
    pub sections: Vec<ComparisonSection>,
    /// What a short report folds away whole.
    pub details: Vec<ComparisonSection>,
    /// Remarks on what was skipped or could not be measured.
    pub notes: Vec<String>,
}

impl ComparisonView {
    pub fn new(diff: &RunSetDiff, context: &DiffReportContext) -> Self {
        let causes = diff.causes();
        let lines_of = |direction: ChangeDirection| -> Vec<ComparisonLine> {
            let mut lines = Vec::new();
            for (index, cause) in causes.iter().enumerate() {
                if cause.direction() == direction {
                    lines.push(cause_line(index, cause, context));
                }
            }
            lines
        };
        let regressions = lines_of(ChangeDirection::Regression);
        let improvements = lines_of(ChangeDirection::Improvement);
        let behaviour_changes = lines_of(ChangeDirection::Neutral);
        let counts = [
            regressions.len(),
            improvements.len(),
            behaviour_changes.len(),
        ];

        let sections = [
            section("Regressions", DisplayTone::Bad, 6, regressions),
            section(
                "Faults in new runs, which the base cannot make",
                DisplayTone::Bad,
                10,
                new_fault_lines(context),
            ),
            section(
                "Could not be compared",
                DisplayTone::Bad,
                2,
                uncompared_lines(context, true),
            ),
            section("Improvements", DisplayTone::Good, 6, improvements),
            section(
                "Behaviour changes",
                DisplayTone::Caution,
                4,
                behaviour_changes,
            ),
            section(
                "Assertions that this branch adds or edits",
                DisplayTone::Muted,
                2,
                assertion_lines(diff, context),
            ),
            section(
                "Changed code that did not run",
                DisplayTone::Caution,
                3,
                unexercised_lines(context),
            ),
            section(
                "Changed code that ran and made no visible difference",
                DisplayTone::Muted,
                2,
                lines_by_file(&context.invisible_changes),
            ),
        ];
        let notes = note_lines(diff, context);
        let details = [
            section(
                "Faults that the base has too",
                DisplayTone::Muted,
                0,
                diff.inherited().into_iter().cloned(),
            ),
            section(
                "Differences that did not repeat",
                DisplayTone::Muted,
                0,
                unconfirmed_lines(diff),
            ),
            section(
                "Runs",
                DisplayTone::Muted,
                0,
                diff.scenarios.iter().map(outcome_line),
            ),
            section("Notes", DisplayTone::Muted, 0, notes.clone()),
        ];
        Self {
            headline: headline(diff, context, counts),
            tone: headline_tone(diff, context, counts),
            scope: scope_line(diff, context),
            sections: sections.into_iter().flatten().collect(),
            details: details.into_iter().flatten().collect(),
            notes,
        }
    }
}

/// Returns `None` if there are no lines.
fn section(
    title: &'static str,
    tone: DisplayTone,
    short_length: usize,
    lines: impl IntoIterator<Item: Into<ComparisonLine>>,
) -> Option<ComparisonSection> {
    let lines: Vec<ComparisonLine> = lines.into_iter().map(Into::into).collect();
    (!lines.is_empty()).then_some(ComparisonSection {
        title,
        tone,
        lines,
        short_length,
    })
}
