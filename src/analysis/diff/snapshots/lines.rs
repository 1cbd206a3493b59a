//! Turns the result of a step into lines, each of which says where it is from. JSON becomes a line for
//! each value, so that a difference can be named by its field.

use serde_json::Value;

use crate::format::scenario::snapshot::{StepEnding, StepResult};

/// The part of a result that says how the step ended.
pub(super) const ENDING_PART: &str = "the result";

/// One line of a result.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ResultLine {
    /// Where it is from, such as `stdout` or the path of a file.
    pub part: String,
    /// The dotted path of a JSON value, without positions in lists. It is empty for other text.
    pub field: String,
    pub text: String,
}

impl std::fmt::Display for ResultLine {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.field.as_str() {
            "" => formatter.write_str(&self.text),
            field => write!(formatter, "{field}: {}", self.text),
        }
    }
}

/// Returns the lines of a result. `mask` is applied to each text and path.
pub(super) fn result_lines(result: &StepResult, mask: &dyn Fn(&str) -> String) -> Vec<ResultLine> {
    let mut collector = LineCollector {
        lines: Vec::new(),
        mask,
    };
    collector.add_line(ENDING_PART, "", &result.ending.to_string());
    let [output_part, error_part] = match result.ending {
        StepEnding::Responded(_) => ["the response", "the response's headers"],
        _ => ["stdout", "stderr"],
    };
    collector.add_text(output_part, "", &result.stdout);
    collector.add_text(error_part, "", &result.stderr);

    for request in &result.requests {
        let part = format!("the requests to {}", request.service);
        collector.add_line(&part, "", &format!("{} {}", request.method, request.path));
        for (name, value) in &request.headers {
            collector.add_line(&part, name, value);
        }
        collector.add_text(&part, "", &request.body);
    }
    for file in &result.files {
        let path = mask(&file.path);
        collector.add_line(&path, "", &format!("({}, mode {})", file.change, file.mode));
        collector.add_text(&path, "", &file.text);
    }
    collector.lines
}

struct LineCollector<'a> {
    lines: Vec<ResultLine>,
    mask: &'a dyn Fn(&str) -> String,
}

/// Parses a JSON object or list. A number or a word is left as text.
fn parse_structure(text: &str) -> Option<Value> {
    let text = Some(text.trim_start()).filter(|text| text.starts_with(['{', '[']))?;
    serde_json::from_str(text).ok()
}

impl LineCollector<'_> {
    fn add_line(&mut self, part: &str, field: &str, text: &str) {
        self.lines.push(ResultLine {
            part: part.to_owned(),
            field: field.to_owned(),
            text: (self.mask)(text),
        });
    }

    /// Adds a text that may be JSON as a whole, or in some of its lines.
    fn add_text(&mut self, part: &str, field: &str, text: &str) {
        if let Some(json) = parse_structure(text) {
            return self.add_json(part, field, &json);
        }
        for line in text.split_terminator('\n') {
            match parse_structure(line) {
                Some(json) => self.add_json(part, field, &json),
                None => self.add_line(part, field, line),
            }
        }
    }

    fn add_json(&mut self, part: &str, field: &str, value: &Value) {
        match value {
            Value::Object(members) if !members.is_empty() => {
                let mut members = Vec::from_iter(members);
                members.sort_by_key(|(key, _)| *key);
                for (key, member) in members {
                    let dot = if field.is_empty() { "" } else { "." };
                    self.add_json(part, &format!("{field}{dot}{key}"), member);
                }
            }
            Value::Array(items) if !items.is_empty() => {
                for item in items {
                    self.add_json(part, &format!("{field}[]"), item);
                }
            }
            // The field of a text within JSON is marked, so that it differs from a nested object.
            Value::String(text)
                if text.trim_end().contains('\n') || parse_structure(text).is_some() =>
            {
                self.add_text(part, &format!("{field}(text)"), text);
            }
            _ => self.add_line(part, field, &value.to_string()),
        }
    }
}
