//! What the agent did: its sessions, prompts and calls, gathered from its output and its journal.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;

use super::agent_output::{
    AgentFinalReport, AgentOutputItem, AgentOutputLine, ToolCallEnd, ToolCallStart,
};
use super::call::{CallOutcome, ToolKind, ToolUse};
use super::usage::{ModelUsage, UsageMeasure};
use super::user_action::{PermissionAnswer, SessionUserAction};

/// How much of a command, a path or a prompt stands for it in a list.
pub const MAX_SUBJECT_CHARS: usize = 400;

/// A line of one of the run's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunFileLine {
    pub file: &'static str,
    pub line: usize,
}

/// One conversation. Several processes may work on it.
#[derive(Clone, Debug, Default)]
pub struct DidSession {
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
pub struct DidPrompt {
    pub session: String,
    /// `None` if it is known only that there was one.
    pub text: Option<String>,
    pub author: PromptAuthor,
    /// `None` if it is known only from the scenario.
    pub location: Option<RunFileLine>,
    /// It is the first that its process got.
    pub is_first_in_process: bool,
    pub time: Option<Timestamp>,
}

/// Who gave a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptAuthor {
    User,
    /// A command that started another process of the agent.
    Command,
    /// The agent gave it to itself, as when a background task has ended.
    Agent,
}

impl DidPrompt {
    /// Whether the agent may or may not report it as a prompt: its own, and a command for it such as `/compact`.
    pub fn is_reporting_optional(&self) -> bool {
        let first_word = self
            .text
            .as_deref()
            .and_then(|text| text.strip_prefix('/')?.split_whitespace().next());
        self.author == PromptAuthor::Agent || first_word.is_some_and(|word| !word.contains('/'))
    }
}

/// One answer of the model.
#[derive(Clone, Debug)]
pub struct DidTurn {
    pub id: String,
    pub session: String,
    pub subagent: Option<String>,
    pub time: Option<Timestamp>,
    /// When the last of its calls ended. One without calls has none.
    pub calls_ended_at: Option<Timestamp>,
    pub has_calls: bool,
    /// The agent ended its answer to a prompt with it.
    pub is_final: bool,
    /// The least that it used: an agent may print a turn before its output is counted.
    pub usage: ModelUsage,
}

/// One tool call, from start to end.
#[derive(Clone, Debug)]
pub struct DidCall {
    pub id: String,
    /// Counted from 1.
    pub number: usize,
    pub location: RunFileLine,
    pub session: String,
    /// Its index among the turns.
    pub turn_index: Option<usize>,
    pub in_subagent: bool,
    /// As it ran.
    pub tool: ToolUse,
    pub input: Value,
    /// As the model asked for it, if a hook then changed it.
    pub before_hook_rewrite: Option<(ToolUse, Value)>,
    /// The command, the path or the description.
    pub subject: String,
    /// What the user said, if they were asked.
    pub user_answer: Option<PermissionAnswer>,
    pub outcome: CallOutcome,
    pub exit_code: Option<i64>,
    /// Kept only for an MCP call and for a command with a short output, which Beacon may log.
    pub result_text: Option<String>,
}

/// All that the agent is known to have done.
#[derive(Clone, Debug, Default)]
pub struct DidRecord {
    /// The id of the session that the run started. Any other is a child's.
    pub main_session: Option<String>,
    pub sessions: BTreeMap<String, DidSession>,
    pub prompts: Vec<DidPrompt>,
    pub turns: Vec<DidTurn>,
    pub calls: Vec<DidCall>,
    /// Of the last prompt that the user gave, with the counts of the whole session.
    pub final_report: Option<AgentFinalReport>,
    /// What the user's earlier processes counted, and how many turns the session had when the latest began.
    before_resume: Option<(ModelUsage, usize)>,
    /// What each process has counted by its own last word.
    counts: Vec<ModelUsage>,
    /// The ids of the calls that had not ended when the user interrupted. An agent reports them all as failed, also
    /// those that never began.
    cut_off: HashSet<String>,
    pub ran_hooks: bool,
    turn_by_id: HashMap<String, usize>,
    call_by_id: HashMap<String, usize>,
}

