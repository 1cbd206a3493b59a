//! Approximates colours for terminals that have only 256 of them, or only the named ANSI ones.
//!
//! The 256-colour palette has 16 named colours, then a 6×6×6 cube of red, green and blue levels,
//! and then a ramp of 24 greys.

use ratatui::style::Color;

/// The palette index of the cube's first colour.
const CUBE_START: u8 = 16;
/// The value of a channel at each of the cube's six steps.
const CUBE_LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];

/// The palette index of the darkest grey in the ramp.
const GREY_RAMP_START: u8 = 232;
const DARKEST_GREY_LEVEL: u8 = 8;
/// The difference in level between two neighbouring greys.
const GREY_STEP: u8 = 10;
/// A grey with at least this lightness is too light for the ramp, and is taken from the cube.
const GREY_RAMP_LIGHTNESS_LIMIT: u8 = 240;

/// For the 256-colour palette, a colour counts as grey if its chroma is below this. Chroma is the
/// difference between the strongest and the weakest of red, green and blue.
const INDEXED_GREY_CHROMA_LIMIT: u8 = 36;
/// For the named colours, a colour counts as grey if its chroma is below this.
const NAMED_GREY_CHROMA_LIMIT: u8 = 48;

/// The set of colours that a terminal can show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ColourDepth {
    /// Only the 16 named ANSI colours.
    Named,
    /// The 256-colour palette.
    Indexed,
    /// All 24-bit colours.
    #[default]
    Rgb,
}

impl ColourDepth {
    /// Returns `colour` if a terminal of this depth can show it, and an approximation otherwise.
    pub fn reduce(self, colour: Color) -> Color {
        match (self, colour) {
            (Self::Indexed, Color::Rgb(red, green, blue)) => {
                RgbColour { red, green, blue }.to_indexed()
            }
            (Self::Named, Color::Rgb(red, green, blue)) => {
                RgbColour { red, green, blue }.to_named()
            }
            (Self::Named, Color::Indexed(index @ CUBE_START..GREY_RAMP_START)) => {
                RgbColour::from_cube(index - CUBE_START).to_named()
            }
            (Self::Named, Color::Indexed(index @ GREY_RAMP_START..)) => {
                RgbColour::from_grey_ramp(index - GREY_RAMP_START).to_named()
            }
            _ => colour,
        }
    }
}

/// A 24-bit colour.
#[derive(Clone, Copy)]
struct RgbColour {
    red: u8,
    green: u8,
    blue: u8,
}

impl RgbColour {
    /// Returns the colour at `offset` in the cube. The offset's digits in base 6 are the steps of
    /// red, green and blue.
    fn from_cube(offset: u8) -> Self {
        Self {
            red: CUBE_LEVELS[usize::from(offset / 36 % 6)],
            green: CUBE_LEVELS[usize::from(offset / 6 % 6)],
            blue: CUBE_LEVELS[usize::from(offset % 6)],
        }
    }

    /// Returns the grey at `offset` in the ramp.
    fn from_grey_ramp(offset: u8) -> Self {
        let level = DARKEST_GREY_LEVEL + GREY_STEP * offset;
        Self {
            red: level,
            green: level,
            blue: level,
        }
    }

    fn weakest_channel(self) -> u8 {
        self.red.min(self.green).min(self.blue)
    }

    fn strongest_channel(self) -> u8 {
        self.red.max(self.green).max(self.blue)
    }

    /// Returns how far the colour is from grey, from 0 to 255.
    fn chroma(self) -> u8 {
        self.strongest_channel() - self.weakest_channel()
    }

    /// Returns how light the colour is, from 0 for black to 255 for white.
    fn lightness(self) -> u8 {
        self.weakest_channel().midpoint(self.strongest_channel())
    }

    /// Returns the nearest grey of the ramp for a nearly grey colour, and otherwise the nearest
    /// colour of the cube.
    fn to_indexed(self) -> Color {
        let lightness = self.lightness();
        let is_within_ramp = (DARKEST_GREY_LEVEL..GREY_RAMP_LIGHTNESS_LIMIT).contains(&lightness);
        if self.chroma() < INDEXED_GREY_CHROMA_LIMIT && is_within_ramp {
            let nearest_grey = (lightness - DARKEST_GREY_LEVEL + GREY_STEP / 2) / GREY_STEP;
            return Color::Indexed(GREY_RAMP_START + nearest_grey);
        }

        let red = nearest_cube_step(self.red);
        let green = nearest_cube_step(self.green);
        let blue = nearest_cube_step(self.blue);
        Color::Indexed(CUBE_START + 36 * red + 6 * green + blue)
    }

    /// Returns the named colour of the same hue. Choosing the nearest by distance instead would
    /// turn every pastel grey.
    fn to_named(self) -> Color {
        let lightness = self.lightness();
        if self.chroma() < NAMED_GREY_CHROMA_LIMIT {
            return match lightness {
                0..64 => Color::Black,
                64..128 => Color::DarkGray,
                128..224 => Color::Gray,
                224.. => Color::White,
            };
        }

        let has_red = self.red > lightness;
        let has_green = self.green > lightness;
        let has_blue = self.blue > lightness;
        match (has_red, has_green, has_blue) {
            (true, true, _) => Color::Yellow,
            (true, false, true) => Color::Magenta,
            (false, true, true) => Color::Cyan,
            (true, false, false) => Color::Red,
            (false, true, false) => Color::Green,
            (false, false, _) => Color::Blue,
        }
    }
}

/// Returns the index of the entry in [`CUBE_LEVELS`] that is nearest to a channel's `level`.
fn nearest_cube_step(level: u8) -> u8 {
    (0..6)
        .min_by_key(|step| CUBE_LEVELS[usize::from(*step)].abs_diff(level))
        .unwrap_or(0)
}
