//! Claude Code's `stream-json` output: what the agent did.

use serde_json::Value;

use super::json::{items, number, parse_value};

/// Tokens by type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_creation: u64,
}

impl Usage {
    fn read(usage: &Value, keys: [&str; 4]) -> Self {
        let [input, output, cache_read, cache_creation] = keys.map(|key| number(&usage[key]).map_or(0, |n| n as u64));
        Self { input, output, cache_read, cache_creation }
    }

    pub fn total(self) -> u64 {
        [self.output, self.cache_read, self.cache_creation].into_iter().fold(self.input, u64::saturating_add)
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_creation: self.cache_creation.saturating_add(other.cache_creation),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub id: String,
    pub tool: String,
    pub input: Value,
    /// The id of the call that started the subagent which made this one.
    pub parent: Option<String>,
    /// Calls made in one turn share it.
    pub message_id: String,
}

impl Call {
    pub fn command(&self) -> Option<&str> {
        self.input["command"].as_str()
    }

    pub fn path(&self) -> Option<&str> {
        ["file_path", "notebook_path"].iter().find_map(|key| self.input[key].as_str())
    }

    /// The part of the input that says most about the call.
    pub fn subject(&self) -> String {
        let described = || self.input["description"].as_str();
        self.command().or_else(|| self.path()).or_else(described).map_or_else(|| self.input.to_string(), str::to_owned)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallResult {
    pub id: String,
    pub is_error: bool,
    pub text: String,
}

impl CallResult {
    /// Claude Code turned the call down itself, as for an unknown tool or invalid input.
    pub fn refused(&self) -> bool {
        self.is_error && self.text.starts_with("<tool_use_error>")
    }
}

/// The `result` line, which is also the content of `claude-result.json`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Final {
    pub is_error: Option<bool>,
    pub subtype: String,
    pub text: String,
    pub terminal_reason: String,
    pub api_error_status: Option<u64>,
    pub turns: Option<u64>,
    /// By Claude Code's price list, also when nobody paid.
    pub cost_usd: f64,
    /// Over all models, subagents included.
    pub usage: Option<Usage>,
    /// Ids of the calls that were denied.
    pub denied: Vec<String>,
}

impl Final {
    pub fn read(line: &Value) -> Self {
        let of_model = |usage| {
            Usage::read(usage, ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"])
        };
        Self {
            is_error: line["is_error"].as_bool(),
            subtype: text(&line["subtype"]),
            text: text(&line["result"]),
            terminal_reason: text(&line["terminal_reason"]),
            api_error_status: line["api_error_status"].as_u64(),
            turns: line["num_turns"].as_u64(),
            cost_usd: number(&line["total_cost_usd"]).unwrap_or(0.0),
            usage: line["modelUsage"]
                .as_object()
                .map(|models| models.values().map(of_model).fold(Usage::default(), |a, b| a + b)),
            denied: items(&line["permission_denials"]).iter().map(|denial| text(&denial["tool_use_id"])).collect(),
        }
    }

    pub fn budget_spent(&self) -> bool {
        self.subtype == "error_max_budget_usd"
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Init {
        session_id: String,
        claude_version: String,
        model: String,
    },
    /// A model turn. It repeats, with the same id, on each line of that turn; its output count is not final.
    Turn {
        message_id: String,
        usage: Usage,
    },
    Text {
        text: String,
        parent: Option<String>,
    },
    Call(Call),
    Result(CallResult),
    Retry {
        attempt: u64,
        status: Option<u64>,
    },
    Final(Final),
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// What one line says. A line of an unknown type says nothing; one that is not JSON is `None`.
pub fn parse(line: &str) -> Option<Vec<Item>> {
    let line = parse_value(line).ok().filter(Value::is_object)?;
    let message = &line["message"];
    let blocks = items(&message["content"]).iter();
    let parent = || line["parent_tool_use_id"].as_str().map(str::to_owned);
    Some(match (line["type"].as_str(), line["subtype"].as_str()) {
        (Some("system"), Some("init")) => vec![Item::Init {
            session_id: text(&line["session_id"]),
            claude_version: text(&line["claude_code_version"]),
            model: text(&line["model"]),
        }],
        (Some("system"), Some("api_retry")) => {
            vec![Item::Retry { attempt: line["attempt"].as_u64().unwrap_or(0), status: line["error_status"].as_u64() }]
        }
        (Some("assistant"), _) => {
            let keys = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
            let turn = Item::Turn { message_id: text(&message["id"]), usage: Usage::read(&message["usage"], keys) };
            let said = blocks.filter_map(|block| match block["type"].as_str()? {
                "text" => Some(Item::Text { text: text(&block["text"]), parent: parent() }),
                "tool_use" => Some(Item::Call(Call {
                    id: text(&block["id"]),
                    tool: text(&block["name"]),
                    input: block["input"].clone(),
                    parent: parent(),
                    message_id: text(&message["id"]),
                })),
                _ => None,
            });
            [turn].into_iter().chain(said).collect()
        }
        (Some("user"), _) => blocks.filter(|block| block["type"] == "tool_result").map(result).collect(),
        (Some("result"), _) => vec![Item::Final(Final::read(&line))],
        _ => Vec::new(),
    })
}

fn result(block: &Value) -> Item {
    let content = &block["content"];
    let parts: Vec<&str> =
        content.as_str().into_iter().chain(items(content).iter().filter_map(|part| part["text"].as_str())).collect();
    Item::Result(CallResult {
        id: text(&block["tool_use_id"]),
        is_error: block["is_error"] == true,
        text: parts.join("\n"),
    })
}
