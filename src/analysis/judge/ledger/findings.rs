//! Collects the findings and the passed checks that make up a verdict.
//!
//! Any check may add a warning or a note. Only the ledger may add a failure, so that every failure
//! has first been checked against the known gaps.

use crate::store::verdict::{EvidenceCitation, Finding, FindingSeverity, PassedCheck, Verdict};

/// How many examples a finding shows before it only counts.
pub const MAX_EXAMPLES: usize = 5;

/// What the checks have said so far.
#[derive(Debug, Default)]
pub struct FindingCollector {
    found: Vec<Finding>,
    passed: Vec<PassedCheck>,
}

impl FindingCollector {
    fn add(
        &mut self,
        severity: FindingSeverity,
        check: impl Into<String>,
        summary: impl Into<String>,
    ) -> &mut Finding {
        self.found.push_mut(Finding::new(severity, check, summary))
    }

    pub(super) fn fail(
        &mut self,
        check: impl Into<String>,
        summary: impl Into<String>,
    ) -> &mut Finding {
        self.add(FindingSeverity::Fail, check, summary)
    }

    pub fn warn(&mut self, check: impl Into<String>, summary: impl Into<String>) -> &mut Finding {
        self.add(FindingSeverity::Warn, check, summary)
    }

    pub fn info(&mut self, check: impl Into<String>, summary: impl Into<String>) -> &mut Finding {
        self.add(FindingSeverity::Info, check, summary)
    }

    pub fn pass(&mut self, check: impl Into<String>, summary: impl Into<String>) {
        self.passed.push(PassedCheck {
            check: check.into(),
            summary: summary.into(),
        });
    }

    /// Whether the check with this name has reported a failure.
    pub fn has_failed(&self, check: &str) -> bool {
        self.found
            .iter()
            .any(|finding| finding.severity == FindingSeverity::Fail && finding.check == check)
    }

    /// Discards the warnings, the notes and the passed checks.
    pub fn keep_only_failures(&mut self) {
        self.found
            .retain(|finding| finding.severity == FindingSeverity::Fail);
        self.passed.clear();
    }

    /// Moves everything that was collected into the verdict.
    pub fn move_into(self, verdict: &mut Verdict) {
        verdict.findings = self.found;
        verdict.passed = self.passed;
    }
}

/// A count of occurrences, with the first few as evidence.
#[derive(Clone, Debug, Default)]
pub struct CitedOccurrences {
    pub count: usize,
    first: Vec<EvidenceCitation>,
}

impl CitedOccurrences {
    pub fn add(&mut self, evidence: impl FnOnce() -> EvidenceCitation) {
        self.count += 1;
        if self.first.len() < MAX_EXAMPLES {
            self.first.push(evidence());
        }
    }

    pub fn has_any(&self) -> bool {
        self.count > 0
    }

    pub fn evidence(&self) -> Vec<EvidenceCitation> {
        let rest = (self.count > MAX_EXAMPLES).then(|| {
            EvidenceCitation::from_note(format!("and {} more", self.count - MAX_EXAMPLES))
        });
        self.first.iter().cloned().chain(rest).collect()
    }
}

/// A value in a sentence: quoted, on one line and short.
pub fn quote(text: &str) -> String {
    format!(
        "\"{}\"",
        crate::base::text::truncate_to_width(&escape_control_chars(text), 120)
    )
}

/// Writes line ends and other control characters as escapes, so that a difference in them shows.
pub fn escape_control_chars(text: &str) -> String {
    let escaped = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    text.chars().take(400).map(escaped).collect()
}
