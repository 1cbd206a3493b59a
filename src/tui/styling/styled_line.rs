//! A line of styled text, and the operations that pad, clip, wrap and search it.
//!
//! All text reaches the screen through [`StyledLine`], which removes control characters and escape
//! sequences. That makes it safe to show text from an agent or a log. Widths are measured in
//! terminal columns.

use std::fmt::Display;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{StyleRole, replace_flags_with_settings};
use crate::base::error::UserError;
use crate::base::text::{printable, truncate_to_width};

/// Text is not wrapped at all if it has fewer columns than this.
const MIN_WRAP_WIDTH: usize = 4;

/// One line of text that is safe to draw, made of spans that each have a [`StyleRole`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StyledLine {
    spans: Vec<(StyleRole, String)>,
    /// The number of columns by which all lines but the first are indented when this one wraps.
    wrap_indent: usize,
}

impl StyledLine {
    pub fn new(role: impl Into<StyleRole>, text: impl Display) -> Self {
        Self::default().append(role, text)
    }

    /// Splits `text` into lines. Each keeps its own indentation when it wraps.
    pub fn from_multiline_text(role: StyleRole, text: &str) -> Vec<Self> {
        let mut lines = Vec::new();
        for text_line in printable(text).lines() {
            let content = text_line.trim_start();
            let line = Self::default()
                .append_spaces(text_line.len() - content.len())
                .indent_wrapped_here()
                .append(role, content);
            lines.push(line);
        }
        lines
    }

    /// Returns an error's message, followed by its suggested fix if it has one. Both name the
    /// dashboard's settings instead of command-line flags.
    pub fn from_error(error: &UserError) -> Vec<Self> {
        let message = replace_flags_with_settings(&error.what);
        let mut lines = Self::from_multiline_text(StyleRole::Text, &message);
        if let Some(fix) = &error.fix {
            let label = Self::new(StyleRole::Accent, "fix: ");
            let fix = replace_flags_with_settings(fix);
            lines.push(Self::default());
            lines.extend(Self::labelled_lines(label, StyleRole::Text, &fix));
        }
        lines
    }

    /// Splits `text` into lines. The first starts with `label`, and the others are indented to
    /// line up with it. An empty text has no lines.
    pub fn labelled_lines(label: Self, role: StyleRole, text: &str) -> Vec<Self> {
        let label_width = label.width();
        let mut prefix = label;
        let mut lines = Vec::new();
        for text_line in printable(text).lines() {
            lines.push(prefix.indent_wrapped_here().append(role, text_line));
            prefix = Self::default().append_spaces(label_width);
        }
        lines
    }

    /// Adds a span at the end. Control characters and escape sequences are removed from `text`,
    /// and its line breaks become spaces.
    #[must_use]
    pub fn append(mut self, role: impl Into<StyleRole>, text: impl Display) -> Self {
        let mut text = text.to_string();
        let is_printable_ascii = text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        if !is_printable_ascii {
            text = printable(&text).replace('\n', " ");
        }
        self.spans.push((role.into(), text));
        self
    }

    /// Adds all of `other` at the end. If `other` has a hanging indent, the result takes it over,
    /// moved right by the width of the text before it.
    #[must_use]
    pub fn concat(mut self, other: Self) -> Self {
        if other.wrap_indent > 0 {
            self.wrap_indent = self.width() + other.wrap_indent;
        }
        self.spans.extend(other.spans);
        self
    }

    #[must_use]
    pub fn append_spaces(self, count: usize) -> Self {
        self.append(StyleRole::Text, " ".repeat(count))
    }

    /// Sets a hanging indent at the current end, so that text appended later wraps under its own
    /// start.
    #[must_use]
    pub fn indent_wrapped_here(mut self) -> Self {
        self.wrap_indent = self.width();
        self
    }

    /// Clips the line, or pads it with spaces, to exactly `width` columns.
    #[must_use]
    pub fn fit_to_width(self, width: usize) -> Self {
        let clipped = self.clip_to_width(width);
        let padding = width.saturating_sub(clipped.width());
        clipped.append_spaces(padding)
    }

