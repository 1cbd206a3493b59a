//! What every part needs and no part owns: errors, text, files, folders, downloads and output.

pub mod app_directories;
pub mod cache;
pub mod error;
pub mod file;
pub mod host;
pub mod lock;
pub mod logging;
pub mod net;
pub mod output;
pub mod progress;
pub mod secret;
pub mod temp_folder;
pub mod text;
pub mod user_file;
pub mod watcher;
