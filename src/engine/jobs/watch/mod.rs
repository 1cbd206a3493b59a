//! The `watch` job: builds and runs scenarios again on every save.

mod recorded_runs;
mod rounds;
mod save_watcher;
mod watched_files;

pub use rounds::watch_and_run;
pub use save_watcher::FileSaveWatcher;
pub use watched_files::{WatchedBuildFiles, add_suite_files};
