//! What must hold of every line of every log.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use super::findings::{CitedOccurrences, FindingCollector, quote};
use crate::base::text::pluralize;
use crate::format::record::json_lines::{MAX_LOG_LINE_BYTES, NumberedLine};
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::record::schema::{KNOWN_ACTIONS, MAX_EVENT_BYTES};
use crate::format::scenario::EventMapping;
use crate::store::LOG;
use crate::store::verdict::{EvidenceCitation, FindingSeverity};

const ORDER_SLACK: SignedDuration = SignedDuration::from_secs(5);

/// The lines that have broken each invariant so far.
#[derive(Default)]
pub struct LogInvariantChecker<'a> {
    /// They may declare new actions.
    mappings: &'a [EventMapping],
    undecodable: CitedOccurrences,
    invalid: CitedOccurrences,
    oversized: CitedOccurrences,
    undated: CitedOccurrences,
    out_of_order: CitedOccurrences,
    unknown_action: CitedOccurrences,
    /// By session, then by channel: hooks, logs and metrics are flushed apart, so only each is in order.
    latest: HashMap<String, [Option<Timestamp>; 3]>,
}

impl<'a> LogInvariantChecker<'a> {
    pub fn new(mappings: &'a [EventMapping]) -> Self {
        Self {
            mappings,
            ..Self::default()
        }
    }

    pub fn check_line_size(&mut self, line: &NumberedLine<'_>) {
        if line.length > MAX_EVENT_BYTES {
            let unread = if line.is_too_long {
                format!("; a line over {} MiB is not read", MAX_LOG_LINE_BYTES >> 20)
            } else {
                String::new()
            };
            self.oversized.add(|| {
                EvidenceCitation::at_line(
                    LOG,
                    line.number,
                    format!("{} bytes{unread}", line.length),
                )
            });
        }
    }

    pub fn record_undecodable(&mut self, line: usize, complaint: &str) {
        self.undecodable.add(|| {
            EvidenceCitation::at_line(LOG, line, crate::base::text::excerpt(complaint, 160))
        });
    }

    pub fn observe_event(&mut self, line: usize, event: &LoggedEvent<'_>) {
        if let Err((path, complaint)) = event.validate() {
            self.invalid
                .add(|| EvidenceCitation::at_line(LOG, line, complaint).with_field(path));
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
            return self.undated.add(|| {
                EvidenceCitation::at_line(LOG, line, quote(event.text("timestamp")))
                    .with_field("timestamp")
            });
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
    pub fn report(&self, times_compared: bool, findings: &mut FindingCollector) {
        use FindingSeverity::{Fail, Info, Warn};
        #[rustfmt::skip]
        let checks = [
            (&self.undecodable, Fail, "jsonl_parseable", "every line decodes", "cannot be decoded",
                "Whatever reads the log skips such a line, or stops at it."),
            (&self.invalid, Fail, "schema_valid", "every event is valid", "failed validation",
                "Beacon's own validation rejects such an event."),
            (&self.oversized, Fail, "event_size", "no line is over 64 KiB", "passed 64 KiB",
                "Beacon promises its readers lines of at most 64 KiB."),
            (&self.undated, Fail, "timestamp_parseable", "every time is RFC 3339", "had no RFC 3339 time",
                "Rules that correlate events need their times."),
            (&self.out_of_order, if times_compared { Info } else { Warn }, "timestamp_order", "times run forwards",
                "went back over 5 s", "Rules about sequences may read these events in the wrong order."),
            (&self.unknown_action, Warn, "known_actions", "every action is known", "had an unknown action",
                "Either Beacon has a new action, or one is misspelt and no rule will match it."),
        ];
        for (seen, severity, name, good, bad, why) in checks {
            let check = format!("invariant.{name}");
            if seen.has_any() {
                let summary = format!("{} {bad}", pluralize(seen.count, "line"));
                findings
                    .add(severity, check, summary)
                    .set_why(why)
                    .add_evidence(seen.evidence());
            } else {
                findings.pass(check, good);
            }
        }
    }
}
