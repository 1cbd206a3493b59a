//! One key, as the terminal sends it and as people write it.

use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// The keys that have a name. An arrow has a sign too.
const NAMED: [(KeyCode, &str, &str); 12] = [
    (KeyCode::Up, "↑", "up"),
    (KeyCode::Down, "↓", "down"),
    (KeyCode::Left, "←", "left"),
    (KeyCode::Right, "→", "right"),
    (KeyCode::PageUp, "pgup", "pgup"),
    (KeyCode::PageDown, "pgdn", "pgdn"),
    (KeyCode::Home, "home", "home"),
    (KeyCode::End, "end", "end"),
    (KeyCode::Tab, "tab", "tab"),
    (KeyCode::BackTab, "shift-tab", "shift-tab"),
    (KeyCode::Esc, "esc", "esc"),
    (KeyCode::Enter, "enter", "enter"),
];

/// A letter, a letter with Ctrl, or another key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyPress {
    Char(char),
    Ctrl(char),
    Named(KeyCode),
}

impl KeyPress {
    /// `None` for a chord that we bind nothing to.
    pub fn from_event(event: KeyEvent) -> Option<Self> {
        match (event.code, event.modifiers - KeyModifiers::SHIFT) {
            (KeyCode::Char(letter), KeyModifiers::CONTROL) => Some(Self::Ctrl(letter)),
            (KeyCode::Char(letter), KeyModifiers::NONE) => Some(Self::Char(letter)),
            (code, KeyModifiers::NONE) => Some(Self::Named(code)),
            _ => None,
        }
    }
}

impl fmt::Display for KeyPress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Char(' ') => f.write_str("space"),
            Self::Char(letter) => letter.fmt(f),
            Self::Ctrl(letter) => write!(f, "ctrl-{letter}"),
            Self::Named(KeyCode::F(number)) => write!(f, "f{number}"),
            Self::Named(code) => f.write_str(
                NAMED
                    .iter()
                    .find(|named| named.0 == *code)
                    .map_or("?", |named| named.1),
            ),
        }
    }
}

impl std::str::FromStr for KeyPress {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let named = NAMED
            .iter()
            .find(|(_, sign, word)| [*sign, *word].contains(&name))
            .map(|named| Self::Named(named.0));
        let function = || {
            name.strip_prefix('f')?
                .parse()
                .ok()
                .filter(|number| (1..=12).contains(number))
        };
        let with_ctrl = || {
            name.strip_prefix("ctrl-")?
                .parse()
                .ok()
                .filter(char::is_ascii_lowercase)
        };
        let letter = || {
            if name == "space" {
                Some(' ')
            } else {
                name.parse().ok()
            }
        };
        (named.or_else(|| function().map(KeyCode::F).map(Self::Named)))
            .or_else(|| with_ctrl().map(Self::Ctrl))
            .or_else(|| letter().map(Self::Char))
            .ok_or_else(|| format!("no key is called {name:?}"))
    }
}
