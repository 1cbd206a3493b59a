//! The third pass: whether the hooks logged each step of the agent's, and nothing else.

use std::collections::{BTreeSet, HashMap};

use super::expected_step::ExpectedHookStep;
use super::matching::{EventSourceMatcher, SourceSlot, must_not_be_logged};
use super::{actions, hook_calls, hook_steps};
use crate::analysis::judge::comparison::{ComparisonOutcome, ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::hook_behavior;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::repair::LogRepair;
use crate::format::record::did::RunFileLine;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::{CollectionMode, EvidenceHop, ReportedEventKind};
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::MappingChange;
use crate::store::{HOOKS, LOG};

/// The steps, and the events that Beacon wrote for them without its collector.
pub struct HookEventChecker<'a> {
    case: &'a JudgeContext<'a>,
    pub matching: EventSourceMatcher<'a>,
    /// For each slot, its place in its session.
    ranks: Vec<Option<usize>>,
    /// The lines of the hook calls that were made for no step.
    unplanned: BTreeSet<usize>,
}

/// Names a prompt, or the end of a call, in both channels.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum PromptOrCallKey {
    Prompt(usize),
    Call(usize),
}

impl PromptOrCallKey {
    /// `None` for what only one channel logs. A failed call gets another action from a hook.
    fn of(source: &EventSource<'_>) -> Option<Self> {
        match source.kind {
            ReportedEventKind::Prompt | ReportedEventKind::HookPrompt => {
                Some(Self::Prompt(source.prompt?.0))
            }
            ReportedEventKind::Result | ReportedEventKind::HookAfter
                if !source.is_failed_call_end() =>
            {
                Some(Self::Call(source.call?.number))
            }
            _ => None,
        }
    }
}

/// The line at which a hook logged each thing that the collector is also sent.
pub struct HookLoggedLines(HashMap<PromptOrCallKey, usize>);

impl HookLoggedLines {
    pub fn line_of(&self, source: &EventSource<'_>) -> Option<usize> {
        self.0.get(&PromptOrCallKey::of(source)?).copied()
    }
}

