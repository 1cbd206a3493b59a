//! Defines the cases and steps of a snapshot. A case holds all of its input, so the one that a build
//! was given can be given to any other.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::text::shell_quote;
use crate::format::scenario::serve::{RequestCheck, ServiceReply};

/// A sequence of steps that starts from a known home directory.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a case, with `name` and `steps`")]
pub struct SnapshotCase {
    /// The name of the case in reports.
    pub name: String,
    /// The home directory to start from: one of the `homes` in the snapshot's settings. The default
    /// is an empty home. The shipped ones are `lived-in`, `used`, `troubled` and `cloud`.
    pub home: Option<String>,
    /// The platform whose hooks are installed first, for a `hook` step.
    pub platform: Option<String>,
    /// A request that the fake services fail, instead of giving its route's reply.
    pub failing_request: Option<FailingRequest>,
    /// Whether the case's input may be invalid, so that a build which starts to reject it is not a
    /// regression.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_fail: bool,
    pub steps: Vec<SnapshotStep>,
}

/// One request of a case, and the reply that it gets instead of its route's reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FailingRequest {
    /// The position among the case's requests, from 1.
    pub number: usize,
    pub reply: ServiceReply,
}

impl SnapshotCase {
    /// Returns a text that only an equal case has.
    pub fn identity(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// Returns the name, and what sets the case apart from others with that name.
    pub fn title(&self) -> String {
        let mut title = self.name.clone();
        if let Some(home) = &self.home {
            title += &format!(", in the {home} home");
        }
        if let Some(FailingRequest { number, reply }) = &self.failing_request {
            title += &format!(", when request {number} gets {reply}");
        }
        title
    }

    /// Returns the title, and which step is meant if there are several.
    pub fn step_title(&self, index: usize) -> String {
        match self.steps.len() {
            1 => self.title(),
            count => format!("{}, step {} of {count}", self.title(), index + 1),
        }
    }
}

/// One step. It has exactly one of `beacon`, `shell`, `hook`, `request` and `files`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a step, such as `beacon: endpoint status`"
)]
pub struct SnapshotStep {
    /// The arguments of a `beacon` command, quoted as in a shell. No shell runs them.
    pub beacon: Option<String>,
    /// A shell script.
    pub shell: Option<String>,
    /// The subcommand of a hook that was installed for the case's `platform`.
    pub hook: Option<String>,
    /// An HTTP request, such as `GET http://127.0.0.1:8765/`.
    pub request: Option<String>,
    /// The text of files to write, by their paths under the home directory.
    pub files: Option<BTreeMap<String, String>>,
    /// The standard input, or the request's body. Anything but text is sent as JSON.
    pub input: Option<Value>,
    /// Variables to add to the environment.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// The most seconds that the step may take. The default is 20.
    pub timeout_seconds: Option<u16>,
    /// Whether a command that listens on a port is left running for the rest of the case.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub background: bool,
    /// Whether to skip the step if no earlier step of the case has changed a file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_after_change: bool,
    /// Requests that the services under `serve` must get during the step.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<RequestCheck>,
}

/// What a step does.
#[derive(Clone, Debug)]
pub enum StepAction<'a> {
    Beacon(Vec<String>),
    Shell(&'a str),
    Hook(&'a str),
    Request { method: &'a str, url: &'a str },
    Files(&'a BTreeMap<String, String>),
}

impl SnapshotStep {
    pub fn beacon_command(arguments: impl Into<String>) -> Self {
        Self {
            beacon: Some(arguments.into()),
            ..Self::default()
        }
    }

    /// Returns what the step does, or else what is wrong with it.
    pub fn action(&self) -> Result<StepAction<'_>, &'static str> {
        let keys = (
            &self.beacon,
            &self.shell,
            &self.hook,
            &self.request,
            &self.files,
        );
        match keys {
            (Some(command), None, None, None, None) => {
                let words = shlex::split(command).ok_or("a quote in the command is not closed")?;
                let arguments = words.into_iter().skip_while(|word| word == "beacon");
                Ok(StepAction::Beacon(arguments.collect()))
            }
            (None, Some(script), None, None, None) => Ok(StepAction::Shell(script)),
            (None, None, Some(name), None, None) => Ok(StepAction::Hook(name)),
            (None, None, None, Some(request), None) => match request.split_once(' ') {
                Some((method, url)) if url.starts_with("http://") => {
                    Ok(StepAction::Request { method, url })
                }
                _ => Err("`request` is not a method and an `http://` address"),
            },
            (None, None, None, None, Some(files)) => Ok(StepAction::Files(files)),
            _ => {
                Err("a step needs exactly one of `beacon`, `shell`, `hook`, `request` and `files`")
            }
        }
    }

    pub fn input_text(&self) -> String {
        match &self.input {
            None => String::new(),
            Some(Value::String(text)) => text.clone(),
            Some(json) => json.to_string(),
        }
    }

    /// Returns the step on one line, much as it would be typed in a shell.
    pub fn describe(&self) -> String {
        let mut words = Vec::new();
        for (name, value) in &self.env {
            words.push(format!("{name}={}", shell_quote(value)));
        }
        words.extend(self.beacon.iter().map(|text| format!("beacon {text}")));
        words.extend(self.hook.iter().map(|name| format!("hook {name}")));
        words.extend(self.shell.iter().chain(&self.request).cloned());
        for path in self.files.iter().flat_map(BTreeMap::keys) {
            words.push(format!("write ~/{path};"));
        }
        if self.input.is_some() {
            words.push(format!("<<< {}", self.input_text()));
        }
        words.join(" ")
    }
}
