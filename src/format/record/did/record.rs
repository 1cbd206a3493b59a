//! Builds the "did" record, the account of what the agent did during a run, from the parsed lines
//! of the agent's output and session files.
//!
//! A turn is one response of the model. An answer is all the turns that follow one prompt, and it
//! ends with a final report from the agent.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;

use jiff::Timestamp;
use serde_json::Value;

use super::items::{
    DidAnswer, DidCall, DidPrompt, DidSession, DidTurn, MAX_SUBJECT_CHARS, PromptAuthor,
    RunFileLine,
};
use crate::format::record::agent_output::{
    AgentFinalReport, AgentOutputItem, AgentOutputLine, ToolCallEnd, ToolCallStart,
};
use crate::format::record::call::{CallOutcome, ToolKind, ToolUse};
use crate::format::record::usage::{ModelUsage, UsageMeasure};
use crate::format::record::user_action::{PermissionAnswer, SessionUserAction};

/// Everything that the agent is known to have done during a run.
#[derive(Clone, Debug, Default)]
pub struct DidRecord {
    /// The id of the session that the run started, once a line has reported it. Any other session
    /// belongs to a child process of the agent.
    pub main_session: Option<String>,
    /// Every session, by its id.
    pub sessions: BTreeMap<String, DidSession>,
    pub prompts: Vec<DidPrompt>,
    pub turns: Vec<DidTurn>,
    pub calls: Vec<DidCall>,
    /// What the model wrote for the user. It lacks the summary of a compaction, and the text of a
    /// subagent if the agent neither prints nor saves that.
    pub answers: Vec<DidAnswer>,
    /// What the model wrote as its reasoning.
    pub thoughts: Vec<DidAnswer>,
    /// The agent's report on the user's last prompt. Its usage covers the whole session, including
    /// any earlier processes. It is `None` if the agent never finished that answer.
    pub final_report: Option<AgentFinalReport>,
    /// Whether the agent reported that it ran any hook.
    pub ran_hooks: bool,

    /// The session of the file that is being read, if its first line has named one.
    session_of_file: Option<String>,
    /// The state of the session when the user last resumed it, if that happened.
    last_resume: Option<SessionResumePoint>,
    /// For each process that the user started, the usage in its latest report.
    usage_by_process: Vec<ModelUsage>,
    /// The ids of the calls that had not ended when the user interrupted. An agent reports all of
    /// them as failed, even those that never started.
    calls_open_at_interrupt: HashSet<String>,
    /// The turns of those calls. The agent may report more of their calls after the interrupt.
    interrupted_turns: HashSet<usize>,
    turn_index_by_id: HashMap<String, usize>,
    call_index_by_id: HashMap<String, usize>,
    /// How many times each file has reported each answer.
    answer_counts: HashMap<AnswerIdentity, BTreeMap<&'static str, usize>>,
}

/// Whether the model wrote a text for the user, or as its reasoning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum ModelTextKind {
    Answer,
    Thought,
}

/// All that identifies an answer, since not every agent gives it an id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct AnswerIdentity {
    /// The id of the session, or `None` for the main session, whose id may not be known yet.
    child_session: Option<String>,
    kind: ModelTextKind,
    text: String,
}

/// How far a session had come when a new process resumed it.
#[derive(Clone, Copy, Debug)]
struct SessionResumePoint {
    /// The total usage of the earlier processes.
    earlier_usage: ModelUsage,
    /// The number of turns that had been recorded.
    turn_count: usize,
}

/// Where and when the items of one line happened.
#[derive(Clone, Copy)]
struct DidLineContext<'a> {
    location: RunFileLine,
    session: &'a str,
    subagent: Option<&'a str>,
    time: Option<Timestamp>,
}

