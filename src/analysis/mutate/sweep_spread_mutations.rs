//! Lists the mutations of `--mutate sweep` that involve several fields or events at once.
//!
//! A known gap (a confirmed fault that does not fail a run) may excuse each part of such damage
//! while the whole is a new fault. For example, a command may be missing from one field as long as
//! another field has it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::sweep_mutations::{LogEventReplacement, SweepMutation, SweepOperation, leaf_fields};
use crate::format::record::json::set_at_path;

/// The fewest bytes of a text that two fields are unlikely to share by chance.
const MIN_ERASED_BYTES: usize = 8;

/// The action that says least about what the agent did.
const VAGUE_ACTION: &str = "tool.invoked";

/// Returns the mutations that erase a value from an event, and those that copy a secret to one.
/// `secrets` are the values that the scenario says must not be logged.
pub fn spread_mutations(events: &[Value], secrets: &[String]) -> Vec<SweepMutation> {
    let mut mutations = Vec::new();
    for (event_index, event) in events.iter().enumerate() {
        mutations.extend(erased_value_mutations(event_index, event));
    }
    mutations.extend(secret_copy_mutations(events, secrets));
    mutations
}

/// Returns a mutation for each text that several fields of the event hold outside `raw`, such as a
/// command. It removes all of those fields.
fn erased_value_mutations(event_index: usize, event: &Value) -> Vec<SweepMutation> {
    let mut fields = leaf_fields(event, &[]);
    fields.retain(|(path, _)| !path.starts_with("raw."));

    let mut erased_texts = BTreeSet::new();
    let mut mutations = Vec::new();
    for (path, value) in &fields {
        let text = value.as_str().unwrap_or_default();
        if text.len() < MIN_ERASED_BYTES || !erased_texts.insert(text) {
            continue;
        }
        let holders: Vec<_> = fields
            .iter()
            .filter(|(_, other)| holds_text(other, text))
            .collect();
        if holders.len() < 2 {
            continue;
        }

        let mut damaged_event = event.clone();
        for (holder_path, _) in holders {
            set_at_path(&mut damaged_event, holder_path, Value::Null);
        }
        mutations.push(SweepMutation::replacing_event(
            SweepOperation::EraseValue,
            path,
            event_index,
            vec![damaged_event],
        ));
    }
    mutations
}

/// For each secret that the log already holds, returns the mutations that copy the first field with
/// it into each event that is free of it.
fn secret_copy_mutations(events: &[Value], secrets: &[String]) -> Vec<SweepMutation> {
    let mut mutations = Vec::new();
    for secret in secrets {
        let mut all_fields = events.iter().flat_map(|event| leaf_fields(event, &[]));
        let Some((path, leaked_value)) = all_fields.find(|(_, value)| holds_text(value, secret))
        else {
            continue;
        };
        for (event_index, event) in events.iter().enumerate() {
            if holds_text(event, secret) {
                continue;
            }
            let mut damaged_event = event.clone();
            set_at_path(&mut damaged_event, &path, leaked_value.clone());
            mutations.push(SweepMutation::replacing_event(
                SweepOperation::CopySecret,
                &path,
                event_index,
                vec![damaged_event],
            ));
        }
    }
    mutations
}

/// Returns the mutations that drop all events of one action, make them all vague, or remove all
/// usage from the log.
pub fn whole_log_mutations(events: &[Value]) -> Vec<SweepMutation> {
    let mut mutations = Vec::new();
    let actions: BTreeSet<&str> = events.iter().filter_map(action_of).collect();
    for action in actions {
        let has_action = |event: &Value| action_of(event) == Some(action);
        mutations.extend(replace_each(
            SweepOperation::DropAction,
            action,
            events,
            |event| has_action(event).then(Vec::new),
        ));
        if action != VAGUE_ACTION {
            mutations.extend(replace_each(
                SweepOperation::BlurAction,
                action,
                events,
                |event| has_action(event).then(|| vec![with_vague_action(event)]),
            ));
        }
    }

    mutations.extend(replace_each(
        SweepOperation::RemoveUsage,
        "gen_ai.usage",
        events,
        |event| {
            let mut damaged_event = event.clone();
            set_at_path(&mut damaged_event, "gen_ai.usage", Value::Null);
            (damaged_event != *event).then(|| vec![damaged_event])
        },
    ));
    mutations
}

/// Returns one mutation that replaces each event for which `new_events_for` returns something, or
/// `None` if there is no such event.
fn replace_each(
    operation: SweepOperation,
    subject: &str,
    events: &[Value],
    new_events_for: impl Fn(&Value) -> Option<Vec<Value>>,
) -> Option<SweepMutation> {
    let mut replacements = Vec::new();
    for (event_index, event) in events.iter().enumerate() {
        if let Some(new_events) = new_events_for(event) {
            replacements.push(LogEventReplacement {
                event_index,
                new_events,
            });
        }
    }
    if replacements.is_empty() {
        return None;
    }
    Some(SweepMutation {
        operation,
        subject: subject.to_owned(),
        replacements,
    })
}

fn with_vague_action(event: &Value) -> Value {
    let mut damaged_event = event.clone();
    set_at_path(&mut damaged_event, "event.action", json!(VAGUE_ACTION));
    set_at_path(&mut damaged_event, "event.category", json!("tool"));
    damaged_event
}

fn action_of(event: &Value) -> Option<&str> {
    event["event"]["action"].as_str()
}

/// Whether any string in the value, at any depth, contains the text.
fn holds_text(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => string.contains(text),
        Value::Array(items) => items.iter().any(|item| holds_text(item, text)),
        Value::Object(members) => members.values().any(|member| holds_text(member, text)),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}
