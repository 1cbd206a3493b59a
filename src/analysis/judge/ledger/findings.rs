//! Collects the findings and the passed checks that make up the verdict on one run.
//!
//! A finding is a failure (FAIL), something that could not be checked (WARN), or a note (INFO). Any
//! check may add a warning or a note. Only the ledger, which is the parent module, may add a
//! failure. That way, every failure has first been compared with the known gaps (confirmed faults
//! that do not fail a run).

use crate::store::verdict::{EvidenceCitation, Finding, FindingSeverity, PassedCheck, Verdict};

/// The most examples that a finding cites. Any further occurrences are only counted.
pub const MAX_EXAMPLES: usize = 5;

/// The findings and passed checks that have been reported so far for one run.
///
/// Each method that adds a finding returns it, so that the caller can add a reason and evidence.
#[derive(Debug, Default)]
pub struct FindingCollector {
    findings: Vec<Finding>,
    passed_checks: Vec<PassedCheck>,
}

impl FindingCollector {
    fn add(
        &mut self,
        severity: FindingSeverity,
        check: impl Into<String>,
        summary: impl Into<String>,
    ) -> &mut Finding {
        self.findings
            .push_mut(Finding::new(severity, check, summary))
    }

    /// Adds a FAIL finding, which fails the run. This must stay private to the ledger.
    pub(super) fn fail(
        &mut self,
        check: impl Into<String>,
        summary: impl Into<String>,
    ) -> &mut Finding {
        self.add(FindingSeverity::Fail, check, summary)
    }

    /// Adds a FAIL finding that explains the run's other failures. Adds nothing to a run that has
    /// none, so it cannot change an outcome.
    pub fn add_cause(&mut self, check: String, summary: &str) -> Option<&mut Finding> {
        self.failures_mut().next()?;
        Some(self.fail(check, summary))
    }

    /// Adds a WARN finding, which says that something could not be checked.
    pub fn warn(&mut self, check: impl Into<String>, summary: impl Into<String>) -> &mut Finding {
        self.add(FindingSeverity::Warn, check, summary)
    }

    /// Adds an INFO finding, which says something that is worth knowing.
    pub fn info(&mut self, check: impl Into<String>, summary: impl Into<String>) -> &mut Finding {
        self.add(FindingSeverity::Info, check, summary)
    }

    /// Adds a check to the list of those that passed.
    pub fn pass(&mut self, check: impl Into<String>, summary: impl Into<String>) {
        self.passed_checks.push(PassedCheck {
            check: check.into(),
            summary: summary.into(),
        });
    }

    /// Whether the check with this name has reported a failure.
    pub fn has_failed(&self, check: &str) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.severity == FindingSeverity::Fail && finding.check == check)
    }

    /// Returns the failures, so that those that follow from another can be marked.
    pub fn failures_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        self.findings
            .iter_mut()
            .filter(|finding| finding.severity == FindingSeverity::Fail)
    }

    /// Discards the warnings, the notes and the passed checks.
    pub fn keep_only_failures(&mut self) {
        self.findings
            .retain(|finding| finding.severity == FindingSeverity::Fail);
        self.passed_checks.clear();
    }

    /// Moves everything that was collected into the verdict.
    pub fn move_into(self, verdict: &mut Verdict) {
        verdict.findings = self.findings;
        verdict.passed = self.passed_checks;
    }
}

/// Counts how often something occurred, and stores citations for the first [`MAX_EXAMPLES`] times.
/// A citation is a piece of evidence that a finding shows, such as a line of the log.
#[derive(Clone, Debug, Default)]
pub struct CitedOccurrences {
    pub count: usize,
    examples: Vec<EvidenceCitation>,
}

impl CitedOccurrences {
    /// Counts one more occurrence. `make_citation` is called only if its result will be stored.
    pub fn add(&mut self, make_citation: impl FnOnce() -> EvidenceCitation) {
        self.count += 1;
        if self.examples.len() < MAX_EXAMPLES {
            self.examples.push(make_citation());
        }
    }

    pub fn has_any(&self) -> bool {
        self.count > 0
    }

    /// Returns the stored citations, followed by a note such as "and 3 more" if there were more.
    pub fn evidence(&self) -> Vec<EvidenceCitation> {
        let mut evidence = self.examples.clone();
        if self.count > MAX_EXAMPLES {
            let note = format!("and {} more", self.count - MAX_EXAMPLES);
            evidence.push(EvidenceCitation::from_note(note));
        }
        evidence
    }
}
