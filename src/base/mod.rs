//! What every part needs and no part owns: errors, text, files, folders, downloads and output.

pub mod cache;
pub mod file;
pub mod host;
pub mod lock;
pub mod logging;
pub mod net;
pub mod output;
pub mod places;
pub mod problem;
pub mod progress;
pub mod scratch;
pub mod secret;
pub mod text;
pub mod user_file;
pub mod watcher;
