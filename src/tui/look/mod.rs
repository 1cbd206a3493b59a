//! How things look: text that names roles, the themes that style those, and what a terminal can show.

mod role;
mod row;
mod support;
mod theme;
mod words;

pub use role::Role;
pub use row::Row;
pub use support::TerminalSupport;
pub use theme::Theme;
pub use words::without_flags;
