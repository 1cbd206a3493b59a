//! A step as it is written in YAML, and reading that into a [`Step`].

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::lenient;
use super::script::{NativeToolCall, ScriptAction, ScriptCall, ScriptStep};
use crate::format::record::user_action::PermissionAnswer;

const KINDS: &str = "`shell`, `read`, `write`, `edit`, `mcp`, `tool`, `subagent`, `plan`, `parallel`, `think`, `say`, \
                     `api_error`, `compact`, `user` and `resume`";

/// One step: a call, a turn in words, a failure of the API, or the user's next prompt.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ScriptStepYaml {
    /// Run this command with the agent's shell tool.
    shell: Option<String>,
    /// Read this file. A path is relative to the session's directory.
    read: Option<String>,
    /// Write a file.
    write: Option<WriteStepYaml>,
    /// Replace some text in a file.
    edit: Option<EditStepYaml>,
    /// Call a tool of an MCP server, which the run brings.
    mcp: Option<McpStepYaml>,
    /// Call this tool of the agent's own, such as `Bash`.
    tool: Option<String>,
    /// The arguments of `tool`.
    input: Option<Value>,
    /// Hand work to a subagent, which has a script of its own.
    subagent: Option<SubagentStepYaml>,
    /// Put this plan to the user. The session starts in plan mode.
    plan: Option<String>,
    /// Make several calls in one turn.
    parallel: Option<Vec<ScriptCall>>,
    /// Think this, before the next step.
    think: Option<String>,
    /// Answer in words, which ends the answer to a prompt.
    say: Option<String>,
    /// The model's API fails with this status. As the last step for a prompt, it stays down.
    #[schemars(range(min = 400, max = 599))]
    api_error: Option<u16>,
    /// The context is full after the previous step, so the agent summarises the conversation.
    #[serde(default, deserialize_with = "lenient::flag")]
    compact: bool,
    /// The next prompt, in the same process.
    user: Option<String>,
    /// The next prompt, in a new process that continues the session.
    resume: Option<String>,

    /// Make the call, or fail, this many times. In a call, `{{n}}` counts from 1.
    repeat: Option<u32>,
    /// The user is asked about the call, and answers this.
    answer: Option<PermissionAnswer>,
    /// The user interrupts the call once this file exists.
    interrupt_when: Option<String>,
    /// Run the command or the subagent in the background.
    #[serde(default, deserialize_with = "lenient::flag")]
    background: bool,
}

/// A file, and all that it is to hold.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a write, with `path` and `content`")]
struct WriteStepYaml {
    path: String,
    content: String,
}

/// A file, some text in it, and what takes that text's place.
#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an edit, with `path`, `old` and `new`"
)]
struct EditStepYaml {
    path: String,
    old: String,
    new: String,
}

/// A tool of an MCP server, and its arguments.
#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an MCP call, with `server`, `tool` and `input`"
)]
struct McpStepYaml {
    server: String,
    tool: String,
    input: Option<Value>,
}

/// What a subagent is asked, and what it does.
#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a subagent, with `prompt` and `script`"
)]
struct SubagentStepYaml {
    prompt: String,
    description: Option<String>,
    #[serde(default)]
    script: Vec<ScriptStep>,
}

impl ScriptStepYaml {
    fn into_step(self) -> Result<ScriptStep, String> {
        let Self {
            repeat,
            answer,
            interrupt_when,
            background,
            ..
        } = self;
        if self.tool.is_none() && self.input.is_some() {
            return Err("`input` needs a `tool` beside it".to_owned());
        }
        let or_empty = |input: Option<Value>| input.unwrap_or_else(|| json!({}));
        let actions = [
            self.shell.map(ScriptAction::Shell),
            self.read.map(ScriptAction::Read),
            self.write
                .map(|WriteStepYaml { path, content }| ScriptAction::Write { path, content }),
            self.edit
                .map(|EditStepYaml { path, old, new }| ScriptAction::Edit { path, old, new }),
            self.mcp.map(
                |McpStepYaml {
                     server,
                     tool,
                     input,
                 }| ScriptAction::Mcp {
                    server,
                    tool,
                    input: or_empty(input),
                },
            ),
            self.tool
                .map(|tool| ScriptAction::Tool(NativeToolCall::new(tool, or_empty(self.input)))),
            self.subagent.map(
                |SubagentStepYaml {
                     prompt,
                     description,
                     script,
                 }| ScriptAction::Subagent {
                    prompt,
                    description,
                    script,
                },
            ),
            self.plan.map(ScriptAction::Plan),
        ];
        let call = |action| {
            ScriptStep::Call(ScriptCall {
                action,
                repeat,
                answer,
                interrupt_when: interrupt_when.clone(),
                background,
            })
        };
        let others = [
            self.parallel.map(ScriptStep::Parallel),
            self.think.map(ScriptStep::Think),
            self.say.map(ScriptStep::Say),
            self.api_error.map(|status| ScriptStep::ApiError {
                status,
                times: repeat.unwrap_or(1),
            }),
            self.compact.then_some(ScriptStep::Compact),
            self.user.map(ScriptStep::User),
            self.resume.map(ScriptStep::Resume),
        ];
        let steps: Vec<ScriptStep> = actions
            .into_iter()
            .flatten()
            .map(call)
            .chain(others.into_iter().flatten())
            .collect();
        let [step] = <[ScriptStep; 1]>::try_from(steps)
            .map_err(|_| format!("a step takes exactly one of {KINDS}"))?;

        let of_a_call = [
            (
                "repeat",
                repeat.is_some() && !matches!(step, ScriptStep::ApiError { .. }),
            ),
            ("answer", answer.is_some()),
            ("interrupt_when", interrupt_when.is_some()),
            ("background", background),
        ];
        match of_a_call
            .iter()
            .find(|(_, is_given)| *is_given && !matches!(step, ScriptStep::Call(_)))
        {
            Some((key, _)) => Err(format!(
                "`{key}` needs a call beside it, such as `shell` or `tool`"
            )),
            None => Ok(step),
        }
    }
}

