//! Serves the scripted (fake) model in the format of Anthropic's Messages API. Its replies come
//! from the *script*, a scenario's list of steps for the model to take.

use std::mem;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use super::request_content::{OfferedTool, RequestContent};
use super::script_player::ScriptPlayer;
use super::scripted_http::{
    COUNTED_BYTES_PER_TOKEN, SCRIPTED_FAILURE_MESSAGE, content_text, error_response,
    event_stream_response, header_value,
};
use super::scripted_reply::{CallWithId, ScriptedReply, ScriptedTurn, random_id};
use crate::agent::ModelRequestSummary;
use crate::format::record::json::array_items;

/// The fields of a Messages API request that the scripted model reads.
#[derive(Deserialize)]
struct AnthropicMessagesRequest {
    model: String,
    messages: Vec<AnthropicRequestMessage>,
    #[serde(default)]
    tools: Vec<Value>,
    /// Whether the reply must be sent as server-sent events.
    #[serde(default)]
    stream: bool,
    /// The options for the reply. A `format` field in them asks for JSON.
    #[serde(default)]
    output_config: Value,
}

/// One message in a request's history.
#[derive(Deserialize)]
struct AnthropicRequestMessage {
    role: String,
    /// A string, or a list of content blocks.
    content: Value,
}

impl AnthropicMessagesRequest {
    /// Returns the content of each message since the model's last turn, newest first.
    fn contents_since_model_turn(&self) -> impl Iterator<Item = &Value> {
        self.messages
            .iter()
            .rev()
            .take_while(|message| message.role != "assistant")
            .map(|message| &message.content)
    }

    fn to_content(&self) -> RequestContent {
        let mut content = RequestContent {
            model: self.model.clone(),
            opening_text: self.opening_text(),
            message_count: self.messages.len(),
            ..RequestContent::default()
        };
        for block in self.contents_since_model_turn().flat_map(array_items) {
            let Some(call_id) = block["tool_use_id"].as_str() else {
                continue;
            };
            let text = content_text(&block["content"]);
            content.tool_results.insert(call_id.to_owned(), text);
            if block["is_error"] == true {
                content.failed_call_ids.insert(call_id.to_owned());
            }
        }
        for tool in &self.tools {
            let offered = OfferedTool::new(&tool["name"], &tool["input_schema"]);
            content.offered_tools.push(offered);
        }
        content
    }

    /// Returns the text of the user's first message.
    fn opening_text(&self) -> String {
        self.messages
            .iter()
            .find(|message| message.role == "user")
            .map(|message| content_text(&message.content))
            .unwrap_or_default()
    }
}

/// Returns the routes that create a message and count a request's tokens.
pub fn routes() -> Router<ScriptPlayer> {
    Router::new()
        .route("/v1/messages", post(create_message))
        .route("/v1/messages/count_tokens", post(count_tokens))
}

async fn count_tokens(body: Bytes) -> Json<Value> {
    Json(json!({ "input_tokens": body.len() / COUNTED_BYTES_PER_TOKEN }))
}

/// Responds to a request with the script's next turn, or with the error that the script asks for.
async fn create_message(
    State(player): State<ScriptPlayer>,
    headers: HeaderMap,
    Json(request): Json<AnthropicMessagesRequest>,
) -> Response {
    let latest_user_text: String = request
        .contents_since_model_turn()
        .map(content_text)
        .collect();
    let summary = ModelRequestSummary {
        header: &|name| header_value(&headers, name),
        offers_tools: !request.tools.is_empty(),
        wants_json: !request.output_config["format"].is_null(),
        latest_user_text: &latest_user_text,
    };

    let message = match player.reply(&summary, &request.to_content()) {
        ScriptedReply::Turn(turn) => build_message(&request.model, &turn),
        ScriptedReply::Failure(status) => return error_response(status, error_body(status)),
    };
    let id_header = [("request-id", random_id("req"))];
    if request.stream {
        (id_header, event_stream_response(&stream_events(message))).into_response()
    } else {
        (id_header, Json(message)).into_response()
    }
}

/// Converts a turn to the body of a response that is not streamed.
fn build_message(model: &str, turn: &ScriptedTurn) -> Value {
    let mut blocks = Vec::new();
    for thought in &turn.thoughts {
        blocks.push(json!({ "type": "thinking", "thinking": thought, "signature": "made-up" }));
    }
    if let Some(text) = &turn.text {
        blocks.push(json!({ "type": "text", "text": text }));
    }
    for CallWithId { id, call } in &turn.calls {
        blocks
            .push(json!({ "type": "tool_use", "id": id, "name": call.tool, "input": call.input }));
    }

    let stop_reason = if turn.calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    };
    let tokens = turn.token_counts();
    json!({
        "id": random_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": stop_reason,
        "stop_sequence": null,
        "usage": {
            "input_tokens": tokens.uncached_input,
            "output_tokens": tokens.output,
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": tokens.cache_creation,
        },
    })
}

/// Splits a complete message into the sequence of events that streams it.
fn stream_events(mut message: Value) -> Vec<Value> {
    // The first event holds the message without the parts that later events deliver. Its output
    // count of 1 is a placeholder, which the `message_delta` event replaces.
    let blocks = mem::replace(&mut message["content"], json!([]));
    let stop_reason = message["stop_reason"].take();
    let output_tokens = mem::replace(&mut message["usage"]["output_tokens"], json!(1));
    let mut events = vec![json!({ "type": "message_start", "message": message })];

    for (index, mut block) in array_items(&blocks).iter().cloned().enumerate() {
        let deltas = move_content_into_deltas(&mut block);
        events
            .push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        for delta in deltas {
            events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
        }
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }

    events.push(json!({
        "type": "message_delta",
        "delta": { "stop_reason": stop_reason, "stop_sequence": null },
        "usage": { "output_tokens": output_tokens },
    }));
    events.push(json!({ "type": "message_stop" }));
    events
}

/// Empties a content block, and returns the deltas from which a client rebuilds its content.
fn move_content_into_deltas(block: &mut Value) -> Vec<Value> {
    match block["type"].as_str() {
        Some("text") => {
            let text = mem::replace(&mut block["text"], json!(""));
            vec![json!({ "type": "text_delta", "text": text })]
        }
        Some("thinking") => {
            let thinking = mem::replace(&mut block["thinking"], json!(""));
            let signature = mem::replace(&mut block["signature"], json!(""));
            vec![
                json!({ "type": "thinking_delta", "thinking": thinking }),
                json!({ "type": "signature_delta", "signature": signature }),
            ]
        }
        _ => {
            let tool_input = mem::replace(&mut block["input"], json!({}));
            vec![json!({ "type": "input_json_delta", "partial_json": tool_input.to_string() })]
        }
    }
}

/// Returns the body of an error response, with the error type that goes with the HTTP status.
fn error_body(status: u16) -> Value {
    let error_type = match status {
        401 => "authentication_error",
        403 => "permission_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({
        "type": "error",
        "error": { "type": error_type, "message": SCRIPTED_FAILURE_MESSAGE },
    })
}
