//! Picks scenarios out of a suite by the ids, or prefixes of ids, that a user typed.
//!
//! A scenario in the Beacon checkout normally replaces the shipped (built-in) one with the same id.
//! If it lacks any of that one's checks, the shipped one runs too, as `ID.shipped`. That is called
//! its *shipped counterpart*.

use super::entry::SHIPPED_SUFFIX;
use super::{InactiveScenario, ScenarioEntry, ScenarioSuite};
use crate::base::error::{Result, UserError};
use crate::base::file::closest_match;

impl ScenarioSuite {
    /// Returns the shipped counterpart of the checkout's scenario `id`, or `None` if it has none.
    pub fn shipped_counterpart(&self, id: &str) -> Option<&ScenarioEntry> {
        self.get(&format!("{id}{SHIPPED_SUFFIX}"))
    }

    /// Returns the scenarios that these ids or prefixes name, and their shipped counterparts, each
    /// once and in the suite's order. An empty list selects every scenario.
    pub fn select_by_ids(&self, ids: &[String]) -> Result<Vec<ScenarioEntry>> {
        if ids.is_empty() {
            return Ok(self.entries.clone());
        }

        let mut selected = Vec::new();
        for id in ids {
            let entry = self.find_by_prefix(id)?;
            selected.push(entry);
            if let Some(counterpart) = self.shipped_counterpart(&entry.scenario.id) {
                selected.push(counterpart);
            }
        }
        Ok(self
            .entries
            .iter()
            .filter(|entry| selected.contains(entry))
            .cloned()
            .collect())
    }

    /// Returns the scenario whose id is `prefix`, or else the only one whose id starts with it.
    /// Fails if no id or several ids do.
    pub fn find_by_prefix(&self, prefix: &str) -> Result<&ScenarioEntry> {
        if let Some(entry) = self.get(prefix) {
            return Ok(entry);
        }

        let candidates: Vec<&ScenarioEntry> = self
            .entries
            .iter()
            .filter(|entry| is_selected_by_prefix(&entry.scenario.id, prefix))
            .collect();
        match candidates[..] {
            [entry] => Ok(entry),
            [] => Err(self.unknown_id_error(prefix)),
            _ => {
                let ids: Vec<&str> = candidates
                    .iter()
                    .map(|entry| entry.scenario.id.as_str())
                    .collect();
                let message = format!("`{prefix}` matches several scenarios: {}", ids.join(", "));
                Err(UserError::new(message).with_fix("give more of the id"))
            }
        }
    }

    /// Returns the disabled or unsupported scenario whose id is `prefix`, or else the only one whose
    /// id starts with it. Returns `None` if the prefix also selects a scenario that can run.
    pub fn find_inactive_by_prefix(&self, prefix: &str) -> Option<&InactiveScenario> {
        if let Some(inactive) = self.get_inactive(prefix) {
            return Some(inactive);
        }
        let selects_entry = self.entries.iter().any(|entry| {
            let id = &entry.scenario.id;
            id.starts_with(prefix) && !id.ends_with(SHIPPED_SUFFIX)
        });
        let mut candidates = self
            .inactive
            .iter()
            .filter(|inactive| inactive.id.starts_with(prefix));
        let first = candidates.next()?;
        (!selects_entry && candidates.next().is_none()).then_some(first)
    }

    fn unknown_id_error(&self, unknown_id: &str) -> UserError {
        let mut ids = self.entries.iter().map(|entry| entry.scenario.id.as_str());
        // Prefer an id with a similar spelling, and fall back on one that contains the text.
        let suggestion = closest_match(unknown_id, ids.clone())
            .or_else(|| ids.find(|id| id.contains(unknown_id)));
        let fix = match suggestion {
            Some(id) => format!("did you mean `{id}`?"),
            None => "see `beacon-sandbox list`".to_owned(),
        };
        UserError::new(format!("no scenario is called `{unknown_id}`")).with_fix(fix)
    }
}

/// Whether `id` starts with `prefix`. Every prefix of `read` is also one of `read.shipped`, and
/// would be ambiguous. So a shipped counterpart counts only if the prefix reaches into its suffix,
/// as `read.s` does.
fn is_selected_by_prefix(id: &str, prefix: &str) -> bool {
    let also_selects_checkout_scenario = id
        .strip_suffix(SHIPPED_SUFFIX)
        .is_some_and(|checkout_id| checkout_id.starts_with(prefix));
    id.starts_with(prefix) && !also_selects_checkout_scenario
}
