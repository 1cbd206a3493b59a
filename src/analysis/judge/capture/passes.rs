//! The three passes over one log, each made as far as the run's records allow.

use std::collections::{BTreeMap, BTreeSet};

use super::did_to_logged::Hooks;
use super::sent_to_logged::Collector;
use super::{did_to_sent, links};
use crate::analysis::judge::case::Case;
use crate::analysis::judge::comparison::{Comparison, Subject};
use crate::analysis::judge::findings::{Findings, Sightings};
use crate::analysis::judge::hook_conduct;
use crate::analysis::judge::ledger::Ledger;
use crate::analysis::judge::source::Source;
use crate::base::text::count;
use crate::format::record::logged::{Channel, Event};
use crate::format::record::{Fate, Hop, Kind, Presence};
use crate::format::scenario::Rule;
use crate::store::meta::Observed;
use crate::store::verdict::Citation;

const CHECKED: &str = "capture.checked";
/// How many unchecked fields a summary names.
const NAMED: usize = 8;

/// Did, sent and logged, being joined.
pub struct Capture<'a> {
    case: &'a Case<'a>,
    /// One for each sent record.
    sources: Vec<Source<'a>>,
    collector: Collector<'a>,
    hooks: Hooks<'a>,
}

/// What the passes add to a verdict, besides their findings.
#[derive(Default)]
pub struct Captured {
    pub sent_histogram: BTreeMap<String, u64>,
    pub unchecked: BTreeSet<String>,
}

impl<'a> Capture<'a> {
    /// `None`, with a warning, for a run that has neither what was done nor what was sent.
    pub fn begin(
        case: &'a Case<'a>,
        ledger: &mut Ledger<'_>,
        findings: &mut Findings,
    ) -> Option<Self> {
        let can_begin = case.is_tapped() || case.evidence.echo.is_some();
        if let Presence::NotAsked(cause) = case.evidence.coverage.sent {
            let summary = match can_begin {
                true => format!(
                    "what was sent is not known, so the log was held only to what was done: {cause}"
                ),
                false => format!("did, sent and logged were not compared: {cause}"),
            };
            findings.warn(CHECKED, &summary);
            ledger.timeline.note = Some(summary);
        }
        let sources = can_begin.then(|| links::sources(case))?;
        sources
            .iter()
            .filter(|_| case.is_tapped())
            .for_each(|source| ledger.timeline.add_sent(source));
        let hooks = Hooks::new(case, &sources);
        hooks
            .matching
            .slots
            .iter()
            .for_each(|slot| ledger.timeline.add_hook_call(&slot.source));
        Some(Self {
            case,
            collector: Collector::new(case, &sources),
            hooks,
            sources,
        })
    }

    pub fn event(&mut self, line: usize, event: &Event<'_>, ledger: &mut Ledger<'_>) {
        match event.channel() {
            Channel::Direct => self.hooks.event(line, event, ledger),
            Channel::Logs | Channel::Metrics => self.collector.event(line, event, ledger),
        }
    }

    /// Judges what only the whole log can show.
    pub fn finish(mut self, ledger: &mut Ledger<'_>, findings: &mut Findings) -> Captured {
        let (case, coverage) = (self.case, &self.case.evidence.coverage);
        self.collector.matching.confirm_reservations(ledger);
        self.hooks.matching.confirm_reservations(ledger);
        self.collector.matching.match_the_rest(ledger);
        // Where not all that was done is known, a hook's event that fits nothing may be true, and may be any step's.
        let is_known = coverage.knows_all_done()
            || case.knows_hook_calls()
            || self.hooks.matching.slots.is_empty();
        let can_judge_hooks = is_known || !self.hooks.matching.has_waiting();
        ledger.record(
            true,
            Comparison::new(Rule::Invented, Hop::SentToLogged, Subject::Named("the log")),
        );
        self.collector.check_order(ledger);
        if is_known {
            self.hooks.matching.match_the_rest(ledger);
            self.hooks.check_order(ledger);
        }
        hook_conduct::report_time(&case.evidence.hooks, findings);
        self.hooks.check_calls(ledger);
        if !case.was_killed() {
            self.check_nothing_is_lost(can_judge_hooks, ledger, findings);
        }
        self.report_refused_calls(findings);
        self.report_spans(findings);
        let unchecked: BTreeSet<String> = self
            .collector
            .matching
            .unchecked
            .union(&self.hooks.matching.unchecked)
            .cloned()
            .collect();
        self.report_unchecked(&unchecked, findings);
        Captured {
            sent_histogram: if case.is_tapped() {
                self.collector.histogram()
            } else {
                BTreeMap::new()
            },
            unchecked,
        }
    }

