//! How results and file paths look on the terminal.

use std::path::Path;

use anstyle::Style;

use crate::analysis::report::DisplayTone;
use crate::cli::console::{ACCENT, BAD, CAUTION, DIM, GOOD};
use crate::store::verdict::VerdictOutcome;

/// No colour or emphasis. Painting text with this still removes any escape sequences in it.
pub const PLAIN: Style = Style::new();

pub fn tone_style(tone: DisplayTone) -> Style {
    match tone {
        DisplayTone::Good => GOOD,
        DisplayTone::Bad => BAD,
        DisplayTone::Caution | DisplayTone::Inconclusive => CAUTION,
        DisplayTone::KnownGap => ACCENT,
        DisplayTone::Muted => DIM,
    }
}

pub fn outcome_style(outcome: VerdictOutcome) -> Style {
    tone_style(outcome.into())
}

/// Returns the style of a line that says whether a whole command succeeded.
pub fn success_style(succeeded: bool) -> Style {
    if succeeded { GOOD } else { BAD }
}

/// Returns `path` relative to the working directory if it is below it, and otherwise unchanged.
pub fn display_path(path: &Path) -> String {
    if let Ok(working_dir) = std::env::current_dir()
        && let Ok(relative) = path.strip_prefix(working_dir)
        && relative != Path::new("")
    {
        return relative.display().to_string();
    }
    path.display().to_string()
}