impl DidRecord {
    /// Adds what a line reports. The output and the session files overlap, and anything that both
    /// report is recorded once.
    pub fn add_line(&mut self, location: RunFileLine, line: AgentOutputLine) {
        if line.is_preview {
            return;
        }

        let session_id = line
            .session
            .or_else(|| self.session_of_file.clone())
            .or_else(|| self.main_session.clone())
            .unwrap_or_default();
        let context = DidLineContext {
            location,
            session: &session_id,
            subagent: line.subagent.as_deref(),
            time: line.time,
        };
        for item in line.items {
            self.add_item(item, context);
        }

        if let Some(directory) = line.directory {
            let session = self.session_entry(&session_id);
            session.directories.insert(directory);
            if let Some(subagent) = line.subagent {
                session.subagents.insert(subagent);
            }
            // Only the first line of the output has a directory but no time. It never names the
            // branch, so it is no evidence that there was none.
            if line.time.is_some() {
                session.branches.insert(line.branch);
            }
        }
    }

    fn add_item(&mut self, item: AgentOutputItem, context: DidLineContext<'_>) {
        match item {
            AgentOutputItem::ProcessStarted { model } => {
                if self.main_session.is_none() {
                    self.set_main_session(context.session);
                }
                self.add_session_model(context.session, model);
            }
            AgentOutputItem::SessionFileStarted { session } => self.session_of_file = Some(session),
            AgentOutputItem::Prompt { text, by_agent } => {
                self.add_reported_prompt(text, by_agent, context);
            }
            AgentOutputItem::UserAction(action) => self.add_user_action(action, context),
            AgentOutputItem::Turn { id, model, usage } => {
                self.add_session_model(context.session, model);
                self.add_turn(id, usage, context);
            }
            AgentOutputItem::CallStarted(start) => self.start_call(start, context),
            AgentOutputItem::CallRewritten { id, tool, input } => {
                self.rewrite_call(&id, tool, input);
            }
            AgentOutputItem::CommandRan { id, command } => self.set_command(&id, command),
            AgentOutputItem::CallEnded(end) => self.end_call(end, context.time),
            AgentOutputItem::CommandExited { id, code } => self.set_exit_code(&id, code),
            AgentOutputItem::HookRan => self.ran_hooks = true,
            AgentOutputItem::AnswerEnded(report) => self.end_answer(report),
            AgentOutputItem::SessionUsage(usage) => {
                if let Some(report) = &mut self.final_report {
                    report.usage = usage;
                }
            }
            AgentOutputItem::Text(text) => {
                self.add_model_text(ModelTextKind::Answer, text, context)
            }
            AgentOutputItem::Thought(text) => {
                self.add_model_text(ModelTextKind::Thought, text, context)
            }
            AgentOutputItem::PermissionRequested(_)
            | AgentOutputItem::BackgroundTask { .. }
            | AgentOutputItem::Compacted
            | AgentOutputItem::ApiRetry { .. } => {}
        }
    }

    /// Makes `id` the main session, and assigns to it everything that was recorded without a
    /// session id.
    fn set_main_session(&mut self, id: &str) {
        self.main_session = Some(id.to_owned());
        // Lines that came before the id was known were filed under the empty id.
        self.sessions.remove("");

        let fill_if_missing = |session: &mut String| {
            if session.is_empty() {
                session.push_str(id);
            }
        };
        for call in &mut self.calls {
            fill_if_missing(&mut call.session);
        }
        for turn in &mut self.turns {
            fill_if_missing(&mut turn.session);
        }
        for prompt in &mut self.prompts {
            fill_if_missing(&mut prompt.session);
        }
        for answer in self.answers.iter_mut().chain(&mut self.thoughts) {
            fill_if_missing(&mut answer.session);
        }
    }

    /// Returns the session with this id, adding it first if it is new.
    fn session_entry(&mut self, id: &str) -> &mut DidSession {
        self.sessions.entry(id.to_owned()).or_default()
    }

    /// Records that a session exists and, unless `model` is empty, that it used that model.
    fn add_session_model(&mut self, session_id: &str, model: String) {
        let session = self.session_entry(session_id);
        if !model.is_empty() {
            session.models.insert(model);
        }
    }

