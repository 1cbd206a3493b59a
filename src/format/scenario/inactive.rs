//! Scenarios that a suite knows of but does not run, though nobody has made a mistake: those that a
//! file disables, and those of a Beacon checkout that were written for a newer format.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Scenario, lenient, yaml};
use crate::base::app_directories::{AppDirectories, is_checkout};
use crate::base::error::UserError;
use crate::base::file::{FileError, read_text};

/// A scenario that is reported as skipped whenever it is selected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InactiveScenario {
    pub id: String,
    /// The file that disables the scenario, or that could not be understood.
    pub path: PathBuf,
    pub cause: InactivityCause,
}

/// Why a scenario does not run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InactivityCause {
    /// A file has `disabled`, with this reason.
    Disabled(String),
    /// A checkout's file has a key or a value that we do not know. Beacon may have added it since
    /// our release, or it may be misspelled. The scenario cannot run without it, because it may be
    /// a check.
    Unsupported(FileError),
}

impl InactiveScenario {
    pub fn is_disabled(&self) -> bool {
        matches!(self.cause, InactivityCause::Disabled(_))
    }

    /// Returns the error about an unknown key or value, or `None` for a disabled scenario.
    pub fn unsupported_error(&self) -> Option<&FileError> {
        match &self.cause {
            InactivityCause::Unsupported(error) => Some(error),
            InactivityCause::Disabled(_) => None,
        }
    }

    /// Returns one word for the cause, for lists.
    pub fn label(&self) -> &'static str {
        match self.cause {
            InactivityCause::Disabled(_) => "disabled",
            InactivityCause::Unsupported(_) => "unsupported",
        }
    }

    /// Returns the author's reason, or the name that we do not know.
    pub fn reason(&self) -> &str {
        match &self.cause {
            InactivityCause::Disabled(reason) => reason,
            InactivityCause::Unsupported(error) => &error.message,
        }
    }

    /// Tells the user why the scenario does not run, and which file is the cause.
    pub fn explain(&self, directories: &AppDirectories) -> UserError {
        let path = directories.abbreviate_path(&self.path);
        match &self.cause {
            InactivityCause::Disabled(reason) => {
                UserError::new(format!("{path} disables it: {reason}"))
            }
            InactivityCause::Unsupported(error) => {
                let mut explanation = UserError::from(FileError {
                    path: path.into(),
                    ..error.clone()
                });
                let advice =
                    "(if the file is correct, update beacon-sandbox or disable the scenario)";
                explanation.fix = explanation.fix.map(|fix| format!("{fix}\n{advice}"));
                explanation
            }
        }
    }
}

/// Whether the file is in a Beacon checkout, and fails to parse as a scenario because of a key or a
/// value that we do not know.
pub(super) fn is_unsupported_checkout_file(path: &Path) -> bool {
    path.ancestors().any(is_checkout)
        && read_text(path).is_ok_and(|text| yaml::has_unknown_name::<Scenario>(&text))
}

/// The keys that matter in a file that has `disabled`. Any others are ignored, so that a scenario
/// that we cannot read can still be disabled in its own file.
#[derive(Deserialize)]
pub(super) struct DisablingFile {
    #[serde(deserialize_with = "lenient::required_text")]
    pub id: String,
    #[serde(rename = "disabled", deserialize_with = "lenient::required_text")]
    pub reason: String,
    expect: Option<IgnoredAny>,
    #[serde(skip)]
    pub text: String,
}

impl DisablingFile {
    /// Returns `None` unless the file can be read and has both `id` and `disabled`.
    pub fn read(path: &Path) -> Option<Self> {
        let text = read_text(path).ok()?;
        // Few files disable a scenario, and a text search is much cheaper than parsing each twice.
        if !text.contains("disabled") {
            return None;
        }
        let keys: Self = yaml::parse(path, &text).ok()?;
        Some(Self { text, ..keys })
    }

    /// Whether the file holds the scenario that it disables, and does not just name one.
    pub fn is_whole_scenario(&self) -> bool {
        self.expect.is_some()
    }
}
