//! Progress bars on stderr, and the display of builds and downloads.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::console::{DIM, paint, print_stderr};
use crate::base::output::StandardStream;
use crate::base::progress::{ProgressReporter, ProgressUpdate};
use crate::base::text::{one_line, printable};

const REDRAWS_PER_SECOND: u8 = 15;

/// Whether stderr is a terminal that can redraw a line.
pub fn can_draw_bars() -> bool {
    std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Returns an empty group of bars that draws on stderr.
pub fn new_bar_group() -> MultiProgress {
    let terminal = console::Term::read_write_pair(std::io::stdin(), StandardStream::Stderr);
    MultiProgress::with_draw_target(ProgressDrawTarget::term(terminal, REDRAWS_PER_SECOND))
}

/// Returns the style for an `indicatif` template, or a plain spinner if the template is not valid.
pub fn bar_style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_spinner())
        .progress_chars("━╸ ")
}

/// Shows the output of builds as lines, and each download as a bar.
pub struct PreparationDisplay {
    bar_group: MultiProgress,
    /// Keyed by the name of what is being downloaded.
    download_bars: HashMap<String, ProgressBar>,
}

impl Default for PreparationDisplay {
    fn default() -> Self {
        Self {
            bar_group: new_bar_group(),
            download_bars: HashMap::new(),
        }
    }
}

impl PreparationDisplay {
    /// Prints a line of a build's output, or advances the bar of a download.
    pub fn show(&mut self, update: ProgressUpdate) {
        match update {
            ProgressUpdate::Line { text } => {
                self.bar_group.suspend(|| print_stderr(paint(DIM, text)))
            }
            ProgressUpdate::Transfer { what, done, total } => {
                let bar = self
                    .download_bars
                    .entry(what)
                    .or_insert_with_key(|name| self.bar_group.add(start_download_bar(name, total)));
                bar.set_position(done);
                if Some(done) == total {
                    bar.finish_and_clear();
                }
            }
        }
    }

    /// Removes the bars that are still on the screen.
    pub fn clear(&mut self) {
        self.download_bars.clear();
    }

    /// Returns a reporter that shows its updates here. The bars disappear when its last clone is
    /// dropped.
    pub fn into_reporter(self) -> ProgressReporter {
        let display = Mutex::new(self);
        ProgressReporter::new(move |update| {
            display
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .show(update)
        })
    }
}

/// Returns the bar for a download. Where bars are invisible, a line announces it instead.
fn start_download_bar(name: &str, total_bytes: Option<u64>) -> ProgressBar {
    if !can_draw_bars() {
        print_stderr(format!("downloading {}", printable(name)));
    }
    let template = match total_bytes {
        Some(_) => "{msg} {wide_bar:.cyan} {bytes}/{total_bytes} {eta}",
        None => "{msg} {bytes}",
    };
    ProgressBar::new(total_bytes.unwrap_or_default())
        .with_style(bar_style(template))
        .with_message(one_line(name))
}
