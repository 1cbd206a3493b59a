//! Reads a map literal of Go's as JSON, which is how Beacon's tests write the payloads of hooks.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

/// Matches a comment, a string, a word or number, or one other character.
static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"//.*|"(?:[^"\\\n]|\\.)*"|`[^`]*`|interface\{\}|-?[\w.]+|\S"#).ok()
});

/// Deeper literals are not read, so that no file can overflow the stack.
const MAX_DEPTH: usize = 32;

/// Returns each outermost `map[string]…{…}` in some Go code.
pub(super) fn find_map_literals(code: &str) -> Vec<Value> {
    let tokens: Vec<&str> = TOKEN
        .iter()
        .flat_map(|pattern| pattern.find_iter(code))
        .map(|token| token.as_str())
        .filter(|token| !token.starts_with("//"))
        .collect();
    let mut literals = Vec::new();
    let mut rest = tokens.as_slice();
    while let Some((_, after_first)) = rest.split_first() {
        if let ["map", "[", "string", "]", "interface{}" | "any", "{", ..] = rest {
            let (literal, after_literal) = rest.split_at(expression_length(rest, &["}"]) + 1);
            literals.push(read_value(literal, 0));
            rest = after_literal;
        } else {
            rest = after_first;
        }
    }
    literals
}

/// Returns the position of the first of `ends` that is outside all brackets or closes the last of
/// them, or else that of the last token.
fn expression_length(tokens: &[&str], ends: &[&str]) -> usize {
    let mut depth = 0;
    for (position, token) in tokens.iter().enumerate() {
        match *token {
            "{" | "(" | "[" => depth += 1,
            "}" | ")" | "]" => depth -= 1,
            _ => {}
        }
        if depth == 0 && ends.contains(token) {
            return position;
        }
    }
    tokens.len().saturating_sub(1)
}

/// Reads one expression. Of one that is not a literal, its last string or else its first word is taken.
fn read_value(tokens: &[&str], depth: usize) -> Value {
    let opening = tokens.iter().position(|token| *token == "{");
    if let (Some(opening), Some(&"}")) = (opening, tokens.last())
        && depth < MAX_DEPTH
    {
        let is_list = tokens.first() == Some(&"[");
        return read_composite(&tokens[opening + 1..tokens.len() - 1], is_list, depth + 1);
    }
    if let Some(text) = tokens.iter().rev().find_map(|token| read_string(token)) {
        return text.into();
    }
    match tokens {
        ["nil"] | [] => Value::Null,
        [word] | [_, "(", word, ")"] => word.parse().unwrap_or_else(|_| (*word).into()),
        [first, ..] => (*first).into(),
    }
}

fn read_composite(mut tokens: &[&str], is_list: bool, depth: usize) -> Value {
    let mut members = Map::new();
    let mut items = Vec::new();
    while !tokens.is_empty() {
        let (element, rest) = tokens.split_at(expression_length(tokens, &[","]) + 1);
        match element.strip_suffix(&[","]).unwrap_or(element) {
            [key, ":", value @ ..] => {
                let key = read_string(key).unwrap_or_else(|| (*key).to_owned());
                members.insert(key, read_value(value, depth));
            }
            item => items.push(read_value(item, depth)),
        }
        tokens = rest;
    }
    if is_list {
        items.into()
    } else {
        members.into()
    }
}

/// Returns the text of a string literal, or `None` for any other token.
fn read_string(token: &str) -> Option<String> {
    if let Some(raw) = token.strip_prefix('`') {
        return Some(raw.trim_end_matches('`').to_owned());
    }
    let escaped = token.strip_prefix('"')?.strip_suffix('"')?;
    Some(serde_json::from_str(token).unwrap_or_else(|_| escaped.to_owned()))
}

/// Returns the text of each string literal in some Go code.
pub fn find_string_literals(code: &str) -> Vec<String> {
    let tokens = TOKEN.iter().flat_map(|pattern| pattern.find_iter(code));
    tokens
        .filter_map(|token| read_string(token.as_str()))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_map_literal_becomes_json_whatever_its_values_are() {
        let code = r#"
            out := run(t, map[string]interface{}{
                "text": "a \"b\" }", // a comment, with a }
                "path": filepath.Join(dir, "a.txt"),
                "nested": map[string]any{"code": float64(-2), "ok": true, "none": nil},
                "list": []map[string]interface{}{{"raw": `x"y`}},
                "empty": []string{},
                "variable": session
            })
            if value, ok := out["a"].(map[string]interface{}); ok { other(map[string]any{}) }"#;
        let first = json!({
            "text": "a \"b\" }", "path": "a.txt", "nested": {"code": -2, "ok": true, "none": null},
            "list": [{"raw": "x\"y"}], "empty": [], "variable": "session",
        });
        assert_eq!(find_map_literals(code), [first, json!({})]);
    }

    #[test]
    fn code_that_is_cut_off_anywhere_is_read_without_a_panic() {
        let code = r#"map[string]any{"a": []any{1, {"b": f("c")}}, "d": }"#;
        for end in 0..code.len() {
            assert!(find_map_literals(&code[..end]).len() <= 1);
        }
    }
}
