//! One line of text in roles. All text reaches the screen through this, which makes it safe to show.

use std::fmt::Display;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::StyleRole;
use crate::base::error::UserError;
use crate::base::text::{printable, truncate_to_width};

/// One line of styled text, safe to draw.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StyledLine {
    spans: Vec<(StyleRole, String)>,
    /// The column at which wrapped lines start.
    hang: usize,
}

impl StyledLine {
    pub fn new(role: impl Into<StyleRole>, text: impl Display) -> Self {
        Self::default().append(role, text)
    }

    /// A row for each line of a text, which wraps under its own indentation.
    pub fn from_multiline_text(role: StyleRole, text: &str) -> Vec<Self> {
        let row = |line: &str| {
            let words = line.trim_start();
            Self::default()
                .append_spaces(line.len() - words.len())
                .indent_wrapped_here()
                .append(role, words)
        };
        printable(text).lines().map(row).collect()
    }

    pub fn from_error(problem: &UserError) -> Vec<Self> {
        let mut rows = Self::from_multiline_text(
            StyleRole::Text,
            &super::replace_flags_with_settings(&problem.what),
        );
        if let Some(fix) = &problem.fix {
            rows.push(Self::default());
            rows.extend(Self::labelled_lines(
                Self::new(StyleRole::Accent, "fix: "),
                StyleRole::Text,
                &super::replace_flags_with_settings(fix),
            ));
        }
        rows
    }

    /// The lines of a text, all to the right of a label.
    pub fn labelled_lines(label: Self, role: StyleRole, text: &str) -> Vec<Self> {
        let blank = Self::default().append_spaces(label.width());
        let labels = [label].into_iter().chain(std::iter::repeat(blank));
        labels
            .zip(printable(text).lines())
            .map(|(label, line)| label.indent_wrapped_here().append(role, line))
            .collect()
    }

    #[must_use]
    pub fn append(mut self, role: impl Into<StyleRole>, text: impl Display) -> Self {
        let mut text = text.to_string();
        if !text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            text = printable(&text).replace('\n', " ");
        }
        self.spans.push((role.into(), text));
        self
    }

    #[must_use]
    pub fn concat(mut self, other: Self) -> Self {
        if other.hang > 0 {
            self.hang = self.width() + other.hang;
        }
        self.spans.extend(other.spans);
        self
    }

    #[must_use]
    pub fn append_spaces(self, columns: usize) -> Self {
        self.append(StyleRole::Text, " ".repeat(columns))
    }

    /// What follows wraps under this column.
    #[must_use]
    pub fn indent_wrapped_here(mut self) -> Self {
        self.hang = self.width();
        self
    }

    /// Cut or padded to exactly this width.
    #[must_use]
    pub fn fit_to_width(self, width: usize) -> Self {
        let row = self.clip_to_width(width);
        let missing = width.saturating_sub(row.width());
        row.append_spaces(missing)
    }

    /// With `end` at the right edge of `width`.
    #[must_use]
    pub fn append_right_aligned(self, end: Self, width: usize) -> Self {
        self.fit_to_width(width.saturating_sub(end.width() + 1))
            .append_spaces(1)
            .concat(end)
    }

    #[must_use]
    pub fn clip_to_width(mut self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let kept = truncate_to_width(&self.plain_text(), width);
        let end = kept.strip_suffix('…').map_or(0, str::len);
        let role = self
            .slice(end..usize::MAX)
            .next()
            .map_or(StyleRole::Text, |(role, _)| role);
        self.spans = self.slice(0..end).collect();
        self.append(role, &kept[end..])
    }

    pub fn width(&self) -> usize {
        self.spans.iter().map(|(_, text)| text.width()).sum()
    }

    pub fn plain_text(&self) -> String {
        self.spans.iter().map(|(_, text)| text.as_str()).collect()
    }

    pub fn spans(&self) -> impl Iterator<Item = (StyleRole, &str)> {
        self.spans.iter().map(|(role, text)| (*role, text.as_str()))
    }

    /// Breaks at spaces where it can, else after a hyphen or a slash, and between graphemes where it must.
    pub fn wrap(&self, width: usize) -> Vec<Self> {
        if self.width() <= width || width < 4 {
            return vec![self.clone()];
        }
        let (plain, hang) = (self.plain_text(), self.hang.min(width / 2));
        let (mut rows, mut start) = (Vec::new(), 0);
        while start < plain.len() {
            let indent = if rows.is_empty() { 0 } else { hang };
            let end = start + line_end(&plain[start..], width - indent);
            rows.push(Self::default().append_spaces(indent).concat(Self {
                spans: self.slice(start..end).collect(),
                hang: 0,
            }));
            start = end + usize::from(plain[end..].starts_with(' '));
        }
        rows
    }

    /// Wrapped into at most so many lines, of which the last ends in `…` if there was more.
    pub fn wrap_to_max_lines(&self, width: usize, most: usize) -> Vec<Self> {
        let mut lines = self.clone().clip_to_width(width * (most + 1)).wrap(width);
        if lines.len() > most {
            lines.truncate(most);
            let last = lines
                .pop()
                .map(|line| line.append(StyleRole::Muted, "…").clip_to_width(width));
            lines.extend(last);
        }
        lines
    }

    /// With every match of `needle` in the role for marks. ASCII case is ignored.
    #[must_use]
    pub fn highlight_matches(&self, needle: &str) -> Self {
        let (mut spans, mut start) = (Vec::new(), 0);
        if !needle.is_empty() {
            for (at, found) in self
                .plain_text()
                .to_ascii_lowercase()
                .match_indices(&needle.to_ascii_lowercase())
            {
                spans.extend(self.slice(start..at));
                start = at + found.len();
                spans.extend(
                    self.slice(at..start)
                        .map(|(_, text)| (StyleRole::Mark, text)),
                );
            }
        }
        spans.extend(self.slice(start..usize::MAX));
        Self {
            spans,
            hang: self.hang,
        }
    }

    /// The parts of the spans that lie in a range of the bytes of [`Self::plain`].
    fn slice(&self, range: Range<usize>) -> impl Iterator<Item = (StyleRole, String)> {
        let mut offset = 0;
        self.spans.iter().filter_map(move |(role, text)| {
            let within = |at: usize| at.saturating_sub(offset).min(text.len());
            let part = &text[within(range.start)..within(range.end)];
            offset += text.len();
            (!part.is_empty()).then(|| (*role, part.to_owned()))
        })
    }
}

