//! The options with which a user can change how a run is judged.

use std::collections::BTreeSet;

use super::convention_subject::ConventionSubject;
use crate::base::secret::SecretKey;

/// The user's choices for judging a run.
#[derive(Clone, Debug, Default)]
pub struct JudgeOptions {
    /// Whether to ignore the known gaps. These describe confirmed faults, which normally do not
    /// fail a run.
    pub no_known_gaps: bool,
    /// An API key to search Beacon's log for. It is ignored unless it is the key that the run used.
    pub api_key: Option<SecretKey>,
    /// For the `accept` command: the conventions of which every occurrence is to be reported in the
    /// judgement. `None` for any other command.
    pub watched_conventions: Option<BTreeSet<ConventionSubject>>,
    /// Whether the judgement is to list every comparison, so that the run can be compared with
    /// another.
    pub keeps_trace: bool,
}
