//! What a set of verdicts adds up to, and that written for machines and pull requests.

mod change_coverage;
pub mod diff;
pub mod junit;
pub mod markdown;
mod markdown_escape;
pub mod matrix;
mod untested;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use serde::Serialize;

pub use self::change_coverage::ChangeCoverageReport;
pub use self::untested::UntestedCombinations;
use crate::base::text::pluralize;
use crate::format::record::CollectionMode;
use crate::store::history::{TestedConfiguration, no_build_suffix};
use crate::store::meta::{ModelKind, ObservedFlag};
use crate::store::verdict::{FindingSeverity, Verdict, VerdictOutcome};
use crate::store::{JudgedRun, SkippedScenario};

/// The runs of one command.
pub struct RunsReport {
    /// In the order of their ids, with failures last.
    pub runs: Vec<JudgedRun>,
    pub skipped: Vec<SkippedScenario>,
    pub summary: RunsSummary,
}

/// The totals of a report.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct RunsSummary {
    /// Whether the command exits 0.
    pub ok: bool,
    pub total: usize,
    pub pass: usize,
    pub fail: usize,
    pub inconclusive: usize,
    pub error: usize,
    pub skipped: usize,
    pub warnings: usize,
    pub known_gaps: BTreeSet<String>,
    pub fixed_gaps: BTreeSet<String>,
    /// Scenarios whose repeats had different outcomes.
    pub flaky: BTreeSet<String>,
    pub beacon_tested: bool,
    /// Some run tested binaries as they were, by `--no-build`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_build: bool,
    /// Money really spent.
    pub cost_usd: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<String>,
    /// What a batch of sessions left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_tested: Option<UntestedCombinations>,
    /// Why `--strict` fails a command that would otherwise succeed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub strict_failures: Vec<String>,
    /// A sentence for each other flag that fails it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unmet: Vec<String>,
    #[serde(flatten)]
    pub exercise: ChangeCoverageReport,
}

/// The repeats of one scenario on one version of the agent, by one path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RepeatOutcomes(pub Vec<VerdictOutcome>);

impl RepeatOutcomes {
    pub fn worst(&self) -> VerdictOutcome {
        self.0
            .iter()
            .copied()
            .max()
            .unwrap_or(VerdictOutcome::Error)
    }

    pub fn is_flaky(&self) -> bool {
        self.0.iter().any(|outcome| *outcome != self.worst())
    }
}

impl std::fmt::Display for RepeatOutcomes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (passes, total) = (
            self.0
                .iter()
                .filter(|outcome| **outcome == VerdictOutcome::Pass)
                .count(),
            self.0.len(),
        );
        let flaky = if self.is_flaky() { ", flaky" } else { "" };
        if total == 1 {
            write!(f, "{}", self.worst())
        } else {
            write!(
                f,
                "{passes}/{total} passed ({}%){flaky}",
                passes * 100 / total.max(1)
            )
        }
    }
}

/// By scenario, then by version of the agent and path.
pub type OutcomeGrid = BTreeMap<String, BTreeMap<String, RepeatOutcomes>>;

impl RunsReport {
    /// A run that another retries is replaced by it, though what it cost still counts.
    pub fn new(mut runs: Vec<JudgedRun>, skipped: Vec<SkippedScenario>, strict: bool) -> Self {
        let cost_usd = runs
            .iter()
            .filter_map(|run| run.meta.session.cost_usd)
            .fold(0.0, |sum, cost| sum + cost);
        let retried: HashSet<String> = runs
            .iter()
            .filter_map(|run| run.meta.run.retry_of.clone())
            .collect();
        runs.retain(|run| {
            run.verdict.outcome == VerdictOutcome::Fail || !retried.contains(&run.name())
        });
        runs.sort_by_cached_key(|run| {
            (
                run.verdict.outcome,
                run.verdict.scenario.clone(),
                run.meta.agent(),
                run.meta.collection_mode(),
            )
        });

        let with = |outcome| {
            runs.iter()
                .filter(|run| run.verdict.outcome == outcome)
                .count()
        };
        let verdicts = || runs.iter().map(|run| &run.verdict);
        let known_gaps: BTreeSet<String> = verdicts()
            .flat_map(|one| &one.known_gaps)
            .map(|gap| gap.id.clone())
            .collect();
        let fixed = verdicts()
            .flat_map(|one| &one.fixed_gaps)
            .map(|gap| gap.id.clone());
        let batches: BTreeSet<&String> = runs
            .iter()
            .filter_map(|run| run.meta.run.batch.as_ref())
            .collect();
        let summary = RunsSummary {
            total: runs.len(),
            pass: with(VerdictOutcome::Pass),
            fail: with(VerdictOutcome::Fail),
            inconclusive: with(VerdictOutcome::Inconclusive),
            error: with(VerdictOutcome::Error),
            skipped: skipped.len(),
            warnings: verdicts()
                .map(|one| one.findings_with_severity(FindingSeverity::Warn).count())
                .sum(),
            fixed_gaps: fixed.filter(|id| !known_gaps.contains(id)).collect(),
            known_gaps,
            beacon_tested: !runs.is_empty() && verdicts().all(|one| one.beacon_tested),
            no_build: runs
                .iter()
                .any(|run| run.meta.build.no_build == ObservedFlag::Yes),
            cost_usd,
            batch: batches
                .first()
                .filter(|_| batches.len() == 1)
                .map(|name| (*name).clone()),
            not_tested: UntestedCombinations::from_runs(&runs).filter(|_| batches.len() == 1),
            ..RunsSummary::default()
        };
        let mut report = Self {
            runs,
            skipped,
            summary,
        };
        report.summary.flaky = report.flaky();
        if strict {
            report.summary.strict_failures = report.strict_failures();
        }
        report.summary.ok = report.succeeds();
        report
    }

