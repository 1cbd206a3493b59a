//! Collecting what the checks find.

use crate::store::verdict::{Citation, Finding, Passed, Severity};

/// How many examples a finding shows before it only counts.
pub const EXAMPLES: usize = 5;

/// What the checks have said so far.
#[derive(Debug, Default)]
pub struct Findings {
    pub found: Vec<Finding>,
    pub passed: Vec<Passed>,
}

impl Findings {
    pub fn add(
        &mut self,
        severity: Severity,
        check: impl Into<String>,
        summary: impl Into<String>,
    ) -> &mut Finding {
        self.found.push_mut(Finding::new(severity, check, summary))
    }

    pub fn fail(&mut self, check: impl Into<String>, summary: impl Into<String>) -> &mut Finding {
        self.add(Severity::Fail, check, summary)
    }

    pub fn warn(&mut self, check: impl Into<String>, summary: impl Into<String>) -> &mut Finding {
        self.add(Severity::Warn, check, summary)
    }

    pub fn info(&mut self, check: impl Into<String>, summary: impl Into<String>) -> &mut Finding {
        self.add(Severity::Info, check, summary)
    }

    pub fn pass(&mut self, check: impl Into<String>, summary: impl Into<String>) {
        self.passed.push(Passed {
            check: check.into(),
            summary: summary.into(),
        });
    }
}

/// A count of occurrences, with the first few as evidence.
#[derive(Clone, Debug, Default)]
pub struct Sightings {
    pub count: usize,
    first: Vec<Citation>,
}

impl Sightings {
    pub fn add(&mut self, evidence: impl FnOnce() -> Citation) {
        self.count += 1;
        if self.first.len() < EXAMPLES {
            self.first.push(evidence());
        }
    }

    pub fn any(&self) -> bool {
        self.count > 0
    }

    pub fn evidence(&self) -> Vec<Citation> {
        let rest = (self.count > EXAMPLES)
            .then(|| Citation::note(format!("and {} more", self.count - EXAMPLES)));
        self.first.iter().cloned().chain(rest).collect()
    }
}

/// A value in a sentence: quoted, on one line and short.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", crate::base::text::clip(&visible(text), 120))
}

/// Writes line ends and other control characters as escapes, so that a difference in them shows.
pub fn visible(text: &str) -> String {
    let escaped = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    text.chars().take(400).map(escaped).collect()
}
