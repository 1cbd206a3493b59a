//! `--watch`: building and checking again on every save.

mod rounds;
mod save_watcher;
mod watched_files;

pub use rounds::{WatchEvent, WatchFrontend, WatchLoop, WatchStage};
pub use save_watcher::FileSaveWatcher;
pub use watched_files::{WatchedBuildFiles, add_suite_files};
