//! Adds up the verdicts of one command, and decides whether the command succeeds.
//!
//! The runs that one command started are a *batch*. A *gap* is a known fault, which is reported but
//! does not fail a run. A *collection mode* is how Beacon collects, as chosen by `--via`.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use super::agent_upgrade::AgentUpgrade;
use super::change_coverage::ChangeCoverageReport;
use super::outcome_grid::{OutcomeGrid, RepeatOutcomes};
use super::untested::UntestedCombinations;
use crate::agent::AgentRelease;
use crate::analysis::judge::CONVENTIONS_CHECK;
use crate::base::text::pluralize;
use crate::format::record::CollectionMode;
use crate::store::history::{TestedConfiguration, no_build_suffix};
use crate::store::meta::{ModelKind, ObservedFlag};
use crate::store::verdict::{FindingSeverity, VerdictOutcome};
use crate::store::{JudgedRun, SkippedScenario};

/// The result of one command: its runs, the scenarios that it skipped, and their totals.
pub struct RunsReport {
    /// The runs from the least severe outcome to the most, and then by scenario id.
    pub runs: Vec<JudgedRun>,
    pub skipped: Vec<SkippedScenario>,
    pub summary: RunsSummary,
}

/// The totals of a report. This is the `summary` object of the JSON output.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct RunsSummary {
    /// Whether the command exits 0.
    pub ok: bool,
    /// The number of runs, which the next four fields split by outcome.
    pub total: usize,
    pub pass: usize,
    pub fail: usize,
    pub inconclusive: usize,
    pub error: usize,
    /// The number of scenarios that were not run.
    pub skipped: usize,
    /// The reason that each scenario with `replaces_shipped` gives, by its id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub replaced: BTreeMap<String, String>,
    /// The number of WARN findings in all the runs. Those about conventions count as one.
    pub warnings: usize,
    /// The ids of the known gaps that occurred in some run.
    pub known_gaps: BTreeSet<String>,
    /// The ids of the known gaps that could have occurred in some run, and occurred in none.
    pub fixed_gaps: BTreeSet<String>,
    /// The scenarios whose repeats had different outcomes.
    pub flaky: BTreeSet<String>,
    /// Whether there are runs, and all of them tested Beacon and not the reference collector, our
    /// own small substitute for it.
    pub beacon_tested: bool,
    /// Whether some run used `--no-build`, and so tested binaries that may be stale.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_build: bool,
    /// The money that was really spent on a live model.
    pub cost_usd: f64,
    /// The name of the runs' batch, or `None` if they name no batch or several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<String>,
    /// The agents and collection modes that the batch left out. It is `None` unless the runs are
    /// one batch of agent sessions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_tested: Option<UntestedCombinations>,
    /// What changes between the versions of each agent that the batch ran in several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub upgrades: Vec<AgentUpgrade>,
    /// The reasons why `--strict` fails the command, such as `2 warnings`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub strict_failures: Vec<String>,
    /// A sentence for each other requirement that fails the command, such as
    /// `--fail-on-fixed-gaps`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unmet: Vec<String>,
    /// How much of the user's change to Beacon the runs exercised.
    #[serde(flatten)]
    pub exercise: ChangeCoverageReport,
}

impl RunsReport {
    /// Adds up `runs`. With `strict` (`--strict`), the command also fails for a warning, an
    /// inconclusive run, a skipped scenario, or because no Beacon was found to test.
    ///
    /// A run that was retried is left out unless it failed, but its cost still counts.
    pub fn new(mut runs: Vec<JudgedRun>, skipped: Vec<SkippedScenario>, strict: bool) -> Self {
        let cost_usd = total_cost(&runs);
        remove_retried_runs(&mut runs);
        runs.sort_by_cached_key(|run| {
            (
                run.verdict.outcome,
                run.verdict.scenario.clone(),
                run.meta.agent(),
                run.meta.collection_mode(),
            )
        });

        let summary = RunsSummary {
            skipped: skipped.len(),
            cost_usd,
            ..RunsSummary::from_runs(&runs)
        };
        let mut report = Self {
            runs,
            skipped,
            summary,
        };
        if strict {
            report.summary.strict_failures = report.strict_failures();
        }
        report.summary.ok = report.is_successful();
        report
    }

