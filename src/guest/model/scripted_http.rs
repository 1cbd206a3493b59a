//! Helpers for reading requests and building responses, which the APIs of the scripted (fake)
//! model share.

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::format::record::json::array_items;

/// The message of the error that is returned when the script makes the API fail.
pub const SCRIPTED_FAILURE_MESSAGE: &str = "The script fails here.";
/// When an agent asks for a token count, this many bytes of its request count as one token.
pub const COUNTED_BYTES_PER_TOKEN: usize = 4;

/// Returns the value of a header, or `None` if it is absent or is not ASCII text.
pub fn header_value(headers: &HeaderMap, name: &str) -> Option<String> {
    let value = headers.get(name)?.to_str().ok()?;
    Some(value.to_owned())
}

/// Returns the text of a message's or a tool result's content, as Anthropic and OpenAI write it:
/// either a string, or a list of parts whose `text` fields are then joined by newlines.
pub fn content_text(content: &Value) -> String {
    if let Some(text) = content.as_str() {
        return text.to_owned();
    }
    let texts: Vec<&str> = array_items(content)
        .iter()
        .filter_map(|part| part["text"].as_str())
        .collect();
    texts.join("\n")
}

/// Returns a response of server-sent events. An event that has a `type` field is named after it.
pub fn event_stream_response(events: &[Value]) -> Response {
    event_stream_from_body(event_stream_body(events))
}

/// Returns a response of server-sent events that are already written out.
pub fn event_stream_from_body(body: String) -> Response {
    ([("content-type", "text/event-stream")], body).into_response()
}

/// Writes out server-sent events.
pub fn event_stream_body(events: &[Value]) -> String {
    let mut body = String::new();
    for event in events {
        if let Some(name) = event["type"].as_str() {
            body.push_str(&format!("event: {name}\n"));
        }
        body.push_str(&format!("data: {event}\n\n"));
    }

    // JSON allows these two characters unescaped, but a JavaScript client reads them as line ends.
    body.replace('\u{2028}', "\\u2028")
        .replace('\u{2029}', "\\u2029")
}

/// Returns a JSON response with this status, or with 500 if `status` is not a valid HTTP status.
pub fn error_response(status: u16, body: Value) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, Json(body)).into_response()
}

/// Returns the error that the script asks for, as both of OpenAI's APIs write it.
pub fn openai_error_response(status: u16) -> Response {
    let error = json!({ "type": "server_error", "message": SCRIPTED_FAILURE_MESSAGE });
    error_response(status, json!({ "error": error }))
}
