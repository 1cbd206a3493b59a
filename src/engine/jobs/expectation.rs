//! Adds an expectation to a scenario's file, based on an event that Beacon logged in a saved run.
//! An expectation is an entry under `expect`, which describes an event that the log must contain.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::{Map, Value, json};

use super::scenarios::ensure_editable_file;
use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::user_file;
use crate::format::record::json::set_at_path;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::{Scenario, ScenarioSuite, yaml};
use crate::store::SavedRun;

/// The fields of an event that say what happened, and that have the same value in every run.
const STABLE_FIELDS: [&str; 9] = [
    "command.command",
    "file.path",
    "file.operation",
    "prompt.text",
    "mcp.server",
    "mcp.tool",
    "tool.name",
    "approval.decision",
    "error.type",
];

/// What a scenario file has in place of the canary, a random word that differs in each run.
const CANARY_PLACEHOLDER: &str = "{{canary}}";

/// Matches from the `expect:` key to the start of its list, skipping comments. For a list such as
/// `expect: [...]`, the group `bracket` is the `[`. For a list of `- ` items, the group `indent` is
/// the spaces before the first dash.
const EXPECT_LIST_START: &str = r"(?m)^expect:\s*(?:#.*\s*)*?(?:(?<bracket>\[)|^(?<indent> *)- )";

/// Adds an expectation for the event in `log_line` to the scenario of `run`, and returns the path
/// of the scenario's file. `why` is the user's explanation of why the event matters.
///
/// A shipped scenario (one built into this program) is first copied to a file that the user can
/// edit.
pub fn add_from_logged_event(
    suite: &ScenarioSuite,
    run: &SavedRun,
    log_line: &str,
    why: &str,
    directories: &AppDirectories,
) -> Result<PathBuf> {
    let event = LoggedEvent::parse(log_line)
        .map_err(|error| UserError::new(format!("this line is not a valid event: {error}")))?;
    let expectation = expectation_for_event(&event, run, why);

    let path = ensure_editable_file(suite, run.scenario_id(), directories)?;
    user_file::edit(&path, |text| insert_expectation(&path, text, &expectation))?;
    Ok(path)
}

/// Returns an expectation of an event with the same action and the same stable fields.
fn expectation_for_event(event: &LoggedEvent, run: &SavedRun, why: &str) -> Value {
    // For a run without a canary, the placeholder is replaced by itself, which changes nothing.
    let canary = run.meta.run.canary.as_deref().unwrap_or(CANARY_PLACEHOLDER);
    let mut expected_values = Map::new();
    for field in STABLE_FIELDS {
        if event.is_populated(field) {
            let value = event.text(field).replace(canary, CANARY_PLACEHOLDER);
            expected_values.insert(field.to_owned(), json!(value));
        }
    }

    // Another agent has other tools, and Beacon logs other events when it collects in another way
    // (`via`). So the expectation applies only to this run's agent and collection mode.
    let mut expectation = json!({
        "action": event.action(),
        "equals": expected_values,
        "via": run.meta.collection_mode(),
        "why": why,
    });
    let agent = run.meta.agent_release().real_agent();
    let agent_name = agent.map(|agent| agent.as_str());
    // If no real agent ran, the value is null, for which `set_at_path` leaves the key out.
    set_at_path(&mut expectation, "agents", json!(agent_name));
    expectation
}

/// Returns the `text` of a scenario file with `expectation` as the first item under `expect`. The
/// rest, including comments, is unchanged.
///
/// Fails if the list cannot be found, or if the result would not be a valid scenario.
fn insert_expectation(path: &Path, text: &str, expectation: &Value) -> Result<String> {
    let cannot_insert_error = || {
        UserError::new(format!("cannot add to `expect` in {}", path.display()))
            .with_fix(format!("add it by hand: {expectation}"))
    };
    let pattern =
        Regex::new(EXPECT_LIST_START).context("an internal regular expression is invalid")?;
    let list_start = pattern.captures(text).ok_or_else(cannot_insert_error)?;

    let mut new_text = text.to_owned();
    if let Some(bracket) = list_start.name("bracket") {
        new_text.insert_str(bracket.end(), &format!("{expectation}, "));
    } else if let Some(indent) = list_start.name("indent") {
        let mut item = String::new();
        for line in yaml::to_string(&vec![expectation])?.lines() {
            item += &format!("{}{line}\n", indent.as_str());
        }
        new_text.insert_str(indent.start(), &item);
    } else {
        return Err(cannot_insert_error());
    }

    match Scenario::parse(path, &new_text) {
        Ok(_) => Ok(new_text),
        Err(_) => Err(cannot_insert_error()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expectation_is_inserted_first_in_block_and_flow_lists_and_comments_are_kept() {
        let path = Path::new("a.yaml");
        let expectation = json!({
            "action": "file.read",
            "equals": { "file.path": "a: \"b\"\n" },
            "why": "New.",
        });
        for list in [
            "\n  # Kept.\n  - { action: x, why: Old. }\n",
            "\n- action: x\n  why: Old.\n",
            " [{ action: x, why: Old. }]",
        ] {
            let old_text = format!("id: a\nprompt: b\nexpect:{list}");
            let new_text = insert_expectation(path, &old_text, &expectation).unwrap();

            let scenario = Scenario::parse(path, &new_text).unwrap();
            let reasons: Vec<&str> = scenario.expect.iter().map(|item| &*item.why).collect();
            assert_eq!(reasons, ["New.", "Old."]);
            assert_eq!(new_text.contains("# Kept."), list.contains("# Kept."));
        }
    }
}
