//! The third pass: whether the hooks logged each step of the agent's, and nothing else.

use std::collections::HashMap;

use super::roll::{Roll, Slot, is_dropped};
use super::{actions, steps};
use crate::judge::case::Case;
use crate::judge::comparison::Comparison;
use crate::judge::ledger::Ledger;
use crate::judge::repair::Repair;
use crate::judge::source::Source;
use crate::record::did::Place;
use crate::record::logged::Event;
use crate::record::{Kind, Via};
use crate::scenario::Rule;
use crate::scenario::mapping::Change;
use crate::store::LOG;

/// The steps, and the events that Beacon wrote for them without its collector.
pub struct Hooks<'a> {
    case: &'a Case<'a>,
    pub roll: Roll<'a>,
    /// For each slot, its place in its session.
    ranks: Vec<Option<usize>>,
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
            Kind::Result | Kind::HookAfter if !source.failed() => Some(Self::Call(source.call?.number)),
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
        let slot = |step: steps::Step<'a>| {
            let required = step.required && !is_dropped(case, &step.source);
            (Slot { source: step.source, required, lines: Vec::new() }, step.rank)
        };
        let (slots, ranks) = steps::expected(case, sent).into_iter().map(slot).unzip();
        let tool_names = |source: &Source<'a>| match source
            .tool()
            .filter(|_| (Kind::HookBefore..=Kind::HookAfter).contains(&source.kind))
        {
            Some(tool) => [tool.name.as_str()].into_iter().chain(tool.alias).collect(),
            None => vec![""],
        };
        Self { case, roll: Roll::new(case, slots, tool_names), ranks }
    }

    pub fn event(&mut self, line: usize, event: &Event<'_>, ledger: &mut Ledger<'_>) {
        let is_declared = self
            .case
            .mappings
            .iter()
            .any(|mapping| matches!(&mapping.change, Change::Adds(action) if action == event.action()));
        if is_declared {
            self.roll.unchecked.insert(format!("every field of {}", event.action()));
        } else {
            self.roll.offer(event.text("tool.name"), line, event, ledger);
        }
    }

    pub fn twins(&self) -> Twins {
        Twins(
            self.roll.slots.iter().filter_map(|slot| Deed::of(&slot.source).zip(slot.lines.first().copied())).collect(),
        )
    }

    pub fn check_presence(&self, ledger: &mut Ledger<'_>) {
        for Slot { source, lines, .. } in self.roll.slots.iter().filter(|slot| slot.required) {
            let rule = if source.kind == Kind::Install { Rule::Present } else { Rule::Hooks };
            let (place, did) = (source.call.map(|call| call.place), source.detail().or(Some(actions::usual(source))));
            self.roll.require(!lines.is_empty(), Comparison { place, did, ..Comparison::of(rule, *source) }, ledger);
        }
    }

    /// A session's steps must be logged in their order, and no call may end before one of its turn has begun.
    pub fn check_order(&self, ledger: &mut Ledger<'_>) {
        let ranked = self.roll.slots.iter().zip(&self.ranks).filter(|(slot, _)| slot.required);
        let mut logged: Vec<(usize, usize, &Source<'_>)> =
            ranked.filter_map(|(slot, rank)| Some((*slot.lines.first()?, (*rank)?, &slot.source))).collect();
        logged.sort_by_key(|(line, ..)| *line);
        let mut latest: HashMap<Option<&str>, (usize, &Source<'_>)> = HashMap::new();
        for (line, rank, source) in logged {
            let Some((earlier_rank, earlier)) = latest.insert(source.session, (rank, source)) else { continue };
            let starts_turn = earlier_rank < rank;
            let ends_unstarted = starts_turn && source.kind == Kind::HookAfter && self.has_start(source);
            let (did, logged) = match ends_unstarted {
                true => ("after its start".to_owned(), "before its start".to_owned()),
                false => (format!("before {}", earlier.stage()), format!("after {}", earlier.stage())),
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
        self.roll.slots.iter().find(is_its_start).is_some_and(|slot| slot.required && !slot.lines.is_empty())
    }

    /// What a hook has logged should not be logged again from OTLP.
    pub fn check_duplicates(&self, exported: &[Slot<'_>], ledger: &mut Ledger<'_>) {
        let twins = self.twins();
        let did = if self.case.meta.via() == Via::System { "once, under a system install" } else { "once" };
        for Slot { source, lines, .. } in exported {
            let Some(line) = twins.line_of(source) else { continue };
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
        }
    }
}
