//! The model that an agent talks to: a script that we play, or the real API behind a metered gateway.

mod api;
pub mod credential;
mod generate_content;
pub mod inert;
pub mod live;
mod messages;
mod meter;
mod play;
mod prices;
pub mod refusal;
mod responses;
pub mod scripted;
mod wire;
