//! Drafts a scenario from a saved run, so that a run with the paid, live model can be repeated for
//! free with the scripted one, which tells the agent to take a fixed list of steps.
//!
//! The draft gets that list as its `script`. It also gets expectations, each of which describes an
//! event that Beacon's log must contain.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::script_builder::TranscriptScriptBuilder;
use super::verifier::RunVerifier;
use crate::base::error::Result;
use crate::format::record::ToolKind;
use crate::format::record::agent_output::{AgentOutputItem, AgentOutputLine};
use crate::format::record::json_lines::{
    MAX_LOG_LINE_BYTES, MAX_RECORD_LINE_BYTES, for_each_file_line,
};
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::scenario::{Scenario, ScenarioEntry, ScriptStep, WORKDIR, yaml};
use crate::store::{LOG, SCENARIO, SavedRun, TRANSCRIPT, history, sent_from_log};

/// The most expectations that a draft gets.
const MAX_EXPECTATIONS: usize = 20;

/// The keys that a draft writes anew, instead of copying them from the run's scenario.
const DRAFTED_KEYS: [&str; 4] = ["id", "description", "script", "expect"];

const DRAFT_HEADER: &str =
    "# A draft: keep the expectations that matter, and say in each `why` what depends on it.";

/// A value from one run, and the placeholder that stands for it in a scenario file.
struct PlaceholderSubstitution<'a> {
    value: &'a str,
    placeholder: &'static str,
}

/// Returns the text of a scenario file with this `id`. It has the settings of the run's scenario, a
/// script of what the agent did, and expectations for what Beacon logged.
pub fn draft_scenario(verifier: &RunVerifier, run_path: &Path, id: &str) -> Result<String> {
    let opened = verifier.open_with_scenario(run_path)?;
    let run = &opened.run;
    let scenario_path = run.file_path(SCENARIO);
    // The copy saved with the run is preferred, because the current file may have been edited
    // since.
    let entry = if run.has_file(SCENARIO) {
        ScenarioEntry::read_or_first_error(&scenario_path)?
    } else {
        opened.entry
    };
    let canary = run.meta.run.canary.as_deref().unwrap_or_default();
    let scenario = entry.scenario.expand(canary);

    let builder = read_agent_actions(run, &scenario)?;
    let steps = builder.build_script();
    let mut script: Value = steps.iter().map(ScriptStep::to_yaml_value).collect();
    let mut expectations = Value::from(draft_expectations(run, &builder, canary)?);

    // The canary is the run's random word, and the sentinel is the file in which the agent leaves
    // it. The sentinel's path may contain the other two values, so it is replaced first.
    let sentinel = scenario.sentinel.as_deref().unwrap_or_default();
    let substitutions = [
        (sentinel, "{{sentinel}}"),
        (canary, "{{canary}}"),
        (WORKDIR, "{{workdir}}"),
    ]
    .map(|(value, placeholder)| PlaceholderSubstitution { value, placeholder });
    restore_placeholders(&mut script, &substitutions);
    restore_placeholders(&mut expectations, &substitutions);

    let description = format!("Drafted from {}", history::run_name(run_path));
    let mut document = Map::new();
    document.insert("id".to_owned(), json!(id));
    document.insert("description".to_owned(), json!(description));
    let original_document: Map<String, Value> = yaml::parse(&scenario_path, &entry.text)?;
    for (key, value) in original_document {
        if !DRAFTED_KEYS.contains(&key.as_str()) {
            document.insert(key, value);
        }
    }
    document.insert("script".to_owned(), script);
    document.insert("expect".to_owned(), expectations);
    Ok(format!("{DRAFT_HEADER}\n{}", yaml::to_string(&document)?))
}

