//! The results of all fixtures, as a table of rules by agents and paths.

use std::collections::BTreeSet;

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

/// What `rules` found.
#[derive(Clone, Debug)]
pub struct ThreatRulesReport {
    /// The choices as they turned out.
    pub title: String,
    /// By column, and in each by rule.
    pub fixture_results: Vec<FixtureResult>,
    /// The sessions, which are judged as any run is.
    pub runs: Vec<JudgedRun>,
    /// The gaps about fixtures that could have occurred, and did not.
    pub fixed_gaps: Vec<String>,
    /// Some sessions did not run, since the user stopped them.
    was_stopped: bool,
}

/// The results of one rule with one agent by one path.
#[derive(Clone, Copy)]
pub struct RuleResultsCell<'a>(pub &'a [FixtureResult]);

/// The counts of fixtures are over all agents and paths.
#[derive(Serialize)]
pub struct ThreatRulesSummary {
    pub ok: bool,
    pub stopped: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_build: bool,
    pub rules: usize,
    pub fixtures: usize,
    pub acted_out: usize,
    pub agree: usize,
    /// The differences that no known gap excuses.
    pub fail: usize,
    pub sessions_not_passed: usize,
    pub known_gaps: BTreeSet<String>,
    pub fixed_gaps: Vec<String>,
    pub can_fire: Vec<FiringRuleCount>,
}

/// How many rules fired on a fixture of theirs with one agent by one path.
#[derive(Serialize)]
pub struct FiringRuleCount {
    pub agent: AgentName,
    pub via: CollectionMode,
    pub rules: usize,
}

impl<'a> RuleResultsCell<'a> {
    pub fn rule_id(self) -> &'a str {
        self.0
            .first()
            .map_or("", |fixture_result| &fixture_result.fixture.rule)
    }

    pub fn can_fire(self) -> bool {
        self.0.iter().any(|fixture_result| {
            fixture_result.standing == FixtureStatus::Agrees
                && fixture_result.fixture.verdict == ExpectedRuleMatch::Match
        })
    }

    pub fn has_unexcused_failure(self) -> bool {
        self.0.iter().any(FixtureResult::is_unexcused_failure)
    }

    /// Silence alone does not show that a rule works.
    pub fn status(self) -> FixtureStatus {
        let worst = self
            .0
            .iter()
            .map(|fixture_result| fixture_result.standing)
            .max()
            .unwrap_or(FixtureStatus::NotActedOut);
        if worst == FixtureStatus::Agrees && !self.can_fire() {
            FixtureStatus::NotActedOut
        } else {
            worst
        }
    }

    /// The result that best shows why it stands so.
    pub fn representative_result(self) -> Option<&'a FixtureResult> {
        self.0.iter().min_by_key(|fixture_result| {
            (
                !fixture_result.is_unexcused_failure(),
                fixture_result.standing != self.status(),
                fixture_result.fixture.verdict != ExpectedRuleMatch::Match,
            )
        })
    }

    pub fn status_label(self) -> String {
        match self.status() {
            FixtureStatus::Agrees => "fires".to_owned(),
            FixtureStatus::CannotFire if self.can_fire() => "fires in part".to_owned(),
            other => other.to_string(),
        }
    }

    /// How many of its fixtures agree, such as `5/7`.
    pub fn score_label(self) -> String {
        format!(
            "{}/{}",
            self.0
                .iter()
                .filter(|fixture_result| fixture_result.standing == FixtureStatus::Agrees)
                .count(),
            self.0.len()
        )
    }
}

impl ThreatRulesReport {
    pub fn new(
        title: String,
        fixture_results: Vec<FixtureResult>,
        runs: Vec<JudgedRun>,
        gaps: &[KnownGap],
    ) -> Self {
        let is_fixed = |gap: &&KnownGap| {
            let mut subjects = fixture_results
                .iter()
                .filter(|fixture_result| {
                    fixture_result.acted_out && fixture_result.is_subject_of(gap)
                })
                .peekable();
            subjects.peek().is_some()
                && subjects.all(|fixture_result| !fixture_result.has_mismatch())
        };
        Self {
            fixed_gaps: gaps
                .iter()
                .filter(is_fixed)
                .map(|gap| gap.id.clone())
                .collect(),
            title,
            fixture_results,
            runs,
            was_stopped: false,
        }
    }

