//! Works out, from what the agent did, which events Beacon's hooks and its installer should write.
//!
//! Each expected event is a *step*. A step says whether its event is required, and gives its
//! *window*, the period in which it must be logged. It also gives its position in its session,
//! where that is certain.
//!
//! A *turn* is one response of the model, and an *answer* is a turn without tool calls. A session
//! may span several *processes* of the agent, when a later one resumes it.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::expected_step::ExpectedHookStep;
use super::plugin_steps::expected_plugin_steps;
use super::sent_sources::is_rejection;
use super::time_windows::{CLOCK_SLACK, agent_activity_window, replay_window};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::{EventSource, TimeWindow};
use crate::analysis::judge::expected_hooks::ExpectedHooks;
use crate::format::record::commands::BeaconCommandKind;
use crate::format::record::did::{DidCall, DidPrompt, DidTurn, PromptAuthor};
use crate::format::record::telemetry_profile::HookMechanism;
use crate::format::record::{CallOutcome, CollectionMode, ReportedEventKind, ToolKind};

/// How long before its session an install may have begun.
const INSTALL_SLACK: SignedDuration = SignedDuration::from_mins(10);

// The positions of the steps of a session that has one prompt. The steps of each turn of the model
// are at `FIRST_TURN_POSITION` plus the turn's index.
const SESSION_START_POSITION: usize = 0;
const PROMPT_POSITION: usize = 1;
const FIRST_TURN_POSITION: usize = 2;
const SESSION_END_POSITION: usize = usize::MAX;

/// The hooks that the agent may also run for its own reasons, as when it compacts a session.
const SPONTANEOUS_HOOKS: [ReportedEventKind; 4] = [
    ReportedEventKind::HookStart,
    ReportedEventKind::HookAnswer,
    ReportedEventKind::HookSubagentStart,
    ReportedEventKind::HookSubagentStop,
];

/// Returns the steps of a run. `sent_sources` has a source for each record that the agent sent. A
/// step is optional unless it is an install, or one of the installed hooks covers it.
pub fn expected_hook_steps<'a>(
    context: &'a JudgeContext<'a>,
    sent_sources: &[EventSource<'a>],
) -> Vec<ExpectedHookStep<'a>> {
    let activity_window = agent_activity_window(context);
    let run_window = activity_window.map(|window| window.widened(CLOCK_SLACK));

    let hooks = ExpectedHooks::for_run(context);
    let mut steps = install_steps(context, activity_window);
    match context.telemetry_profile().hook_mechanism {
        HookMechanism::Plugin => steps.extend(expected_plugin_steps(context, run_window)),
        HookMechanism::Lifecycle if hooks.has_any() || may_have_hooks(context) => {
            steps.extend(lifecycle_steps(context, sent_sources, run_window));
        }
        // Recorded hook calls get their steps in `hook_call_links`.
        HookMechanism::OnceTrusted if may_have_hooks(context) && !context.has_all_hook_calls() => {
            steps.extend(trusted_hook_steps(context, run_window));
        }
        HookMechanism::Lifecycle | HookMechanism::OnceTrusted | HookMechanism::NoHooks => {}
    }

    for step in &mut steps {
        if step.is_required && step.source.kind != ReportedEventKind::Install {
            step.is_required = hooks.covers(&step.source);
        }
    }
    steps
}

/// Returns whether the agent's settings name one of Beacon's hooks. The agent may then call hooks
/// that it need not, such as one that the session installed. A replay runs no agent to call them.
fn may_have_hooks(context: &JudgeContext<'_>) -> bool {
    context.evidence.has_installed_hooks && !context.is_replay()
}

/// Returns a step for each time that Beacon was installed or repaired before the session. There are
/// none under `beacon ci exec`, which installs nothing.
fn install_steps<'a>(
    context: &JudgeContext<'_>,
    activity_window: Option<TimeWindow>,
) -> Vec<ExpectedHookStep<'a>> {
    if context.meta.collection_mode() == CollectionMode::Ci {
        return Vec::new();
    }

    let window = if context.is_replay() {
        replay_window(context)
    } else {
        activity_window.map(|activity| TimeWindow {
            from: activity.widened(INSTALL_SLACK).from,
            to: activity.from,
        })
    };
    let source = EventSource {
        window,
        ..EventSource::from_kind(ReportedEventKind::Install)
    };
    (0..install_count(context))
        .map(|_| ExpectedHookStep::unordered(source, true))
        .collect()
}

