//! Which records a run has, so that a lost one is never taken for one that nobody asked for.

/// Whether one record is there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EvidenceStatus {
    Complete,
    /// The run was never meant to have it, for this reason.
    NotRequested(&'static str),
    /// The run should have it, and it is missing or damaged in this way.
    MissingOrDamaged(String),
}

impl EvidenceStatus {
    pub fn is_complete(&self) -> bool {
        *self == Self::Complete
    }
}

/// The presence of each record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EvidenceCoverage {
    /// The agent's output.
    pub did: EvidenceStatus,
    /// The files that the agent keeps of each session, which also show its children and its subagents' subagents.
    pub session_files: EvidenceStatus,
    pub sent: EvidenceStatus,
    /// The calls of Beacon's hooks.
    pub hooks: EvidenceStatus,
    /// The output of `beacon scan`.
    pub scan: EvidenceStatus,
    /// What Beacon's commands printed, and the files that it wrote.
    pub commands: EvidenceStatus,
    pub files: EvidenceStatus,
    /// The requests that the destinations got.
    pub forwarded: EvidenceStatus,
    /// The run's other files of evidence.
    pub other_files: EvidenceStatus,
}

impl EvidenceCoverage {
    /// What is missing or damaged. A run with any of that never passes.
    pub fn problems(&self) -> impl Iterator<Item = &str> {
        let Self {
            did,
            session_files: journal,
            sent,
            hooks,
            scan,
            commands,
            files,
            forwarded,
            other_files: others,
        } = self;
        [
            did, journal, sent, hooks, scan, commands, files, forwarded, others,
        ]
        .into_iter()
        .filter_map(|presence| match presence {
            EvidenceStatus::MissingOrDamaged(flaw) => Some(flaw.as_str()),
            EvidenceStatus::Complete | EvidenceStatus::NotRequested(_) => None,
        })
    }

    /// Whether everything that the agent did is known, so that anything else is invented.
    pub fn has_complete_did_record(&self) -> bool {
        self.did.is_complete() && !matches!(self.session_files, EvidenceStatus::MissingOrDamaged(_))
    }
}
