//! One pass over a run's log, through every check.

use super::capture::{Capture, Captured};
use super::case::{Case, Options};
use super::expectations::Expectations;
use super::findings::Findings;
use super::forward::Forwarded;
use super::gate::{self, SentinelWrite};
use super::invariants::Invariants;
use super::leak::Leaks;
use super::ledger::Ledger;
use super::secrets::Secrets;
use super::sketch::GapDraft;
use super::survey::Survey;
use super::timeline::Timeline;
use super::wording::rule_check;
use super::{commands, conduct, detection, install, safety, stand_in};
use crate::base::problem::{Problem, Result};
use crate::base::text::printable;
use crate::format::record::Log;
use crate::format::record::lines::Line;
use crate::format::record::logged::Event;
use crate::format::record::reader::Parsed;
use crate::format::scenario::{Scenario, Standards};
use crate::store::fingerprint::Fingerprint;
use crate::store::meta::{Observed, RunState, TapMethod};
use crate::store::verdict::{Outcome, Severity, Verdict};
use crate::store::{Evidence, LOG, META};

/// All that the judge makes of a run.
pub struct Judgement {
    pub verdict: Verdict,
    pub fingerprint: Fingerprint,
    pub timeline: Timeline,
    /// One for each finding of a broken rule, with its check.
    pub sketches: Vec<(String, GapDraft)>,
}

/// Judges a run by a scenario whose placeholders are not filled yet. It fails only if the log cannot be read.
pub fn judge(
    evidence: &Evidence,
    scenario: &Scenario,
    standards: &Standards,
    options: &Options,
) -> Result<Judgement> {
    let case = Case::new(evidence, scenario, standards, options);
    let meta = case.meta;
    let mut examiner = Examiner {
        case: &case,
        verdict: Verdict::new(
            meta.run.scenario.as_deref().unwrap_or_default(),
            Outcome::Pass,
        ),
        findings: Findings::default(),
        survey: Survey::default(),
        ledger: Ledger::new(&case),
    };
    safety::check(meta, &mut examiner.findings);
    match (unfinished(&case), &meta.conduct.failure) {
        (Some(reason), _) => examiner.abandoned(reason)?,
        (None, Some(failure)) => examiner.never_started(failure)?,
        (None, None) if meta.run.canary.is_none() => {
            return Err(Problem::new(format!("{META} is damaged: it has no canary"))
                .fix("restore the file or run the scenario again"));
        }
        (None, None) => examiner.session()?,
    }
    Ok(examiner.conclude())
}

/// Why the run says nothing about Beacon, if it never reached its end.
fn unfinished(case: &Case<'_>) -> Option<String> {
    let meta = case.meta;
    let probed = [meta.session.sentinel_probed, meta.session.known]
        .iter()
        .any(|seen| *seen != Observed::Unknown);
    let plain = match meta.run.state {
        Some(RunState::Finished) => return None,
        Some(RunState::Aborted) if meta.conduct.failure.is_some() => return None,
        None if meta.run.format_version.is_none() && (probed || case.evidence.log.is_some()) => {
            return None;
        }
        Some(RunState::Interrupted) => "the run was interrupted",
        Some(RunState::Running) => "the run was killed before it finished",
        Some(RunState::Aborted) | None => "the run was aborted before it finished",
    };
    let what = meta.run.error.clone().unwrap_or_else(|| plain.to_owned());
    Some(
        Problem {
            what,
            fix: meta.run.error_fix.clone(),
        }
        .to_string(),
    )
}

/// Gathers a verdict.
struct Examiner<'a> {
    case: &'a Case<'a>,
    verdict: Verdict,
    findings: Findings,
    survey: Survey,
    ledger: Ledger<'a>,
}

/// The checks that read the log line by line.
struct Readers<'a> {
    capture: Option<Capture<'a>>,
    expectations: Expectations<'a>,
    forwarded: Option<Forwarded<'a>>,
    invariants: Invariants<'a>,
    leaks: Leaks,
    secrets: Secrets,
    sentinel_write: SentinelWrite,
}