/// Returns how many installs and repairs succeeded before the session. The result is at least 1,
/// since a run that saved none of these commands has still installed Beacon once.
fn install_count(context: &JudgeContext<'_>) -> usize {
    let commands = context.evidence.commands.iter();
    let installs = commands.filter(|(_, command)| {
        // `moment` is the phase of the run in which the command was started.
        command.moment.is_before_session()
            && command.kind() == Some(BeaconCommandKind::Install)
            && command.code == Some(0)
    });
    installs.count().max(1)
}

/// Returns an optional step for the start of each process and for each of the model's answers.
fn trusted_hook_steps<'a>(
    context: &'a JudgeContext<'a>,
    window: Option<TimeWindow>,
) -> Vec<ExpectedHookStep<'a>> {
    let optional_step = |kind, session: &'a str| {
        let source = EventSource {
            session: Some(session),
            window,
            ..EventSource::from_kind(kind)
        };
        ExpectedHookStep::unordered(source, false)
    };

    let mut steps = Vec::new();
    for prompt in &context.did.prompts {
        if prompt.is_first_in_process {
            steps.push(optional_step(ReportedEventKind::HookStart, &prompt.session));
        }
    }
    for answer in &context.did.answers {
        steps.push(optional_step(ReportedEventKind::HookWords, &answer.session));
    }
    steps
}

/// Returns the steps of an agent that calls hooks at fixed moments of a session.
fn lifecycle_steps<'a>(
    context: &'a JudgeContext<'a>,
    sent_sources: &[EventSource<'a>],
    run_window: Option<TimeWindow>,
) -> Vec<ExpectedHookStep<'a>> {
    let rejected_call_numbers: Vec<usize> = sent_sources
        .iter()
        .filter(|source| is_rejection(source))
        .filter_map(|source| Some(source.call?.number))
        .collect();
    let planner_for = |session| SessionStepPlanner {
        context,
        session,
        rejected_call_numbers: &rejected_call_numbers,
        run_window,
        steps: Vec::new(),
    };

    let mut steps = Vec::new();
    for session in context.did.sessions.keys() {
        steps.extend(planner_for(session.as_str()).plan_session());
    }
    if context.is_tapped() {
        let idle_sessions: BTreeSet<&str> = sent_sources
            .iter()
            .filter_map(|source| source.session)
            .filter(|session| !context.did.sessions.contains_key(*session))
            .collect();
        for session in idle_sessions {
            steps.extend(planner_for(session).plan_idle_session());
        }
    }
    steps
}

/// Builds the steps of one session of an agent that calls hooks at fixed moments.
struct SessionStepPlanner<'a, 'calls> {
    context: &'a JudgeContext<'a>,
    /// The id of the session.
    session: &'a str,
    /// The numbers of the tool calls that were denied, according to the agent's telemetry.
    rejected_call_numbers: &'calls [usize],
    /// The period in which any hook of the run may have been called, or `None` if it is not known.
    run_window: Option<TimeWindow>,
    steps: Vec<ExpectedHookStep<'a>>,
}

