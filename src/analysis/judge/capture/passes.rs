//! The three passes over one log, each made as far as the run's records allow.

use std::collections::{BTreeMap, BTreeSet};

use super::did_to_logged::HookEventChecker;
use super::sent_to_logged::CollectorEventChecker;
use super::{did_to_sent, sent_sources};
use crate::analysis::judge::comparison::{ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::hook_behavior;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::ledger::findings::{CitedOccurrences, FindingCollector};
use crate::base::text::pluralize;
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::record::{CallOutcome, EvidenceHop, EvidenceStatus, ReportedEventKind};
use crate::format::scenario::JudgeRule;
use crate::store::meta::ObservedFlag;
use crate::store::verdict::EvidenceCitation;

const CHECKED: &str = "capture.checked";
/// How many unchecked fields a summary names.
const NAMED: usize = 8;

/// Did, sent and logged, being joined.
pub struct CaptureChecker<'a> {
    case: &'a JudgeContext<'a>,
    /// One for each sent record.
    sources: Vec<EventSource<'a>>,
    collector: CollectorEventChecker<'a>,
    hooks: HookEventChecker<'a>,
}

/// What the passes add to a verdict, besides their findings.
#[derive(Default)]
pub struct CaptureSummary {
    pub sent_histogram: BTreeMap<String, u64>,
    pub unchecked_fields: BTreeSet<String>,
}

impl<'a> CaptureChecker<'a> {
    /// `None`, with a warning, for a run that has neither what was done nor what was sent.
    pub fn begin(
        case: &'a JudgeContext<'a>,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) -> Option<Self> {
        let can_begin = case.is_tapped() || case.evidence.sent_from_log.is_some();
        if let EvidenceStatus::NotRequested(cause) = case.evidence.coverage.sent {
            let summary = match can_begin {
                true => format!(
                    "what was sent is not known, so the log was held only to what was done: {cause}"
                ),
                false => format!("did, sent and logged were not compared: {cause}"),
            };
            findings.warn(CHECKED, &summary);
            ledger.timeline.note = Some(summary);
        }
        let sources = can_begin.then(|| sent_sources::link_sent_records(case))?;
        sources
            .iter()
            .filter(|_| case.is_tapped())
            .for_each(|source| ledger.timeline.add_sent(source));
        let hooks = HookEventChecker::new(case, &sources);
        hooks
            .matching
            .slots
            .iter()
            .for_each(|slot| ledger.timeline.add_hook_call(&slot.source));
        Some(Self {
            case,
            collector: CollectorEventChecker::new(case, &sources),
            hooks,
            sources,
        })
    }

    pub fn observe_event(
        &mut self,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        match event.channel() {
            LoggedEventChannel::Direct => self.hooks.observe_event(line, event, ledger),
            LoggedEventChannel::Logs | LoggedEventChannel::Metrics => {
                self.collector.observe_event(line, event, ledger)
            }
        }
    }

    /// Judges what only the whole log can show.
    pub fn finish(
        mut self,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) -> CaptureSummary {
        let (case, coverage) = (self.case, &self.case.evidence.coverage);
        self.collector.matching.confirm_reservations(ledger);
        self.hooks.matching.confirm_reservations(ledger);
        self.collector.matching.match_deferred_events(ledger);
        // Where not all that was done is known, a hook's event that fits nothing may be true, and may be any step's.
        let is_known = coverage.has_complete_did_record()
            || case.has_all_hook_calls()
            || self.hooks.matching.slots.is_empty();
        let can_judge_hooks = is_known || !self.hooks.matching.has_deferred_events();
        ledger.record(
            true,
            RuleComparison::new(
                JudgeRule::Invented,
                EvidenceHop::SentToLogged,
                ComparisonSubject::Named("the log"),
            ),
        );
        self.collector.check_order(ledger);
        if is_known {
            self.hooks.matching.match_deferred_events(ledger);
            self.hooks.check_order(ledger);
        }
        hook_behavior::report_hook_time(&case.evidence.hook_calls, findings);
        self.hooks.check_hook_calls(ledger);
        if !case.was_killed() {
            self.check_nothing_is_lost(can_judge_hooks, ledger, findings);
        }
        self.report_refused_calls(findings);
        self.report_spans(findings);
        let unchecked: BTreeSet<String> = self
            .collector
            .matching
            .unchecked_fields
            .union(&self.hooks.matching.unchecked_fields)
            .cloned()
            .collect();
        self.report_unchecked(&unchecked, findings);
        CaptureSummary {
            sent_histogram: if case.is_tapped() {
                self.collector.sent_histogram()
            } else {
                BTreeMap::new()
            },
            unchecked_fields: unchecked,
        }
    }

