//! The `watch` job: builds and runs scenarios again on every save.
//!
//! `rounds` is the main loop, `recorded_runs` remembers its earlier runs, `save_watcher` waits for
//! the next save, and `watched_files` lists the files to watch.

mod recorded_runs;
mod rounds;
mod save_watcher;
mod watched_files;

pub use rounds::watch_and_run;
pub use save_watcher::FileSaveWatcher;
pub use watched_files::{WatchedBuildFiles, add_suite_files};
