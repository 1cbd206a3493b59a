//! The events that Beacon's hooks and its installer should write, worked out from what the agent did.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::did_to_sent::is_rejection;
use super::expected_step::ExpectedHookStep;
use super::plugin_steps;
use super::sent_sources::{CLOCK_SLACK, agent_activity_window, replay_window};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::{EventSource, TimeWindow};
use crate::format::record::commands::{BeaconCommandKind, BeaconCommandRun};
use crate::format::record::did::{DidCall, DidTurn, PromptAuthor};
use crate::format::record::telemetry_profile::HookMechanism;
use crate::format::record::{CallOutcome, CollectionMode, ReportedEventKind, ToolKind};

/// How long before its session an install may have begun.
const INSTALL_SLACK: SignedDuration = SignedDuration::from_mins(10);

/// `sent` has a source for each sent record.
pub fn expected_hook_steps<'a>(
    case: &'a JudgeContext<'a>,
    sent: &[EventSource<'a>],
) -> Vec<ExpectedHookStep<'a>> {
    let (via, hours) = (case.meta.collection_mode(), agent_activity_window(case));
    let mut steps = Vec::new();
    if via != CollectionMode::Ci {
        let window = hours.map(|hours| TimeWindow {
            to: hours.from,
            ..hours.widened(INSTALL_SLACK)
        });
        let window = if case.is_replay() {
            replay_window(case)
        } else {
            window
        };
        let install = || ExpectedHookStep {
            source: EventSource {
                window,
                ..EventSource::from_kind(ReportedEventKind::Install)
            },
            required: true,
            order_in_session: None,
        };
        steps.extend(std::iter::repeat_with(install).take(installs(case)));
    }
    if case.telemetry_profile().hook_mechanism == HookMechanism::Plugin {
        steps.extend(plugin_steps::expected_plugin_steps(
            case,
            hours.map(|hours| hours.widened(CLOCK_SLACK)),
        ));
    } else if case.telemetry_profile().hook_mechanism == HookMechanism::Lifecycle
        && (case.requires_hooks() || may_have_hooks(case))
    {
        let rejected = sent
            .iter()
            .filter(|source| is_rejection(source))
            .filter_map(|source| Some(source.call?.number))
            .collect();
        let mut planner = HookStepPlanner {
            case,
            rejected,
            hours: hours.map(|hours| hours.widened(CLOCK_SLACK)),
            steps,
        };
        case.did
            .sessions
            .keys()
            .for_each(|session| planner.session(session));
        let told_of = sent
            .iter()
            .filter_map(|source| source.session)
            .filter(|_| case.is_tapped());
        let idle: BTreeSet<&str> = told_of
            .filter(|session| !case.did.sessions.contains_key(*session))
            .collect();
        idle.into_iter()
            .for_each(|session| planner.idle_session(session));
        steps = planner.steps;
    }
    let is_promised = |kind| case.requires_hooks() || kind == ReportedEventKind::Install;
    steps
        .iter_mut()
        .for_each(|step| step.required &= is_promised(step.source.kind));
    steps
}

/// How many installs and repairs succeeded before the session. A run that kept no record of them made one.
fn installs(case: &JudgeContext<'_>) -> usize {
    let runs = case.evidence.commands.iter().map(|(_, run)| run);
    let is_one = |run: &&BeaconCommandRun| {
        run.kind() == Some(BeaconCommandKind::Install) && run.code == Some(0)
    };
    runs.filter(|run| run.moment.is_before_session())
        .filter(is_one)
        .count()
        .max(1)
}

/// Whether hooks may have run in a collection mode that has none, because the scenario installed them.
fn may_have_hooks(case: &JudgeContext<'_>) -> bool {
    case.evidence.has_installed_hooks && !case.is_replay()
}

/// Works through the sessions.
struct HookStepPlanner<'a> {
    case: &'a JudgeContext<'a>,
    /// The numbers of the calls for which a rejection was sent.
    rejected: Vec<usize>,
    hours: Option<TimeWindow>,
    steps: Vec<ExpectedHookStep<'a>>,
}

