//! Drafting a scenario from a saved run, so that one live run becomes a free test.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::verify::Verifier;
use crate::problem::{Context, Result};
use crate::record::lines::{MAX_LOG_LINE, MAX_RECORD_LINE, each_line};
use crate::record::logged::{Channel, Event};
use crate::record::output::{CallStart, Item};
use crate::record::{ToolKind, ToolUse};
use crate::scenario::{Entry, WORKDIR, yaml};
use crate::store::{LOG, SCENARIO, SavedRun, TRANSCRIPT, echo, history};

const MAX_EXPECTATIONS: usize = 20;

/// A call, with the id of the call that started the subagent which made it.
struct Call {
    id: String,
    turn: String,
    tool: ToolUse,
    input: Value,
    parent: Option<String>,
}

impl Call {
    fn of(CallStart { id, turn, tool, input }: CallStart, parent: Option<String>) -> Self {
        Self { id, turn, tool, input, parent }
    }

    fn is_subagent(&self) -> bool {
        self.tool.kind == ToolKind::Subagent
    }
}

/// The text of a scenario file: the run's own settings, with a script and expectations from what happened.
pub fn draft(verifier: &Verifier, path: &Path, id: &str) -> Result<String> {
    let brief = verifier.brief(path)?;
    let run = &brief.run;
    let entry = if run.has(SCENARIO) { Entry::read_one(&run.file(SCENARIO))? } else { brief.entry };
    let canary = run.meta.run.canary.clone().unwrap_or_default();
    let sentinel = entry.scenario.expand(&canary).sentinel.unwrap_or_default();
    let blanks = [(sentinel, "{{sentinel}}"), (canary, "{{canary}}"), (WORKDIR.to_owned(), "{{workdir}}")];

    let calls = calls(run)?;
    let mut drafted = json!({ "script": script(&calls, None), "expect": expectations(run, &calls, &blanks[1].0)? });
    put_placeholders(&mut drafted, &blanks);

    let description = format!("Drafted from {}", history::name_of(path));
    let mut document = Map::from_iter([("id".to_owned(), json!(id)), ("description".to_owned(), json!(description))]);
    let settings: Map<String, Value> = yaml::parse(&run.file(SCENARIO), &entry.text)?;
    document.extend(
        settings.into_iter().filter(|(key, _)| !["id", "description", "script", "expect"].contains(&key.as_str())),
    );
    document.extend(["script", "expect"].map(|key| (key.to_owned(), drafted[key].take())));
    let text = serde_yaml::to_string(&document).context("cannot write the scenario")?;
    Ok(format!("# A draft: keep the expectations that matter, and say in each `why` what depends on it.\n{text}"))
}

/// From the transcript. The Go tool kept none, so there the calls are read back from `raw` in the log.
fn calls(run: &SavedRun) -> Result<Vec<Call>> {
    let (agent, mut calls) = (run.meta.agent().get(), Vec::new());
    if run.has(TRANSCRIPT) {
        each_line(&run.file(TRANSCRIPT), MAX_RECORD_LINE, |line| {
            let said = agent.read_line(&line.text).unwrap_or_default();
            let starts =
                said.items.into_iter().filter_map(|item| if let Item::Call(start) = item { Some(start) } else { None });
            calls.extend(starts.map(|start| Call::of(start, said.subagent.clone())));
        })?;
        return Ok(calls);
    }
    each_line(&run.file(LOG), MAX_LOG_LINE, |line| {
        let start = Event::parse(&line.text).ok().and_then(|event| agent.call_in(&echo::entry_of(&event)?));
        // A subagent's calls are already in the log, and nothing says which they are.
        calls.extend(start.map(|start| Call::of(start, None)).filter(|call| !call.is_subagent()));
    })?;
    Ok(calls)
}

fn script(all: &[Call], parent: Option<&str>) -> Vec<Value> {
    let own: Vec<&Call> = all.iter().filter(|call| call.parent.as_deref() == parent).collect();
    let plain = |call: &&Call| json!({ "tool": call.tool.name, "input": call.input });
    let one_turn =
        |a: &&Call, b: &&Call| !a.turn.is_empty() && a.turn == b.turn && !a.is_subagent() && !b.is_subagent();
    let step = |turn: &[&Call]| match turn {
        [call] if call.is_subagent() => {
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
    let used: HashSet<&str> =
        calls.iter().filter_map(|call| call.tool.command.as_deref().or(call.tool.path.as_deref())).collect();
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
            value if used.contains(value) => expectation["equals"] = json!({ field: value }),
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
