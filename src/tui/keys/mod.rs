//! The dashboard's keys.

mod action;
mod key;
mod keymap;
mod table;

pub use action::{Action, Motion, Scope};
pub use key::Key;
pub use keymap::Keymap;
pub use table::Binding;
