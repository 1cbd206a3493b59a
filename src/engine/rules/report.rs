//! Adds up the results of all threat rule fixtures for the `rules` command, as a table with a row
//! for each rule and a column for each pair of agent and collection mode.
//!
//! A fixture is a test case in a rule's file: hand-written events on which the rule must, or must
//! not, fire. An agent acts it out by really doing what those events describe.
//!
//! A collection mode is a way of running Beacon: under `beacon ci exec`, or installed for a user or
//! for the system. A known gap is a fault of Beacon or of an agent that we already know of and
//! excuse.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::fixture::ExpectedRuleMatch;
use super::fixture_result::{FixtureResult, FixtureStatus};
use crate::agent::AgentName;
use crate::base::text::pluralize;
use crate::format::record::CollectionMode;
use crate::format::scenario::KnownGap;
use crate::store::JudgedRun;
use crate::store::history::no_build_suffix;
use crate::store::meta::ObservedFlag;
use crate::store::verdict::VerdictOutcome;

/// Everything that the `rules` command found.
#[derive(Clone, Debug)]
pub struct ThreatRulesReport {
    /// A heading that names the build of Beacon that was tested.
    pub title: String,
    /// The results, grouped by agent and collection mode, and within each group by rule.
    pub fixture_results: Vec<FixtureResult>,
    /// The runs in which the fixtures were acted out. Each also gets its own verdict, like any
    /// other run.
    pub runs: Vec<JudgedRun>,
    /// The ids of the known gaps that seem to be fixed: the fixtures that they are about were acted
    /// out, and showed no mismatch.
    pub fixed_gaps: Vec<String>,
    /// Whether the user stopped the command before all sessions had run.
    was_stopped: bool,
}

impl ThreatRulesReport {
    pub fn new(
        title: String,
        fixture_results: Vec<FixtureResult>,
        runs: Vec<JudgedRun>,
        gaps: &[KnownGap],
    ) -> Self {
        let fixed_gaps = gaps
            .iter()
            .filter(|gap| is_gap_fixed(gap, &fixture_results))
            .map(|gap| gap.id.clone())
            .collect();
        Self {
            title,
            fixture_results,
            runs,
            fixed_gaps,
            was_stopped: false,
        }
    }

    /// Records that the user stopped the command early. No gap then counts as fixed, since it might
    /// have occurred in a session that did not run.
    pub fn mark_as_stopped(&mut self) {
        self.was_stopped = true;
        self.fixed_gaps.clear();
    }

    /// Returns the columns of the table. Each has an agent, a collection mode and a cell for each
    /// rule.
    pub fn columns(&self) -> Vec<(AgentName, CollectionMode, Vec<RuleResultsCell<'_>>)> {
        // `fixture_results` keeps the results of each column, and of each rule within it, next to
        // each other. `via` is the collection mode.
        let results_by_column = self
            .fixture_results
            .chunk_by(|left, right| left.agent == right.agent && left.via == right.via);

        let mut columns = Vec::new();
        for results in results_by_column {
            let cells = results
                .chunk_by(|left, right| left.fixture.rule == right.fixture.rule)
                .map(RuleResultsCell)
                .collect();
            if let Some(first) = results.first() {
                columns.push((first.agent, first.via, cells));
            }
        }
        columns
    }

    pub fn runs_not_passed(&self) -> impl Iterator<Item = &JudgedRun> {
        self.runs
            .iter()
            .filter(|run| run.verdict.outcome != VerdictOutcome::Pass)
    }

    pub fn summary(&self) -> ThreatRulesSummary {
        let acted_out = self.count_results(|result| result.acted_out);
        let fail = self.count_results(FixtureResult::is_unexcused_failure);
        let sessions_not_passed = self.runs_not_passed().count();

        let columns = self.columns();
        let mut can_fire = Vec::new();
        for (agent, mode, cells) in &columns {
            can_fire.push(FiringRuleCount {
                agent: *agent,
                via: *mode,
                rules: cells.iter().filter(|cell| cell.can_fire()).count(),
            });
        }

        ThreatRulesSummary {
            ok: fail == 0 && sessions_not_passed == 0 && acted_out > 0 && !self.was_stopped,
            stopped: self.was_stopped,
            no_build: self
                .runs
                .iter()
                .any(|run| run.meta.build.no_build == ObservedFlag::Yes),
            // Every column has the same rules.
            rules: columns.first().map_or(0, |(_, _, cells)| cells.len()),
            fixtures: self.fixture_results.len(),
            acted_out,
            agree: self.count_results(|result| result.standing == FixtureStatus::Agrees),
            fail,
            sessions_not_passed,
            known_gaps: self
                .fixture_results
                .iter()
                .filter_map(|result| result.known_gap.clone())
                .collect(),
            fixed_gaps: self.fixed_gaps.clone(),
            can_fire,
        }
    }

    fn count_results(&self, predicate: fn(&FixtureResult) -> bool) -> usize {
        self.fixture_results
            .iter()
            .filter(|result| predicate(result))
            .count()
    }
}

