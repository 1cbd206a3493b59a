//! The scripted model's side of OpenAI's Responses API.

use std::collections::HashMap;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::script_player::{RequestHistory, ScriptPlayer, ScriptedReply, ScriptedTurn, new_id};
use super::scripted_http::{
    SCRIPTED_FAILURE_MESSAGE, error_response, event_stream_response, header_value,
};
use crate::agent::ModelRequestSummary;
use crate::format::record::json::array_items;
use crate::format::scenario::NativeToolCall;

/// The text of a content, which is a string or a list of parts.
fn text_of(content: &Value) -> String {
    array_items(content)
        .iter()
        .filter_map(|part| part["text"].as_str())
        .chain(content.as_str())
        .collect::<Vec<_>>()
        .join("\n")
}

fn is_models(item: &Value) -> bool {
    item["role"] == "assistant"
        || item["type"]
            .as_str()
            .is_some_and(|kind| kind.ends_with("_call"))
}

/// A tool whose input is plain text is a custom one. `NAMESPACE__NAME` is a tool in a namespace.
fn call_item(id: &str, NativeToolCall { tool, input }: &NativeToolCall) -> Value {
    let mut item = match input {
        Value::String(text) => json!({ "type": "custom_tool_call", "input": text }),
        arguments => json!({ "type": "function_call", "arguments": arguments.to_string() }),
    };
    (item["id"], item["call_id"], item["name"]) =
        (new_id("fc").into(), id.into(), tool.as_str().into());
    if let Some((namespace, name)) = tool.rsplit_once("__") {
        (item["namespace"], item["name"]) = (namespace.into(), name.into());
    }
    item
}

fn events(turn: &ScriptedTurn) -> Vec<Value> {
    let thought = |text| json!({ "type": "reasoning", "id": new_id("rs"), "summary": [{ "type": "summary_text", "text": text }] });
    let words = |text| json!({ "type": "message", "id": new_id("msg"), "role": "assistant", "content": [{ "type": "output_text", "text": text }] });
    let calls = turn.calls.iter().map(|(id, call)| call_item(id, call));
    let output = turn
        .thoughts
        .iter()
        .map(thought)
        .chain(turn.text.iter().map(words))
        .chain(calls);
    let (id, counts) = (new_id("resp"), turn.token_counts());
    let usage = json!({
        "input_tokens": counts.input_including_cached(), "input_tokens_details": { "cached_tokens": counts.cache_read },
        "output_tokens": counts.output, "total_tokens": counts.input_including_cached() + counts.output,
    });
    let mut events = vec![json!({ "type": "response.created", "response": { "id": id } })];
    events.extend(output.map(|item| json!({ "type": "response.output_item.done", "item": item })));
    events.push(json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }));
    events
}

async fn answer(
    State(play): State<ScriptPlayer>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let input = array_items(&request["input"]);
    let latest = || input.iter().rev().take_while(|item| !is_models(item));
    let results: HashMap<String, String> = latest()
        .filter_map(|item| {
            Some((
                item["call_id"].as_str()?.to_owned(),
                text_of(&item["output"]),
            ))
        })
        .collect();
    let asked = ModelRequestSummary {
        header: &|name| header_value(&headers, name),
        offers_tools: !array_items(&request["tools"]).is_empty(),
        wants_json: request["text"]["format"].is_object(),
        latest_user_text: &latest()
            .map(|item| text_of(&item["content"]))
            .collect::<String>(),
    };
    let opening: String = input
        .iter()
        .take_while(|item| !is_models(item))
        .map(|item| text_of(&item["content"]))
        .collect();
    match play.reply(
        &asked,
        &RequestHistory {
            opening_text: &opening,
            message_count: input.len(),
            tool_results: &results,
        },
    ) {
        ScriptedReply::Turn(turn) => event_stream_response(&events(&turn)),
        ScriptedReply::Failure(status) => error_response(
            status,
            json!({ "error": { "type": "server_error", "message": SCRIPTED_FAILURE_MESSAGE } }),
        ),
    }
}

pub fn routes() -> Router<ScriptPlayer> {
    Router::new().route("/v1/responses", post(answer))
}
