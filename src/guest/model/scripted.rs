//! A model server that plays a scenario's script, in whichever API it is asked.

use axum::Router;
use axum::extract::DefaultBodyLimit;

pub use super::script_player::ScriptPlayer;
use super::{anthropic_api, anthropic_messages, gemini_generate_content, openai_responses};

pub fn router(play: ScriptPlayer) -> Router {
    let routes = anthropic_messages::routes()
        .merge(openai_responses::routes())
        .merge(gemini_generate_content::routes());
    routes
        .layer(DefaultBodyLimit::max(anthropic_api::MAX_REQUEST_BYTES))
        .with_state(play)
}
