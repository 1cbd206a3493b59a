//! Advice that was worded for the command line, in the dashboard's words.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

static FLAG: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"--(provider|model|beacon|agent|via|scenario)\b( all\b)?").ok());

/// Names a setting in place of the flag that does the same.
pub fn replace_flags_with_settings(text: &str) -> Cow<'_, str> {
    let setting = |flag: &Captures<'_>| match &flag[1] {
        "scenario" => "scenarios".to_owned(),
        name if flag.get(2).is_some() => format!("settings, {name}: all"),
        name => format!("the setting {name}"),
    };
    FLAG.as_ref()
        .map_or(text.into(), |flag| flag.replace_all(text, setting))
}