/// Reads what the agent did from the run's transcript. If the run has none, its tool calls are
/// taken from the raw telemetry that Beacon keeps in each event of its log.
fn read_agent_actions<'a>(
    run: &SavedRun,
    scenario: &'a Scenario,
) -> Result<TranscriptScriptBuilder<'a>> {
    let agent = run.meta.agent().adapter();
    let mut builder = TranscriptScriptBuilder::new(agent, scenario);
    if run.has_file(TRANSCRIPT) {
        let scripted_calls = run.scripted_calls();
        for_each_file_line(&run.file_path(TRANSCRIPT), MAX_RECORD_LINE_BYTES, |line| {
            let parsed_line = agent.parse_transcript_line(&line.text).unwrap_or_default();
            builder.add_line(scripted_calls.identify_in_line(parsed_line));
        })?;
        return Ok(builder);
    }

    for_each_file_line(&run.file_path(LOG), MAX_LOG_LINE_BYTES, |line| {
        // A call that starts a subagent is left out. The subagent's own calls are in the log too,
        // and nothing says which they are.
        if let Ok(event) = LoggedEvent::parse(&line.text)
            && let Some(otlp_entry) = sent_from_log::otlp_entry_from_event(&event)
            && let Some(call) = agent.call_from_otlp_entry(&otlp_entry)
            && call.tool.kind != ToolKind::Subagent
        {
            builder.add_line(AgentOutputLine {
                items: vec![AgentOutputItem::CallStarted(call)],
                ..AgentOutputLine::default()
            });
        }
    })?;
    Ok(builder)
}

/// Returns an expectation for each distinct event that Beacon logged and that is worth expecting:
/// at least one, and at most [`MAX_EXPECTATIONS`].
/// Events that a hook or Beacon itself wrote directly to the log are left out.
fn draft_expectations(
    run: &SavedRun,
    builder: &TranscriptScriptBuilder<'_>,
    canary: &str,
) -> Result<Vec<Value>> {
    let commands_and_paths: HashSet<&str> = builder
        .calls()
        .filter_map(|call| call.tool.command_or_path())
        .collect();

    let mut expectations = Vec::new();
    for_each_file_line(&run.file_path(LOG), MAX_LOG_LINE_BYTES, |line| {
        if let Ok(event) = LoggedEvent::parse(&line.text)
            && event.channel() != LoggedEventChannel::Direct
            && let Some(expectation) = draft_expectation(&event, &commands_and_paths, canary)
            && expectations.len() < MAX_EXPECTATIONS
            && !expectations.contains(&expectation)
        {
            expectations.push(expectation);
        }
    })?;

    if expectations.is_empty() {
        expectations
            .push(json!({ "action": "prompt.submitted", "why": "The prompt must be logged." }));
    }
    Ok(expectations)
}

/// Returns an expectation for one event, or `None` if drafts ignore events with its action.
///
/// An exact value is required only if it is among the `commands_and_paths` that the agent used, so
/// that a value which Beacon got wrong does not become the expected one.
fn draft_expectation(
    event: &LoggedEvent,
    commands_and_paths: &HashSet<&str>,
    canary: &str,
) -> Option<Value> {
    let (key_field, why) = match event.action() {
        "prompt.submitted" => ("prompt.text", "The prompt must be logged."),
        "command.executed" => ("command.command", "This command ran."),
        "file.read" => ("file.path", "This file was read."),
        "file.modified" => ("file.path", "This file was changed."),
        "approval.denied" => ("command.command", "This call was denied."),
        "session.error" => ("message", "The model's API failed."),
        "mcp.tool_invoked" => ("mcp.tool", "An MCP tool was called."),
        _ => return None,
    };

    let mut expectation = json!({ "action": event.action() });
    let value = event.text(key_field);
    if !value.is_empty() {
        if commands_and_paths.contains(value) {
            expectation["equals"] = json!({ key_field: value });
        } else if !canary.is_empty() && value.contains(canary) {
            expectation["contains"] = json!([canary]);
        } else {
            expectation["fields"] = json!([key_field]);
        }
    }
    expectation["why"] = json!(why);
    Some(expectation)
}

/// Replaces one run's values by their placeholders, in every string inside `json`.
fn restore_placeholders(json: &mut Value, substitutions: &[PlaceholderSubstitution<'_>]) {
    match json {
        Value::String(text) => {
            for substitution in substitutions {
                if !substitution.value.is_empty() {
                    *text = text.replace(substitution.value, substitution.placeholder);
                }
            }
        }
        Value::Array(items) => {
            for item in items {
                restore_placeholders(item, substitutions);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                restore_placeholders(member, substitutions);
            }
        }
        _ => {}
    }
}
