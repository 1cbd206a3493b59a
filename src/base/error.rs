//! The error type for the failures that are shown to the user.
//!
//! Most are failures that the user can fix. One that only a bug or a broken system can cause has
//! the same type, and is marked with [`UserErrorKind::Unexpected`].

use std::error::Error;
use std::fmt;

/// A `Result` whose error type defaults to [`UserError`].
pub type Result<T, E = UserError> = std::result::Result<T, E>;

/// An error that is shown to the user, with advice on how to fix it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct UserError {
    /// The message that says what went wrong.
    pub what: String,
    /// What the user can do about the error, if we know.
    pub fix: Option<String>,
    #[serde(skip)]
    pub kind: UserErrorKind,
}

/// Who can put an error right, which decides how the command ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UserErrorKind {
    #[default]
    Ordinary,
    /// The command line names something that does not exist.
    Usage,
    /// Only a bug or a broken system can cause it, so it should be reported.
    Unexpected,
}

impl UserError {
    /// Creates an error that has a message and no advice.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            what: message.into(),
            fix: None,
            kind: UserErrorKind::Ordinary,
        }
    }

    /// Creates an error that only a bug or a broken system can cause.
    pub fn unexpected(message: impl Into<String>) -> Self {
        Self {
            kind: UserErrorKind::Unexpected,
            ..Self::new(message)
        }
    }

    /// Creates an error in the command line that could not be found while it was parsed.
    pub fn usage(message: impl Into<String>) -> Self {
        Self {
            kind: UserErrorKind::Usage,
            ..Self::new(message)
        }
    }

    /// Sets the advice on how to fix the error, replacing any earlier advice.
    #[must_use]
    pub fn with_fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    /// Prefixes the message with the operation that failed, as in `cannot read x: not found`.
    #[must_use]
    pub fn with_context(mut self, context: impl fmt::Display) -> Self {
        self.what = format!("{context}: {}", self.what);
        self
    }

    /// Converts a library's error. The message includes the chain of causes, because libraries
    /// often keep the real reason in a cause. A cause that the message already quotes is not
    /// repeated.
    pub fn from_error(error: &dyn Error) -> Self {
        let mut message = error.to_string();
        let mut next_cause = error.source();
        while let Some(cause) = next_cause {
            let cause_message = cause.to_string();
            if !message.contains(&cause_message) {
                message = format!("{message}: {cause_message}");
            }
            next_cause = cause.source();
        }
        Self::new(message)
    }
}

impl fmt::Display for UserError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)?;
        if let Some(fix) = &self.fix {
            write!(f, "\n  fix: {fix}")?;
        }
        Ok(())
    }
}

/// An extension trait for results that hold a library's error.
pub trait ErrorContext<T> {
    /// Converts the error to a [`UserError`] whose message starts with `context`, the operation
    /// that failed.
    fn context(self, context: impl fmt::Display) -> Result<T>;

    /// Like [`Self::context`], for an error that only a bug or a broken system can cause.
    fn unexpected(self, context: impl fmt::Display) -> Result<T>;
}

impl<T, E: Error> ErrorContext<T> for std::result::Result<T, E> {
    fn context(self, context: impl fmt::Display) -> Result<T> {
        self.map_err(|error| UserError::from_error(&error).with_context(context))
    }

    fn unexpected(self, context: impl fmt::Display) -> Result<T> {
        self.context(context)
            .map_err(|error| UserError::unexpected(error.what))
    }
}

/// An extension trait for results that hold a [`UserError`].
pub trait SuggestFix<T> {
    /// Adds advice on how to fix the error, unless the error already has some.
    fn suggest_fix(self, fix: impl Into<String>) -> Result<T>;
}

impl<T> SuggestFix<T> for Result<T> {
    fn suggest_fix(self, fix: impl Into<String>) -> Result<T> {
        match self {
            Err(error) if error.fix.is_none() => Err(error.with_fix(fix)),
            unchanged => unchanged,
        }
    }
}
