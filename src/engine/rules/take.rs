//! Finding, in the runs of the sessions, what became of each fixture's events.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde_json::Value;

use super::fixture::Fixture;
use super::staging::{Cue, Staging};
use crate::agent::AgentName;
use crate::analysis::judge::timeline::{Row, Timeline};
use crate::format::record::did::SUBJECT_CHARS;
use crate::format::record::user::Answer;
use crate::format::record::{Fate, Via};
use crate::format::scenario::{Action, Step};

/// What one run has to show.
pub struct Footage {
    pub dir: PathBuf,
    pub timeline: Timeline,
    /// The events of its log, by their lines.
    pub log: HashMap<usize, Value>,
    /// Why it may lack a step.
    pub shortfall: Option<String>,
}

/// What became of one event of a fixture.
#[derive(Clone, Debug)]
pub(super) struct Shot {
    pub run: PathBuf,
    pub row: Row,
    /// What Beacon logged of it, with the lines.
    pub logged: Vec<(usize, Value)>,
}

/// One fixture with one agent by one path.
pub struct Take<'a> {
    pub(super) fixture: &'a Fixture,
    pub(super) agent: AgentName,
    pub(super) via: Via,
    /// One for each event, or why it was not acted out.
    pub(super) shots: Result<Vec<Shot>, String>,
}

impl Staging {
    /// `footage` has each run by the id of its scenario.
    pub fn takes<'a>(
        &self,
        fixtures: &'a [Fixture],
        footage: &HashMap<String, Footage>,
    ) -> Vec<Take<'a>> {
        let mut shots: BTreeMap<(usize, usize), Result<Shot, String>> = BTreeMap::new();
        for session in &self.sessions {
            let footage = footage.get(&session.entry.scenario.id);
            let mut rows: Vec<&Row> = footage
                .iter()
                .flat_map(|footage| &footage.timeline.rows)
                .collect();
            for cue in &session.cues {
                let shot = footage.ok_or_else(|| "its session did not run".to_owned());
                shots.insert(
                    (cue.fixture, cue.event),
                    shot.and_then(|footage| self.shot(cue, &mut rows, footage)),
                );
            }
        }
        let take = |(index, fixture): (usize, &'a Fixture)| {
            let own = || {
                shots
                    .range((index, 0)..(index + 1, 0))
                    .map(|(_, shot)| shot.clone())
                    .collect()
            };
            let shots = self.left_out.get(&index).cloned().map_or_else(own, Err);
            Take {
                fixture,
                agent: self.agent,
                via: self.via,
                shots,
            }
        };
        fixtures.iter().enumerate().map(take).collect()
    }

    /// Takes the first of the `rows` that is this cue's. Alike cues are played in the order of their rows.
    fn shot(&self, cue: &Cue, rows: &mut Vec<&Row>, footage: &Footage) -> Result<Shot, String> {
        let is_its = |row: &&Row| is_row_of(&cue.act.step, row, self.agent);
        let Some(index) = rows
            .iter()
            .position(|row| is_its(row) && row.fate != Some(Fate::Refused))
        else {
            let refused = rows
                .iter()
                .any(is_its)
                .then(|| format!("{} refused the call", self.agent));
            return Err(refused
                .or(footage.shortfall.clone())
                .unwrap_or_else(|| format!("{} did not make the call", self.agent)));
        };
        let row = rows.remove(index);
        let is_to_be_denied = cue
            .act
            .step
            .calls()
            .iter()
            .any(|call| call.answer == Some(Answer::Deny));
        if row
            .fate
            .is_some_and(|fate| fate.was_stopped() != is_to_be_denied)
        {
            return Err(format!(
                "the call was {}",
                row.fate.map(|fate| fate.to_string()).unwrap_or_default()
            ));
        }
        let logged = row
            .logged
            .iter()
            .filter_map(|cell| Some((cell.line, footage.log.get(&cell.line)?.clone())));
        Ok(Shot {
            run: footage.dir.clone(),
            row: row.clone(),
            logged: logged.collect(),
        })
    }
}

fn is_row_of(step: &Step, row: &Row, agent: AgentName) -> bool {
    let has_subject = |text: &str| {
        text.chars().take(SUBJECT_CHARS).collect::<String>().trim() == row.subject.trim()
    };
    let call = match step {
        Step::Call(call) => call,
        Step::User(words) | Step::Resume(words) => {
            return row.tool == "prompt" && has_subject(words);
        }
        _ => return false,
    };
    row.tool == agent.get().tool_call(call).tool
        && match &call.action {
            Action::Shell(subject)
            | Action::Read(subject)
            | Action::Write { path: subject, .. } => has_subject(subject),
            _ => true,
        }
}
