//! The `watch` jobs, which run `scenarios`, `replays` or a `comparison` again on every save.
//!
//! `round_loop` is the main loop, `recorded_runs` remembers earlier runs, `save_watcher` waits for
//! the next save, and `watched_files` lists the files to watch.

mod comparison;
mod recorded_runs;
mod replays;
mod round_loop;
mod save_watcher;
mod scenarios;
mod watched_files;

pub use comparison::watch_and_compare;
pub use replays::watch_and_replay;
pub use scenarios::watch_and_run;
pub use watched_files::{WatchedBuildFiles, add_suite_files};
