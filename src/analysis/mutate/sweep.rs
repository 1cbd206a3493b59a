//! Every small damage to a run, one at a time: each field, each event and each file of evidence.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::copy::RunCopy;
use super::mutant::Original;
use crate::analysis::judge::table::{FIELDS, Field};
use crate::base::file::read_text_up_to;
use crate::base::problem::Result;
use crate::format::record::Log;
use crate::format::record::json::{parse_value, set};
use crate::format::record::logged::Event;
use crate::format::record::schema::{KNOWN_ACTIONS, parse_time};
use crate::store::verdict::Outcome;
use crate::store::{COMMANDS, FORWARDED, HOOKS, JOURNAL, LOG, OTLP, SCAN, TRANSCRIPT, WRITTEN};

/// The same run always gets the same mutants.
const SEED: u64 = 13;
/// The log is held in memory, and judged thousands of times.
const LARGEST_LOG: u64 = 4 << 20;

/// What a mutant does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Operation {
    AlterField,
    DeleteField,
    AddField,
    DropEvent,
    RepeatEvent,
    InventEvent,
    RemoveFile,
    EmptyFile,
}

/// One mutant.
struct Damage {
    operation: Operation,
    /// The field, the action or the file.
    subject: String,
    /// The index of an event, and the events that take its place.
    replacement: Option<(usize, Vec<Value>)>,
}

/// Alike mutants that passed.
#[derive(Clone, Debug, Serialize)]
pub struct Survivors {
    pub operation: Operation,
    pub subject: String,
    /// Of the log; none for a file.
    pub lines: Vec<usize>,
}

/// What came of a sweep.
#[derive(Clone, Debug, Serialize)]
pub struct Sweep {
    /// The name of the run.
    pub run: String,
    pub mutants: usize,
    pub caught: usize,
    pub survivors: Vec<Survivors>,
}

impl Sweep {
    /// The share that a judge must catch. The docs list the kinds that may survive.
    pub const GOAL: f64 = 0.98;

    pub fn share(&self) -> f64 {
        self.caught as f64 / self.mutants.max(1) as f64
    }
}

/// With `sample`, only so many of the mutants of the log are tried.
pub fn sweep(original: &Original<'_>, sample: Option<usize>) -> Result<Sweep> {
    original.require_pass()?;
    let text = read_text_up_to(&original.run.file(LOG), LARGEST_LOG)?;
    let lines: Vec<&str> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let events: Vec<Value> = lines
        .iter()
        .map(|line| parse_value(line).unwrap_or_default())
        .collect();
    let mut random = fastrand::Rng::with_seed(SEED);
    let mut damages: Vec<Damage> = events
        .iter()
        .enumerate()
        .flat_map(|(index, event)| of_fields(index, event, &mut random))
        .collect();
    damages.extend(
        events
            .iter()
            .enumerate()
            .flat_map(|(index, event)| of_event(index, event, &mut random)),
    );
    random.shuffle(&mut damages);
    damages.truncate(sample.unwrap_or(usize::MAX));
    damages.extend(of_files(original));

    let outcomes: Vec<Outcome> = damages
        .par_iter()
        .map(|damage| outcome(original, &lines, damage))
        .collect::<Result<_>>()?;
    let mut survivors: BTreeMap<(Operation, &str), Vec<usize>> = BTreeMap::new();
    for (damage, _) in damages
        .iter()
        .zip(&outcomes)
        .filter(|(_, outcome)| **outcome == Outcome::Pass)
    {
        let lines = survivors
            .entry((damage.operation, &damage.subject))
            .or_default();
        lines.extend(damage.replacement.as_ref().map(|(index, _)| index + 1));
        lines.sort_unstable();
    }
    Ok(Sweep {
        run: original.judged.name(),
        mutants: damages.len(),
        caught: outcomes
            .iter()
            .filter(|outcome| **outcome != Outcome::Pass)
            .count(),
        survivors: survivors
            .into_iter()
            .map(|((operation, subject), lines)| Survivors {
                operation,
                subject: subject.to_owned(),
                lines,
            })
            .collect(),
    })
}

fn outcome(original: &Original<'_>, lines: &[&str], damage: &Damage) -> Result<Outcome> {
    let Some((index, replacement)) = &damage.replacement else {
        let copy = RunCopy::of(original.run)?;
        let place = copy.remove(&damage.subject);
        if damage.operation == Operation::EmptyFile {
            crate::base::host::write_atomically(&place, b"")?;
        }
        return Ok(original
            .verdict_on(&copy.evidence(original.run)?, original.options)?
            .outcome);
    };
    let replacement: Vec<String> = replacement.iter().map(Value::to_string).collect();
    let mut lines = lines.to_vec();
    lines.splice(index..=index, replacement.iter().map(String::as_str));
    let evidence = original
        .evidence
        .clone()
        .with_log(Log::Text(lines.join("\n").into()))?;
    Ok(original.verdict_on(&evidence, original.options)?.outcome)
}