impl<'a> SessionStepPlanner<'a, '_> {
    /// Returns the steps of a session that the agent's output or session files show.
    fn plan_session(mut self) -> Vec<ExpectedHookStep<'a>> {
        let did = self.context.did;
        let session = self.session;
        // Each turn and prompt is paired with its index among all those of the run.
        let turns: Vec<(usize, &DidTurn)> = did
            .turns
            .iter()
            .enumerate()
            .filter(|(_, turn)| turn.session == session && turn.subagent.is_none())
            .collect();
        let prompts: Vec<(usize, &DidPrompt)> = did
            .prompts
            .iter()
            .enumerate()
            .filter(|(_, prompt)| prompt.session == session)
            .collect();
        // A session has at least one process, even if none of its prompts is known.
        let process_count = prompts
            .iter()
            .filter(|(_, prompt)| prompt.is_first_in_process)
            .count()
            .max(1);

        self.add_session_starts(process_count, turns.first().map(|(_, turn)| *turn));
        for &(index, prompt) in &prompts {
            self.add_prompt(index, prompt);
        }
        for call in did.calls.iter().filter(|call| call.session == session) {
            self.add_call(call);
        }
        self.add_answers(&turns);
        self.add_session_ends(process_count, turns.last().map(|(_, turn)| *turn));

        // The turns do not say to which prompt or process each belongs. Only the recorded hook
        // calls do, so with several prompts neither the order nor the times are certain.
        let given_prompts = prompts
            .iter()
            .filter(|(_, prompt)| prompt.author != PromptAuthor::Agent);
        if given_prompts.count() > 1 {
            for step in &mut self.steps {
                step.order_in_session = None;
                step.source.window = self.run_window;
            }
        }

        self.add_spontaneous_hooks();
        self.steps
    }

    /// Returns the steps of a session that only the telemetry shows. A process that gets no prompt
    /// writes no session file, but may still call the hooks for its start and its end.
    fn plan_idle_session(self) -> Vec<ExpectedHookStep<'a>> {
        let start = self.session_source(ReportedEventKind::HookStart, self.run_window);
        let end = self.session_source(ReportedEventKind::HookEnd, self.run_window);
        vec![
            ExpectedHookStep::unordered(start, false),
            ExpectedHookStep::unordered(end, false),
        ]
    }

    /// Adds a start for each process. They must be logged before the model's first turn.
    fn add_session_starts(&mut self, process_count: usize, first_turn: Option<&DidTurn>) {
        let window = self.window_between(None, first_turn.and_then(|turn| turn.time));
        let source = self.session_source(ReportedEventKind::HookStart, window);
        for _ in 0..process_count {
            self.add_step(source, true, Some(SESSION_START_POSITION));
        }
    }

    /// Adds a prompt. If it is required, it must be logged before the model's next turn.
    fn add_prompt(&mut self, index: usize, prompt: &'a DidPrompt) {
        let is_required = !prompt.is_reporting_optional();
        let answered_at = if is_required {
            let did = self.context.did;
            did.next_turn_time(self.session, None, prompt.time)
        } else {
            None
        };
        let window = self.window_between(None, answered_at);
        let source = EventSource {
            prompt: Some((index, prompt)),
            ..self.session_source(ReportedEventKind::HookPrompt, window)
        };
        self.add_step(source, is_required, Some(PROMPT_POSITION));
    }

    /// Adds the steps of one tool call: its start and end, its subagent and its permission request.
    /// A call that the agent rejected itself, as for invalid input, has none.
    fn add_call(&mut self, call: &'a DidCall) {
        if call.outcome == CallOutcome::Refused {
            return;
        }

        // Subagents work side by side, so nothing tells their calls from identical ones.
        let did = self.context.did;
        let is_ambiguous = did
            .calls
            .iter()
            .any(|other| other.in_subagent && other.tool == call.tool);
        let turn_index = if is_ambiguous { None } else { call.turn_index };
        let position = turn_index.map(|index| FIRST_TURN_POSITION + index);
        let window = match turn_index.and_then(|index| did.turns[index].time) {
            Some(turn_time) => {
                let next_turn_time = did.next_turn_time(self.session, None, Some(turn_time));
                self.window_between(Some(turn_time), next_turn_time)
            }
            None => self.run_window,
        };

        let is_unfinished = call.outcome == CallOutcome::Unfinished;
        let start = call_source(ReportedEventKind::HookBefore, call, window);
        self.add_step(start, !is_unfinished, position);

        let has_run =
            call.outcome.was_executed() && !self.rejected_call_numbers.contains(&call.number);
        if has_run || is_unfinished {
            let end = call_source(ReportedEventKind::HookAfter, call, window);
            self.add_step(end, has_run, position);
        }

        if call.tool.kind == ToolKind::Subagent && !call.outcome.was_denied_or_unanswered() {
            self.add_subagent(call, window);
        }
        self.add_permission_request(call, window, position);
    }

    /// Adds the start and the end of the subagent that a call launched.
    fn add_subagent(&mut self, call: &'a DidCall, call_window: Option<TimeWindow>) {
        // A subagent that runs in the background outlasts its call.
        let window = self.window_between(call_window.map(|window| window.from), None);
        let is_required = call.outcome == CallOutcome::Succeeded;
        for kind in [
            ReportedEventKind::HookSubagentStart,
            ReportedEventKind::HookSubagentStop,
        ] {
            self.add_step(call_source(kind, call, window), is_required, None);
        }
    }

    /// Adds the request for permission to make a call, if the agent may have asked for it. The step
    /// is required if the user answered, or if the telemetry reports such a hook for the tool and
    /// nobody was there to answer.
    fn add_permission_request(
        &mut self,
        call: &'a DidCall,
        window: Option<TimeWindow>,
        position: Option<usize>,
    ) {
        let kind = ReportedEventKind::HookPermission;
        let has_user_answered = call.user_answer.is_some();
        let reported_requests = self.reported_hook_runs(kind, Some(&call.tool.name));
        let may_have_asked = match reported_requests {
            Some(count) => count > 0,
            None => call.outcome.was_denied_or_unanswered(),
        };
        if !has_user_answered && !may_have_asked {
            return;
        }

        let is_required = has_user_answered
            || (reported_requests.is_some() && call.outcome == CallOutcome::Unanswered);
        self.add_step(call_source(kind, call, window), is_required, position);
    }

    /// Adds the end of each answer, which is a turn without tool calls. `turns` pairs each of the
    /// session's turns with its index in the run.
    fn add_answers(&mut self, turns: &[(usize, &DidTurn)]) {
        let kind = ReportedEventKind::HookAnswer;
        let answers: Vec<_> = turns.iter().filter(|(_, turn)| !turn.has_calls).collect();

        // The agent calls no hook for an answer that was cut off and then continued. So only the
        // last few answers are required: as many as the hook calls that the telemetry reports, and
        // at least as many as are known to be final. Without such reports, a child session is
        // assumed to have one.
        let final_count = answers.iter().filter(|(_, turn)| turn.is_final).count();
        let assumed_count = if self.is_main_session() { 0 } else { 1 };
        let reported_count = self.reported_hook_runs(kind, None);
        let required_count = reported_count.unwrap_or(assumed_count).max(final_count);

        // With only one answer, it is certain which turn the hook follows.
        if let [(turn_index, turn)] = answers[..] {
            let source = self.session_source(kind, self.window_between(turn.time, None));
            let position = FIRST_TURN_POSITION + turn_index;
            self.add_step(source, required_count > 0, Some(position));
            return;
        }
        let source = self.session_source(kind, self.run_window);
        for later_answer_count in (0..answers.len()).rev() {
            self.add_step(source, later_answer_count < required_count, None);
        }
    }

    /// Adds the end of each process. The last is required only if the session is known to be over.
    fn add_session_ends(&mut self, process_count: usize, last_turn: Option<&DidTurn>) {
        // A child session is only known to be over if its last turn is an answer.
        let has_ended = self.is_main_session() || last_turn.is_some_and(|turn| !turn.has_calls);
        let window = self.window_between(last_turn.and_then(|turn| turn.time), None);
        let source = self.session_source(ReportedEventKind::HookEnd, window);
        for process in 1..=process_count {
            let is_required = process < process_count || has_ended;
            self.add_step(source, is_required, Some(SESSION_END_POSITION));
        }
    }

    /// Adds a required step for each call of a spontaneous hook that the agent's telemetry reports
    /// beyond the steps planned so far.
    fn add_spontaneous_hooks(&mut self) {
        for kind in SPONTANEOUS_HOOKS {
            let planned_steps = self.steps.iter().filter(|step| step.source.kind == kind);
            let planned_count = planned_steps.count();
            let reported_count = self.reported_hook_runs(kind, None).unwrap_or(0);
            let source = self.session_source(kind, self.run_window);
            for _ in planned_count..reported_count {
                self.add_step(source, true, None);
            }
        }
    }

    fn add_step(
        &mut self,
        source: EventSource<'a>,
        is_required: bool,
        order_in_session: Option<usize>,
    ) {
        self.steps.push(ExpectedHookStep {
            source,
            is_required,
            order_in_session,
        });
    }

    fn is_main_session(&self) -> bool {
        self.context.did.main_session.as_deref() == Some(self.session)
    }

    fn session_source(
        &self,
        kind: ReportedEventKind,
        window: Option<TimeWindow>,
    ) -> EventSource<'a> {
        EventSource {
            session: Some(self.session),
            window,
            ..EventSource::from_kind(kind)
        }
    }

    /// Returns the period between two times. A missing time stands for that end of the run.
    fn window_between(&self, from: Option<Timestamp>, to: Option<Timestamp>) -> Option<TimeWindow> {
        self.run_window.map(|run_window| TimeWindow {
            from: from.unwrap_or(run_window.from),
            to: to.unwrap_or(run_window.to),
        })
    }

    /// Returns how often the agent's telemetry says that it ran a hook of this kind, for this tool
    /// if one is given. Returns `None` if it reports no hook call at all for the session.
    fn reported_hook_runs(&self, kind: ReportedEventKind, tool: Option<&str>) -> Option<usize> {
        let mut runs = self.context.sent.hook_runs(self.session).peekable();
        runs.peek()?;
        let matching_runs = runs.filter(|&(run_kind, run_tool)| {
            run_kind == kind && (tool.is_none() || run_tool == tool)
        });
        Some(matching_runs.count())
    }
}

fn call_source(
    kind: ReportedEventKind,
    call: &DidCall,
    window: Option<TimeWindow>,
) -> EventSource<'_> {
    EventSource {
        window,
        ..EventSource::from_call(kind, call)
    }
}
