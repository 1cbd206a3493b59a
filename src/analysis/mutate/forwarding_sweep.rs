//! The part of `--mutate sweep` that damages what Beacon forwarded to a destination such as
//! Splunk: one field or one event at a time, in each request that the destination accepted.

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::SignedDuration;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::sweep_mutations::SweepOperation;
use super::sweep_report::{MutationSweepReport, SurvivingMutantGroup};
use super::unmutated_run::UnmutatedRun;
use crate::base::error::Result;
use crate::format::record::forwarded::{ForwardDestination, ForwardedRequest};
use crate::format::record::schema::parse_log_timestamp;
use crate::store::RunEvidence;
use crate::store::verdict::VerdictOutcome;

const RANDOM_SEED: u64 = 13;
/// The value of a field that is added.
const MADE_UP_TEXT: &str = "foreign";
/// The JSON pointers of the fields that are added to an envelope that lacks them.
const ADDED_SPLUNK_FIELDS: [&str; 4] = [
    "/host",
    "/fields/foreign",
    "/fields/tool_name",
    "/fields/session.id",
];
const ADDED_FALCON_FIELDS: [&str; 6] = [
    "/host",
    "/event/foreign",
    "/event/model",
    "/event/branch",
    "/event/raw/foreign",
    "/event/raw/attributes/tool_name",
];

/// Judges the mutants of the forwarded events, and adds the results to `report`. With a
/// `sample_size`, only that many are judged, chosen at random but the same each time.
pub fn sweep_forwarded_events(
    original: &UnmutatedRun<'_>,
    sample_size: Option<usize>,
    report: &mut MutationSweepReport,
) -> Result<()> {
    let mut mutations = Vec::new();
    for (place, request) in original.evidence.forwarded.iter() {
        if !request.was_refused {
            add_request_mutations(place.line, request, &mut mutations);
        }
    }
    Rng::with_seed(RANDOM_SEED).shuffle(&mut mutations);
    if let Some(sample_size) = sample_size {
        mutations.truncate(sample_size);
    }

    let outcomes: Vec<VerdictOutcome> = mutations
        .par_iter()
        .map(|mutation| {
            let evidence = mutation.apply(original.evidence);
            let verdict = original.judge_evidence(&evidence, original.options)?;
            Ok(verdict.outcome)
        })
        .collect::<Result<_>>()?;

    report.mutants += mutations.len();
    let mut lines_by_group: BTreeMap<(SweepOperation, String), Vec<usize>> = BTreeMap::new();
    for (mutation, outcome) in mutations.into_iter().zip(outcomes) {
        if outcome == VerdictOutcome::Pass {
            let group = (mutation.operation, mutation.subject);
            lines_by_group.entry(group).or_default().push(mutation.line);
        } else {
            report.caught += 1;
        }
    }
    for ((operation, subject), mut lines) in lines_by_group {
        lines.sort_unstable();
        report.survivors.push(SurvivingMutantGroup {
            operation,
            subject,
            lines,
        });
    }
    Ok(())
}

/// A change that replaces one envelope (the JSON object that wraps an event) with any number of
/// others.
struct ForwardedEventMutation {
    operation: SweepOperation,
    /// The destination, and the damaged field or the word `event`.
    subject: String,
    /// The request's line in the run's file of forwarded requests.
    line: usize,
    envelope_index: usize,
    new_envelopes: Vec<Value>,
}

impl ForwardedEventMutation {
    /// Returns a copy of the evidence that has this damage.
    fn apply(&self, evidence: &RunEvidence) -> RunEvidence {
        let mut requests = evidence.forwarded.to_vec();
        for (place, request) in &mut requests {
            if place.line == self.line {
                let mut envelopes = request.parse_event_envelopes().unwrap_or_default();
                let index = self.envelope_index;
                envelopes.splice(index..=index, self.new_envelopes.clone());
                request.body = envelopes.iter().map(Value::to_string).collect();
            }
        }
        RunEvidence {
            forwarded: requests.into(),
            ..evidence.clone()
        }
    }
}

