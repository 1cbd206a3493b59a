//! Serves the scripted (fake) model in the format of Google's Gemini API. Its replies come from the
//! *script*, a scenario's list of steps for the model to take.

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::request_content::{OfferedTool, RequestContent};
use super::script_player::ScriptPlayer;
use super::scripted_http::{
    COUNTED_BYTES_PER_TOKEN, SCRIPTED_FAILURE_MESSAGE, error_response, event_stream_response,
    header_value,
};
use super::scripted_reply::{CallWithId, ScriptedReply, ScriptedTurn, random_id};
use crate::agent::ModelRequestSummary;
use crate::format::record::json::array_items;

/// Returns the one route of the API. The last segment of its path is `MODEL:METHOD`.
pub fn routes() -> Router<ScriptPlayer> {
    Router::new().route("/v1beta/models/{target}", post(call_model_method))
}

/// Responds to `countTokens` with an estimate. Any other method gets the script's next turn, or the
/// error that the script asks for.
async fn call_model_method(
    State(player): State<ScriptPlayer>,
    Path(model_and_method): Path<String>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let (model, method) = model_and_method.split_once(':').unwrap_or_default();
    if method == "countTokens" {
        let token_count = request.to_string().len() / COUNTED_BYTES_PER_TOKEN;
        return Json(json!({ "totalTokens": token_count })).into_response();
    }

    let messages = array_items(&request["contents"]);
    let latest_user_text: String = messages_since_model_turn(messages)
        .map(message_text)
        .collect();
    let summary = ModelRequestSummary {
        header: &|name| header_value(&headers, name),
        offers_tools: !array_items(&request["tools"]).is_empty(),
        wants_json: request["generationConfig"]["responseMimeType"] == "application/json",
        latest_user_text: &latest_user_text,
    };

    let body = match player.reply(&summary, &read_content(model, &request)) {
        ScriptedReply::Turn(turn) => response_body(model, &turn),
        ScriptedReply::Failure(status) => {
            let error = json!({ "code": status, "message": SCRIPTED_FAILURE_MESSAGE });
            return error_response(status, json!({ "error": error }));
        }
    };
    if method == "streamGenerateContent" {
        event_stream_response(&[body])
    } else {
        Json(body).into_response()
    }
}

/// Returns the text parts of a message, joined together.
fn message_text(message: &Value) -> String {
    array_items(&message["parts"])
        .iter()
        .filter_map(|part| part["text"].as_str())
        .collect()
}

/// Returns the messages that follow the model's last turn, newest first.
fn messages_since_model_turn(messages: &[Value]) -> impl Iterator<Item = &Value> {
    messages
        .iter()
        .rev()
        .take_while(|message| message["role"] != "model")
}

/// Reads the messages and the tools of a request. Each result is kept as JSON text.
fn read_content(model: &str, request: &Value) -> RequestContent {
    let messages = array_items(&request["contents"]);
    let opening_messages = messages
        .iter()
        .take_while(|message| message["role"] != "model");
    let mut content = RequestContent {
        model: model.to_owned(),
        opening_text: opening_messages.map(message_text).collect(),
        message_count: messages.len(),
        ..RequestContent::default()
    };

    for message in messages_since_model_turn(messages) {
        for part in array_items(&message["parts"]) {
            let result = &part["functionResponse"];
            let Some(call_id) = result["id"].as_str() else {
                continue;
            };
            let response = &result["response"];
            content
                .tool_results
                .insert(call_id.to_owned(), response.to_string());
            if !response["error"].is_null() {
                content.failed_call_ids.insert(call_id.to_owned());
            }
        }
    }
    for group in array_items(&request["tools"]) {
        for tool in array_items(&group["functionDeclarations"]) {
            let schema = tool
                .get("parameters")
                .unwrap_or(&tool["parametersJsonSchema"]);
            content
                .offered_tools
                .push(OfferedTool::new(&tool["name"], schema));
        }
    }
    content
}

/// Converts a turn to the body of a response. A streamed response sends this as its only event.
fn response_body(model: &str, turn: &ScriptedTurn) -> Value {
    let mut parts = Vec::new();
    for thought in &turn.thoughts {
        parts.push(json!({ "text": thought, "thought": true }));
    }
    if let Some(text) = &turn.text {
        parts.push(json!({ "text": text }));
    }
    for CallWithId { id, call } in &turn.calls {
        parts.push(json!({ "functionCall": { "id": id, "name": call.tool, "args": call.input } }));
    }

    let tokens = turn.token_counts();
    json!({
        "responseId": random_id("resp"),
        "modelVersion": model,
        "candidates": [{ "content": { "role": "model", "parts": parts }, "finishReason": "STOP" }],
        "usageMetadata": {
            "promptTokenCount": tokens.input_including_cached(),
            "cachedContentTokenCount": tokens.cache_read,
            "candidatesTokenCount": tokens.output,
            "totalTokenCount": tokens.input_including_cached() + tokens.output,
        },
    })
}
