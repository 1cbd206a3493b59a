//! A single-line text field with readline-style editing keys. When the field is used as a filter,
//! it also matches its text against the items of a list.

use std::cmp::Reverse;

use crossterm::event::KeyCode;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};
use regex::{Regex, RegexBuilder};
use tui_input::{Input, InputRequest};
use unicode_width::UnicodeWidthStr;

use crate::base::text::one_line;
use crate::tui::keys::KeyPress;

/// The most characters that one paste inserts.
const MAX_PASTE_CHARS: usize = 4096;

/// The text in a field, and the position of the cursor in it.
#[derive(Clone, Debug, Default)]
pub struct TextInputState(Input);

impl TextInputState {
    pub fn new(text: impl Into<String>) -> Self {
        Self(Input::new(text.into()))
    }

    pub fn text(&self) -> &str {
        self.0.value()
    }

    pub fn is_empty(&self) -> bool {
        self.text().is_empty()
    }

    /// Scrolls the text sideways so that the cursor fits in `width` columns. Returns the text from
    /// the first visible character on, and the cursor's column in that text.
    pub fn visible_text(&self, width: usize) -> (&str, usize) {
        let text = self.text();
        // One column is kept free for a cursor that is after the last character.
        let hidden_columns = self.0.visual_scroll(width.saturating_sub(1));
        let start = text
            .char_indices()
            .map(|(offset, _)| offset)
            .find(|offset| text[..*offset].width() >= hidden_columns)
            .unwrap_or(text.len());
        let cursor_column = self.0.visual_cursor().saturating_sub(hidden_columns);
        (&text[start..], cursor_column)
    }

    /// Inserts a character, or applies an editing key. Any other key is ignored.
    pub fn handle_key(&mut self, key: KeyPress) {
        use KeyPress::{Char, Ctrl, Named};

        let edit = match key {
            Char(character) => InputRequest::InsertChar(character),
            Named(KeyCode::Backspace) | Ctrl('h') => InputRequest::DeletePrevChar,
            Named(KeyCode::Delete) | Ctrl('d') => InputRequest::DeleteNextChar,
            Named(KeyCode::Left) | Ctrl('b') => InputRequest::GoToPrevChar,
            Named(KeyCode::Right) | Ctrl('f') => InputRequest::GoToNextChar,
            Named(KeyCode::Home) | Ctrl('a') => InputRequest::GoToStart,
            Named(KeyCode::End) | Ctrl('e') => InputRequest::GoToEnd,
            Ctrl('w') => InputRequest::DeletePrevWord,
            Ctrl('u') => InputRequest::DeleteFromStart,
            Ctrl('k') => InputRequest::DeleteTillEnd,
            _ => return,
        };
        self.0.handle(edit);
    }

    /// Inserts pasted text at the cursor, as one line and without control characters.
    pub fn paste(&mut self, text: &str) {
        let line = one_line(&text.replace('\r', " "));
        for character in line.chars().take(MAX_PASTE_CHARS) {
            self.handle_key(KeyPress::Char(character));
        }
    }

    /// Returns the indices of the candidates that contain every word in this field. If none does,
    /// it falls back to fuzzy matching, and returns the best matches first.
    pub fn matching_indices(&self, candidates: &[String]) -> Vec<usize> {
        let matches_words = self.word_matcher();
        let word_matches: Vec<usize> = (0..candidates.len())
            .filter(|index| matches_words(&[&candidates[*index]]))
            .collect();
        if word_matches.is_empty() {
            return self.fuzzy_matching_indices(candidates);
        }
        word_matches
    }

    /// Returns the indices of the candidates that have the letters of each word in order, with the
    /// best matches first.
    fn fuzzy_matching_indices(&self, candidates: &[String]) -> Vec<usize> {
        let pattern = Pattern::new(
            self.text(),
            CaseMatching::Ignore,
            Normalization::Smart,
            AtomKind::Fuzzy,
        );
        let mut matcher = Matcher::default();
        let mut char_buffer = Vec::new();

        let mut scored_indices = Vec::new();
        for (index, candidate) in candidates.iter().enumerate() {
            let candidate = Utf32Str::new(candidate, &mut char_buffer);
            if let Some(score) = pattern.score(candidate, &mut matcher) {
                scored_indices.push((score, index));
            }
        }
        scored_indices.sort_by_key(|(score, _)| Reverse(*score));
        scored_indices.into_iter().map(|(_, index)| index).collect()
    }

    /// Returns a function that tests one item, given its searchable texts. The item matches if each
    /// word in this field occurs in at least one of those texts, ignoring case. An empty field
    /// matches every item.
    pub fn word_matcher(&self) -> impl Fn(&[&str]) -> bool + use<> {
        let words: Vec<Regex> = self
            .text()
            .split_whitespace()
            .filter_map(case_insensitive_literal)
            .collect();
        move |texts| {
            words
                .iter()
                .all(|word| texts.iter().any(|text| word.is_match(text)))
        }
    }
}

/// Returns a regex that finds `word` in any case, or `None` if the word is too long for a regex.
fn case_insensitive_literal(word: &str) -> Option<Regex> {
    RegexBuilder::new(&regex::escape(word))
        .case_insensitive(true)
        .build()
        .ok()
}