impl ScriptStep {
    /// As a scenario file has it.
    pub fn to_yaml_value(&self) -> Value {
        match self {
            Self::Call(call) => call.to_written(),
            Self::Parallel(calls) => {
                json!({ "parallel": calls.iter().map(ScriptCall::to_written).collect::<Value>() })
            }
            Self::Think(words) => json!({ "think": words }),
            Self::Say(words) => json!({ "say": words }),
            Self::ApiError { status, times: 1 } => json!({ "api_error": status }),
            Self::ApiError { status, times } => json!({ "api_error": status, "repeat": times }),
            Self::Compact => json!({ "compact": true }),
            Self::User(prompt) => json!({ "user": prompt }),
            Self::Resume(prompt) => json!({ "resume": prompt }),
        }
    }
}

impl ScriptCall {
    fn to_written(&self) -> Value {
        let mut written = match &self.action {
            ScriptAction::Tool(NativeToolCall { tool, input }) => {
                json!({ "tool": tool, "input": input })
            }
            ScriptAction::Shell(command) => json!({ "shell": command }),
            ScriptAction::Read(path) => json!({ "read": path }),
            ScriptAction::Write { path, content } => {
                json!({ "write": { "path": path, "content": content } })
            }
            ScriptAction::Edit { path, old, new } => {
                json!({ "edit": { "path": path, "old": old, "new": new } })
            }
            ScriptAction::Mcp {
                server,
                tool,
                input,
            } => json!({ "mcp": { "server": server, "tool": tool, "input": input } }),
            ScriptAction::Subagent { prompt, script, .. } => {
                json!({ "subagent": { "prompt": prompt, "script": script.iter().map(ScriptStep::to_yaml_value).collect::<Value>() } })
            }
            ScriptAction::Plan(plan) => json!({ "plan": plan }),
        };
        let options = [
            ("repeat", json!(self.repeat)),
            ("answer", json!(self.answer)),
            ("interrupt_when", json!(self.interrupt_when)),
            ("background", json!(self.background.then_some(true))),
        ];
        options
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .for_each(|(key, value)| written[key] = value);
        written
    }
}

/// Checks a step while it is read, where an error gets the step's own line.
struct StepVisitor<T>(fn(ScriptStep) -> Result<T, String>);

impl<'de, T> Visitor<'de> for StepVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a step, such as `shell: ls`")
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<T, A::Error> {
        let written = ScriptStepYaml::deserialize(de::value::MapAccessDeserializer::new(entries))?;
        written
            .into_step()
            .and_then(self.0)
            .map_err(de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for ScriptStep {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(StepVisitor(Ok))
    }
}

impl<'de> Deserialize<'de> for ScriptCall {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(StepVisitor(|step| match step {
            ScriptStep::Call(call) => Ok(call),
            _ => Err("`parallel` takes only calls, such as `shell` or `tool`".to_owned()),
        }))
    }
}

impl JsonSchema for ScriptStep {
    fn schema_name() -> Cow<'static, str> {
        "Step".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        ScriptStepYaml::json_schema(generator)
    }
}

impl JsonSchema for ScriptCall {
    fn schema_name() -> Cow<'static, str> {
        "Call".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        generator.subschema_for::<ScriptStep>()
    }
}