    /// Adds `suffix` so that it ends at column `width`, after at least one space. The existing text
    /// is clipped if necessary.
    #[must_use]
    pub fn append_right_aligned(self, suffix: Self, width: usize) -> Self {
        self.fit_to_width(width.saturating_sub(suffix.width() + 1))
            .append_spaces(1)
            .concat(suffix)
    }

    /// Shortens the line to at most `width` columns. It ends in `…` if anything was cut.
    #[must_use]
    pub fn clip_to_width(mut self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }

        let truncated = truncate_to_width(&self.plain_text(), width);
        let kept_bytes = truncated.strip_suffix('…').map_or(0, str::len);
        // The ellipsis takes the style of the text that it replaces.
        let first_cut_span = self.spans_in_range(kept_bytes..usize::MAX).next();
        let ellipsis_role = first_cut_span.map_or(StyleRole::Text, |(role, _)| role);
        self.spans = self.spans_in_range(0..kept_bytes).collect();
        self.append(ellipsis_role, &truncated[kept_bytes..])
    }

    /// Returns the number of terminal columns that the line takes.
    pub fn width(&self) -> usize {
        self.spans.iter().map(|(_, text)| text.width()).sum()
    }

    /// Returns the text without its styles.
    pub fn plain_text(&self) -> String {
        self.spans.iter().map(|(_, text)| text.as_str()).collect()
    }

    /// Returns the role and text of each span, from left to right.
    pub fn spans(&self) -> impl Iterator<Item = (StyleRole, &str)> {
        self.spans.iter().map(|(role, text)| (*role, text.as_str()))
    }

    /// Breaks the line into lines of at most `width` columns, unless `width` is below
    /// [`MIN_WRAP_WIDTH`]. It prefers to break at a space, then after a hyphen or a slash, and
    /// otherwise breaks between graphemes. The hanging indent takes at most half of the width.
    pub fn wrap(&self, width: usize) -> Vec<Self> {
        if self.width() <= width || width < MIN_WRAP_WIDTH {
            return vec![self.clone()];
        }

        let text = self.plain_text();
        let wrap_indent = self.wrap_indent.min(width / 2);
        let mut lines = Vec::new();
        let mut start = 0;
        while start < text.len() {
            let indent = if lines.is_empty() { 0 } else { wrap_indent };
            let end = start + find_line_break(&text[start..], width - indent);
            let mut line = Self::default().append_spaces(indent);
            line.spans.extend(self.spans_in_range(start..end));
            lines.push(line);

            start = end;
            if text[start..].starts_with(' ') {
                start += 1;
            }
        }
        lines
    }

    /// Wraps the line into at most `max_lines` lines. The last ends in `…` if there was more.
    pub fn wrap_to_max_lines(&self, width: usize, max_lines: usize) -> Vec<Self> {
        // Clipping first avoids wrapping all of a very long text.
        let clipped = self.clone().clip_to_width(width * (max_lines + 1));
        let mut lines = clipped.wrap(width);
        if lines.len() > max_lines {
            lines.truncate(max_lines);
            if let Some(last_line) = lines.pop() {
                lines.push(last_line.append(StyleRole::Muted, "…").clip_to_width(width));
            }
        }
        lines
    }

    /// Returns a copy in which every occurrence of `search_text` has [`StyleRole::Mark`]. The
    /// search ignores ASCII case, and an empty `search_text` matches nothing.
    #[must_use]
    pub fn highlight_matches(&self, search_text: &str) -> Self {
        let mut spans = Vec::new();
        let mut copied_bytes = 0;
        if !search_text.is_empty() {
            let text = self.plain_text().to_ascii_lowercase();
            for (match_start, matched) in text.match_indices(&search_text.to_ascii_lowercase()) {
                let match_end = match_start + matched.len();
                spans.extend(self.spans_in_range(copied_bytes..match_start));
                for (_, matched_part) in self.spans_in_range(match_start..match_end) {
                    spans.push((StyleRole::Mark, matched_part));
                }
                copied_bytes = match_end;
            }
        }
        spans.extend(self.spans_in_range(copied_bytes..usize::MAX));

        Self {
            spans,
            wrap_indent: self.wrap_indent,
        }
    }

    /// Returns the non-empty parts of the spans that lie in a byte range of [`Self::plain_text`].
    /// The range may extend past the end.
    fn spans_in_range(&self, range: Range<usize>) -> impl Iterator<Item = (StyleRole, String)> {
        let mut span_offset = 0;
        self.spans.iter().filter_map(move |(role, text)| {
            let start = range.start.saturating_sub(span_offset).min(text.len());
            let end = range.end.saturating_sub(span_offset).min(text.len());
            span_offset += text.len();

            let part = &text[start..end];
            (!part.is_empty()).then(|| (*role, part.to_owned()))
        })
    }
}

