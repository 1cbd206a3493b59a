//! What the failures of different sessions have in common.

use serde::Serialize;

use crate::format::record::Hop;
use crate::store::verdict::{Finding, Outcome, Severity, Verdict};

/// One check that failed, at one hop and in one field. Known gaps are none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Cause {
    /// Or the outcome of a session that could not be judged.
    pub check: String,
    pub hop: Option<Hop>,
    pub field: Option<String>,
}

impl Cause {
    pub fn all_in(verdict: &Verdict) -> Vec<Self> {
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
            Outcome::Pass => Vec::new(),
            Outcome::Fail => verdict.with(Severity::Fail).flat_map(of_finding).collect(),
            other => vec![Self {
                check: other.to_string(),
                hop: None,
                field: None,
            }],
        }
    }
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.check)?;
        self.field
            .iter()
            .try_for_each(|field| write!(f, " in {field}"))?;
        self.hop.iter().try_for_each(|hop| write!(f, " ({hop})"))
    }
}
