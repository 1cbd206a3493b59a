//! Runs every check on one saved run, and assembles the verdict.
//!
//! Beacon's log can be large, so it is streamed and each line is handed to all of the checks that
//! need it.
//!
//! The checks record their results in the *ledger*. It excuses a failure that matches a *known gap*
//! (a confirmed fault), and turns the other failures into *findings*, which the verdict lists.

use std::collections::BTreeMap;

use super::capture::{CaptureChecker, CaptureSummary};
use super::causes::CauseFinder;
use super::comparison::NamedCheck;
use super::context::JudgeContext;
use super::declared::DeclaredAgentChecker;
use super::expectations::ExpectationChecker;
use super::forward::ForwardingChecker;
use super::gap_draft::GapDraft;
use super::invariants::LogInvariantChecker;
use super::key_leaks::ApiKeyLeakScanner;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use super::log_counts::LogContentCounts;
use super::observation::ConventionObservations;
use super::options::JudgeOptions;
use super::planted_secrets::PlantedSecretScanner;
use super::sentinel_write::SentinelWriteChecker;
use super::stand_in::StandInEventChecker;
use super::timeline::RunTimeline;
use super::trace::ComparisonTrace;
use super::{
    agent_activity, commands, detection, install_footprint, install_probes, process_health, safety,
    snapshot_faults, stand_in,
};
use crate::base::error::{Result, UserError};
use crate::base::text::printable;
use crate::format::record::BeaconLog;
use crate::format::record::json_lines::NumberedLine;
use crate::format::record::log_reader::ParsedLogLine;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::{GapsAndMappings, JudgeRule, Scenario};
use crate::store::fingerprint::RunFingerprint;
use crate::store::meta::{RunMeta, RunState, TapMethod};
use crate::store::verdict::{GapExample, Verdict, VerdictOutcome};
use crate::store::{META, RunEvidence};

/// The first line of Beacon's startup error is a finding's summary. At most this many further lines
/// become its notes.
const MAX_STARTUP_ERROR_NOTES: usize = 20;

/// The name of the check that Beacon started, or was installed.
pub const STARTED_CHECK: &str = "beacon.started";

/// Everything that the judge concludes about one run.
pub struct RunJudgement {
    pub verdict: Verdict,
    /// Counts that summarise the log, for comparing this run with another.
    pub fingerprint: RunFingerprint,
    pub timeline: RunTimeline,
    /// For each failure that a known gap could excuse, its check name and a draft of that gap.
    pub gap_drafts: Vec<(String, GapDraft)>,
    /// An example of each known gap that occurred, by the gap's id.
    pub gap_examples: BTreeMap<String, GapExample>,
    /// What the run showed of Beacon's conventions. It is empty unless the options ask for it.
    pub observations: ConventionObservations,
    /// Every comparison that was made. It is empty unless the options ask for it.
    pub trace: ComparisonTrace,
}

/// Judges one run against its scenario, whose placeholders must not be filled in yet.
///
/// A fault of Beacon's is a FAIL verdict, not an error. An error means that the run could not be
/// judged at all, for example because its log cannot be read or its metadata has no canary (the
/// random word that marks the run's prompt and commands).
pub fn judge(
    evidence: &RunEvidence,
    scenario: &Scenario,
    gaps_and_mappings: &GapsAndMappings,
    options: &JudgeOptions,
) -> Result<RunJudgement> {
    let context = JudgeContext::new(evidence, scenario, gaps_and_mappings, options);
    let meta = context.meta;
    let mut builder = VerdictBuilder::new(&context);

    safety::check(meta, &mut builder.ledger, &mut builder.findings);
    // `conduct.failure` holds the error with which Beacon failed to start or install.
    if let Some(reason) = unfinished_reason(meta) {
        builder.judge_unfinished_run(reason)?;
    } else if let Some(startup_error) = &meta.conduct.failure {
        builder.judge_failed_startup(startup_error)?;
    } else if meta.run.canary.is_none() {
        let error = UserError::new(format!(
            "{META} is damaged: the run's marker (`canary`) is missing"
        ));
        return Err(error.with_fix("restore the file or run the scenario again"));
    } else if meta.is_snapshot() {
        builder.judge_snapshot()?;
    } else {
        builder.judge_finished_run()?;
    }
    Ok(builder.finish())
}

/// Returns why the run stopped before its end. Such a run says nothing about Beacon. Returns `None`
/// if the run finished, or if it was aborted because Beacon did not start.
fn unfinished_reason(meta: &RunMeta) -> Option<String> {
    let default_message = match meta.run.state {
        Some(RunState::Finished) => return None,
        Some(RunState::Aborted) if meta.conduct.failure.is_some() => return None,
        Some(RunState::Interrupted) => "the run was interrupted",
        Some(RunState::Running) => "the run was killed before it finished",
        Some(RunState::Aborted) | None => "the run was aborted before it finished",
    };
    let message = meta.run.error.as_deref().unwrap_or(default_message);
    let error = UserError {
        fix: meta.run.error_fix.clone(),
        ..UserError::new(message.to_owned())
    };
    Some(error.to_string())
}