    /// Fails the command if a listed gap no longer occurs.
    pub fn require_no_fixed_gap(&mut self) {
        let fixed = Vec::from_iter(self.summary.fixed_gaps.iter().cloned()).join(", ");
        self.require(
            fixed.is_empty(),
            format!("--fail-on-fixed-gaps fails for: {fixed}"),
        );
    }

    /// Fails the command unless every changed statement is known to have run.
    pub fn require_changed_code_covered(&mut self) {
        let (holds, state) = self
            .summary
            .exercise
            .coverage
            .as_ref()
            .map(|ran| (ran.is_all_exercised(), ran.headline()))
            .unwrap_or_default();
        self.require(holds, format!("--fail-on-unexercised fails: {state}"));
    }

    /// The runs that had not started are in no count, so the report must not read as a pass.
    pub fn mark_as_stopped(&mut self) {
        self.require(false, "the batch was stopped before its end".to_owned());
    }

    fn require(&mut self, holds: bool, complaint: String) {
        self.summary.ok &= holds;
        self.summary.unmet.extend((!holds).then_some(complaint));
    }

    fn succeeds(&self) -> bool {
        let RunsSummary {
            pass,
            fail,
            error,
            strict_failures,
            ..
        } = &self.summary;
        let idle_script = |run: &JudgedRun| {
            run.verdict.outcome == VerdictOutcome::Inconclusive
                && run.meta.setup.model == Some(ModelKind::Scripted)
        };
        *pass > 0
            && fail + error == 0
            && !self.runs.iter().any(idle_script)
            && strict_failures.is_empty()
    }

    fn strict_failures(&self) -> Vec<String> {
        let counted = [
            (self.summary.inconclusive, "inconclusive run"),
            (self.summary.warnings, "warning"),
            (
                self.skipped.iter().filter(|skipped| skipped.strict).count(),
                "skipped scenario",
            ),
        ];
        let implied = self
            .runs
            .iter()
            .any(|run| run.meta.build.reference_implied == ObservedFlag::Yes);
        let reasons = counted
            .into_iter()
            .filter(|(n, _)| *n > 0)
            .map(|(n, noun)| pluralize(n, noun));
        reasons
            .chain(implied.then(|| "no Beacon was found to test".to_owned()))
            .collect()
    }

    /// Only runs of one batch are repeats: runs of different builds may rightly differ.
    fn flaky(&self) -> BTreeSet<String> {
        let mut groups: BTreeMap<_, RepeatOutcomes> = BTreeMap::new();
        for JudgedRun { verdict, meta, .. } in
            self.runs.iter().filter(|run| run.meta.run.batch.is_some())
        {
            let key = (
                &verdict.scenario,
                &meta.run.batch,
                meta.agent_release(),
                meta.collection_mode(),
                &meta.build.collector_sha256,
                &meta.run.replay_of,
            );
            groups.entry(key).or_default().0.push(verdict.outcome);
        }
        groups
            .into_iter()
            .filter(|(_, repeats)| repeats.is_flaky())
            .map(|(key, _)| key.0.clone())
            .collect()
    }

    /// Whether some scenario ran by more than one path with one agent.
    pub fn has_several_modes(&self) -> bool {
        let mut paths = BTreeMap::new();
        self.runs.iter().any(|run| {
            *paths
                .entry((&run.verdict.scenario, run.meta.agent()))
                .or_insert(run.meta.collection_mode())
                != run.meta.collection_mode()
        })
    }

    /// The table of a batch that has repeats, paths, or several agents or versions, with the heads of its columns.
    pub fn outcome_grid(&self) -> Option<(BTreeSet<String>, OutcomeGrid)> {
        self.summary.batch.as_ref()?;
        let has_paths = self.has_several_modes();
        let (mut versions, mut grid) = (BTreeSet::new(), OutcomeGrid::new());
        for run in self
            .runs
            .iter()
            .filter(|run| run.meta.run.replay_of.is_none())
        {
            let agent = TestedConfiguration::from_meta(&run.meta).agent;
            let via = if has_paths {
                format!(" via {}", run.meta.collection_mode())
            } else {
                String::new()
            };
            let Some(version) = agent.version.as_ref().map(|_| format!("{agent}{via}")) else {
                continue;
            };
            versions.insert(version.clone());
            grid.entry(run.verdict.scenario.clone())
                .or_default()
                .entry(version)
                .or_default()
                .0
                .push(run.verdict.outcome);
        }
        let repeated = grid
            .values()
            .flat_map(BTreeMap::values)
            .any(|repeats| repeats.0.len() > 1);
        (repeated || versions.len() > 1).then_some((versions, grid))
    }

