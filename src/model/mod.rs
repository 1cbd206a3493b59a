//! The model that an agent talks to: a script that we play, or the real API behind a metered gateway.

mod api;
pub mod credential;
pub mod live;
mod meter;
mod play;
pub mod scripted;
