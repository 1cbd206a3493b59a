//! The HTTP server of the scripted model, a fake language model that replies with the steps of a
//! scenario's script. It serves the APIs of Anthropic, OpenAI and Google side by side.

use axum::Router;
use axum::extract::DefaultBodyLimit;

pub use super::script_player::ScriptPlayer;
use super::{anthropic_api, anthropic_messages, gemini_generate_content, openai_responses};

/// Returns the routes of all three APIs, which take their replies from `player`.
pub fn router(player: ScriptPlayer) -> Router {
    anthropic_messages::routes()
        .merge(openai_responses::routes())
        .merge(gemini_generate_content::routes())
        .layer(DefaultBodyLimit::max(anthropic_api::MAX_REQUEST_BYTES))
        .with_state(player)
}
