//! Checks the events that Beacon writes straight to its log, without its collector (the server that
//! receives the agent's telemetry). These come from its installer and from its hooks, which the
//! agent calls around each step. Every step must have been logged, and nothing else.
//!
//! A *step* is something that should become one event, such as the end of a tool call. Its *source*
//! holds all that is known about it, and its *slot* collects the log lines that report it. Results
//! go to the ledger, which turns a failed comparison into a finding unless a known gap (a
//! documented fault) excuses it.

use std::collections::{BTreeSet, HashMap};

use super::hook_input::HookInputChecker;
use super::mapping_lookup::MappingLookup;
use super::matching::SourceSlot;
use super::presence::{self, OtherReport};
use super::source_matcher::EventSourceMatcher;
use super::{hook_call_links, hook_order, hook_steps};
use crate::analysis::judge::comparison::{ComparisonOutcome, ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::hook_behavior;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::repair::LogRepair;
use crate::format::record::did::RunFileLine;
use crate::format::record::hook::ParsedHookCall;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::{CollectionMode, EvidenceHop, ReportedEventKind};
use crate::format::scenario::JudgeRule;
use crate::store::{HOOKS, LOG};

/// Checks the events of Beacon's hooks and installer against the steps that took place.
pub struct HookEventChecker<'a> {
    context: &'a JudgeContext<'a>,
    /// The matcher, which has a slot for each step.
    pub matcher: EventSourceMatcher<'a>,
    /// The position of each slot's step in its session, or `None` where that is not certain.
    session_positions: Vec<Option<usize>>,
    /// The hook calls that were made for no expected step, by their line numbers in `hooks.jsonl`.
    unplanned_call_lines: BTreeSet<usize>,
}

