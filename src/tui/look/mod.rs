//! How things look: text that names roles, the themes that style those, and what a terminal can show.

mod ability;
mod role;
mod row;
mod theme;
mod words;

pub use ability::Ability;
pub use role::Role;
pub use row::Row;
pub use theme::Theme;
pub use words::without_flags;
