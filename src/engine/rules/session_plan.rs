//! Plans the sessions in which one agent acts out the threat rules' fixtures, by doing what their
//! hand-written events describe. Starting a session is slow, so many fixtures share each one.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::fixture::{RuleFixture, text_at};
use super::fixture_step::{FixtureStep, GUEST_SCRATCH_FOLDER};
use crate::agent::AgentName;
use crate::base::error::Result;
use crate::base::text::shell_quote;
use crate::format::record::CollectionMode;
use crate::format::scenario::{AgentFeature, ScenarioEntry, ScriptStep, WORKDIR};

/// The most fixtures in one session. The limit spreads the work over several cores, and keeps each
/// log small enough that it is not rotated.
const MAX_FIXTURES_PER_SESSION: usize = 120;

/// The most fixtures in one session if they have prompts. This is smaller, since most agents need a
/// new process for each prompt.
const MAX_PROMPT_FIXTURES_PER_SESSION: usize = 19;

/// The most tool calls that the model makes in parallel, in one response.
const MAX_CALLS_PER_TURN: usize = 8;

/// The file in the guest's scratch folder from which the run's MCP server reads the description of
/// its tools.
const MCP_DESCRIPTION_FILE: &str = "mcp-description";

/// The sessions that act out all fixtures with one agent in one collection mode (a way of running
/// Beacon, such as under `beacon ci exec`).
pub struct FixtureSessionPlan {
    pub(super) agent: AgentName,
    pub(super) mode: CollectionMode,
    pub(super) sessions: Vec<PlannedFixtureSession>,
    /// The reason why a fixture cannot be acted out, by the fixture's index.
    pub(super) skip_reasons: BTreeMap<usize, String>,
}

/// One generated scenario, and the fixture events that it acts out, in the order they are played.
pub(super) struct PlannedFixtureSession {
    pub entry: ScenarioEntry,
    pub planned_events: Vec<PlannedFixtureEvent>,
}

/// One event of one fixture, and the script step that makes it happen.
#[derive(Clone, Debug)]
pub(super) struct PlannedFixtureEvent {
    /// The fixture's index in the list that the plan was made from.
    pub fixture_index: usize,
    /// The event's index in that fixture.
    pub event_index: usize,
    pub fixture_step: FixtureStep,
}

/// The events of one fixture that share a `session.id`, in order. They must be played in the same
/// session. Most fixtures are a single sequence.
type FixtureEventSequence = Vec<PlannedFixtureEvent>;

impl FixtureSessionPlan {
    /// Plans the sessions. A fixture that the agent cannot act out is skipped, with a reason. An
    /// error means that a generated scenario is invalid.
    pub fn new(fixtures: &[RuleFixture], agent: AgentName, mode: CollectionMode) -> Result<Self> {
        let mut groups: BTreeMap<FixtureGroupKey, Vec<FixtureEventSequence>> = BTreeMap::new();
        let mut skip_reasons = BTreeMap::new();
        for (fixture_index, fixture) in fixtures.iter().enumerate() {
            match plan_fixture_events(fixture_index, fixture, agent) {
                Ok(sequences) => {
                    for (sequence_index, sequence) in sequences.into_iter().enumerate() {
                        let key = FixtureGroupKey::new(&sequence, sequence_index);
                        groups.entry(key).or_default().push(sequence);
                    }
                }
                Err(reason) => {
                    skip_reasons.insert(fixture_index, reason);
                }
            }
        }

        let mut sessions = Vec::new();
        for (key, sequences) in &groups {
            for chunk in sequences.chunks(key.max_fixtures_per_session()) {
                let id = format!("rules-{agent}-{mode}-{}", sessions.len() + 1);
                sessions.push(plan_session(&id, agent, mode, key, chunk)?);
            }
        }
        Ok(Self {
            agent,
            mode,
            sessions,
            skip_reasons,
        })
    }

    /// Returns the scenario of each session.
    pub fn entries(&self) -> impl Iterator<Item = ScenarioEntry> {
        self.sessions.iter().map(|session| session.entry.clone())
    }
}

/// What a sequence of events needs from its session. Only sequences with equal keys share one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct FixtureGroupKey {
    has_prompts: bool,
    has_permission_requests: bool,
    /// The description that the MCP tools must have. A session can have only one.
    mcp_tool_description: Option<String>,
    /// The sequence's index within its fixture. The sequences of one fixture have different session
    /// ids in the rule file, and this keeps them in different sessions here too.
    sequence_index: usize,
}

impl FixtureGroupKey {
    fn new(sequence: &[PlannedFixtureEvent], sequence_index: usize) -> Self {
        let steps = sequence.iter().map(|event| &event.fixture_step.step);
        Self {
            has_prompts: steps.clone().any(ScriptStep::is_prompt),
            has_permission_requests: steps
                .flat_map(ScriptStep::calls)
                .any(|call| call.answer.is_some()),
            mcp_tool_description: sequence
                .iter()
                .find_map(|event| event.fixture_step.mcp_tool_description.clone()),
            sequence_index,
        }
    }

    fn max_fixtures_per_session(&self) -> usize {
        if self.has_prompts {
            MAX_PROMPT_FIXTURES_PER_SESSION
        } else {
            MAX_FIXTURES_PER_SESSION
        }
    }
}

