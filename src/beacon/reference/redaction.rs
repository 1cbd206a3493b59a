//! Keeps secrets and very long text out of the reference log.

use std::sync::LazyLock;

use regex::Regex;

/// A shorter value is masked only where it is labelled.
const SHORTEST_REPEAT: usize = 8;
const CUT_MARK: &str = "...[truncated]";

/// Groups 1 and 2 stay, and the rest of a match goes. Quotes may be escaped, as inside a JSON string.
static SECRETS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let shapes = [
        r#"(?i-u:((?:api[_-]?key|token|secret|password|authorization)[a-z_]*\\*["']?\s*[:=]\s*\\*["']?(?:bearer\s+)?))[^\s"'\\,;]+"#,
        r"(?i-u:(bearer\s+)[a-z0-9._~+/=-]+)",
        r"()sk-[A-Za-z0-9_-]{20,}",
        r"()\bsk-[A-Za-z0-9_-]{6,}(…)",
    ];
    shapes
        .iter()
        .filter_map(|shape| Regex::new(shape).ok())
        .collect()
});

/// The agent may have cut a repeat short, so each start of the value goes too.
fn without_repeats(text: String, value: &str) -> String {
    let starts = (SHORTEST_REPEAT..=value.len())
        .rev()
        .filter_map(|length| value.get(..length));
    starts.fold(text, |text, start| text.replace(start, "[REDACTED]"))
}

/// Redacts before it cuts, so that a cut cannot leave half a secret.
pub fn redact_and_truncate(text: &str, limit: usize) -> String {
    let found = SECRETS.iter().flat_map(|shape| shape.captures_iter(text));
    let values: Vec<&str> = found
        .filter_map(|secret| secret.get_match().as_str().get(secret.get(1)?.len()..))
        .collect();
    let masked = SECRETS.iter().fold(text.to_owned(), |text, shape| {
        shape.replace_all(&text, "${1}[REDACTED]${2}").into_owned()
    });
    let text = values.into_iter().fold(masked, without_repeats);
    if text.len() <= limit {
        text
    } else {
        text[..text.floor_char_boundary(limit - CUT_MARK.len())].to_owned() + CUT_MARK
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_of_secret_goes_and_the_text_around_it_stays() {
        let hidden = "made-up-value-0123456789";
        for shape in [
            r#"TOKEN=\"@\" ls"#,
            "AWS_SECRET_ACCESS_KEY=@ ls",
            r#"{"password": "@"}"#,
            "Authorization: Bearer @",
            "token=@ and @",
        ] {
            assert_eq!(
                redact_and_truncate(&shape.replace('@', hidden), 99),
                shape.replace('@', "[REDACTED]")
            );
        }
        assert_eq!(
            redact_and_truncate(&format!("echo sk-ant-{hidden}"), 99),
            "echo [REDACTED]"
        );
        assert_eq!(
            redact_and_truncate("echo sk-Madeup1Key…[520 chars]", 99),
            "echo [REDACTED]…[520 chars]"
        );
        assert_eq!(redact_and_truncate(&"é".repeat(20), 19), "éé...[truncated]");
    }
}
