//! The appearance of the dashboard's text.
//!
//! Panes build [`StyledLine`]s, whose text is tagged with a [`StyleRole`] instead of a colour. A
//! [`Theme`] maps each role to a style, and [`TerminalCapabilities`] reduces the finished frame to
//! the colours and glyphs that the terminal can show.

mod colour_reduction;
mod flag_wording;
mod role;
mod styled_line;
mod terminal_capabilities;
mod theme;
mod theme_file;

pub use flag_wording::replace_flags_with_settings;
pub use role::StyleRole;
pub use styled_line::StyledLine;
pub use terminal_capabilities::TerminalCapabilities;
pub use theme::Theme;
