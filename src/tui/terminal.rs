//! Switches the terminal to full-screen mode for the dashboard, and restores it on every way out:
//! quitting, suspending, starting another program, or a panic.

use std::io::{self, BufWriter, Write};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::style::{Attribute, SetAttribute, force_color_output};
use crossterm::terminal::{
    BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate, EnterAlternateScreen,
    LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute, queue};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};

use crate::base::output::StandardStream;

const OUTPUT_BUFFER_BYTES: usize = 128 * 1024;

/// Whether the terminal is in raw mode and on the alternate screen. This is a global so that the
/// panic hook can call [`restore_terminal`].
static IS_ACQUIRED: AtomicBool = AtomicBool::new(false);
/// Whether the terminal is reporting mouse events to us.
static IS_MOUSE_CAPTURED: AtomicBool = AtomicBool::new(false);

/// The terminal that the dashboard draws on. Dropping this restores the terminal's normal mode.
pub struct DashboardTerminal {
    /// This is never dropped. Its destructor prints an error if the terminal is closed, and
    /// printing would then abort the process.
    screen: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<StandardStream>>>>,
}

impl DashboardTerminal {
    /// Prepares to draw on standard output. The terminal is unchanged until [`Self::acquire`].
    pub fn new() -> io::Result<Self> {
        // With NO_COLOR set, crossterm would turn each colour into a reset, which also ends the
        // reverse video that shows the selection.
        force_color_output(true);

        let output = BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, StandardStream::Stdout);
        let screen = Terminal::new(CrosstermBackend::new(output))?;
        Ok(Self {
            screen: ManuallyDrop::new(screen),
        })
    }

    /// Enters raw mode and the alternate screen, if that has not been done, and clears the screen
    /// so that the next frame is drawn in full.
    pub fn acquire(&mut self) -> io::Result<()> {
        let was_acquired = IS_ACQUIRED.swap(true, Ordering::SeqCst);
        if !was_acquired {
            enable_raw_mode()?;
            queue!(
                self.screen.backend_mut(),
                EnterAlternateScreen,
                EnableBracketedPaste
            )?;
        }

        // ratatui's own `clear` asks the terminal for the cursor's position, and our
        // `TerminalEventReader` would consume the reply. Instead, we swap buffers, which makes
        // ratatui forget the last frame.
        self.screen.swap_buffers();
        queue!(self.screen.backend_mut(), Clear(ClearType::All))
    }

    /// Turns mouse capture on or off as asked, and then shows the frame that `draw_frame` fills.
    /// The terminal is told to show it all at once, to avoid flicker.
    pub fn draw(
        &mut self,
        should_capture_mouse: bool,
        draw_frame: impl FnOnce(&mut Frame<'_>),
    ) -> io::Result<()> {
        let was_mouse_captured = IS_MOUSE_CAPTURED.swap(should_capture_mouse, Ordering::SeqCst);
        if should_capture_mouse && !was_mouse_captured {
            queue!(self.screen.backend_mut(), EnableMouseCapture)?;
        } else if was_mouse_captured && !should_capture_mouse {
            queue!(self.screen.backend_mut(), DisableMouseCapture)?;
        }

        queue!(self.screen.backend_mut(), BeginSynchronizedUpdate)?;
        self.screen.draw(draw_frame)?;
        execute!(self.screen.backend_mut(), EndSynchronizedUpdate)
    }

    /// Asks the terminal to put `text` on the clipboard, with the OSC 52 escape sequence.
    pub fn copy_to_clipboard(&mut self, text: &str) -> io::Result<()> {
        execute!(
            self.screen.backend_mut(),
            CopyToClipboard::to_clipboard_from(text)
        )
    }

    /// Flushes pending output and restores the terminal's normal mode, until it is acquired again.
    pub fn release(&mut self) {
        let _ = self.screen.backend_mut().flush();
        restore_terminal();
    }
}

impl Drop for DashboardTerminal {
    fn drop(&mut self) {
        restore_terminal();
    }
}

/// Returns the terminal to its normal mode, or does nothing if it is not acquired. Errors are
/// ignored, so that every step is tried even if the terminal is closed.
pub fn restore_terminal() {
    let was_acquired = IS_ACQUIRED.swap(false, Ordering::SeqCst);
    if !was_acquired {
        return;
    }

    let was_mouse_captured = IS_MOUSE_CAPTURED.swap(false, Ordering::SeqCst);
    if was_mouse_captured {
        let _ = execute!(StandardStream::Stdout, DisableMouseCapture);
    }
    let _ = execute!(
        StandardStream::Stdout,
        EndSynchronizedUpdate,
        DisableBracketedPaste,
        SetAttribute(Attribute::Reset),
        LeaveAlternateScreen,
        cursor::Show
    );
    let _ = disable_raw_mode();
}
