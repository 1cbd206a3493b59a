//! Which records a run has, so that a lost one is never taken for one that nobody asked for.

/// Whether one record is there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Presence {
    Whole,
    /// The run was never meant to have it, for this reason.
    NotAsked(&'static str),
    /// The run should have it, and it is missing or damaged in this way.
    Flawed(String),
}

impl Presence {
    pub fn is_whole(&self) -> bool {
        *self == Self::Whole
    }
}

/// The presence of each record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coverage {
    /// The agent's output.
    pub did: Presence,
    /// The files that the agent keeps of each session, which also show its children and its subagents' subagents.
    pub journal: Presence,
    pub sent: Presence,
    /// The calls of Beacon's hooks.
    pub hooks: Presence,
    /// The output of `beacon scan`.
    pub scan: Presence,
    /// What Beacon's commands printed, and the files that it wrote.
    pub commands: Presence,
    pub files: Presence,
    /// The requests that the destinations got.
    pub forwarded: Presence,
    /// The run's other files of evidence.
    pub others: Presence,
}

impl Coverage {
    /// What is missing or damaged. A run with any of that never passes.
    pub fn flaws(&self) -> impl Iterator<Item = &str> {
        let Self {
            did,
            journal,
            sent,
            hooks,
            scan,
            commands,
            files,
            forwarded,
            others,
        } = self;
        [
            did, journal, sent, hooks, scan, commands, files, forwarded, others,
        ]
        .into_iter()
        .filter_map(|presence| match presence {
            Presence::Flawed(flaw) => Some(flaw.as_str()),
            Presence::Whole | Presence::NotAsked(_) => None,
        })
    }

    /// Whether everything that the agent did is known, so that anything else is invented.
    pub fn knows_all_done(&self) -> bool {
        self.did.is_whole() && !matches!(self.journal, Presence::Flawed(_))
    }
}
