//! The one error type for failures a user can act on. Panics are for bugs.

use std::fmt;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// What went wrong and, where we know it, what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Problem {
    pub what: String,
    pub fix: Option<String>,
}

impl Problem {
    pub fn new(what: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            fix: None,
        }
    }

    #[must_use]
    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    /// Puts the larger task in front of the cause, keeping the fix.
    #[must_use]
    pub fn during(mut self, task: impl fmt::Display) -> Self {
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

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)?;
        match &self.fix {
            Some(fix) => write!(f, "\n  fix: {fix}"),
            None => Ok(()),
        }
    }
}

/// Turns a library error into a [`Problem`] that names what we were doing.
pub trait Context<T> {
    fn context(self, task: impl fmt::Display) -> Result<T>;
}

impl<T, E: std::error::Error> Context<T> for std::result::Result<T, E> {
    fn context(self, task: impl fmt::Display) -> Result<T> {
        self.map_err(|error| Problem::from_error(&error).during(task))
    }
}

/// Adds a fix to a [`Problem`] that has none.
pub trait Advise<T> {
    fn advise(self, fix: impl Into<String>) -> Result<T>;
}

impl<T> Advise<T> for Result<T> {
    fn advise(self, fix: impl Into<String>) -> Result<T> {
        self.map_err(|problem| {
            if problem.fix.is_some() {
                problem
            } else {
                problem.fix(fix)
            }
        })
    }
}
