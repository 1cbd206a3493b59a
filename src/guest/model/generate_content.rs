//! The scripted model's side of Google's Gemini API.

use std::collections::HashMap;

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::play::{History, Play, Reply, Turn, new_id};
use super::wire::{FAILURE, event_stream, failure, header_of};
use crate::agent::ModelRequest;
use crate::format::record::json::items;

fn text_of(content: &Value) -> String {
    items(&content["parts"])
        .iter()
        .filter_map(|part| part["text"].as_str())
        .collect()
}

fn response(model: &str, turn: &Turn) -> Value {
    let thoughts = turn
        .thoughts
        .iter()
        .map(|text| json!({ "text": text, "thought": true }));
    let words = turn.words.iter().map(|text| json!({ "text": text }));
    let calls = turn.calls.iter().map(
        |(id, call)| json!({ "functionCall": { "id": id, "name": call.tool, "args": call.input } }),
    );
    let (parts, counts) = (
        thoughts.chain(words).chain(calls).collect::<Vec<_>>(),
        turn.counts(),
    );
    json!({
        "responseId": new_id("resp"), "modelVersion": model,
        "candidates": [{ "content": { "role": "model", "parts": parts }, "finishReason": "STOP" }],
        "usageMetadata": {
            "promptTokenCount": counts.input(), "cachedContentTokenCount": counts.cache_read,
            "candidatesTokenCount": counts.output, "totalTokenCount": counts.input() + counts.output,
        },
    })
}

/// `target` is `MODEL:METHOD`.
async fn answer(
    State(play): State<Play>,
    Path(target): Path<String>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let (model, method) = target.split_once(':').unwrap_or_default();
    if method == "countTokens" {
        return Json(json!({ "totalTokens": request.to_string().len() / 4 })).into_response();
    }
    let contents = items(&request["contents"]);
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
        .flat_map(|content| items(&content["parts"]))
        .filter_map(result)
        .collect();
    let asked = ModelRequest {
        header: &|name| header_of(&headers, name),
        offers_tools: !items(&request["tools"]).is_empty(),
        wants_json: request["generationConfig"]["responseMimeType"] == "application/json",
        latest_words: &latest().map(text_of).collect::<String>(),
    };
    let opening = contents.first().map(text_of).unwrap_or_default();
    match play.reply(
        &asked,
        &History {
            opening: &opening,
            length: contents.len(),
            results: &results,
        },
    ) {
        Reply::Turn(turn) if method == "streamGenerateContent" => {
            event_stream(&[response(model, &turn)])
        }
        Reply::Turn(turn) => Json(response(model, &turn)).into_response(),
        Reply::Failure(status) => failure(
            status,
            json!({ "error": { "code": status, "message": FAILURE } }),
        ),
    }
}

pub fn routes() -> Router<Play> {
    Router::new().route("/v1beta/models/{target}", post(answer))
}
