//! Checks each request that Beacon forwarded to a *destination*, which is Splunk or Falcon. Both
//! use the HTTP Event Collector protocol.
//!
//! A request's body is a sequence of JSON objects. Each object is an *envelope*, which holds one
//! event together with metadata such as its time and its `index` (the named store that the
//! destination should put it in).

use serde_json::Value;

use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::format::record::did::RunFileLine;
use crate::format::record::forwarded::{
    FORWARDING_INDEX_NAME, ForwardDestination, ForwardedRequest,
};
use crate::format::record::json::lenient_number;
use crate::format::record::schema::parse_log_timestamp;
use crate::format::record::{CollectionMode, EvidenceHop};
use crate::format::scenario::JudgeRule;

/// The only keys that Splunk accepts in an envelope.
const SPLUNK_ENVELOPE_KEYS: [&str; 7] = [
    "time",
    "host",
    "source",
    "sourcetype",
    "index",
    "event",
    "fields",
];

/// The keys under which one of Beacon's own events has its time. Falcon reads the second.
const EVENT_TIME_KEYS: [&str; 2] = ["timestamp", "@timestamp"];

/// The upper bound of a plausible Unix time in seconds. A larger number must be in a smaller unit,
/// such as milliseconds.
const MAX_UNIX_SECONDS: f64 = 1e10;
/// An envelope's time must differ from its event's own time by less than this many seconds.
const TIME_TOLERANCE_SECONDS: f64 = 2.0;

/// Checks the method, path, authorization and body of one request. `place` is the line of the run's
/// files at which the request is saved.
pub fn check(
    context: &JudgeContext<'_>,
    place: RunFileLine,
    request: &ForwardedRequest,
    ledger: &mut ComparisonLedger<'_>,
) {
    let destination = request.destination;
    let mut checker = RequestProtocolChecker {
        subject: format!("a request to {destination}"),
        place,
        ledger,
    };

    // The access token is a fake that is derived from the canary (the run's random marker word).
    let authorization = destination.authorization_header(context.canary());
    checker.check_equal("method", "POST", &request.method);
    checker.check_equal("path", destination.url_path(), &request.path);
    checker.check_equal("authorization", &authorization, &request.authorization);

    // A body that cannot be parsed yields no envelopes, and so fails the next check.
    let envelopes = request.parse_event_envelopes().unwrap_or_default();
    let expected_body = "JSON objects, one after another";
    checker.record(!envelopes.is_empty(), "body", expected_body, &request.body);

    // When Beacon is installed, we tell it which index to use. A run under `beacon ci exec` has no
    // install, and that command has no flag for the index.
    let requires_index = context.meta.collection_mode() != CollectionMode::Ci;
    for envelope in &envelopes {
        checker.check_event_present(envelope);
        checker.check_time(envelope);
        if requires_index {
            checker.check_index(envelope);
        }
        if destination == ForwardDestination::Splunk {
            checker.check_splunk_restrictions(envelope);
        }
    }
}

/// Records the protocol checks of one request in the ledger, which turns failures into findings.
struct RequestProtocolChecker<'a, 'run> {
    /// What a finding calls the request.
    subject: String,
    place: RunFileLine,
    ledger: &'a mut ComparisonLedger<'run>,
}

impl RequestProtocolChecker<'_, '_> {
    /// Records a check of one part of the request, such as its `method` or its `body`.
    fn record(&mut self, passed: bool, part: &str, expected: &str, actual: &str) {
        let subject = &self.subject;
        let comparison = RuleComparison {
            place: Some(self.place),
            field: part,
            expected: Some(expected),
            forwarded: Some(actual),
            ..RuleComparison::for_named(JudgeRule::Protocol, EvidenceHop::DidToLogged, subject)
        };
        self.ledger.record(passed, comparison);
    }

    fn check_equal(&mut self, part: &str, expected: &str, actual: &str) {
        self.record(expected == actual, part, expected, actual);
    }

    /// Records a check of the value that an envelope has for `key`.
    fn record_envelope_key(&mut self, passed: bool, envelope: &Value, key: &str, expected: &str) {
        let expected = format!("{key}: {expected}");
        let actual = format!("{key}: {}", envelope[key]);
        self.record(passed, "body", &expected, &actual);
    }

    fn check_event_present(&mut self, envelope: &Value) {
        let has_event = !envelope["event"].is_null() && envelope["event"] != "";
        self.record_envelope_key(has_event, envelope, "event", "a value");
    }

    /// Checks that the envelope's time, if it has one, is in Unix seconds. If the event has a time
    /// of its own, the envelope must have the same.
    fn check_time(&mut self, envelope: &Value) {
        let envelope_time = lenient_number(&envelope["time"]);
        let is_in_seconds =
            envelope_time.is_some_and(|time| (1.0..MAX_UNIX_SECONDS).contains(&time));
        let is_valid = envelope["time"].is_null() || is_in_seconds;
        self.record_envelope_key(is_valid, envelope, "time", "Unix seconds");

        for key in EVENT_TIME_KEYS {
            let event_time = &envelope["event"][key];
            if event_time.is_null() {
                continue;
            }
            let Some(event_time) = event_time.as_str().and_then(parse_log_timestamp) else {
                self.record_envelope_key(false, &envelope["event"], key, "an RFC 3339 time");
                continue;
            };
            let event_second = event_time.as_second();
            let is_same_time = envelope_time
                .is_some_and(|time| (time - event_second as f64).abs() < TIME_TOLERANCE_SECONDS);
            self.record_envelope_key(is_same_time, envelope, "time", &event_second.to_string());
        }
    }

    fn check_index(&mut self, envelope: &Value) {
        let expected = Value::from(FORWARDING_INDEX_NAME);
        let passed = envelope["index"] == expected;
        self.record_envelope_key(passed, envelope, "index", &expected.to_string());
    }

    /// Checks what only Splunk requires: `fields` is flat, and the envelope has no unknown key.
    fn check_splunk_restrictions(&mut self, envelope: &Value) {
        let has_nested_object = envelope["fields"]
            .as_object()
            .is_some_and(|fields| fields.values().any(Value::is_object));
        self.record_envelope_key(!has_nested_object, envelope, "fields", "no nested object");

        let Some(members) = envelope.as_object() else {
            return;
        };
        for key in members.keys() {
            if !SPLUNK_ENVELOPE_KEYS.contains(&key.as_str()) {
                self.record_envelope_key(false, envelope, key, "no such key");
            }
        }
    }
}
