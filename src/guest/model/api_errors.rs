//! What it means when the model's API does not answer a call.

use crate::base::error::UserError;

/// A refusal that no retry will cure.
pub fn permanent_api_error(status: u16, message: &str) -> Option<UserError> {
    let (said, lower) = (
        crate::base::text::excerpt(message, 200),
        message.to_lowercase(),
    );
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let (what, fix) = match status {
        400 | 403 | 429
            if mentions(&[
                "usage limit",
                "spend limit",
                "spend_limit",
                "spending limit",
            ]) =>
        {
            (
                "the key's account has reached its spend limit",
                "raise the limit, or use --model scripted",
            )
        }
        401 | 403 => (
            "the API rejected the key",
            "give a valid key; `beacon-sandbox doctor --model live` shows which one is used",
        ),
        400 | 402 if status == 402 || mentions(&["credit balance"]) => (
            "the key's account has no credit",
            "add credit to it, or use --model scripted",
        ),
        404 if mentions(&["model"]) => (
            "the API has no such model for this key",
            "name another `model` in the scenario, or use a newer agent",
        ),
        _ => return None,
    };
    Some(UserError::new(format!("{what} ({status}: {said})")).with_fix(fix))
}

/// Whether another try may go well: the API was busy or broken, or the model declined, which has no status.
pub fn is_transient_failure(status: Option<u16>) -> bool {
    matches!(status, None | Some(200 | 408 | 429 | 500..))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lasting_cause_is_named_and_a_passing_one_is_not() {
        let cause =
            |status, message| permanent_api_error(status, message).map(|problem| problem.what);
        assert!(
            cause(400, "You have reached your specified API usage limits")
                .unwrap()
                .contains("spend limit")
        );
        assert!(
            cause(429, "You have reached your API usage limits")
                .unwrap()
                .contains("spend limit")
        );
        assert!(
            cause(404, "model: claude-none")
                .unwrap()
                .contains("no such model")
        );
        assert_eq!(
            [
                cause(429, "rate limit exceeded"),
                cause(529, "Overloaded"),
                cause(404, "no route")
            ],
            [None, None, None]
        );
    }
}