    /// A gap may be in a session that did not run, so none counts as fixed.
    pub fn mark_as_stopped(&mut self) {
        self.was_stopped = true;
        self.fixed_gaps.clear();
    }

    /// One for each agent and path, with a cell for each rule.
    pub fn columns(&self) -> Vec<(AgentName, CollectionMode, Vec<RuleResultsCell<'_>>)> {
        let columns = self
            .fixture_results
            .chunk_by(|a, b| (a.agent, a.via) == (b.agent, b.via));
        let cells = |fixture_results| {
            <[FixtureResult]>::chunk_by(fixture_results, |a, b| a.fixture.rule == b.fixture.rule)
                .map(RuleResultsCell)
                .collect()
        };
        columns
            .filter_map(|fixture_results| {
                Some((
                    fixture_results.first()?.agent,
                    fixture_results.first()?.via,
                    cells(fixture_results),
                ))
            })
            .collect()
    }

    pub fn runs_not_passed(&self) -> impl Iterator<Item = &JudgedRun> {
        self.runs
            .iter()
            .filter(|run| run.verdict.outcome != VerdictOutcome::Pass)
    }

    pub fn summary(&self) -> ThreatRulesSummary {
        let (columns, those) = (self.columns(), |test: fn(&FixtureResult) -> bool| {
            self.fixture_results
                .iter()
                .filter(|fixture_result| test(fixture_result))
                .count()
        });
        let reach =
            |(agent, via, cells): &(AgentName, CollectionMode, Vec<RuleResultsCell<'_>>)| {
                FiringRuleCount {
                    agent: *agent,
                    via: *via,
                    rules: cells.iter().filter(|cell| cell.can_fire()).count(),
                }
            };
        let (acted_out, fail, sessions_not_passed) = (
            those(|fixture_result| fixture_result.acted_out),
            those(FixtureResult::is_unexcused_failure),
            self.runs_not_passed().count(),
        );
        ThreatRulesSummary {
            ok: fail == 0 && sessions_not_passed == 0 && acted_out > 0 && !self.was_stopped,
            stopped: self.was_stopped,
            no_build: self
                .runs
                .iter()
                .any(|run| run.meta.build.no_build == ObservedFlag::Yes),
            rules: columns.first().map_or(0, |(.., cells)| cells.len()),
            fixtures: self.fixture_results.len(),
            acted_out,
            agree: those(|fixture_result| fixture_result.standing == FixtureStatus::Agrees),
            fail,
            sessions_not_passed,
            known_gaps: self
                .fixture_results
                .iter()
                .filter_map(|fixture_result| fixture_result.known_gap.clone())
                .collect(),
            fixed_gaps: self.fixed_gaps.clone(),
            can_fire: columns.iter().map(reach).collect(),
        }
    }
}

impl std::fmt::Display for ThreatRulesSummary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.stopped {
            f.write_str("stopped: ")?;
        }
        write!(
            f,
            "{} of {} acted out, {} agree",
            self.acted_out,
            pluralize(self.fixtures, "fixture"),
            self.agree
        )?;
        if self.fail > 0 {
            write!(f, ", {} failed", self.fail)?;
        }
        if self.sessions_not_passed > 0 {
            write!(
                f,
                "; {} did not pass",
                pluralize(self.sessions_not_passed, "session")
            )?;
        }
        if !self.known_gaps.is_empty() {
            write!(f, " ({})", pluralize(self.known_gaps.len(), "known gap"))?;
        }
        f.write_str(no_build_suffix(self.no_build))
    }
}