/// Adds the mutations of every field and every event of the request on this line.
fn add_request_mutations(
    line: usize,
    request: &ForwardedRequest,
    mutations: &mut Vec<ForwardedEventMutation>,
) {
    let destination = request.destination;
    let envelopes = request.parse_event_envelopes().unwrap_or_default();
    for (envelope_index, envelope) in envelopes.iter().enumerate() {
        let mut add = |operation, part: &str, new_envelopes| {
            mutations.push(ForwardedEventMutation {
                operation,
                subject: format!("{destination}: {part}"),
                line,
                envelope_index,
                new_envelopes,
            });
        };
        let mut set_field = |operation, pointer: &str, new_value| {
            if let Some(damaged) = with_field(envelope, pointer, new_value) {
                let path = pointer[1..].replace('/', ".");
                add(operation, &path, vec![damaged]);
            }
        };

        for (pointer, value) in leaf_fields(envelope, "") {
            set_field(SweepOperation::AlterField, &pointer, Some(altered(value)));
            set_field(SweepOperation::DeleteField, &pointer, None);
        }
        let added_fields: &[&str] = match destination {
            ForwardDestination::Splunk => &ADDED_SPLUNK_FIELDS,
            ForwardDestination::Falcon => &ADDED_FALCON_FIELDS,
        };
        for pointer in added_fields {
            if envelope.pointer(pointer).is_none() {
                set_field(SweepOperation::AddField, pointer, Some(json!(MADE_UP_TEXT)));
            }
        }

        add(SweepOperation::DropEvent, "event", Vec::new());
        add(
            SweepOperation::RepeatEvent,
            "event",
            vec![envelope.clone(); 2],
        );
        for invented in invented_envelopes(envelope) {
            let new_envelopes = vec![envelope.clone(), invented];
            add(SweepOperation::InventEvent, "event", new_envelopes);
        }
    }
}

/// Returns copies of an envelope that each report something else: one has another name, and one
/// another session.
fn invented_envelopes(envelope: &Value) -> Vec<Value> {
    let mut invented = Vec::new();
    for (pointer, value) in leaf_fields(envelope, "") {
        let is_name = matches!(&*pointer, "/event/message" | "/event/name")
            || (pointer == "/event" && value != "metric");
        if is_name || matches!(&*pointer, "/event/session/id" | "/fields/session.id") {
            invented.extend(with_field(envelope, &pointer, Some(altered(value))));
        } else if pointer.starts_with("/fields/metric_name:")
            && let Some(nameless) = with_field(envelope, &pointer, None)
        {
            let other_name = format!("{pointer}-x");
            invented.extend(with_field(&nameless, &other_name, Some(value.clone())));
        }
    }
    invented
}

/// Returns a copy of an envelope in which the field at a JSON pointer has a new value, or is
/// removed. Returns `None` if there is no object to hold the field.
fn with_field(envelope: &Value, pointer: &str, new_value: Option<Value>) -> Option<Value> {
    let (parent_pointer, escaped_key) = pointer.rsplit_once('/')?;
    let key = escaped_key.replace("~1", "/").replace("~0", "~");
    let mut damaged = envelope.clone();
    let parent = damaged.pointer_mut(parent_pointer)?.as_object_mut()?;
    match new_value {
        Some(value) => parent.insert(key, value),
        None => parent.shift_remove(&key),
    };
    Some(damaged)
}

/// Returns the JSON pointer and the value of everything inside `value` that is neither an object
/// nor `null`. `pointer` leads to `value` itself.
fn leaf_fields<'v>(value: &'v Value, pointer: &str) -> Vec<(String, &'v Value)> {
    match value {
        Value::Null => Vec::new(),
        Value::Object(members) => {
            let mut leaves = Vec::new();
            for (key, member) in members {
                let escaped_key = key.replace('~', "~0").replace('/', "~1");
                leaves.extend(leaf_fields(member, &format!("{pointer}/{escaped_key}")));
            }
            leaves
        }
        _ => vec![(pointer.to_owned(), value)],
    }
}

/// Returns a different value of the same type. A time becomes a minute later.
fn altered(value: &Value) -> Value {
    match value {
        Value::Bool(flag) => json!(!flag),
        Value::Number(number) => match number.as_i64() {
            Some(integer) => json!(integer.wrapping_add(60)),
            None => json!(number.as_f64().unwrap_or_default() + 60.0),
        },
        Value::String(text) => match parse_log_timestamp(text) {
            Some(time) => json!(time.checked_add(SignedDuration::from_mins(1)).ok()),
            None => json!(format!("{text}-x")),
        },
        _ => json!([MADE_UP_TEXT]),
    }
}
