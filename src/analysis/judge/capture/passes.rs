//! Runs the three passes that compare what the agent did, what it sent and what Beacon logged.
//!
//! Each pass runs as far as the run's evidence allows, and a finding says what was left unchecked.
//!
//! What the agent sent is known from the *tap*, which recorded its telemetry during the run. A
//! *source* is something that should become one event, such as a telemetry record or a step that a
//! hook should log. Each comparison goes to the *ledger*, which turns the failed ones into
//! findings.

use std::collections::{BTreeMap, BTreeSet};

use super::did_to_logged::{HookEventChecker, PromptAndCallLines};
use super::sent_to_logged::CollectorEventChecker;
use super::synced_events::SyncedEventChecker;
use super::{did_to_sent, sent_sources, series_checks};
use crate::analysis::judge::comparison::{ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::expected_hooks::ExpectedHooks;
use crate::analysis::judge::hook_behavior;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::ledger::findings::{CitedOccurrences, FindingCollector};
use crate::base::text::pluralize;
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::record::{CallOutcome, EvidenceHop, EvidenceStatus, ReportedEventKind};
use crate::format::scenario::{InstallDamage, JudgeRule};
use crate::store::meta::ObservedFlag;
use crate::store::verdict::EvidenceCitation;

/// The name of the check that warns when a pass could not run.
const SKIPPED_PASS_CHECK: &str = "capture.checked";

/// The most unchecked fields that a finding lists by name.
const MAX_LISTED_FIELDS: usize = 8;

/// Checks one run's log against what the agent did and sent. Call [`Self::observe_event`] for each
/// event in the order of the log, and then [`Self::finish`].
pub struct CaptureChecker<'a> {
    context: &'a JudgeContext<'a>,
    /// A source for each telemetry record that the agent sent.
    sent_sources: Vec<EventSource<'a>>,
    /// Checks the events of Beacon's collector, the server that receives the telemetry.
    collector: CollectorEventChecker<'a>,
    /// Checks the events of Beacon's hooks and installer.
    hooks: HookEventChecker<'a>,
    /// Checks the events that Beacon read from the agent's session files.
    synced: SyncedEventChecker<'a>,
}

/// What the passes add to a verdict, besides their findings.
#[derive(Default)]
pub struct CaptureSummary {
    /// The number of sent records, by the action that each should be logged with. It is empty if
    /// the tap has no complete recording.
    pub sent_histogram: BTreeMap<String, u64>,
    /// The dotted paths of the logged fields that there was nothing to check against.
    pub unchecked_fields: BTreeSet<String>,
}

impl<'a> CaptureChecker<'a> {
    /// Works out which events the log should hold, and adds what was sent to the ledger's timeline.
    /// Warns if the run was made without the tap. Returns `None` if the telemetry was neither
    /// recorded nor could be rebuilt from the log.
    pub fn begin(
        context: &'a JudgeContext<'a>,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) -> Option<Self> {
        let can_compare = context.is_tapped() || context.evidence.sent_from_log.is_some();
        // `coverage` has the status of each kind of evidence. `NotRequested` means that the run was
        // made without saving it.
        if let EvidenceStatus::NotRequested(cause) = context.evidence.coverage.sent {
            let summary = if can_compare {
                format!(
                    "what the agent sent is not known, so the log was checked only against what \
                     it did: {cause}"
                )
            } else {
                format!("the log was not compared with what the agent did and sent: {cause}")
            };
            findings.warn(SKIPPED_PASS_CHECK, &summary);
            ledger.timeline.note = Some(summary);
        }
        if !can_compare {
            return None;
        }

        let sent_sources = sent_sources::link_sent_records(context);
        if context.is_tapped() {
            for source in &sent_sources {
                ledger.timeline.add_sent(source);
            }
        }

        let hooks = HookEventChecker::new(context, &sent_sources);
        for slot in hooks.matcher.slots() {
            ledger.timeline.add_hook_call(&slot.source);
        }

        Some(Self {
            context,
            collector: CollectorEventChecker::new(context, &sent_sources),
            hooks,
            synced: SyncedEventChecker::new(context),
            sent_sources,
        })
    }

    /// Matches the event on this line of the log to its source, or keeps it for [`Self::finish`].
    pub fn observe_event(
        &mut self,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        if self.synced.steps.is_synced_event(line, event) {
            self.synced.observe_event(line, event, ledger);
            return;
        }
        self.synced.observe_other_event(line, event);
        match event.channel() {
            LoggedEventChannel::Direct => self.hooks.observe_event(line, event, ledger),
            LoggedEventChannel::Logs | LoggedEventChannel::Metrics => {
                self.collector.observe_event(line, event, ledger);
            }
        }
    }