/// Returns how many bytes of `text` go on a line of `width` columns. That is at least one grapheme,
/// so that wrapping always advances.
fn find_line_break(text: &str, width: usize) -> usize {
    let mut used_width = 0;
    let mut break_at_space = None;
    let mut break_after_punctuation = None;
    for (offset, grapheme) in text.grapheme_indices(true) {
        // Breaks far to the left are ignored, because they would leave the line nearly empty.
        if grapheme == " " && used_width > width / 4 {
            break_at_space = Some(offset);
        }
        used_width += grapheme.width();
        if used_width > width && offset > 0 {
            return break_at_space.or(break_after_punctuation).unwrap_or(offset);
        }
        if matches!(grapheme, "-" | "/") && used_width > width / 2 {
            break_after_punctuation = Some(offset + 1);
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn plain_texts(lines: &[StyledLine]) -> Vec<String> {
        lines.iter().map(StyledLine::plain_text).collect()
    }

    #[test]
    fn escape_sequences_and_line_breaks_are_removed() {
        let line = StyledLine::new(StyleRole::Text, "\x1b[31mred\x1b]0;title\x07\r\n\tend");
        assert_eq!(line.plain_text(), "red     end");
    }

    #[test]
    fn wrapping_breaks_at_spaces_and_indents_past_the_label() {
        let lines = StyledLine::new(StyleRole::Muted, "why ")
            .indent_wrapped_here()
            .append(StyleRole::Text, "rules match on the command")
            .wrap(16);
        assert_eq!(
            plain_texts(&lines),
            ["why rules match", "    on the", "    command"]
        );
    }

    #[test]
    fn a_long_id_breaks_after_a_hyphen() {
        let lines = StyledLine::new(StyleRole::Text, "codex-time-is-the-arrival").wrap(21);
        assert_eq!(plain_texts(&lines), ["codex-time-is-the-", "arrival"]);
    }

    #[test]
    fn a_match_is_highlighted_across_spans() {
        let line = StyledLine::new(StyleRole::JsonKey, "Tool")
            .append(StyleRole::Text, ": x")
            .highlight_matches("L:");
        let expected_spans = [
            (StyleRole::JsonKey, "Too"),
            (StyleRole::Mark, "l"),
            (StyleRole::Mark, ":"),
            (StyleRole::Text, " x"),
        ];
        assert_eq!(line.spans().collect::<Vec<_>>(), expected_spans);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(6),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn wide_characters_fit_and_wrapping_loses_only_spaces(
            span_texts in prop::collection::vec("(a|bc| |日本|👩‍👩‍👧|e\u{301}){0,12}", 1..4),
            width in 4_usize..30,
        ) {
            let mut line = StyledLine::default();
            for text in &span_texts {
                line = line.append(StyleRole::Text, text);
            }
            prop_assert_eq!(line.clone().fit_to_width(width).width(), width);

            let wrapped = line.wrap(width);
            prop_assert!(wrapped.iter().all(|line| line.width() <= width));
            let rejoined = plain_texts(&wrapped).concat();
            prop_assert_eq!(rejoined.replace(' ', ""), line.plain_text().replace(' ', ""));
        }
    }
}
