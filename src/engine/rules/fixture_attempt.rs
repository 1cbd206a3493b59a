//! Finding, in the runs of the sessions, what became of each fixture's events.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde_json::Value;

use super::fixture::RuleFixture;
use super::session_plan::{FixtureSessionPlan, PlannedFixtureEvent};
use crate::agent::AgentName;
use crate::analysis::judge::timeline::{RunTimeline, RunTimelineRow};
use crate::format::record::did::MAX_SUBJECT_CHARS;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::record::{CallOutcome, CollectionMode};
use crate::format::scenario::{ScriptAction, ScriptStep};

/// What one run has to show.
pub struct FixtureRunLog {
    pub dir: PathBuf,
    pub timeline: RunTimeline,
    /// The events of its log, by their lines.
    pub events_by_line: HashMap<usize, Value>,
    /// Why it may lack a step.
    pub incomplete_reason: Option<String>,
}

/// What became of one event of a fixture.
#[derive(Clone, Debug)]
pub(super) struct ObservedFixtureEvent {
    pub run_dir: PathBuf,
    pub row: RunTimelineRow,
    /// What Beacon logged of it, with the lines.
    pub logged: Vec<(usize, Value)>,
}

/// One fixture with one agent by one path.
pub struct FixtureAttempt<'a> {
    pub(super) fixture: &'a RuleFixture,
    pub(super) agent: AgentName,
    pub(super) mode: CollectionMode,
    /// One for each event, or why it was not acted out.
    pub(super) observed_events: Result<Vec<ObservedFixtureEvent>, String>,
}

impl FixtureSessionPlan {
    /// `footage` has each run by the id of its scenario.
    pub fn collect_attempts<'a>(
        &self,
        fixtures: &'a [RuleFixture],
        footage: &HashMap<String, FixtureRunLog>,
    ) -> Vec<FixtureAttempt<'a>> {
        let mut shots: BTreeMap<(usize, usize), Result<ObservedFixtureEvent, String>> =
            BTreeMap::new();
        for session in &self.sessions {
            let footage = footage.get(&session.entry.scenario.id);
            let mut rows: Vec<&RunTimelineRow> = footage
                .iter()
                .flat_map(|footage| &footage.timeline.rows)
                .collect();
            for cue in &session.planned_events {
                let shot = footage.ok_or_else(|| "its session did not run".to_owned());
                shots.insert(
                    (cue.fixture_index, cue.event_index),
                    shot.and_then(|footage| self.shot(cue, &mut rows, footage)),
                );
            }
        }
        let take = |(index, fixture): (usize, &'a RuleFixture)| {
            let own = || {
                shots
                    .range((index, 0)..(index + 1, 0))
                    .map(|(_, shot)| shot.clone())
                    .collect()
            };
            let shots = self.skip_reasons.get(&index).cloned().map_or_else(own, Err);
            FixtureAttempt {
                fixture,
                agent: self.agent,
                mode: self.mode,
                observed_events: shots,
            }
        };
        fixtures.iter().enumerate().map(take).collect()
    }

    /// Takes the first of the `rows` that is this cue's. Alike cues are played in the order of their rows.
    fn shot(
        &self,
        cue: &PlannedFixtureEvent,
        rows: &mut Vec<&RunTimelineRow>,
        footage: &FixtureRunLog,
    ) -> Result<ObservedFixtureEvent, String> {
        let is_its = |row: &&RunTimelineRow| is_row_of(&cue.fixture_step.step, row, self.agent);
        let Some(index) = rows
            .iter()
            .position(|row| is_its(row) && row.fate != Some(CallOutcome::Refused))
        else {
            let refused = rows
                .iter()
                .any(is_its)
                .then(|| format!("{} refused the call", self.agent));
            return Err(refused
                .or(footage.incomplete_reason.clone())
                .unwrap_or_else(|| format!("{} did not make the call", self.agent)));
        };
        let row = rows.remove(index);
        let is_to_be_denied = cue
            .fixture_step
            .step
            .calls()
            .iter()
            .any(|call| call.answer == Some(PermissionAnswer::Deny));
        if row
            .fate
            .is_some_and(|fate| fate.was_denied_or_unanswered() != is_to_be_denied)
        {
            return Err(format!(
                "the call was {}",
                row.fate.map(|fate| fate.to_string()).unwrap_or_default()
            ));
        }
        let logged = row
            .logged
            .iter()
            .filter_map(|cell| Some((cell.line, footage.events_by_line.get(&cell.line)?.clone())));
        Ok(ObservedFixtureEvent {
            run_dir: footage.dir.clone(),
            row: row.clone(),
            logged: logged.collect(),
        })
    }
}

fn is_row_of(step: &ScriptStep, row: &RunTimelineRow, agent: AgentName) -> bool {
    let has_subject = |text: &str| {
        text.chars()
            .take(MAX_SUBJECT_CHARS)
            .collect::<String>()
            .trim()
            == row.subject.trim()
    };
    let call = match step {
        ScriptStep::Call(call) => call,
        ScriptStep::User(words) | ScriptStep::Resume(words) => {
            return row.tool == "prompt" && has_subject(words);
        }
        _ => return false,
    };
    row.tool == agent.adapter().to_native_call(call).tool
        && match &call.action {
            ScriptAction::Shell(subject)
            | ScriptAction::Read(subject)
            | ScriptAction::Write { path: subject, .. } => has_subject(subject),
            _ => true,
        }
}
