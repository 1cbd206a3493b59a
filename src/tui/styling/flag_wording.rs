//! Rewords messages that mention command-line flags, so that they make sense in the dashboard.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Matches a flag that has an equivalent in the dashboard. Group 1 is the flag's name, and group 2
/// matches if its value is `all`.
static FLAG_PATTERN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"--(provider|model|beacon|agent|via|scenario)\b( all\b)?").ok());

/// Replaces each flag in `text` with the dashboard's equivalent. For example, `--model` becomes
/// `the setting model`.
pub fn replace_flags_with_settings(text: &str) -> Cow<'_, str> {
    match FLAG_PATTERN.as_ref() {
        Some(pattern) => pattern.replace_all(text, dashboard_wording),
        None => text.into(),
    }
}

/// Returns the replacement for one match of [`FLAG_PATTERN`].
fn dashboard_wording(captures: &Captures<'_>) -> String {
    let flag_name = &captures[1];
    let is_value_all = captures.get(2).is_some();
    // Scenarios are chosen from a list in the dashboard, and are not a setting.
    if flag_name == "scenario" {
        "scenarios".to_owned()
    } else if is_value_all {
        format!("settings, {flag_name}: all")
    } else {
        format!("the setting {flag_name}")
    }
}