/// Whether the tap, which records the agent's telemetry, ran as a proxy and failed before it
/// recorded anything. A tap that only copies packets cannot affect Beacon. A proxy sits between the
/// agent and Beacon, so its failure may be why the log lacks events.
fn has_tap_proxy_failed(context: &JudgeContext<'_>) -> bool {
    let tap = &context.meta.tap;
    tap.error.is_some() && tap.method != Some(TapMethod::Packets) && context.sent.entries.is_empty()
}

/// The checks that read the log line by line.
struct LogLineCheckers<'a> {
    /// Compares the log with what the agent did and sent. `None` if no agent ran, or if the run
    /// lacks the records for that.
    capture: Option<CaptureChecker<'a>>,
    /// Takes the place of `capture` for an agent whose output and telemetry we cannot read.
    declared: Option<DeclaredAgentChecker<'a>>,
    expectations: ExpectationChecker<'a>,
    /// Compares the log with what Beacon forwarded to a service such as Splunk. `None` if the run
    /// has no record of forwarding.
    forwarding: Option<ForwardingChecker<'a>>,
    invariants: LogInvariantChecker<'a>,
    key_leaks: ApiKeyLeakScanner,
    planted_secrets: PlantedSecretScanner,
    sentinel_write: SentinelWriteChecker<'a>,
    /// `None` unless hand-written payloads took the agent's place.
    stand_in: Option<StandInEventChecker<'a>>,
}

/// Runs the checks in order, and accumulates their results.
struct VerdictBuilder<'a> {
    context: &'a JudgeContext<'a>,
    /// The verdict so far. It starts as a PASS, and any FAIL finding overrides its outcome in
    /// [`Self::finish`].
    verdict: Verdict,
    findings: FindingCollector,
    log_counts: LogContentCounts,
    ledger: ComparisonLedger<'a>,
}

impl<'a> VerdictBuilder<'a> {
    fn new(context: &'a JudgeContext<'a>) -> Self {
        let scenario_id = context.meta.run.scenario.as_deref().unwrap_or_default();
        Self {
            context,
            verdict: Verdict::new(scenario_id, VerdictOutcome::Pass),
            findings: FindingCollector::default(),
            log_counts: LogContentCounts::default(),
            ledger: ComparisonLedger::new(context),
        }
    }

    fn set_outcome(&mut self, outcome: VerdictOutcome, reason: String) {
        self.verdict.outcome = outcome;
        self.verdict.reason = Some(reason);
    }

    /// Judges a run that was interrupted or aborted. It is an ERROR, unless a safety check failed or
    /// Beacon has damaged the agent's settings.
    fn judge_unfinished_run(&mut self, reason: String) -> Result<()> {
        self.report_key_leaks_without_log()?;
        commands::check_settings(self.context, &mut self.ledger);
        self.ledger.report(&mut self.findings);
        self.verdict.known_gaps = self.ledger.occurred_gaps();
        // Warnings that checks could not be made would only repeat that the run did not finish.
        self.findings.keep_only_failures();
        self.set_outcome(VerdictOutcome::Error, reason);
        Ok(())
    }

    /// Fails a run in which Beacon did not start or install.
    fn judge_failed_startup(&mut self, startup_error: &str) -> Result<()> {
        self.report_key_leaks_without_log()?;

        let startup_error = printable(startup_error);
        let mut lines = startup_error.lines();
        let summary = lines.next().unwrap_or_default();
        // The rule is `Safety` so that no known gap can excuse this failure.
        let check = NamedCheck::new(JudgeRule::Safety, STARTED_CHECK);
        if let Some(finding) = self.ledger.fail_check(check, summary, &mut self.findings) {
            finding
                .set_why("If Beacon does not start or install, nothing is logged.")
                .add_notes(lines.take(MAX_STARTUP_ERROR_NOTES));
        }
        Ok(())
    }

    /// Reports the API key leaks that were found while the run was saved. This is for a run whose
    /// log is not read.
    fn report_key_leaks_without_log(&mut self) -> Result<()> {
        let scanner = ApiKeyLeakScanner::new(self.context)?;
        scanner.report(self.context.meta, &mut self.ledger, &mut self.findings);
        Ok(())
    }

