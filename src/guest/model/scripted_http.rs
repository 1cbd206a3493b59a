//! What the scripted model's three APIs share.

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::Value;

pub const SCRIPTED_FAILURE_MESSAGE: &str = "The script fails here.";

pub fn header_value(headers: &HeaderMap, name: &str) -> Option<String> {
    Some(headers.get(name)?.to_str().ok()?.to_owned())
}

/// Server-sent events, each named by its `type` if it has one.
pub fn event_stream_response(events: &[Value]) -> Response {
    let named = |event: &Value| {
        event["type"]
            .as_str()
            .map(|name| format!("event: {name}\n"))
            .unwrap_or_default()
    };
    let body: String = events
        .iter()
        .map(|event| format!("{}data: {event}\n\n", named(event)))
        .collect();
    // JSON allows these as they are, and a reader in JavaScript takes them for the end of a line.
    let body = body
        .replace('\u{2028}', "\\u2028")
        .replace('\u{2029}', "\\u2029");
    ([("content-type", "text/event-stream")], body).into_response()
}

pub fn error_response(status: u16, body: Value) -> Response {
    (
        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
        Json(body),
    )
        .into_response()
}