    /// Records an action of the simulated user. The first prompt and each resume start a process of
    /// the agent. Any new prompt discards the final report, which was about the previous one.
    fn add_user_action(&mut self, action: SessionUserAction, context: DidLineContext<'_>) {
        let is_resume = matches!(action, SessionUserAction::Resume { .. });
        let starts_process = is_resume || self.prompts.is_empty();
        if starts_process {
            self.usage_by_process.push(ModelUsage::default());
        }
        if is_resume {
            let earlier_usage = self.final_report.as_ref().map(|report| report.usage);
            self.last_resume = Some(SessionResumePoint {
                earlier_usage: earlier_usage.unwrap_or_default(),
                turn_count: self.turns.len(),
            });
        }

        match action {
            SessionUserAction::Prompt { text } | SessionUserAction::Resume { text } => {
                self.final_report = None;
                self.prompts.push(DidPrompt {
                    session: context.session.to_owned(),
                    text: Some(text),
                    author: PromptAuthor::User,
                    location: Some(context.location),
                    is_first_in_process: starts_process,
                    time: None,
                });
            }
            SessionUserAction::Answer { call, answer } => {
                if let Some(call) = self.call_mut(&call) {
                    call.user_answer = Some(answer);
                }
            }
            SessionUserAction::Interrupt { call } => self.add_interrupt(call.as_deref()),
        }
    }

    /// Records that the user interrupted the agent. `running_call_id` is the call that was known to
    /// be running, if there was one.
    fn add_interrupt(&mut self, running_call_id: Option<&str>) {
        for call in &self.calls {
            if call.outcome == CallOutcome::Unfinished {
                self.calls_open_at_interrupt.insert(call.id.clone());
                self.interrupted_turns.extend(call.turn_index);
            }
        }

        if let Some(id) = running_call_id
            && let Some(call) = self.call_mut(id)
            && call.outcome == CallOutcome::Unfinished
        {
            call.outcome = CallOutcome::Interrupted;
        }
    }

    /// Adds a prompt that the agent itself reported. If it repeats one of the user's prompts, it
    /// only gives that prompt its time. Otherwise, unless the agent gave it to itself (`by_agent`),
    /// it must have come from a shell command that started another process of the agent.
    fn add_reported_prompt(&mut self, text: String, by_agent: bool, context: DidLineContext<'_>) {
        for prompt in &mut self.prompts {
            let is_unmatched_user_prompt = prompt.author == PromptAuthor::User
                && prompt.session == context.session
                && prompt.time.is_none();
            if is_unmatched_user_prompt
                && prompt.text.as_deref().map(str::trim) == Some(text.trim())
            {
                prompt.time = context.time;
                return;
            }
        }

        let author = if by_agent {
            PromptAuthor::Agent
        } else {
            PromptAuthor::Command
        };
        self.prompts.push(DidPrompt {
            session: context.session.to_owned(),
            text: Some(text),
            author,
            location: Some(context.location),
            is_first_in_process: !by_agent,
            time: context.time,
        });
    }

    /// Adds a turn, or updates it if it was reported before. A turn keeps its earliest time and its
    /// highest counts.
    ///
    /// It takes its subagent from the latest report. Claude Code's output identifies a subagent by
    /// the call that started it, and the session files, which are read later, by its own id.
    fn add_turn(&mut self, id: String, usage: ModelUsage, context: DidLineContext<'_>) {
        let new_index = self.turns.len();
        let index = *self.turn_index_by_id.entry(id.clone()).or_insert(new_index);
        if index == new_index {
            self.turns.push(DidTurn {
                id,
                session: context.session.to_owned(),
                subagent: None,
                time: None,
                calls_ended_at: None,
                has_calls: false,
                is_final: false,
                usage,
            });
        }

        let turn = &mut self.turns[index];
        if turn.subagent.as_deref() != context.subagent {
            turn.subagent = context.subagent.map(str::to_owned);
        }
        if let Some(time) = context.time
            && turn.time.is_none_or(|earliest| time < earliest)
        {
            turn.time = Some(time);
        }
        turn.usage = turn.usage.merge(usage, f64::max);
    }