    fn check_nothing_is_lost(
        &self,
        can_judge_hooks: bool,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) {
        let (case, twins) = (self.case, self.hooks.hook_logged_lines());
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
            _ if case.meta.conduct.collector_died == ObservedFlag::Yes => {}
            EvidenceStatus::Complete | EvidenceStatus::MissingOrDamaged(_)
                if !case.telemetry_profile().exports_otlp => {}
            // Nor is anyone blamed for what our own tap may have kept from arriving.
            _ if case.meta.tap.error.is_some() => {}
            EvidenceStatus::NotRequested(cause) => {
                _ = findings.warn(
                    CHECKED,
                    format!("what was done was not compared with what was sent: {cause}"),
                )
            }
            // Only the journal says which calls a hook has rewritten. The run is an ERROR for want of it.
            _ if case.did.sessions.is_empty()
                || matches!(
                    case.evidence.coverage.session_files,
                    EvidenceStatus::MissingOrDamaged(_)
                ) => {}
            EvidenceStatus::Complete | EvidenceStatus::MissingOrDamaged(_) => {
                did_to_sent::check(case, &self.collector.matching.slots, ledger)
            }
        }
    }

    fn report_refused_calls(&self, findings: &mut FindingCollector) {
        let mut refused = CitedOccurrences::default();
        for call in self
            .case
            .did
            .calls
            .iter()
            .filter(|call| call.outcome == CallOutcome::Refused)
        {
            refused.add(|| {
                EvidenceCitation::at_line(call.location.file, call.location.line, &call.tool.name)
            });
        }
        if refused.has_any() {
            let (agent, calls) = (
                self.case.evidence.agent_title,
                pluralize(refused.count, "call"),
            );
            findings
                .info(
                    "capture.refused",
                    format!(
                        "{agent} refused {calls} itself, and need send nothing for such a call"
                    ),
                )
                .add_evidence(refused.evidence());
        }
    }

    fn report_spans(&self, findings: &mut FindingCollector) {
        let spans = self
            .sources
            .iter()
            .filter(|source| source.kind == ReportedEventKind::Span)
            .count();
        if spans > 0 {
            findings
                .warn("capture.spans", format!("the action and the promoted fields of {} were not compared", pluralize(spans, "span")))
                .set_why("Each span was held to its ids, time, session and attributes. Nothing says what else it should become.");
        }
    }

    fn report_unchecked(&self, unchecked: &BTreeSet<String>, findings: &mut FindingCollector) {
        if let (EvidenceStatus::NotRequested(cause), EvidenceStatus::Complete) = (
            &self.case.evidence.coverage.session_files,
            &self.case.evidence.coverage.did,
        ) {
            let summary = format!(
                "child sessions, nested subagents and calls that a hook rewrote could not be checked: {cause}"
            );
            findings.info("capture.journal", summary);
        }
        if let (EvidenceStatus::NotRequested(cause), true) = (
            &self.case.evidence.coverage.hooks,
            self.case.requires_hooks(),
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
                    format!("{} held to nothing: {}{more}", pluralize(unchecked.len(), "field"), named.join(", ")),
                )
                .set_why("Such a field is new, or the run lacks its source. A mapping or an expectation can check it.");
        }
    }
}
