//! One pass over a run's files, through every check.

use std::path::PathBuf;

use super::capture::{Books, Capture, Secrets};
use super::did::Did;
use super::expectation::Matcher;
use super::findings::Findings;
use super::gate::{self, SentinelWrite};
use super::invariants::Invariants;
use super::leak::Leaks;
use super::ledger::Ledger;
use super::live::check_name;
use super::survey::Survey;
use super::timeline::Timeline;
use super::{Evidence, Options, Outcome, Severity, Verdict, ci_exec, detection, install, safety};
use crate::event::log::Event;
use crate::event::reader::{Parsed, each_event};
use crate::problem::{Problem, Result};
use crate::scenario::{Expectation, Gap, Only, Scenario};
use crate::store::fingerprint::Fingerprint;
use crate::store::meta::{Meta, ModelKind, Observed, RunState};
use crate::store::{self, SavedRun};
use crate::text::{count, printable};

/// A run and what it is judged by. A mutation swaps parts of it for damaged ones.
#[derive(Clone)]
pub struct Case<'a> {
    pub run: &'a SavedRun,
    pub meta: Meta,
    pub log: PathBuf,
    pub otlp: PathBuf,
    /// Expanded.
    pub scenario: Scenario,
    /// Those that may excuse something in this run.
    pub gaps: &'a [Gap],
    pub options: &'a Options,
    /// A made-up key that a mutation put in the log.
    pub planted: Option<String>,
}

pub struct Examined {
    pub verdict: Verdict,
    pub fingerprint: Fingerprint,
    pub timeline: Timeline,
}

impl<'a> Case<'a> {
    pub fn new(run: &'a SavedRun, scenario: &Scenario, gaps: &'a [Gap], options: &'a Options) -> Self {
        let excusable = !options.no_known_gaps && run.meta.beacon_tested != Observed::No;
        Self {
            run,
            meta: run.meta.clone(),
            log: run.file(store::LOG),
            otlp: run.file(store::OTLP),
            scenario: scenario.expand(run.meta.canary.as_deref().unwrap_or_default()),
            gaps: if excusable { gaps } else { &[] },
            options,
            planted: None,
        }
    }

    /// Whether an expectation applies to the kind of model that this run had.
    pub fn judges(&self, expectation: &Expectation) -> bool {
        let scripted = self.meta.model == Some(ModelKind::Scripted);
        expectation.only.is_none_or(|only| scripted == (only == Only::Scripted))
    }

    pub fn examine(&self) -> Result<Examined> {
        let meta = &self.meta;
        let mut verdict = Verdict::new(self.run.scenario_id(), Outcome::Pass);
        let (mut findings, mut survey) = (Findings::default(), Survey::default());
        let mut timeline = Timeline::default();
        safety::check(meta, &mut findings);

        if let Some(reason) = self.unfinished() {
            Leaks::new(self).report(meta, &mut findings);
            // Of course nothing was checked; only harm already done is news.
            findings.found.retain(|finding| finding.severity == Severity::Fail);
            findings.passed.clear();
            (verdict.outcome, verdict.reason) = (Outcome::Error, Some(reason));
        } else if let Some(failure) = &meta.beacon_failure {
            Leaks::new(self).report(meta, &mut findings);
            let failure = printable(failure);
            let mut lines = failure.lines();
            findings
                .fail("beacon.started", lines.next().unwrap_or_default())
                .why("A Beacon that does not start or install records nothing.")
                .notes(lines.take(20));
        } else if meta.canary.is_none() {
            let what = format!("{} is damaged: it has no canary", self.run.path.join(store::META).display());
            return Err(Problem::new(what).fix("restore the file or run the scenario again"));
        } else {
            timeline = self.examine_session(&mut verdict, &mut survey, &mut findings)?;
        }

        verdict.findings = findings.found;
        verdict.passed = findings.passed;
        verdict.beacon_tested = meta.beacon_tested != Observed::No;
        verdict.meta = meta.to_strings();
        (verdict.event_count, verdict.action_histogram) = (survey.lines, survey.actions.clone());
        verdict.harness_names.clone_from(&survey.harnesses);
        let fingerprint = Fingerprint {
            scenario: verdict.scenario.clone(),
            outcome: verdict.outcome,
            populated_fields: Some(survey.tracked_fields()),
            actions: Some(survey.actions),
            harnesses: Some(survey.harnesses),
            event_count: survey.lines,
            quiescence_seconds: meta.quiescence_seconds.clone(),
        };
        let mut examined = Examined { verdict, fingerprint, timeline };
        examined.settle();
        Ok(examined)
    }

    /// Why the run says nothing about Beacon, if it never reached its end.
    fn unfinished(&self) -> Option<String> {
        let meta = &self.meta;
        let probed = [meta.sentinel_probed, meta.session_known].iter().any(|seen| *seen != Observed::Unknown);
        let plain = match meta.run_state {
            Some(RunState::Finished) => return None,
            Some(RunState::Aborted) if meta.beacon_failure.is_some() => return None,
            None if meta.format_version.is_none() && (probed || self.log.exists()) => return None,
            Some(RunState::Interrupted) => "the run was interrupted",
            Some(RunState::Running) => "the run was killed before it finished",
            Some(RunState::Aborted) | None => "the run was aborted before it finished",
        };
        let what = meta.error.clone().unwrap_or_else(|| plain.to_owned());
        Some(Problem { what, fix: meta.error_fix.clone() }.to_string())
    }

