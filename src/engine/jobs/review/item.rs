//! One item of a review, with the evidence that is shown for it.

use std::collections::{BTreeMap, BTreeSet};

use super::convention_failure::ConventionFailure;
use super::example_event::ExampleEventQuery;
use crate::analysis::diff::{ChangeCause, ChangeTopic, DiffChange, RunSetDiff};
use crate::analysis::report::{ComparisonSection, DisplayTone};
use crate::base::text::pluralize;
use crate::engine::jobs::accept::ConventionFilter;
use crate::format::coverage::ChangedLineRange;
use crate::format::scenario::mapping::ACTION_FIELD;

/// The most examples that are kept of one cause.
const MAX_EXAMPLES: usize = 8;
/// How many lines of source are listed before and after a changed range.
const CONTEXT_LINES: usize = 3;

/// One thing to review, such as one cause of regressions or one file with code that did not run.
#[derive(Clone, Debug)]
pub struct ReviewItem {
    /// The heading under which it is listed.
    pub section: &'static str,
    pub tone: DisplayTone,
    pub title: String,
    pub evidence: ReviewEvidence,
    pub state: Option<ReviewItemState>,
    /// The conventions that the item may be about.
    pub conventions: ConventionFilter,
    /// Whether its title may hold the id of a known gap.
    is_about_gap: bool,
}

/// How an item stands with the user's gaps and mappings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReviewItemState {
    /// No mapping describes the change yet, and accepting would write one.
    NotAccepted,
    Accepted,
    /// The build differs from a mapping that the user has accepted or written.
    BreaksMapping,
    /// The known gap with this id no longer occurs, and is still listed.
    GapFixed(String),
    GapDropped,
}

/// What is shown when an item is opened.
#[derive(Clone, Debug)]
pub enum ReviewEvidence {
    Cause(Box<CauseEvidence>),
    Source(Vec<SourceListing>),
    Lines(Vec<String>),
}

/// The values that show one cause of differences.
#[derive(Clone, Debug)]
pub struct CauseEvidence {
    /// How widely it shows, such as `2 records in 1 run, with claude`.
    pub extent: String,
    /// The best example first.
    pub examples: Vec<ChangeExample>,
    /// How to find the best example's whole event. `None` if the cause is not about an event.
    pub event_query: Option<ExampleEventQuery>,
    /// The command that shows a regression again.
    pub command: Option<String>,
}

/// One difference, with the title of the run that shows it.
#[derive(Clone, Debug)]
pub struct ChangeExample {
    pub run_title: String,
    pub change: DiffChange,
}

/// Some changed lines of Beacon's source, with the lines around them.
#[derive(Clone, Debug)]
pub struct SourceListing {
    pub range: ChangedLineRange,
    /// Each line's number and text. Empty if the range is a whole file.
    pub lines: Vec<(usize, String)>,
}

impl SourceListing {
    fn new(range: &ChangedLineRange, sources: &BTreeMap<String, Vec<String>>) -> Self {
        let mut lines = Vec::new();
        if let (Some([first, last]), Some(source)) = (range.lines, sources.get(&range.file)) {
            let shown = first.saturating_sub(CONTEXT_LINES)..=last + CONTEXT_LINES;
            for (number, text) in (1..).zip(source) {
                if shown.contains(&number) {
                    lines.push((number, text.clone()));
                }
            }
        }
        Self {
            range: range.clone(),
            lines,
        }
    }

    /// Whether a line is one of the changed ones, and not one around them.
    pub fn is_changed(&self, line_number: usize) -> bool {
        let range = self.range.lines;
        range.is_some_and(|[first, last]| (first..=last).contains(&line_number))
    }
}

impl ReviewItem {
    fn new(section: &'static str, tone: DisplayTone, title: &str) -> Self {
        Self {
            section,
            tone,
            title: title.to_owned(),
            evidence: ReviewEvidence::Lines(Vec::new()),
            state: None,
            conventions: ConventionFilter::default(),
            is_about_gap: false,
        }
    }

    pub(super) fn of_text(section: &ComparisonSection, text: &str) -> Self {
        Self::new(section.title, section.tone, text)
    }

    pub(super) fn of_cause(
        section: &ComparisonSection,
        cause: &ChangeCause<'_>,
        diff: &RunSetDiff,
        command: Option<String>,
    ) -> Self {
        let key = &cause.example.key;
        let extent = if key.topic == ChangeTopic::Snapshot {
            pluralize(cause.record_count(), "snapshot step")
        } else {
            format!(
                "{} in {}, with {}",
                pluralize(cause.record_count(), "record"),
                pluralize(cause.run_count(), "run"),
                Vec::from_iter(cause.agents.iter().copied()).join(", ")
            )
        };
        let evidence = CauseEvidence {
            extent,
            examples: examples_of(cause, diff),
            event_query: ExampleEventQuery::for_cause(cause),
            command,
        };
        Self {
            evidence: ReviewEvidence::Cause(Box::new(evidence)),
            conventions: conventions_of(cause),
            is_about_gap: key.topic == ChangeTopic::Gap,
            ..Self::of_text(section, &key.cause)
        }
    }

