//! What `beacon scan --json` prints.

use std::collections::BTreeSet;

use serde::Deserialize;

/// One finding of `beacon scan`.
#[derive(Deserialize)]
struct ScanRuleMatch {
    rule_id: String,
}

/// Go prints an empty list as `null`.
#[derive(Deserialize)]
pub struct ScanRuleMatches(Option<Vec<ScanRuleMatch>>);

impl ScanRuleMatches {
    /// Sorted, and each once.
    pub fn rule_ids(self) -> Vec<String> {
        self.0
            .into_iter()
            .flatten()
            .map(|hit| hit.rule_id)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }
}
