//! Defines `fixture-gaps.json`, which the `rules` command saves with its sessions.
//!
//! A session's verdict says only whether the log is right. Which threat rules stay silent because of
//! a known gap is learned afterwards, by scanning the logs of all the sessions together.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::files::FIXTURE_GAPS;
use super::json_file::{read_json, write_json};
use super::verdict::GapExample;
use crate::base::error::Result;

/// What the fixtures of one session showed of the known gaps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FixtureGaps {
    pub occurrences: Vec<FixtureGapOccurrence>,
    /// The ids of the gaps whose fixtures all behaved as they should.
    pub fixed_gaps: BTreeSet<String>,
}

/// A fixture on which a threat rule misbehaved because of a known gap.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FixtureGapOccurrence {
    /// The id of the gap.
    pub gap: String,
    pub threat_rule: String,
    /// Whether the rule should have fired and did not. Otherwise it fired wrongly.
    pub is_silent: bool,
    /// The field that differs from the fixture, if one was found.
    pub example: Option<GapExample>,
}

impl FixtureGaps {
    /// Reads the file of the run in `run_dir`. A run without one has shown nothing.
    pub fn load(run_dir: &Path) -> Result<Self> {
        Ok(read_json(&run_dir.join(FIXTURE_GAPS))?.unwrap_or_default())
    }

    pub fn save(&self, run_dir: &Path) -> Result<()> {
        write_json(&run_dir.join(FIXTURE_GAPS), self)
    }
}
