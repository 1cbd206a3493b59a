//! Claude Code, and the model it talks to.

pub mod claude;
pub mod credential;
pub mod live;
mod meter;
mod npmrc;
pub mod scripted;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

/// The Messages API's own limit on a request.
const LARGEST_REQUEST: usize = 32 << 20;

/// An error in the Messages API's shape, which Claude Code will not retry.
fn api_error(status: StatusCode, message: &str) -> Response {
    let body = json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}});
    (status, [("x-should-retry", "false")], Json(body)).into_response()
}
