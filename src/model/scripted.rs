//! A Messages API server that plays a scenario's script.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::{DefaultBodyLimit, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::agent::{Agent, AgentName};
use crate::scenario::{Step, ToolCall};

/// One answer of the model.
#[derive(Clone)]
enum Turn {
    /// It ends the conversation.
    Say(String),
    /// Each tool's name and input.
    Call(Vec<(String, Value)>),
}

struct Subagent {
    prompt: String,
    turns: Vec<Turn>,
}

struct Play {
    main: Vec<Turn>,
    subagents: Vec<Subagent>,
    /// The subagent that each of Claude Code's agent ids was given.
    cast: Mutex<HashMap<String, usize>>,
}

fn turns(agent: &dyn Agent, steps: &[Step], subagents: &mut Vec<Subagent>) -> Vec<Turn> {
    let call = |call: &ToolCall| {
        let input = if call.input.is_null() { json!({}) } else { call.input.clone() };
        (call.tool.clone(), input)
    };
    let turn = |step: &Step| match step {
        Step::Say(text) => Turn::Say(text.clone()),
        Step::Tool(one) => Turn::Call(vec![call(one)]),
        Step::Parallel(calls) => Turn::Call(calls.iter().map(call).collect()),
        Step::Subagent { prompt, description, script } => {
            let turns = turns(agent, script, subagents);
            subagents.push(Subagent { prompt: prompt.trim().to_owned(), turns });
            Turn::Call(vec![call(&agent.subagent_call(prompt, description.as_deref().unwrap_or("Scripted subagent")))])
        }
    };
    steps.iter().map(turn).collect()
}

#[derive(Deserialize)]
struct Request {
    model: String,
    messages: Vec<Message>,
    #[serde(default)]
    stream: bool,
    #[serde(default)]
    output_config: Value,
}

#[derive(Deserialize)]
struct Message {
    role: String,
    content: Value,
}

impl Message {
    fn mentions(&self, text: &str) -> bool {
        let blocks = self.content.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str());
        blocks.chain(self.content.as_str()).any(|said| said.contains(text))
    }
}

impl Play {
    fn subagent(&self, id: &str, request: &Request) -> Option<&Subagent> {
        let mut cast = self.cast.lock().unwrap_or_else(PoisonError::into_inner);
        if !cast.contains_key(id) {
            let opening = request.messages.iter().find(|message| message.role == "user")?;
            let free =
                self.subagents.iter().enumerate().filter(|(index, _)| !cast.values().any(|taken| taken == index));
            let fitting = free.filter(|(_, subagent)| opening.mentions(&subagent.prompt));
            let (index, _) = fitting.min_by_key(|(_, subagent)| std::cmp::Reverse(subagent.prompt.len()))?;
            cast.insert(id.to_owned(), index);
        }
        self.subagents.get(*cast.get(id)?)
    }

    /// The count of earlier answers is the position in the script, which a retry does not move.
    fn turn(&self, agent: Option<&str>, request: &Request) -> (usize, Turn) {
        if !request.output_config["format"].is_null() {
            return (0, Turn::Say(r#"{"title":"Scripted session"}"#.into()));
        }
        let position = request.messages.iter().filter(|message| message.role == "assistant").count();
        let turns = match agent {
            Some(id) => self.subagent(id, request).map(|subagent| &subagent.turns),
            None => Some(&self.main),
        };
        (position, turns.and_then(|turns| turns.get(position)).cloned().unwrap_or_else(|| Turn::Say("Done.".into())))
    }
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}

fn message(model: &str, position: usize, turn: Turn) -> Value {
    let call = |(name, input)| json!({"type": "tool_use", "id": new_id("toolu"), "name": name, "input": input});
    let (content, stop_reason) = match turn {
        Turn::Say(text) => (vec![json!({"type": "text", "text": text})], "end_turn"),
        Turn::Call(calls) => (calls.into_iter().map(call).collect(), "tool_use"),
    };
    // Four different numbers, which also vary by turn, so that a swap or a repeat shows in the log.
    let vary = position % 13;
    json!({
        "id": new_id("msg"), "type": "message", "role": "assistant", "model": model,
        "content": content,
        "stop_reason": stop_reason, "stop_sequence": null,
        "usage": {
            "input_tokens": 211 + vary, "output_tokens": 37 + vary,
            "cache_read_input_tokens": 503 + vary, "cache_creation_input_tokens": 89 + vary,
        },
    })
}

fn as_event_stream(mut message: Value) -> String {
    let blocks = std::mem::replace(&mut message["content"], json!([]));
    let stop_reason = message["stop_reason"].take();
    let output_tokens = std::mem::replace(&mut message["usage"]["output_tokens"], json!(1));
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, block) in blocks.as_array().into_iter().flatten().enumerate() {
        let mut empty = block.clone();
        let delta = if block["type"] == "text" {
            json!({"type": "text_delta", "text": std::mem::replace(&mut empty["text"], json!(""))})
        } else {
            json!({"type": "input_json_delta", "partial_json": std::mem::replace(&mut empty["input"], json!({})).to_string()})
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": empty}));
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": stop_reason, "stop_sequence": null});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": output_tokens}}));
    events.push(json!({"type": "message_stop"}));
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default()))
        .collect()
}

async fn answer(State(play): State<Arc<Play>>, headers: HeaderMap, Json(request): Json<Request>) -> Response {
    let agent = headers.get("x-claude-code-agent-id").and_then(|id| id.to_str().ok());
    let (position, turn) = play.turn(agent, &request);
    let message = message(&request.model, position, turn);
    let id = [("request-id", new_id("req"))];
    if request.stream {
        (id, [("content-type", "text/event-stream")], as_event_stream(message)).into_response()
    } else {
        (id, Json(message)).into_response()
    }
}

/// `script` has its placeholders filled.
pub fn router(agent: AgentName, script: &[Step]) -> Router {
    let mut subagents = Vec::new();
    let main = turns(agent.get(), script, &mut subagents);
    let count_tokens = async |body: bytes::Bytes| Json(json!({"input_tokens": body.len() / 4}));
    Router::new()
        .route("/v1/messages", post(answer))
        .route("/v1/messages/count_tokens", post(count_tokens))
        .layer(DefaultBodyLimit::max(super::api::LARGEST_REQUEST))
        .with_state(Arc::new(Play { main, subagents, cast: Mutex::default() }))
}
