//! The Log page's JSON viewer, which shows one line of a run's file as indented, coloured JSON. It
//! can highlight the field that a finding (a problem reported in the run's verdict) is about, and
//! search the text.

use serde_json::{Map, Value};

use super::{LogJumpTarget, PagerState};
use crate::base::text::truncate_to_width;
use crate::tui::styling::{StyleRole, StyledLine};

/// The most text that is laid out for one line, in columns. Beacon's own lines are at most 64 KiB.
const MAX_LAYOUT_WIDTH: usize = 512 * 1024;
/// Each row uses up this much of that limit besides its text. Otherwise, a line could become a huge
/// number of short rows.
const ROW_OVERHEAD_WIDTH: usize = 8;
/// The indentation for each level of nesting.
const INDENT_WIDTH: usize = 2;

/// One line of a run's file, laid out as rows of JSON.
#[derive(Debug)]
pub struct JsonViewerState {
    pub line_number: usize,
    /// The line as it is in the file.
    pub raw_line: String,
    pub pager: PagerState,
    /// The dotted path of the target's field, such as `tool.path`, if the JSON has no such field.
    pub missing_field: Option<String>,
    /// The row of the highlighted field or of the current search match, if there is one.
    pub highlighted_row: Option<usize>,
}

impl JsonViewerState {
    /// Lays out `json`, which is the result of parsing `raw_line`, and highlights the target's
    /// field. If that field is missing, it highlights the first row that has the target's search
    /// text, or else the field's nearest ancestor, such as `tool` for `tool.path`.
    pub fn new(raw_line: String, json: serde_json::Result<Value>, target: &LogJumpTarget) -> Self {
        let target_field = target.field.as_deref();
        let mut builder = JsonRowBuilder::new(target_field.unwrap_or_default());
        builder.add_line(&raw_line, json);
        let JsonRowBuilder {
            rows,
            closest_match,
            ..
        } = builder;

        let is_field_found = target_field.is_some_and(|field| {
            closest_match.is_some_and(|closest| closest.path_length == field.len())
        });
        let mut viewer = Self {
            line_number: target.line,
            raw_line,
            pager: PagerState::new(rows),
            missing_field: if is_field_found {
                None
            } else {
                target.field.clone()
            },
            highlighted_row: None,
        };

        if !is_field_found && let Some(text) = &target.search_text {
            viewer.go_to_first_match(text);
        }
        if viewer.highlighted_row.is_none()
            && let Some(closest) = closest_match
        {
            viewer.highlight_row(closest.row);
        }
        viewer
    }

    /// Highlights a row, and scrolls it into view.
    fn highlight_row(&mut self, row: usize) {
        self.highlighted_row = Some(row);
        self.pager.scroll_to_row(row);
    }

    /// Returns the indices of the rows that contain `search_text`, ignoring ASCII case. An empty
    /// search matches nothing.
    pub fn matching_rows(&self, search_text: &str) -> Vec<usize> {
        if search_text.is_empty() {
            return Vec::new();
        }
        let search_text = search_text.to_ascii_lowercase();
        let rows = self.pager.rows().iter().enumerate();
        rows.filter(|(_, row)| row.plain_text().to_ascii_lowercase().contains(&search_text))
            .map(|(index, _)| index)
            .collect()
    }

    /// Highlights the first row that contains `search_text`. If none does, nothing changes.
    pub fn go_to_first_match(&mut self, search_text: &str) {
        if let Some(&row) = self.matching_rows(search_text).first() {
            self.highlight_row(row);
        }
    }

    /// Highlights the match after or before the highlighted row, wrapping around at the ends.
    pub fn go_to_next_match(&mut self, search_text: &str, forward: bool) {
        let rows = self.matching_rows(search_text);
        let current_row = self.highlighted_row;
        let next_row = if forward {
            rows.iter()
                .find(|row| Some(**row) > current_row)
                .or(rows.first())
        } else {
            rows.iter()
                .rfind(|row| Some(**row) < current_row)
                .or(rows.last())
        };
        if let Some(&row) = next_row {
            self.highlight_row(row);
        }
    }
}

/// Turns a JSON value into rows, and finds the row of a target field on the way.
struct JsonRowBuilder<'a> {
    rows: Vec<StyledLine>,
    /// The dotted path of the field to highlight. It is empty if there is none.
    target_field: &'a str,
    /// The target field or its deepest ancestor among the rows so far.
    closest_match: Option<JsonFieldMatch>,
    /// How much of [`MAX_LAYOUT_WIDTH`] is left. At 0, further rows are discarded.
    remaining_width: usize,
}

/// A JSON value whose dotted path is the target field's path, or a prefix of it.
#[derive(Clone, Copy)]
struct JsonFieldMatch {
    path_length: usize,
    row: usize,
}

/// The position of a value in the JSON document.
struct JsonValueLocation<'a> {
    /// The number of objects and arrays around the value.
    depth: usize,
    /// The value's dotted path, such as `tool.name`, or `args[]` for an item of an array. It is
    /// empty for the whole document.
    path: &'a str,
    /// Whether no other value follows it in its object or array.
    is_last: bool,
}

impl JsonValueLocation<'_> {
    fn trailing_comma(&self) -> &'static str {
        if self.is_last { "" } else { "," }
    }
}

impl<'a> JsonRowBuilder<'a> {
    fn new(target_field: &'a str) -> Self {
        Self {
            rows: Vec::new(),
            target_field,
            closest_match: None,
            remaining_width: MAX_LAYOUT_WIDTH,
        }
    }

