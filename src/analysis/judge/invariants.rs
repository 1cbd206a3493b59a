//! Checks the *invariants* of Beacon's log: what must be true of every line, whatever the scenario.
//!
//! A line fails the run if it cannot be decoded, or has no action or readable time. How large it
//! may be and what else makes it valid are conventions, which the mappings describe. An event that
//! is out of order or has an unknown action is only reported.
//!
//! The *ledger* records the result of each check. It excuses a failure that matches a *known gap*,
//! which is a confirmed fault of Beacon or of the agent.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::comparison::{ComparisonBasis, NamedCheck};
use super::context::JudgeContext;
use super::ledger::findings::{CitedOccurrences, FindingCollector};
use super::ledger::{ComparisonLedger, UnexcusedFailure};
use super::line_rules::{EventSizeLimit, FieldValidator};
use super::observation::{
    ConventionObservation, ConventionSubject, ObservationScope, ObservedFieldValue, ObservedForm,
};
use super::quoting::quote;
use crate::base::text::{excerpt, pluralize};
use crate::format::record::did::RunFileLine;
use crate::format::record::json_lines::{MAX_LOG_LINE_BYTES, NumberedLine};
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::{ACTION_FIELD, WHOLE_EVENT};
use crate::store::LOG;
use crate::store::verdict::EvidenceCitation;

/// How far an event may be behind an earlier line before it counts as out of order.
const MAX_TIME_BEHIND: SignedDuration = SignedDuration::from_secs(5);

/// The name and the wording of one invariant's check.
struct InvariantWording {
    check: &'static str,
    /// The summary when no line violates the invariant.
    passed: &'static str,
    /// The end of the summary when some lines do. It follows a count, such as "3 lines".
    violated: &'static str,
    /// Why a violation matters.
    why: &'static str,
}

impl InvariantWording {
    fn violation_summary(&self, lines: &CitedOccurrences) -> String {
        format!("{} {}", pluralize(lines.count, "line"), self.violated)
    }
}

const PARSEABLE: InvariantWording = InvariantWording {
    check: "invariant.jsonl_parseable",
    passed: "every line of the log can be parsed",
    violated: "of the log cannot be parsed",
    why: "A program that reads the log skips such a line, or stops at it.",
};
const SCHEMA_VALID: InvariantWording = InvariantWording {
    check: "invariant.schema_valid",
    passed: "every event is valid",
    violated: "of the log failed validation",
    why: "Beacon's own validation rejects such an event.",
};
const EVENT_SIZE: InvariantWording = InvariantWording {
    check: "invariant.event_size",
    passed: "no line of the log is over the size limit",
    violated: "of the log exceeded the size limit",
    why: "Programs that read the log rely on Beacon's limit on the length of a line.",
};
const TIMESTAMP_PARSEABLE: InvariantWording = InvariantWording {
    check: "invariant.timestamp_parseable",
    passed: "every timestamp is valid RFC 3339",
    violated: "of the log had no valid RFC 3339 timestamp",
    why: "Threat rules that correlate events need their timestamps.",
};
const TIMESTAMP_ORDER: InvariantWording = InvariantWording {
    check: "invariant.timestamp_order",
    passed: "timestamps never go back by more than 5 s",
    violated: "of the log went back in time by more than 5 s",
    why: "Threat rules about sequences may see these events in the wrong order.",
};
const KNOWN_ACTION: InvariantWording = InvariantWording {
    check: "invariant.known_actions",
    passed: "every event has a known action",
    violated: "of the log had an unknown action",
    why: "Either Beacon has a new action, or one is misspelt and no threat rule will match it.",
};

/// An invariant whose violation fails the run, with the violations that have been found so far.
struct RequiredInvariant {
    wording: InvariantWording,
    /// The lines that violate the invariant and that no known gap excuses.
    violations: CitedOccurrences,
    /// The token that the ledger returns for an unexcused violation, which is needed to report a
    /// FAIL. `None` while `violations` is empty.
    failure: Option<UnexcusedFailure>,
    /// Whether a known gap has excused a violation.
    has_excused_lines: bool,
    /// Whether a line differs from a convention that was written for another build.
    has_other_conventions: bool,
}