/// Whether some fixtures that `gap` is about were acted out, and none of them has a mismatch.
fn is_gap_fixed(gap: &KnownGap, results: &[FixtureResult]) -> bool {
    let mut was_tested = false;
    for result in results {
        if result.acted_out && result.is_in_scope_of(gap) {
            if result.has_mismatch() {
                return false;
            }
            was_tested = true;
        }
    }
    was_tested
}

/// One cell of the table: the results of one rule's fixtures with one agent in one collection mode.
#[derive(Clone, Copy)]
pub struct RuleResultsCell<'a>(pub &'a [FixtureResult]);

impl<'a> RuleResultsCell<'a> {
    pub fn rule_id(self) -> &'a str {
        self.0.first().map_or("", |result| &result.fixture.rule)
    }

    /// Whether the rule fired on the real log of at least one fixture that it must match.
    pub fn can_fire(self) -> bool {
        // `standing` is the outcome of the test, and `verdict` is what the fixture requires.
        self.0.iter().any(|result| {
            result.standing == FixtureStatus::Agrees
                && result.fixture.verdict == ExpectedRuleMatch::Match
        })
    }

    pub fn has_unexcused_failure(self) -> bool {
        self.0.iter().any(FixtureResult::is_unexcused_failure)
    }

    /// Returns the most severe status among the fixtures. A rule that only ever stayed silent
    /// counts as not acted out, because silence alone does not show that it works.
    pub fn status(self) -> FixtureStatus {
        match self.0.iter().map(|result| result.standing).max() {
            Some(FixtureStatus::Agrees) if !self.can_fire() => FixtureStatus::NotActedOut,
            Some(most_severe) => most_severe,
            None => FixtureStatus::NotActedOut,
        }
    }

    /// Returns the result that best explains the cell's status. An unexcused failure is preferred,
    /// then a result with the cell's status, and then a fixture that must match.
    pub fn representative_result(self) -> Option<&'a FixtureResult> {
        let status = self.status();
        // `false` sorts first, so each part of the key is the opposite of a preference.
        self.0.iter().min_by_key(|result| {
            (
                !result.is_unexcused_failure(),
                result.standing != status,
                result.fixture.verdict != ExpectedRuleMatch::Match,
            )
        })
    }

    /// Returns the cell's status in the words that the table shows.
    pub fn status_label(self) -> String {
        match self.status() {
            FixtureStatus::Agrees => "fires".to_owned(),
            FixtureStatus::CannotFire if self.can_fire() => "fires on some".to_owned(),
            status => status.to_string(),
        }
    }

    /// Returns a score such as `5/7`, meaning that the rule behaved as required on 5 of 7 fixtures.
    pub fn score_label(self) -> String {
        let agreeing_count = self
            .0
            .iter()
            .filter(|result| result.standing == FixtureStatus::Agrees)
            .count();
        format!("{agreeing_count}/{}", self.0.len())
    }
}

/// The totals of a [`ThreatRulesReport`], for JSON output and for the closing line. A fixture is
/// counted once for each agent and collection mode.
#[derive(Serialize)]
pub struct ThreatRulesSummary {
    /// Whether the command succeeded: it finished, something was acted out, and nothing failed.
    pub ok: bool,
    /// Whether the user stopped the command early.
    pub stopped: bool,
    /// Whether a run used `--no-build`, and so may have tested a stale build of Beacon.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_build: bool,
    /// The number of rules tested.
    pub rules: usize,
    /// The number of fixtures.
    pub fixtures: usize,
    /// The number of fixtures that an agent acted out.
    pub acted_out: usize,
    /// The number of fixtures on whose real log the rule behaved as required.
    pub agree: usize,
    /// The number of fixtures with a mismatch that no known gap excuses.
    pub fail: usize,
    /// The number of runs whose own verdict was not a pass.
    pub sessions_not_passed: usize,
    /// The ids of the known gaps that excused a mismatch.
    pub known_gaps: BTreeSet<String>,
    /// The ids of the known gaps that seem to be fixed, because their fixtures showed no mismatch.
    pub fixed_gaps: Vec<String>,
    /// The number of rules that fired, for each column of the table.
    pub can_fire: Vec<FiringRuleCount>,
}

/// The number of rules that fired on a fixture of theirs, with one agent in one collection mode.
#[derive(Serialize)]
pub struct FiringRuleCount {
    pub agent: AgentName,
    /// The collection mode.
    pub via: CollectionMode,
    pub rules: usize,
}

impl fmt::Display for ThreatRulesSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.stopped {
            f.write_str("stopped: ")?;
        }
        let fixtures = pluralize(self.fixtures, "fixture");
        write!(
            f,
            "{} of {fixtures} reproduced with a real agent, {} as expected",
            self.acted_out, self.agree
        )?;
        if self.fail > 0 {
            write!(f, ", {} failed", self.fail)?;
        }
        if self.sessions_not_passed > 0 {
            let sessions = pluralize(self.sessions_not_passed, "session");
            write!(f, "; {sessions} did not pass")?;
        }
        if !self.known_gaps.is_empty() {
            write!(f, " ({})", pluralize(self.known_gaps.len(), "known gap"))?;
        }
        f.write_str(no_build_suffix(self.no_build))
    }
}
