//! `--watch`: building and checking again on every save.

mod lists;
mod rounds;
mod saves;

pub use lists::{BuildFiles, add_suite_files};
pub use rounds::{Audience, News, Stage, Watch};
pub use saves::Saves;