impl RequiredInvariant {
    fn new(wording: InvariantWording) -> Self {
        Self {
            wording,
            violations: CitedOccurrences::default(),
            failure: None,
            has_excused_lines: false,
            has_other_conventions: false,
        }
    }

    /// Records a line that violates the invariant. `field` is empty if the whole line is at fault.
    fn record_violation(
        &mut self,
        line: usize,
        field: &str,
        error: &str,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let check = self.describe_violation(line, field, error);
        self.record_failed_check(line, check, ledger);
    }

    /// Returns the failed check for a line, as one of a fact.
    fn describe_violation<'c>(
        &self,
        line: usize,
        field: &'c str,
        error: &'c str,
    ) -> NamedCheck<'c> {
        let mut check =
            NamedCheck::new(JudgeRule::Invariant, self.wording.check).with_logged(error);
        check.comparison.place = Some(RunFileLine { file: LOG, line });
        check.comparison.field = field;
        check
    }

    /// Records a check that [`Self::describe_violation`] made.
    fn record_failed_check(
        &mut self,
        line: usize,
        check: NamedCheck<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let Some(failure) = ledger.record_failed_check(check) else {
            if ledger.would_excuse(&check.comparison) {
                self.has_excused_lines = true;
            } else {
                self.has_other_conventions = true;
            }
            return;
        };
        let field = check.comparison.field;
        let error = check.comparison.logged.unwrap_or_default();
        self.failure = Some(failure);
        self.violations
            .add(|| EvidenceCitation::at_line(LOG, line, error).with_field(field));
    }

    /// Reports a failure if any violation is unexcused, and otherwise a pass. Only a log with no
    /// violations at all counts as a sign that a gap about this invariant is fixed.
    fn report(self, ledger: &mut ComparisonLedger<'_>, findings: &mut FindingCollector) {
        let wording = self.wording;
        if let Some(failure) = self.failure {
            failure
                .report(wording.violation_summary(&self.violations), findings)
                .set_why(wording.why)
                .add_evidence(self.violations.evidence());
        } else if self.has_other_conventions {
            let summary = format!(
                "{}, apart from this build's different conventions",
                wording.passed
            );
            findings.pass(wording.check, summary);
        } else if self.has_excused_lines {
            findings.pass(
                wording.check,
                format!("{}, apart from known gaps", wording.passed),
            );
        } else {
            ledger.record_passed_check(NamedCheck::new(JudgeRule::Invariant, wording.check));
            findings.pass(wording.check, wording.passed);
        }
    }
}

/// The latest event time so far in one session, for each channel. Events come from the agent's
/// telemetry logs, from its metrics, or directly from a program such as a hook. The channels are
/// flushed separately, so times are in order only within each one.
#[derive(Default)]
struct LatestEventTimes {
    logs: Option<Timestamp>,
    metrics: Option<Timestamp>,
    direct: Option<Timestamp>,
}

impl LatestEventTimes {
    fn for_channel(&mut self, channel: LoggedEventChannel) -> &mut Option<Timestamp> {
        match channel {
            LoggedEventChannel::Logs => &mut self.logs,
            LoggedEventChannel::Metrics => &mut self.metrics,
            LoggedEventChannel::Direct => &mut self.direct,
        }
    }
}

/// Checks each line of a log against the invariants, and collects the violations.
pub struct LogInvariantChecker<'a> {
    context: &'a JudgeContext<'a>,
    /// Whether each event is also compared with what it reports, field by field.
    has_sources: bool,
    size_limit: EventSizeLimit,
    validators: Vec<FieldValidator>,
    /// Every action that a mapping names, sorted.
    known_actions: Vec<&'a str>,
    parseable: RequiredInvariant,
    schema_valid: RequiredInvariant,
    event_size: RequiredInvariant,
    timestamp_parseable: RequiredInvariant,
    out_of_order: CitedOccurrences,
    unknown_action: CitedOccurrences,
    latest_times_by_session: HashMap<String, LatestEventTimes>,
}