    pub(super) fn of_code(
        section: &ComparisonSection,
        text: &str,
        ranges: &[ChangedLineRange],
        sources: &BTreeMap<String, Vec<String>>,
    ) -> Self {
        // Beacon's folders are deep, and the listing has the whole file path.
        let folder_length = ranges
            .first()
            .and_then(|range| range.file.rfind('/'))
            .map_or(0, |index| index + 1);
        let listings = ranges
            .iter()
            .map(|range| SourceListing::new(range, sources));
        Self {
            evidence: ReviewEvidence::Source(listings.collect()),
            ..Self::of_text(section, text.get(folder_length..).unwrap_or(text))
        }
    }

    pub(super) fn of_failure(failure: &ConventionFailure) -> Self {
        let is_about_no_field = failure.fields.is_empty();
        let section = "Runs that fail because your build differs from the mappings";
        Self {
            conventions: ConventionFilter {
                fields: failure.fields.clone(),
                has_events: is_about_no_field,
                has_behaviours: is_about_no_field,
                ..ConventionFilter::default()
            },
            ..Self::new(section, DisplayTone::Bad, &failure.title())
        }
    }

    pub(super) fn of_fixed_gap(id: &str) -> Self {
        Self {
            is_about_gap: true,
            ..Self::new(
                "Other known gaps that no longer occur",
                DisplayTone::Good,
                id,
            )
        }
    }

    /// Returns one item that stands for all the lines of a minor section.
    pub(super) fn of_whole_section(section: &ComparisonSection) -> Self {
        let title = format!("{} ({})", section.title, section.lines.len());
        let lines = section.lines.iter().map(|line| line.text.clone());
        Self {
            evidence: ReviewEvidence::Lines(lines.collect()),
            ..Self::new("Details", section.tone, &title)
        }
    }

    /// Whether both are the same item, perhaps of two comparisons.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.section == other.section && self.title == other.title
    }

    /// Whether accepting the item would change a mapping.
    pub fn can_be_accepted(&self) -> bool {
        matches!(
            self.state,
            Some(ReviewItemState::NotAccepted | ReviewItemState::BreaksMapping)
        )
    }

    pub fn event_query(&self) -> Option<&ExampleEventQuery> {
        match &self.evidence {
            ReviewEvidence::Cause(cause) => cause.event_query.as_ref(),
            ReviewEvidence::Source(_) | ReviewEvidence::Lines(_) => None,
        }
    }

    pub(super) fn names_gap(&self, id: &str) -> bool {
        self.is_about_gap
            && self
                .title
                .split([' ', ',', ':', '`'])
                .any(|word| word == id)
    }

    /// Whether this item is about the convention that makes a run fail.
    pub fn explains(&self, failure: &ConventionFailure) -> bool {
        if failure.fields.is_empty() {
            return self.conventions.has_events || self.conventions.has_behaviours;
        }
        let mut fields = failure.fields.iter();
        fields.any(|field| self.conventions.has_field(field))
    }
}

/// Returns the cause's own example, and then the other changes that it stands for.
fn examples_of(cause: &ChangeCause<'_>, diff: &RunSetDiff) -> Vec<ChangeExample> {
    let key = &cause.example.key;
    let is_of_cause = |change: &DiffChange| {
        let is_in_same_records = cause.fields.contains(change.key.field.as_str())
            && change.records == cause.example.records;
        change.key.cause == key.cause || is_in_same_records
    };

    let mut examples = vec![ChangeExample {
        run_title: cause.example_pair.title(),
        change: cause.example.clone(),
    }];
    let other_pairs = diff
        .scenarios
        .iter()
        .filter(|pair| !std::ptr::eq(*pair, cause.example_pair));
    for pair in std::iter::once(cause.example_pair).chain(other_pairs) {
        for change in &pair.changes {
            let is_first_example = std::ptr::eq(change, cause.example);
            if is_of_cause(change) && !is_first_example && examples.len() < MAX_EXAMPLES {
                examples.push(ChangeExample {
                    run_title: pair.title(),
                    change: change.clone(),
                });
            }
        }
    }
    examples
}

fn conventions_of(cause: &ChangeCause<'_>) -> ConventionFilter {
    let example = cause.example;
    let mut filter = ConventionFilter {
        fields: cause.fields.iter().map(ToString::to_string).collect(),
        has_behaviours: example.key.topic == ChangeTopic::Convention,
        ..ConventionFilter::default()
    };
    match example.key.topic {
        ChangeTopic::Snapshot => filter.fields.clear(),
        ChangeTopic::Event => {
            filter.has_events = true;
            filter.fields.insert(ACTION_FIELD.to_owned());
            // One of the two is the action of the event that came or went.
            filter.actions = BTreeSet::from([example.before.clone(), example.after.clone()]);
        }
        _ => {}
    }
    filter
}
