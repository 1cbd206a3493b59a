//! Verdicts and diffs as text, JSON, JUnit and Markdown.
