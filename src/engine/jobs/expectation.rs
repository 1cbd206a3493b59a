//! Turning a logged event into an expectation of its scenario.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::{Map, Value, json};

use super::scenarios::ensure_editable_file;
use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::user_file;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::{Scenario, ScenarioSuite};
use crate::store::SavedRun;

/// The fields that say what happened, and are the same in the next run.
const STEADY: [&str; 9] = [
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

/// Adds an expectation for this line of a run's log to the run's scenario, and gives the scenario's file.
pub fn add_from_logged_event(
    suite: &ScenarioSuite,
    run: &SavedRun,
    line: &str,
    why: &str,
    places: &AppDirectories,
) -> Result<PathBuf> {
    let event = LoggedEvent::parse(line)
        .map_err(|complaint| UserError::new(format!("this line is no event: {complaint}")))?;
    let canary = run.meta.run.canary.as_deref().unwrap_or("{{canary}}");
    let steady = STEADY.into_iter().filter(|path| event.is_populated(path));
    let equals: Map<String, Value> = steady
        .map(|path| {
            (
                path.to_owned(),
                json!(event.text(path).replace(canary, "{{canary}}")),
            )
        })
        .collect();
    // Another agent has other tools, and another path other events.
    let (agents, via) = (
        run.meta
            .agent_release()
            .real_agent()
            .map(|agent| agent.as_str()),
        run.meta.collection_mode(),
    );
    let mut expectation =
        json!({ "action": event.action(), "equals": equals, "via": via, "why": why });
    crate::format::record::json::set_at_path(&mut expectation, "agents", json!(agents));

    let path = ensure_editable_file(suite, run.scenario_id(), places)?;
    user_file::edit(&path, |text| with_expectation(&path, text, &expectation))?;
    Ok(path)
}

/// Puts it first under `expect`, and leaves the rest of the text, comments included, as it is.
fn with_expectation(path: &Path, text: &str, expectation: &Value) -> Result<String> {
    let by_hand = || {
        UserError::new(format!("cannot add to `expect` in {}", path.display()))
            .with_fix(format!("add it by hand: {expectation}"))
    };
    let list =
        Regex::new(r"(?m)^expect:\s*(?:#.*\s*)*?(?:(\[)|^( *)- )").context("a pattern is wrong")?;
    let start = list.captures(text).ok_or_else(by_hand)?;
    let (at, item) = match (start.get(1), start.get(2)) {
        (Some(bracket), _) => (bracket.end(), format!("{expectation}, ")),
        (_, Some(indent)) => {
            let written = crate::format::scenario::yaml::to_string(&vec![expectation])?;
            (
                indent.start(),
                written
                    .lines()
                    .map(|line| format!("{}{line}\n", indent.as_str()))
                    .collect(),
            )
        }
        _ => return Err(by_hand()),
    };
    let changed = format!("{}{item}{}", &text[..at], &text[at..]);
    Scenario::parse(path, &changed)
        .map(|_| changed)
        .map_err(|_| by_hand())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_joins_a_list_of_either_style() {
        let new = json!({ "action": "file.read", "equals": { "file.path": "a: \"b\"\n" }, "why": "New." });
        for list in [
            "\n  # Kept.\n  - { action: x, why: Old. }\n",
            "\n- action: x\n  why: Old.\n",
            " [{ action: x, why: Old. }]",
        ] {
            let text = with_expectation(
                Path::new("a.yaml"),
                &format!("id: a\nprompt: b\nexpect:{list}"),
                &new,
            )
            .unwrap();
            let scenario = Scenario::parse(Path::new("a.yaml"), &text).unwrap();
            assert_eq!(
                scenario
                    .expect
                    .iter()
                    .map(|one| one.why.as_str())
                    .collect::<Vec<_>>(),
                ["New.", "Old."]
            );
            assert_eq!(text.contains("# Kept."), list.contains("# Kept."));
        }
    }
}