impl<'a> LogInvariantChecker<'a> {
    pub fn new(context: &'a JudgeContext<'a>, has_sources: bool) -> Self {
        Self {
            context,
            has_sources,
            size_limit: EventSizeLimit::for_run(context),
            validators: FieldValidator::list_for_run(context),
            known_actions: context.mappings.known_actions(),
            parseable: RequiredInvariant::new(PARSEABLE),
            schema_valid: RequiredInvariant::new(SCHEMA_VALID),
            event_size: RequiredInvariant::new(EVENT_SIZE),
            timestamp_parseable: RequiredInvariant::new(TIMESTAMP_PARSEABLE),
            out_of_order: CitedOccurrences::default(),
            unknown_action: CitedOccurrences::default(),
            latest_times_by_session: HashMap::new(),
        }
    }

    /// Records a violation if the line is over Beacon's size limit for an event.
    pub fn check_line_size(&mut self, line: &NumberedLine<'_>, ledger: &mut ComparisonLedger<'_>) {
        if line.is_too_long {
            self.record_unread_line(line, ledger);
            return;
        }
        if line.length <= self.size_limit.bytes {
            return;
        }

        let error = format!("{} bytes", line.length);
        let expected = format!("at most {} bytes", self.size_limit.bytes);
        let mut check = self.event_size.describe_violation(line.number, "", &error);
        check.comparison.basis = self.size_limit.basis;
        check.comparison.expected = Some(&expected);
        self.event_size
            .record_failed_check(line.number, check, ledger);

        if !ledger.would_excuse(&check.comparison) {
            let subject = ConventionSubject::Limit(WHOLE_EVENT.to_owned());
            ledger.observations.add(&subject, true, || {
                // A run shows only that the limit is at least this, so a round size is guessed.
                let form = ObservedForm::CutAt(line.length.next_power_of_two());
                let scope = ObservationScope::new(self.context, None, "");
                ConventionObservation::new(scope.into(), vec![form])
            });
        }
    }

    /// Records a line that is over our own, much higher limit, above which we do not read it. It is
    /// not searched for leaked API keys either, so no gap or mapping may excuse it.
    fn record_unread_line(&mut self, line: &NumberedLine<'_>, ledger: &mut ComparisonLedger<'_>) {
        let max_mebibytes = MAX_LOG_LINE_BYTES / (1024 * 1024);
        let error = format!(
            "{} bytes; a line over {max_mebibytes} MiB is not read",
            line.length
        );
        let mut check = self.event_size.describe_violation(line.number, "", &error);
        check.comparison.rule = JudgeRule::Safety;
        self.event_size
            .record_failed_check(line.number, check, ledger);
    }

    /// Records a line that could not be parsed as an event, with the parser's `error`.
    pub fn record_undecodable(
        &mut self,
        line: usize,
        error: &str,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        self.parseable
            .record_violation(line, "", &excerpt(error, 160), ledger);
    }

    /// Checks an event's schema, action and time.
    pub fn observe_event(
        &mut self,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let action = event.action();
        if action.is_empty() {
            self.schema_valid
                .record_violation(line, ACTION_FIELD, "is empty", ledger);
        } else {
            self.validate_fields(line, event, ledger);
        }

        if !action.is_empty() && self.known_actions.binary_search(&action).is_err() {
            self.unknown_action.add(|| {
                EvidenceCitation::at_line(LOG, line, quote(action)).with_field("event.action")
            });
        }

        if let Some(time) = event.time() {
            self.check_time_order(line, event, time);
        } else {
            let timestamp = quote(event.text("timestamp"));
            self.timestamp_parseable
                .record_violation(line, "timestamp", &timestamp, ledger);
        }
    }

