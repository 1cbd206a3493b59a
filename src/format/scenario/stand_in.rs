//! Defines a scenario's `stand_in` key, and parses the payload files that it names.
//!
//! A stand-in tests Beacon's support for an agent that cannot run in a guest (the disposable Linux
//! machine of a run). No agent is started. Instead, Beacon is given the hook inputs and telemetry
//! that the agent would have sent.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::format::record::otlp::{OtlpExport, OtlpSignal};

/// An export is one request of OpenTelemetry (OTLP) data. In its JSON form, the top-level key shows
/// which signal it carries: logs, metrics or traces.
const SIGNALS_BY_BODY_KEY: [(&str, OtlpSignal); 3] = [
    ("resourceLogs", OtlpSignal::Logs),
    ("resourceMetrics", OtlpSignal::Metrics),
    ("resourceSpans", OtlpSignal::Traces),
];

/// The payloads that Beacon is given in place of a real agent's session. An action that no
/// expectation names fails `capture.unnamed` if a payload holds all that the event says, and
/// otherwise `capture.invented`. `accept` can declare the first, unless the event counts something,
/// such as a call or tokens.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a `stand_in` block, with `harness`, and `hooks` or `otlp`"
)]
pub struct StandInSettings {
    /// The agent's name in Beacon's `--harness`. With `hooks`, Beacon installs this agent's hooks.
    pub harness: String,
    /// The JSON file, under the home directory, in which Beacon installs the hooks.
    pub settings: Option<String>,
    /// In place of `settings`, the arguments that make `beacon` print the hook settings.
    #[serde(default)]
    pub settings_from: Vec<String>,
    /// A file next to the scenario, with the JSON input of each hook call.
    /// The `hook_event_name` of an input says which hook gets it.
    pub hooks: Option<String>,
    /// A file next to the scenario, with telemetry exports in OTLP/JSON. A run's `otlp.jsonl` works
    /// too.
    pub otlp: Option<String>,
}

/// The parsed contents of a stand-in's payload files.
#[derive(Clone, Debug, Default)]
pub struct StandInPayloads {
    /// The JSON input of each hook call, in order.
    pub hook_inputs: Vec<Value>,
    /// The telemetry requests to send to the collector, in order.
    pub exports: Vec<OtlpExport>,
}

/// Parses a `hooks` payload file. The error is a message for the user.
pub(super) fn parse_hook_inputs(text: &str) -> Result<Vec<Value>, String> {
    let inputs = parse_json_objects(text)?;
    for (index, input) in inputs.iter().enumerate() {
        if !input["hook_event_name"].is_string() {
            return Err(format!("payload {} has no `hook_event_name`", index + 1));
        }
    }
    Ok(inputs)
}

/// Parses an `otlp` payload file. Each object is either the body of a request, or a line of a
/// run's `otlp.jsonl`, which has the body under `body`. The error is a message for the user.
pub(super) fn parse_exports(text: &str) -> Result<Vec<OtlpExport>, String> {
    let mut exports = Vec::new();
    for (index, object) in parse_json_objects(text)?.iter().enumerate() {
        let body = object.get("body").unwrap_or(object);
        let Some((_, signal)) = SIGNALS_BY_BODY_KEY
            .into_iter()
            .find(|(key, _)| body[key].is_array())
        else {
            return Err(format!(
                "payload {} is not a valid OTLP export request",
                index + 1
            ));
        };
        exports.push(OtlpExport::new(signal, body.clone()));
    }
    Ok(exports)
}

/// Parses one or more JSON objects that follow one another.
fn parse_json_objects(text: &str) -> Result<Vec<Value>, String> {
    let mut objects = Vec::new();
    for parsed in serde_json::Deserializer::from_str(text).into_iter::<Map<String, Value>>() {
        let members = parsed.map_err(|error| error.to_string())?;
        objects.push(Value::Object(members));
    }
    if objects.is_empty() {
        return Err("it is empty".to_owned());
    }
    Ok(objects)
}
