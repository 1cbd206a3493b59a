//! Serves the scripted (fake) model in the format of OpenAI's Responses API. Its replies come from
//! the *script*, a scenario's list of steps for the model to take.
//!
//! In this API, a conversation is a list of *items*: messages, reasoning, tool calls and results.

use std::collections::{HashMap, HashSet};

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::request_content::{OfferedTool, RequestContent};
use super::script_player::ScriptPlayer;
use super::scripted_http::{
    content_text, event_stream_response, header_value, openai_error_response,
};
use super::scripted_reply::{CallWithId, ScriptedReply, ScriptedTurn, random_id};
use crate::agent::ModelRequestSummary;
use crate::format::record::json::array_items;
use crate::format::scenario::NativeToolCall;

/// Returns the route that creates a response. The reply is always streamed.
pub fn routes() -> Router<ScriptPlayer> {
    Router::new().route("/v1/responses", post(create_response))
}

/// Responds to a request with the script's next turn, or with the error that the script asks for.
async fn create_response(
    State(player): State<ScriptPlayer>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let items = array_items(&request["input"]);
    let latest_user_text: String = items_since_model_turn(items).map(item_text).collect();
    let opening_text: String = items
        .iter()
        .take_while(|item| !is_from_model(item))
        .map(item_text)
        .collect();

    let summary = ModelRequestSummary {
        header: &|name| header_value(&headers, name),
        offers_tools: !array_items(&request["tools"]).is_empty(),
        wants_json: request["text"]["format"].is_object(),
        latest_user_text: &latest_user_text,
    };
    let content = RequestContent {
        model: request["model"].as_str().unwrap_or_default().to_owned(),
        opening_text,
        message_count: items.len(),
        tool_results: tool_results(items),
        failed_call_ids: HashSet::new(),
        offered_tools: offered_tools(&request["tools"]),
    };
    match player.reply(&summary, &content) {
        ScriptedReply::Turn(turn) => event_stream_response(&stream_events(&turn)),
        ScriptedReply::Failure(status) => openai_error_response(status),
    }
}

/// Lists the tools of a request. One in a namespace is called `NAMESPACE__NAME`, and one that the
/// API itself provides has only a type.
fn offered_tools(tools: &Value) -> Vec<OfferedTool> {
    let mut offered = Vec::new();
    for tool in array_items(tools) {
        let name = tool.get("name").unwrap_or(&tool["type"]);
        let outer = OfferedTool::new(name, &tool["parameters"]);
        for mut inner in offered_tools(&tool["tools"]) {
            inner.name = format!("{}__{}", outer.name, inner.name);
            offered.push(inner);
        }
        offered.push(outer);
    }
    offered
}

/// Returns whether an item is one of the model's messages or tool calls.
fn is_from_model(item: &Value) -> bool {
    let is_tool_call = item["type"]
        .as_str()
        .is_some_and(|item_type| item_type.ends_with("_call"));
    is_tool_call || item["role"] == "assistant"
}

fn item_text(item: &Value) -> String {
    content_text(&item["content"])
}

/// Returns the items that follow the model's last turn, newest first.
fn items_since_model_turn(items: &[Value]) -> impl Iterator<Item = &Value> {
    items.iter().rev().take_while(|item| !is_from_model(item))
}

/// Returns the results of the calls in the model's last turn, by call id.
fn tool_results(items: &[Value]) -> HashMap<String, String> {
    let mut results = HashMap::new();
    for item in items_since_model_turn(items) {
        if let Some(call_id) = item["call_id"].as_str() {
            results.insert(call_id.to_owned(), content_text(&item["output"]));
        }
    }
    results
}

/// Converts a turn to the sequence of events that streams it.
fn stream_events(turn: &ScriptedTurn) -> Vec<Value> {
    let response_id = random_id("resp");
    let mut events = vec![json!({ "type": "response.created", "response": { "id": response_id } })];
    for item in output_items(turn) {
        events.push(json!({ "type": "response.output_item.done", "item": item }));
    }

    let tokens = turn.token_counts();
    let usage = json!({
        "input_tokens": tokens.input_including_cached(),
        "input_tokens_details": { "cached_tokens": tokens.cache_read },
        "output_tokens": tokens.output,
        "total_tokens": tokens.input_including_cached() + tokens.output,
    });
    events.push(json!({
        "type": "response.completed",
        "response": { "id": response_id, "usage": usage },
    }));
    events
}

/// Returns an item for each of a turn's thoughts, for its text and for each of its calls.
fn output_items(turn: &ScriptedTurn) -> Vec<Value> {
    let mut items = Vec::new();
    for thought in &turn.thoughts {
        items.push(json!({
            "type": "reasoning",
            "id": random_id("rs"),
            "summary": [{ "type": "summary_text", "text": thought }],
        }));
    }
    if let Some(text) = &turn.text {
        items.push(json!({
            "type": "message",
            "id": random_id("msg"),
            "role": "assistant",
            "content": [{ "type": "output_text", "text": text }],
        }));
    }
    for CallWithId { id, call } in &turn.calls {
        items.push(tool_call_item(id, call));
    }
    items
}

/// Converts a tool call to an item. A call whose input is plain text is a "custom" tool call, and a
/// tool called `NAMESPACE__NAME` is the tool `NAME` in that namespace.
fn tool_call_item(call_id: &str, call: &NativeToolCall) -> Value {
    let mut item = match &call.input {
        Value::String(text) => json!({ "type": "custom_tool_call", "input": text }),
        arguments => json!({ "type": "function_call", "arguments": arguments.to_string() }),
    };
    item["id"] = random_id("fc").into();
    item["call_id"] = call_id.into();
    item["name"] = call.tool.as_str().into();
    if let Some((namespace, name)) = call.tool.rsplit_once("__") {
        item["namespace"] = namespace.into();
        item["name"] = name.into();
    }
    item
}
