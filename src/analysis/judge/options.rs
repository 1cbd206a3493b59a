//! The options of the judge.

use crate::base::secret::SecretKey;

/// What the user may choose about a judgement.
#[derive(Clone, Debug, Default)]
pub struct JudgeOptions {
    /// Excuse nothing.
    pub no_known_gaps: bool,
    /// Sought in the log if it is the key that the run used.
    pub api_key: Option<SecretKey>,
}
