//! The language model that an agent in a guest talks to.
//!
//! The [`scripted`] model is a fake that tells the agent to take a scenario's steps, at no cost.
//! The live model is Anthropic's real API, reached through the [`live_gateway`], which adds the API
//! key and enforces a budget.

mod anthropic_api;
mod anthropic_messages;
pub mod api_errors;
mod cost_meter;
pub mod credential;
mod gemini_generate_content;
pub mod inert_shell;
pub mod live_gateway;
mod openai_chat;
mod openai_responses;
mod prices;
mod request_content;
mod script_player;
pub mod scripted;
mod scripted_conversation;
mod scripted_http;
mod scripted_reply;
mod session_record;
mod unplayed_steps;
mod upstream_api;