    /// Runs the checks that need the whole log, such as those for lost and misordered events.
    pub fn finish(
        mut self,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) -> CaptureSummary {
        let context = self.context;
        self.collector.matcher.confirm_reservations(ledger);
        self.hooks.matcher.confirm_reservations(ledger);
        self.collector.matcher.match_deferred_events(ledger);

        // Unless all of the agent's steps are known, a hook's event that fits no source may still
        // be true, and may belong to any step.
        let are_hook_sources_known = context.evidence.coverage.has_complete_did_record()
            || context.has_all_hook_calls()
            || self.hooks.matcher.slots().is_empty();
        let can_check_hook_presence =
            are_hook_sources_known || !self.hooks.matcher.has_deferred_events();

        // At this hop, the rule is otherwise recorded only when an event is invented. One passing
        // comparison makes the verdict list it as checked for a clean log too.
        let whole_log = ComparisonSubject::Named("the log");
        ledger.record(
            true,
            RuleComparison::new(JudgeRule::Invented, EvidenceHop::SentToLogged, whole_log),
        );

        self.collector.check_order(ledger);
        if are_hook_sources_known {
            self.hooks.matcher.match_deferred_events(ledger);
            self.hooks.check_order(ledger);
        }
        let collector_values = &self.collector.matcher.notes.series_values;
        let series_values = collector_values
            .iter()
            .chain(&self.hooks.matcher.notes.series_values)
            .chain(&self.synced.notes.series_values);
        series_checks::check_series(context, series_values.collect(), ledger);
        hook_behavior::report_hook_time(&context.evidence.hook_calls, findings);
        self.hooks.check_hook_calls(ledger);
        // A killed agent loses what it had not yet sent, through no fault of Beacon's.
        if !context.was_killed() {
            self.check_lost_and_duplicated_events(can_check_hook_presence, ledger);
            self.check_did_to_sent(ledger, findings);
        }

        let other_slots = [self.collector.matcher.slots(), self.hooks.matcher.slots()];
        self.synced.finish(other_slots, ledger);

        self.report_refused_calls(findings);
        self.report_spans(findings);
        self.report_unknown_rewrites(findings);
        self.report_missing_evidence(findings);
        let summary = self.summarize();
        report_unchecked_fields(&summary.unchecked_fields, findings);
        summary
    }

    /// Checks that each required source has an event, and that nothing was logged by both a hook
    /// and the collector. The collector's losses need the tap, since records that are rebuilt from
    /// the log cannot show what the log lacks.
    fn check_lost_and_duplicated_events(
        &self,
        can_check_hook_presence: bool,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let sync = &self.synced.steps;
        let synced_lines = PromptAndCallLines::from_slots(self.synced.slots());
        if self.context.is_tapped() && !sync.makes_up_for(InstallDamage::StopCollector) {
            let hook_lines = self.hooks.hook_logged_lines();
            self.collector.check_presence(
                |source| hook_lines.line_of(source).is_some(),
                &synced_lines,
                ledger,
            );
        }
        if can_check_hook_presence && !sync.makes_up_for(InstallDamage::RemoveHooks) {
            self.hooks
                .check_presence(self.collector.matcher.slots(), &synced_lines, ledger);
        }
        self.hooks
            .check_duplicates(self.collector.matcher.slots(), ledger);
        let collector = &self.collector.matcher;
        collector
            .notes
            .call_reports
            .check(collector.slots(), ledger);
    }

    /// Checks the agent's telemetry against what it did, unless the result would be misleading.
    fn check_did_to_sent(
        &self,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) {
        let context = self.context;
        let coverage = &context.evidence.coverage;

        // Nothing can be sent to a collector that has died, and its death has its own finding. A
        // tap that failed may have blocked telemetry, which is our fault and not the agent's.
        let has_collector_died = context.meta.conduct.collector_died == ObservedFlag::Yes;
        if has_collector_died || context.meta.tap.error.is_some() {
            return;
        }
        if self.synced.steps.replaces_telemetry() {
            return;
        }
        if let EvidenceStatus::NotRequested(cause) = coverage.did {
            let summary = format!("what the agent sent was not compared with what it did: {cause}");
            findings.warn(SKIPPED_PASS_CHECK, summary);
            return;
        }
        if !context.telemetry_profile().exports_otlp || context.did.sessions.is_empty() {
            return;
        }
        // Only the agent's session files say which calls a hook has rewritten. Without them such
        // calls would look wrong, and the run's verdict is already ERROR.
        if matches!(coverage.session_files, EvidenceStatus::MissingOrDamaged(_)) {
            return;
        }

        did_to_sent::check(context, self.collector.matcher.slots(), ledger);
    }