    /// Fails the command if a known gap no longer occurs.
    pub fn require_no_fixed_gap(&mut self) {
        if !self.summary.fixed_gaps.is_empty() {
            let ids = Vec::from_iter(self.summary.fixed_gaps.iter().cloned()).join(", ");
            self.fail_with(format!("--fail-on-fixed-gaps fails for: {ids}"));
        }
    }

    /// Fails the command unless every changed statement is known to have run. It also fails if code
    /// coverage was not measured.
    pub fn require_changed_code_covered(&mut self) {
        let headline = match &self.summary.exercise.coverage {
            Some(coverage) if coverage.is_all_exercised() => return,
            Some(coverage) => coverage.headline(),
            None => String::new(),
        };
        self.fail_with(format!("--fail-on-unexercised fails: {headline}"));
    }

    /// Lets a report with no runs succeed, for a change that no run reaches.
    pub fn allow_no_runs(&mut self) {
        if self.runs.is_empty() && self.summary.unmet.is_empty() {
            self.summary.ok = self.summary.strict_failures.is_empty();
        }
    }

    /// Fails the command because its batch was stopped. The runs that had not started are in no
    /// count, so the report could otherwise read as a pass.
    pub fn mark_as_stopped(&mut self) {
        self.fail_with("the batch was stopped before its end".to_owned());
    }

    fn fail_with(&mut self, unmet_requirement: String) {
        self.summary.ok = false;
        self.summary.unmet.push(unmet_requirement);
    }

    /// Whether some run passed and nothing counts as a failure.
    fn is_successful(&self) -> bool {
        let summary = &self.summary;
        // A run is inconclusive if the agent did nothing. A live model may choose that, but a
        // scripted model always tells the agent to act, so there it means that something broke.
        let has_inconclusive_script = self.runs.iter().any(|run| {
            run.verdict.outcome == VerdictOutcome::Inconclusive
                && run.meta.setup.model == Some(ModelKind::Scripted)
        });
        summary.pass > 0
            && summary.fail == 0
            && summary.error == 0
            && !has_inconclusive_script
            && summary.strict_failures.is_empty()
    }

    /// Returns each reason why `--strict` fails these runs.
    fn strict_failures(&self) -> Vec<String> {
        // Not every skip fails `--strict`. That of a Windows scenario does not.
        let strict_skips = self.skipped.iter().filter(|skipped| skipped.strict).count();
        let mut reasons = Vec::new();
        for (count, noun) in [
            (self.summary.inconclusive, "inconclusive run"),
            (self.summary.warnings, "warning"),
            (strict_skips, "skipped scenario"),
        ] {
            if count > 0 {
                reasons.push(pluralize(count, noun));
            }
        }

        // `reference_implied` means that our reference collector was used because no Beacon was
        // found, and not because the user asked for it.
        let fell_back_to_reference = self
            .runs
            .iter()
            .any(|run| run.meta.build.reference_implied == ObservedFlag::Yes);
        if fell_back_to_reference {
            reasons.push("no Beacon was found to test".to_owned());
        }
        reasons
    }

    /// Whether some run tested the reference collector in place of Beacon.
    pub fn has_run_without_beacon(&self) -> bool {
        self.runs.iter().any(|run| !run.verdict.beacon_tested)
    }

    /// Whether some scenario ran in more than one collection mode with the same agent.
    pub fn has_several_modes(&self) -> bool {
        let mut first_modes = BTreeMap::new();
        self.runs.iter().any(|run| {
            let mode = run.meta.collection_mode();
            let scenario_and_agent = (&run.verdict.scenario, run.meta.agent());
            *first_modes.entry(scenario_and_agent).or_insert(mode) != mode
        })
    }