    /// Adds a block of the model's text, unless another file has reported it. The model may say the
    /// same thing again, so a text is kept as many times as any one file has it.
    fn add_model_text(&mut self, kind: ModelTextKind, text: String, context: DidLineContext<'_>) {
        if text.is_empty() {
            return;
        }

        let main_session = self.main_session.as_deref();
        let is_child_session = main_session.is_some_and(|id| id != context.session);
        let identity = AnswerIdentity {
            child_session: is_child_session.then(|| context.session.to_owned()),
            kind,
            text: text.clone(),
        };
        let count_by_file = self.answer_counts.entry(identity).or_default();
        let times_kept = count_by_file.values().copied().max().unwrap_or(0);
        let count_in_file = count_by_file.entry(context.location.file).or_default();
        *count_in_file += 1;

        if *count_in_file > times_kept {
            let texts = match kind {
                ModelTextKind::Answer => &mut self.answers,
                ModelTextKind::Thought => &mut self.thoughts,
            };
            texts.push(DidAnswer {
                session: context.session.to_owned(),
                text,
            });
        }
    }

    /// Adds a call, unless it was reported before.
    fn start_call(&mut self, start: ToolCallStart, context: DidLineContext<'_>) {
        if self.call_index_by_id.contains_key(&start.id) {
            return;
        }

        let turn_index = self.turn_index_by_id.get(&start.turn_id).copied();
        if let Some(turn_index) = turn_index {
            self.turns[turn_index].has_calls = true;
            if self.interrupted_turns.contains(&turn_index) {
                self.calls_open_at_interrupt.insert(start.id.clone());
            }
        }

        let index = self.calls.len();
        self.call_index_by_id.insert(start.id.clone(), index);
        self.calls.push(DidCall {
            subject: start.subject().chars().take(MAX_SUBJECT_CHARS).collect(),
            id: start.id,
            number: index + 1,
            location: context.location,
            session: context.session.to_owned(),
            turn_index,
            in_subagent: context.subagent.is_some(),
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
        let index = self.call_index(id)?;
        self.calls.get_mut(index)
    }

    /// Records what the model asked for, if the call is known to have run with another input.
    pub fn set_requested_call(&mut self, id: &str, tool: &ToolUse, input: &Value) {
        if let Some(call) = self.call_mut(id)
            && call.before_hook_rewrite.is_none()
            && call.input != *input
        {
            call.before_hook_rewrite = Some((tool.clone(), input.clone()));
        }
    }

    /// Records the command that a shell call ran. If that is not the one that it asked for, the rest
    /// of its input is no longer known.
    fn set_command(&mut self, id: &str, command: String) {
        if let Some(call) = self.call_mut(id)
            && call.tool.kind == ToolKind::Shell
            && call.tool.command.as_ref() != Some(&command)
        {
            let tool = ToolUse {
                command: Some(command),
                ..call.tool.clone()
            };
            self.rewrite_call(id, tool, Value::Null);
        }
    }

    /// Records that a hook replaced a call's input, unless the input is the same.
    fn rewrite_call(&mut self, id: &str, tool: ToolUse, input: Value) {
        let Some(call) = self.call_mut(id).filter(|call| call.input != input) else {
            return;
        };

        let previous_tool = mem::replace(&mut call.tool, tool);
        let previous_input = mem::replace(&mut call.input, input);
        // Only the first rewrite replaces what the model asked for.
        if call.before_hook_rewrite.is_none() {
            call.before_hook_rewrite = Some((previous_tool, previous_input));
        }
    }

    /// Records a call's result, and advances its turn's `calls_ended_at` to `time`.
    ///
    /// Only the first result is stored, since the output and the session files both report it. A
    /// failure is not stored for a call that was open at an interrupt, so that call stays
    /// `Interrupted` or `Unfinished`.
    fn end_call(&mut self, end: ToolCallEnd, time: Option<Timestamp>) {
        let failed_by_interrupt =
            end.outcome == CallOutcome::Failed && self.calls_open_at_interrupt.contains(&end.id);
        let Some(call) = self.call_mut(&end.id) else {
            return;
        };

        let has_no_result_yet = matches!(
            call.outcome,
            CallOutcome::Unfinished | CallOutcome::Interrupted
        );
        if has_no_result_yet && !failed_by_interrupt {
            store_result(call, end);
        }

        if let Some(turn_index) = call.turn_index {
            let turn = &mut self.turns[turn_index];
            turn.calls_ended_at = turn.calls_ended_at.max(time);
        }
    }

    /// Gives an exit code to a call that was reported as a success. Any but 0 makes it a failure.
    fn set_exit_code(&mut self, id: &str, code: Option<i64>) {
        if let Some(call) = self.call_mut(id)
            && call.outcome == CallOutcome::Succeeded
        {
            call.exit_code = code;
            if code != Some(0) {
                call.outcome = CallOutcome::Failed;
            }
        }
    }

    /// Records the report with which the agent finished answering a prompt, and extends its usage
    /// to the whole session. The calls that it lists as denied are marked so. If the answer
    /// succeeded and the main agent's last turn has no calls, that turn is marked as final.
    fn end_answer(&mut self, mut report: AgentFinalReport) {
        // `Refused` and `Unanswered` say more exactly why a call did not run, so they are kept.
        for id in &report.denied_call_ids {
            if let Some(call) = self.call_mut(id)
                && !matches!(call.outcome, CallOutcome::Refused | CallOutcome::Unanswered)
            {
                call.outcome = CallOutcome::Denied;
            }
        }

        let last_main_turn = self.turns.iter_mut().rfind(|turn| turn.subagent.is_none());
        if let Some(turn) = last_main_turn
            && !turn.has_calls
            && report.failed == Some(false)
        {
            turn.is_final = true;
        }

        if let Some(process_usage) = self.usage_by_process.last_mut() {
            *process_usage = report.usage;
        }
        report.usage = self.usage_including_earlier_processes(report.usage);
        self.final_report = Some(report);
    }

    /// Returns the usage of the whole session, given what the current process reported.
    ///
    /// A process that resumes a session counts from zero in some versions of an agent, and
    /// continues the earlier count in others. The number of input tokens shows which it did.
    fn usage_including_earlier_processes(&self, reported: ModelUsage) -> ModelUsage {
        let Some(resume) = self.last_resume else {
            return reported;
        };

        let new_turns = &self.turns[resume.turn_count..];
        let new_turns_usage: ModelUsage = new_turns.iter().map(|turn| turn.usage).sum();
        let input_tokens = |usage: ModelUsage| usage.get(UsageMeasure::Input).unwrap_or_default();
        let least_if_continued = input_tokens(resume.earlier_usage) + input_tokens(new_turns_usage);

        let continued_count = !new_turns.is_empty() && input_tokens(reported) >= least_if_continued;
        if continued_count {
            reported
        } else {
            [resume.earlier_usage, reported].into_iter().sum()
        }
    }

    /// Whether the agent made no more calls between the turn with this index and the end of its
    /// answer. The turn itself may have calls, and so is skipped. An answer that failed has no
    /// final turn, so the turns of the next answer are examined too.
    pub fn is_closing_turn(&self, turn_index: usize) -> bool {
        let turns_from_here = self.turns.get(turn_index..).unwrap_or_default();
        turns_from_here
            .iter()
            .take_while(|turn| !turn.is_final)
            .skip(1)
            .all(|turn| !turn.has_calls)
    }

    /// Returns the index in `calls` of the call with this id.
    pub fn call_index(&self, id: &str) -> Option<usize> {
        self.call_index_by_id.get(id).copied()
    }

    /// Returns when the given session and subagent took their first turn after `time`. Whatever
    /// they were doing at `time` is over by then. With no `time`, any turn counts.
    pub fn next_turn_time(
        &self,
        session: &str,
        subagent: Option<&str>,
        time: Option<Timestamp>,
    ) -> Option<Timestamp> {
        self.turns
            .iter()
            .filter(|turn| turn.session == session && turn.subagent.as_deref() == subagent)
            .filter_map(|turn| turn.time)
            .filter(|turn_time| Some(*turn_time) > time)
            .min()
    }

    /// Returns the usage that the agent itself counted for a session, or `None` if that count is
    /// missing or might not cover the whole session.
    pub fn session_usage(&self, session: &str) -> Option<ModelUsage> {
        // We never see the report of a process that a shell command started.
        let has_unreported_process = self
            .prompts
            .iter()
            .any(|prompt| prompt.session == session && prompt.author == PromptAuthor::Command);
        if self.main_session.as_deref() != Some(session) || has_unreported_process {
            return None;
        }

        let reported_total = self.final_report.as_ref()?.usage;
        let sum_of_processes: ModelUsage = self.usage_by_process.iter().copied().sum();
        let sum_of_turns: ModelUsage = self
            .turns
            .iter()
            .filter(|turn| turn.session == session)
            .map(|turn| turn.usage)
            .sum();

        // `usage_including_earlier_processes` can guess wrongly, because it does not see the turns
        // of subagents that are only in the session files. It then takes a count from zero for a
        // continued one, and the total ends up below the sum of the turns.
        let input_tokens = |usage: ModelUsage| usage.get(UsageMeasure::Input);
        let processes_counted_from_zero = input_tokens(reported_total) < input_tokens(sum_of_turns)
            && input_tokens(sum_of_turns) <= input_tokens(sum_of_processes);
        if processes_counted_from_zero {
            Some(sum_of_processes)
        } else {
            Some(reported_total)
        }
    }
}

/// Copies a reported result into its call. An agent reports a call that the user denied as a
/// failure, so that is corrected to `Denied`. The output is kept only if Beacon may log it.
fn store_result(call: &mut DidCall, end: ToolCallEnd) {
    let was_denied_by_user = call.user_answer == Some(PermissionAnswer::Deny);
    call.outcome = match end.outcome {
        CallOutcome::Failed if was_denied_by_user => CallOutcome::Denied,
        outcome => outcome,
    };
    call.exit_code = end.exit_code;

    let may_be_logged = match call.tool.kind {
        ToolKind::Mcp => true,
        ToolKind::Shell => end.text.len() <= MAX_SUBJECT_CHARS,
        _ => false,
    };
    call.result_text = may_be_logged.then_some(end.text);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call_in_turn(id: &str, turn_id: &str) -> Vec<AgentOutputItem> {
        let turn = AgentOutputItem::Turn {
            id: turn_id.to_owned(),
            model: String::new(),
            usage: ModelUsage::default(),
        };
        let start = AgentOutputItem::CallStarted(ToolCallStart {
            id: id.to_owned(),
            turn_id: turn_id.to_owned(),
            tool: ToolUse::default(),
            input: Value::Null,
        });
        vec![turn, start]
    }

    fn failure(id: &str) -> AgentOutputItem {
        AgentOutputItem::CallEnded(ToolCallEnd {
            id: id.to_owned(),
            outcome: CallOutcome::Failed,
            text: String::new(),
            exit_code: None,
        })
    }

    #[test]
    fn a_call_that_is_reported_after_its_turn_was_interrupted_never_began() {
        let interrupt = SessionUserAction::Interrupt {
            call: Some("running".to_owned()),
        };
        let items = [
            call_in_turn("running", "first"),
            vec![AgentOutputItem::UserAction(interrupt)],
            call_in_turn("queued", "first"),
            call_in_turn("later", "second"),
            ["running", "queued", "later"].map(failure).to_vec(),
        ];
        let line = AgentOutputLine {
            items: items.concat(),
            ..AgentOutputLine::default()
        };

        let mut did = DidRecord::default();
        did.add_line(RunFileLine { file: "", line: 1 }, line);

        use CallOutcome::{Failed, Interrupted, Unfinished};
        let outcomes = Vec::from_iter(did.calls.iter().map(|call| call.outcome));
        assert_eq!(outcomes, [Interrupted, Unfinished, Failed]);
    }
}
