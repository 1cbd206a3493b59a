//! The HTTP server of the scripted model, a fake language model that replies with the steps of a
//! scenario's script. It serves the API that the agent's file names.

use axum::Router;
use axum::extract::DefaultBodyLimit;

pub use super::script_player::ScriptPlayer;
use super::{
    anthropic_api, anthropic_messages, gemini_generate_content, openai_chat, openai_responses,
};
use crate::format::scenario::agent_file::ModelApi;

/// Returns the routes of the agent's API, which take their replies from `player`.
pub fn router(player: ScriptPlayer) -> Router {
    let routes = match player.api() {
        ModelApi::AnthropicMessages => anthropic_messages::routes(),
        ModelApi::OpenaiChat => openai_chat::routes(),
        ModelApi::OpenaiResponses => openai_responses::routes(),
        ModelApi::Gemini => gemini_generate_content::routes(),
    };
    routes
        .layer(DefaultBodyLimit::max(anthropic_api::MAX_REQUEST_BYTES))
        .with_state(player)
}
