//! The model that an agent talks to: a script that we play, or the real API behind a metered gateway.

mod anthropic_api;
mod anthropic_messages;
pub mod api_errors;
mod cost_meter;
pub mod credential;
mod gemini_generate_content;
pub mod inert_shell;
pub mod live_gateway;
mod openai_responses;
mod prices;
mod script_player;
pub mod scripted;
mod scripted_http;
