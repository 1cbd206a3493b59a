//! The events that Beacon's hooks and its installer should write, worked out from what the agent did.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::did_to_sent::is_rejection;
use super::links::{CLOCK_SLACK, replay_hours, working_hours};
use super::plugin_steps;
use super::step::Step;
use crate::analysis::judge::case::Case;
use crate::analysis::judge::source::{Source, Window};
use crate::format::record::commands::{CommandRun, Verb};
use crate::format::record::did::{Author, Call, Turn};
use crate::format::record::habits::Hooking;
use crate::format::record::{Fate, Kind, ToolKind, Via};
use crate::store::meta::Observed;

/// How long before its session an install may have begun.
const INSTALL_SLACK: SignedDuration = SignedDuration::from_mins(10);

/// `sent` has a source for each sent record.
pub fn expected<'a>(case: &'a Case<'a>, sent: &[Source<'a>]) -> Vec<Step<'a>> {
    let (via, hours) = (case.meta.via(), working_hours(case));
    let mut steps = Vec::new();
    if via != Via::Ci {
        let window = hours.map(|hours| Window {
            to: hours.from,
            ..hours.widened(INSTALL_SLACK)
        });
        let window = if case.is_replay() {
            replay_hours(case)
        } else {
            window
        };
        let install = || Step {
            source: Source {
                window,
                ..Source::of(Kind::Install)
            },
            required: true,
            rank: None,
        };
        steps.extend(std::iter::repeat_with(install).take(installs(case)));
    }
    if case.habits().hooks == Hooking::Plugin {
        steps.extend(plugin_steps::expected(
            case,
            hours.map(|hours| hours.widened(CLOCK_SLACK)),
        ));
    } else if case.habits().hooks == Hooking::Lifecycle
        && (case.promises_hooks() || may_have_hooks(case))
    {
        let rejected = sent
            .iter()
            .filter(|source| is_rejection(source))
            .filter_map(|source| Some(source.call?.number))
            .collect();
        let mut planner = Planner {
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
    let is_promised = |kind| case.promises_hooks() || kind == Kind::Install;
    steps
        .iter_mut()
        .for_each(|step| step.required &= is_promised(step.source.kind));
    steps
}

/// How many installs and repairs succeeded before the session. A run that kept no record of them made one.
fn installs(case: &Case<'_>) -> usize {
    let runs = case.evidence.commands.iter().map(|(_, run)| run);
    let is_one = |run: &&CommandRun| run.verb() == Some(Verb::Install) && run.code == Some(0);
    runs.filter(|run| run.moment.is_before_session())
        .filter(is_one)
        .count()
        .max(1)
}

/// A scenario may install Beacon's hooks itself. Runs that do not say so go by whether any hook ran.
fn may_have_hooks(case: &Case<'_>) -> bool {
    let ran_hooks = || {
        case.did.ran_hooks
            || case
                .did
                .sessions
                .keys()
                .any(|session| case.sent.hook_runs(session).next().is_some())
    };
    match case.meta.guest.hooks_installed {
        _ if case.is_replay() => false,
        Observed::Unknown => ran_hooks(),
        seen => seen == Observed::Yes,
    }
}

/// Works through the sessions.
struct Planner<'a> {
    case: &'a Case<'a>,
    /// The numbers of the calls for which a rejection was sent.
    rejected: Vec<usize>,
    hours: Option<Window>,
    steps: Vec<Step<'a>>,
}

impl<'a> Planner<'a> {
    fn between(&self, from: Option<Timestamp>, to: Option<Timestamp>) -> Option<Window> {
        self.hours.map(|hours| Window {
            from: from.unwrap_or(hours.from),
            to: to.unwrap_or(hours.to),
        })
    }

