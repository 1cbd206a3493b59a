//! The third pass: whether the hooks logged each step of the agent's, and nothing else.

use std::collections::{BTreeSet, HashMap};

use super::matching::{Matching, Slot, is_dropped};
use super::step::Step;
use super::{actions, hook_calls, steps};
use crate::analysis::judge::case::Case;
use crate::analysis::judge::comparison::{Comparison, Ruling, Subject};
use crate::analysis::judge::hook_conduct;
use crate::analysis::judge::ledger::Ledger;
use crate::analysis::judge::repair::Repair;
use crate::analysis::judge::source::Source;
use crate::format::record::did::Place;
use crate::format::record::logged::Event;
use crate::format::record::{Hop, Kind, Via};
use crate::format::scenario::Rule;
use crate::format::scenario::mapping::Change;
use crate::store::{HOOKS, LOG};

/// The steps, and the events that Beacon wrote for them without its collector.
pub struct Hooks<'a> {
    case: &'a Case<'a>,
    pub matching: Matching<'a>,
    /// For each slot, its place in its session.
    ranks: Vec<Option<usize>>,
    /// The lines of the hook calls that were made for no step.
    unplanned: BTreeSet<usize>,
}

/// Names a prompt, or the end of a call, in both channels.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Deed {
    Prompt(usize),
    Call(usize),
}

impl Deed {
    /// `None` for what only one channel logs. A failed call gets another action from a hook.
    fn of(source: &Source<'_>) -> Option<Self> {
        match source.kind {
            Kind::Prompt | Kind::HookPrompt => Some(Self::Prompt(source.prompt?.0)),
            Kind::Result | Kind::HookAfter if !source.failed() => {
                Some(Self::Call(source.call?.number))
            }
            _ => None,
        }
    }
}

/// The line at which a hook logged each thing that the collector is also sent.
pub struct Twins(HashMap<Deed, usize>);

impl Twins {
    pub fn line_of(&self, source: &Source<'_>) -> Option<usize> {
        self.0.get(&Deed::of(source)?).copied()
    }
}

impl<'a> Hooks<'a> {
    /// `sent` has a source for each sent record.
    pub fn new(case: &'a Case<'a>, sent: &[Source<'a>]) -> Self {
        let slot = |step: Step<'a>| {
            let required = step.required && !is_dropped(case, &step.source);
            (
                Slot {
                    source: step.source,
                    required,
                    lines: Vec::new(),
                },
                step.rank,
            )
        };
        let mut steps = steps::expected(case, sent);
        let unplanned = hook_calls::link(case, &mut steps);
        let (slots, ranks) = steps.into_iter().map(slot).unzip();
        let tool_names = |source: &Source<'a>| match source
            .tool()
            .filter(|_| (Kind::HookBefore..=Kind::HookAfter).contains(&source.kind))
        {
            Some(tool) => [tool.name.as_str()]
                .into_iter()
                .chain(tool.alias)
                .chain(tool.subject())
                .collect(),
            None => vec![""],
        };
        Self {
            case,
            matching: Matching::new(case, slots, tool_names),
            ranks,
            unplanned,
        }
    }

    pub fn event(&mut self, line: usize, event: &Event<'_>, ledger: &mut Ledger<'_>) {
        let is_declared = self.case.mappings.iter().any(
            |mapping| matches!(&mapping.change, Change::Adds(action) if action == event.action()),
        );
        if is_declared {
            self.matching
                .unchecked
                .insert(format!("every field of {}", event.action()));
        } else {
            // Among many calls that ran at once, the command or the path finds the right one.
            self.matching.offer(
                &[event.subject(), event.text("tool.name")],
                line,
                event,
                ledger,
            );
        }
    }

    /// Holds each recorded call of a hook to what was done, and to good conduct.
    pub fn check_calls(&self, ledger: &mut Ledger<'_>) {
        let calls = &self.case.evidence.hooks;
        for Slot { source, .. } in &self.matching.slots {
            let Some(call) = source.hook else { continue };
            // A plugin rightly tells of the same status again and again.
            let has_twin = || {
                !matches!(source.kind, Kind::HookStatus | Kind::HookRetry)
                    && calls
                        .iter()
                        .any(|other| other.line != call.line && other.run.input == call.run.input)
            };
            hook_calls::check_input(
                self.case,
                source,
                self.unplanned.contains(&call.line) && has_twin(),
                ledger,
            );
            hook_conduct::check(self.case, call, *source, ledger);
        }
        for call in calls.iter().filter(|call| call.meaning.kind.is_none()) {
            hook_conduct::check(
                self.case,
                call,
                Source {
                    hook: Some(call),
                    ..Source::of(Kind::Activity)
                },
                ledger,
            );
        }
    }

    pub fn twins(&self) -> Twins {
        Twins(
            self.matching
                .slots
                .iter()
                .filter_map(|slot| Deed::of(&slot.source).zip(slot.lines.first().copied()))
                .collect(),
        )
    }

