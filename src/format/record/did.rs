//! What the agent did: its sessions, prompts and calls, gathered from its output and its journal.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;

use super::call::{Fate, ToolKind, ToolUse};
use super::output::{CallEnd, CallStart, Ending, Item, Line};
use super::usage::{Measure, Usage};
use super::user::{Act, Answer};

/// How much of a command, a path or a prompt stands for it in a list.
pub const SUBJECT_CHARS: usize = 400;

/// A line of one of the run's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: &'static str,
    pub line: usize,
}

/// One conversation. Several processes may work on it.
#[derive(Clone, Debug, Default)]
pub struct Session {
    /// Every working directory that it had.
    pub directories: BTreeSet<String>,
    /// Every git branch that it was on. `None` stands for a directory outside git.
    pub branches: BTreeSet<Option<String>>,
    pub models: BTreeSet<String>,
    /// The ids that its journal gives its subagents.
    pub subagents: BTreeSet<String>,
}

/// Words that were given to the agent.
#[derive(Clone, Debug)]
pub struct Prompt {
    pub session: String,
    /// `None` if it is known only that there was one.
    pub text: Option<String>,
    pub author: Author,
    /// `None` if it is known only from the scenario.
    pub place: Option<Place>,
    /// It is the first that its process got.
    pub opens_process: bool,
    pub time: Option<Timestamp>,
}

/// Who gave a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    User,
    /// A command that started another process of the agent.
    Command,
    /// The agent gave it to itself, as when a background task has ended.
    Agent,
}

impl Prompt {
    /// Whether the agent may or may not report it as a prompt: its own, and a command for it such as `/compact`.
    pub fn is_optional(&self) -> bool {
        let first_word = self
            .text
            .as_deref()
            .and_then(|text| text.strip_prefix('/')?.split_whitespace().next());
        self.author == Author::Agent || first_word.is_some_and(|word| !word.contains('/'))
    }
}

/// One answer of the model.
#[derive(Clone, Debug)]
pub struct Turn {
    pub id: String,
    pub session: String,
    pub subagent: Option<String>,
    pub time: Option<Timestamp>,
    /// When the last of its calls ended. One without calls has none.
    pub calls_ended: Option<Timestamp>,
    pub has_calls: bool,
    /// The agent ended its answer to a prompt with it.
    pub is_final: bool,
    /// The least that it used: an agent may print a turn before its output is counted.
    pub usage: Usage,
}

/// One tool call, from start to end.
#[derive(Clone, Debug)]
pub struct Call {
    pub id: String,
    /// Counted from 1.
    pub number: usize,
    pub place: Place,
    pub session: String,
    /// Its index among the turns.
    pub turn: Option<usize>,
    pub in_subagent: bool,
    /// As it ran.
    pub tool: ToolUse,
    pub input: Value,
    /// As the model asked for it, if a hook then changed it.
    pub asked: Option<(ToolUse, Value)>,
    /// The command, the path or the description.
    pub subject: String,
    /// What the user said, if they were asked.
    pub consent: Option<Answer>,
    pub fate: Fate,
    pub exit_code: Option<i64>,
    /// Kept only for an MCP call and for a command with a short output, which Beacon may log.
    pub answer: Option<String>,
}

/// All that the agent is known to have done.
#[derive(Clone, Debug, Default)]
pub struct Did {
    /// The id of the session that the run started. Any other is a child's.
    pub main_session: Option<String>,
    pub sessions: BTreeMap<String, Session>,
    pub prompts: Vec<Prompt>,
    pub turns: Vec<Turn>,
    pub calls: Vec<Call>,
    /// Of the last prompt that the user gave, with the counts of the whole session.
    pub ending: Option<Ending>,
    /// What the user's earlier processes counted, and how many turns the session had when the latest began.
    before_resume: Option<(Usage, usize)>,
    /// What each process has counted by its own last word.
    counts: Vec<Usage>,
    /// The ids of the calls that had not ended when the user interrupted. An agent reports them all as failed, also
    /// those that never began.
    cut_off: HashSet<String>,
    pub ran_hooks: bool,
    turn_by_id: HashMap<String, usize>,
    call_by_id: HashMap<String, usize>,
}