    /// Records the fields that break a validation rule, up to the first that fails the run.
    fn validate_fields(
        &mut self,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        for validator in &self.validators {
            let path = validator.path();
            let text = event.text(path);
            if validator.allows(text) {
                continue;
            }

            let values = validator.describe_values();
            let error = match &values {
                Some(values) => format!("should be {values}"),
                None => "is empty".to_owned(),
            };
            let mut check = self.schema_valid.describe_violation(line, path, &error);
            check.comparison.basis = validator.basis;
            let is_excused = ledger.would_excuse(&check.comparison);
            let is_warning = validator.basis == ComparisonBasis::OtherBuildsConvention;
            // The warning shows the value that was found beside the one that was expected.
            if is_warning && !is_excused {
                check.comparison.logged = Some(text).filter(|text| !text.is_empty());
                check.comparison.expected = Some(values.as_deref().unwrap_or("a value"));
            }
            self.schema_valid.record_failed_check(line, check, ledger);

            // Where an event has a source, the check of its fields knows more about the value.
            if !self.has_sources && !is_excused {
                let subject = ConventionSubject::Field(path.to_owned());
                let observe = || observe_field(self.context, line, event, text);
                ledger.observations.add(&subject, true, observe);
            }
            if !is_warning && !is_excused {
                return;
            }
        }
    }

    /// Notes an event whose `time` is well behind an earlier event of its session and channel. Also
    /// updates the latest time of that session and channel.
    fn check_time_order(&mut self, line: usize, event: &LoggedEvent<'_>, time: Timestamp) {
        let session = event.session().to_owned();
        let session_times = self.latest_times_by_session.entry(session).or_default();
        let latest_time = session_times
            .for_channel(event.channel())
            .get_or_insert(time);

        let time_behind = latest_time.duration_since(time);
        *latest_time = time.max(*latest_time);
        if time_behind > MAX_TIME_BEHIND {
            self.out_of_order.add(|| {
                EvidenceCitation::at_line(LOG, line, format!("{time_behind:#} behind"))
                    .with_field("timestamp")
            });
        }
    }

    /// Reports each invariant, after the whole log has been observed.
    ///
    /// `are_events_accounted_for` says that each event was compared with what the agent sent, or
    /// came from a scenario's fixed payloads. In that case, events that are out of order were sent
    /// in that order, so they get a note and not a warning. So does an unknown action, since
    /// another check has reported it.
    pub fn report(
        self,
        are_events_accounted_for: bool,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) {
        self.parseable.report(ledger, findings);
        self.schema_valid.report(ledger, findings);
        self.event_size.report(ledger, findings);
        self.timestamp_parseable.report(ledger, findings);

        let is_warning = !are_events_accounted_for;
        report_advisory(&TIMESTAMP_ORDER, &self.out_of_order, is_warning, findings);
        report_advisory(&KNOWN_ACTION, &self.unknown_action, is_warning, findings);
    }
}

/// Describes, for the `accept` command, the text in a field of an event that has no source.
fn observe_field(
    context: &JudgeContext<'_>,
    line: usize,
    event: &LoggedEvent<'_>,
    text: &str,
) -> ConventionObservation {
    let scope = ObservationScope::new(context, None, event.action()).into();
    if text.is_empty() {
        return ConventionObservation::new(scope, vec![ObservedForm::Absent]);
    }
    let value = Value::from(text);
    let forms = vec![
        ObservedForm::Literal(value.to_string()),
        ObservedForm::Present,
    ];
    ConventionObservation {
        logged: Some(ObservedFieldValue {
            line,
            session: event.session().to_owned(),
            value,
            is_part_of_content: text.contains(context.canary()),
        }),
        ..ConventionObservation::new(scope, forms)
    }
}

/// Reports an invariant that never fails a run. A violation is a warning if `is_warning` is true,
/// and otherwise a note.
fn report_advisory(
    wording: &InvariantWording,
    violations: &CitedOccurrences,
    is_warning: bool,
    findings: &mut FindingCollector,
) {
    if !violations.has_any() {
        findings.pass(wording.check, wording.passed);
        return;
    }
    let summary = wording.violation_summary(violations);
    let finding = if is_warning {
        findings.warn(wording.check, summary)
    } else {
        findings.info(wording.check, summary)
    };
    finding
        .set_why(wording.why)
        .add_evidence(violations.evidence());
}
