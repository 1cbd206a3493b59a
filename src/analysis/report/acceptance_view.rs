//! What is shown of the result of `accept`, which makes the conventions of some runs the expected
//! ones. A convention is a choice of Beacon's, such as the name of an action, and a *mapping* is
//! the user's statement of one.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::judge::observation::ConventionSubject;
use crate::base::text::{excerpt, pluralize};
use crate::format::scenario::mapping::MappingItem;
use crate::format::scenario::yaml;
use crate::store::JudgedRun;
use crate::store::verdict::{Finding, FindingSeverity, VerdictOutcome};

/// The width at which the summary of one subject's mappings is cut.
const MAX_SUMMARY_WIDTH: usize = 110;

/// The conventions that `accept` takes from some runs, and the failures that it refuses.
#[derive(Clone, Copy)]
pub struct AcceptanceView<'a> {
    new_mappings: &'a BTreeMap<ConventionSubject, Vec<MappingItem>>,
    runs: &'a [JudgedRun],
}

/// One kind of failure that remains with the new mappings.
pub struct RefusalView<'a> {
    /// The first failure of this kind.
    pub finding: &'a Finding,
    /// The run that has that failure.
    pub example_run: &'a JudgedRun,
    /// How many runs have a failure of this kind.
    pub run_count: usize,
}

impl<'a> AcceptanceView<'a> {
    /// `runs` must have been judged with the new mappings.
    pub fn new(
        new_mappings: &'a BTreeMap<ConventionSubject, Vec<MappingItem>>,
        runs: &'a [JudgedRun],
    ) -> Self {
        Self { new_mappings, runs }
    }

    /// Returns a phrase such as `2 changed conventions from 60 runs`. A run that ended in ERROR
    /// shows no conventions, and is not counted.
    pub fn totals(self) -> String {
        let has_finished = |run: &&JudgedRun| run.verdict.outcome != VerdictOutcome::Error;
        let runs = pluralize(self.runs.iter().filter(has_finished).count(), "run");
        let conventions = pluralize(self.new_mappings.len(), "changed convention");
        format!("{conventions} from {runs}")
    }

    /// Returns the subject of each changed convention, with a summary of its new mappings.
    pub fn changed_conventions(self) -> impl Iterator<Item = (&'a ConventionSubject, String)> {
        self.new_mappings
            .iter()
            .map(|(subject, items)| (subject, summarise_mappings(items)))
    }

    /// Returns the new mappings of each changed convention, as the YAML that is written. The text is
    /// empty if mappings are only removed.
    pub fn mapping_texts(self) -> BTreeMap<ConventionSubject, String> {
        let mut texts = BTreeMap::new();
        for (subject, items) in self.new_mappings {
            let text = match items.as_slice() {
                [] => String::new(),
                _ => yaml::to_string(items).unwrap_or_else(|_| summarise_mappings(items)),
            };
            texts.insert(subject.clone(), text);
        }
        texts
    }

    /// Returns each kind of failure once. Two failures are of one kind if they have the same check
    /// and the same fields.
    pub fn refusals(self) -> Vec<RefusalView<'a>> {
        let mut refusals_by_kind = BTreeMap::new();
        for run in self.runs {
            let mut kinds_in_run = BTreeSet::new();
            for finding in run.verdict.findings_with_severity(FindingSeverity::Fail) {
                let kind = (&finding.check, &finding.fields);
                let refusal = refusals_by_kind.entry(kind).or_insert(RefusalView {
                    finding,
                    example_run: run,
                    run_count: 0,
                });
                if kinds_in_run.insert(kind) {
                    refusal.run_count += 1;
                }
            }
        }
        refusals_by_kind.into_values().collect()
    }
}

impl RefusalView<'_> {
    /// Returns the words that go before the description, and say why the failure remains.
    pub fn label(&self) -> &'static str {
        if self.finding.convention {
            "still differs from a mapping of your own"
        } else {
            "refused"
        }
    }

    /// Returns the name of the check, and what it found.
    pub fn description(&self) -> String {
        format!("{}: {}", self.finding.check, self.finding.summary)
    }

    /// Returns the first values that disagree as one line, or `None` if the check compares none.
    pub fn example_values(&self) -> Option<String> {
        let values = self.finding.values.first()?;
        let mut columns = Vec::new();
        for (label, value) in values.labelled(self.finding.hop) {
            columns.push(format!("{label} {value}"));
        }
        let columns = columns.join(", ");
        if values.subject.is_empty() {
            return Some(columns);
        }
        Some(format!("{}: {columns}", values.subject))
    }
}

/// Returns what some mappings say, each distinct statement once.
fn summarise_mappings(items: &[MappingItem]) -> String {
    let mut statements = Vec::new();
    for statement in items.iter().map(MappingItem::statement) {
        if !statements.contains(&statement) {
            statements.push(statement);
        }
    }
    if statements.is_empty() {
        return "removed".to_owned();
    }
    excerpt(&statements.join("; "), MAX_SUMMARY_WIDTH)
}
