//! A model server that plays a scenario's script, in whichever API it is asked.

use axum::Router;
use axum::extract::DefaultBodyLimit;

pub use super::play::Play;
use super::{api, generate_content, messages, responses};

pub fn router(play: Play) -> Router {
    let routes = messages::routes()
        .merge(responses::routes())
        .merge(generate_content::routes());
    routes
        .layer(DefaultBodyLimit::max(api::LARGEST_REQUEST))
        .with_state(play)
}
