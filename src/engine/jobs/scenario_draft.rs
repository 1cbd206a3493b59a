//! Drafting a scenario from a saved run, so that one live run becomes a free test.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::script_builder::TranscriptScriptBuilder;
use super::verify::RunVerifier;
use crate::base::error::Result;
use crate::format::record::ToolKind;
use crate::format::record::agent_output::{AgentOutputItem, AgentOutputLine};
use crate::format::record::json_lines::{
    MAX_LOG_LINE_BYTES, MAX_RECORD_LINE_BYTES, for_each_file_line,
};
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::scenario::{Scenario, ScenarioEntry, ScriptStep, WORKDIR, yaml};
use crate::store::{LOG, SCENARIO, SavedRun, TRANSCRIPT, history, sent_from_log};

const MAX_EXPECTATIONS: usize = 20;

/// The text of a scenario file: the run's own settings, with a script and expectations from what happened.
pub fn draft_scenario(verifier: &RunVerifier, path: &Path, id: &str) -> Result<String> {
    let brief = verifier.open_with_scenario(path)?;
    let run = &brief.run;
    let entry = if run.has_file(SCENARIO) {
        ScenarioEntry::read_or_first_error(&run.file_path(SCENARIO))?
    } else {
        brief.entry
    };
    let canary = run.meta.run.canary.clone().unwrap_or_default();
    let scenario = entry.scenario.expand(&canary);
    let sentinel = scenario.sentinel.clone().unwrap_or_default();
    let blanks = [
        (sentinel, "{{sentinel}}"),
        (canary, "{{canary}}"),
        (WORKDIR.to_owned(), "{{workdir}}"),
    ];

    let retelling = retell(run, &scenario)?;
    let script: Value = retelling
        .build_script()
        .iter()
        .map(ScriptStep::to_yaml_value)
        .collect();
    let mut drafted =
        json!({ "script": script, "expect": expectations(run, &retelling, &blanks[1].0)? });
    put_placeholders(&mut drafted, &blanks);

    let description = format!("Drafted from {}", history::run_name(path));
    let mut document = Map::from_iter([
        ("id".to_owned(), json!(id)),
        ("description".to_owned(), json!(description)),
    ]);
    let settings: Map<String, Value> = yaml::parse(&run.file_path(SCENARIO), &entry.text)?;
    document.extend(
        settings
            .into_iter()
            .filter(|(key, _)| !["id", "description", "script", "expect"].contains(&key.as_str())),
    );
    document.extend(["script", "expect"].map(|key| (key.to_owned(), drafted[key].take())));
    let text = yaml::to_string(&document)?;
    Ok(format!(
        "# A draft: keep the expectations that matter, and say in each `why` what depends on it.\n{text}"
    ))
}

/// Collects what the agent did from the transcript, or without one from `raw` in the log.
fn retell<'a>(run: &SavedRun, scenario: &'a Scenario) -> Result<TranscriptScriptBuilder<'a>> {
    let agent = run.meta.agent().adapter();
    let mut retelling = TranscriptScriptBuilder::new(agent, scenario);
    if run.has_file(TRANSCRIPT) {
        for_each_file_line(&run.file_path(TRANSCRIPT), MAX_RECORD_LINE_BYTES, |line| {
            retelling.add_line(agent.parse_transcript_line(&line.text).unwrap_or_default());
        })?;
        return Ok(retelling);
    }
    for_each_file_line(&run.file_path(LOG), MAX_LOG_LINE_BYTES, |line| {
        let start = LoggedEvent::parse(&line.text).ok().and_then(|event| {
            agent.call_from_otlp_entry(&sent_from_log::otlp_entry_from_event(&event)?)
        });
        // A subagent's calls are already in the log, and nothing says which they are.
        let own = start.filter(|start| start.tool.kind != ToolKind::Subagent);
        retelling.add_line(AgentOutputLine {
            items: own.map(AgentOutputItem::CallStarted).into_iter().collect(),
            ..AgentOutputLine::default()
        });
    })?;
    Ok(retelling)
}

/// One for each distinct thing that Beacon logged. A value is pinned only where it is what the agent used.
fn expectations(
    run: &SavedRun,
    retelling: &TranscriptScriptBuilder<'_>,
    canary: &str,
) -> Result<Vec<Value>> {
    let used: HashSet<&str> = retelling
        .calls()
        .filter_map(|call| call.tool.command_or_path())
        .collect();
    let mut drafted: Vec<Value> = Vec::new();
    for_each_file_line(&run.file_path(LOG), MAX_LOG_LINE_BYTES, |line| {
        let Some(event) = LoggedEvent::parse(&line.text)
            .ok()
            .filter(|event| event.channel() != LoggedEventChannel::Direct)
        else {
            return;
        };
        let (field, why) = match event.action() {
            "prompt.submitted" => ("prompt.text", "The prompt must be logged."),
            "command.executed" => ("command.command", "This command ran."),
            "file.read" => ("file.path", "This file was read."),
            "file.modified" => ("file.path", "This file was changed."),
            "approval.denied" => ("command.command", "This call was denied."),
            "session.error" => ("message", "The model's API failed."),
            "mcp.tool_invoked" => ("mcp.tool", "An MCP tool was called."),
            _ => return,
        };
        let mut expectation = json!({ "action": event.action() });
        match event.text(field) {
            "" => {}
            value if used.contains(value) => expectation["equals"] = json!({ field: value }),
            value if !canary.is_empty() && value.contains(canary) => {
                expectation["contains"] = json!([canary])
            }
            _ => expectation["fields"] = json!([field]),
        }
        expectation["why"] = json!(why);
        if drafted.len() < MAX_EXPECTATIONS && !drafted.contains(&expectation) {
            drafted.push(expectation);
        }
    })?;
    if drafted.is_empty() {
        drafted.push(json!({ "action": "prompt.submitted", "why": "The prompt must be logged." }));
    }
    Ok(drafted)
}

fn put_placeholders(value: &mut Value, blanks: &[(String, &str)]) {
    match value {
        Value::String(text) => {
            for (filled, placeholder) in blanks.iter().filter(|(filled, _)| !filled.is_empty()) {
                *text = text.replace(filled, placeholder);
            }
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| put_placeholders(item, blanks)),
        Value::Object(members) => members
            .values_mut()
            .for_each(|member| put_placeholders(member, blanks)),
        _ => {}
    }
}
