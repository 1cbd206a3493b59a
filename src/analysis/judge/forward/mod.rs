//! The fourth pass: whether what was logged reached each destination, and nothing else did.

mod item;
mod pass;
mod protocol;
mod tokens;

pub use pass::Forwarded;
