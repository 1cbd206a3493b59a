//! What must hold of every line of every log.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use super::comparison::NamedCheck;
use super::ledger::findings::{CitedOccurrences, FindingCollector, quote};
use super::ledger::{ComparisonLedger, UnexcusedFailure};
use crate::base::text::{excerpt, pluralize};
use crate::format::record::did::RunFileLine;
use crate::format::record::json_lines::{MAX_LOG_LINE_BYTES, NumberedLine};
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::record::schema::{KNOWN_ACTIONS, MAX_EVENT_BYTES};
use crate::format::scenario::{EventMapping, JudgeRule};
use crate::store::LOG;
use crate::store::verdict::EvidenceCitation;

const ORDER_SLACK: SignedDuration = SignedDuration::from_secs(5);

/// The name and the wording of one invariant's check.
struct InvariantWording {
    check: &'static str,
    passed: &'static str,
    /// The end of a summary that starts with a count, such as "3 lines".
    broken: &'static str,
    why: &'static str,
}

impl InvariantWording {
    fn summary(&self, lines: &CitedOccurrences) -> String {
        format!("{} {}", pluralize(lines.count, "line"), self.broken)
    }
}

const PARSEABLE: InvariantWording = InvariantWording {
    check: "invariant.jsonl_parseable",
    passed: "every line decodes",
    broken: "cannot be decoded",
    why: "Whatever reads the log skips such a line, or stops at it.",
};
const SCHEMA_VALID: InvariantWording = InvariantWording {
    check: "invariant.schema_valid",
    passed: "every event is valid",
    broken: "failed validation",
    why: "Beacon's own validation rejects such an event.",
};
const EVENT_SIZE: InvariantWording = InvariantWording {
    check: "invariant.event_size",
    passed: "no line is over 64 KiB",
    broken: "passed 64 KiB",
    why: "Beacon promises its readers lines of at most 64 KiB.",
};
const TIMESTAMP_PARSEABLE: InvariantWording = InvariantWording {
    check: "invariant.timestamp_parseable",
    passed: "every time is RFC 3339",
    broken: "had no RFC 3339 time",
    why: "Rules that correlate events need their times.",
};
const TIMESTAMP_ORDER: InvariantWording = InvariantWording {
    check: "invariant.timestamp_order",
    passed: "times run forwards",
    broken: "went back over 5 s",
    why: "Rules about sequences may read these events in the wrong order.",
};
const KNOWN_ACTION: InvariantWording = InvariantWording {
    check: "invariant.known_actions",
    passed: "every action is known",
    broken: "had an unknown action",
    why: "Either Beacon has a new action, or one is misspelt and no rule will match it.",
};

/// An invariant that fails the run, with the lines that have broken it so far.
struct RequiredInvariant {
    wording: InvariantWording,
    /// The lines that no gap excuses.
    broken_lines: CitedOccurrences,
    /// Present once there is such a line.
    failure: Option<UnexcusedFailure>,
    has_excused_lines: bool,
}

impl RequiredInvariant {
    fn new(wording: InvariantWording) -> Self {
        Self {
            wording,
            broken_lines: CitedOccurrences::default(),
            failure: None,
            has_excused_lines: false,
        }
    }

    /// Records a line that breaks the invariant. `field` is empty if the whole line is at fault.
    fn record_broken_line(
        &mut self,
        line: usize,
        field: &str,
        error: &str,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        self.record_under_rule(JudgeRule::Invariant, line, field, error, ledger);
    }

    fn record_under_rule(
        &mut self,
        rule: JudgeRule,
        line: usize,
        field: &str,
        error: &str,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let mut check = NamedCheck::new(rule, self.wording.check).with_logged(error);
        check.comparison.place = Some(RunFileLine { file: LOG, line });
        check.comparison.field = field;

        let Some(failure) = ledger.record_failed_check(check) else {
            self.has_excused_lines = true;
            return;
        };
        self.failure = Some(failure);
        self.broken_lines
            .add(|| EvidenceCitation::at_line(LOG, line, error).with_field(field));
    }

    fn report(self, ledger: &mut ComparisonLedger<'_>, findings: &mut FindingCollector) {
        let wording = self.wording;
        if let Some(failure) = self.failure {
            failure
                .report(wording.summary(&self.broken_lines), findings)
                .set_why(wording.why)
                .add_evidence(self.broken_lines.evidence());
        } else if self.has_excused_lines {
            findings.pass(
                wording.check,
                format!("{}, known gaps aside", wording.passed),
            );
        } else {
            ledger.record_passed_check(NamedCheck::new(JudgeRule::Invariant, wording.check));
            findings.pass(wording.check, wording.passed);
        }
    }
}

