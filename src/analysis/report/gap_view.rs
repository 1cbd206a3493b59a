//! What is shown of one gap in a verdict. A gap is a known fault that does not fail a run.

use super::emphasis::{DisplayProminence, DisplayTone};
use crate::base::text::one_line;
use crate::store::verdict::{EvidenceCitation, ObservedGap};

/// A gap that occurred in a run, or one that could have occurred and did not, which is "fixed".
#[derive(Clone, Copy)]
pub struct GapView<'a> {
    gap: &'a ObservedGap,
    is_fixed: bool,
}

impl<'a> GapView<'a> {
    /// How important a gap's evidence is. It matters little, because the fault is already known.
    pub const EVIDENCE_PROMINENCE: DisplayProminence = DisplayProminence::OnRequest;

    pub(super) fn known(gap: &'a ObservedGap) -> Self {
        Self {
            gap,
            is_fixed: false,
        }
    }

    pub(super) fn fixed(gap: &'a ObservedGap) -> Self {
        Self {
            gap,
            is_fixed: true,
        }
    }

    /// Returns the word that goes before the id, padded to line up with the labels `FAIL`, `WARN`
    /// and `INFO`.
    pub fn label(self) -> &'static str {
        if self.is_fixed { "FIXED" } else { "GAP " }
    }

    pub fn tone(self) -> DisplayTone {
        if self.is_fixed {
            DisplayTone::Good
        } else {
            DisplayTone::KnownGap
        }
    }

    pub fn id(self) -> &'a str {
        &self.gap.id
    }

    /// Returns what goes wrong when the gap occurs, in the words of the file that defines the gap.
    pub fn reason(self) -> &'a str {
        &self.gap.reason
    }

    /// Returns the text that follows the id on the same line. It may name a command to run.
    pub fn inline_summary(self) -> String {
        if self.is_fixed {
            "this known gap did not occur, so it can be dropped (`gaps --drop-fixed`)".to_owned()
        } else {
            one_line(self.reason())
        }
    }

    /// Returns the text that goes on a line of its own under the id. It names no command.
    pub fn explanation(self) -> String {
        if self.is_fixed {
            "This known gap did not occur. Once it is dropped, it fails if it comes back."
                .to_owned()
        } else {
            one_line(self.reason())
        }
    }

    /// Returns where the gap occurred, which is nowhere for a fixed gap.
    pub fn evidence(self) -> &'a [EvidenceCitation] {
        if self.is_fixed {
            &[]
        } else {
            &self.gap.evidence
        }
    }

    /// Returns the gap as one line for the clipboard, such as `GAP some-id: what goes wrong`.
    pub fn clipboard_text(self) -> String {
        let label = self.label().trim_end();
        format!("{label} {}: {}", self.id(), self.explanation())
    }

    /// Returns the gap as it appears in the output of a JUnit test case.
    pub(super) fn test_output_text(self) -> String {
        if self.is_fixed {
            format!("fixed gap {}", self.id())
        } else {
            format!("known gap {}: {}", self.id(), self.reason())
        }
    }
}