impl DidRecord {
    /// Adds what a line tells. The output and the journal overlap, and what both tell counts once.
    pub fn add_line(&mut self, place: RunFileLine, mut line: AgentOutputLine) {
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
                AgentOutputItem::ProcessStarted { model } => {
                    self.begin(&session_id);
                    self.session(&session_id)
                        .models
                        .extend(Some(model).filter(|model| !model.is_empty()));
                }
                AgentOutputItem::Prompt { text, by_agent } => {
                    self.note_prompt(text, by_agent, &session_id, place, line.time)
                }
                AgentOutputItem::UserAction(act) => self.user_acts(act, &session_id, place),
                AgentOutputItem::Turn { id, model, usage } => {
                    self.session(&session_id)
                        .models
                        .extend(Some(model).filter(|model| !model.is_empty()));
                    self.add_turn(id, &session_id, &line, usage);
                }
                AgentOutputItem::CallStarted(start) => {
                    self.start_call(start, place, &session_id, &line)
                }
                AgentOutputItem::CallRewritten { id, tool, input } => {
                    self.rewrite_call(&id, tool, input)
                }
                AgentOutputItem::CallEnded(end) => self.end_call(end, line.time),
                AgentOutputItem::CommandExited { id, code } => self.note_exit(&id, code),
                AgentOutputItem::HookRan => self.ran_hooks = true,
                AgentOutputItem::AnswerEnded(ending) => self.end(ending),
                AgentOutputItem::SessionUsage(usage) => self
                    .final_report
                    .iter_mut()
                    .for_each(|ending| ending.usage = usage),
                AgentOutputItem::Text(_)
                | AgentOutputItem::Thought(_)
                | AgentOutputItem::PermissionRequested(_)
                | AgentOutputItem::BackgroundTask { .. } => {}
                AgentOutputItem::Compacted | AgentOutputItem::ApiRetry { .. } => {}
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

    fn session(&mut self, id: &str) -> &mut DidSession {
        self.sessions.entry(id.to_owned()).or_default()
    }

    fn user_acts(&mut self, act: SessionUserAction, session: &str, place: RunFileLine) {
        let resumes = matches!(act, SessionUserAction::Resume { .. });
        let opens_process = self.prompts.is_empty() || resumes;
        self.counts.extend(opens_process.then(ModelUsage::default));
        if resumes {
            self.before_resume = Some((
                self.final_report
                    .as_ref()
                    .map(|ending| ending.usage)
                    .unwrap_or_default(),
                self.turns.len(),
            ));
        }
        match act {
            SessionUserAction::Prompt { text } | SessionUserAction::Resume { text } => {
                self.final_report = None;
                let session = session.to_owned();
                self.prompts.push(DidPrompt {
                    session,
                    text: Some(text),
                    author: PromptAuthor::User,
                    location: Some(place),
                    is_first_in_process: opens_process,
                    time: None,
                });
            }
            SessionUserAction::Answer { call, answer } => self
                .call_mut(&call)
                .into_iter()
                .for_each(|call| call.user_answer = Some(answer)),
            SessionUserAction::Interrupt { call } => {
                let open = self
                    .calls
                    .iter()
                    .filter(|call| call.outcome == CallOutcome::Unfinished);
                self.cut_off.extend(open.map(|call| call.id.clone()));
                let running = call
                    .and_then(|id| self.call_mut(&id))
                    .filter(|call| call.outcome == CallOutcome::Unfinished);
                running
                    .into_iter()
                    .for_each(|call| call.outcome = CallOutcome::Interrupted);
            }
        }
    }

    /// Adds a prompt from the agent's own records. One that repeats a prompt of the user's only
    /// gives that prompt its time.
    fn note_prompt(
        &mut self,
        text: String,
        by_agent: bool,
        session: &str,
        place: RunFileLine,
        time: Option<Timestamp>,
    ) {
        let is_users = |prompt: &&mut DidPrompt| {
            prompt.author == PromptAuthor::User && prompt.session == session
        };
        let is_repeated = |prompt: &&mut DidPrompt| {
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
        let author = if by_agent {
            PromptAuthor::Agent
        } else {
            PromptAuthor::Command
        };
        let session = session.to_owned();
        self.prompts.push(DidPrompt {
            session,
            text: Some(text),
            author,
            location: Some(place),
            is_first_in_process: !by_agent,
            time,
        });
    }

    fn add_turn(&mut self, id: String, session: &str, line: &AgentOutputLine, usage: ModelUsage) {
        let index = *self
            .turn_by_id
            .entry(id.clone())
            .or_insert(self.turns.len());
        if index == self.turns.len() {
            let session = session.to_owned();
            self.turns.push(DidTurn {
                id,
                session,
                subagent: None,
                time: None,
                calls_ended_at: None,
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

    fn start_call(
        &mut self,
        start: ToolCallStart,
        place: RunFileLine,
        session: &str,
        line: &AgentOutputLine,
    ) {
        if self.call_by_id.contains_key(&start.id) {
            return;
        }
        let turn = self.turn_by_id.get(&start.turn_id).copied();
        turn.into_iter()
            .for_each(|turn| self.turns[turn].has_calls = true);
        self.call_by_id.insert(start.id.clone(), self.calls.len());
        self.calls.push(DidCall {
            subject: start.subject().chars().take(MAX_SUBJECT_CHARS).collect(),
            id: start.id,
            number: self.calls.len() + 1,
            location: place,
            session: session.to_owned(),
            turn_index: turn,
            in_subagent: line.subagent.is_some(),
            tool: start.tool,
            input: start.input,
            before_hook_rewrite: None,
            user_answer: None,
            outcome: CallOutcome::Unfinished,
            exit_code: None,
            result_text: None,
        });
    }

    fn call_mut(&mut self, id: &str) -> Option<&mut DidCall> {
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
        call.before_hook_rewrite.get_or_insert(asked);
    }

    fn end_call(&mut self, end: ToolCallEnd, time: Option<Timestamp>) {
        let was_cut_off = end.outcome == CallOutcome::Failed && self.cut_off.contains(&end.id);
        let Some(call) = self.call_mut(&end.id) else {
            return;
        };
        if matches!(
            call.outcome,
            CallOutcome::Unfinished | CallOutcome::Interrupted
        ) && !was_cut_off
        {
            call.exit_code = end.exit_code;
            call.outcome = match end.outcome {
                CallOutcome::Failed if call.user_answer == Some(PermissionAnswer::Deny) => {
                    CallOutcome::Denied
                }
                fate => fate,
            };
            let is_short_output =
                call.tool.kind == ToolKind::Shell && end.text.len() <= MAX_SUBJECT_CHARS;
            call.result_text =
                (call.tool.kind == ToolKind::Mcp || is_short_output).then_some(end.text);
        }
        if let Some(turn) = call.turn_index {
            self.turns[turn].calls_ended_at = self.turns[turn].calls_ended_at.max(time);
        }
    }

    fn note_exit(&mut self, id: &str, code: i64) {
        if let Some(call) = self
            .call_mut(id)
            .filter(|call| call.outcome == CallOutcome::Succeeded)
        {
            (call.exit_code, call.outcome) = (
                Some(code),
                if code == 0 {
                    CallOutcome::Succeeded
                } else {
                    CallOutcome::Failed
                },
            );
        }
    }

    fn end(&mut self, mut ending: AgentFinalReport) {
        for id in &ending.denied_call_ids {
            if let Some(call) = self.call_mut(id).filter(|call| {
                !matches!(call.outcome, CallOutcome::Refused | CallOutcome::Unanswered)
            }) {
                call.outcome = CallOutcome::Denied;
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
        self.final_report = Some(ending);
    }

    /// A process that resumes a session counts from zero in some versions, and counts on in others.
    fn with_earlier_processes(&self, counted: ModelUsage) -> ModelUsage {
        let Some((earlier, turns)) = self.before_resume else {
            return counted;
        };
        let input = |usage: ModelUsage| usage.get(UsageMeasure::Input).unwrap_or_default();
        let own: ModelUsage = self.turns[turns..].iter().map(|turn| turn.usage).sum();
        let has_counted_on =
            self.turns.len() > turns && input(counted) >= input(earlier) + input(own);
        if has_counted_on {
            counted
        } else {
            [earlier, counted].into_iter().sum()
        }
    }

    /// Whether no call follows the turn with this index before the answer to its prompt ends.
    pub fn is_closing_turn(&self, turn: usize) -> bool {
        let rest = self.turns.get(turn..).unwrap_or_default();
        let end = rest
            .iter()
            .position(|turn| turn.is_final)
            .unwrap_or(rest.len());
        rest[..end].iter().skip(1).all(|turn| !turn.has_calls)
    }

    /// The index of the call with this id.
    pub fn call_index(&self, id: &str) -> Option<usize> {
        self.call_by_id.get(id).copied()
    }

    /// The time of the first turn after `time` in one line of conversation. Whatever came before it is over by then.
    pub fn next_turn_time(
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
    pub fn session_usage(&self, session: &str) -> Option<ModelUsage> {
        // The count of a process that a command started is not known.
        let has_others = self
            .prompts
            .iter()
            .any(|prompt| prompt.session == session && prompt.author == PromptAuthor::Command);
        let is_all_ours = self.main_session.as_deref() == Some(session) && !has_others;
        let total = self.final_report.as_ref().filter(|_| is_all_ours)?.usage;
        // Turns of subagents, which only the journal has, can make a count from zero look like one that went on.
        let in_turns: ModelUsage = self
            .turns
            .iter()
            .filter(|turn| turn.session == session)
            .map(|turn| turn.usage)
            .sum();
        let from_zero: ModelUsage = self.counts.iter().copied().sum();
        let [input, least, most] =
            [total, in_turns, from_zero].map(|usage| usage.get(UsageMeasure::Input));
        Some(if input < least && least <= most {
            from_zero
        } else {
            total
        })
    }
}
