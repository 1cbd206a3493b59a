//! One line of text that the user types.

use std::cmp::Reverse;

use crossterm::event::KeyCode;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};
use tui_input::{Input, InputRequest};

use crate::base::text::one_line;
use crate::tui::keys::KeyPress;

const LONGEST_PASTE: usize = 4096;

/// One line that the user types in.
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

    /// The part that shows in a width, and the cursor's column in it.
    pub fn visible_text(&self, width: usize) -> (&str, usize) {
        use unicode_width::UnicodeWidthStr;
        let (text, scroll) = (self.text(), self.0.visual_scroll(width.saturating_sub(1)));
        let start = text
            .char_indices()
            .map(|(at, _)| at)
            .find(|at| text[..*at].width() >= scroll);
        (
            &text[start.unwrap_or(text.len())..],
            self.0.visual_cursor().saturating_sub(scroll),
        )
    }

    pub fn handle_key(&mut self, key: KeyPress) {
        self.0.handle(match key {
            KeyPress::Char(letter) => InputRequest::InsertChar(letter),
            KeyPress::Named(KeyCode::Backspace) | KeyPress::Ctrl('h') => {
                InputRequest::DeletePrevChar
            }
            KeyPress::Named(KeyCode::Delete) | KeyPress::Ctrl('d') => InputRequest::DeleteNextChar,
            KeyPress::Named(KeyCode::Left) | KeyPress::Ctrl('b') => InputRequest::GoToPrevChar,
            KeyPress::Named(KeyCode::Right) | KeyPress::Ctrl('f') => InputRequest::GoToNextChar,
            KeyPress::Named(KeyCode::Home) | KeyPress::Ctrl('a') => InputRequest::GoToStart,
            KeyPress::Named(KeyCode::End) | KeyPress::Ctrl('e') => InputRequest::GoToEnd,
            KeyPress::Ctrl('w') => InputRequest::DeletePrevWord,
            KeyPress::Ctrl('u') => InputRequest::DeleteFromStart,
            KeyPress::Ctrl('k') => InputRequest::DeleteTillEnd,
            _ => return,
        });
    }

    pub fn paste(&mut self, text: &str) {
        let text = one_line(&text.replace('\r', " "));
        text.chars()
            .take(LONGEST_PASTE)
            .for_each(|letter| self.handle_key(KeyPress::Char(letter)));
    }

    /// The indices of the texts that have each word of this. If none has, of those that have its letters in order, the
    /// likest first.
    pub fn matching_indices(&self, texts: &[String]) -> Vec<usize> {
        let has_words = self.word_matcher();
        let whole: Vec<usize> = (0..texts.len())
            .filter(|index| has_words(&[&texts[*index]]))
            .collect();
        if !whole.is_empty() {
            return whole;
        }
        let pattern = Pattern::new(
            self.text(),
            CaseMatching::Ignore,
            Normalization::Smart,
            AtomKind::Fuzzy,
        );
        let (mut matcher, mut letters) = (Matcher::default(), Vec::new());
        let score = |index: usize| {
            Some((
                Reverse(pattern.score(Utf32Str::new(&texts[index], &mut letters), &mut matcher)?),
                index,
            ))
        };
        let mut scored: Vec<_> = (0..texts.len()).filter_map(score).collect();
        scored.sort();
        scored.into_iter().map(|(_, index)| index).collect()
    }

    /// A test of whether each word of this is in one of some texts, in any case.
    pub fn word_matcher(&self) -> impl Fn(&[&str]) -> bool + use<> {
        let pattern = |word| {
            regex::RegexBuilder::new(&regex::escape(word))
                .case_insensitive(true)
                .build()
                .ok()
        };
        let words: Vec<regex::Regex> = self.text().split_whitespace().filter_map(pattern).collect();
        move |texts| {
            words
                .iter()
                .all(|word| texts.iter().any(|text| word.is_match(text)))
        }
    }
}