impl<'a> Examiner<'a> {
    fn decide(&mut self, outcome: Outcome, reason: String) {
        (self.verdict.outcome, self.verdict.reason) = (outcome, Some(reason));
    }

    fn abandoned(&mut self, reason: String) -> Result<()> {
        Leaks::new(self.case)?.report(self.case.meta, &mut self.findings);
        // Of course nothing was checked; only harm already done is news.
        self.findings
            .found
            .retain(|finding| finding.severity == Severity::Fail);
        self.findings.passed.clear();
        self.decide(Outcome::Error, reason);
        Ok(())
    }

    fn never_started(&mut self, failure: &str) -> Result<()> {
        Leaks::new(self.case)?.report(self.case.meta, &mut self.findings);
        let failure = printable(failure);
        let mut lines = failure.lines();
        self.findings
            .fail("beacon.started", lines.next().unwrap_or_default())
            .why("A Beacon that does not start or install records nothing.")
            .notes(lines.take(20));
        Ok(())
    }

    fn session(&mut self) -> Result<()> {
        let case = self.case;
        match &case.evidence.log {
            Some(log) => self.log(log)?,
            None => {
                Leaks::new(case)?.report(case.meta, &mut self.findings);
                self.decide(
                    Outcome::Fail,
                    format!("there is no log: the run has no {LOG}"),
                );
            }
        }
        if !case.is_replay() {
            install::check(
                case.install().as_ref(),
                case.meta,
                &mut self.ledger,
                &mut self.findings,
            );
        }
        commands::check(case, &mut self.ledger, &mut self.findings);
        self.ledger.report(&mut self.findings);
        conduct::check(case, &self.ledger, &mut self.findings);
        [self.verdict.known_gaps, self.verdict.fixed_gaps] = self.ledger.gaps();
        self.verdict
            .rules_fired
            .clone_from(&case.evidence.rules_fired);
        self.flawed_evidence();
        Ok(())
    }

    fn log(&mut self, log: &Log) -> Result<()> {
        let (case, stand_in) = (self.case, self.case.meta.setup.stand_in.as_deref());
        let mut readers = Readers {
            capture: if stand_in.is_none() {
                Capture::begin(case, &mut self.ledger, &mut self.findings)
            } else {
                None
            },
            expectations: Expectations::new(case),
            forwarded: Forwarded::begin(case, &mut self.findings)?,
            invariants: Invariants::new(case.mappings),
            leaks: Leaks::new(case)?,
            secrets: Secrets::new(case)?,
            sentinel_write: SentinelWrite::new(case),
        };
        log.each_event(|line, parsed| self.line(line, parsed, &mut readers))?;

        let (ledger, findings) = (&mut self.ledger, &mut self.findings);
        let captured = readers
            .capture
            .map(|capture| capture.finish(ledger, findings));
        let rules_ran = captured.is_some();
        Captured {
            sent_histogram: self.verdict.sent_histogram,
            unchecked: self.verdict.unchecked,
        } = captured.unwrap_or_default();
        readers
            .invariants
            .report(rules_ran || stand_in.is_some(), findings);
        readers.leaks.report(case.meta, findings);
        // A proxy is in the path, so its failure may be why the log lacks what is expected.
        if case.meta.tap.error.is_some()
            && case.meta.tap.method != Some(TapMethod::Packets)
            && case.sent.records.is_empty()
        {
            return Ok(());
        }
        if let Some(harness) = stand_in {
            stand_in::finish(case, harness, ledger, findings);
        } else if let Some(reason) = gate::check(case, findings) {
            self.decide(Outcome::Inconclusive, reason);
            return Ok(());
        }
        readers
            .forwarded
            .into_iter()
            .for_each(|forwarded| forwarded.finish(ledger, findings));
        readers.sentinel_write.report(findings);
        readers.secrets.finish(case, ledger, findings);
        readers
            .expectations
            .report(log, rules_ran, ledger, findings)?;
        detection::check(case, rules_ran, ledger, findings);
        Ok(())
    }

