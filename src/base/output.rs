//! The process's stdout and stderr, made so that a reader who has stopped cannot keep us from ending.
//!
//! A write to a full pipe or a stopped terminal blocks, and with it the code that would act on a signal. So once we
//! handle signals ourselves, each write is made by another thread, and is given up if a signal finds it stuck.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// How long a write may take after a signal.
const GRACE: Duration = Duration::from_millis(400);

static IS_SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static WRITERS: [Mutex<StreamWriteMode>; 2] = [const { Mutex::new(StreamWriteMode::Direct) }; 2];

/// One of the two streams. It is not buffered.
#[derive(Clone, Copy, Debug)]
pub enum StandardStream {
    Stdout,
    Stderr,
}

/// Who makes a stream's writes.
enum StreamWriteMode {
    Direct,
    Thread {
        pending: Sender<Vec<u8>>,
        written: Receiver<io::Result<()>>,
    },
    Abandoned,
}

/// For a command that handles signals itself. Without that, a signal ends the process even in a write.
pub fn make_writes_interruptible() -> io::Result<()> {
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, IS_SIGNALLED.clone())?;
    }
    StandardStream::Stdout.hand_to_thread(io::stdout().as_fd())?;
    StandardStream::Stderr.hand_to_thread(io::stderr().as_fd())
}

/// For a signal that was meant for another program, which had the terminal.
pub fn clear_signal_flag() {
    IS_SIGNALLED.store(false, Ordering::SeqCst);
}

impl StandardStream {
    fn writer(self) -> MutexGuard<'static, StreamWriteMode> {
        WRITERS[self as usize]
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn hand_to_thread(self, descriptor: BorrowedFd<'_>) -> io::Result<()> {
        let mut file = File::from(descriptor.try_clone_to_owned()?);
        let ((pending, queue), (report, written)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
        std::thread::Builder::new().spawn(move || {
            queue
                .iter()
                .try_for_each(|bytes| report.send(file.write_all(&bytes)))
        })?;
        *self.writer() = StreamWriteMode::Thread { pending, written };
        Ok(())
    }
}

/// `None` if the write is stuck after a signal.
fn outcome(written: &Receiver<io::Result<()>>) -> Option<io::Result<()>> {
    loop {
        let was_signalled = IS_SIGNALLED.load(Ordering::SeqCst);
        match written.recv_timeout(GRACE) {
            Err(RecvTimeoutError::Timeout) if !was_signalled => {}
            outcome => return outcome.ok(),
        }
    }
}

impl Write for StandardStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut writer = self.writer();
        let outcome = match (&*writer, *self) {
            (StreamWriteMode::Direct, Self::Stdout) => Some(
                io::stdout()
                    .write_all(bytes)
                    .and_then(|()| io::stdout().flush()),
            ),
            (StreamWriteMode::Direct, Self::Stderr) => Some(io::stderr().write_all(bytes)),
            (StreamWriteMode::Thread { pending, written }, _) => pending
                .send(bytes.to_vec())
                .ok()
                .and_then(|()| outcome(written)),
            (StreamWriteMode::Abandoned, _) => None,
        };
        if outcome.is_none() {
            *writer = StreamWriteMode::Abandoned;
        }
        outcome.unwrap_or(Ok(())).map(|()| bytes.len())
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
