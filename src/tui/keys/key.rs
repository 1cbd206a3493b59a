//! A single key press, and its conversions from a terminal event and to and from its name, such as
//! `ctrl-x`.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// The numbers of the function keys that the config file can name.
const FUNCTION_KEY_NUMBERS: RangeInclusive<u8> = 1..=12;

/// The spellings of a key that types no character. The config file accepts either.
struct SpecialKeyName {
    code: KeyCode,
    name: &'static str,
    /// A symbol that the dashboard shows instead of the name. Only the arrows have one.
    symbol: Option<&'static str>,
}

#[rustfmt::skip]
const SPECIAL_KEYS: [SpecialKeyName; 12] = [
    SpecialKeyName { code: KeyCode::Up,       name: "up",        symbol: Some("↑") },
    SpecialKeyName { code: KeyCode::Down,     name: "down",      symbol: Some("↓") },
    SpecialKeyName { code: KeyCode::Left,     name: "left",      symbol: Some("←") },
    SpecialKeyName { code: KeyCode::Right,    name: "right",     symbol: Some("→") },
    SpecialKeyName { code: KeyCode::PageUp,   name: "pgup",      symbol: None },
    SpecialKeyName { code: KeyCode::PageDown, name: "pgdn",      symbol: None },
    SpecialKeyName { code: KeyCode::Home,     name: "home",      symbol: None },
    SpecialKeyName { code: KeyCode::End,      name: "end",       symbol: None },
    SpecialKeyName { code: KeyCode::Tab,      name: "tab",       symbol: None },
    SpecialKeyName { code: KeyCode::BackTab,  name: "shift-tab", symbol: None },
    SpecialKeyName { code: KeyCode::Esc,      name: "esc",       symbol: None },
    SpecialKeyName { code: KeyCode::Enter,    name: "enter",     symbol: None },
];

/// A key that a command can be bound to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyPress {
    /// A typed character. Shift shows only in the character itself, so `G` differs from `g`.
    Char(char),
    /// A character key pressed together with Ctrl.
    Ctrl(char),
    /// A key that types no character, such as Enter, an arrow or a function key.
    Named(KeyCode),
}

impl KeyPress {
    /// Converts a terminal event, ignoring Shift. Returns `None` for a combination that cannot be
    /// bound, such as Alt with any key, or Ctrl with an arrow.
    pub fn from_event(event: KeyEvent) -> Option<Self> {
        match (event.code, event.modifiers - KeyModifiers::SHIFT) {
            (KeyCode::Char(character), KeyModifiers::CONTROL) => Some(Self::Ctrl(character)),
            (KeyCode::Char(character), KeyModifiers::NONE) => Some(Self::Char(character)),
            (code, KeyModifiers::NONE) => Some(Self::Named(code)),
            _ => None,
        }
    }
}

impl fmt::Display for KeyPress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Char(' ') => formatter.write_str("space"),
            Self::Char(character) => character.fmt(formatter),
            Self::Ctrl(character) => write!(formatter, "ctrl-{character}"),
            Self::Named(KeyCode::F(number)) => write!(formatter, "f{number}"),
            Self::Named(code) => match SPECIAL_KEYS.iter().find(|key| key.code == *code) {
                Some(key) => formatter.write_str(key.symbol.unwrap_or(key.name)),
                None => formatter.write_str("?"),
            },
        }
    }
}

impl FromStr for KeyPress {
    type Err = String;

    /// Parses a key as the config file names it, such as `enter`, `f5`, `ctrl-x`, `space` or `x`.
    fn from_str(name: &str) -> Result<Self, String> {
        for key in &SPECIAL_KEYS {
            if key.name == name || key.symbol == Some(name) {
                return Ok(Self::Named(key.code));
            }
        }
        if let Some(digits) = name.strip_prefix('f')
            && let Ok(number) = digits.parse::<u8>()
            && FUNCTION_KEY_NUMBERS.contains(&number)
        {
            return Ok(Self::Named(KeyCode::F(number)));
        }
        if let Some(letter) = name.strip_prefix("ctrl-")
            && let Ok(letter) = letter.parse::<char>()
            && letter.is_ascii_lowercase()
        {
            return Ok(Self::Ctrl(letter));
        }
        if name == "space" {
            return Ok(Self::Char(' '));
        }
        match name.parse::<char>() {
            Ok(character) => Ok(Self::Char(character)),
            Err(_) => Err(format!("no key is called {name:?}")),
        }
    }
}
