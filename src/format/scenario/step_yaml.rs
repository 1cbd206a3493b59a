//! Converts between a [`ScriptStep`] and its YAML form.
//!
//! In YAML, a step is a map with one key that gives its kind, such as `shell`, and optional keys
//! that modify a call, such as `repeat`. The doc comments on types that derive `JsonSchema` are
//! shown to users by the `schema` command.

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::lenient;
use super::script::{NativeToolCall, ScriptAction, ScriptCall, ScriptStep};
use crate::format::record::user_action::PermissionAnswer;

/// The keys that give a step its kind, as an error message lists them.
const STEP_KIND_KEYS: &str = "`shell`, `read`, `write`, `edit`, `mcp`, `tool`, `subagent`, `plan`, \
                              `parallel`, `think`, `say`, `api_error`, `compact`, `user` and \
                              `resume`";

/// One step: a tool call, a text response, a failure of the model's API, or the user's next prompt.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ScriptStepYaml {
    /// Runs this command with the agent's shell tool.
    shell: Option<String>,
    /// Reads this file. A relative path starts at the session's directory.
    read: Option<String>,
    /// Writes a file.
    write: Option<WriteStepYaml>,
    /// Replaces some text in a file.
    edit: Option<EditStepYaml>,
    /// Calls a tool of an MCP server. The run provides the server. Its tools repeat their input.
    mcp: Option<McpStepYaml>,
    /// Calls one of the agent's own tools by name, such as `Bash`.
    tool: Option<String>,
    /// The arguments of `tool`. This is a mapping, or several lines of text such as a patch.
    input: Option<Value>,
    /// Hands work to a subagent, which has a script of its own.
    subagent: Option<SubagentStepYaml>,
    /// Asks the user to approve this plan. The session then starts in plan mode.
    plan: Option<String>,
    /// Makes several calls in one turn.
    parallel: Option<Vec<ScriptCall>>,
    /// Sends this text as the model's thinking, before the next step.
    think: Option<String>,
    /// Replies with this text, which ends the answer to a prompt. Only `user` or `resume` may
    /// follow it, or an interrupted call.
    say: Option<String>,
    /// Makes the model's API fail with this HTTP status.
    /// If this is the last step for a prompt, the API keeps failing. Otherwise the agent may try
    /// again up to four times.
    #[schemars(range(min = 400, max = 599))]
    api_error: Option<u16>,
    /// Makes the context full after the previous step, so the agent summarises the conversation.
    #[serde(default, deserialize_with = "lenient::flag")]
    compact: bool,
    /// Sends the user's next prompt to the same process of the agent.
    user: Option<String>,
    /// Sends the user's next prompt to a new process, which continues the session.
    resume: Option<String>,

    /// How many times to make the call or to fail. In a call, `{{n}}` counts from 1.
    repeat: Option<u32>,
    /// Has the agent ask for permission to make the call, and the user give this answer. With a
    /// live model, it goes to the call that is most like this one. The user allows whatever has no
    /// `answer`, such as a plan.
    answer: Option<PermissionAnswer>,
    /// Has the user interrupt the call once this file exists. Let the command create the file, so
    /// that it is known to be running.
    interrupt_when: Option<String>,
    /// Whether to run the command or the subagent in the background. The next prompt waits for it.
    #[serde(default, deserialize_with = "lenient::flag")]
    background: bool,
}

/// A file to write, and its whole content.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a write, with `path` and `content`")]
struct WriteStepYaml {
    path: String,
    content: String,
}

/// A file to edit, the `old` text in it, and the `new` text that replaces that.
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

/// A tool of an MCP server, and the arguments to call it with.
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

