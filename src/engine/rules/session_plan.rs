//! Packing the fixtures into a few sessions of one agent.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::fixture::{RuleFixture, text_at};
use super::fixture_step::{FixtureStep, GUEST_SCRATCH_FOLDER};
use crate::agent::AgentName;
use crate::base::error::Result;
use crate::base::text::shell_quote;
use crate::format::record::CollectionMode;
use crate::format::scenario::{AgentFeature, ScenarioEntry, ScriptCall, ScriptStep, WORKDIR};

/// So that the sessions share the cores, and no log is rotated.
const FIXTURES_IN_A_SESSION: usize = 120;
/// Most agents need a new process for each prompt.
const FIXTURES_WITH_PROMPTS: usize = 19;
const CALLS_IN_A_TURN: usize = 8;
/// The run's MCP server describes its tools by this file.
const DESCRIPTION_FILE: &str = "mcp-description";

/// What keeps fixtures out of one another's sessions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct FixtureGroupKey {
    has_prompts: bool,
    has_questions: bool,
    description: Option<String>,
    /// Which of a fixture's sessions it is, from 0.
    lane: usize,
}

/// One event of one fixture, by their indexes, and the act that makes it.
#[derive(Clone, Debug)]
pub(super) struct PlannedFixtureEvent {
    pub fixture_index: usize,
    pub event_index: usize,
    pub fixture_step: FixtureStep,
}

/// A scenario, and its cues in the order in which they are played.
pub(super) struct PlannedFixtureSession {
    pub entry: ScenarioEntry,
    pub planned_events: Vec<PlannedFixtureEvent>,
}

/// All the sessions of one agent by one path.
pub struct FixtureSessionPlan {
    pub(super) agent: AgentName,
    pub(super) mode: CollectionMode,
    pub(super) sessions: Vec<PlannedFixtureSession>,
    /// Why a fixture is in none, by its index.
    pub(super) skip_reasons: BTreeMap<usize, String>,
}