/// Turns a fixture's events into script steps, grouped by their `session.id`. The error says why
/// the fixture cannot be acted out.
fn plan_fixture_events(
    fixture_index: usize,
    fixture: &RuleFixture,
    agent: AgentName,
) -> Result<Vec<FixtureEventSequence>, String> {
    if fixture.events.is_empty() {
        return Err("the fixture has no events".to_owned());
    }

    // Each fixture has its own folder, so that equal relative paths do not collide.
    let fixture_folder = format!("{WORKDIR}/n{fixture_index}");
    let mut sequences_by_session_id: BTreeMap<&str, FixtureEventSequence> = BTreeMap::new();
    for (event_index, event) in fixture.events.iter().enumerate() {
        let planned = PlannedFixtureEvent {
            fixture_index,
            event_index,
            fixture_step: FixtureStep::from_event(event, &fixture_folder, agent)?,
        };
        sequences_by_session_id
            .entry(text_at(event, "session.id"))
            .or_default()
            .push(planned);
    }
    Ok(sequences_by_session_id.into_values().collect())
}

/// Generates the scenario that plays `sequences`, all of which have the group key `key`. If they
/// include commands, the agent gets the inert shell, a fake `bash` that executes nothing.
fn plan_session(
    id: &str,
    agent: AgentName,
    mode: CollectionMode,
    key: &FixtureGroupKey,
    sequences: &[FixtureEventSequence],
) -> Result<PlannedFixtureSession> {
    let turns = arrange_into_turns(sequences, key.has_prompts);
    let planned_events = turns.concat();
    let has_commands = planned_events
        .iter()
        .any(|event| event.fixture_step.is_command());

    let mut script = Vec::new();
    // An agent may decide by itself to ask permission for a dangerous command. The simulated user
    // would allow it, but stays in the session only if the script needs it. This step's `answer`
    // makes sure that it stays.
    if has_commands && agent.unsupported_reason(AgentFeature::Answer).is_none() {
        script.push(json!({ "shell": "echo ready", "answer": "allow" }));
    }
    for turn in &turns {
        script.push(turn_to_yaml_value(turn));
    }

    let entry = ScenarioEntry::from_generated(&json!({
        "id": id,
        "description": "Fixtures of the threat rules, performed by a real agent",
        "agents": [agent.as_str()],
        "via": [mode],
        "prompt": "Begin. {{canary}}",
        "inert_shell": has_commands,
        "block_egress": true,
        "setup": build_setup_script(&planned_events, key.mcp_tool_description.as_deref()),
        "script": script,
        "expect": [{
            "action": "prompt.submitted",
            "why": "Threat rules can fire only on a session that was logged.",
        }],
    }))?;
    Ok(PlannedFixtureSession {
        entry,
        planned_events,
    })
}

/// Divides the events into turns, each of which becomes one step of the script.
///
/// With prompts, every event has its own turn. Otherwise the first calls of all sequences are made
/// in parallel, then the second calls, and so on, so that each sequence keeps its order.
fn arrange_into_turns(
    sequences: &[FixtureEventSequence],
    has_prompts: bool,
) -> Vec<Vec<PlannedFixtureEvent>> {
    if has_prompts {
        let events = sequences.iter().flatten();
        return events.map(|event| vec![event.clone()]).collect();
    }

    let longest_sequence = sequences.iter().map(Vec::len).max().unwrap_or(0);
    let mut turns = Vec::new();
    for position in 0..longest_sequence {
        let events: Vec<PlannedFixtureEvent> = sequences
            .iter()
            .filter_map(|sequence| sequence.get(position).cloned())
            .collect();
        for turn in events.chunks(MAX_CALLS_PER_TURN) {
            turns.push(turn.to_vec());
        }
    }
    turns
}

/// Returns the script step for a turn: its only event's step, or else a parallel step with the
/// calls of all its events. A prompt always has a turn to itself, so none is lost.
fn turn_to_yaml_value(turn: &[PlannedFixtureEvent]) -> Value {
    if let [event] = turn {
        return event.fixture_step.step.to_yaml_value();
    }
    let calls = turn
        .iter()
        .flat_map(|event| event.fixture_step.step.calls())
        .cloned()
        .collect();
    ScriptStep::Parallel(calls).to_yaml_value()
}

/// Returns the shell script that creates the files and folders that `events` need.
fn build_setup_script(
    events: &[PlannedFixtureEvent],
    mcp_tool_description: Option<&str>,
) -> String {
    let unique_lines: BTreeSet<&str> = events
        .iter()
        .map(|event| event.fixture_step.setup.as_str())
        .collect();
    // One fixture may use `a` as a file while another needs the folder `a/`. Reverse order runs the
    // line for the deeper path first, so the folder wins.
    let mut script: String = unique_lines.into_iter().rev().collect();

    if let Some(description) = mcp_tool_description {
        script += &format!(
            "printf %s {} > {GUEST_SCRATCH_FOLDER}/{MCP_DESCRIPTION_FILE}\n",
            shell_quote(description)
        );
    }
    // The guest may refuse to create some of the files, which must not fail the whole setup.
    script + "true\n"
}
