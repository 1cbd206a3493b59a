//! Lists the mutations of `--mutate sweep`: every small way of damaging one field, one event or one
//! evidence file of a run. The sweep applies each to a copy of the run, to see whether the judge
//! (the code that checks a saved run) notices.
//!
//! The random choices come from one seeded generator, so a run always gets the same mutations in
//! the same order. Changing the order of the steps here changes what `sweep:N` samples.

use fastrand::Rng;
use jiff::SignedDuration;
use serde::Serialize;
use serde_json::{Value, json};

use crate::format::record::json::set_at_path;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::schema::{action_family, parse_log_timestamp};
use crate::format::scenario::mapping::{MappedField, MappingSet};
use crate::store::{
    AGENT_SESSIONS, COMMANDS, FORWARDED, HOOKS, LOG, OTLP, SCAN, SavedRun, TRANSCRIPT,
    WRITTEN_FILES,
};

const RANDOM_SEED: u64 = 13;

/// The values that Beacon's schema allows in an event's `severity`.
const EVENT_SEVERITIES: [&str; 5] = ["info", "low", "medium", "high", "critical"];

/// The files of a run that the sweep removes and empties.
const SWEPT_FILES: [&str; 9] = [
    LOG,
    TRANSCRIPT,
    AGENT_SESSIONS,
    OTLP,
    HOOKS,
    SCAN,
    COMMANDS,
    WRITTEN_FILES,
    FORWARDED,
];

/// A kind of damage that the sweep does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SweepOperation {
    /// Gives a field of an event another value.
    AlterField,
    /// Removes a field from an event.
    DeleteField,
    /// Gives an event a field that it lacks, with a false value.
    AddField,
    /// Removes an event from the log.
    DropEvent,
    /// Logs an event twice.
    RepeatEvent,
    /// Follows an event with a copy that has another action and no `raw` field.
    InventEvent,
    /// Removes every field of an event, outside `raw`, that holds a certain text.
    EraseValue,
    /// Copies a field that holds a planted secret into an event that has none.
    CopySecret,
    /// Removes every event that has a certain action.
    DropAction,
    /// Gives every event that has a certain action a vague one.
    BlurAction,
    /// Removes the tokens and cost from every event.
    RemoveUsage,
    /// Deletes an evidence file.
    RemoveFile,
    /// Replaces an evidence file with an empty one.
    EmptyFile,
}

/// One piece of damage, which the sweep applies to a run on its own.
pub struct SweepMutation {
    pub operation: SweepOperation,
    /// What is damaged: a field's dotted path, an event's action, or a file's name.
    pub subject: String,
    /// The changes to the log, in its order. There are none if the operation is on a whole file.
    pub replacements: Vec<LogEventReplacement>,
}

/// A change that replaces one event of the log with any number of others.
pub struct LogEventReplacement {
    /// The index of the replaced event among the lines of the log that are not blank.
    pub event_index: usize,
    /// The events that take its place. Empty if it is dropped.
    pub new_events: Vec<Value>,
}

impl SweepMutation {
    pub fn replacing_event(
        operation: SweepOperation,
        subject: &str,
        event_index: usize,
        new_events: Vec<Value>,
    ) -> Self {
        Self {
            operation,
            subject: subject.to_owned(),
            replacements: vec![LogEventReplacement {
                event_index,
                new_events,
            }],
        }
    }
}

/// Returns the mutations of every field and every event of a log, together with `others`. They are
/// shuffled, so that the first few are a fair sample.
pub fn shuffled_log_mutations(events: &[Value], others: Vec<SweepMutation>) -> Vec<SweepMutation> {
    let mut random = Rng::with_seed(RANDOM_SEED);
    let mut mutations = Vec::new();
    for (event_index, event) in events.iter().enumerate() {
        mutations.extend(field_mutations(event_index, event, &mut random));
    }
    for (event_index, event) in events.iter().enumerate() {
        mutations.extend(whole_event_mutations(event_index, event, &mut random));
    }
    mutations.extend(others);
    random.shuffle(&mut mutations);
    mutations
}

/// Returns two mutations for each evidence file that the run has: one removes it, and one empties
/// it.
pub fn file_mutations(run: &SavedRun) -> Vec<SweepMutation> {
    let mut mutations = Vec::new();
    for file_name in SWEPT_FILES {
        if !run.has_file(file_name) {
            continue;
        }
        for operation in [SweepOperation::RemoveFile, SweepOperation::EmptyFile] {
            mutations.push(SweepMutation {
                operation,
                subject: file_name.to_owned(),
                replacements: Vec::new(),
            });
        }
    }
    mutations
}