    fn check_nothing_is_lost(
        &self,
        can_judge_hooks: bool,
        ledger: &mut Ledger<'_>,
        findings: &mut Findings,
    ) {
        let (case, twins) = (self.case, self.hooks.twins());
        if case.is_tapped() {
            self.collector
                .check_presence(|source| twins.line_of(source).is_some(), ledger);
        }
        if can_judge_hooks {
            self.hooks.check_presence(ledger);
        }
        self.hooks
            .check_duplicates(&self.collector.matching.slots, ledger);
        match case.evidence.coverage.did {
            // Nothing can be sent to a collector that has died, and that has a finding of its own.
            _ if case.meta.conduct.collector_died == Observed::Yes => {}
            Presence::Whole | Presence::Flawed(_) if !case.habits().exports => {}
            // Nor is anyone blamed for what our own tap may have kept from arriving.
            _ if case.meta.tap.error.is_some() => {}
            Presence::NotAsked(cause) => {
                _ = findings.warn(
                    CHECKED,
                    format!("what was done was not compared with what was sent: {cause}"),
                )
            }
            // Only the journal says which calls a hook has rewritten. The run is an ERROR for want of it.
            _ if case.did.sessions.is_empty()
                || matches!(case.evidence.coverage.journal, Presence::Flawed(_)) => {}
            Presence::Whole | Presence::Flawed(_) => {
                did_to_sent::check(case, &self.collector.matching.slots, ledger)
            }
        }
    }

    fn report_refused_calls(&self, findings: &mut Findings) {
        let mut refused = Sightings::default();
        for call in self
            .case
            .did
            .calls
            .iter()
            .filter(|call| call.fate == Fate::Refused)
        {
            refused.add(|| Citation::at(call.place.file, call.place.line, &call.tool.name));
        }
        if refused.any() {
            let (agent, calls) = (self.case.evidence.agent_title, count(refused.count, "call"));
            findings
                .info(
                    "capture.refused",
                    format!(
                        "{agent} refused {calls} itself, and need send nothing for such a call"
                    ),
                )
                .evidence(refused.evidence());
        }
    }

    fn report_spans(&self, findings: &mut Findings) {
        let spans = self
            .sources
            .iter()
            .filter(|source| source.kind == Kind::Span)
            .count();
        if spans > 0 {
            findings
                .warn("capture.spans", format!("the action and the promoted fields of {} were not compared", count(spans, "span")))
                .why("Each span was held to its ids, time, session and attributes. Nothing says what else it should become.");
        }
    }

    fn report_unchecked(&self, unchecked: &BTreeSet<String>, findings: &mut Findings) {
        if let (Presence::NotAsked(cause), Presence::Whole) = (
            &self.case.evidence.coverage.journal,
            &self.case.evidence.coverage.did,
        ) {
            let summary = format!(
                "child sessions, nested subagents and calls that a hook rewrote could not be checked: {cause}"
            );
            findings.info("capture.journal", summary);
        }
        if let (Presence::NotAsked(cause), true) = (
            &self.case.evidence.coverage.hooks,
            self.case.promises_hooks(),
        ) {
            let summary = format!(
                "what the hooks were given, and how they ended, could not be checked: {cause}"
            );
            findings.info("capture.hook_calls", summary);
        }
        if !unchecked.is_empty() {
            let named: Vec<&str> = unchecked.iter().take(NAMED).map(String::as_str).collect();
            let more = if unchecked.len() > NAMED { ", …" } else { "" };
            findings
                .info(
                    "capture.unchecked",
                    format!("{} held to nothing: {}{more}", count(unchecked.len(), "field"), named.join(", ")),
                )
                .why("Such a field is new, or the run lacks its source. A mapping or an expectation can check it.");
        }
    }
}
