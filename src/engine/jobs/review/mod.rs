//! Turns a comparison into a list to review: each item says what changed, holds the evidence for
//! it, and knows what can be done about it.
//!
//! The items come from the comparison alone. Their *states*, such as whether a change has been
//! accepted, come from an assessment against the user's gaps and mappings as they are now.

mod assessment;
mod convention_failure;
mod example_event;
mod item;

use std::collections::BTreeSet;

pub use self::assessment::ReviewAssessment;
#[cfg(test)]
pub use self::convention_failure::ConventionFailure;
pub use self::example_event::{EventField, ExampleEventQuery};
pub use self::item::{CauseEvidence, ReviewEvidence, ReviewItem, ReviewItemState, SourceListing};
use super::accept::{AcceptanceScope, ConventionFilter};
use crate::analysis::diff::ChangeCause;
use crate::analysis::report::{ComparisonSection, ComparisonView, DisplayTone, diff};
use crate::engine::events::ComparisonResult;

/// A comparison, and the items to review in it.
pub struct ChangeReview {
    pub comparison: ComparisonResult,
    pub view: ComparisonView,
    pub items: Vec<ReviewItem>,
    pub assessment: ReviewAssessment,
}

impl ChangeReview {
    pub fn new(comparison: ComparisonResult) -> Self {
        let mut review = Self {
            view: ComparisonView::new(&comparison.diff, &comparison.context),
            comparison,
            items: Vec::new(),
            assessment: ReviewAssessment::default(),
        };
        review.set_assessment(ReviewAssessment::default());
        review
    }

    /// Lists the items again, with the states that `assessment` gives them.
    pub fn set_assessment(&mut self, assessment: ReviewAssessment) {
        let causes = self.comparison.diff.causes();
        let mut items = Vec::new();
        for section in &self.view.sections {
            items.extend(self.section_items(section, &causes));
        }

        // A run can fail where the builds do not differ, as when an accepted field is removed again.
        let mut other_failures = Vec::new();
        for failure in &assessment.failures {
            if !items.iter().any(|item| item.explains(failure)) {
                other_failures.push(ReviewItem::of_failure(failure));
            }
        }
        let bad_count = items.partition_point(|item| item.tone == DisplayTone::Bad);
        items.splice(bad_count..bad_count, other_failures);

        for id in &assessment.fixed_gap_ids {
            if !items.iter().any(|item| item.names_gap(id)) {
                items.push(ReviewItem::of_fixed_gap(id));
            }
        }
        items.extend(self.view.details.iter().map(ReviewItem::of_whole_section));

        for item in &mut items {
            item.state = assessment.state_of(item);
        }
        self.items = items;
        self.assessment = assessment;
    }

    fn section_items(
        &self,
        section: &ComparisonSection,
        causes: &[ChangeCause<'_>],
    ) -> Vec<ReviewItem> {
        let mut items = Vec::new();
        for line in &section.lines {
            items.push(match line.cause_index {
                Some(index) => {
                    let command = line.command.clone();
                    ReviewItem::of_cause(section, &causes[index], &self.comparison.diff, command)
                }
                None if line.ranges.is_empty() => ReviewItem::of_text(section, &line.text),
                None => {
                    let sources = &self.comparison.changed_sources;
                    ReviewItem::of_code(section, &line.text, &line.ranges, sources)
                }
            });
        }
        items
    }

    /// Returns what accepting one item covers: all conventions but those of the other items. A new
    /// event, for example, brings fields that no item names.
    pub fn acceptance_scope(&self, chosen: &ReviewItem) -> AcceptanceScope {
        let other_items = self.items.iter().filter(|item| !item.is_same_as(chosen));
        let others: Vec<ConventionFilter> =
            other_items.map(|item| item.conventions.clone()).collect();
        AcceptanceScope::OneChange {
            chosen: chosen.conventions.clone(),
            others,
        }
    }

    /// Returns how many items make runs fail by differing from a mapping. The comparison does not count
    /// them as regressions.
    pub fn broken_mapping_count(&self) -> usize {
        let is_broken = |item: &&ReviewItem| item.state == Some(ReviewItemState::BreaksMapping);
        self.items.iter().filter(is_broken).count()
    }

    /// Returns the labels of the base and of the changed build, such as `0f3a369` and `0f3a369+`.
    pub fn build_labels(&self) -> [String; 2] {
        let pairs = &self.comparison.diff.scenarios;
        [0, 1].map(|side| {
            let runs = pairs.iter().map(|pair| [&pair.before, &pair.after][side]);
            let labels: BTreeSet<String> = runs
                .filter_map(|run| run.tested.beacon_build_label())
                .collect();
            Vec::from_iter(labels).join(", ")
        })
    }

    /// Returns the report for a pull request, which `compare --markdown` writes too.
    pub fn to_markdown(&self) -> String {
        diff::to_markdown(&self.comparison.diff, &self.comparison.context)
    }
}