/// Each value that is no object, with the keys that lead to it.
fn leaves<'v>(value: &'v Value, keys: &[&'v str]) -> Vec<(Vec<&'v str>, &'v Value)> {
    match value.as_object() {
        Some(members) => members
            .iter()
            .flat_map(|(key, member)| leaves(member, &[keys, &[key.as_str()]].concat()))
            .collect(),
        None => vec![(keys.to_vec(), value)],
    }
}

fn of_fields(index: usize, event: &Value, random: &mut fastrand::Rng) -> Vec<Damage> {
    let damage = |operation, path: String, value| {
        let mut changed = event.clone();
        set(&mut changed, &path, value);
        Damage {
            operation,
            subject: path,
            replacement: Some((index, vec![changed])),
        }
    };
    let mut damages = Vec::new();
    for (keys, value) in leaves(event, &[])
        .into_iter()
        .filter(|(_, value)| !value.is_null())
    {
        let path = keys.join(".");
        damages.push(damage(
            Operation::AlterField,
            path.clone(),
            altered(&path, value, random),
        ));
        damages.push(damage(Operation::DeleteField, path, Value::Null));
    }
    let line = event.to_string();
    let lacks =
        |field: &&Field| Event::parse(&line).is_ok_and(|event| event.at(field.path).is_none());
    damages.extend(FIELDS.iter().filter(lacks).map(|field| {
        damage(
            Operation::AddField,
            field.path.to_owned(),
            foreign_value(field),
        )
    }));
    damages
}

/// Another value that Beacon's schema allows there, so that no mutant is caught for its type alone.
fn altered(path: &str, value: &Value, random: &mut fastrand::Rng) -> Value {
    let mut another = |choices: &[&'static str]| {
        random
            .choice(
                choices
                    .iter()
                    .filter(|choice| value != **choice)
                    .collect::<Vec<_>>(),
            )
            .map(|choice| json!(choice))
    };
    match value {
        Value::Bool(flag) => json!(!flag),
        Value::Number(number) => number.as_i64().map_or_else(
            || json!(number.as_f64().unwrap_or(0.0) * 2.0 + 1.0),
            |whole| json!(whole + 1),
        ),
        _ if path == "event.action" => another(KNOWN_ACTIONS).into(),
        _ if path == "severity" => another(&["info", "low", "medium", "high", "critical"]).into(),
        Value::String(text) if path == "timestamp" => {
            json!(
                parse_time(text)
                    .and_then(|time| time.checked_add(jiff::SignedDuration::from_hours(1)).ok())
            )
        }
        Value::String(text) => json!(format!("{text}-x")),
        _ => json!("x"),
    }
}

/// A value of the field's type that is true of no run.
fn foreign_value(field: &Field) -> Value {
    let is_valid = |value: &Value| {
        let mut event = json!({});
        set(&mut event, field.path, value.clone());
        Event::parse(&event.to_string()).is_ok()
    };
    let words = if field.path == "origin" {
        json!("cloud")
    } else {
        json!("foreign")
    };
    [words, json!(77), json!(true)]
        .into_iter()
        .find(is_valid)
        .unwrap_or_default()
}

fn of_event(index: usize, event: &Value, random: &mut fastrand::Rng) -> [Damage; 3] {
    let action = &event["event"]["action"];
    let mut invented = event.clone();
    let other = altered("event.action", action, random);
    set(
        &mut invented,
        "event.category",
        other
            .as_str()
            .and_then(|action| action.split('.').next())
            .into(),
    );
    set(&mut invented, "event.action", other);
    set(&mut invented, "raw", Value::Null);
    let replacements = [
        (Operation::DropEvent, Vec::new()),
        (Operation::RepeatEvent, vec![event.clone(), event.clone()]),
        (Operation::InventEvent, vec![event.clone(), invented]),
    ];
    let subject = action.as_str().unwrap_or_default();
    replacements.map(|(operation, events)| Damage {
        operation,
        subject: subject.to_owned(),
        replacement: Some((index, events)),
    })
}

fn of_files(original: &Original<'_>) -> Vec<Damage> {
    let files = [
        LOG, TRANSCRIPT, JOURNAL, OTLP, HOOKS, SCAN, COMMANDS, WRITTEN, FORWARDED,
    ]
    .into_iter()
    .filter(|file| original.run.has(file));
    let both = |file: &str| {
        [Operation::RemoveFile, Operation::EmptyFile].map(|operation| Damage {
            operation,
            subject: file.to_owned(),
            replacement: None,
        })
    };
    files.flat_map(both).collect()
}
