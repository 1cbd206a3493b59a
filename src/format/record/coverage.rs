//! Tracks which records a saved run has, so that a record that was lost is never mistaken for one
//! that was not requested. A record is one kind of evidence, such as the agent's output or its
//! telemetry. This has nothing to do with code coverage.

/// Whether one of a run's records is present and intact.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EvidenceStatus {
    Complete,
    /// The run was never meant to have the record. The text says why.
    NotRequested(&'static str),
    /// The run should have the record, but it is missing or damaged. The text says how.
    MissingOrDamaged(String),
}

impl EvidenceStatus {
    pub fn is_complete(&self) -> bool {
        *self == Self::Complete
    }

    /// Returns how the record is missing or damaged, or `None` if nothing is wrong with it.
    pub fn damage(&self) -> Option<&str> {
        match self {
            Self::MissingOrDamaged(description) => Some(description),
            Self::Complete | Self::NotRequested(_) => None,
        }
    }
}

/// The status of each of a run's records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EvidenceCoverage {
    /// The agent's output, which says what it did.
    pub did: EvidenceStatus,
    /// The files that the agent saves for each session. Unlike the output, they also cover agent
    /// processes that a command started, and nested subagents.
    pub session_files: EvidenceStatus,
    /// The telemetry that the agent sent.
    pub sent: EvidenceStatus,
    /// The recorded calls of Beacon's hooks.
    pub hooks: EvidenceStatus,
    /// The output of `beacon scan`.
    pub scan: EvidenceStatus,
    /// The output of Beacon's other commands.
    pub commands: EvidenceStatus,
    /// The files that Beacon wrote besides its log.
    pub files: EvidenceStatus,
    /// The requests that Beacon made to the services that it forwards events to, such as Splunk.
    pub forwarded: EvidenceStatus,
    /// The cases of a snapshot, or the requests to fake services.
    pub snapshot: EvidenceStatus,
    /// The run's remaining evidence files.
    pub other_files: EvidenceStatus,
}

impl EvidenceCoverage {
    /// Returns a description of each missing or damaged record. A run that has any never passes.
    pub fn damage_descriptions(&self) -> impl Iterator<Item = &str> {
        // Naming every field makes it a compile error to add a record and not check it here.
        let Self {
            did,
            session_files,
            sent,
            hooks,
            scan,
            commands,
            files,
            forwarded,
            snapshot,
            other_files,
        } = self;
        let statuses = [
            did,
            session_files,
            sent,
            hooks,
            scan,
            commands,
            files,
            forwarded,
            snapshot,
            other_files,
        ];
        statuses.into_iter().filter_map(EvidenceStatus::damage)
    }

    /// Whether everything that the agent did is known. If so, a report of any other action must be
    /// false.
    pub fn has_complete_did_record(&self) -> bool {
        self.did.is_complete() && self.session_files.damage().is_none()
    }
}
