//! Serves the scripted (fake) model in the format of OpenAI's Chat Completions API. Its replies
//! come from the *script*, a scenario's list of steps for the model to take.

use std::collections::{HashMap, HashSet};

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::request_content::{OfferedTool, RequestContent};
use super::script_player::ScriptPlayer;
use super::scripted_http::{
    content_text, event_stream_body, event_stream_from_body, header_value, openai_error_response,
};
use super::scripted_reply::{CallWithId, ScriptedReply, ScriptedTurn, random_id};
use crate::agent::ModelRequestSummary;
use crate::format::record::json::array_items;

/// Returns the route that creates a completion.
pub fn routes() -> Router<ScriptPlayer> {
    Router::new().route("/v1/chat/completions", post(create_completion))
}

/// Responds to a request with the script's next turn, or with the error that the script asks for.
async fn create_completion(
    State(player): State<ScriptPlayer>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let messages = array_items(&request["messages"]);
    let is_from_model = |message: &Value| message["role"] == "assistant";
    let opening_messages = messages.split(is_from_model).next().unwrap_or_default();
    let latest_messages = messages.rsplit(is_from_model).next().unwrap_or_default();

    let mut offered_tools = Vec::new();
    for tool in array_items(&request["tools"]) {
        let function = &tool["function"];
        offered_tools.push(OfferedTool::new(&function["name"], &function["parameters"]));
    }
    let reply_format = request["response_format"]["type"].as_str();
    let summary = ModelRequestSummary {
        header: &|name| header_value(&headers, name),
        offers_tools: !offered_tools.is_empty(),
        wants_json: reply_format.is_some_and(|format| format.starts_with("json")),
        latest_user_text: &user_text(latest_messages),
    };
    let content = RequestContent {
        model: request["model"].as_str().unwrap_or_default().to_owned(),
        opening_text: user_text(opening_messages),
        message_count: messages.len(),
        tool_results: tool_results(latest_messages),
        failed_call_ids: HashSet::new(),
        offered_tools,
    };

    match player.reply(&summary, &content) {
        ScriptedReply::Turn(turn) if request["stream"] == true => {
            stream_turn(&content.model, &turn)
        }
        ScriptedReply::Turn(turn) => Json(whole_completion(&content.model, &turn)).into_response(),
        ScriptedReply::Failure(status) => openai_error_response(status),
    }
}

fn user_text(messages: &[Value]) -> String {
    messages
        .iter()
        .filter(|message| message["role"] == "user")
        .map(|message| content_text(&message["content"]))
        .collect()
}

/// Returns the results among these messages, by call id.
fn tool_results(messages: &[Value]) -> HashMap<String, String> {
    let mut results = HashMap::new();
    for message in messages {
        if let Some(call_id) = message["tool_call_id"].as_str() {
            results.insert(call_id.to_owned(), content_text(&message["content"]));
        }
    }
    results
}

/// Converts a turn to the body of a response that is not streamed.
fn whole_completion(model: &str, turn: &ScriptedTurn) -> Value {
    let choice =
        json!({ "index": 0, "message": build_message(turn), "finish_reason": finish_reason(turn) });
    json!({
        "id": random_id("chatcmpl"),
        "object": "chat.completion",
        "created": Timestamp::now().as_second(),
        "model": model,
        "choices": [choice],
        "usage": build_usage(turn),
    })
}

/// Streams a turn as two chunks: the whole message, and then its end with the token counts.
fn stream_turn(model: &str, turn: &ScriptedTurn) -> Response {
    let id = random_id("chatcmpl");
    let chunk = |delta: Value, finish_reason: Option<&str>| {
        json!({
            "id": id,
            "object": "chat.completion.chunk",
            "created": Timestamp::now().as_second(),
            "model": model,
            "choices": [{ "index": 0, "delta": delta, "finish_reason": finish_reason }],
        })
    };
    let mut last_chunk = chunk(json!({}), Some(finish_reason(turn)));
    last_chunk["usage"] = build_usage(turn);

    let events = event_stream_body(&[chunk(build_message(turn), None), last_chunk]);
    event_stream_from_body(events + "data: [DONE]\n\n")
}

fn build_message(turn: &ScriptedTurn) -> Value {
    let mut message = json!({ "role": "assistant", "content": turn.text });
    if !turn.thoughts.is_empty() {
        message["reasoning_content"] = turn.thoughts.join("\n").into();
    }

    let mut calls = Vec::new();
    for (index, CallWithId { id, call }) in turn.calls.iter().enumerate() {
        let function = json!({ "name": call.tool, "arguments": call.input.to_string() });
        calls.push(json!({ "index": index, "id": id, "type": "function", "function": function }));
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

fn finish_reason(turn: &ScriptedTurn) -> &'static str {
    if turn.calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    }
}

fn build_usage(turn: &ScriptedTurn) -> Value {
    let tokens = turn.token_counts();
    json!({
        "prompt_tokens": tokens.input_including_cached(),
        "prompt_tokens_details": { "cached_tokens": tokens.cache_read },
        "completion_tokens": tokens.output,
        "total_tokens": tokens.input_including_cached() + tokens.output,
    })
}