impl Did {
    /// Adds what a line tells. The output and the journal overlap, and what both tell counts once.
    pub fn add(&mut self, place: Place, mut line: Line) {
        if line.is_preview {
            return;
        }
        let session_id = line
            .session
            .clone()
            .or_else(|| self.main_session.clone())
            .unwrap_or_default();
        for item in std::mem::take(&mut line.items) {
            match item {
                Item::Started { model } => {
                    self.begin(&session_id);
                    self.session(&session_id)
                        .models
                        .extend(Some(model).filter(|model| !model.is_empty()));
                }
                Item::Prompt { text, by_agent } => {
                    self.note_prompt(text, by_agent, &session_id, place, line.time)
                }
                Item::User(act) => self.user_acts(act, &session_id, place),
                Item::Turn { id, model, usage } => {
                    self.session(&session_id)
                        .models
                        .extend(Some(model).filter(|model| !model.is_empty()));
                    self.add_turn(id, &session_id, &line, usage);
                }
                Item::Call(start) => self.start_call(start, place, &session_id, &line),
                Item::Rewritten { id, tool, input } => self.rewrite_call(&id, tool, input),
                Item::Result(end) => self.end_call(end, line.time),
                Item::Exited { id, code } => self.note_exit(&id, code),
                Item::HookRan => self.ran_hooks = true,
                Item::Ended(ending) => self.end(ending),
                Item::Counted(usage) => self
                    .ending
                    .iter_mut()
                    .for_each(|ending| ending.usage = usage),
                Item::Text(_) | Item::Thought(_) | Item::Question(_) | Item::Task { .. } => {}
                Item::Compacted | Item::Retry { .. } => {}
            }
        }
        if let Some(directory) = line.directory {
            let session = self.session(&session_id);
            session.directories.insert(directory);
            session.subagents.extend(line.subagent);
            // A line without a time is the output's first, which names no branch.
            session.branches.extend(line.time.map(|_| line.branch));
        }
    }

    /// The first session to start is the main one, and what named no session before then was its own.
    fn begin(&mut self, id: &str) {
        if self.main_session.is_none() {
            self.main_session = Some(id.to_owned());
            self.sessions.remove("");
            let sessions = self
                .calls
                .iter_mut()
                .map(|call| &mut call.session)
                .chain(self.turns.iter_mut().map(|turn| &mut turn.session))
                .chain(self.prompts.iter_mut().map(|prompt| &mut prompt.session));
            sessions
                .filter(|session| session.is_empty())
                .for_each(|session| id.clone_into(session));
        }
    }

    fn session(&mut self, id: &str) -> &mut Session {
        self.sessions.entry(id.to_owned()).or_default()
    }

    fn user_acts(&mut self, act: Act, session: &str, place: Place) {
        let resumes = matches!(act, Act::Resume { .. });
        let opens_process = self.prompts.is_empty() || resumes;
        self.counts.extend(opens_process.then(Usage::default));
        if resumes {
            self.before_resume = Some((
                self.ending
                    .as_ref()
                    .map(|ending| ending.usage)
                    .unwrap_or_default(),
                self.turns.len(),
            ));
        }
        match act {
            Act::Prompt { text } | Act::Resume { text } => {
                self.ending = None;
                let session = session.to_owned();
                self.prompts.push(Prompt {
                    session,
                    text: Some(text),
                    author: Author::User,
                    place: Some(place),
                    opens_process,
                    time: None,
                });
            }
            Act::Answer { call, answer } => self
                .call_mut(&call)
                .into_iter()
                .for_each(|call| call.consent = Some(answer)),
            Act::Interrupt { call } => {
                let open = self
                    .calls
                    .iter()
                    .filter(|call| call.fate == Fate::Unfinished);
                self.cut_off.extend(open.map(|call| call.id.clone()));
                let running = call
                    .and_then(|id| self.call_mut(&id))
                    .filter(|call| call.fate == Fate::Unfinished);
                running
                    .into_iter()
                    .for_each(|call| call.fate = Fate::Interrupted);
            }
        }
    }

