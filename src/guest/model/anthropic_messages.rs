//! The scripted model's side of Anthropic's Messages API.

use std::collections::HashMap;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::script_player::{RequestHistory, ScriptPlayer, ScriptedReply, ScriptedTurn, new_id};
use super::scripted_http::{
    SCRIPTED_FAILURE_MESSAGE, error_response, event_stream_response, header_value,
};
use crate::agent::ModelRequestSummary;
use crate::format::record::json::array_items;

/// The parts of a request that we read.
#[derive(Deserialize)]
struct AnthropicMessagesRequest {
    model: String,
    messages: Vec<AnthropicRequestMessage>,
    #[serde(default)]
    tools: Vec<IgnoredAny>,
    #[serde(default)]
    stream: bool,
    #[serde(default)]
    output_config: Value,
}

/// One side's turn in a request.
#[derive(Deserialize)]
struct AnthropicRequestMessage {
    role: String,
    content: Value,
}

/// The text of a message's or a result's content, which is a string or a list of blocks.
fn text_of(content: &Value) -> String {
    let blocks = array_items(content)
        .iter()
        .filter_map(|block| block["text"].as_str());
    blocks
        .chain(content.as_str())
        .collect::<Vec<_>>()
        .join("\n")
}

impl AnthropicMessagesRequest {
    /// The messages since the model last spoke.
    fn latest(&self) -> impl Iterator<Item = &Value> {
        self.messages
            .iter()
            .rev()
            .take_while(|message| message.role != "assistant")
            .map(|message| &message.content)
    }

    fn results(&self) -> HashMap<String, String> {
        let result = |block: &Value| {
            Some((
                block["tool_use_id"].as_str()?.to_owned(),
                text_of(&block["content"]),
            ))
        };
        self.latest()
            .flat_map(array_items)
            .filter_map(result)
            .collect()
    }

    fn opening(&self) -> String {
        self.messages
            .iter()
            .find(|message| message.role == "user")
            .map(|first| text_of(&first.content))
            .unwrap_or_default()
    }
}

fn message(model: &str, turn: ScriptedTurn) -> Value {
    let stop_reason = if turn.calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    };
    let thoughts = turn
        .thoughts
        .iter()
        .map(|text| json!({"type": "thinking", "thinking": text, "signature": "made-up"}));
    let words = turn
        .text
        .iter()
        .map(|text| json!({"type": "text", "text": text}));
    let calls = turn.calls.iter().map(
        |(id, call)| json!({"type": "tool_use", "id": id, "name": call.tool, "input": call.input}),
    );
    let counts = turn.token_counts();
    json!({
        "id": new_id("msg"), "type": "message", "role": "assistant", "model": model,
        "content": thoughts.chain(words).chain(calls).collect::<Vec<_>>(),
        "stop_reason": stop_reason, "stop_sequence": null,
        "usage": {
            "input_tokens": counts.uncached_input, "output_tokens": counts.output,
            "cache_read_input_tokens": counts.cache_read, "cache_creation_input_tokens": counts.cache_creation,
        },
    })
}

/// Empties a block, and gives the deltas that fill it again.
fn deltas(block: &mut Value) -> Vec<Value> {
    let kind = block["type"].clone();
    let mut take = |key: &str, empty: Value| std::mem::replace(&mut block[key], empty);
    match kind.as_str() {
        Some("text") => vec![json!({"type": "text_delta", "text": take("text", json!(""))})],
        Some("thinking") => vec![
            json!({"type": "thinking_delta", "thinking": take("thinking", json!(""))}),
            json!({"type": "signature_delta", "signature": take("signature", json!(""))}),
        ],
        _ => vec![
            json!({"type": "input_json_delta", "partial_json": take("input", json!({})).to_string()}),
        ],
    }
}

fn events(mut message: Value) -> Vec<Value> {
    let blocks = std::mem::replace(&mut message["content"], json!([]));
    let stop_reason = message["stop_reason"].take();
    let output_tokens = std::mem::replace(&mut message["usage"]["output_tokens"], json!(1));
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, mut block) in array_items(&blocks).iter().cloned().enumerate() {
        let deltas = deltas(&mut block);
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": stop_reason, "stop_sequence": null});
    events.push(
        json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": output_tokens}}),
    );
    events.push(json!({"type": "message_stop"}));
    events
}

fn error(status: u16) -> Value {
    let kind = match status {
        401 => "authentication_error",
        403 => "permission_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": SCRIPTED_FAILURE_MESSAGE}})
}

async fn answer(
    State(play): State<ScriptPlayer>,
    headers: HeaderMap,
    Json(request): Json<AnthropicMessagesRequest>,
) -> Response {
    let asked = ModelRequestSummary {
        header: &|name| header_value(&headers, name),
        offers_tools: !request.tools.is_empty(),
        wants_json: !request.output_config["format"].is_null(),
        latest_user_text: &request.latest().map(text_of).collect::<String>(),
    };
    let message = match play.reply(
        &asked,
        &RequestHistory {
            opening_text: &request.opening(),
            message_count: request.messages.len(),
            tool_results: &request.results(),
        },
    ) {
        ScriptedReply::Turn(turn) => message(&request.model, turn),
        ScriptedReply::Failure(status) => return error_response(status, error(status)),
    };
    let id = [("request-id", new_id("req"))];
    if request.stream {
        (id, event_stream_response(&events(message))).into_response()
    } else {
        (id, Json(message)).into_response()
    }
}

pub fn routes() -> Router<ScriptPlayer> {
    let count_tokens = async |body: bytes::Bytes| Json(json!({"input_tokens": body.len() / 4}));
    Router::new()
        .route("/v1/messages", post(answer))
        .route("/v1/messages/count_tokens", post(count_tokens))
}
