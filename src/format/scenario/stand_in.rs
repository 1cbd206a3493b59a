//! The `stand_in` key: payloads from files, for an agent that cannot run in a guest.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::format::record::otlp::{OtlpExport, OtlpSignal};

/// What Beacon is handed in place of a session.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a stand-in, with `harness`, and `hooks` or `otlp`"
)]
pub struct StandInSettings {
    /// Beacon's word for the agent after `--harness`. With hooks, Beacon is told to install those.
    pub harness: String,
    /// The JSON file, under the home directory, in which Beacon installs them.
    pub settings: Option<String>,
    /// In place of `settings`, the arguments with which `beacon` prints them.
    #[serde(default)]
    pub settings_from: Vec<String>,
    /// A file beside the scenario, with the JSON input of each hook call. `hook_event_name` says whose it is.
    pub hooks: Option<String>,
    /// A file beside the scenario, with OTLP/JSON exports.
    pub otlp: Option<String>,
}

/// The contents of its files.
#[derive(Clone, Debug, Default)]
pub struct StandInPayloads {
    pub hook_inputs: Vec<Value>,
    pub exports: Vec<OtlpExport>,
}

/// One JSON object, or several in a row.
fn objects(text: &str) -> Result<Vec<Value>, String> {
    let read = serde_json::Deserializer::from_str(text).into_iter::<serde_json::Map<_, _>>();
    let objects: Vec<Value> = read
        .map(|object| object.map(Value::Object))
        .collect::<Result<_, _>>()
        .map_err(|error| error.to_string())?;
    if objects.is_empty() {
        Err("it is empty".to_owned())
    } else {
        Ok(objects)
    }
}

pub(super) fn parse_hook_inputs(text: &str) -> Result<Vec<Value>, String> {
    let inputs = objects(text)?;
    match inputs
        .iter()
        .position(|input| !input["hook_event_name"].is_string())
    {
        Some(index) => Err(format!("payload {} has no `hook_event_name`", index + 1)),
        None => Ok(inputs),
    }
}

/// Each is a request's body, or a line of a run's `otlp.jsonl`.
pub(super) fn parse_exports(text: &str) -> Result<Vec<OtlpExport>, String> {
    let keys = [
        ("resourceLogs", OtlpSignal::Logs),
        ("resourceMetrics", OtlpSignal::Metrics),
        ("resourceSpans", OtlpSignal::Traces),
    ];
    let export = |(index, object): (usize, &Value)| {
        let body = object.get("body").unwrap_or(object);
        let signal = keys
            .iter()
            .find(|(key, _)| body[key].is_array())
            .map(|(_, signal)| *signal);
        signal
            .map(|signal| OtlpExport::new(signal, body.clone()))
            .ok_or(format!("payload {} is no OTLP export", index + 1))
    };
    objects(text)?.iter().enumerate().map(export).collect()
}
