//! The results of all fixtures, as a table of rules by agents and paths.

use std::collections::BTreeSet;

use serde::Serialize;

use super::fixture::Wanted;
use super::fixture_result::{FixtureResult, Standing};
use crate::agent::AgentName;
use crate::base::text::count;
use crate::format::record::Via;
use crate::format::scenario::Gap;
use crate::store::Judged;
use crate::store::history::no_build_remark;
use crate::store::meta::Observed;
use crate::store::verdict::Outcome;

/// What `rules` found.
#[derive(Clone, Debug)]
pub struct Report {
    /// The choices as they turned out.
    pub title: String,
    /// By column, and in each by rule.
    pub fixture_results: Vec<FixtureResult>,
    /// The sessions, which are judged as any run is.
    pub runs: Vec<Judged>,
    /// The gaps about fixtures that could have occurred, and did not.
    pub fixed_gaps: Vec<String>,
    /// Some sessions did not run, since the user stopped them.
    was_stopped: bool,
}

/// The results of one rule with one agent by one path.
#[derive(Clone, Copy)]
pub struct Cell<'a>(pub &'a [FixtureResult]);

/// The counts of fixtures are over all agents and paths.
#[derive(Serialize)]
pub struct Summary {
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
    pub can_fire: Vec<Reach>,
}

/// How many rules fired on a fixture of theirs with one agent by one path.
#[derive(Serialize)]
pub struct Reach {
    pub agent: AgentName,
    pub via: Via,
    pub rules: usize,
}

impl<'a> Cell<'a> {
    pub fn rule(self) -> &'a str {
        self.0
            .first()
            .map_or("", |fixture_result| &fixture_result.fixture.rule)
    }

    pub fn can_fire(self) -> bool {
        self.0.iter().any(|fixture_result| {
            fixture_result.standing == Standing::Agrees
                && fixture_result.fixture.verdict == Wanted::Match
        })
    }

    pub fn fails(self) -> bool {
        self.0.iter().any(FixtureResult::fails)
    }

    /// Silence alone does not show that a rule works.
    pub fn standing(self) -> Standing {
        let worst = self
            .0
            .iter()
            .map(|fixture_result| fixture_result.standing)
            .max()
            .unwrap_or(Standing::NotActedOut);
        if worst == Standing::Agrees && !self.can_fire() {
            Standing::NotActedOut
        } else {
            worst
        }
    }

    /// The result that best shows why it stands so.
    pub fn telling(self) -> Option<&'a FixtureResult> {
        self.0.iter().min_by_key(|fixture_result| {
            (
                !fixture_result.fails(),
                fixture_result.standing != self.standing(),
                fixture_result.fixture.verdict != Wanted::Match,
            )
        })
    }

    pub fn word(self) -> String {
        match self.standing() {
            Standing::Agrees => "fires".to_owned(),
            Standing::CannotFire if self.can_fire() => "fires in part".to_owned(),
            other => other.to_string(),
        }
    }

    /// How many of its fixtures agree, such as `5/7`.
    pub fn score(self) -> String {
        format!(
            "{}/{}",
            self.0
                .iter()
                .filter(|fixture_result| fixture_result.standing == Standing::Agrees)
                .count(),
            self.0.len()
        )
    }
}

impl Report {
    pub fn new(
        title: String,
        fixture_results: Vec<FixtureResult>,
        runs: Vec<Judged>,
        gaps: &[Gap],
    ) -> Self {
        let is_fixed = |gap: &&Gap| {
            let mut subjects = fixture_results
                .iter()
                .filter(|fixture_result| {
                    fixture_result.acted_out && fixture_result.is_subject_of(gap)
                })
                .peekable();
            subjects.peek().is_some() && subjects.all(|fixture_result| !fixture_result.differs())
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
    pub fn columns(&self) -> Vec<(AgentName, Via, Vec<Cell<'_>>)> {
        let columns = self
            .fixture_results
            .chunk_by(|a, b| (a.agent, a.via) == (b.agent, b.via));
        let cells = |fixture_results| {
            <[FixtureResult]>::chunk_by(fixture_results, |a, b| a.fixture.rule == b.fixture.rule)
                .map(Cell)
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

    pub fn runs_not_passed(&self) -> impl Iterator<Item = &Judged> {
        self.runs
            .iter()
            .filter(|run| run.verdict.outcome != Outcome::Pass)
    }

    pub fn summary(&self) -> Summary {
        let (columns, those) = (self.columns(), |test: fn(&FixtureResult) -> bool| {
            self.fixture_results
                .iter()
                .filter(|fixture_result| test(fixture_result))
                .count()
        });
        let reach = |(agent, via, cells): &(AgentName, Via, Vec<Cell<'_>>)| Reach {
            agent: *agent,
            via: *via,
            rules: cells.iter().filter(|cell| cell.can_fire()).count(),
        };
        let (acted_out, fail, sessions_not_passed) = (
            those(|fixture_result| fixture_result.acted_out),
            those(FixtureResult::fails),
            self.runs_not_passed().count(),
        );
        Summary {
            ok: fail == 0 && sessions_not_passed == 0 && acted_out > 0 && !self.was_stopped,
            stopped: self.was_stopped,
            no_build: self
                .runs
                .iter()
                .any(|run| run.meta.build.no_build == Observed::Yes),
            rules: columns.first().map_or(0, |(.., cells)| cells.len()),
            fixtures: self.fixture_results.len(),
            acted_out,
            agree: those(|fixture_result| fixture_result.standing == Standing::Agrees),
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

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.stopped {
            f.write_str("stopped: ")?;
        }
        write!(
            f,
            "{} of {} acted out, {} agree",
            self.acted_out,
            count(self.fixtures, "fixture"),
            self.agree
        )?;
        if self.fail > 0 {
            write!(f, ", {} failed", self.fail)?;
        }
        if self.sessions_not_passed > 0 {
            write!(
                f,
                "; {} did not pass",
                count(self.sessions_not_passed, "session")
            )?;
        }
        if !self.known_gaps.is_empty() {
            write!(f, " ({})", count(self.known_gaps.len(), "known gap"))?;
        }
        f.write_str(no_build_remark(self.no_build))
    }
}