/// Returns the mutations of one event's fields. Each existing field is altered by one and deleted
/// by another. Then each field of the shipped mappings that the event lacks is added by one.
fn field_mutations(event_index: usize, event: &Value, random: &mut Rng) -> Vec<SweepMutation> {
    let set_field = |operation, path: &str, new_value| {
        let mut damaged_event = event.clone();
        set_at_path(&mut damaged_event, path, new_value);
        SweepMutation::replacing_event(operation, path, event_index, vec![damaged_event])
    };

    let mut mutations = Vec::new();
    for (path, value) in leaf_fields(event, &[]) {
        if value.is_null() {
            continue;
        }
        let new_value = altered_value(&path, value, random);
        mutations.push(set_field(SweepOperation::AlterField, &path, new_value));
        mutations.push(set_field(SweepOperation::DeleteField, &path, Value::Null));
    }

    let line = event.to_string();
    if let Ok(parsed_event) = LoggedEvent::parse(&line) {
        for field in MappingSet::shipped().fields() {
            if parsed_event.get_path(&field.path).is_none() {
                let new_value = made_up_value(field);
                mutations.push(set_field(SweepOperation::AddField, &field.path, new_value));
            }
        }
    }
    mutations
}

/// Returns the mutations that drop an event, repeat it, and invent another one after it.
fn whole_event_mutations(
    event_index: usize,
    event: &Value,
    random: &mut Rng,
) -> [SweepMutation; 3] {
    let action = &event["event"]["action"];
    let other_action = altered_value("event.action", action, random);
    let other_category = other_action.as_str().map(action_family).into();
    let mut invented = event.clone();
    set_at_path(&mut invented, "event.category", other_category);
    set_at_path(&mut invented, "event.action", other_action);
    set_at_path(&mut invented, "raw", Value::Null);

    let subject = action.as_str().unwrap_or_default();
    let replace_with = |operation, new_events| {
        SweepMutation::replacing_event(operation, subject, event_index, new_events)
    };
    [
        replace_with(SweepOperation::DropEvent, Vec::new()),
        replace_with(SweepOperation::RepeatEvent, vec![event.clone(); 2]),
        replace_with(SweepOperation::InventEvent, vec![event.clone(), invented]),
    ]
}

/// Returns the dotted path and the value of everything inside `value` that is not an object.
/// `parent_keys` are the keys that lead to `value` itself.
pub fn leaf_fields<'v>(value: &'v Value, parent_keys: &[&str]) -> Vec<(String, &'v Value)> {
    let Some(members) = value.as_object() else {
        return vec![(parent_keys.join("."), value)];
    };
    let mut leaves = Vec::new();
    for (key, member) in members {
        let mut keys = parent_keys.to_vec();
        keys.push(key);
        leaves.extend(leaf_fields(member, &keys));
    }
    leaves
}

/// Returns a different value for the field at `path`. It is one that Beacon's schema allows there,
/// so that the damage is not caught merely because of a wrong type.
fn altered_value(path: &str, value: &Value, random: &mut Rng) -> Value {
    match (path, value) {
        (_, Value::Bool(flag)) => json!(!flag),
        (_, Value::Number(number)) => match number.as_i64() {
            Some(integer) => json!(integer + 1),
            // Doubling alone would leave 0 unchanged.
            None => json!(number.as_f64().unwrap_or(0.0) * 2.0 + 1.0),
        },
        ("event.action", _) => {
            choose_another(&MappingSet::shipped().known_actions(), value, random)
        }
        ("severity", _) => choose_another(&EVENT_SEVERITIES, value, random),
        ("timestamp", Value::String(text)) => {
            let one_hour = SignedDuration::from_hours(1);
            let later_time =
                parse_log_timestamp(text).and_then(|time| time.checked_add(one_hour).ok());
            json!(later_time)
        }
        (_, Value::String(text)) => json!(format!("{text}-x")),
        _ => json!("x"),
    }
}

/// Returns a random one of `choices` that differs from `current`.
fn choose_another(choices: &[&str], current: &Value, random: &mut Rng) -> Value {
    let others: Vec<&str> = choices
        .iter()
        .copied()
        .filter(|choice| current != *choice)
        .collect();
    json!(random.choice(others))
}

/// Returns a value that has the field's type, but that no real run would log there. Returns `null`
/// if the field takes no string, number, boolean or list of strings.
fn made_up_value(field: &MappedField) -> Value {
    // Beacon's schema allows only a few words in `origin`.
    let text = if field.path == "origin" {
        "cloud"
    } else {
        "foreign"
    };
    for candidate in [json!(text), json!(77), json!(true), json!([text])] {
        if LoggedEvent::can_hold(&field.path, &candidate) {
            return candidate;
        }
    }
    Value::Null
}
