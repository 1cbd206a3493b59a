//! Where the Log page opens when the user follows a link from a verdict's evidence or from the
//! Timeline page.

/// The shortest fragment of a value that is worth searching for. This is only a rough threshold, so
/// it is measured in bytes.
const MIN_SEARCH_TEXT_BYTES: usize = 3;
/// The length to which the search text is cut. It is measured in characters, so that the cut cannot
/// split one.
const MAX_SEARCH_TEXT_CHARS: usize = 40;

/// A line of a run's file, and what to highlight in that line's JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogJumpTarget {
    /// The line number, counted from 1.
    pub line: usize,
    /// The dotted path of the field to highlight, such as `command.command`.
    pub field: Option<String>,
    /// A line of recorded telemetry is one export (a request from the agent), which can hold
    /// several records. This is the index of the one to show, or `None` to show them all.
    pub position_in_export: Option<usize>,
    /// Text to highlight if the field is not found. This serves files other than Beacon's log,
    /// whose fields have other names.
    pub search_text: Option<String>,
}

impl LogJumpTarget {
    /// Returns a target that highlights nothing in its line.
    pub fn at_line(line: usize) -> Self {
        Self {
            line,
            field: None,
            position_in_export: None,
            search_text: None,
        }
    }

    /// Sets the search text to the first fragment of `value` that appears unchanged in JSON. For
    /// `echo "hi"`, that is the part before the quote. Fragments that are too short are skipped, so
    /// there may be no search text.
    #[must_use]
    pub fn with_search_text(self, value: &str) -> Self {
        // JSON escapes control characters, quotes and backslashes. An ellipsis is not in the file
        // either, if it marks where the verdict or the timeline shortened a long value.
        let fragment = value
            .split(|character: char| character.is_control() || "\"\\…".contains(character))
            .find(|fragment| fragment.len() >= MIN_SEARCH_TEXT_BYTES);
        Self {
            search_text: fragment.map(|text| text.chars().take(MAX_SEARCH_TEXT_CHARS).collect()),
            ..self
        }
    }
}
