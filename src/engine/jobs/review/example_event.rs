//! Finds the event that each build logged for one record, such as the result of one tool call, so
//! that the two can be shown side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::analysis::diff::ChangeCause;
use crate::analysis::judge::JudgeOptions;
use crate::analysis::judge::trace::RecordId;
use crate::base::error::Result;
use crate::engine::jobs::RunVerifier;
use crate::engine::settings::environment::RunEnvironment;
use crate::format::record::json::parse_lenient_json;
use crate::format::record::json_lines::{MAX_LOG_LINE_BYTES, for_each_file_line};
use crate::store;

/// Says which two events to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExampleEventQuery {
    /// The folders of the base's run and of the changed build's.
    run_dirs: [PathBuf; 2],
    record: RecordId,
    /// The dotted paths of the fields that the comparison found to differ.
    changed_fields: BTreeSet<String>,
}

/// One field of the two events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventField {
    pub path: String,
    /// The value before and after, or `None` where the field is missing.
    pub values: [Option<String>; 2],
    /// Whether the comparison reports it. Others, such as times and ids, differ in any two runs.
    pub is_changed: bool,
}

type EventValues = BTreeMap<String, String>;

impl ExampleEventQuery {
    /// Returns `None` if the cause's example is not about something that an event reports.
    pub(super) fn for_cause(cause: &ChangeCause<'_>) -> Option<Self> {
        let mut records = cause.example.records.iter();
        let record = records.find(|record| record.to_string() == cause.example.subject)?;
        let pair = cause.example_pair;
        record.stage.is_some().then(|| Self {
            run_dirs: [&pair.before, &pair.after].map(|run| PathBuf::from(&run.dir)),
            record: record.clone(),
            changed_fields: cause.fields.iter().map(ToString::to_string).collect(),
        })
    }

    /// Returns the fields of both events, the changed ones first. The copy of its input that an event
    /// holds in `raw` is left out, unless it has changed.
    pub fn read_fields(&self, environment: &RunEnvironment) -> Result<Vec<EventField>> {
        let options = JudgeOptions {
            keeps_trace: true,
            ..JudgeOptions::default()
        };
        let suite_path = environment.suite_path.as_deref();
        let verifier = RunVerifier::new(&environment.directories, suite_path, options)?;
        let before = self.read_events(&verifier, &self.run_dirs[0])?;
        let after = self.read_events(&verifier, &self.run_dirs[1])?;

        // A record may have several events, of which only some show the change.
        let fields_at = |index: usize| self.pair_fields([before.get(index), after.get(index)]);
        let example = (0..before.len().max(after.len()))
            .map(fields_at)
            .find(|fields| fields.iter().any(|field| field.is_changed));
        Ok(example.unwrap_or_else(|| fields_at(0)))
    }

    fn read_events(&self, verifier: &RunVerifier, run_dir: &Path) -> Result<Vec<EventValues>> {
        let trace = verifier.judge_without_saving(run_dir)?.trace;
        let mut events = Vec::new();
        for_each_file_line(&run_dir.join(store::LOG), MAX_LOG_LINE_BYTES, |line| {
            if trace.records_by_log_line.get(&line.number) == Some(&self.record)
                && let Ok(event) = parse_lenient_json(&line.text)
            {
                let mut values = EventValues::new();
                add_values(&mut values, "", &event);
                events.push(values);
            }
        })?;
        Ok(events)
    }

    fn pair_fields(&self, events: [Option<&EventValues>; 2]) -> Vec<EventField> {
        let is_on_one_side = events.contains(&None);
        let paths: BTreeSet<&String> = events
            .iter()
            .flatten()
            .flat_map(|event| event.keys())
            .collect();
        let mut fields = Vec::new();
        for path in paths {
            let values = events.map(|event| event?.get(path).cloned());
            let is_reported = self.changed_fields.contains(path) && values[0] != values[1];
            if is_reported || !path.starts_with("raw.") {
                fields.push(EventField {
                    path: path.clone(),
                    values,
                    is_changed: is_reported || is_on_one_side,
                });
            }
        }
        fields.sort_by_key(|field| !field.is_changed);
        fields
    }
}

fn add_values(values: &mut EventValues, path: &str, value: &Value) {
    let text = match value {
        Value::Object(members) => {
            let prefix = if path.is_empty() { "" } else { "." };
            for (key, member) in members {
                add_values(values, &format!("{path}{prefix}{key}"), member);
            }
            return;
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    values.insert(path.to_owned(), text);
}
