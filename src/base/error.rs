//! The one error type for failures a user can act on. Panics are for bugs.

use std::fmt;

pub type Result<T, E = UserError> = std::result::Result<T, E>;

/// What went wrong and, where we know it, what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct UserError {
    pub what: String,
    pub fix: Option<String>,
}

impl UserError {
    pub fn new(what: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            fix: None,
        }
    }

    #[must_use]
    pub fn with_fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    /// Puts the larger task in front of the cause, keeping the fix.
    #[must_use]
    pub fn with_context(mut self, task: impl fmt::Display) -> Self {
        self.what = format!("{task}: {}", self.what);
        self
    }

    /// The error and its causes on one line, since libraries often keep the reason in a cause.
    pub fn from_error(error: &dyn std::error::Error) -> Self {
        let mut what = error.to_string();
        let mut source = error.source();
        while let Some(cause) = source {
            let text = cause.to_string();
            if !what.contains(&text) {
                what = format!("{what}: {text}");
            }
            source = cause.source();
        }
        Self::new(what)
    }
}

impl fmt::Display for UserError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)?;
        match &self.fix {
            Some(fix) => write!(f, "\n  fix: {fix}"),
            None => Ok(()),
        }
    }
}

/// Turns a library error into a [`Problem`] that names what we were doing.
pub trait ErrorContext<T> {
    fn context(self, task: impl fmt::Display) -> Result<T>;
}

impl<T, E: std::error::Error> ErrorContext<T> for std::result::Result<T, E> {
    fn context(self, task: impl fmt::Display) -> Result<T> {
        self.map_err(|error| UserError::from_error(&error).with_context(task))
    }
}

/// Adds a fix to a [`Problem`] that has none.
pub trait SuggestFix<T> {
    fn suggest_fix(self, fix: impl Into<String>) -> Result<T>;
}

impl<T> SuggestFix<T> for Result<T> {
    fn suggest_fix(self, fix: impl Into<String>) -> Result<T> {
        self.map_err(|problem| {
            if problem.fix.is_some() {
                problem
            } else {
                problem.with_fix(fix)
            }
        })
    }
}