    /// Returns the table of outcomes by scenario and agent version. It is `None` unless the runs
    /// are one batch with repeats, or with several agents, versions or collection modes.
    pub fn outcome_grid(&self) -> Option<OutcomeGrid> {
        match self.summary.batch {
            Some(_) => OutcomeGrid::from_runs(&self.runs, self.has_several_modes()),
            None => None,
        }
    }

    /// Returns one line on the agents and collection modes that no run tried, if there are any.
    pub fn not_tested_line(&self) -> Option<String> {
        match &self.summary.not_tested {
            Some(untested) if !untested.is_empty() => Some(format!("Not tested: {untested}")),
            _ => None,
        }
    }

    /// Returns a line for each shipped scenario that a file replaced, with the file's reason.
    pub fn replacement_lines(&self) -> impl Iterator<Item = String> {
        let replaced = self.summary.replaced.iter();
        replaced.map(|(id, reason)| format!("The shipped {id} is replaced: {reason}"))
    }

    /// Returns a line for each distinct combination of Beacon build, agent, provider and so on.
    pub fn tested_setups(&self) -> BTreeSet<String> {
        self.runs
            .iter()
            .map(|run| TestedConfiguration::from_meta(&run.meta).to_string())
            .filter(|line| !line.is_empty())
            .collect()
    }

    /// Like [`Self::tested_setups`], but with one line for each build of Beacon, which names all the
    /// agents and collection modes that it ran with.
    pub fn tested_build_lines(&self) -> Vec<String> {
        let mut setups_by_build: BTreeMap<String, BTreeSet<(AgentRelease, CollectionMode)>> =
            BTreeMap::new();
        let batch_model = self.runs.iter().find_map(|run| run.meta.setup.model);
        for run in &self.runs {
            let mut tested = TestedConfiguration::from_meta(&run.meta);
            // A run without an agent has no model, and needs no line of its own for that.
            if tested.provider.is_some() {
                tested.model = tested.model.or(batch_model);
            }
            let setup = (
                std::mem::take(&mut tested.agent),
                std::mem::take(&mut tested.via),
            );
            let setups = setups_by_build.entry(tested.to_string()).or_default();
            if setup.0.version.is_some() {
                setups.insert(setup);
            }
        }

        let mut lines = Vec::new();
        for (build, setups) in setups_by_build {
            let mut agents: Vec<String> =
                setups.iter().map(|(agent, _)| agent.to_string()).collect();
            agents.dedup();
            let modes: BTreeSet<CollectionMode> = setups.iter().map(|(_, mode)| *mode).collect();
            let modes: Vec<String> = modes.iter().map(CollectionMode::to_string).collect();

            let mut parts = vec![build, agents.join(", ")];
            if !modes.is_empty() {
                parts.push(format!("via {}", modes.join(", ")));
            }
            parts.retain(|part| !part.is_empty());
            if !parts.is_empty() {
                lines.push(parts.join(" · "));
            }
        }
        lines
    }

    /// Returns the counts that are not zero, such as `7 passed, 1 failed`.
    pub fn totals_line(&self) -> String {
        let summary = &self.summary;
        let mut parts = Vec::new();
        for (count, label) in [
            (summary.pass, "passed"),
            (summary.fail, "failed"),
            (summary.inconclusive, "inconclusive"),
            (summary.error, "could not run"),
            (summary.skipped, "skipped"),
        ] {
            if count > 0 {
                parts.push(format!("{count} {label}"));
            }
        }

        let totals = if parts.is_empty() {
            "nothing ran".to_owned()
        } else {
            parts.join(", ")
        };
        totals + no_build_suffix(summary.no_build)
    }
}

