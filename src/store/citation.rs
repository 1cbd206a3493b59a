//! Defines a citation: one line of a verdict that points to the evidence for a finding (something
//! that a check reported).

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

/// A pointer into a run's files, with a remark. Every part is optional.
///
/// It is shown and saved as one string, such as `runtime.jsonl:12 [command.command] a note`.
#[derive(Clone, Debug, Default, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct EvidenceCitation {
    /// The name of one of the run's files, and a line number in it, counted from 1.
    pub place: Option<(String, usize)>,
    /// The dotted path of a field in the JSON on that line.
    pub field: Option<String>,
    /// Free text, which may be empty.
    pub note: String,
}

impl EvidenceCitation {
    /// Creates a citation that is only text, and points to no file.
    pub fn from_note(note: impl Into<String>) -> Self {
        Self {
            note: note.into(),
            ..Self::default()
        }
    }

    /// Creates a citation of one line in one of the run's files.
    pub fn at_line(file_name: &str, line: usize, note: impl Into<String>) -> Self {
        Self {
            place: Some((file_name.to_owned(), line)),
            field: None,
            note: note.into(),
        }
    }

    /// Points the citation at the field with this dotted path, or at none if the path is empty.
    #[must_use]
    pub fn with_field(mut self, field_path: &str) -> Self {
        self.field = (!field_path.is_empty()).then(|| field_path.to_owned());
        self
    }

    /// Parses text of the form `FILE.jsonl:LINE [FIELD] NOTE`, in which the field and the note are
    /// optional. Returns `None` for any other text.
    fn parse_with_place(text: &str) -> Option<Self> {
        let (path_stem, after_path) = text.split_once(".jsonl:")?;
        // A citation may give the file's whole path, of which only the name is kept.
        let file_stem = path_stem.rsplit(['/', '\\']).next()?;
        if file_stem.contains(' ') {
            return None;
        }

        let digit_count = after_path.bytes().take_while(u8::is_ascii_digit).count();
        let (digits, after_line) = after_path.split_at(digit_count);
        let line = digits.parse().ok()?;

        let field_and_note = after_line.trim_start_matches([':', ' ']);
        let (field_path, note) = field_and_note
            .strip_prefix('[')
            .and_then(|after_bracket| after_bracket.split_once(']'))
            .unwrap_or(("", field_and_note));

        let file_name = format!("{file_stem}.jsonl");
        Some(Self::at_line(&file_name, line, note.trim_start()).with_field(field_path))
    }
}

impl fmt::Display for EvidenceCitation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if let Some((file_name, line)) = &self.place {
            parts.push(format!("{file_name}:{line}"));
        }
        if let Some(field_path) = &self.field {
            parts.push(format!("[{field_path}]"));
        }
        if !self.note.is_empty() {
            parts.push(self.note.clone());
        }
        formatter.write_str(&parts.join(" "))
    }
}

/// Any text is a valid citation: if it does not start with a file and line, all of it is the note.
impl FromStr for EvidenceCitation {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self::parse_with_place(text).unwrap_or_else(|| Self::from_note(text)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str) -> EvidenceCitation {
        serde_json::from_value(text.into()).unwrap()
    }

    #[test]
    fn a_citation_is_saved_as_text_and_loaded_unchanged() {
        let citations = [
            EvidenceCitation::at_line("runtime.jsonl", 12, "is \"ls\"")
                .with_field("command.command"),
            EvidenceCitation::at_line("otlp.jsonl", 1, ""),
            EvidenceCitation::from_note("and 3 more"),
        ];
        for citation in citations {
            let text = citation.to_string();
            assert_eq!(serde_json::to_value(&citation).unwrap(), text);
            assert_eq!(load(&text), citation);
        }
    }

    #[test]
    fn a_whole_path_is_reduced_to_the_file_name() {
        assert_eq!(
            load("/a b/runs/x/runtime.jsonl:7: bad"),
            EvidenceCitation::at_line("runtime.jsonl", 7, "bad")
        );
    }
}
