//! A command that is running in a guest, and the output that it produces. The relay (the script
//! `relay.py` in the guest) runs the command, and sends its output to the host as frames.

use bytes::Bytes;

use super::relay_frame::{RelayClosePayload, RelayFrameKind};
use super::relay_link::{RelayChannel, RelayChannelWriter};
use crate::base::error::Result;
use crate::base::text::one_line;

/// The size at which a collected output stream is cut. The oldest bytes are dropped, because error
/// messages come last.
const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// About how many characters from the end of the output a summary shows.
const SUMMARY_CHARS: usize = 400;
/// The exit code of a command whose real one was never reported.
const UNKNOWN_EXIT_CODE: i32 = -1;
const SIGTERM: u8 = 15;

/// A chunk of output from a running command, or its exit.
#[derive(Debug, PartialEq, Eq)]
pub enum GuestProcessEvent {
    Stdout(Bytes),
    Stderr(Bytes),
    /// The command exited with this code. Death by a signal is 128 plus the signal's number.
    Exit(i32),
}

/// A command that is running in a guest. Dropping this value kills the command's process group.
pub struct GuestProcess {
    channel: RelayChannel,
}

impl GuestProcess {
    pub(super) fn new(channel: RelayChannel) -> Self {
        Self { channel }
    }

    /// Returns a writer to the command's standard input.
    pub fn stdin(&self) -> RelayChannelWriter {
        self.channel.writer.clone()
    }

    /// Sends SIGTERM to the command's process group, without waiting for it to exit.
    pub async fn terminate(&self) -> Result<()> {
        let signal = Bytes::from_static(&[SIGTERM]);
        let writer = &self.channel.writer;
        writer.send_frame(RelayFrameKind::Signal, signal).await
    }

    /// Waits for the next chunk of output, or for the exit. An error means that the command could
    /// not be started, or that the guest is gone.
    pub async fn next_event(&mut self) -> Result<GuestProcessEvent> {
        let frame = self.channel.next_frame().await?;
        let event = match frame.kind {
            RelayFrameKind::Close => {
                let close = RelayClosePayload::parse(&frame.payload)?;
                GuestProcessEvent::Exit(close.code.unwrap_or(UNKNOWN_EXIT_CODE))
            }
            RelayFrameKind::Stderr => GuestProcessEvent::Stderr(frame.payload),
            _ => GuestProcessEvent::Stdout(frame.payload),
        };
        Ok(event)
    }

    /// Appends the command's output to `output` until it exits, and then stores its exit code.
    ///
    /// This is cancel safe: it can be called again with the same `output`, and nothing is lost.
    /// Only a stream that outgrows [`MAX_OUTPUT_BYTES`] loses its oldest part.
    pub async fn collect_output(&mut self, output: &mut GuestCommandOutput) -> Result<()> {
        loop {
            match self.next_event().await? {
                GuestProcessEvent::Stdout(chunk) => append_bounded(&mut output.stdout, &chunk),
                GuestProcessEvent::Stderr(chunk) => append_bounded(&mut output.stderr, &chunk),
                GuestProcessEvent::Exit(code) => {
                    output.exit_code = code;
                    return Ok(());
                }
            }
        }
    }
}

/// Appends `chunk`, after dropping the older half of `buffer` if that has outgrown the limit.
fn append_bounded(buffer: &mut Vec<u8>, chunk: &[u8]) {
    if buffer.len() > MAX_OUTPUT_BYTES {
        buffer.drain(..MAX_OUTPUT_BYTES / 2);
    }
    buffer.extend_from_slice(chunk);
}

/// The exit code and the collected output of a command that ran in a guest.
#[derive(Clone, Debug)]
pub struct GuestCommandOutput {
    /// The command's exit code, or -1 if it has not exited.
    pub exit_code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Default for GuestCommandOutput {
    fn default() -> Self {
        Self {
            exit_code: UNKNOWN_EXIT_CODE,
            stdout: Vec::new(),
            stderr: Vec::new(),
        }
    }
}

impl GuestCommandOutput {
    pub fn succeeded(&self) -> bool {
        self.exit_code == 0
    }

    /// Returns stdout as text, without white space at either end.
    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim().to_owned()
    }

    /// Returns stdout followed by stderr as text, without white space at either end.
    pub fn combined_text(&self) -> String {
        let stderr = String::from_utf8_lossy(&self.stderr);
        let combined = format!("{}\n{}", self.stdout_text(), stderr.trim());
        combined.trim().to_owned()
    }

    /// Returns the end of the output on one line, for use in an error message.
    pub fn summary(&self) -> String {
        let line = one_line(&self.combined_text());
        if line.is_empty() {
            return "no output".into();
        }
        match line.char_indices().rev().nth(SUMMARY_CHARS) {
            Some((start, _)) => format!("…{}", &line[start..]),
            None => line,
        }
    }
}
