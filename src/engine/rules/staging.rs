//! Packing the fixtures into a few sessions of one agent.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::act::{Act, OUR_FOLDER};
use super::fixture::{Fixture, text};
use crate::agent::AgentName;
use crate::base::problem::Result;
use crate::base::text::shell_word;
use crate::format::record::Via;
use crate::format::scenario::{Call, Entry, Feature, Step, WORKDIR};

/// So that the sessions share the cores, and no log is rotated.
const FIXTURES_IN_A_SESSION: usize = 120;
/// Most agents need a new process for each prompt.
const FIXTURES_WITH_PROMPTS: usize = 19;
const CALLS_IN_A_TURN: usize = 8;
/// The run's MCP server describes its tools by this file.
const DESCRIPTION_FILE: &str = "mcp-description";

/// What keeps fixtures out of one another's sessions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Style {
    has_prompts: bool,
    has_questions: bool,
    description: Option<String>,
    /// Which of a fixture's sessions it is, from 0.
    lane: usize,
}

/// One event of one fixture, by their indexes, and the act that makes it.
#[derive(Clone, Debug)]
pub(super) struct Cue {
    pub fixture: usize,
    pub event: usize,
    pub act: Act,
}

/// A scenario, and its cues in the order in which they are played.
pub(super) struct Session {
    pub entry: Entry,
    pub cues: Vec<Cue>,
}

/// All the sessions of one agent by one path.
pub struct Staging {
    pub(super) agent: AgentName,
    pub(super) via: Via,
    pub(super) sessions: Vec<Session>,
    /// Why a fixture is in none, by its index.
    pub(super) left_out: BTreeMap<usize, String>,
}

impl Staging {
    pub fn new(fixtures: &[Fixture], agent: AgentName, via: Via) -> Result<Self> {
        let (mut styles, mut left_out) = (BTreeMap::<Style, Vec<Vec<Cue>>>::new(), BTreeMap::new());
        for (index, fixture) in fixtures.iter().enumerate() {
            match parts(index, fixture, agent) {
                Ok(parts) => {
                    for (lane, part) in parts.into_iter().enumerate() {
                        styles.entry(Style::of(&part, lane)).or_default().push(part);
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
            via,
            sessions: (1..).zip(groups).map(session).collect::<Result<_>>()?,
            left_out,
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.sessions.iter().map(|session| session.entry.clone())
    }
}

impl Style {
    fn of(part: &[Cue], lane: usize) -> Self {
        Self {
            has_prompts: part.iter().any(|cue| cue.act.step.is_prompt()),
            has_questions: part
                .iter()
                .flat_map(|cue| cue.act.step.calls())
                .any(|call| call.answer.is_some()),
            description: part.iter().find_map(|cue| cue.act.description.clone()),
            lane,
        }
    }
}

/// A fixture's cues, for each of its sessions.
fn parts(index: usize, fixture: &Fixture, agent: AgentName) -> Result<Vec<Vec<Cue>>, String> {
    let (folder, mut parts) = (
        format!("{WORKDIR}/n{index}"),
        BTreeMap::<&str, Vec<Cue>>::new(),
    );
    for (event, written) in fixture.events.iter().enumerate() {
        let cue = Cue {
            fixture: index,
            event,
            act: Act::of(written, &folder, agent)?,
        };
        parts
            .entry(text(written, "session.id"))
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
fn turns(style: &Style, parts: &[Vec<Cue>]) -> Vec<Vec<Cue>> {
    if style.has_prompts {
        return parts
            .iter()
            .flatten()
            .map(|cue| vec![cue.clone()])
            .collect();
    }
    let of_rank = |rank: usize| {
        let cues: Vec<Cue> = parts
            .iter()
            .filter_map(|part| part.get(rank).cloned())
            .collect();
        cues.chunks(CALLS_IN_A_TURN)
            .map(<[Cue]>::to_vec)
            .collect::<Vec<_>>()
    };
    (0..parts.iter().map(Vec::len).max().unwrap_or(0))
        .flat_map(of_rank)
        .collect()
}

fn session(
    id: &str,
    agent: AgentName,
    via: Via,
    style: &Style,
    parts: &[Vec<Cue>],
) -> Result<Session> {
    let turns = turns(style, parts);
    let step = |turn: &Vec<Cue>| match turn.as_slice() {
        [only] => only.act.step.to_written(),
        cues => Step::Parallel(
            cues.iter()
                .flat_map(|cue| cue.act.step.calls())
                .cloned()
                .collect::<Vec<Call>>(),
        )
        .to_written(),
    };
    let cues = turns.concat();
    let files: String = cues
        .iter()
        .map(|cue| cue.act.setup.as_str())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .rev()
        .collect();
    let description = style.description.iter().map(|words| {
        format!(
            "printf %s {} > {OUR_FOLDER}/{DESCRIPTION_FILE}\n",
            shell_word(words)
        )
    });
    let has_commands = cues.iter().any(|cue| cue.act.is_command());
    // An agent may ask about a dangerous command by itself. With a question in the script, the user is there to allow it.
    let question = (has_commands && agent.lack_of(Feature::Answer).is_none())
        .then(|| json!({ "shell": "echo ready", "answer": "allow" }));
    let entry = Entry::generated(&json!({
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
    Ok(Session { entry, cues })
}
