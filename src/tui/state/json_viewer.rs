//! One line of a run's file, laid out as coloured JSON.

use serde_json::Value;

use super::{LogJumpTarget, PagerState};
use crate::base::text::truncate_to_width;
use crate::tui::styling::{StyleRole, StyledLine};

/// How much of one line is laid out. Beacon's own lines end at 64 KiB.
const MOST_BYTES: usize = 512 << 10;

/// One line of a run's file, shown as JSON.
#[derive(Debug)]
pub struct JsonViewerState {
    pub line_number: usize,
    /// The line as it is in the file.
    pub raw_line: String,
    pub pager: PagerState,
    /// What the evidence says of a field that the event lacks.
    pub missing_field: Option<String>,
    /// The row of the marked field, or of the search's match.
    pub highlighted_row: Option<usize>,
}

impl JsonViewerState {
    /// Marks the target's field. If there is none, it goes to the target's text, or else to the nearest field above.
    pub fn new(line: String, shown: serde_json::Result<Value>, target: &LogJumpTarget) -> Self {
        let (number, field) = (target.line, target.field.as_deref());
        let mut layout = JsonRowBuilder {
            rows: Vec::new(),
            field: field.unwrap_or_default(),
            nearest: None,
            left: MOST_BYTES,
        };
        match shown {
            Ok(value) => layout.value(0, "", StyledLine::default(), &value, ""),
            Err(error) => {
                layout.rows.push(StyledLine::new(
                    StyleRole::Fail,
                    format!("This line is not JSON: {error}"),
                ));
                layout.rows.push(StyledLine::new(
                    StyleRole::Text,
                    truncate_to_width(&line, MOST_BYTES),
                ));
            }
        }
        if layout.left == 0 {
            layout.rows.push(StyledLine::new(
                StyleRole::Warn,
                "The rest is too long to show.",
            ));
        }
        let JsonRowBuilder { rows, nearest, .. } = layout;
        let absent = field
            .filter(|field| nearest.is_none_or(|(length, _)| length < field.len()))
            .map(str::to_owned);
        let mut record = Self {
            line_number: number,
            raw_line: line,
            pager: PagerState::new(rows),
            missing_field: absent,
            highlighted_row: None,
        };
        let by_text = target
            .search_text
            .as_ref()
            .and_then(|text| record.matching_rows(text).first().copied());
        let by_text = by_text.filter(|_| field.is_none() || record.missing_field.is_some());
        record.go_to(by_text.or(nearest.map(|(_, row)| row)));
        record
    }

    fn go_to(&mut self, row: Option<usize>) {
        if let Some(row) = row {
            self.highlighted_row = Some(row);
            self.pager.scroll_to_row(row);
        }
    }

    pub fn matching_rows(&self, needle: &str) -> Vec<usize> {
        let needle = needle.to_ascii_lowercase();
        let rows = self
            .pager
            .rows()
            .iter()
            .enumerate()
            .filter(|_| !needle.is_empty());
        rows.filter(|(_, row)| row.plain_text().to_ascii_lowercase().contains(&needle))
            .map(|(at, _)| at)
            .collect()
    }

    pub fn go_to_first_match(&mut self, needle: &str) {
        self.go_to(self.matching_rows(needle).first().copied());
    }

    /// Goes round at the ends.
    pub fn go_to_next_match(&mut self, needle: &str, forward: bool) {
        let rows = self.matching_rows(needle);
        let next = if forward {
            rows.iter()
                .find(|row| Some(**row) > self.highlighted_row)
                .or(rows.first())
        } else {
            rows.iter()
                .rfind(|row| Some(**row) < self.highlighted_row)
                .or(rows.last())
        };
        self.go_to(next.copied());
    }
}

/// A JSON value as rows, and the row of the field to mark.
struct JsonRowBuilder<'a> {
    rows: Vec<StyledLine>,
    field: &'a str,
    /// The length of the longest path that leads to the field, and its row.
    nearest: Option<(usize, usize)>,
    left: usize,
}

impl JsonRowBuilder<'_> {
    fn push(&mut self, depth: usize, row: StyledLine) {
        if self.left > 0 {
            let row = StyledLine::default()
                .append_spaces(2 * depth)
                .indent_wrapped_here()
                .concat(row)
                .clip_to_width(self.left);
            self.left = self.left.saturating_sub(row.width() + 8);
            self.rows.push(row);
        }
    }

    fn value(&mut self, depth: usize, path: &str, key: StyledLine, value: &Value, comma: &str) {
        let rest = self.field.strip_prefix(path).filter(|_| !path.is_empty());
        let leads = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        if leads && self.nearest.is_none_or(|(length, _)| length < path.len()) {
            self.nearest = Some((path.len(), self.rows.len()));
        }
        let marked = |role| {
            if rest == Some("") {
                StyleRole::Mark
            } else {
                role
            }
        };
        let (brackets, children): (_, Vec<(Option<&String>, &Value)>) = match value {
            Value::Object(members) if !members.is_empty() => (
                ["{", "}"],
                members
                    .iter()
                    .map(|(name, value)| (Some(name), value))
                    .collect(),
            ),
            Value::Array(items) if !items.is_empty() => {
                (["[", "]"], items.iter().map(|item| (None, item)).collect())
            }
            _ => {
                let role = if value.is_string() {
                    StyleRole::JsonText
                } else {
                    StyleRole::JsonLiteral
                };
                return self.push(
                    depth,
                    key.indent_wrapped_here()
                        .append(marked(role), value)
                        .append(StyleRole::Muted, comma),
                );
            }
        };
        self.push(depth, key.append(marked(StyleRole::Muted), brackets[0]));
        for (at, (name, child)) in children.iter().enumerate() {
            let dot = if path.is_empty() { "" } else { "." };
            let path =
                name.map_or_else(|| format!("{path}[]"), |name| format!("{path}{dot}{name}"));
            let key = |name: &String| {
                StyledLine::new(StyleRole::JsonKey, Value::from(name.as_str()))
                    .append(StyleRole::Muted, ": ")
            };
            let comma = if at + 1 < children.len() { "," } else { "" };
            self.value(
                depth + 1,
                &path,
                name.map(key).unwrap_or_default(),
                child,
                comma,
            );
        }
        self.push(
            depth,
            StyledLine::new(StyleRole::Muted, brackets[1]).append(StyleRole::Muted, comma),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(field: &str) -> (Option<String>, Option<String>) {
        let shown = serde_json::json!({ "tool": { "name": "Bash" }, "raw": { "event.name": "x" } });
        let record = JsonViewerState::new(
            String::new(),
            Ok(shown),
            &LogJumpTarget {
                field: Some(field.into()),
                ..LogJumpTarget::at_line(1)
            },
        );
        (
            record
                .highlighted_row
                .map(|row| record.pager.rows()[row].plain_text().trim().to_owned()),
            record.missing_field,
        )
    }

    #[test]
    fn the_field_is_marked_or_else_the_place_where_it_should_be() {
        assert_eq!(
            marked("tool.name"),
            (Some(r#""name": "Bash""#.into()), None)
        );
        assert_eq!(
            marked("raw.event.name"),
            (Some(r#""event.name": "x""#.into()), None)
        );
        assert_eq!(
            marked("tool.path"),
            (Some(r#""tool": {"#.into()), Some("tool.path".into()))
        );
        assert_eq!(marked("tools.name"), (None, Some("tools.name".into())));
    }
}