    /// Judges a snapshot, which has no agent and no log of its own.
    fn judge_snapshot(&mut self) -> Result<()> {
        snapshot_faults::check(self.context, &mut self.ledger, &mut self.findings)?;
        self.verdict.known_gaps = self.ledger.occurred_gaps();
        self.verdict.rules_fired = Some(snapshot_faults::fired_rules(self.context));
        self.check_evidence_is_complete();
        Ok(())
    }

    /// Runs all of the checks on a run that reached its end. A run with no log is a FAIL.
    fn judge_finished_run(&mut self) -> Result<()> {
        let context = self.context;
        if let Some(log) = &context.evidence.log {
            let mut checkers = self.start_log_checkers()?;
            log.for_each_event(|line, parsed| self.observe_line(line, parsed, &mut checkers))?;
            self.finish_log_checkers(log, checkers)?;
        } else {
            self.report_key_leaks_without_log()?;
        }

        let ledger = &mut self.ledger;
        let findings = &mut self.findings;
        // A replay only resends an earlier run's telemetry, and makes no tests of the install.
        if !context.is_replay() {
            let install = context.install_settings().unwrap_or_default();
            install_probes::check(&install, context.meta, ledger, findings);
        }
        install_footprint::check(context, ledger);
        commands::check(context, ledger, findings);
        snapshot_faults::check(context, ledger, findings)?;
        // Every check that calls `ComparisonLedger::record` must run before this.
        ledger.report(findings);
        process_health::check(context, ledger, findings);
        CauseFinder { context, ledger }.mark_consequences(findings)?;

        self.verdict.known_gaps = ledger.occurred_gaps();
        self.verdict.fixed_gaps = ledger.fixed_gaps();
        self.verdict.rules_fired = context.evidence.rules_fired.clone();
        self.check_evidence_is_complete();
        Ok(())
    }

