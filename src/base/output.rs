//! Writes to stdout and stderr in a way that a stalled reader cannot keep the process from exiting.
//!
//! A write to a full pipe or a stopped terminal blocks, and so does the code that would act on a
//! signal. Once a command handles signals itself, a background thread therefore performs each
//! write, and the caller stops waiting for it if it is still blocked shortly after a signal.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// How long a write may take after a signal has arrived.
const WRITE_GRACE_PERIOD: Duration = Duration::from_millis(400);

/// Whether the process has received SIGHUP, SIGINT or SIGTERM.
static IS_SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static STDOUT_MODE: Mutex<StreamWriteMode> = Mutex::new(StreamWriteMode::Direct);
static STDERR_MODE: Mutex<StreamWriteMode> = Mutex::new(StreamWriteMode::Direct);

/// An unbuffered writer for the process's stdout or stderr.
#[derive(Clone, Copy, Debug)]
pub enum StandardStream {
    Stdout,
    Stderr,
}

/// How the writes to one stream are performed.
enum StreamWriteMode {
    /// The calling thread writes.
    Direct,
    /// A background thread writes.
    Background(BackgroundStreamWriter),
    /// A write stayed blocked after a signal, so all further output is discarded.
    Abandoned,
}

/// The channels to and from the thread that writes to one stream.
struct BackgroundStreamWriter {
    requests: Sender<Vec<u8>>,
    results: Receiver<io::Result<()>>,
}

/// Moves all later writes to background threads, so that a signal can interrupt the wait for them.
///
/// Only a command that handles signals itself needs this. In any other command, a signal ends the
/// process even during a write.
pub fn make_writes_interruptible() -> io::Result<()> {
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, IS_SIGNALLED.clone())?;
    }
    StandardStream::Stdout.start_background_writer(io::stdout().as_fd())?;
    StandardStream::Stderr.start_background_writer(io::stderr().as_fd())
}

/// Forgets any signal received so far. The dashboard calls this when a signal was meant for another
/// program, such as an editor, to which it had handed the terminal.
pub fn clear_signal_flag() {
    IS_SIGNALLED.store(false, Ordering::SeqCst);
}

impl BackgroundStreamWriter {
    /// Starts a thread that writes to a duplicate of `descriptor`.
    fn spawn(descriptor: BorrowedFd<'_>) -> io::Result<Self> {
        let mut file = File::from(descriptor.try_clone_to_owned()?);
        let (requests, request_receiver) = mpsc::channel::<Vec<u8>>();
        let (result_sender, results) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            for bytes in request_receiver {
                let result = file.write_all(&bytes);
                if result_sender.send(result).is_err() {
                    break;
                }
            }
        })?;
        Ok(Self { requests, results })
    }

    /// Has the thread write `bytes`, and returns the result of the write. Returns `None` if the
    /// write is still blocked a full grace period after a signal, or if the thread has ended.
    fn write_and_wait(&self, bytes: &[u8]) -> Option<io::Result<()>> {
        self.requests.send(bytes.to_vec()).ok()?;
        loop {
            // The flag is read before the wait, so that a write gets a whole grace period after the
            // signal.
            let was_signalled = IS_SIGNALLED.load(Ordering::SeqCst);
            match self.results.recv_timeout(WRITE_GRACE_PERIOD) {
                Ok(result) => return Some(result),
                Err(RecvTimeoutError::Timeout) if !was_signalled => {}
                Err(_) => return None,
            }
        }
    }
}

impl StandardStream {
    fn lock_mode(self) -> MutexGuard<'static, StreamWriteMode> {
        let mode = match self {
            Self::Stdout => &STDOUT_MODE,
            Self::Stderr => &STDERR_MODE,
        };
        mode.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start_background_writer(self, descriptor: BorrowedFd<'_>) -> io::Result<()> {
        let writer = BackgroundStreamWriter::spawn(descriptor)?;
        *self.lock_mode() = StreamWriteMode::Background(writer);
        Ok(())
    }

    fn write_directly(self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Stdout => {
                io::stdout().write_all(bytes)?;
                io::stdout().flush()
            }
            Self::Stderr => io::stderr().write_all(bytes),
        }
    }
}

impl Write for StandardStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut mode = self.lock_mode();
        match &*mode {
            StreamWriteMode::Direct => self.write_directly(bytes)?,
            StreamWriteMode::Background(writer) => match writer.write_and_wait(bytes) {
                Some(result) => result?,
                None => *mode = StreamWriteMode::Abandoned,
            },
            StreamWriteMode::Abandoned => {}
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsRawFd for StandardStream {
    fn as_raw_fd(&self) -> RawFd {
        match self {
            Self::Stdout => io::stdout().as_raw_fd(),
            Self::Stderr => io::stderr().as_raw_fd(),
        }
    }
}