    /// One line on the agents and paths that no run tried, if there are any.
    pub fn not_tested_line(&self) -> Option<String> {
        self.summary
            .not_tested
            .as_ref()
            .filter(|left| !left.is_empty())
            .map(|left| format!("Not tested: {left}"))
    }

    /// Each distinct set-up among the runs.
    pub fn tested_setups(&self) -> BTreeSet<String> {
        self.runs
            .iter()
            .map(|run| TestedConfiguration::from_meta(&run.meta).to_string())
            .filter(|line| !line.is_empty())
            .collect()
    }

    /// Such as `7 passed, 1 failed`.
    pub fn totals_line(&self) -> String {
        let RunsSummary {
            pass,
            fail,
            inconclusive,
            error,
            skipped,
            ..
        } = self.summary;
        let counted = [
            (pass, "passed"),
            (fail, "failed"),
            (inconclusive, "inconclusive"),
            (error, "in error"),
            (skipped, "skipped"),
        ];
        let parts: Vec<String> = counted
            .iter()
            .filter(|(n, _)| *n > 0)
            .map(|(n, word)| format!("{n} {word}"))
            .collect();
        let totals = if parts.is_empty() {
            "nothing ran".to_owned()
        } else {
            parts.join(", ")
        };
        totals + no_build_suffix(self.summary.no_build)
    }

    /// The document of `--json`.
    pub fn to_json(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct RunsReportJson<'a> {
            runs: Vec<RunReportJson<'a>>,
            skipped: &'a [SkippedScenario],
            summary: &'a RunsSummary,
        }
        RunsReportJson {
            runs: self.runs.iter().map(RunReportJson::from_run).collect(),
            skipped: &self.skipped,
            summary: &self.summary,
        }
    }
}

/// What sets a run apart from one of the default agent under `ci exec`, such as ` codex via user`.
pub fn agent_and_mode_suffix(run: &JudgedRun) -> String {
    let agent = run
        .meta
        .agent_release()
        .label_unless_default()
        .map(|word| format!(" {word}"));
    let via = (run.meta.collection_mode() != CollectionMode::Ci)
        .then(|| format!(" via {}", run.meta.collection_mode()));
    agent.into_iter().chain(via).collect()
}

/// One run in JSON output: its directory, and the keys of `verdict.json`.
#[derive(Serialize)]
pub struct RunReportJson<'a> {
    #[serde(serialize_with = "lossy")]
    dir: &'a Path,
    #[serde(skip_serializing_if = "Option::is_none")]
    judged_by: Option<&'a str>,
    agent: String,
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

/// Serde refuses a path that is not UTF-8, which would cut the document short.
fn lossy<S: serde::Serializer>(path: &&Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// A finding as plain lines, for a report or the clipboard.
pub fn finding_text(finding: &crate::store::verdict::Finding) -> String {
    let mut lines = vec![format!(
        "{} {}: {}",
        finding.severity, finding.check, finding.summary
    )];
    lines.extend(
        finding_detail_lines(finding)
            .iter()
            .map(|line| format!("  {line}")),
    );
    crate::base::text::printable(&lines.join("\n"))
}

/// The lines under a finding's summary: its hop, its `why`, the three values and the evidence.
pub fn finding_detail_lines(finding: &crate::store::verdict::Finding) -> Vec<String> {
    let mut lines: Vec<String> = finding
        .hop
        .iter()
        .map(|hop| format!("hop: {hop}"))
        .collect();
    lines.extend(
        finding
            .why
            .iter()
            .map(|why| format!("why: {}", crate::base::text::one_line(why))),
    );
    for (index, evidence) in finding.evidence.iter().enumerate() {
        lines.push(evidence.to_string());
        // Each comparison belongs to the evidence at its index. Two show the pattern.
        if let Some(values) = finding.values.get(index).filter(|_| index < 2) {
            let labelled = finding.labelled_values(values);
            let width = labelled
                .iter()
                .map(|(label, _)| label.len())
                .max()
                .unwrap_or(0);
            lines.extend(
                labelled
                    .iter()
                    .map(|(label, value)| format!("  {label:width$} {value}")),
            );
        }
    }
    if !finding.mappings.is_empty() {
        lines
            .push("if this is on purpose, say so in a .yaml file under beacon-sandbox/scenarios/mappings/:".to_owned());
        lines.extend(
            finding
                .mappings
                .iter()
                .flat_map(|mapping| mapping.lines())
                .map(|line| format!("  {line}")),
        );
    }
    lines
}
