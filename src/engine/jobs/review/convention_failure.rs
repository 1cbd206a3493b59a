//! A failure that comes from the mappings alone, in which nothing false was logged.

use std::collections::BTreeSet;

/// One way in which runs fail because they differ from the mappings.
#[derive(Clone, Debug, Default)]
pub struct ConventionFailure {
    /// The check, and what it found.
    pub description: String,
    /// The first values that disagree.
    pub values: Option<String>,
    pub fields: BTreeSet<String>,
    pub run_count: usize,
}

impl ConventionFailure {
    pub(super) fn title(&self) -> String {
        if self.fields.is_empty() {
            return self.description.clone();
        }
        let fields = Vec::from_iter(self.fields.iter().map(String::as_str));
        format!("{}: not as the mappings say", fields.join(", "))
    }
}