impl<'a> HookEventChecker<'a> {
    /// `sent` has a source for each sent record.
    pub fn new(case: &'a JudgeContext<'a>, sent: &[EventSource<'a>]) -> Self {
        let slot = |step: ExpectedHookStep<'a>| {
            let required = step.required && !must_not_be_logged(case, &step.source);
            (
                SourceSlot {
                    source: step.source,
                    required,
                    logged_lines: Vec::new(),
                },
                step.order_in_session,
            )
        };
        let mut steps = hook_steps::expected_hook_steps(case, sent);
        let unplanned = hook_calls::link_calls_to_steps(case, &mut steps);
        let (slots, ranks) = steps.into_iter().map(slot).unzip();
        let tool_names = |source: &EventSource<'a>| match source.tool().filter(|_| {
            (ReportedEventKind::HookBefore..=ReportedEventKind::HookAfter).contains(&source.kind)
        }) {
            Some(tool) => [tool.name.as_str()]
                .into_iter()
                .chain(tool.hook_alias)
                .chain(tool.command_or_path())
                .collect(),
            None => vec![""],
        };
        Self {
            case,
            matching: EventSourceMatcher::new(case, slots, tool_names),
            ranks,
            unplanned,
        }
    }

    pub fn observe_event(
        &mut self,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let is_declared = self.case.mappings.iter().any(
            |mapping| matches!(&mapping.change, MappingChange::AddedAction(action) if action == event.action()),
        );
        if is_declared {
            self.matching
                .unchecked_fields
                .insert(format!("every field of {}", event.action()));
        } else {
            // Among many calls that ran at once, the command or the path finds the right one.
            self.matching.match_or_defer(
                &[event.key_field(), event.text("tool.name")],
                line,
                event,
                ledger,
            );
        }
    }

    /// Holds each recorded call of a hook to what was done, and to good conduct.
    pub fn check_hook_calls(&self, ledger: &mut ComparisonLedger<'_>) {
        let calls = &self.case.evidence.hook_calls;
        for SourceSlot { source, .. } in &self.matching.slots {
            let Some(call) = source.hook_call else {
                continue;
            };
            // A plugin rightly tells of the same status again and again.
            let has_twin = || {
                !matches!(
                    source.kind,
                    ReportedEventKind::HookStatus | ReportedEventKind::HookRetry
                ) && calls
                    .iter()
                    .any(|other| other.line != call.line && other.run.input == call.run.input)
            };
            hook_calls::check_input(
                self.case,
                source,
                self.unplanned.contains(&call.line) && has_twin(),
                ledger,
            );
            hook_behavior::check(self.case, call, *source, ledger);
        }
        for call in calls.iter().filter(|call| call.payload.kind.is_none()) {
            hook_behavior::check(
                self.case,
                call,
                EventSource {
                    hook_call: Some(call),
                    ..EventSource::from_kind(ReportedEventKind::Activity)
                },
                ledger,
            );
        }
    }

    pub fn hook_logged_lines(&self) -> HookLoggedLines {
        HookLoggedLines(
            self.matching
                .slots
                .iter()
                .filter_map(|slot| {
                    PromptOrCallKey::of(&slot.source).zip(slot.logged_lines.first().copied())
                })
                .collect(),
        )
    }

    pub fn check_presence(&self, ledger: &mut ComparisonLedger<'_>) {
        for SourceSlot {
            source,
            logged_lines: lines,
            ..
        } in self.matching.slots.iter().filter(|slot| slot.required)
        {
            let rule = if source.kind == ReportedEventKind::Install {
                JudgeRule::Present
            } else {
                JudgeRule::Hooks
            };
            let done = source
                .call
                .map(|call| call.subject.as_str())
                .or(source.detail())
                .or(Some(actions::usual_action(source)));
            let comparison = match source.hook_call {
                Some(call) => RuleComparison {
                    place: Some(RunFileLine {
                        file: HOOKS,
                        line: call.line,
                    }),
                    sent: Some(call.key_field()),
                    ..RuleComparison::for_source(rule, *source)
                },
                None => {
                    let was_never_called =
                        rule == JudgeRule::Hooks && self.case.has_all_hook_calls();
                    let hop = if was_never_called {
                        EvidenceHop::DidToSent
                    } else {
                        EvidenceHop::DidToLogged
                    };
                    let place = source.call.map(|call| call.location);
                    RuleComparison {
                        place,
                        ..RuleComparison::new(rule, hop, ComparisonSubject::Source(*source))
                    }
                }
            };
            self.matching.require_event(
                !lines.is_empty(),
                RuleComparison {
                    did: done,
                    ..comparison
                },
                ledger,
            );
        }
    }

    /// The event of a hook that had ended before another began must come first.
    fn check_order_of_calls(&self, ledger: &mut ComparisonLedger<'_>) {
        let slots = self.matching.slots.iter();
        let mut logged: Vec<_> = slots
            .filter_map(|slot| {
                Some((
                    *slot.logged_lines.first()?,
                    slot.source.hook_call.and(slot.source.window)?,
                    &slot.source,
                ))
            })
            .collect();
        logged.sort_by_key(|(line, ..)| *line);
        let Some(mut latest) = logged.first() else {
            return;
        };
        for next @ (line, window, source) in &logged[1..] {
            let (sent, logged) = (
                format!("before {}", latest.2.stage_name()),
                format!("after {}", latest.2.stage_name()),
            );
            let (place, sent, logged) = (
                Some(RunFileLine {
                    file: LOG,
                    line: *line,
                }),
                Some(sent.as_str()),
                Some(logged.as_str()),
            );
            let kept = window.to >= latest.1.from;
            ledger.record(
                kept,
                RuleComparison {
                    place,
                    sent,
                    logged,
                    ..RuleComparison::for_source(JudgeRule::Order, **source)
                },
            );
            if window.from > latest.1.from {
                latest = next;
            }
        }
    }

    /// A session's steps must be logged in their order, and no call may end before one of its turn has begun.
    pub fn check_order(&self, ledger: &mut ComparisonLedger<'_>) {
        self.check_order_of_calls(ledger);
        let ranked = self
            .matching
            .slots
            .iter()
            .zip(&self.ranks)
            .filter(|(slot, _)| slot.required);
        let mut logged: Vec<(usize, usize, &EventSource<'_>)> = ranked
            .filter_map(|(slot, rank)| Some((*slot.logged_lines.first()?, (*rank)?, &slot.source)))
            .collect();
        logged.sort_by_key(|(line, ..)| *line);
        let mut latest: HashMap<Option<&str>, (usize, &EventSource<'_>)> = HashMap::new();
        for (line, rank, source) in logged {
            let Some((earlier_rank, earlier)) = latest.insert(source.session, (rank, source))
            else {
                continue;
            };
            let starts_turn = earlier_rank < rank;
            let ends_unstarted = starts_turn
                && source.kind == ReportedEventKind::HookAfter
                && self.has_start(source);
            let (did, logged) = match ends_unstarted {
                true => ("after its start".to_owned(), "before its start".to_owned()),
                false => (
                    format!("before {}", earlier.stage_name()),
                    format!("after {}", earlier.stage_name()),
                ),
            };
            let comparison = RuleComparison {
                place: Some(RunFileLine { file: LOG, line }),
                did: Some(&did),
                logged: Some(&logged),
                ..RuleComparison::for_source(JudgeRule::Order, *source)
            };
            ledger.record(earlier_rank <= rank && !ends_unstarted, comparison);
        }
    }

    /// Whether the start of this call is required, and was logged.
    fn has_start(&self, end: &EventSource<'_>) -> bool {
        let is_its_start = |slot: &&SourceSlot<'_>| {
            slot.source.kind == ReportedEventKind::HookBefore
                && slot.source.call.map(|call| call.number) == end.call.map(|call| call.number)
        };
        self.matching
            .slots
            .iter()
            .find(is_its_start)
            .is_some_and(|slot| slot.required && !slot.logged_lines.is_empty())
    }

    /// What a hook has logged should not be logged again from OTLP.
    pub fn check_duplicates(&self, exported: &[SourceSlot<'_>], ledger: &mut ComparisonLedger<'_>) {
        let twins = self.hook_logged_lines();
        let did = if self.case.meta.collection_mode() == CollectionMode::System {
            "once, under a system install"
        } else {
            "once"
        };
        for SourceSlot {
            source,
            logged_lines: lines,
            ..
        } in exported
        {
            let Some(line) = twins.line_of(source) else {
                continue;
            };
            let logged = format!("1 by a hook and {} by OTLP", lines.len());
            let comparison = RuleComparison {
                place: Some(RunFileLine { file: LOG, line }),
                did: Some(did),
                sent: Some("once"),
                logged: Some(&logged),
                also_logged_by: Some("hook"),
                ..RuleComparison::for_source(JudgeRule::Once, *source)
            };
            let ruling = ledger.record(lines.is_empty(), comparison);
            ledger.add_repair(&ruling, || LogRepair::RemoveLine { line });
            let is_excused = matches!(ruling, ComparisonOutcome::Excused(_));
            ledger.duplicate_line_pairs.extend(
                lines
                    .first()
                    .filter(|_| is_excused)
                    .map(|exported| [line, *exported]),
            );
        }
    }
}
