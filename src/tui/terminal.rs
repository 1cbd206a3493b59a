//! Taking the terminal, and giving it back as it was on every way out.

use std::io::{self, BufWriter, Write};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::style::{Attribute, SetAttribute};
use crossterm::terminal::{
    BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate, EnterAlternateScreen,
    LeaveAlternateScreen,
};
use crossterm::{cursor, execute, queue};
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;

use crate::base::output::StandardStream;

static TAKEN: AtomicBool = AtomicBool::new(false);
static HAS_MOUSE: AtomicBool = AtomicBool::new(false);

/// The terminal, for as long as the dashboard has it.
pub struct DashboardTerminal {
    /// Its own `drop` prints if the terminal is gone, and printing then aborts.
    screen: ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<StandardStream>>>>,
}

impl DashboardTerminal {
    pub fn new() -> io::Result<Self> {
        // Under NO_COLOR crossterm would turn each colour into a reset, which also ends reverse video.
        crossterm::style::force_color_output(true);
        let backend =
            CrosstermBackend::new(BufWriter::with_capacity(1 << 17, StandardStream::Stdout));
        Ok(Self {
            screen: ManuallyDrop::new(ratatui::Terminal::new(backend)?),
        })
    }

    /// The next frame is drawn whole.
    pub fn acquire(&mut self) -> io::Result<()> {
        if !TAKEN.swap(true, Ordering::SeqCst) {
            crossterm::terminal::enable_raw_mode()?;
            queue!(
                self.screen.backend_mut(),
                EnterAlternateScreen,
                EnableBracketedPaste
            )?;
        }
        // ratatui's own `clear` asks for the cursor's position, and the answer would go to the reader of keys.
        self.screen.swap_buffers();
        queue!(self.screen.backend_mut(), Clear(ClearType::All))
    }

    pub fn draw(&mut self, with_mouse: bool, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        match (HAS_MOUSE.swap(with_mouse, Ordering::SeqCst), with_mouse) {
            (false, true) => queue!(self.screen.backend_mut(), EnableMouseCapture)?,
            (true, false) => queue!(self.screen.backend_mut(), DisableMouseCapture)?,
            _ => {}
        }
        queue!(self.screen.backend_mut(), BeginSynchronizedUpdate)?;
        self.screen.draw(draw)?;
        execute!(self.screen.backend_mut(), EndSynchronizedUpdate)
    }

    pub fn copy_to_clipboard(&mut self, text: &str) -> io::Result<()> {
        execute!(
            self.screen.backend_mut(),
            CopyToClipboard::to_clipboard_from(text)
        )
    }

    pub fn release(&mut self) {
        let _ = self.screen.backend_mut().flush();
        restore();
    }
}

impl Drop for DashboardTerminal {
    fn drop(&mut self) {
        restore();
    }
}

/// Does nothing unless we have the terminal, and tries every step even if the terminal is gone.
pub fn restore() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        if HAS_MOUSE.swap(false, Ordering::SeqCst) {
            let _ = execute!(StandardStream::Stdout, DisableMouseCapture);
        }
        let modes = (
            EndSynchronizedUpdate,
            DisableBracketedPaste,
            SetAttribute(Attribute::Reset),
        );
        let _ = execute!(
            StandardStream::Stdout,
            modes.0,
            modes.1,
            modes.2,
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = crossterm::terminal::disable_raw_mode();
    }
}
