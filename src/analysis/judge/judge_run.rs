//! One pass over a run's log, through every check.

use super::agent_activity::{self, SentinelWriteChecker};
use super::capture::{CaptureChecker, CaptureSummary};
use super::comparison::NamedCheck;
use super::context::JudgeContext;
use super::expectations::ExpectationChecker;
use super::forward::ForwardingChecker;
use super::gap_draft::GapDraft;
use super::invariants::LogInvariantChecker;
use super::key_leaks::ApiKeyLeakScanner;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use super::log_counts::LogContentCounts;
use super::options::JudgeOptions;
use super::planted_secrets::PlantedSecretScanner;
use super::timeline::RunTimeline;
use super::{commands, detection, install_probes, process_health, safety, stand_in};
use crate::base::error::{Result, UserError};
use crate::base::text::printable;
use crate::format::record::BeaconLog;
use crate::format::record::json_lines::NumberedLine;
use crate::format::record::log_reader::ParsedLogLine;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::{GapsAndMappings, JudgeRule, Scenario};
use crate::store::fingerprint::RunFingerprint;
use crate::store::meta::{RunState, TapMethod};
use crate::store::verdict::{Verdict, VerdictOutcome};
use crate::store::{LOG, META, RunEvidence};

/// All that the judge makes of a run.
pub struct RunJudgement {
    pub verdict: Verdict,
    pub fingerprint: RunFingerprint,
    pub timeline: RunTimeline,
    /// A draft for each failure that a gap could excuse, with the name of its check.
    pub gap_drafts: Vec<(String, GapDraft)>,
}

/// Judges a run by a scenario whose placeholders are not filled yet. It fails only if the log cannot be read.
pub fn judge(
    evidence: &RunEvidence,
    scenario: &Scenario,
    standards: &GapsAndMappings,
    options: &JudgeOptions,
) -> Result<RunJudgement> {
    let case = JudgeContext::new(evidence, scenario, standards, options);
    let meta = case.meta;
    let mut examiner = VerdictBuilder {
        case: &case,
        verdict: Verdict::new(
            meta.run.scenario.as_deref().unwrap_or_default(),
            VerdictOutcome::Pass,
        ),
        findings: FindingCollector::default(),
        survey: LogContentCounts::default(),
        ledger: ComparisonLedger::new(&case),
    };
    safety::check(meta, &mut examiner.ledger, &mut examiner.findings);
    match (unfinished(&case), &meta.conduct.failure) {
        (Some(reason), _) => examiner.abandoned(reason)?,
        (None, Some(failure)) => examiner.never_started(failure)?,
        (None, None) if meta.run.canary.is_none() => {
            return Err(
                UserError::new(format!("{META} is damaged: it has no canary"))
                    .with_fix("restore the file or run the scenario again"),
            );
        }
        (None, None) => examiner.session()?,
    }
    Ok(examiner.conclude())
}

/// Why the run says nothing about Beacon, if it never reached its end.
fn unfinished(case: &JudgeContext<'_>) -> Option<String> {
    let meta = case.meta;
    let plain = match meta.run.state {
        Some(RunState::Finished) => return None,
        Some(RunState::Aborted) if meta.conduct.failure.is_some() => return None,
        Some(RunState::Interrupted) => "the run was interrupted",
        Some(RunState::Running) => "the run was killed before it finished",
        Some(RunState::Aborted) | None => "the run was aborted before it finished",
    };
    let what = meta.run.error.clone().unwrap_or_else(|| plain.to_owned());
    Some(
        UserError {
            fix: meta.run.error_fix.clone(),
            ..UserError::new(what)
        }
        .to_string(),
    )
}

/// Gathers a verdict.
struct VerdictBuilder<'a> {
    case: &'a JudgeContext<'a>,
    verdict: Verdict,
    findings: FindingCollector,
    survey: LogContentCounts,
    ledger: ComparisonLedger<'a>,
}

/// The checks that read the log line by line.
struct LogLineCheckers<'a> {
    capture: Option<CaptureChecker<'a>>,
    expectations: ExpectationChecker<'a>,
    forwarded: Option<ForwardingChecker<'a>>,
    invariants: LogInvariantChecker<'a>,
    leaks: ApiKeyLeakScanner,
    secrets: PlantedSecretScanner,
    sentinel_write: SentinelWriteChecker,
}