impl<'a> HookEventChecker<'a> {
    /// Creates a checker. `sent_sources` has a source for each record that the agent sent.
    pub fn new(context: &'a JudgeContext<'a>, sent_sources: &[EventSource<'a>]) -> Self {
        let mut steps = hook_steps::expected_hook_steps(context, sent_sources);
        let unplanned_call_lines = hook_call_links::link_calls_to_steps(context, &mut steps);

        let mut slots = Vec::with_capacity(steps.len());
        let mut session_positions = Vec::with_capacity(steps.len());
        for step in steps {
            let is_required = step.is_required && presence::needs_event(context, &step.source);
            slots.push(SourceSlot::new(step.source, is_required));
            session_positions.push(step.order_in_session);
        }

        Self {
            context,
            matcher: EventSourceMatcher::new(context, slots, step_labels),
            session_positions,
            unplanned_call_lines,
        }
    }

    /// Matches one event to its step.
    pub fn observe_event(
        &mut self,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        // Among many calls of one tool that ran at once, the command or path finds the right one.
        let labels = [event.key_field(), event.text("tool.name")];
        self.matcher.match_or_defer(&labels, line, event, ledger);
    }

    /// Checks each recorded hook call: that its input is what the agent did, and that the hook did
    /// not crash, hang or interfere with the agent.
    pub fn check_hook_calls(&self, ledger: &mut ComparisonLedger<'_>) {
        let context = self.context;
        for SourceSlot { source, .. } in self.matcher.slots() {
            let Some(hook_call) = source.hook_call else {
                continue;
            };
            let input_checker = HookInputChecker {
                context,
                hook_call,
                source,
            };
            input_checker.check(self.is_repeated_call(hook_call, source.kind), ledger);
            hook_behavior::check(context, hook_call, *source, ledger);
        }

        // A hook of an unknown kind has no step, but must behave all the same.
        for hook_call in context.evidence.hook_calls.iter() {
            if hook_call.payload.kind.is_none() {
                let source = EventSource {
                    hook_call: Some(hook_call),
                    // The source needs some kind, and `Activity` is the catch-all.
                    ..EventSource::from_kind(ReportedEventKind::Activity)
                };
                hook_behavior::check(context, hook_call, source, ledger);
            }
        }
    }

    /// Returns whether a hook call belongs to no expected step and has the input of another call.
    fn is_repeated_call(&self, hook_call: &ParsedHookCall, kind: ReportedEventKind) -> bool {
        // Beacon's plugin passes on each status and retry, and these may well be identical.
        let may_repeat = matches!(
            kind,
            ReportedEventKind::HookStatus | ReportedEventKind::HookRetry
        );
        if may_repeat || !self.unplanned_call_lines.contains(&hook_call.line) {
            return false;
        }
        let mut all_calls = self.context.evidence.hook_calls.iter();
        all_calls
            .any(|other| other.line != hook_call.line && other.run.input == hook_call.run.input)
    }

    /// Records whether each required step has an event. `collector_slots` are those of the agent's
    /// telemetry, which reports its prompts and calls too, as a sync may.
    pub fn check_presence(
        &self,
        collector_slots: &[SourceSlot<'_>],
        synced_lines: &PromptAndCallLines,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let collector_lines = PromptAndCallLines::from_slots(collector_slots);
        let find_other_report = |source: &EventSource<'_>| {
            // The collector's event need not show that a call failed.
            let has_collector_copy =
                collector_lines.line_of(source).is_some() && !source.is_failed_call_end();
            if has_collector_copy || synced_lines.line_of(source).is_some() {
                OtherReport::Logged
            } else {
                OtherReport::Missing
            }
        };
        let describe = |source: &EventSource<'a>| self.presence_comparison(source);
        presence::check_presence(
            self.context,
            self.matcher.slots(),
            find_other_report,
            describe,
            ledger,
        );
    }

    /// Returns the comparison for whether a step was logged. Its hop says where a missing event was
    /// lost: before the hook was called, in the hook, or anywhere between the step and the log.
    fn presence_comparison(&self, source: &EventSource<'a>) -> RuleComparison<'a> {
        let rule = if source.kind == ReportedEventKind::Install {
            JudgeRule::Present
        } else {
            JudgeRule::Hooks
        };
        let did = match (source.call, source.prompt) {
            (Some(call), _) => Some(call.subject.as_str()),
            (_, Some((_, prompt))) => prompt.text.as_deref(),
            _ => None,
        };
        let expected = Some(MappingLookup::new(self.context, source).usual_action());

        if let Some(hook_call) = source.hook_call {
            return RuleComparison {
                place: Some(RunFileLine {
                    file: HOOKS,
                    line: hook_call.line,
                }),
                did,
                expected,
                sent: Some(hook_call.key_field()),
                ..RuleComparison::for_source(rule, *source)
            };
        }

        let was_hook_never_called = rule == JudgeRule::Hooks && self.context.has_all_hook_calls();
        let hop = if was_hook_never_called {
            EvidenceHop::DidToSent
        } else {
            EvidenceHop::DidToLogged
        };
        RuleComparison {
            place: source.call.map(|call| call.location),
            did,
            expected,
            ..RuleComparison::new(rule, hop, ComparisonSubject::Source(*source))
        }
    }

    /// Checks that the events are in the order of the hook calls and of each session's steps.
    pub fn check_order(&self, ledger: &mut ComparisonLedger<'_>) {
        let slots = self.matcher.slots();
        hook_order::check_order_by_call_time(slots, ledger);
        hook_order::check_order_within_sessions(slots, &self.session_positions, ledger);
    }

    /// Returns the log line of each prompt and each end of a call that a hook logged. The agent
    /// also sends these to the collector, so they could be logged twice.
    pub fn hook_logged_lines(&self) -> PromptAndCallLines {
        PromptAndCallLines::from_slots(self.matcher.slots())
    }

    /// Checks that the collector did not log again a prompt or a call that a hook has logged.
    ///
    /// If a gap excuses a duplicate, both lines are noted in the ledger, so that the scenario's
    /// expectations count them as one event.
    pub fn check_duplicates(
        &self,
        collector_slots: &[SourceSlot<'_>],
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let hook_lines = self.hook_logged_lines();
        let expected = if self.context.meta.collection_mode() == CollectionMode::System {
            "once, under a system install"
        } else {
            "once"
        };

        for slot in collector_slots {
            // Only the hook's event of a failed call shows the failure, so neither is a mere copy.
            if slot.source.is_failed_call_end() {
                continue;
            }
            let Some(line) = hook_lines.line_of(&slot.source) else {
                continue;
            };
            let logged = format!("1 by a hook and {} by OTLP", slot.logged_lines.len());
            let comparison = RuleComparison {
                place: Some(RunFileLine { file: LOG, line }),
                sent: Some("once"),
                logged: Some(&logged),
                expected: Some(expected),
                also_logged_by: Some("hook"),
                ..RuleComparison::for_source(JudgeRule::Once, slot.source)
            };
            let outcome = ledger.record(!slot.is_logged(), comparison);

            ledger.add_repair(&outcome, || LogRepair::RemoveLine { line });
            if matches!(outcome, ComparisonOutcome::Excused(_))
                && let Some(&collector_line) = slot.logged_lines.first()
            {
                ledger.duplicate_line_pairs.push([line, collector_line]);
            }
        }
    }
}

/// Returns the labels under which an event can find a step. A step of a tool call has the tool's
/// names and its command or path. Any other step has the empty label, as its event names no tool.
fn step_labels<'a>(source: &EventSource<'a>) -> Vec<&'a str> {
    // The kinds about a tool call are declared together, from its start to its end.
    let call_kinds = ReportedEventKind::HookBefore..=ReportedEventKind::HookAfter;
    if call_kinds.contains(&source.kind)
        && let Some(tool) = source.tool()
    {
        let labels = [
            Some(tool.name.as_str()),
            tool.hook_alias,
            tool.command_or_path(),
        ];
        return labels.into_iter().flatten().collect();
    }
    vec![""]
}

/// Identifies a prompt, or the end of a tool call, whether a hook or the collector logs it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum PromptOrCallKey {
    Prompt { index: usize },
    CallEnd { number: usize },
}

impl PromptOrCallKey {
    /// Returns `None` for a source that hooks and the collector do not both log.
    fn from_source(source: &EventSource<'_>) -> Option<Self> {
        match source.kind {
            ReportedEventKind::Prompt | ReportedEventKind::HookPrompt => {
                let (index, _) = source.prompt?;
                Some(Self::Prompt { index })
            }
            ReportedEventKind::Result | ReportedEventKind::HookAfter => {
                let number = source.call?.number;
                Some(Self::CallEnd { number })
            }
            _ => None,
        }
    }
}

/// The line at which the hooks, or the collector, logged each prompt and each end of a tool call.
pub struct PromptAndCallLines(HashMap<PromptOrCallKey, usize>);

impl PromptAndCallLines {
    pub fn from_slots(slots: &[SourceSlot<'_>]) -> Self {
        let mut lines = HashMap::new();
        for slot in slots {
            if let Some(key) = PromptOrCallKey::from_source(&slot.source)
                && let Some(&line) = slot.logged_lines.first()
            {
                lines.insert(key, line);
            }
        }
        Self(lines)
    }

    /// Returns the line at which the same prompt or call as this source was logged, if it was.
    pub fn line_of(&self, source: &EventSource<'_>) -> Option<usize> {
        self.0.get(&PromptOrCallKey::from_source(source)?).copied()
    }
}