    /// A prompt in the journal gives its time to the user's prompt that it repeats. Runs that did not note the user's
    /// prompts had one, the first of the main session.
    fn note_prompt(
        &mut self,
        text: String,
        by_agent: bool,
        session: &str,
        place: Place,
        time: Option<Timestamp>,
    ) {
        let is_users =
            |prompt: &&mut Prompt| prompt.author == Author::User && prompt.session == session;
        let is_repeated = |prompt: &&mut Prompt| {
            prompt.time.is_none()
                && prompt
                    .text
                    .as_deref()
                    .is_some_and(|given| given.trim() == text.trim())
        };
        if let Some(prompt) = self.prompts.iter_mut().filter(is_users).find(is_repeated) {
            prompt.time = time;
            return;
        }
        let has_users = self
            .prompts
            .iter()
            .any(|prompt| prompt.author == Author::User);
        let author = match by_agent {
            true => Author::Agent,
            false if !has_users && self.main_session.as_deref() == Some(session) => Author::User,
            false => Author::Command,
        };
        let session = session.to_owned();
        self.prompts.push(Prompt {
            session,
            text: Some(text),
            author,
            place: Some(place),
            opens_process: !by_agent,
            time,
        });
    }

    fn add_turn(&mut self, id: String, session: &str, line: &Line, usage: Usage) {
        let index = *self
            .turn_by_id
            .entry(id.clone())
            .or_insert(self.turns.len());
        if index == self.turns.len() {
            let session = session.to_owned();
            self.turns.push(Turn {
                id,
                session,
                subagent: None,
                time: None,
                calls_ended: None,
                has_calls: false,
                is_final: false,
                usage,
            });
        }
        let turn = &mut self.turns[index];
        turn.subagent.clone_from(&line.subagent);
        turn.time = turn.time.into_iter().chain(line.time).min();
        turn.usage = turn.usage.merge(usage, f64::max);
    }

    fn start_call(&mut self, start: CallStart, place: Place, session: &str, line: &Line) {
        if self.call_by_id.contains_key(&start.id) {
            return;
        }
        let turn = self.turn_by_id.get(&start.turn).copied();
        turn.into_iter()
            .for_each(|turn| self.turns[turn].has_calls = true);
        self.call_by_id.insert(start.id.clone(), self.calls.len());
        self.calls.push(Call {
            subject: start.subject().chars().take(SUBJECT_CHARS).collect(),
            id: start.id,
            number: self.calls.len() + 1,
            place,
            session: session.to_owned(),
            turn,
            in_subagent: line.subagent.is_some(),
            tool: start.tool,
            input: start.input,
            asked: None,
            consent: None,
            fate: Fate::Unfinished,
            exit_code: None,
            answer: None,
        });
    }

    fn call_mut(&mut self, id: &str) -> Option<&mut Call> {
        self.calls.get_mut(*self.call_by_id.get(id)?)
    }

    fn rewrite_call(&mut self, id: &str, tool: ToolUse, input: Value) {
        let Some(call) = self.call_mut(id) else {
            return;
        };
        let asked = (
            std::mem::replace(&mut call.tool, tool),
            std::mem::replace(&mut call.input, input),
        );
        call.asked.get_or_insert(asked);
    }

    fn end_call(&mut self, end: CallEnd, time: Option<Timestamp>) {
        let was_cut_off = end.fate == Fate::Failed && self.cut_off.contains(&end.id);
        let Some(call) = self.call_mut(&end.id) else {
            return;
        };
        if matches!(call.fate, Fate::Unfinished | Fate::Interrupted) && !was_cut_off {
            call.exit_code = end.exit_code;
            call.fate = match end.fate {
                Fate::Failed if call.consent == Some(Answer::Deny) => Fate::Denied,
                fate => fate,
            };
            let is_short_output =
                call.tool.kind == ToolKind::Shell && end.text.len() <= SUBJECT_CHARS;
            call.answer = (call.tool.kind == ToolKind::Mcp || is_short_output).then_some(end.text);
        }
        if let Some(turn) = call.turn {
            self.turns[turn].calls_ended = self.turns[turn].calls_ended.max(time);
        }
    }

