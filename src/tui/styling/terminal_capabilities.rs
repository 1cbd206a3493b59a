//! Detects which colours and glyphs the terminal can show. Panes always draw for the most capable
//! terminal, and the finished frame is then reduced to fit this one.

use ratatui::buffer::Buffer;

use super::colour_reduction::ColourDepth;

/// The values of `TERM` that mean a console with no Unicode and only the named colours. Values that
/// start with `vt`, such as `vt100`, count too.
const BASIC_TERMINALS: [&str; 3] = ["linux", "dumb", "ansi"];
/// The parts of a `TERM` value that mean at least 256 colours.
const INDEXED_COLOUR_MARKERS: [&str; 5] = ["256", "kitty", "alacritty", "ghostty", "foot"];
/// The variables that set the character encoding, in order of precedence.
const LOCALE_VARIABLES: [&str; 3] = ["LC_ALL", "LC_CTYPE", "LANG"];

/// The colours and glyphs that a terminal can show. The default can show all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TerminalCapabilities {
    colour_depth: ColourDepth,
    is_ascii_only: bool,
}

impl TerminalCapabilities {
    /// Infers the capabilities from the environment. `read_variable` returns the value of an
    /// environment variable, or `None` if it is not set.
    pub fn detect(read_variable: impl Fn(&str) -> Option<String>) -> Self {
        let non_empty_lowercase = |name: &str| {
            read_variable(name)
                .filter(|value| !value.is_empty())
                .map(|value| value.to_lowercase())
        };
        let term = non_empty_lowercase("TERM").unwrap_or_default();
        let colorterm = non_empty_lowercase("COLORTERM");
        let locale = LOCALE_VARIABLES.into_iter().find_map(non_empty_lowercase);

        if BASIC_TERMINALS.contains(&term.as_str()) || term.starts_with("vt") {
            return Self {
                colour_depth: ColourDepth::Named,
                is_ascii_only: true,
            };
        }

        let has_true_colour = matches!(colorterm.as_deref(), Some("truecolor" | "24bit"))
            || term.ends_with("-direct");
        let colour_depth = if has_true_colour {
            ColourDepth::Rgb
        } else if INDEXED_COLOUR_MARKERS
            .iter()
            .any(|marker| term.contains(marker))
        {
            ColourDepth::Indexed
        } else {
            ColourDepth::Named
        };
        Self {
            colour_depth,
            // Containers set no locale, and the terminals that show them support UTF-8.
            is_ascii_only: locale.is_some_and(|locale| !locale.contains("utf")),
        }
    }

    /// Replaces the colours and glyphs in `frame` that the terminal cannot show.
    ///
    /// With `prefers_ascii`, the dashboard's own glyphs become ASCII on any terminal. Other
    /// non-ASCII text becomes `?` only on a terminal that cannot show it.
    pub fn downgrade_frame(self, frame: &mut Buffer, prefers_ascii: bool) {
        let uses_ascii = self.is_ascii_only || prefers_ascii;
        for cell in &mut frame.content {
            cell.fg = self.colour_depth.reduce(cell.fg);
            cell.bg = self.colour_depth.reduce(cell.bg);

            if !uses_ascii || cell.symbol().is_ascii() {
                continue;
            }
            if let Some(replacement) = ascii_replacement(cell.symbol()) {
                cell.set_char(replacement);
            } else if self.is_ascii_only {
                cell.set_char('?');
            }
        }
    }
}

/// Returns the ASCII character for a glyph that the dashboard draws with, or `None` for any other.
fn ascii_replacement(glyph: &str) -> Option<char> {
    let replacement = match glyph {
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
    };
    Some(replacement)
}

#[cfg(test)]
mod tests {
    use ratatui::style::Color;

    use super::*;

    fn detect_from(environment: &[(&str, &str)]) -> TerminalCapabilities {
        TerminalCapabilities::detect(|wanted_name| {
            let (_, value) = environment.iter().find(|(name, _)| *name == wanted_name)?;
            Some((*value).to_owned())
        })
    }

    #[test]
    fn colours_are_reduced_to_those_that_the_terminal_has() {
        let salmon = Color::Rgb(0xff, 0x7a, 0x85);

        let true_colour = detect_from(&[("TERM", "xterm"), ("COLORTERM", "truecolor")]);
        assert_eq!(true_colour.colour_depth.reduce(salmon), salmon);

        let indexed = detect_from(&[("TERM", "xterm-256color")]);
        assert_eq!(indexed.colour_depth.reduce(salmon), Color::Indexed(210));

        let console = detect_from(&[("TERM", "linux")]);
        assert_eq!(console.colour_depth.reduce(salmon), Color::Red);
        assert_eq!(
            console.colour_depth.reduce(Color::Indexed(46)),
            Color::Green
        );
    }

    #[test]
    fn only_a_locale_or_console_without_unicode_forces_ascii() {
        assert!(detect_from(&[("LANG", "C")]).is_ascii_only);
        assert!(detect_from(&[("TERM", "linux"), ("LANG", "C.UTF-8")]).is_ascii_only);
        assert!(!detect_from(&[("LANG", "C"), ("LC_ALL", "de_DE.utf8")]).is_ascii_only);
        assert!(!detect_from(&[]).is_ascii_only);
    }
}
