//! Conventions of Anthropic's Messages API that our own model servers follow: the scripted (fake)
//! model, and the gateway to the real one.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

/// The size limit for a request, which is the same as the real API's.
pub const MAX_REQUEST_BYTES: usize = 32 << 20;

/// Returns an error response in the API's format, with a header that tells the agent not to retry.
pub fn non_retryable_error(status: StatusCode, message: &str) -> Response {
    let body = json!({
        "type": "error",
        "error": { "type": "invalid_request_error", "message": message },
    });
    (status, [("x-should-retry", "false")], Json(body)).into_response()
}