    fn note_exit(&mut self, id: &str, code: i64) {
        if let Some(call) = self
            .call_mut(id)
            .filter(|call| call.fate == Fate::Succeeded)
        {
            (call.exit_code, call.fate) = (
                Some(code),
                if code == 0 {
                    Fate::Succeeded
                } else {
                    Fate::Failed
                },
            );
        }
    }

    fn end(&mut self, mut ending: Ending) {
        for id in &ending.denied {
            if let Some(call) = self
                .call_mut(id)
                .filter(|call| !matches!(call.fate, Fate::Refused | Fate::Unanswered))
            {
                call.fate = Fate::Denied;
            }
        }
        if let Some(last) = self.turns.iter_mut().rfind(|turn| turn.subagent.is_none()) {
            last.is_final |= !last.has_calls && ending.failed == Some(false);
        }
        self.counts
            .last_mut()
            .into_iter()
            .for_each(|count| *count = ending.usage);
        ending.usage = self.with_earlier_processes(ending.usage);
        self.ending = Some(ending);
    }

    /// A process that resumes a session counts from zero in some versions, and counts on in others.
    fn with_earlier_processes(&self, counted: Usage) -> Usage {
        let Some((earlier, turns)) = self.before_resume else {
            return counted;
        };
        let input = |usage: Usage| usage.get(Measure::Input).unwrap_or_default();
        let own: Usage = self.turns[turns..].iter().map(|turn| turn.usage).sum();
        let has_counted_on =
            self.turns.len() > turns && input(counted) >= input(earlier) + input(own);
        if has_counted_on {
            counted
        } else {
            [earlier, counted].into_iter().sum()
        }
    }

    /// Whether no call follows the turn with this index before the answer to its prompt ends.
    pub fn is_closing(&self, turn: usize) -> bool {
        let rest = self.turns.get(turn..).unwrap_or_default();
        let end = rest
            .iter()
            .position(|turn| turn.is_final)
            .unwrap_or(rest.len());
        rest[..end].iter().skip(1).all(|turn| !turn.has_calls)
    }

    /// The index of the call with this id.
    pub fn find_call(&self, id: &str) -> Option<usize> {
        self.call_by_id.get(id).copied()
    }

    /// The time of the first turn after `time` in one line of conversation. Whatever came before it is over by then.
    pub fn next_turn(
        &self,
        session: &str,
        subagent: Option<&str>,
        time: Option<Timestamp>,
    ) -> Option<Timestamp> {
        let own = self
            .turns
            .iter()
            .filter(|turn| turn.session == session && turn.subagent.as_deref() == subagent);
        own.filter_map(|turn| turn.time)
            .filter(|later| Some(*later) > time)
            .min()
    }

    /// What the agent itself counted for a session, where it is known to be the whole of it.
    pub fn total(&self, session: &str) -> Option<Usage> {
        // The count of a process that a command started is not known.
        let has_others = self
            .prompts
            .iter()
            .any(|prompt| prompt.session == session && prompt.author == Author::Command);
        let is_all_ours = self.main_session.as_deref() == Some(session) && !has_others;
        let total = self.ending.as_ref().filter(|_| is_all_ours)?.usage;
        // Turns of subagents, which only the journal has, can make a count from zero look like one that went on.
        let in_turns: Usage = self
            .turns
            .iter()
            .filter(|turn| turn.session == session)
            .map(|turn| turn.usage)
            .sum();
        let from_zero: Usage = self.counts.iter().copied().sum();
        let [input, least, most] =
            [total, in_turns, from_zero].map(|usage| usage.get(Measure::Input));
        Some(if input < least && least <= most {
            from_zero
        } else {
            total
        })
    }
}
