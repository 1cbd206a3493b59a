//! Gathers a run's differences from conventions that were written for another build of Beacon, and
//! reports them as one warning. Such a difference may be intended or a mistake, and only the
//! contributor can say which.

use std::collections::BTreeMap;

use super::findings::FindingCollector;
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::wording;
use crate::base::text::{excerpt, pluralize};
use crate::store::verdict::EvidenceCitation;

/// The name of the check that warns of the differences.
pub const CONVENTIONS_CHECK: &str = "conventions";

/// The most terminal columns of a value that the warning quotes.
const MAX_VALUE_WIDTH: usize = 60;

/// The first example of each difference, by the field or the other thing that differs.
#[derive(Default)]
pub(super) struct ConventionDifferences {
    examples: BTreeMap<String, EvidenceCitation>,
}

impl ConventionDifferences {
    pub fn add(&mut self, comparison: &RuleComparison<'_>) {
        let name = if comparison.field.is_empty() {
            match comparison.source() {
                Some(source) => source.stage_name(),
                None => wording::citation_for(comparison).note,
            }
        } else {
            comparison.field.to_owned()
        };
        self.examples.entry(name).or_insert_with(|| {
            let describe = |value: Option<&str>| match value {
                Some(value) => excerpt(value, MAX_VALUE_WIDTH),
                None => "nothing".to_owned(),
            };
            let mut citation = wording::citation_for(comparison);
            citation.note += &format!(
                ": found {}, expected {}",
                describe(comparison.logged),
                describe(comparison.expected)
            );
            citation
        });
    }

    pub fn report(&self, findings: &mut FindingCollector) {
        if self.examples.is_empty() {
            return;
        }
        let summary = format!(
            "this build differs from the shipped mappings in {}; if that is intended, run \
             `beacon-sandbox accept`",
            pluralize(self.examples.len(), "convention")
        );
        let finding = findings.warn(CONVENTIONS_CHECK, summary);
        finding.set_why(
            "Mappings record conventions such as messages and severities, and the shipped ones \
             are for another commit of Beacon. The facts were still checked, but a change to \
             these conventions cannot fail a run until you accept them.",
        );
        finding.add_evidence(self.examples.values().cloned());
        finding.convention = true;
        finding.fields = self.examples.keys().cloned().collect();
    }
}
