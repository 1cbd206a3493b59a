//! Reduces a run's verdict to the causes of its failure, so that different sessions which fail for
//! the same reason can be grouped.

use std::fmt;

use serde::Serialize;

use crate::format::record::EvidenceHop;
use crate::store::verdict::{Finding, FindingSeverity, Verdict, VerdictOutcome};

/// One way in which a run failed, without the values that are particular to that run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FailureCause {
    /// The name of the check that failed. For a run that could not be judged, its outcome instead.
    pub check: String,
    /// The step at which the evidence disagreed, such as from what the agent sent to what Beacon
    /// logged. `None` if the failure is not about such a step.
    pub hop: Option<EvidenceHop>,
    /// The log field that was wrong, if the failure is about one.
    pub field: Option<String>,
}

impl FailureCause {
    /// Returns the causes in a verdict, which are none if the run passed. A finding that a known
    /// gap (a fault that we already know of) excuses is not a cause.
    pub fn all_from_verdict(verdict: &Verdict) -> Vec<Self> {
        match verdict.outcome {
            VerdictOutcome::Pass => Vec::new(),
            VerdictOutcome::Fail => verdict
                .findings_with_severity(FindingSeverity::Fail)
                .flat_map(Self::all_from_finding)
                .collect(),
            outcome => vec![Self {
                check: outcome.to_string(),
                hop: None,
                field: None,
            }],
        }
    }

    /// Returns a cause for each field that the finding names, or a single one if it names none.
    fn all_from_finding(finding: &Finding) -> Vec<Self> {
        let with_field = |field| Self {
            check: finding.check.clone(),
            hop: finding.hop,
            field,
        };
        if finding.fields.is_empty() {
            return vec![with_field(None)];
        }
        finding
            .fields
            .iter()
            .map(|field| with_field(Some(field.clone())))
            .collect()
    }
}

impl fmt::Display for FailureCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.check)?;
        if let Some(field) = &self.field {
            write!(f, " in {field}")?;
        }
        if let Some(hop) = self.hop {
            write!(f, " ({hop})")?;
        }
        Ok(())
    }
}
