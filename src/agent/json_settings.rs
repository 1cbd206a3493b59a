//! Reads the parts of JSON settings files that several agents have in common.

use regex::Regex;
use serde_json::Value;

use super::beacon_integration::InstalledHook;
use super::parse_helpers::object_members;
use crate::format::record::json::array_items;

/// Returns the hooks whose command mentions Beacon. The settings list groups of commands by event,
/// as in `{"hooks": {"Stop": [{"matcher": "*", "hooks": [{"command": "..."}]}]}}`. Text that is not
/// valid JSON has no hooks.
pub fn find_beacon_hooks(settings_text: &str) -> Vec<InstalledHook> {
    let settings: Value = serde_json::from_str(settings_text).unwrap_or_default();
    let mut beacon_hooks = Vec::new();
    for (event_name, groups) in object_members(&settings["hooks"]) {
        for group in array_items(groups) {
            let matcher = match group["matcher"].as_str() {
                // These match everything, which is the same as having no matcher.
                Some("" | "*") => None,
                matcher => matcher,
            };
            for hook in array_items(&group["hooks"]) {
                if let Some(command) = hook["command"].as_str()
                    && command.contains("beacon")
                {
                    beacon_hooks.push(InstalledHook {
                        event_name: event_name.clone(),
                        matcher: matcher.map(str::to_owned),
                        command: command.to_owned(),
                    });
                }
            }
        }
    }
    beacon_hooks
}

/// Parses JSON that may have `//` and `/* */` comments.
pub fn parse_commented_json(text: &str) -> serde_json::Result<Value> {
    // Strings are matched too, and kept, so that the `//` of a URL does not start a comment.
    let string_or_comment =
        Regex::new(r#"("(?:[^"\\]|\\.)*")|//[^\n]*|(?s:/\*.*?\*/)"#).expect("the pattern is valid");
    serde_json::from_str(&string_or_comment.replace_all(text, "$1"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn comments_are_skipped_but_not_inside_a_string() {
        let text = "{ // one\n \"url\": /* two */ \"http://a\\\"//\" }";
        assert_eq!(
            parse_commented_json(text).unwrap(),
            json!({ "url": "http://a\"//" })
        );
        assert!(parse_commented_json("{ // }").is_err());
    }
}