    fn line(&mut self, line: &Line<'_>, parsed: &Parsed<'_>, readers: &mut Readers<'_>) {
        self.survey.lines += 1;
        readers.invariants.line(line);
        if line.too_long {
            return;
        }
        let masked = readers.leaks.line(line.number, &line.text);
        readers.secrets.line(
            line.number,
            masked.as_deref().unwrap_or(&line.text),
            &mut self.ledger,
        );
        match &masked {
            Some(masked) => self.event(line, &Event::parse(masked), readers),
            None => self.event(line, parsed, readers),
        }
    }

    fn event(&mut self, line: &Line<'_>, parsed: &Parsed<'_>, readers: &mut Readers<'_>) {
        match parsed {
            Err(complaint) => readers.invariants.undecodable(line.number, complaint),
            Ok(event) => {
                self.survey.event(event);
                readers.expectations.event(line.number, event);
                readers
                    .forwarded
                    .iter_mut()
                    .for_each(|forwarded| forwarded.event(line.number, event));
                readers.invariants.event(line.number, event);
                readers.sentinel_write.event(line.number, event);
                if self.case.meta.setup.stand_in.is_some() {
                    stand_in::event(self.case, line.number, event, &mut self.ledger);
                }
                readers
                    .capture
                    .iter_mut()
                    .for_each(|capture| capture.event(line.number, event, &mut self.ledger));
            }
        }
    }

    /// Evidence that a run should have and lacks is never a pass. What the rest shows may still make it a FAIL.
    fn flawed_evidence(&mut self) {
        let flaws: Vec<&str> = self.case.evidence.coverage.flaws().collect();
        let Some(first) = flaws.first() else { return };
        self.findings
            .warn(
                "evidence.whole",
                format!("some checks could not be made: {}", flaws.join("; ")),
            )
            .why("Restore the run's files, or run the scenario again.")
            .evidence(
                self.case
                    .evidence
                    .stderr
                    .iter()
                    .filter(|_| self.case.meta.tap.error.is_some())
                    .cloned(),
            );
        if self.verdict.outcome != Outcome::Fail {
            self.decide(
                Outcome::Error,
                format!("the evidence is not whole: {first}"),
            );
        }
    }

    fn conclude(self) -> Judgement {
        let Self {
            case,
            mut verdict,
            findings,
            survey,
            ledger,
        } = self;
        (verdict.findings, verdict.passed) = (findings.found, findings.passed);
        (verdict.beacon_tested, verdict.meta) = (case.tests_beacon(), case.meta.to_strings());
        (verdict.event_count, verdict.action_histogram) = (survey.lines, survey.actions.clone());
        verdict.real_agent = case.meta.setup.stand_in.is_none();
        verdict.harness_names.clone_from(&survey.harnesses);
        verdict.conclude();
        if matches!(verdict.outcome, Outcome::Pass | Outcome::Fail) && verdict.event_count > 0 {
            verdict.capabilities = ledger.capabilities;
        }
        let fingerprint = Fingerprint {
            scenario: verdict.scenario.clone(),
            outcome: verdict.outcome,
            populated_fields: Some(survey.tracked_fields()),
            actions: Some(survey.actions),
            harnesses: Some(survey.harnesses),
            event_count: survey.lines,
            quiescence_seconds: case.meta.session.quiescence_seconds.clone(),
        };
        let sketches = ledger
            .sketches
            .into_iter()
            .map(|((rule, _), sketch)| (rule_check(rule), sketch))
            .collect();
        Judgement {
            verdict,
            fingerprint,
            timeline: ledger.timeline.finish(),
            sketches,
        }
    }
}
