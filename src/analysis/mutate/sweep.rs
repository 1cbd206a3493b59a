//! Every small damage to a run, one at a time: each field, each event and each file of evidence.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::mutant::UnmutatedRun;
use super::run_copy::MutableRunCopy;
use crate::analysis::judge::field_table::{EventFieldSpec, FIELD_SPECS};
use crate::base::error::Result;
use crate::base::file::read_text_up_to;
use crate::format::record::BeaconLog;
use crate::format::record::json::{parse_lenient_json, set_at_path};
use crate::format::record::logged::LoggedEvent;
use crate::format::record::schema::{KNOWN_ACTIONS, action_family, parse_time};
use crate::store::verdict::VerdictOutcome;
use crate::store::{
    AGENT_SESSIONS, COMMANDS, FORWARDED, HOOKS, LOG, OTLP, SCAN, TRANSCRIPT, WRITTEN_FILES,
};

/// The same run always gets the same mutants.
const SEED: u64 = 13;
/// The log is held in memory, and judged thousands of times.
const LARGEST_LOG: u64 = 4 << 20;

/// What a mutant does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SweepOperation {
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
struct SweepMutation {
    operation: SweepOperation,
    /// The field, the action or the file.
    subject: String,
    /// The index of an event, and the events that take its place.
    replacement: Option<(usize, Vec<Value>)>,
}

/// Alike mutants that passed.
#[derive(Clone, Debug, Serialize)]
pub struct SurvivingMutantGroup {
    pub operation: SweepOperation,
    pub subject: String,
    /// Of the log; none for a file.
    pub lines: Vec<usize>,
}

/// What came of a sweep.
#[derive(Clone, Debug, Serialize)]
pub struct MutationSweepReport {
    /// The name of the run.
    pub run: String,
    pub mutants: usize,
    pub caught: usize,
    pub survivors: Vec<SurvivingMutantGroup>,
}

impl MutationSweepReport {
    /// The share that a judge must catch. The docs list the kinds that may survive.
    pub const REQUIRED_CATCH_RATE: f64 = 0.98;

    pub fn catch_rate(&self) -> f64 {
        self.caught as f64 / self.mutants.max(1) as f64
    }
}

/// With `sample`, only so many of the mutants of the log are tried.
pub fn run_sweep(
    original: &UnmutatedRun<'_>,
    sample: Option<usize>,
) -> Result<MutationSweepReport> {
    original.require_pass()?;
    let text = read_text_up_to(&original.run.file_path(LOG), LARGEST_LOG)?;
    let lines: Vec<&str> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let events: Vec<Value> = lines
        .iter()
        .map(|line| parse_lenient_json(line).unwrap_or_default())
        .collect();
    let mut random = fastrand::Rng::with_seed(SEED);
    let mut damages: Vec<SweepMutation> = events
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

    let outcomes: Vec<VerdictOutcome> = damages
        .par_iter()
        .map(|damage| outcome(original, &lines, damage))
        .collect::<Result<_>>()?;
    let mut survivors: BTreeMap<(SweepOperation, &str), Vec<usize>> = BTreeMap::new();
    for (damage, _) in damages
        .iter()
        .zip(&outcomes)
        .filter(|(_, outcome)| **outcome == VerdictOutcome::Pass)
    {
        let lines = survivors
            .entry((damage.operation, &damage.subject))
            .or_default();
        lines.extend(damage.replacement.as_ref().map(|(index, _)| index + 1));
        lines.sort_unstable();
    }
    Ok(MutationSweepReport {
        run: original.judged.name(),
        mutants: damages.len(),
        caught: outcomes
            .iter()
            .filter(|outcome| **outcome != VerdictOutcome::Pass)
            .count(),
        survivors: survivors
            .into_iter()
            .map(|((operation, subject), lines)| SurvivingMutantGroup {
                operation,
                subject: subject.to_owned(),
                lines,
            })
            .collect(),
    })
}

fn outcome(
    original: &UnmutatedRun<'_>,
    lines: &[&str],
    damage: &SweepMutation,
) -> Result<VerdictOutcome> {
    let Some((index, replacement)) = &damage.replacement else {
        let copy = MutableRunCopy::from_run(original.run)?;
        let place = copy.remove(&damage.subject);
        if damage.operation == SweepOperation::EmptyFile {
            crate::base::host::write_atomically(&place, b"")?;
        }
        return Ok(original
            .judge_evidence(&copy.read_evidence(original.run)?, original.options)?
            .outcome);
    };
    let replacement: Vec<String> = replacement.iter().map(Value::to_string).collect();
    let mut lines = lines.to_vec();
    lines.splice(index..=index, replacement.iter().map(String::as_str));
    let evidence = original
        .evidence
        .clone()
        .with_log(BeaconLog::InMemory(lines.join("\n").into()))?;
    Ok(original
        .judge_evidence(&evidence, original.options)?
        .outcome)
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

fn of_fields(index: usize, event: &Value, random: &mut fastrand::Rng) -> Vec<SweepMutation> {
    let damage = |operation, path: String, value| {
        let mut changed = event.clone();
        set_at_path(&mut changed, &path, value);
        SweepMutation {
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
            SweepOperation::AlterField,
            path.clone(),
            altered(&path, value, random),
        ));
        damages.push(damage(SweepOperation::DeleteField, path, Value::Null));
    }
    let line = event.to_string();
    let lacks = |field: &&EventFieldSpec| {
        LoggedEvent::parse(&line).is_ok_and(|event| event.get_path(field.path).is_none())
    };
    damages.extend(FIELD_SPECS.iter().filter(lacks).map(|field| {
        damage(
            SweepOperation::AddField,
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
fn foreign_value(field: &EventFieldSpec) -> Value {
    let is_valid = |value: &Value| {
        let mut event = json!({});
        set_at_path(&mut event, field.path, value.clone());
        LoggedEvent::parse(&event.to_string()).is_ok()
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

fn of_event(index: usize, event: &Value, random: &mut fastrand::Rng) -> [SweepMutation; 3] {
    let action = &event["event"]["action"];
    let mut invented = event.clone();
    let other = altered("event.action", action, random);
    set_at_path(
        &mut invented,
        "event.category",
        other.as_str().map(action_family).into(),
    );
    set_at_path(&mut invented, "event.action", other);
    set_at_path(&mut invented, "raw", Value::Null);
    let replacements = [
        (SweepOperation::DropEvent, Vec::new()),
        (
            SweepOperation::RepeatEvent,
            vec![event.clone(), event.clone()],
        ),
        (SweepOperation::InventEvent, vec![event.clone(), invented]),
    ];
    let subject = action.as_str().unwrap_or_default();
    replacements.map(|(operation, events)| SweepMutation {
        operation,
        subject: subject.to_owned(),
        replacement: Some((index, events)),
    })
}

fn of_files(original: &UnmutatedRun<'_>) -> Vec<SweepMutation> {
    let files = [
        LOG,
        TRANSCRIPT,
        AGENT_SESSIONS,
        OTLP,
        HOOKS,
        SCAN,
        COMMANDS,
        WRITTEN_FILES,
        FORWARDED,
    ]
    .into_iter()
    .filter(|file| original.run.has_file(file));
    let both = |file: &str| {
        [SweepOperation::RemoveFile, SweepOperation::EmptyFile].map(|operation| SweepMutation {
            operation,
            subject: file.to_owned(),
            replacement: None,
        })
    };
    files.flat_map(both).collect()
}