    /// Adds the rows of a whole line: its JSON, or else the parse error and the raw text.
    fn add_line(&mut self, raw_line: &str, json: serde_json::Result<Value>) {
        match json {
            Ok(value) => {
                let root = JsonValueLocation {
                    depth: 0,
                    path: "",
                    is_last: true,
                };
                self.add_value(StyledLine::default(), &value, &root);
            }
            Err(error) => {
                let explanation = format!("This line is not JSON: {error}");
                self.rows
                    .push(StyledLine::new(StyleRole::Fail, explanation));
                let text = truncate_to_width(raw_line, MAX_LAYOUT_WIDTH);
                self.rows.push(StyledLine::new(StyleRole::Text, text));
            }
        }
        if self.remaining_width == 0 {
            self.rows.push(StyledLine::new(
                StyleRole::Warn,
                "The rest is too long to show.",
            ));
        }
    }

    /// Adds the rows of a value. The first row starts with `key_label`, such as `"name": `.
    fn add_value(
        &mut self,
        key_label: StyledLine,
        value: &Value,
        location: &JsonValueLocation<'_>,
    ) {
        self.update_closest_match(location.path);
        let is_target = !location.path.is_empty() && location.path == self.target_field;
        let role_or_mark = |role| if is_target { StyleRole::Mark } else { role };
        let bracket_role = role_or_mark(StyleRole::Muted);

        let last_row = match value {
            Value::Object(members) if !members.is_empty() => {
                self.add_row(location.depth, key_label.append(bracket_role, "{"));
                self.add_members(members, location);
                StyledLine::new(StyleRole::Muted, "}")
            }
            Value::Array(items) if !items.is_empty() => {
                self.add_row(location.depth, key_label.append(bracket_role, "["));
                self.add_items(items, location);
                StyledLine::new(StyleRole::Muted, "]")
            }
            _ => {
                let role = if value.is_string() {
                    StyleRole::JsonText
                } else {
                    StyleRole::JsonLiteral
                };
                key_label
                    .indent_wrapped_here()
                    .append(role_or_mark(role), value)
            }
        };
        let last_row = last_row.append(StyleRole::Muted, location.trailing_comma());
        self.add_row(location.depth, last_row);
    }

    fn add_members(&mut self, members: &Map<String, Value>, object: &JsonValueLocation<'_>) {
        let separator = if object.path.is_empty() { "" } else { "." };
        for (index, (name, value)) in members.iter().enumerate() {
            let location = JsonValueLocation {
                depth: object.depth + 1,
                path: &format!("{}{separator}{name}", object.path),
                is_last: index + 1 == members.len(),
            };
            // Displaying the name as a JSON value quotes and escapes it.
            let key_label = StyledLine::new(StyleRole::JsonKey, Value::from(name.as_str()))
                .append(StyleRole::Muted, ": ");
            self.add_value(key_label, value, &location);
        }
    }

    fn add_items(&mut self, items: &[Value], array: &JsonValueLocation<'_>) {
        let path = format!("{}[]", array.path);
        for (index, item) in items.iter().enumerate() {
            let location = JsonValueLocation {
                depth: array.depth + 1,
                path: &path,
                is_last: index + 1 == items.len(),
            };
            self.add_value(StyledLine::default(), item, &location);
        }
    }

    /// Makes the next row the closest match, if `path` leads further towards the target field than
    /// any path before it.
    fn update_closest_match(&mut self, path: &str) {
        let Some(rest) = self.target_field.strip_prefix(path) else {
            return;
        };
        let leads_to_target = !path.is_empty() && (rest.is_empty() || rest.starts_with('.'));
        let is_closer = self
            .closest_match
            .is_none_or(|closest| closest.path_length < path.len());
        if leads_to_target && is_closer {
            self.closest_match = Some(JsonFieldMatch {
                path_length: path.len(),
                row: self.rows.len(),
            });
        }
    }

    fn add_row(&mut self, depth: usize, text: StyledLine) {
        if self.remaining_width == 0 {
            return;
        }
        let row = StyledLine::default()
            .append_spaces(INDENT_WIDTH * depth)
            .indent_wrapped_here()
            .concat(text)
            .clip_to_width(self.remaining_width);
        self.remaining_width = self
            .remaining_width
            .saturating_sub(row.width() + ROW_OVERHEAD_WIDTH);
        self.rows.push(row);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn viewer_opened_at(field: &str) -> JsonViewerState {
        let json = serde_json::json!({ "tool": { "name": "Bash" }, "raw": { "event.name": "x" } });
        let target = LogJumpTarget {
            field: Some(field.into()),
            ..LogJumpTarget::at_line(1)
        };
        JsonViewerState::new(String::new(), Ok(json), &target)
    }

    fn highlighted_text(viewer: &JsonViewerState) -> Option<String> {
        let row = &viewer.pager.rows()[viewer.highlighted_row?];
        Some(row.plain_text().trim().to_owned())
    }

    #[test]
    fn the_target_field_is_highlighted_even_if_its_key_has_a_dot() {
        for (field, row) in [
            ("tool.name", r#""name": "Bash""#),
            ("raw.event.name", r#""event.name": "x""#),
        ] {
            let viewer = viewer_opened_at(field);
            assert_eq!(highlighted_text(&viewer).as_deref(), Some(row));
            assert_eq!(viewer.missing_field, None);
        }
    }

    #[test]
    fn a_missing_field_is_reported_and_its_nearest_ancestor_is_highlighted() {
        let viewer = viewer_opened_at("tool.path");
        assert_eq!(highlighted_text(&viewer).as_deref(), Some(r#""tool": {"#));
        assert_eq!(viewer.missing_field.as_deref(), Some("tool.path"));
    }

    #[test]
    fn a_key_that_only_starts_like_the_field_is_not_its_ancestor() {
        let viewer = viewer_opened_at("tools.name");
        assert_eq!(highlighted_text(&viewer), None);
        assert_eq!(viewer.missing_field.as_deref(), Some("tools.name"));
    }
}
