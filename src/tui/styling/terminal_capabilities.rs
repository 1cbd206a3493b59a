//! What this terminal can show. Panes draw for the best, and the finished frame is reduced to fit.

use ratatui::buffer::Buffer;
use ratatui::style::Color;

/// How many colours a terminal has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum ColourDepth {
    Named,
    Indexed,
    #[default]
    Rgb,
}

/// The colours and glyphs that a terminal can show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TerminalCapabilities {
    depth: ColourDepth,
    ascii_only: bool,
}

impl TerminalCapabilities {
    pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Self {
        let set = |name: &str| {
            variable(name)
                .filter(|value| !value.is_empty())
                .map(|value| value.to_lowercase())
        };
        let term = set("TERM").unwrap_or_default();
        let primitive =
            ["linux", "dumb", "ansi"].contains(&term.as_str()) || term.starts_with("vt");
        let depth = match set("COLORTERM").as_deref() {
            _ if primitive => ColourDepth::Named,
            Some("truecolor" | "24bit") => ColourDepth::Rgb,
            _ if term.ends_with("-direct") => ColourDepth::Rgb,
            _ if ["256", "kitty", "alacritty", "ghostty", "foot"]
                .iter()
                .any(|name| term.contains(name)) =>
            {
                ColourDepth::Indexed
            }
            _ => ColourDepth::Named,
        };
        // Containers set no locale, and the terminals that show them speak UTF-8.
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(set);
        Self {
            depth,
            ascii_only: primitive || locale.is_some_and(|locale| !locale.contains("utf")),
        }
    }

    pub fn downgrade_frame(self, frame: &mut Buffer, ascii_wanted: bool) {
        for cell in &mut frame.content {
            (cell.fg, cell.bg) = (self.colour(cell.fg), self.colour(cell.bg));
            if (self.ascii_only || ascii_wanted) && !cell.symbol().is_ascii() {
                match stand_in(cell.symbol()) {
                    Some(ascii) => drop(cell.set_char(ascii)),
                    None if self.ascii_only => drop(cell.set_char('?')),
                    None => {}
                }
            }
        }
    }

    fn colour(self, colour: Color) -> Color {
        match (colour, self.depth) {
            (Color::Rgb(red, green, blue), ColourDepth::Indexed) => indexed([red, green, blue]),
            (Color::Rgb(red, green, blue), ColourDepth::Named) => named([red, green, blue]),
            (Color::Indexed(index @ 16..232), ColourDepth::Named) => {
                named([36, 6, 1].map(|step| CUBE[usize::from((index - 16) / step % 6)]))
            }
            (Color::Indexed(index @ 232..), ColourDepth::Named) => {
                named([8 + 10 * (index - 232); 3])
            }
            _ => colour,
        }
    }
}

/// For each glyph that the panes use.
fn stand_in(glyph: &str) -> Option<char> {
    Some(match glyph {
        "╭" | "╮" | "╰" | "╯" | "┼" | "✓" | "▸" => '+',
        "─" | "▾" => '-',
        "│" => '|',
        "━" | "█" | "┃" | "■" => '#',
        "▌" | "›" | "→" => '>',
        "‹" | "←" => '<',
        "↑" => '^',
        "↓" => 'v',
        "✗" | "×" => 'x',
        "●" => '*',
        "○" | "◐" | "◓" | "◑" | "◒" => 'o',
        "·" => '.',
        "…" => '~',
        "░" | "═" => '=',
        _ => return None,
    })
}

/// The levels of the 256-colour palette's cube.
const CUBE: [u8; 6] = [0, 95, 135, 175, 215, 255];

fn range(rgb: [u8; 3]) -> (u8, u8) {
    (
        rgb[0].min(rgb[1]).min(rgb[2]),
        rgb[0].max(rgb[1]).max(rgb[2]),
    )
}

fn indexed(rgb: [u8; 3]) -> Color {
    let (low, high) = range(rgb);
    if high - low < 36 && (8..240).contains(&low.midpoint(high)) {
        return Color::Indexed(232 + (low.midpoint(high) - 3) / 10);
    }
    let step = |level: u8| {
        (0..6)
            .min_by_key(|step| CUBE[usize::from(*step)].abs_diff(level))
            .unwrap_or(0)
    };
    Color::Indexed(16 + 36 * step(rgb[0]) + 6 * step(rgb[1]) + step(rgb[2]))
}

/// By hue, since by distance every pastel would turn grey.
fn named(rgb: [u8; 3]) -> Color {
    let (low, high) = range(rgb);
    let middle = low.midpoint(high);
    match (rgb.map(|level| level > middle), middle) {
        (_, ..64) if high - low < 48 => Color::Black,
        (_, ..128) if high - low < 48 => Color::DarkGray,
        (_, ..224) if high - low < 48 => Color::Gray,
        _ if high - low < 48 => Color::White,
        ([true, true, _], _) => Color::Yellow,
        ([true, _, true], _) => Color::Magenta,
        ([_, true, true], _) => Color::Cyan,
        ([true, _, _], _) => Color::Red,
        ([_, true, _], _) => Color::Green,
        _ => Color::Blue,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(variables: &[(&str, &str)]) -> TerminalCapabilities {
        TerminalCapabilities::detect(|name| {
            variables
                .iter()
                .find(|(key, _)| *key == name)
                .map(|(_, value)| (*value).to_owned())
        })
    }

    #[test]
    fn colours_are_reduced_to_what_the_terminal_has() {
        let salmon = Color::Rgb(0xff, 0x7a, 0x85);
        assert_eq!(
            with(&[("TERM", "xterm"), ("COLORTERM", "truecolor")]).colour(salmon),
            salmon
        );
        assert_eq!(
            with(&[("TERM", "xterm-256color")]).colour(salmon),
            Color::Indexed(210)
        );
        assert_eq!(with(&[("TERM", "linux")]).colour(salmon), Color::Red);
        assert_eq!(
            with(&[("TERM", "linux")]).colour(Color::Indexed(46)),
            Color::Green
        );
    }

    #[test]
    fn only_a_locale_or_a_console_without_unicode_means_ascii() {
        assert!(
            with(&[("LANG", "C")]).ascii_only
                && with(&[("TERM", "linux"), ("LANG", "C.UTF-8")]).ascii_only
        );
        assert!(
            !with(&[("LANG", "C"), ("LC_ALL", "de_DE.utf8")]).ascii_only && !with(&[]).ascii_only
        );
    }
}
