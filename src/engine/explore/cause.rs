//! What the failures of different sessions have in common.

use serde::Serialize;

use crate::format::record::EvidenceHop;
use crate::store::verdict::{Finding, FindingSeverity, Verdict, VerdictOutcome};

/// One check that failed, at one hop and in one field. Known gaps are none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FailureCause {
    /// Or the outcome of a session that could not be judged.
    pub check: String,
    pub hop: Option<EvidenceHop>,
    pub field: Option<String>,
}

impl FailureCause {
    pub fn all_from_verdict(verdict: &Verdict) -> Vec<Self> {
        let of_finding = |finding: &Finding| {
            let fields = finding
                .fields
                .iter()
                .cloned()
                .map(Some)
                .chain(finding.fields.is_empty().then_some(None));
            fields
                .map(|field| Self {
                    check: finding.check.clone(),
                    hop: finding.hop,
                    field,
                })
                .collect::<Vec<_>>()
        };
        match verdict.outcome {
            VerdictOutcome::Pass => Vec::new(),
            VerdictOutcome::Fail => verdict
                .findings_with_severity(FindingSeverity::Fail)
                .flat_map(of_finding)
                .collect(),
            other => vec![Self {
                check: other.to_string(),
                hop: None,
                field: None,
            }],
        }
    }
}

impl std::fmt::Display for FailureCause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.check)?;
        self.field
            .iter()
            .try_for_each(|field| write!(f, " in {field}"))?;
        self.hop.iter().try_for_each(|hop| write!(f, " ({hop})"))
    }
}
