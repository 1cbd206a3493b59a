//! Sets up this program's diagnostic log, which shows what a run was doing when it hung or failed.
//!
//! No log event may contain a key, a prompt, a command's arguments or any other text in which a
//! scenario could have put a secret. Events from libraries are dropped whatever `RUST_LOG` says,
//! because they include HTTP headers and frames.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

use crate::base::output::StandardStream;

/// When logging starts, an existing log file is deleted if it is larger than this.
const MAX_LOG_FILE_BYTES: u64 = 8 << 20;

/// Starts logging to stderr if `-v` or `RUST_LOG` asks for it. `verbosity` counts the `-v` flags.
pub fn log_to_stderr(verbosity: u8) {
    // Installing a subscriber takes time, which a fast command such as `verify` should not waste.
    if verbosity > 0 || std::env::var_os(EnvFilter::DEFAULT_ENV).is_some() {
        install_subscriber(verbosity, || StandardStream::Stderr);
    }
}

/// Returns the path of the dashboard's log file in the user's data directory.
pub fn dashboard_log_path(data_directory: &Path) -> PathBuf {
    data_directory.join("dashboard.log")
}

/// Starts logging to a file, even without `-v`. The dashboard uses this because it occupies the
/// terminal. If the file cannot be opened, the program continues without a log.
pub fn log_to_file(path: &Path, verbosity: u8) {
    let is_too_large = path
        .metadata()
        .is_ok_and(|metadata| metadata.len() > MAX_LOG_FILE_BYTES);
    if is_too_large {
        let _ = std::fs::remove_file(path);
    }

    if let Ok(file) = open_log_file(path) {
        install_subscriber(verbosity.max(1), Mutex::new(file));
    }
}

/// Opens a file for appending. A new file is readable by its owner only.
fn open_log_file(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    File::options()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)
}

/// Sends this crate's log events to `writer`. `RUST_LOG` takes precedence over `verbosity`.
fn install_subscriber(verbosity: u8, writer: impl for<'w> MakeWriter<'w> + Send + Sync + 'static) {
    let default_level = match verbosity {
        0 => LevelFilter::OFF,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    let level_filter = EnvFilter::builder()
        .with_default_directive(default_level.into())
        .from_env_lossy();
    let this_crate_only = filter_fn(|event| event.target().starts_with(env!("CARGO_CRATE_NAME")));

    // This fails only if logging has already been set up, in which case that setup stays.
    let _ = tracing_subscriber::registry()
        .with(level_filter)
        .with(this_crate_only)
        .with(tracing_subscriber::fmt::layer().with_writer(writer))
        .try_init();
}