    /// Adds an INFO about the calls that the agent refused by itself, which need no telemetry.
    fn report_refused_calls(&self, findings: &mut FindingCollector) {
        let mut refused = CitedOccurrences::default();
        for call in &self.context.did.calls {
            if call.outcome == CallOutcome::Refused {
                let location = call.location;
                refused.add(|| {
                    EvidenceCitation::at_line(location.file, location.line, &call.tool.name)
                });
            }
        }
        if !refused.has_any() {
            return;
        }

        let agent = self.context.evidence.agent_display_name;
        let calls = pluralize(refused.count, "call");
        let summary = format!(
            "{agent} itself rejected {calls}, and is not expected to send telemetry for such \
                a call"
        );
        findings
            .info("capture.refused", summary)
            .add_evidence(refused.evidence());
    }

    /// Warns if the agent sent spans of an unknown kind, whose events are only partly checked.
    fn report_spans(&self, findings: &mut FindingCollector) {
        let span_count = self
            .sent_sources
            .iter()
            .filter(|source| source.kind == ReportedEventKind::Span)
            .count();
        if span_count == 0 {
            return;
        }

        let spans = pluralize(span_count, "span");
        let summary = format!(
            "for {spans} of an unknown kind, the event's action and its fields outside `raw` \
            were not checked"
        );
        findings.warn("capture.spans", summary).set_why(
            "Only the ids, time, session and attributes were checked, because nothing defines \
             how such a span should be logged.",
        );
    }

    /// Says so if the agent's records cannot show that a user's hook has rewritten a call. That is
    /// a warning if the agent is known to have run any hook.
    fn report_unknown_rewrites(&self, findings: &mut FindingCollector) {
        let context = self.context;
        if context.telemetry_profile().shows_rewritten_calls || context.did.calls.is_empty() {
            return;
        }

        let agent = context.evidence.agent_display_name;
        let summary = format!(
            "tool calls that a hook may have rewritten were not checked: {agent} keeps no \
                record of rewrites"
        );
        let mut records = context.sent.entries.iter();
        if records.any(|record| record.interpreted.ran_user_hook) {
            findings.warn("capture.journal", summary).set_why(
                "One of the user's hooks ran. If it changed a command, the log has the original \
                 and not the one that ran.",
            );
        } else {
            findings.info("capture.journal", summary);
        }
    }

    /// Adds an INFO if the run was made without saving the session files or the hook calls.
    fn report_missing_evidence(&self, findings: &mut FindingCollector) {
        let coverage = &self.context.evidence.coverage;
        if let EvidenceStatus::NotRequested(cause) = coverage.session_files
            && coverage.did.is_complete()
        {
            let summary = format!(
                "child sessions, nested subagents and calls that a hook rewrote \
                 could not be checked: {cause}"
            );
            findings.info("capture.journal", summary);
        }
        if let EvidenceStatus::NotRequested(cause) = coverage.hooks
            && ExpectedHooks::for_run(self.context).has_any()
        {
            let summary = format!(
                "the input and exit status of Beacon's hooks could not be checked: {cause}"
            );
            findings.info("capture.hook_calls", summary);
        }
    }

    fn summarize(&self) -> CaptureSummary {
        let sent_histogram = if self.context.is_tapped() {
            self.collector.sent_histogram()
        } else {
            BTreeMap::new()
        };
        let collector_fields = &self.collector.matcher.notes.unchecked_fields;
        let hook_fields = &self.hooks.matcher.notes.unchecked_fields;
        let mut unchecked_fields = collector_fields | hook_fields;
        unchecked_fields.extend(self.synced.notes.unchecked_fields.iter().cloned());
        CaptureSummary {
            sent_histogram,
            unchecked_fields,
        }
    }
}

/// Adds an INFO that lists the logged fields that there was nothing to check against.
pub fn report_unchecked_fields(fields: &BTreeSet<String>, findings: &mut FindingCollector) {
    if fields.is_empty() {
        return;
    }

    let listed: Vec<&str> = fields
        .iter()
        .take(MAX_LISTED_FIELDS)
        .map(String::as_str)
        .collect();
    let ellipsis = if fields.len() > MAX_LISTED_FIELDS {
        ", …"
    } else {
        ""
    };
    let count = pluralize(fields.len(), "field");
    let summary = format!(
        "{count} could not be checked: {}{ellipsis}",
        listed.join(", ")
    );
    findings.info("capture.unchecked", summary).set_why(
        "The run has no record of the right value for these fields. To check one, add an \
         expectation to the scenario.",
    );
}
