//! General-purpose building blocks: errors, text, files, folders, downloads and output.
//!
//! This is the lowest layer of the crate. Any other module may use it, and it uses none of them.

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
