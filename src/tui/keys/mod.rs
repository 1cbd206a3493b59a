//! The dashboard's key bindings.
//!
//! A [`KeyBinding`] says that in one [`KeyScope`], such as a pane or a dialog, certain keys trigger
//! a [`KeyAction`]. The [`Keymap`] holds all bindings: the defaults, with any keys that the user's
//! config file changes.

mod action;
mod bindings;
mod key;
mod keymap;

pub use action::{CursorMotion, KeyAction, KeyScope};
pub use bindings::KeyBinding;
pub use key::KeyPress;
pub use keymap::Keymap;