    fn examine_session(&self, verdict: &mut Verdict, survey: &mut Survey, findings: &mut Findings) -> Result<Timeline> {
        let did = Did::read(self.run)?;
        let mut ledger = Ledger::new(self.gaps);
        let mut timeline = Timeline::default();
        let mut capture = Capture::begin(self, &did, &mut timeline, findings)?;
        let mut books = Books { ledger: &mut ledger, timeline: &mut timeline };
        let mut secrets = Secrets::new(self)?;
        let mut invariants = Invariants::default();
        let mut leaks = Leaks::new(self);
        let mut sentinel_write = SentinelWrite::new(self, &did);
        let mut matchers: Vec<Matcher> = self.scenario.expect.iter().map(Matcher::new).collect();

        let has_log = self.log.exists();
        if has_log {
            each_event(&self.log, |line, parsed| {
                survey.lines += 1;
                invariants.line(line);
                if line.too_long {
                    return;
                }
                let (number, masked) = (line.number, leaks.line(line.number, &line.text));
                secrets.line(number, masked.as_deref().unwrap_or(&line.text), books.ledger);
                let mut check = |parsed: &Parsed<'_>| match parsed {
                    Err(complaint) => invariants.undecodable(number, complaint),
                    Ok(event) => {
                        survey.event(event);
                        matchers.iter_mut().for_each(|matcher| matcher.feed(number, event));
                        invariants.event(number, event);
                        sentinel_write.event(number, event);
                        capture.iter_mut().for_each(|capture| capture.event(number, event, &mut books));
                    }
                };
                match &masked {
                    Some(masked) => check(&Event::parse(masked)),
                    None => check(parsed),
                }
            })?;
        }
        let sent = capture.filter(|_| has_log).and_then(|capture| capture.finish(&mut books, findings));
        if has_log {
            invariants.report(sent.is_some(), findings);
        }
        leaks.report(&self.meta, findings);

        let fired = detection::rules_fired(self.run)?;
        if !has_log {
            (verdict.outcome, verdict.reason) =
                (Outcome::Fail, Some(format!("there is no log: the run has no {}", store::LOG)));
        } else if let Some(reason) = gate::check(self, &did, findings) {
            (verdict.outcome, verdict.reason) = (Outcome::Inconclusive, Some(reason));
        } else {
            sentinel_write.report(findings);
            secrets.finish(&mut ledger, findings);
            self.report_expectations(&matchers, sent.is_some(), &mut ledger, findings);
            detection::check(self, fired.as_deref(), findings);
        }
        if self.meta.replay_of.is_none() {
            install::check(self.scenario.install.as_ref(), &self.meta, &mut ledger, findings);
        }
        ledger.report(self.meta.claude_version.as_deref(), findings);
        ci_exec::check(&self.meta, findings);
        [verdict.known_gaps, verdict.fixed_gaps] = ledger.gaps();
        verdict.rules_fired = fired;
        verdict.sent_histogram = sent.unwrap_or_default();
        timeline.close();
        Ok(timeline)
    }

    fn report_expectations(
        &self,
        matchers: &[Matcher],
        rules_ran: bool,
        ledger: &mut Ledger<'_>,
        findings: &mut Findings,
    ) {
        let judged: Vec<(usize, &Matcher)> =
            matchers.iter().enumerate().filter(|(_, one)| self.judges(&one.expectation)).collect();
        if judged.is_empty() {
            findings.warn("expect", "no expectation applies to this kind of model");
        } else if judged.len() < matchers.len() {
            let others = count(matchers.len() - judged.len(), "expectation");
            findings.info("expect", format!("{others} for another kind of model went unjudged"));
        }
        for (index, matcher) in judged {
            let Expectation { action, optional, known_gap, why, .. } = &matcher.expectation;
            let check = check_name(index, action);
            if matcher.is_met() {
                findings.pass(check, format!("{} × {}", matcher.matched.count, matcher.wanted()));
                continue;
            }
            let (summary, evidence) = matcher.explain();
            let miss = || Evidence::note(format!("{check}: {summary}"));
            // A gap spoils an event. It never explains why there is none.
            if matcher.candidates > 0 && known_gap.as_ref().is_some_and(|gap| ledger.excuse(gap, rules_ran, miss)) {
                continue;
            }
            let (severity, summary) =
                if *optional { (Severity::Info, format!("optional: {summary}")) } else { (Severity::Fail, summary) };
            let suspects = ledger
                .shown_by(&self.scenario.id)
                .filter(|_| !optional && known_gap.is_none() && matcher.candidates > 0);
            let hints = suspects.map(|gap| {
                format!(
                    "the known gap {gap} occurred too; if it is the cause, add `known_gap: {gap}` to this expectation"
                )
            });
            findings.add(severity, check, summary).why(why.trim()).evidence(evidence).notes(hints);
        }
    }
}

impl Examined {
    /// Orders the findings, and lets any failure among them decide the outcome.
    pub fn settle(&mut self) {
        let verdict = &mut self.verdict;
        verdict.findings.sort_by_key(|finding| finding.severity);
        let failures: Vec<&str> = verdict.with(Severity::Fail).map(|finding| finding.summary.as_str()).collect();
        if let [first, others @ ..] = failures.as_slice() {
            let more = if others.is_empty() {
                String::new()
            } else {
                format!(", and {}", count(others.len(), "more failure"))
            };
            (verdict.outcome, verdict.reason) = (Outcome::Fail, Some(format!("{first}{more}")));
        }
        self.fingerprint.outcome = verdict.outcome;
    }
}
