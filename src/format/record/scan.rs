//! The output of `beacon scan --json`, which lists the matches of Beacon's threat rules in a log.

use std::collections::BTreeSet;

use serde::Deserialize;

/// One match of a threat rule. Its other fields are not needed, and are ignored.
#[derive(Deserialize)]
struct ScanRuleMatch {
    rule_id: String,
}

/// Every match that a scan found. The list is optional because Go prints an empty one as `null`.
#[derive(Deserialize)]
pub struct ScanRuleMatches(Option<Vec<ScanRuleMatch>>);

impl ScanRuleMatches {
    /// Returns the ids of the rules that matched, sorted and without duplicates.
    pub fn rule_ids(self) -> Vec<String> {
        let matches = self.0.unwrap_or_default();
        let unique_ids: BTreeSet<String> = matches
            .into_iter()
            .map(|rule_match| rule_match.rule_id)
            .collect();
        Vec::from_iter(unique_ids)
    }
}