impl RunsSummary {
    /// Fills in the fields that depend only on the runs that the report keeps.
    fn from_runs(runs: &[JudgedRun]) -> Self {
        let mut summary = Self {
            total: runs.len(),
            flaky: find_flaky_scenarios(runs),
            beacon_tested: !runs.is_empty() && runs.iter().all(|run| run.verdict.beacon_tested),
            no_build: runs
                .iter()
                .any(|run| run.meta.build.no_build == ObservedFlag::Yes),
            batch: only_batch_name(runs),
            ..Self::default()
        };
        if summary.batch.is_some() {
            summary.not_tested = UntestedCombinations::from_runs(runs);
            summary.upgrades = AgentUpgrade::from_runs(runs);
        }

        let mut has_conventions_warning = false;
        for JudgedRun { verdict, meta, .. } in runs {
            if let Some(reason) = &meta.run.replaces_shipped {
                summary
                    .replaced
                    .insert(verdict.scenario.clone(), reason.clone());
            }
            match verdict.outcome {
                VerdictOutcome::Pass => summary.pass += 1,
                VerdictOutcome::Fail => summary.fail += 1,
                VerdictOutcome::Inconclusive => summary.inconclusive += 1,
                VerdictOutcome::Error => summary.error += 1,
            }
            for warning in verdict.findings_with_severity(FindingSeverity::Warn) {
                if warning.check == CONVENTIONS_CHECK {
                    has_conventions_warning = true;
                } else {
                    summary.warnings += 1;
                }
            }
            for gap in &verdict.known_gaps {
                summary.known_gaps.insert(gap.id.clone());
            }
            for gap in &verdict.fixed_gaps {
                summary.fixed_gaps.insert(gap.id.clone());
            }
        }

        summary.warnings += usize::from(has_conventions_warning);

        // A gap that still occurs in any run is not fixed.
        summary
            .fixed_gaps
            .retain(|id| !summary.known_gaps.contains(id));
        summary
    }
}

fn total_cost(runs: &[JudgedRun]) -> f64 {
    // `sum` of no floats is negative zero, which JSON would show.
    runs.iter()
        .filter_map(|run| run.meta.session.cost_usd)
        .fold(0.0, |total, cost| total + cost)
}

/// Removes each run that another run retries, unless it failed: a retry never hides a failure.
fn remove_retried_runs(runs: &mut Vec<JudgedRun>) {
    let retried_names: HashSet<String> = runs
        .iter()
        .filter_map(|run| run.meta.run.retry_of.clone())
        .collect();
    runs.retain(|run| {
        run.verdict.outcome == VerdictOutcome::Fail || !retried_names.contains(&run.name())
    });
}

/// Returns the one batch that the runs name, or `None` if they name none or several.
fn only_batch_name(runs: &[JudgedRun]) -> Option<String> {
    let mut names = runs.iter().filter_map(|run| run.meta.run.batch.as_ref());
    let first = names.next()?;
    names.all(|name| name == first).then(|| first.clone())
}

/// What runs must have in common to be repeats of one another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RepeatedRunKey<'a> {
    scenario: &'a str,
    batch: &'a str,
    agent: AgentRelease,
    mode: CollectionMode,
    collector_sha256: Option<&'a str>,
    replay_of: Option<&'a str>,
}

/// Returns the scenarios whose repeats had different outcomes. Only runs of one batch count as
/// repeats, because runs of different builds may rightly differ.
fn find_flaky_scenarios(runs: &[JudgedRun]) -> BTreeSet<String> {
    let mut groups: BTreeMap<RepeatedRunKey<'_>, RepeatOutcomes> = BTreeMap::new();
    for JudgedRun { verdict, meta, .. } in runs {
        let Some(batch) = &meta.run.batch else {
            continue;
        };
        let key = RepeatedRunKey {
            scenario: &verdict.scenario,
            batch,
            agent: meta.agent_release(),
            mode: meta.collection_mode(),
            collector_sha256: meta.build.collector_sha256.as_deref(),
            replay_of: meta.run.replay_of.as_deref(),
        };
        groups.entry(key).or_default().push(verdict.outcome);
    }

    groups
        .into_iter()
        .filter(|(_, repeats)| repeats.is_flaky())
        .map(|(key, _)| key.scenario.to_owned())
        .collect()
}