impl<'a> VerdictBuilder<'a> {
    fn decide(&mut self, outcome: VerdictOutcome, reason: String) {
        (self.verdict.outcome, self.verdict.reason) = (outcome, Some(reason));
    }

    fn abandoned(&mut self, reason: String) -> Result<()> {
        ApiKeyLeakScanner::new(self.case)?.report(
            self.case.meta,
            &mut self.ledger,
            &mut self.findings,
        );
        // Of course nothing was checked; only harm already done is news.
        self.findings.keep_only_failures();
        self.decide(VerdictOutcome::Error, reason);
        Ok(())
    }

    fn never_started(&mut self, failure: &str) -> Result<()> {
        ApiKeyLeakScanner::new(self.case)?.report(
            self.case.meta,
            &mut self.ledger,
            &mut self.findings,
        );
        let failure = printable(failure);
        let mut lines = failure.lines();
        let summary = lines.next().unwrap_or_default();
        let check = NamedCheck::new(JudgeRule::Safety, "beacon.started");
        if let Some(finding) = self.ledger.fail_check(check, summary, &mut self.findings) {
            finding
                .set_why("A Beacon that does not start or install records nothing.")
                .add_notes(lines.take(20));
        }
        Ok(())
    }

    fn session(&mut self) -> Result<()> {
        let case = self.case;
        match &case.evidence.log {
            Some(log) => self.log(log)?,
            None => {
                ApiKeyLeakScanner::new(case)?.report(
                    case.meta,
                    &mut self.ledger,
                    &mut self.findings,
                );
                self.decide(
                    VerdictOutcome::Fail,
                    format!("there is no log: the run has no {LOG}"),
                );
            }
        }
        if !case.is_replay() {
            install_probes::check(
                case.install_plan().as_ref(),
                case.meta,
                &mut self.ledger,
                &mut self.findings,
            );
        }
        commands::check(case, &mut self.ledger, &mut self.findings);
        self.ledger.report(&mut self.findings);
        process_health::check(case, &mut self.ledger, &mut self.findings);
        [self.verdict.known_gaps, self.verdict.fixed_gaps] = self.ledger.occurred_and_fixed_gaps();
        self.verdict
            .rules_fired
            .clone_from(&case.evidence.rules_fired);
        self.flawed_evidence();
        Ok(())
    }

    fn log(&mut self, log: &BeaconLog) -> Result<()> {
        let (case, stand_in) = (self.case, self.case.meta.setup.stand_in.as_deref());
        let mut readers = LogLineCheckers {
            capture: if stand_in.is_none() {
                CaptureChecker::begin(case, &mut self.ledger, &mut self.findings)
            } else {
                None
            },
            expectations: ExpectationChecker::new(case),
            forwarded: ForwardingChecker::begin(case, &mut self.findings)?,
            invariants: LogInvariantChecker::new(case.mappings),
            leaks: ApiKeyLeakScanner::new(case)?,
            secrets: PlantedSecretScanner::new(case)?,
            sentinel_write: SentinelWriteChecker::new(case),
        };
        log.for_each_event(|line, parsed| self.line(line, parsed, &mut readers))?;

        let (ledger, findings) = (&mut self.ledger, &mut self.findings);
        let captured = readers
            .capture
            .map(|capture| capture.finish(ledger, findings));
        let rules_ran = captured.is_some();
        CaptureSummary {
            sent_histogram: self.verdict.sent_histogram,
            unchecked_fields: self.verdict.unchecked,
        } = captured.unwrap_or_default();
        readers
            .invariants
            .report(rules_ran || stand_in.is_some(), ledger, findings);
        readers.leaks.report(case.meta, ledger, findings);
        // A proxy is in the path, so its failure may be why the log lacks what is expected.
        if case.meta.tap.error.is_some()
            && case.meta.tap.method != Some(TapMethod::Packets)
            && case.sent.entries.is_empty()
        {
            return Ok(());
        }
        if let Some(harness) = stand_in {
            stand_in::finish(case, harness, ledger, findings);
        } else if let Some(reason) = agent_activity::check_inconclusive(case, findings) {
            self.decide(VerdictOutcome::Inconclusive, reason);
            return Ok(());
        }
        readers
            .forwarded
            .into_iter()
            .for_each(|forwarded| forwarded.finish(ledger, findings));
        readers.sentinel_write.report(ledger, findings);
        readers.secrets.finish(case, ledger, findings);
        readers
            .expectations
            .report(log, rules_ran, ledger, findings)?;
        detection::check(case, rules_ran, ledger, findings);
        Ok(())
    }

