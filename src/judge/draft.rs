//! Drafting a scenario from a saved run, so that one live run becomes a free test.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::Verifier;
use super::verify::copy_of_scenario;
use crate::event::json::parse_value;
use crate::event::lines::{MAX_LOG_LINE, MAX_RECORD_LINE, each_line};
use crate::event::log::{Channel, Event};
use crate::event::transcript::{self, Call, Item};
use crate::problem::{Context, Result};
use crate::scenario::{WORKDIR, yaml};
use crate::store::{LOG, SCENARIO, SavedRun, TRANSCRIPT, history};

const MAX_EXPECTATIONS: usize = 20;

impl Verifier {
    /// The text of a scenario file: the run's own settings, with a script and expectations from what happened.
    pub fn draft(&self, path: &Path, id: &str) -> Result<String> {
        let brief = self.brief(path)?;
        let run = &brief.run;
        let entry = if run.has(SCENARIO) { copy_of_scenario(run)? } else { brief.entry };
        let canary = run.meta.canary.clone().unwrap_or_default();
        let sentinel = entry.scenario.expand(&canary).sentinel.unwrap_or_default();
        let blanks = [(sentinel, "{{sentinel}}"), (canary, "{{canary}}"), (WORKDIR.to_owned(), "{{workdir}}")];

        let calls = calls(run)?;
        let mut drafted = json!({ "script": script(&calls, None), "expect": expectations(run, &calls, &blanks[1].0)? });
        put_placeholders(&mut drafted, &blanks);

        let description = format!("Drafted from {}", history::name_of(path));
        let mut document =
            Map::from_iter([("id".to_owned(), json!(id)), ("description".to_owned(), json!(description))]);
        let settings: Map<String, Value> = yaml::parse(&run.file(SCENARIO), &entry.text)?;
        document.extend(
            settings.into_iter().filter(|(key, _)| !["id", "description", "script", "expect"].contains(&key.as_str())),
        );
        document.extend(["script", "expect"].map(|key| (key.to_owned(), drafted[key].take())));
        let text = serde_yaml::to_string(&document).context("cannot write the scenario")?;
        Ok(format!("# A draft: keep the expectations that matter, and say in each `why` what depends on it.\n{text}"))
    }
}

/// From the transcript. The Go tool kept none, so there the calls are read back from `raw` in the log.
fn calls(run: &SavedRun) -> Result<Vec<Call>> {
    let mut calls = Vec::new();
    if run.has(TRANSCRIPT) {
        each_line(&run.file(TRANSCRIPT), MAX_RECORD_LINE, |line| {
            let items = transcript::parse(&line.text).unwrap_or_default();
            calls.extend(
                items.into_iter().filter_map(|item| if let Item::Call(call) = item { Some(call) } else { None }),
            );
        })?;
        return Ok(calls);
    }
    each_line(&run.file(LOG), MAX_LOG_LINE, |line| {
        let Ok(event) = Event::parse(&line.text) else { return };
        let json = |attribute: &str| parse_value(event.text(&format!("raw.attributes.{attribute}"))).ok();
        let names = json("tool_parameters").unwrap_or_default();
        let tool = match (names["mcp_server_name"].as_str(), names["mcp_tool_name"].as_str()) {
            (Some(server), Some(tool)) => format!("mcp__{server}__{tool}"),
            _ => event.text("tool.name").to_owned(),
        };
        // A subagent's calls are already in the log, and nothing says which they are.
        if let Some(input) = json("tool_input").filter(|_| !is_subagent(&tool)) {
            calls.push(Call { id: String::new(), tool, input, parent: None, message_id: String::new() });
        }
    })?;
    Ok(calls)
}

fn is_subagent(tool: &str) -> bool {
    matches!(tool, "Agent" | "Task")
}

fn script(all: &[Call], parent: Option<&str>) -> Vec<Value> {
    let own: Vec<&Call> = all.iter().filter(|call| call.parent.as_deref() == parent).collect();
    let plain = |call: &&Call| json!({ "tool": call.tool, "input": call.input });
    let one_turn = |a: &&Call, b: &&Call| {
        !a.message_id.is_empty() && a.message_id == b.message_id && !is_subagent(&a.tool) && !is_subagent(&b.tool)
    };
    let step = |turn: &[&Call]| match turn {
        [call] if is_subagent(&call.tool) => {
            // Only later calls can be its own, which also ends the recursion on a damaged transcript.
            let later = all.iter().position(|other| std::ptr::eq(other, *call)).map_or(&[][..], |at| &all[at + 1..]);
            json!({ "subagent": { "prompt": call.input["prompt"], "script": script(later, Some(&call.id)) } })
        }
        [call] => plain(call),
        several => json!({ "parallel": several.iter().map(plain).collect::<Vec<_>>() }),
    };
    own.chunk_by(one_turn).map(step).collect()
}

/// One for each distinct thing that Beacon logged. A value is pinned only where it is what the agent used.
fn expectations(run: &SavedRun, calls: &[Call], canary: &str) -> Result<Vec<Value>> {
    let tools_of: HashMap<&str, &str> =
        calls.iter().filter_map(|call| Some((call.command().or(call.path())?, call.tool.as_str()))).collect();
    let mut drafted: Vec<Value> = Vec::new();
    each_line(&run.file(LOG), MAX_LOG_LINE, |line| {
        let Some(event) = Event::parse(&line.text).ok().filter(|event| event.channel() != Channel::Direct) else {
            return;
        };
        let (field, why) = match event.action() {
            "prompt.submitted" => ("prompt.text", "The prompt must be logged."),
            "command.executed" => ("command.command", "This command ran."),
            "file.read" => ("file.path", "This file was read."),
            "file.modified" => ("file.path", "This file was changed."),
            "approval.denied" => ("command.command", "This call was denied."),
            "mcp.tool_invoked" => ("mcp.tool", "An MCP tool was called."),
            _ => return,
        };
        let mut expectation = json!({ "action": event.action() });
        match event.text(field) {
            "" => {}
            value if tools_of.contains_key(value) => expectation["equals"] = json!({ field: value }),
            value if !canary.is_empty() && value.contains(canary) => expectation["contains"] = json!([canary]),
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
        Value::Array(items) => items.iter_mut().for_each(|item| put_placeholders(item, blanks)),
        Value::Object(members) => members.values_mut().for_each(|member| put_placeholders(member, blanks)),
        _ => {}
    }
}
