//! The scripted model's side of Google's Gemini API.

use std::collections::HashMap;

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::script_player::{RequestHistory, ScriptPlayer, ScriptedReply, ScriptedTurn, new_id};
use super::scripted_http::{
    SCRIPTED_FAILURE_MESSAGE, error_response, event_stream_response, header_value,
};
use crate::agent::ModelRequestSummary;
use crate::format::record::json::array_items;

fn text_of(content: &Value) -> String {
    array_items(&content["parts"])
        .iter()
        .filter_map(|part| part["text"].as_str())
        .collect()
}

fn response(model: &str, turn: &ScriptedTurn) -> Value {
    let thoughts = turn
        .thoughts
        .iter()
        .map(|text| json!({ "text": text, "thought": true }));
    let words = turn.text.iter().map(|text| json!({ "text": text }));
    let calls = turn.calls.iter().map(
        |(id, call)| json!({ "functionCall": { "id": id, "name": call.tool, "args": call.input } }),
    );
    let (parts, counts) = (
        thoughts.chain(words).chain(calls).collect::<Vec<_>>(),
        turn.token_counts(),
    );
    json!({
        "responseId": new_id("resp"), "modelVersion": model,
        "candidates": [{ "content": { "role": "model", "parts": parts }, "finishReason": "STOP" }],
        "usageMetadata": {
            "promptTokenCount": counts.input_including_cached(), "cachedContentTokenCount": counts.cache_read,
            "candidatesTokenCount": counts.output, "totalTokenCount": counts.input_including_cached() + counts.output,
        },
    })
}

/// `target` is `MODEL:METHOD`.
async fn answer(
    State(play): State<ScriptPlayer>,
    Path(target): Path<String>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let (model, method) = target.split_once(':').unwrap_or_default();
    if method == "countTokens" {
        return Json(json!({ "totalTokens": request.to_string().len() / 4 })).into_response();
    }
    let contents = array_items(&request["contents"]);
    let latest = || {
        contents
            .iter()
            .rev()
            .take_while(|content| content["role"] != "model")
    };
    let result = |part: &Value| {
        let result = &part["functionResponse"];
        Some((
            result["id"].as_str()?.to_owned(),
            result["response"].to_string(),
        ))
    };
    let results: HashMap<String, String> = latest()
        .flat_map(|content| array_items(&content["parts"]))
        .filter_map(result)
        .collect();
    let asked = ModelRequestSummary {
        header: &|name| header_value(&headers, name),
        offers_tools: !array_items(&request["tools"]).is_empty(),
        wants_json: request["generationConfig"]["responseMimeType"] == "application/json",
        latest_user_text: &latest().map(text_of).collect::<String>(),
    };
    let opening = contents.first().map(text_of).unwrap_or_default();
    match play.reply(
        &asked,
        &RequestHistory {
            opening_text: &opening,
            message_count: contents.len(),
            tool_results: &results,
        },
    ) {
        ScriptedReply::Turn(turn) if method == "streamGenerateContent" => {
            event_stream_response(&[response(model, &turn)])
        }
        ScriptedReply::Turn(turn) => Json(response(model, &turn)).into_response(),
        ScriptedReply::Failure(status) => error_response(
            status,
            json!({ "error": { "code": status, "message": SCRIPTED_FAILURE_MESSAGE } }),
        ),
    }
}

pub fn routes() -> Router<ScriptPlayer> {
    Router::new().route("/v1beta/models/{target}", post(answer))
}
