//! The trials of all fixtures, as a table of rules by agents and paths.

use std::collections::BTreeSet;

use serde::Serialize;

use super::fixture::Wanted;
use super::trial::{Standing, Trial};
use crate::agent::AgentName;
use crate::record::Via;
use crate::scenario::Gap;
use crate::store::Judged;
use crate::store::verdict::Outcome;
use crate::text::count;

/// What `rules` found.
#[derive(Clone, Debug)]
pub struct Report {
    /// The choices as they turned out.
    pub title: String,
    /// By column, and in each by rule.
    pub trials: Vec<Trial>,
    /// The sessions, which are judged as any run is.
    pub runs: Vec<Judged>,
    /// The gaps about fixtures that could have occurred, and did not.
    pub fixed_gaps: Vec<String>,
}

/// The trials of one rule with one agent by one path.
#[derive(Clone, Copy)]
pub struct Cell<'a>(pub &'a [Trial]);

/// The counts of fixtures are over all agents and paths.
#[derive(Serialize)]
pub struct Summary {
    pub ok: bool,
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
        self.0.first().map_or("", |trial| &trial.fixture.rule)
    }

    pub fn can_fire(self) -> bool {
        self.0.iter().any(|trial| trial.standing == Standing::Agrees && trial.fixture.verdict == Wanted::Match)
    }

    pub fn fails(self) -> bool {
        self.0.iter().any(Trial::fails)
    }

    /// Silence alone does not show that a rule works.
    pub fn standing(self) -> Standing {
        let worst = self.0.iter().map(|trial| trial.standing).max().unwrap_or(Standing::NotActedOut);
        if worst == Standing::Agrees && !self.can_fire() { Standing::NotActedOut } else { worst }
    }

    /// The trial that best shows why it stands so.
    pub fn telling(self) -> Option<&'a Trial> {
        self.0.iter().min_by_key(|trial| {
            (!trial.fails(), trial.standing != self.standing(), trial.fixture.verdict != Wanted::Match)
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
        format!("{}/{}", self.0.iter().filter(|trial| trial.standing == Standing::Agrees).count(), self.0.len())
    }
}

impl Report {
    pub fn new(title: String, trials: Vec<Trial>, runs: Vec<Judged>, gaps: &[Gap]) -> Self {
        let is_fixed = |gap: &&Gap| {
            let mut subjects = trials.iter().filter(|trial| trial.acted_out && trial.is_subject_of(gap)).peekable();
            subjects.peek().is_some() && subjects.all(|trial| !trial.differs())
        };
        Self { fixed_gaps: gaps.iter().filter(is_fixed).map(|gap| gap.id.clone()).collect(), title, trials, runs }
    }

    /// One for each agent and path, with a cell for each rule.
    pub fn columns(&self) -> Vec<(AgentName, Via, Vec<Cell<'_>>)> {
        let columns = self.trials.chunk_by(|a, b| (a.agent, a.via) == (b.agent, b.via));
        let cells = |trials| <[Trial]>::chunk_by(trials, |a, b| a.fixture.rule == b.fixture.rule).map(Cell).collect();
        columns.filter_map(|trials| Some((trials.first()?.agent, trials.first()?.via, cells(trials)))).collect()
    }

    pub fn runs_not_passed(&self) -> impl Iterator<Item = &Judged> {
        self.runs.iter().filter(|run| run.verdict.outcome != Outcome::Pass)
    }

    pub fn summary(&self) -> Summary {
        let (columns, those) =
            (self.columns(), |test: fn(&Trial) -> bool| self.trials.iter().filter(|trial| test(trial)).count());
        let reach = |(agent, via, cells): &(AgentName, Via, Vec<Cell<'_>>)| Reach {
            agent: *agent,
            via: *via,
            rules: cells.iter().filter(|cell| cell.can_fire()).count(),
        };
        let (acted_out, fail, sessions_not_passed) =
            (those(|trial| trial.acted_out), those(Trial::fails), self.runs_not_passed().count());
        Summary {
            ok: fail == 0 && sessions_not_passed == 0 && acted_out > 0,
            rules: columns.first().map_or(0, |(.., cells)| cells.len()),
            fixtures: self.trials.len(),
            acted_out,
            agree: those(|trial| trial.standing == Standing::Agrees),
            fail,
            sessions_not_passed,
            known_gaps: self.trials.iter().filter_map(|trial| trial.known_gap.clone()).collect(),
            fixed_gaps: self.fixed_gaps.clone(),
            can_fire: columns.iter().map(reach).collect(),
        }
    }
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {} acted out, {} agree", self.acted_out, count(self.fixtures, "fixture"), self.agree)?;
        if self.fail > 0 {
            write!(f, ", {} failed", self.fail)?;
        }
        if self.sessions_not_passed > 0 {
            write!(f, "; {} did not pass", count(self.sessions_not_passed, "session"))?;
        }
        if self.known_gaps.is_empty() { Ok(()) } else { write!(f, " ({})", count(self.known_gaps.len(), "known gap")) }
    }
}