    /// How often the agent says that it ran a hook; `None` if it tells of no hook at all.
    fn runs(&self, session: &str, kind: Kind, tool: Option<&str>) -> Option<usize> {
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
        let turns: Vec<(usize, &Turn)> = did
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
            .filter(|(_, prompt)| prompt.opens_process)
            .count()
            .max(1);
        let is_one_exchange = prompts
            .iter()
            .filter(|(_, prompt)| prompt.author != Author::Agent)
            .count()
            <= 1;
        let first_step = self.steps.len();
        let of = |kind, window| Source {
            session: Some(id),
            window,
            ..Source::of(kind)
        };
        let (first_time, last_time) = (
            turns.first().and_then(|(_, turn)| turn.time),
            turns.last().and_then(|(_, turn)| turn.time),
        );
        let (opening, closing) = (
            self.between(None, first_time),
            self.between(last_time, None),
        );

        self.add_many(of(Kind::HookStart, opening), processes, Some(0));
        for (index, prompt) in prompts {
            let next_turn = did
                .next_turn(id, None, prompt.time)
                .filter(|_| !prompt.is_optional());
            let source = Source {
                prompt: Some((index, prompt)),
                ..of(Kind::HookPrompt, self.between(None, next_turn))
            };
            self.steps.push(Step {
                source,
                required: !prompt.is_optional(),
                rank: Some(1),
            });
        }
        did.calls
            .iter()
            .filter(|call| call.session == id)
            .for_each(|call| self.call(call));
        let answers: Vec<&(usize, &Turn)> =
            turns.iter().filter(|(_, turn)| !turn.has_calls).collect();
        let has_ended = did.main_session.as_deref() == Some(id)
            || turns.last().is_some_and(|(_, turn)| !turn.has_calls);
        // An answer that was cut off, and then carried on, calls no hook.
        let finals = answers.iter().filter(|(_, turn)| turn.is_final).count();
        let usual = usize::from(did.main_session.as_deref() != Some(id));
        let certain = self
            .runs(id, Kind::HookAnswer, None)
            .unwrap_or(usual)
            .max(finals);
        for (from_end, (index, turn)) in answers.iter().rev().enumerate().rev() {
            let window = if answers.len() == 1 {
                self.between(turn.time, None)
            } else {
                self.hours
            };
            let rank = (answers.len() == 1).then_some(2 + index);
            self.steps.push(Step {
                source: of(Kind::HookAnswer, window),
                required: from_end < certain,
                rank,
            });
        }
        self.add_many(of(Kind::HookEnd, closing), processes, Some(usize::MAX));
        if let Some(last) = self.steps.last_mut() {
            last.required = has_ended;
        }
        // The turns do not say to which prompt or process each belongs. Only the hooks' own calls do.
        if !is_one_exchange {
            self.steps[first_step..]
                .iter_mut()
                .for_each(|step| (step.rank, step.source.window) = (None, self.hours));
        }
        self.further_runs(id, first_step);
    }

    /// A process that got no prompt keeps no journal, and still runs these hooks.
    fn idle_session(&mut self, id: &'a str) {
        let of = |kind| Source {
            session: Some(id),
            window: self.hours,
            ..Source::of(kind)
        };
        self.steps
            .extend([Kind::HookStart, Kind::HookEnd].map(|kind| Step {
                source: of(kind),
                required: false,
                rank: None,
            }));
    }

    fn add_many(&mut self, source: Source<'a>, times: usize, rank: Option<usize>) {
        self.steps.extend((0..times).map(|_| Step {
            source,
            required: true,
            rank,
        }));
    }

    /// The agent may run these hooks for its own reasons, as when it compacts a session.
    fn further_runs(&mut self, session: &'a str, first_step: usize) {
        for kind in [
            Kind::HookStart,
            Kind::HookAnswer,
            Kind::HookSubagentStart,
            Kind::HookSubagentStop,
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
                Source {
                    session: Some(session),
                    window: self.hours,
                    ..Source::of(kind)
                },
                further,
                None,
            );
        }
    }

    fn call(&mut self, call: &'a Call) {
        let did = self.case.did;
        // Subagents work side by side, so nothing tells their calls from others that are alike.
        let is_alone = !did
            .calls
            .iter()
            .any(|other| other.in_subagent && other.tool == call.tool);
        let turn = call.turn.filter(|_| is_alone);
        let started = turn.and_then(|turn| did.turns[turn].time);
        let window = self.between(
            started,
            started.and_then(|_| did.next_turn(&call.session, None, started)),
        );
        let rank = turn.map(|turn| 2 + turn);
        let mut add = |kind, required, window, rank| {
            self.steps.push(Step {
                source: Source {
                    window,
                    ..Source::of_call(kind, call)
                },
                required,
                rank,
            })
        };

        let ran = call.fate.ran() && !self.rejected.contains(&call.number);
        if call.fate == Fate::Refused {
            return;
        }
        // Beacon hooks the start of only the tools that it knows.
        add(
            Kind::HookBefore,
            call.tool.kind != ToolKind::Other && call.fate != Fate::Unfinished,
            window,
            rank,
        );
        if ran || call.fate == Fate::Unfinished {
            add(Kind::HookAfter, ran, window, rank);
        }
        if call.tool.kind == ToolKind::Subagent && !call.fate.was_stopped() {
            // One that runs in the background outlasts its call.
            let open_ended = window.zip(self.hours).map(|(window, hours)| Window {
                to: hours.to,
                ..window
            });
            for kind in [Kind::HookSubagentStart, Kind::HookSubagentStop] {
                add(kind, call.fate == Fate::Succeeded, open_ended, None);
            }
        }
        let asked = self.runs(&call.session, Kind::HookPermission, Some(&call.tool.name));
        if call.consent.is_some() || asked.map_or(call.fate.was_stopped(), |times| times > 0) {
            let required =
                call.consent.is_some() || (asked.is_some() && call.fate == Fate::Unanswered);
            self.steps.push(Step {
                source: Source {
                    window,
                    ..Source::of_call(Kind::HookPermission, call)
                },
                required,
                rank,
            });
        }
    }
}
