//! `run --watch`: building and checking again on every save.

mod rounds;
mod saves;

pub use rounds::{Audience, News, Stage, Watch};
