//! Classifies the errors that the model's API returns, by whether a retry could succeed.

use crate::base::error::UserError;
use crate::base::text::excerpt;

/// How many columns of the API's own message are quoted in an error.
const QUOTED_MESSAGE_WIDTH: usize = 200;
/// The phrases with which the API says that an account has reached its spend limit.
const SPEND_LIMIT_PHRASES: [&str; 4] = [
    "usage limit",
    "spend limit",
    "spend_limit",
    "spending limit",
];

/// Returns an error for the user if this HTTP status and message have a known cause that no retry
/// can fix, such as an invalid key. Returns `None` for any other failure.
pub fn permanent_api_error(status: u16, message: &str) -> Option<UserError> {
    let lowercase_message = message.to_lowercase();
    let mentions = |phrase: &str| lowercase_message.contains(phrase);
    let error = |cause: &str, fix: &str| {
        let quoted_message = excerpt(message, QUOTED_MESSAGE_WIDTH);
        UserError::new(format!("{cause} ({status}: {quoted_message})")).with_fix(fix)
    };

    // This comes first, because a 403 about the spend limit does not mean that the key is invalid.
    if matches!(status, 400 | 403 | 429) && SPEND_LIMIT_PHRASES.into_iter().any(mentions) {
        return Some(error(
            "the key's account has reached its spend limit",
            "raise the limit, or use --model scripted",
        ));
    }
    if matches!(status, 401 | 403) {
        return Some(error(
            "the API rejected the key",
            "give a valid key; `beacon-sandbox doctor --model live` shows which one is used",
        ));
    }
    if status == 402 || (status == 400 && mentions("credit balance")) {
        return Some(error(
            "the key's account has no credit",
            "add credit to it, or use --model scripted",
        ));
    }
    if status == 404 && mentions("model") {
        return Some(error(
            "the API has no such model for this key",
            "name another `model` in the scenario, or use a newer agent",
        ));
    }
    None
}

/// Returns whether a failure with this HTTP status may not recur, because the API was busy or
/// broken. 200 counts, because a streamed response can fail after its status has been sent. A
/// `status` of `None` means that the model declined to answer, which is also transient.
pub fn is_transient_failure(status: Option<u16>) -> bool {
    matches!(status, None | Some(200 | 408 | 429 | 500..))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_permanent_error_names_its_cause() {
        for (status, message, cause) in [
            (
                400,
                "You have reached your specified API usage limits",
                "spend limit",
            ),
            (429, "You have reached your API usage limits", "spend limit"),
            (404, "model: claude-none", "no such model"),
        ] {
            let error = permanent_api_error(status, message).unwrap();
            assert!(error.what.contains(cause), "{error}");
        }
    }

    #[test]
    fn other_failures_are_not_permanent() {
        assert_eq!(permanent_api_error(429, "rate limit exceeded"), None);
        assert_eq!(permanent_api_error(529, "Overloaded"), None);
        assert_eq!(permanent_api_error(404, "no route"), None);
    }
}