    fn start_log_checkers(&mut self) -> Result<LogLineCheckers<'a>> {
        let context = self.context;
        // In a stand-in run, hand-written payloads take the agent's place, so there is no record of
        // an agent to compare the log with.
        let declared = DeclaredAgentChecker::begin(context);
        let capture = if context.meta.setup.stand_in.is_none() && declared.is_none() {
            CaptureChecker::begin(context, &mut self.ledger, &mut self.findings)
        } else {
            None
        };
        let has_sources = capture.is_some();
        Ok(LogLineCheckers {
            capture,
            declared,
            expectations: ExpectationChecker::new(context),
            forwarding: ForwardingChecker::begin(context, &mut self.findings)?,
            invariants: LogInvariantChecker::new(context, has_sources),
            key_leaks: ApiKeyLeakScanner::new(context)?,
            planted_secrets: PlantedSecretScanner::new(context)?,
            sentinel_write: SentinelWriteChecker::new(context),
            stand_in: StandInEventChecker::begin(context),
        })
    }

    /// Runs the checks on the text of one line, and then those on its event.
    fn observe_line(
        &mut self,
        line: &NumberedLine<'_>,
        parsed: &ParsedLogLine<'_>,
        checkers: &mut LogLineCheckers<'_>,
    ) {
        self.log_counts.lines += 1;
        checkers.invariants.check_line_size(line, &mut self.ledger);
        // Such a line was not read, so it has no text. The size check has already failed it.
        if line.is_too_long {
            return;
        }

        // The other checks see a leaked API key only in masked form, so that no finding quotes it.
        let masked_text = checkers
            .key_leaks
            .scan_and_mask_line(line.number, &line.text);
        let text = masked_text.as_deref().unwrap_or(&line.text);
        checkers
            .planted_secrets
            .scan_line(line.number, text, &mut self.ledger);

        if masked_text.is_some() {
            self.observe_parsed_line(line.number, &LoggedEvent::parse(text), checkers);
        } else {
            self.observe_parsed_line(line.number, parsed, checkers);
        }
    }

    fn observe_parsed_line(
        &mut self,
        line: usize,
        parsed: &ParsedLogLine<'_>,
        checkers: &mut LogLineCheckers<'_>,
    ) {
        let ledger = &mut self.ledger;
        let event = match parsed {
            Ok(event) => event,
            Err(error) => {
                checkers.invariants.record_undecodable(line, error, ledger);
                return;
            }
        };

        self.log_counts.count_event(event);
        checkers.expectations.observe_event(line, event);
        if let Some(forwarding) = &mut checkers.forwarding {
            forwarding.observe_event(line, event);
        }
        checkers.invariants.observe_event(line, event, ledger);
        checkers.sentinel_write.observe_event(line, event);
        if let Some(stand_in) = &mut checkers.stand_in {
            stand_in.observe_event(line, event, ledger);
        }
        if let Some(declared) = &mut checkers.declared {
            declared.observe_event(line, event);
        }
        if let Some(capture) = &mut checkers.capture {
            capture.observe_event(line, event, ledger);
        }
    }

    /// Collects the results of the checks that have read the whole log. Makes the run INCONCLUSIVE
    /// if the agent did too little for Beacon to be judged. In that case, or if the tap's proxy
    /// failed, the checks that need the agent's activity are skipped.
    fn finish_log_checkers(
        &mut self,
        log: &BeaconLog,
        mut checkers: LogLineCheckers<'_>,
    ) -> Result<()> {
        let context = self.context;
        let ledger = &mut self.ledger;
        let findings = &mut self.findings;
        let imitated_harness = context.meta.setup.stand_in.as_deref();

        let has_sources = checkers.capture.is_some();
        let was_log_compared = has_sources || checkers.declared.is_some();
        if let Some(declared) = checkers.declared {
            self.verdict.unchecked = declared.finish(ledger, findings);
        }
        if let Some(capture) = checkers.capture {
            let summary: CaptureSummary = capture.finish(ledger, findings);
            self.verdict.sent_histogram = summary.sent_histogram;
            self.verdict.unchecked = summary.unchecked_fields;
        }
        checkers.planted_secrets.record_log_leaks(ledger);
        let are_events_accounted_for = has_sources || imitated_harness.is_some();
        checkers
            .invariants
            .report(are_events_accounted_for, ledger, findings);
        checkers.key_leaks.report(context.meta, ledger, findings);

        // The remaining checks assume that the agent acted, and that its telemetry could arrive.
        if has_tap_proxy_failed(context) {
            return Ok(());
        }
        if let Some(harness) = imitated_harness {
            stand_in::finish(context, harness, ledger, findings);
        } else if let Some(reason) = agent_activity::check_inconclusive(context, findings) {
            self.set_outcome(VerdictOutcome::Inconclusive, reason);
            return Ok(());
        }

        if let Some(forwarding) = checkers.forwarding {
            forwarding.finish(ledger, findings);
        }
        checkers.sentinel_write.report(ledger, findings);
        checkers.planted_secrets.finish(context, ledger, findings);
        checkers
            .expectations
            .report(log, was_log_compared, ledger, findings)?;
        detection::check(context, was_log_compared, ledger, findings);
        Ok(())
    }

    /// Makes the run an ERROR if some of its evidence is missing or damaged, so that it cannot
    /// pass. What the remaining evidence shows may still make it a FAIL.
    fn check_evidence_is_complete(&mut self) {
        let evidence = self.context.evidence;
        // `coverage` holds the state of each of the run's records, such as the agent's output.
        let errors: Vec<&str> = evidence.coverage.damage_descriptions().collect();
        let Some(first_error) = errors.first() else {
            return;
        };

        let summary = format!("some checks could not be made: {}", errors.join("; "));
        let finding = self.findings.warn("evidence.whole", summary);
        finding.set_why("Restore the run's files, or run the scenario again.");
        if evidence.meta.tap.error.is_some() {
            finding.add_evidence(evidence.stderr_tail.clone());
        }

        let reason = format!("the run's recorded data is incomplete: {first_error}");
        self.set_outcome(VerdictOutcome::Error, reason);
    }

    /// Moves the results into the verdict, and settles its outcome.
    fn finish(self) -> RunJudgement {
        let Self {
            context,
            mut verdict,
            findings,
            log_counts,
            mut ledger,
        } = self;
        let gap_drafts = ledger.take_gap_drafts(&findings);
        let gap_examples = ledger.gap_examples();

        findings.move_into(&mut verdict);
        verdict.beacon_tested = context.is_testing_beacon();
        verdict.real_agent = context.meta.setup.stand_in.is_none();
        verdict.conventions = Some(context.mappings_fit);
        verdict.meta = context.meta.to_strings();
        verdict.event_count = log_counts.lines;
        verdict.action_histogram = log_counts.actions.clone();
        verdict.harness_names = log_counts.harnesses.clone();
        verdict.finalize_outcome();

        // An unfinished or inconclusive run, or an empty log, does not show what Beacon can
        // capture.
        if verdict.outcome.is_conclusive() && verdict.event_count > 0 {
            verdict.capabilities = ledger.capabilities;
        }

        let fingerprint = RunFingerprint {
            scenario: verdict.scenario.clone(),
            outcome: verdict.outcome,
            populated_fields: Some(log_counts.tracked_field_counts()),
            actions: Some(log_counts.actions),
            harnesses: Some(log_counts.harnesses),
            event_count: log_counts.lines,
            quiescence_seconds: context.meta.session.quiescence_seconds.clone(),
        };
        RunJudgement {
            verdict,
            fingerprint,
            timeline: ledger.timeline.finish(),
            gap_drafts,
            gap_examples,
            observations: ledger.observations,
            trace: ledger.trace.unwrap_or_default(),
        }
    }
}