impl<'a> HookStepPlanner<'a> {
    fn between(&self, from: Option<Timestamp>, to: Option<Timestamp>) -> Option<TimeWindow> {
        self.hours.map(|hours| TimeWindow {
            from: from.unwrap_or(hours.from),
            to: to.unwrap_or(hours.to),
        })
    }

    /// How often the agent says that it ran a hook; `None` if it tells of no hook at all.
    fn runs(&self, session: &str, kind: ReportedEventKind, tool: Option<&str>) -> Option<usize> {
        self.case.sent.hook_runs(session).next()?;
        Some(
            self.case
                .sent
                .hook_runs(session)
                .filter(|run| run.0 == kind && (tool.is_none() || run.1 == tool))
                .count(),
        )
    }

    fn session(&mut self, id: &'a str) {
        let did = self.case.did;
        let turns: Vec<(usize, &DidTurn)> = did
            .turns
            .iter()
            .enumerate()
            .filter(|(_, turn)| turn.session == id && turn.subagent.is_none())
            .collect();
        let prompts: Vec<_> = did
            .prompts
            .iter()
            .enumerate()
            .filter(|(_, prompt)| prompt.session == id)
            .collect();
        let processes = prompts
            .iter()
            .filter(|(_, prompt)| prompt.is_first_in_process)
            .count()
            .max(1);
        let is_one_exchange = prompts
            .iter()
            .filter(|(_, prompt)| prompt.author != PromptAuthor::Agent)
            .count()
            <= 1;
        let first_step = self.steps.len();
        let of = |kind, window| EventSource {
            session: Some(id),
            window,
            ..EventSource::from_kind(kind)
        };
        let (first_time, last_time) = (
            turns.first().and_then(|(_, turn)| turn.time),
            turns.last().and_then(|(_, turn)| turn.time),
        );
        let (opening, closing) = (
            self.between(None, first_time),
            self.between(last_time, None),
        );

        self.add_many(
            of(ReportedEventKind::HookStart, opening),
            processes,
            Some(0),
        );
        for (index, prompt) in prompts {
            let next_turn = did
                .next_turn_time(id, None, prompt.time)
                .filter(|_| !prompt.is_reporting_optional());
            let source = EventSource {
                prompt: Some((index, prompt)),
                ..of(ReportedEventKind::HookPrompt, self.between(None, next_turn))
            };
            self.steps.push(ExpectedHookStep {
                source,
                required: !prompt.is_reporting_optional(),
                order_in_session: Some(1),
            });
        }
        did.calls
            .iter()
            .filter(|call| call.session == id)
            .for_each(|call| self.call(call));
        let answers: Vec<&(usize, &DidTurn)> =
            turns.iter().filter(|(_, turn)| !turn.has_calls).collect();
        let has_ended = did.main_session.as_deref() == Some(id)
            || turns.last().is_some_and(|(_, turn)| !turn.has_calls);
        // An answer that was cut off, and then carried on, calls no hook.
        let finals = answers.iter().filter(|(_, turn)| turn.is_final).count();
        let usual = usize::from(did.main_session.as_deref() != Some(id));
        let certain = self
            .runs(id, ReportedEventKind::HookAnswer, None)
            .unwrap_or(usual)
            .max(finals);
        for (from_end, (index, turn)) in answers.iter().rev().enumerate().rev() {
            let window = if answers.len() == 1 {
                self.between(turn.time, None)
            } else {
                self.hours
            };
            let rank = (answers.len() == 1).then_some(2 + index);
            self.steps.push(ExpectedHookStep {
                source: of(ReportedEventKind::HookAnswer, window),
                required: from_end < certain,
                order_in_session: rank,
            });
        }
        self.add_many(
            of(ReportedEventKind::HookEnd, closing),
            processes,
            Some(usize::MAX),
        );
        if let Some(last) = self.steps.last_mut() {
            last.required = has_ended;
        }
        // The turns do not say to which prompt or process each belongs. Only the hooks' own calls do.
        if !is_one_exchange {
            self.steps[first_step..]
                .iter_mut()
                .for_each(|step| (step.order_in_session, step.source.window) = (None, self.hours));
        }
        self.further_runs(id, first_step);
    }

