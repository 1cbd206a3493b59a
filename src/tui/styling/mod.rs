//! How things look: text that names roles, the themes that style those, and what a terminal can show.

mod flag_wording;
mod role;
mod styled_line;
mod terminal_capabilities;
mod theme;

pub use flag_wording::replace_flags_with_settings;
pub use role::StyleRole;
pub use styled_line::StyledLine;
pub use terminal_capabilities::TerminalCapabilities;
pub use theme::Theme;
