//! Where in a file a jump lands.

/// A line to open at once, and a dotted path to mark in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogJumpTarget {
    pub line: usize,
    pub field: Option<String>,
    /// Of a sent record, its position in the export on that line.
    pub position_in_export: Option<usize>,
    /// The start of the value that it is about, for a record whose fields have other names than the log's.
    pub search_text: Option<String>,
}

impl LogJumpTarget {
    pub fn at_line(line: usize) -> Self {
        Self {
            line,
            field: None,
            position_in_export: None,
            search_text: None,
        }
    }

    /// Takes the first stretch of a value that JSON writes as it is.
    #[must_use]
    pub fn with_search_text(self, value: &str) -> Self {
        let mut stretches = value.split(|c: char| c.is_control() || "\"\\…".contains(c));
        Self {
            search_text: stretches
                .find(|stretch| stretch.len() > 2)
                .map(|stretch| stretch.chars().take(40).collect()),
            ..self
        }
    }
}
