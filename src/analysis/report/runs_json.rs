//! The JSON that `--json` prints for a set of runs.

use std::path::Path;

use serde::{Serialize, Serializer};

use super::runs_report::{RunsReport, RunsSummary};
use crate::format::record::CollectionMode;
use crate::store::verdict::Verdict;
use crate::store::{JudgedRun, SkippedScenario};

/// The top level of the document.
#[derive(Serialize)]
struct RunsReportJson<'a> {
    runs: Vec<RunReportJson<'a>>,
    skipped: &'a [SkippedScenario],
    summary: &'a RunsSummary,
}

impl RunsReport {
    /// Returns the document that `--json` prints.
    pub fn to_json(&self) -> impl Serialize {
        RunsReportJson {
            runs: self.runs.iter().map(RunReportJson::from_run).collect(),
            skipped: &self.skipped,
            summary: &self.summary,
        }
    }
}

/// One run in JSON output: where and how it ran, followed by the keys of its `verdict.json`.
#[derive(Serialize)]
pub struct RunReportJson<'a> {
    #[serde(serialize_with = "serialize_path")]
    dir: &'a Path,
    /// Which copy of the scenario `verify` checked the run against. It is `None` for other
    /// commands.
    #[serde(skip_serializing_if = "Option::is_none")]
    judged_by: Option<&'a str>,
    agent: String,
    /// How Beacon collected, as chosen by `--via`.
    via: CollectionMode,
    #[serde(flatten)]
    verdict: &'a Verdict,
}

impl<'a> RunReportJson<'a> {
    pub fn from_run(run: &'a JudgedRun) -> Self {
        Self {
            dir: &run.dir,
            judged_by: run.scenario_source.as_deref(),
            agent: run.meta.agent_release().label().to_owned(),
            via: run.meta.collection_mode(),
            verdict: &run.verdict,
        }
    }
}

/// Writes a path as text even if it is not UTF-8. Serde would refuse such a path, which would cut
/// the document short.
fn serialize_path<S: Serializer>(path: &&Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