    pub fn check_presence(&self, ledger: &mut Ledger<'_>) {
        for Slot { source, lines, .. } in self.matching.slots.iter().filter(|slot| slot.required) {
            let rule = if source.kind == Kind::Install {
                Rule::Present
            } else {
                Rule::Hooks
            };
            let done = source
                .call
                .map(|call| call.subject.as_str())
                .or(source.detail())
                .or(Some(actions::usual(source)));
            let comparison = match source.hook {
                Some(call) => Comparison {
                    place: Some(Place {
                        file: HOOKS,
                        line: call.line,
                    }),
                    sent: Some(call.detail()),
                    ..Comparison::of(rule, *source)
                },
                None => {
                    let was_never_called = rule == Rule::Hooks && self.case.knows_hook_calls();
                    let hop = if was_never_called {
                        Hop::DidToSent
                    } else {
                        Hop::DidToLogged
                    };
                    let place = source.call.map(|call| call.place);
                    Comparison {
                        place,
                        ..Comparison::new(rule, hop, Subject::Source(*source))
                    }
                }
            };
            self.matching.require(
                !lines.is_empty(),
                Comparison {
                    did: done,
                    ..comparison
                },
                ledger,
            );
        }
    }

    /// The event of a hook that had ended before another began must come first.
    fn check_order_of_calls(&self, ledger: &mut Ledger<'_>) {
        let slots = self.matching.slots.iter();
        let mut logged: Vec<_> = slots
            .filter_map(|slot| {
                Some((
                    *slot.lines.first()?,
                    slot.source.hook.and(slot.source.window)?,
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
                format!("before {}", latest.2.stage()),
                format!("after {}", latest.2.stage()),
            );
            let (place, sent, logged) = (
                Some(Place {
                    file: LOG,
                    line: *line,
                }),
                Some(sent.as_str()),
                Some(logged.as_str()),
            );
            let kept = window.to >= latest.1.from;
            ledger.record(
                kept,
                Comparison {
                    place,
                    sent,
                    logged,
                    ..Comparison::of(Rule::Order, **source)
                },
            );
            if window.from > latest.1.from {
                latest = next;
            }
        }
    }

    /// A session's steps must be logged in their order, and no call may end before one of its turn has begun.
    pub fn check_order(&self, ledger: &mut Ledger<'_>) {
        self.check_order_of_calls(ledger);
        let ranked = self
            .matching
            .slots
            .iter()
            .zip(&self.ranks)
            .filter(|(slot, _)| slot.required);
        let mut logged: Vec<(usize, usize, &Source<'_>)> = ranked
            .filter_map(|(slot, rank)| Some((*slot.lines.first()?, (*rank)?, &slot.source)))
            .collect();
        logged.sort_by_key(|(line, ..)| *line);
        let mut latest: HashMap<Option<&str>, (usize, &Source<'_>)> = HashMap::new();
        for (line, rank, source) in logged {
            let Some((earlier_rank, earlier)) = latest.insert(source.session, (rank, source))
            else {
                continue;
            };
            let starts_turn = earlier_rank < rank;
            let ends_unstarted =
                starts_turn && source.kind == Kind::HookAfter && self.has_start(source);
            let (did, logged) = match ends_unstarted {
                true => ("after its start".to_owned(), "before its start".to_owned()),
                false => (
                    format!("before {}", earlier.stage()),
                    format!("after {}", earlier.stage()),
                ),
            };
            let comparison = Comparison {
                place: Some(Place { file: LOG, line }),
                did: Some(&did),
                logged: Some(&logged),
                ..Comparison::of(Rule::Order, *source)
            };
            ledger.record(earlier_rank <= rank && !ends_unstarted, comparison);
        }
    }

    /// Whether the start of this call is required, and was logged.
    fn has_start(&self, end: &Source<'_>) -> bool {
        let is_its_start = |slot: &&Slot<'_>| {
            slot.source.kind == Kind::HookBefore
                && slot.source.call.map(|call| call.number) == end.call.map(|call| call.number)
        };
        self.matching
            .slots
            .iter()
            .find(is_its_start)
            .is_some_and(|slot| slot.required && !slot.lines.is_empty())
    }

    /// What a hook has logged should not be logged again from OTLP.
    pub fn check_duplicates(&self, exported: &[Slot<'_>], ledger: &mut Ledger<'_>) {
        let twins = self.twins();
        let did = if self.case.meta.via() == Via::System {
            "once, under a system install"
        } else {
            "once"
        };
        for Slot { source, lines, .. } in exported {
            let Some(line) = twins.line_of(source) else {
                continue;
            };
            let logged = format!("1 by a hook and {} by OTLP", lines.len());
            let comparison = Comparison {
                place: Some(Place { file: LOG, line }),
                did: Some(did),
                sent: Some("once"),
                logged: Some(&logged),
                also_by: Some("hook"),
                ..Comparison::of(Rule::Once, *source)
            };
            let ruling = ledger.record(lines.is_empty(), comparison);
            ledger.add_repair(&ruling, || Repair::Remove { line });
            let is_excused = matches!(ruling, Ruling::Excused(_));
            ledger.duplicates.extend(
                lines
                    .first()
                    .filter(|_| is_excused)
                    .map(|exported| [line, *exported]),
            );
        }
    }
}
