//! One line of a run's file, laid out as coloured JSON.

use serde_json::Value;

use super::{Pager, Target};
use crate::base::text::clip;
use crate::tui::look::{Role, Row};

/// How much of one line is laid out. Beacon's own lines end at 64 KiB.
const MOST_BYTES: usize = 512 << 10;

/// One line of a run's file, shown as JSON.
#[derive(Debug)]
pub struct Record {
    pub number: usize,
    /// The line as it is in the file.
    pub line: String,
    pub text: Pager,
    /// What the evidence says of a field that the event lacks.
    pub absent: Option<String>,
    /// The row of the marked field, or of the search's match.
    pub at: Option<usize>,
}

impl Record {
    /// Marks the target's field. If there is none, it goes to the target's text, or else to the nearest field above.
    pub fn new(line: String, shown: serde_json::Result<Value>, target: &Target) -> Self {
        let (number, field) = (target.line, target.field.as_deref());
        let mut layout = Layout {
            rows: Vec::new(),
            field: field.unwrap_or_default(),
            nearest: None,
            left: MOST_BYTES,
        };
        match shown {
            Ok(value) => layout.value(0, "", Row::default(), &value, ""),
            Err(error) => {
                layout.rows.push(Row::of(
                    Role::Fail,
                    format!("This line is not JSON: {error}"),
                ));
                layout
                    .rows
                    .push(Row::of(Role::Text, clip(&line, MOST_BYTES)));
            }
        }
        if layout.left == 0 {
            layout
                .rows
                .push(Row::of(Role::Warn, "The rest is too long to show."));
        }
        let Layout { rows, nearest, .. } = layout;
        let absent = field
            .filter(|field| nearest.is_none_or(|(length, _)| length < field.len()))
            .map(str::to_owned);
        let mut record = Self {
            number,
            line,
            text: Pager::new(rows),
            absent,
            at: None,
        };
        let by_text = target
            .text
            .as_ref()
            .and_then(|text| record.matches(text).first().copied());
        let by_text = by_text.filter(|_| field.is_none() || record.absent.is_some());
        record.go_to(by_text.or(nearest.map(|(_, row)| row)));
        record
    }

    fn go_to(&mut self, row: Option<usize>) {
        if let Some(row) = row {
            self.at = Some(row);
            self.text.reveal(row);
        }
    }

    pub fn matches(&self, needle: &str) -> Vec<usize> {
        let needle = needle.to_ascii_lowercase();
        let rows = self
            .text
            .rows()
            .iter()
            .enumerate()
            .filter(|_| !needle.is_empty());
        rows.filter(|(_, row)| row.plain().to_ascii_lowercase().contains(&needle))
            .map(|(at, _)| at)
            .collect()
    }

    pub fn find_first(&mut self, needle: &str) {
        self.go_to(self.matches(needle).first().copied());
    }

    /// Goes round at the ends.
    pub fn find_next(&mut self, needle: &str, forward: bool) {
        let rows = self.matches(needle);
        let next = if forward {
            rows.iter()
                .find(|row| Some(**row) > self.at)
                .or(rows.first())
        } else {
            rows.iter()
                .rfind(|row| Some(**row) < self.at)
                .or(rows.last())
        };
        self.go_to(next.copied());
    }
}

/// A JSON value as rows, and the row of the field to mark.
struct Layout<'a> {
    rows: Vec<Row>,
    field: &'a str,
    /// The length of the longest path that leads to the field, and its row.
    nearest: Option<(usize, usize)>,
    left: usize,
}

impl Layout<'_> {
    fn push(&mut self, depth: usize, row: Row) {
        if self.left > 0 {
            let row = Row::default()
                .gap(2 * depth)
                .hang()
                .join(row)
                .clip(self.left);
            self.left = self.left.saturating_sub(row.width() + 8);
            self.rows.push(row);
        }
    }

    fn value(&mut self, depth: usize, path: &str, key: Row, value: &Value, comma: &str) {
        let rest = self.field.strip_prefix(path).filter(|_| !path.is_empty());
        let leads = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        if leads && self.nearest.is_none_or(|(length, _)| length < path.len()) {
            self.nearest = Some((path.len(), self.rows.len()));
        }
        let marked = |role| if rest == Some("") { Role::Mark } else { role };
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
                    Role::JsonText
                } else {
                    Role::JsonLiteral
                };
                return self.push(
                    depth,
                    key.hang().and(marked(role), value).and(Role::Muted, comma),
                );
            }
        };
        self.push(depth, key.and(marked(Role::Muted), brackets[0]));
        for (at, (name, child)) in children.iter().enumerate() {
            let dot = if path.is_empty() { "" } else { "." };
            let path =
                name.map_or_else(|| format!("{path}[]"), |name| format!("{path}{dot}{name}"));
            let key = |name: &String| {
                Row::of(Role::JsonKey, Value::from(name.as_str())).and(Role::Muted, ": ")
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
            Row::of(Role::Muted, brackets[1]).and(Role::Muted, comma),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(field: &str) -> (Option<String>, Option<String>) {
        let shown = serde_json::json!({ "tool": { "name": "Bash" }, "raw": { "event.name": "x" } });
        let record = Record::new(
            String::new(),
            Ok(shown),
            &Target {
                field: Some(field.into()),
                ..Target::at(1)
            },
        );
        (
            record
                .at
                .map(|row| record.text.rows()[row].plain().trim().to_owned()),
            record.absent,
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
