//! What both of our servers share of the Messages API.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

/// The API's own limit on a request.
pub const MAX_REQUEST_BYTES: usize = 32 << 20;

/// An error in the API's shape, which an agent will not retry.
pub fn non_retryable_error(status: StatusCode, message: &str) -> Response {
    let body =
        json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}});
    (status, [("x-should-retry", "false")], Json(body)).into_response()
}
