//! Matches each event of the threat rules' fixtures with what Beacon logged when an agent acted
//! that event out, in the finished runs of a [`FixtureSessionPlan`].
//!
//! A fixture is a test case in a rule's file: hand-written events on which the rule must, or must
//! not, fire. An agent acts it out by really doing what those events describe.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde_json::Value;

use super::fixture::RuleFixture;
use super::session_plan::FixtureSessionPlan;
use crate::agent::AgentName;
use crate::analysis::judge::timeline::{RunTimeline, RunTimelineRow};
use crate::format::record::did::MAX_SUBJECT_CHARS;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::record::{CallOutcome, CollectionMode};
use crate::format::scenario::{ScriptAction, ScriptStep};

/// What the agent did and what Beacon logged in the run of one planned session.
pub struct FixtureRunLog {
    /// The directory in which the run is saved.
    pub run_dir: PathBuf,
    /// The run's prompts and calls, each with the log lines that report it.
    pub timeline: RunTimeline,
    /// The events of Beacon's log, by line number.
    pub events_by_line: HashMap<usize, Value>,
    /// Why the run may not have played all of its steps, if there is a known reason.
    pub incomplete_reason: Option<String>,
}

/// One fixture, and what happened when one agent acted it out in one collection mode (a way of
/// running Beacon, such as under `beacon ci exec`).
pub struct FixtureAttempt<'a> {
    pub(super) fixture: &'a RuleFixture,
    pub(super) agent: AgentName,
    pub(super) mode: CollectionMode,
    /// One observation for each of the fixture's events, or why the fixture was not acted out.
    pub(super) observed_events: Result<Vec<ObservedFixtureEvent>, String>,
}

/// What happened when an agent acted out one event of a fixture.
#[derive(Clone, Debug)]
pub(super) struct ObservedFixtureEvent {
    pub run_dir: PathBuf,
    /// The prompt or the call in the run's timeline.
    pub row: RunTimelineRow,
    /// The events that Beacon logged for it. One call usually causes several.
    pub logged: Vec<NumberedLogEvent>,
}

/// An event from Beacon's log, with the number of its line.
#[derive(Clone, Debug)]
pub(super) struct NumberedLogEvent {
    pub line: usize,
    pub event: Value,
}

impl FixtureSessionPlan {
    /// Returns an attempt for each of `fixtures`, which must be the list that the plan was made
    /// from. `run_logs` has the run of each session, by scenario id.
    pub fn collect_attempts<'a>(
        &self,
        fixtures: &'a [RuleFixture],
        run_logs: &HashMap<String, FixtureRunLog>,
    ) -> Vec<FixtureAttempt<'a>> {
        // The outer key is a fixture's index, and the inner key is an event's index in it.
        let mut observations: BTreeMap<usize, BTreeMap<usize, _>> = BTreeMap::new();
        for session in &self.sessions {
            let mut matcher = run_logs
                .get(&session.entry.scenario.id)
                .map(|run_log| TimelineRowMatcher::new(run_log, self.agent));
            for planned in &session.planned_events {
                let observation = match &mut matcher {
                    Some(matcher) => matcher.observe(&planned.fixture_step.step),
                    None => Err("its session did not run".to_owned()),
                };
                observations
                    .entry(planned.fixture_index)
                    .or_default()
                    .insert(planned.event_index, observation);
            }
        }

        let mut attempts = Vec::new();
        for (index, fixture) in fixtures.iter().enumerate() {
            let observed_events = match self.skip_reasons.get(&index) {
                Some(reason) => Err(reason.clone()),
                None => {
                    let by_event_index = observations.remove(&index).unwrap_or_default();
                    by_event_index.into_values().collect()
                }
            };
            attempts.push(FixtureAttempt {
                fixture,
                agent: self.agent,
                mode: self.mode,
                observed_events,
            });
        }
        attempts
    }
}

/// Pairs the script steps of one run with the rows of its timeline, using each row at most once.
struct TimelineRowMatcher<'a> {
    run_log: &'a FixtureRunLog,
    agent: AgentName,
    unmatched_rows: Vec<&'a RunTimelineRow>,
}

impl<'a> TimelineRowMatcher<'a> {
    fn new(run_log: &'a FixtureRunLog, agent: AgentName) -> Self {
        Self {
            run_log,
            agent,
            unmatched_rows: run_log.timeline.rows.iter().collect(),
        }
    }

    /// Takes the first unmatched row for `step`, and returns what Beacon logged for it. Steps must
    /// be passed in the order they were played, so that identical steps get the right rows. The
    /// error says why the step does not count as acted out.
    fn observe(&mut self, step: &ScriptStep) -> Result<ObservedFixtureEvent, String> {
        let position = self.unmatched_rows.iter().position(|row| {
            is_row_for_step(row, step, self.agent) && row.call_outcome != Some(CallOutcome::Refused)
        });
        let Some(position) = position else {
            return Err(self.explain_missing_row(step));
        };
        let row = self.unmatched_rows.remove(position);

        // The call counts only if it was denied exactly when the fixture says so.
        let should_be_denied = step
            .calls()
            .iter()
            .any(|call| call.answer == Some(PermissionAnswer::Deny));
        if let Some(outcome) = row.call_outcome
            && outcome.was_denied_or_unanswered() != should_be_denied
        {
            return Err(format!("the call was {outcome}"));
        }

        let mut logged = Vec::new();
        for entry in &row.logged {
            if let Some(event) = self.run_log.events_by_line.get(&entry.line) {
                logged.push(NumberedLogEvent {
                    line: entry.line,
                    event: event.clone(),
                });
            }
        }
        Ok(ObservedFixtureEvent {
            run_dir: self.run_log.run_dir.clone(),
            row: row.clone(),
            logged,
        })
    }

    fn explain_missing_row(&self, step: &ScriptStep) -> String {
        // `observe` takes any matching row unless the agent refused the call. So if a matching row
        // is left, the call was refused.
        let was_refused = self
            .unmatched_rows
            .iter()
            .any(|row| is_row_for_step(row, step, self.agent));
        if was_refused {
            return format!("{} refused the tool call", self.agent);
        }
        match &self.run_log.incomplete_reason {
            Some(reason) => reason.clone(),
            None => format!("{} did not make the tool call", self.agent),
        }
    }
}

/// Whether a timeline row has the tool of `step`, and its command, path or prompt. Any other call,
/// such as an MCP call, is matched by its tool alone.
fn is_row_for_step(row: &RunTimelineRow, step: &ScriptStep, agent: AgentName) -> bool {
    match step {
        ScriptStep::User(prompt) | ScriptStep::Resume(prompt) => {
            row.tool == "prompt" && has_subject(row, prompt)
        }
        ScriptStep::Call(call) => {
            if row.tool != agent.adapter().to_native_call(call).tool {
                return false;
            }
            match &call.action {
                ScriptAction::Shell(command) => has_subject(row, command),
                ScriptAction::Read(path) | ScriptAction::Write { path, .. } => {
                    has_subject(row, path)
                }
                _ => true,
            }
        }
        _ => false,
    }
}

/// Whether the row's subject (its command, path or prompt) is `text`. The timeline truncates long
/// subjects, so `text` is truncated in the same way first.
fn has_subject(row: &RunTimelineRow, text: &str) -> bool {
    let truncated: String = text.chars().take(MAX_SUBJECT_CHARS).collect();
    truncated.trim() == row.subject.trim()
}
