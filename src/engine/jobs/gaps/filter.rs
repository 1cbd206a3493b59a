//! Narrows the list of known gaps, by flags or by the words that a user types.

use super::list::GapListEntry;
use crate::agent::AgentName;
use crate::format::scenario::gap_triage::{GapOwner, GapSeverity, parse_triage_value};

/// What a gap must be like to be listed. An empty list allows anything.
#[derive(Clone, Debug, Default)]
pub struct GapFilter {
    pub severities: Vec<GapSeverity>,
    pub owners: Vec<GapOwner>,
    /// The gap must be able to occur with one of these agents.
    pub agents: Vec<AgentName>,
    /// Each of these must be in the gap's id, fault, reason, status or disabled threat rules.
    pub words: Vec<String>,
}

impl GapFilter {
    /// Reads typed text such as `high codex mcp`. A word that names a severity, an owner or an agent
    /// stands for that, so `low` does not match every reason that has the word "follows".
    pub fn from_text(text: &str) -> Self {
        let mut filter = Self::default();
        for word in text.split_whitespace() {
            if let Ok(severity) = parse_triage_value(word) {
                filter.severities.push(severity);
            } else if let Ok(owner) = parse_triage_value(word) {
                filter.owners.push(owner);
            } else if let Ok(agent) = AgentName::parse_known(&word.to_lowercase()) {
                filter.agents.push(agent);
            } else {
                filter.words.push(word.to_owned());
            }
        }
        filter
    }

    pub fn matches(&self, gap: &GapListEntry) -> bool {
        let has_agent = self.agents.is_empty()
            || gap.agents.is_empty()
            || self.agents.iter().any(|agent| gap.agents.contains(agent));
        if !has_agent
            || !is_allowed(&self.severities, gap.severity())
            || !is_allowed(&self.owners, gap.owner())
        {
            return false;
        }

        let reason = gap.reason.as_deref().unwrap_or_default();
        let mut text = format!("{} {} {} {reason}", gap.id, gap.fault(), gap.state);
        for rule in &gap.disables {
            text += &format!(" {rule}");
        }
        let text = text.to_lowercase();
        self.words
            .iter()
            .all(|word| text.contains(&word.to_lowercase()))
    }
}

fn is_allowed<T: PartialEq>(allowed: &[T], value: Option<T>) -> bool {
    allowed.is_empty() || value.is_some_and(|value| allowed.contains(&value))
}