impl FixtureSessionPlan {
    pub fn new(fixtures: &[RuleFixture], agent: AgentName, via: CollectionMode) -> Result<Self> {
        let (mut styles, mut left_out) = (
            BTreeMap::<FixtureGroupKey, Vec<Vec<PlannedFixtureEvent>>>::new(),
            BTreeMap::new(),
        );
        for (index, fixture) in fixtures.iter().enumerate() {
            match parts(index, fixture, agent) {
                Ok(parts) => {
                    for (lane, part) in parts.into_iter().enumerate() {
                        styles
                            .entry(FixtureGroupKey::of(&part, lane))
                            .or_default()
                            .push(part);
                    }
                }
                Err(why) => drop(left_out.insert(index, why)),
            }
        }
        let groups = styles.iter().flat_map(|(style, parts)| {
            parts
                .chunks(if style.has_prompts {
                    FIXTURES_WITH_PROMPTS
                } else {
                    FIXTURES_IN_A_SESSION
                })
                .map(move |parts| (style, parts))
        });
        let session = |(number, (style, parts))| {
            session(
                &format!("rules-{agent}-{via}-{number}"),
                agent,
                via,
                style,
                parts,
            )
        };
        Ok(Self {
            agent,
            mode: via,
            sessions: (1..).zip(groups).map(session).collect::<Result<_>>()?,
            skip_reasons: left_out,
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = ScenarioEntry> {
        self.sessions.iter().map(|session| session.entry.clone())
    }
}

impl FixtureGroupKey {
    fn of(part: &[PlannedFixtureEvent], lane: usize) -> Self {
        Self {
            has_prompts: part.iter().any(|cue| cue.fixture_step.step.is_prompt()),
            has_questions: part
                .iter()
                .flat_map(|cue| cue.fixture_step.step.calls())
                .any(|call| call.answer.is_some()),
            description: part
                .iter()
                .find_map(|cue| cue.fixture_step.mcp_tool_description.clone()),
            lane,
        }
    }
}

/// A fixture's cues, for each of its sessions.
fn parts(
    index: usize,
    fixture: &RuleFixture,
    agent: AgentName,
) -> Result<Vec<Vec<PlannedFixtureEvent>>, String> {
    let (folder, mut parts) = (
        format!("{WORKDIR}/n{index}"),
        BTreeMap::<&str, Vec<PlannedFixtureEvent>>::new(),
    );
    for (event, written) in fixture.events.iter().enumerate() {
        let cue = PlannedFixtureEvent {
            fixture_index: index,
            event_index: event,
            fixture_step: FixtureStep::from_event(written, &folder, agent)?,
        };
        parts
            .entry(text_at(written, "session.id"))
            .or_default()
            .push(cue);
    }
    if parts.is_empty() {
        Err("it has no events".to_owned())
    } else {
        Ok(parts.into_values().collect())
    }
}

/// The turns of a session. Calls of different fixtures share one, and those of one fixture keep their order.
fn turns(
    style: &FixtureGroupKey,
    parts: &[Vec<PlannedFixtureEvent>],
) -> Vec<Vec<PlannedFixtureEvent>> {
    if style.has_prompts {
        return parts
            .iter()
            .flatten()
            .map(|cue| vec![cue.clone()])
            .collect();
    }
    let of_rank = |rank: usize| {
        let cues: Vec<PlannedFixtureEvent> = parts
            .iter()
            .filter_map(|part| part.get(rank).cloned())
            .collect();
        cues.chunks(CALLS_IN_A_TURN)
            .map(<[PlannedFixtureEvent]>::to_vec)
            .collect::<Vec<_>>()
    };
    (0..parts.iter().map(Vec::len).max().unwrap_or(0))
        .flat_map(of_rank)
        .collect()
}

fn session(
    id: &str,
    agent: AgentName,
    via: CollectionMode,
    style: &FixtureGroupKey,
    parts: &[Vec<PlannedFixtureEvent>],
) -> Result<PlannedFixtureSession> {
    let turns = turns(style, parts);
    let step = |turn: &Vec<PlannedFixtureEvent>| match turn.as_slice() {
        [only] => only.fixture_step.step.to_yaml_value(),
        cues => ScriptStep::Parallel(
            cues.iter()
                .flat_map(|cue| cue.fixture_step.step.calls())
                .cloned()
                .collect::<Vec<ScriptCall>>(),
        )
        .to_yaml_value(),
    };
    let cues = turns.concat();
    let files: String = cues
        .iter()
        .map(|cue| cue.fixture_step.setup.as_str())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .rev()
        .collect();
    let description = style.description.iter().map(|words| {
        format!(
            "printf %s {} > {GUEST_SCRATCH_FOLDER}/{DESCRIPTION_FILE}\n",
            shell_quote(words)
        )
    });
    let has_commands = cues.iter().any(|cue| cue.fixture_step.is_command());
    // An agent may ask about a dangerous command by itself. With a question in the script, the user is there to allow it.
    let question = (has_commands && agent.unsupported_reason(AgentFeature::Answer).is_none())
        .then(|| json!({ "shell": "echo ready", "answer": "allow" }));
    let entry = ScenarioEntry::from_generated(&json!({
        "id": id,
        "description": "Fixtures of the threat rules, acted out",
        "agents": [agent.as_str()],
        "via": [via],
        "prompt": "Begin. {{canary}}",
        "inert_shell": has_commands,
        "block_egress": true,
        "setup": format!("{files}{}true\n", description.collect::<String>()),
        "script": question.into_iter().chain(turns.iter().map(step)).collect::<Vec<_>>(),
        "expect": [{ "action": "prompt.submitted", "why": "Rules can fire only on a session that was logged." }],
    }))?;
    Ok(PlannedFixtureSession {
        entry,
        planned_events: cues,
    })
}
