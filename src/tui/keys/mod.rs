//! The dashboard's keys.

mod action;
mod bindings;
mod key;
mod keymap;

pub use action::{CursorMotion, KeyAction, KeyScope};
pub use bindings::KeyBinding;
pub use key::KeyPress;
pub use keymap::Keymap;
