//! The `script` key: what the scripted model does, turn by turn.

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

/// One turn of the model.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Tool(ToolCall),
    Parallel(Vec<ToolCall>),
    Subagent { prompt: String, description: Option<String>, script: Vec<Step> },
    Say(String),
}

impl Step {
    /// All that it holds, as one text.
    pub(super) fn text(&self) -> String {
        match self {
            Self::Tool(call) => call.input.to_string(),
            Self::Parallel(calls) => calls.iter().map(|call| call.input.to_string()).collect(),
            Self::Subagent { prompt, script, .. } => script.iter().map(Self::text).chain([prompt.clone()]).collect(),
            Self::Say(words) => words.clone(),
        }
    }
}

/// A call of one of the agent's own tools.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a tool call, with `tool` and `input`")]
pub struct ToolCall {
    /// The tool's name, such as `Bash` or `mcp__notes__save_note`.
    pub tool: String,
    /// The tool's arguments.
    #[serde(default = "no_input")]
    pub input: Value,
    /// Make the call this many times, with `{{n}}` counting from 1.
    pub repeat: Option<u32>,
}

fn no_input() -> Value {
    json!({})
}

impl ToolCall {
    pub fn new(tool: impl Into<String>, input: Value) -> Self {
        Self { tool: tool.into(), input, repeat: None }
    }
}

/// One turn of the model: give exactly one of `tool`, `parallel`, `subagent` and `say`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenStep {
    /// Call this tool.
    tool: Option<String>,
    /// The tool's arguments.
    input: Option<Value>,
    /// Make the call in this many turns, with `{{n}}` counting from 1.
    repeat: Option<u32>,
    /// Call several tools in one turn.
    parallel: Option<Vec<ToolCall>>,
    /// Hand work to a subagent, which has a script of its own.
    subagent: Option<Subagent>,
    /// Answer in words, which ends the session.
    say: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a subagent, with `prompt` and `script`")]
struct Subagent {
    prompt: String,
    description: Option<String>,
    #[serde(default)]
    script: Vec<Step>,
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Checked inside the visitor, where an error gets the step's own line.
        struct OneKind;

        impl<'de> Visitor<'de> for OneKind {
            type Value = Step;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a step, with `tool`, `parallel`, `subagent` or `say`")
            }

            fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Step, A::Error> {
                let WrittenStep { tool, input, repeat, parallel, subagent, say } =
                    WrittenStep::deserialize(de::value::MapAccessDeserializer::new(entries))?;
                if tool.is_none() && (input.is_some() || repeat.is_some()) {
                    return Err(de::Error::custom("`input` and `repeat` need a `tool` beside them"));
                }
                match (tool, parallel, subagent, say) {
                    (Some(tool), None, None, None) => {
                        Ok(Step::Tool(ToolCall { tool, input: input.unwrap_or_else(no_input), repeat }))
                    }
                    (None, Some(calls), None, None) => Ok(Step::Parallel(calls)),
                    (None, None, Some(Subagent { prompt, description, script }), None) => {
                        Ok(Step::Subagent { prompt, description, script })
                    }
                    (None, None, None, Some(words)) => Ok(Step::Say(words)),
                    _ => Err(de::Error::custom("a step takes exactly one of `tool`, `parallel`, `subagent` and `say`")),
                }
            }
        }

        deserializer.deserialize_map(OneKind)
    }
}

impl JsonSchema for Step {
    fn schema_name() -> Cow<'static, str> {
        "Step".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        WrittenStep::json_schema(generator)
    }
}

/// What the scripted model plays for a scenario. The steps still hold their placeholders.
#[derive(Clone, Debug, PartialEq)]
pub enum ScriptChoice {
    Own(Vec<Step>),
    /// From the shipped scenario with the same id.
    Borrowed(Vec<Step>),
    /// One Bash call, taken from the prompt.
    FromPrompt(Vec<Step>),
    /// The lines to add to the file.
    Missing(String),
}

impl ScriptChoice {
    pub(super) fn from_prompt(prompt: &str) -> Self {
        let after_phrase = prompt.to_ascii_lowercase().find("shell command").map(|at| &prompt[at..]);
        match after_phrase.and_then(|rest| rest.split_once(':')).map(|(_, command)| command.trim()) {
            Some(command) if !command.is_empty() => {
                Self::FromPrompt(vec![Step::Tool(ToolCall::new("Bash", json!({ "command": command })))])
            }
            _ => Self::Missing("script:\n  - tool: Bash\n    input: { command: \"echo {{canary}}\" }".to_owned()),
        }
    }
}