    fn line(
        &mut self,
        line: &NumberedLine<'_>,
        parsed: &ParsedLogLine<'_>,
        readers: &mut LogLineCheckers<'_>,
    ) {
        self.survey.lines += 1;
        readers.invariants.check_line_size(line, &mut self.ledger);
        if line.is_too_long {
            return;
        }
        let masked = readers.leaks.scan_and_mask_line(line.number, &line.text);
        readers.secrets.scan_line(
            line.number,
            masked.as_deref().unwrap_or(&line.text),
            &mut self.ledger,
        );
        match &masked {
            Some(masked) => self.event(line, &LoggedEvent::parse(masked), readers),
            None => self.event(line, parsed, readers),
        }
    }

    fn event(
        &mut self,
        line: &NumberedLine<'_>,
        parsed: &ParsedLogLine<'_>,
        readers: &mut LogLineCheckers<'_>,
    ) {
        match parsed {
            Err(complaint) => {
                readers
                    .invariants
                    .record_undecodable(line.number, complaint, &mut self.ledger)
            }
            Ok(event) => {
                self.survey.count_event(event);
                readers.expectations.observe_event(line.number, event);
                readers
                    .forwarded
                    .iter_mut()
                    .for_each(|forwarded| forwarded.observe_event(line.number, event));
                readers
                    .invariants
                    .observe_event(line.number, event, &mut self.ledger);
                readers.sentinel_write.observe_event(line.number, event);
                if self.case.meta.setup.stand_in.is_some() {
                    stand_in::check_event(self.case, line.number, event, &mut self.ledger);
                }
                readers.capture.iter_mut().for_each(|capture| {
                    capture.observe_event(line.number, event, &mut self.ledger)
                });
            }
        }
    }

    /// Evidence that a run should have and lacks is never a pass. What the rest shows may still make it a FAIL.
    fn flawed_evidence(&mut self) {
        let flaws: Vec<&str> = self.case.evidence.coverage.problems().collect();
        let Some(first) = flaws.first() else { return };
        self.findings
            .warn(
                "evidence.whole",
                format!("some checks could not be made: {}", flaws.join("; ")),
            )
            .set_why("Restore the run's files, or run the scenario again.")
            .add_evidence(
                self.case
                    .evidence
                    .stderr_tail
                    .iter()
                    .filter(|_| self.case.meta.tap.error.is_some())
                    .cloned(),
            );
        if self.verdict.outcome != VerdictOutcome::Fail {
            self.decide(
                VerdictOutcome::Error,
                format!("the evidence is not whole: {first}"),
            );
        }
    }

    fn conclude(self) -> RunJudgement {
        let Self {
            case,
            mut verdict,
            findings,
            survey,
            mut ledger,
        } = self;
        let gap_drafts = ledger.take_gap_drafts(&findings);
        findings.move_into(&mut verdict);
        (verdict.beacon_tested, verdict.meta) = (case.is_testing_beacon(), case.meta.to_strings());
        (verdict.event_count, verdict.action_histogram) = (survey.lines, survey.actions.clone());
        verdict.real_agent = case.meta.setup.stand_in.is_none();
        verdict.harness_names.clone_from(&survey.harnesses);
        verdict.finalize_outcome();
        if matches!(verdict.outcome, VerdictOutcome::Pass | VerdictOutcome::Fail)
            && verdict.event_count > 0
        {
            verdict.capabilities = ledger.capabilities;
        }
        let fingerprint = RunFingerprint {
            scenario: verdict.scenario.clone(),
            outcome: verdict.outcome,
            populated_fields: Some(survey.tracked_field_counts()),
            actions: Some(survey.actions),
            harnesses: Some(survey.harnesses),
            event_count: survey.lines,
            quiescence_seconds: case.meta.session.quiescence_seconds.clone(),
        };
        RunJudgement {
            verdict,
            fingerprint,
            timeline: ledger.timeline.finish(),
            gap_drafts,
        }
    }
}