/// The prompt that a subagent is given, and the steps that it takes.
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
    /// Converts the keys into a step. The error is a message that says why they do not form one.
    fn into_step(mut self) -> Result<ScriptStep, String> {
        if self.tool.is_none() && self.input.is_some() {
            return Err("`input` needs a `tool` in the same step".to_owned());
        }

        // Build a step for every key that gives a kind, and then require that there is exactly one.
        let mut steps = self.take_non_call_steps();
        for action in self.take_actions() {
            steps.push(ScriptStep::Call(ScriptCall {
                action,
                repeat: self.repeat,
                answer: self.answer,
                interrupt_when: self.interrupt_when.clone(),
                background: self.background,
            }));
        }
        let Ok([step]) = <[ScriptStep; 1]>::try_from(steps) else {
            return Err(format!("a step takes exactly one of {STEP_KIND_KEYS}"));
        };

        if let Some(key) = self.find_misplaced_call_option(&step) {
            return Err(format!(
                "`{key}` needs a tool call in the same step, such as `shell` or `tool`"
            ));
        }
        Ok(step)
    }

    /// Moves out an action for each key that describes a single tool call.
    fn take_actions(&mut self) -> Vec<ScriptAction> {
        let mut actions = Vec::new();
        if let Some(command) = self.shell.take() {
            actions.push(ScriptAction::Shell(command));
        }
        if let Some(path) = self.read.take() {
            actions.push(ScriptAction::Read(path));
        }
        if let Some(WriteStepYaml { path, content }) = self.write.take() {
            actions.push(ScriptAction::Write { path, content });
        }
        if let Some(EditStepYaml { path, old, new }) = self.edit.take() {
            actions.push(ScriptAction::Edit { path, old, new });
        }
        if let Some(mcp) = self.mcp.take() {
            actions.push(ScriptAction::Mcp {
                server: mcp.server,
                tool: mcp.tool,
                input: mcp.input.unwrap_or_else(|| json!({})),
            });
        }
        if let Some(tool) = self.tool.take() {
            let input = self.input.take().unwrap_or_else(|| json!({}));
            actions.push(ScriptAction::Tool(NativeToolCall::new(tool, input)));
        }
        if let Some(subagent) = self.subagent.take() {
            actions.push(ScriptAction::Subagent {
                prompt: subagent.prompt,
                description: subagent.description,
                script: subagent.script,
            });
        }
        if let Some(plan) = self.plan.take() {
            actions.push(ScriptAction::Plan(plan));
        }
        actions
    }

    /// Moves out a step for each key that describes something other than a single tool call.
    fn take_non_call_steps(&mut self) -> Vec<ScriptStep> {
        let times = self.repeat.unwrap_or(1);
        let steps = [
            self.parallel.take().map(ScriptStep::Parallel),
            self.think.take().map(ScriptStep::Think),
            self.say.take().map(ScriptStep::Say),
            self.api_error
                .map(|status| ScriptStep::ApiError { status, times }),
            self.compact.then_some(ScriptStep::Compact),
            self.user.take().map(ScriptStep::User),
            self.resume.take().map(ScriptStep::Resume),
        ];
        steps.into_iter().flatten().collect()
    }

    /// Keys such as `background` make sense only on a call. If `step` is not a call, returns the
    /// first such key that is set. `repeat` is allowed on an `api_error` too.
    fn find_misplaced_call_option(&self, step: &ScriptStep) -> Option<&'static str> {
        if matches!(step, ScriptStep::Call(_)) {
            None
        } else if self.repeat.is_some() && !matches!(step, ScriptStep::ApiError { .. }) {
            Some("repeat")
        } else if self.answer.is_some() {
            Some("answer")
        } else if self.interrupt_when.is_some() {
            Some("interrupt_when")
        } else if self.background {
            Some("background")
        } else {
            None
        }
    }
}

impl ScriptStep {
    /// Returns the step as it is written in a scenario file. The result is a JSON value, which
    /// serves as a generic tree that `yaml::to_string` can write as YAML.
    ///
    /// A subagent's description is left out. It is only a label, and the steps that this program
    /// generates have none.
    pub fn to_yaml_value(&self) -> Value {
        match self {
            Self::Call(call) => call_to_yaml_value(call),
            Self::Parallel(calls) => {
                let calls: Value = calls.iter().map(call_to_yaml_value).collect();
                json!({ "parallel": calls })
            }
            Self::Think(text) => json!({ "think": text }),
            Self::Say(text) => json!({ "say": text }),
            Self::ApiError { status, times: 1 } => json!({ "api_error": status }),
            Self::ApiError { status, times } => json!({ "api_error": status, "repeat": times }),
            Self::Compact => json!({ "compact": true }),
            Self::User(prompt) => json!({ "user": prompt }),
            Self::Resume(prompt) => json!({ "resume": prompt }),
        }
    }
}

fn call_to_yaml_value(call: &ScriptCall) -> Value {
    let mut value = action_to_yaml_value(&call.action);
    if let Some(repeat) = call.repeat {
        value["repeat"] = json!(repeat);
    }
    if let Some(answer) = call.answer {
        value["answer"] = json!(answer);
    }
    if let Some(path) = &call.interrupt_when {
        value["interrupt_when"] = json!(path);
    }
    if call.background {
        value["background"] = json!(true);
    }
    value
}

fn action_to_yaml_value(action: &ScriptAction) -> Value {
    match action {
        ScriptAction::Tool(call) => json!({ "tool": call.tool, "input": call.input }),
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
        } => {
            json!({ "mcp": { "server": server, "tool": tool, "input": input } })
        }
        ScriptAction::Subagent { prompt, script, .. } => {
            let script: Value = script.iter().map(ScriptStep::to_yaml_value).collect();
            json!({ "subagent": { "prompt": prompt, "script": script } })
        }
        ScriptAction::Plan(plan) => json!({ "plan": plan }),
    }
}

/// Deserializes a step and converts it to `T`. The conversion happens inside the visitor, so that
/// the parser reports its error at the step's own line.
struct StepVisitor<T> {
    convert: fn(ScriptStep) -> Result<T, String>,
}

impl<'de, T> Visitor<'de> for StepVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a step, such as `shell: ls`")
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<T, A::Error> {
        let keys = ScriptStepYaml::deserialize(de::value::MapAccessDeserializer::new(entries))?;
        keys.into_step()
            .and_then(self.convert)
            .map_err(de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for ScriptStep {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(StepVisitor { convert: Ok })
    }
}

/// Deserializes an item of `parallel`, which is written like a step but must be a single call.
impl<'de> Deserialize<'de> for ScriptCall {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(StepVisitor {
            convert: require_call,
        })
    }
}

fn require_call(step: ScriptStep) -> Result<ScriptCall, String> {
    match step {
        ScriptStep::Call(call) => Ok(call),
        _ => Err("`parallel` takes only calls, such as `shell` or `tool`".to_owned()),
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