    /// A process that got no prompt keeps no journal, and still runs these hooks.
    fn idle_session(&mut self, id: &'a str) {
        let of = |kind| EventSource {
            session: Some(id),
            window: self.hours,
            ..EventSource::from_kind(kind)
        };
        self.steps.extend(
            [ReportedEventKind::HookStart, ReportedEventKind::HookEnd].map(|kind| {
                ExpectedHookStep {
                    source: of(kind),
                    required: false,
                    order_in_session: None,
                }
            }),
        );
    }

    fn add_many(&mut self, source: EventSource<'a>, times: usize, rank: Option<usize>) {
        self.steps.extend((0..times).map(|_| ExpectedHookStep {
            source,
            required: true,
            order_in_session: rank,
        }));
    }

    /// The agent may run these hooks for its own reasons, as when it compacts a session.
    fn further_runs(&mut self, session: &'a str, first_step: usize) {
        for kind in [
            ReportedEventKind::HookStart,
            ReportedEventKind::HookAnswer,
            ReportedEventKind::HookSubagentStart,
            ReportedEventKind::HookSubagentStop,
        ] {
            let planned = self.steps[first_step..]
                .iter()
                .filter(|step| step.source.kind == kind)
                .count();
            let further = self
                .runs(session, kind, None)
                .unwrap_or(0)
                .saturating_sub(planned);
            self.add_many(
                EventSource {
                    session: Some(session),
                    window: self.hours,
                    ..EventSource::from_kind(kind)
                },
                further,
                None,
            );
        }
    }

    fn call(&mut self, call: &'a DidCall) {
        let did = self.case.did;
        // Subagents work side by side, so nothing tells their calls from others that are alike.
        let is_alone = !did
            .calls
            .iter()
            .any(|other| other.in_subagent && other.tool == call.tool);
        let turn = call.turn_index.filter(|_| is_alone);
        let started = turn.and_then(|turn| did.turns[turn].time);
        let window = self.between(
            started,
            started.and_then(|_| did.next_turn_time(&call.session, None, started)),
        );
        let rank = turn.map(|turn| 2 + turn);
        let mut add = |kind, required, window, rank| {
            self.steps.push(ExpectedHookStep {
                source: EventSource {
                    window,
                    ..EventSource::from_call(kind, call)
                },
                required,
                order_in_session: rank,
            })
        };

        let ran = call.outcome.was_executed() && !self.rejected.contains(&call.number);
        if call.outcome == CallOutcome::Refused {
            return;
        }
        // Beacon hooks the start of only the tools that it knows.
        add(
            ReportedEventKind::HookBefore,
            call.tool.kind != ToolKind::Other && call.outcome != CallOutcome::Unfinished,
            window,
            rank,
        );
        if ran || call.outcome == CallOutcome::Unfinished {
            add(ReportedEventKind::HookAfter, ran, window, rank);
        }
        if call.tool.kind == ToolKind::Subagent && !call.outcome.was_denied_or_unanswered() {
            // One that runs in the background outlasts its call.
            let open_ended = window.zip(self.hours).map(|(window, hours)| TimeWindow {
                to: hours.to,
                ..window
            });
            for kind in [
                ReportedEventKind::HookSubagentStart,
                ReportedEventKind::HookSubagentStop,
            ] {
                add(
                    kind,
                    call.outcome == CallOutcome::Succeeded,
                    open_ended,
                    None,
                );
            }
        }
        let asked = self.runs(
            &call.session,
            ReportedEventKind::HookPermission,
            Some(&call.tool.name),
        );
        if call.user_answer.is_some()
            || asked.map_or(call.outcome.was_denied_or_unanswered(), |times| times > 0)
        {
            let required = call.user_answer.is_some()
                || (asked.is_some() && call.outcome == CallOutcome::Unanswered);
            self.steps.push(ExpectedHookStep {
                source: EventSource {
                    window,
                    ..EventSource::from_call(ReportedEventKind::HookPermission, call)
                },
                required,
                order_in_session: rank,
            });
        }
    }
}
