//! Our own log, for finding out what a run was doing when it hung or failed.
//!
//! No event holds a key, a prompt, a command's arguments or anything else that a scenario may plant. The libraries'
//! events are left out whatever `RUST_LOG` says, since theirs show headers and frames.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

/// A dashboard's log that has grown past this is started afresh.
const LARGEST_FILE: u64 = 8 << 20;

/// `verbosity` counts the `-v` flags.
pub fn log_to_stderr(verbosity: u8) {
    // Setting up a subscriber costs time that `verify` should not pay for nothing.
    if verbosity > 0 || std::env::var_os(EnvFilter::DEFAULT_ENV).is_some() {
        start(verbosity, || crate::base::output::StandardStream::Stderr);
    }
}

/// Where the dashboard logs, in the user's data directory.
pub fn dashboard_log_path(data: &Path) -> PathBuf {
    data.join("dashboard.log")
}

/// The dashboard owns the terminal, so it always logs to a file. One that cannot be written stops nothing.
pub fn log_to_file(path: &Path, verbosity: u8) {
    if path.metadata().is_ok_and(|file| file.len() > LARGEST_FILE) {
        let _ = std::fs::remove_file(path);
    }
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    if let Ok(file) = folder.and_then(|()| {
        File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(path)
    }) {
        start(verbosity.max(1), Mutex::new(file));
    }
}

fn start(verbosity: u8, writer: impl for<'w> MakeWriter<'w> + Send + Sync + 'static) {
    let level = match verbosity {
        0 => LevelFilter::OFF,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    let asked = EnvFilter::builder()
        .with_default_directive(level.into())
        .from_env_lossy();
    let ours = filter_fn(|event| event.target().starts_with(env!("CARGO_CRATE_NAME")));
    let _ = tracing_subscriber::registry()
        .with(asked)
        .with(ours)
        .with(tracing_subscriber::fmt::layer().with_writer(writer))
        .try_init();
}