/// How many bytes of a text go on a line. Never none.
fn line_end(text: &str, width: usize) -> usize {
    let (mut used, mut space, mut joint) = (0, None, None);
    for (at, grapheme) in text.grapheme_indices(true) {
        // A break far to the left would waste more than it tidies.
        if grapheme == " " && used > width / 4 {
            space = Some(at);
        }
        used += grapheme.width();
        if used > width && at > 0 {
            return space.or(joint).unwrap_or(at);
        }
        if matches!(grapheme, "-" | "/") && used > width / 2 {
            joint = Some(at + 1);
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn escapes_and_line_ends_never_reach_the_screen() {
        assert_eq!(
            StyledLine::new(StyleRole::Text, "\x1b[31mred\x1b]0;title\x07\r\n\tend").plain_text(),
            "red     end"
        );
    }

    #[test]
    fn wrapping_breaks_at_spaces_and_hangs_under_the_label() {
        let rows = StyledLine::new(StyleRole::Muted, "why ")
            .indent_wrapped_here()
            .append(StyleRole::Text, "rules match on the command")
            .wrap(16);
        assert_eq!(
            rows.iter().map(StyledLine::plain_text).collect::<Vec<_>>(),
            ["why rules match", "    on the", "    command"]
        );
    }

    #[test]
    fn an_id_that_is_longer_than_a_line_breaks_between_its_words() {
        let rows = StyledLine::new(StyleRole::Text, "codex-time-is-the-arrival").wrap(21);
        assert_eq!(
            rows.iter().map(StyledLine::plain_text).collect::<Vec<_>>(),
            ["codex-time-is-the-", "arrival"]
        );
    }

    #[test]
    fn a_match_is_marked_across_roles() {
        let row = StyledLine::new(StyleRole::JsonKey, "Tool")
            .append(StyleRole::Text, ": x")
            .highlight_matches("L:");
        let spans = [
            (StyleRole::JsonKey, "Too"),
            (StyleRole::Mark, "l"),
            (StyleRole::Mark, ":"),
            (StyleRole::Text, " x"),
        ];
        assert_eq!(row.spans().collect::<Vec<_>>(), spans);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]
        #[test]
        fn wide_text_fits_and_wrapping_loses_only_spaces(
            parts in prop::collection::vec("(a|bc| |日本|👩‍👩‍👧|e\u{301}){0,12}", 1..4),
            width in 4_usize..30,
        ) {
            let row = parts.iter().fold(StyledLine::default(), |row, part| row.append(StyleRole::Text, part));
            prop_assert_eq!(row.clone().fit_to_width(width).width(), width);
            let lines = row.wrap(width);
            prop_assert!(lines.iter().all(|line| line.width() <= width));
            prop_assert_eq!(lines.iter().map(StyledLine::plain_text).collect::<String>().replace(' ', ""), row.plain_text().replace(' ', ""));
        }
    }
}