/// The lines that have broken each invariant so far.
pub struct LogInvariantChecker<'a> {
    /// They may declare new actions.
    mappings: &'a [EventMapping],
    parseable: RequiredInvariant,
    schema_valid: RequiredInvariant,
    event_size: RequiredInvariant,
    timestamp_parseable: RequiredInvariant,
    out_of_order: CitedOccurrences,
    unknown_action: CitedOccurrences,
    /// By session, then by channel: hooks, logs and metrics are flushed apart, so only each is in order.
    latest: HashMap<String, [Option<Timestamp>; 3]>,
}

impl<'a> LogInvariantChecker<'a> {
    pub fn new(mappings: &'a [EventMapping]) -> Self {
        Self {
            mappings,
            parseable: RequiredInvariant::new(PARSEABLE),
            schema_valid: RequiredInvariant::new(SCHEMA_VALID),
            event_size: RequiredInvariant::new(EVENT_SIZE),
            timestamp_parseable: RequiredInvariant::new(TIMESTAMP_PARSEABLE),
            out_of_order: CitedOccurrences::default(),
            unknown_action: CitedOccurrences::default(),
            latest: HashMap::new(),
        }
    }

    pub fn check_line_size(&mut self, line: &NumberedLine<'_>, ledger: &mut ComparisonLedger<'_>) {
        if line.length <= MAX_EVENT_BYTES {
            return;
        }
        let mut error = format!("{} bytes", line.length);
        let mut rule = JudgeRule::Invariant;
        if line.is_too_long {
            error += &format!("; a line over {} MiB is not read", MAX_LOG_LINE_BYTES >> 20);
            // A line that is not read is not searched for keys either, so no gap may excuse it.
            rule = JudgeRule::Safety;
        }
        self.event_size
            .record_under_rule(rule, line.number, "", &error, ledger);
    }

    pub fn record_undecodable(
        &mut self,
        line: usize,
        error: &str,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        self.parseable
            .record_broken_line(line, "", &excerpt(error, 160), ledger);
    }

    pub fn observe_event(
        &mut self,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        if let Err((field, error)) = event.validate() {
            self.schema_valid
                .record_broken_line(line, field, &error, ledger);
        }
        let action = event.action();
        if !action.is_empty()
            && !KNOWN_ACTIONS.contains(&action)
            && self
                .mappings
                .iter()
                .all(|one| one.declared_action() != Some(action))
        {
            self.unknown_action.add(|| {
                EvidenceCitation::at_line(LOG, line, quote(action)).with_field("event.action")
            });
        }
        let Some(time) = event.time() else {
            let logged = quote(event.text("timestamp"));
            self.timestamp_parseable
                .record_broken_line(line, "timestamp", &logged, ledger);
            return;
        };
        let channel: LoggedEventChannel = event.channel();
        let latest = self.latest.entry(event.session().to_owned()).or_default()[channel as usize]
            .get_or_insert(time);
        let behind = latest.duration_since(time);
        *latest = time.max(*latest);
        if behind > ORDER_SLACK {
            self.out_of_order.add(|| {
                EvidenceCitation::at_line(LOG, line, format!("{behind:#} behind"))
                    .with_field("timestamp")
            });
        }
    }

    /// Where each time was compared with the one sent, disorder is the agent's own and nothing is left unchecked.
    pub fn report(
        self,
        times_compared: bool,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) {
        self.parseable.report(ledger, findings);
        self.schema_valid.report(ledger, findings);
        self.event_size.report(ledger, findings);
        self.timestamp_parseable.report(ledger, findings);

        let needs_order_warning = !times_compared;
        report_advisory(
            &TIMESTAMP_ORDER,
            &self.out_of_order,
            needs_order_warning,
            findings,
        );
        report_advisory(&KNOWN_ACTION, &self.unknown_action, true, findings);
    }
}

/// Reports an invariant that never fails a run. Breaking it is a warning or else a note.
fn report_advisory(
    wording: &InvariantWording,
    broken_lines: &CitedOccurrences,
    is_warning: bool,
    findings: &mut FindingCollector,
) {
    if !broken_lines.has_any() {
        findings.pass(wording.check, wording.passed);
        return;
    }
    let summary = wording.summary(broken_lines);
    let finding = if is_warning {
        findings.warn(wording.check, summary)
    } else {
        findings.info(wording.check, summary)
    };
    finding
        .set_why(wording.why)
        .add_evidence(broken_lines.evidence());
}
