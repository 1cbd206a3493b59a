//! Holding each request to the HTTP Event Collector protocol, as its destination speaks it.

use serde_json::Value;

use crate::analysis::judge::comparison::{ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::format::record::did::RunFileLine;
use crate::format::record::forwarded::{
    FORWARDING_INDEX_NAME, ForwardDestination, ForwardedRequest,
};
use crate::format::record::json::lenient_number;
use crate::format::record::{CollectionMode, EvidenceHop};
use crate::format::scenario::JudgeRule;

const ENVELOPE_KEYS: [&str; 7] = [
    "time",
    "host",
    "source",
    "sourcetype",
    "index",
    "event",
    "fields",
];
/// A time beyond this is in milliseconds, or smaller units still.
const LATEST_SECOND: f64 = 1e10;

pub fn check(
    case: &JudgeContext<'_>,
    place: RunFileLine,
    request: &ForwardedRequest,
    ledger: &mut ComparisonLedger<'_>,
) {
    let to = request.destination;
    let subject = format!("a request to {to}");
    let mut hold = |kept: bool, field: &str, wanted: &str, found: &str| {
        let comparison = RuleComparison::new(
            JudgeRule::Protocol,
            EvidenceHop::DidToLogged,
            ComparisonSubject::Named(&subject),
        );
        ledger.record(
            kept,
            RuleComparison {
                place: Some(place),
                field,
                did: Some(wanted),
                logged: Some(found),
                ..comparison
            },
        );
    };
    let authorization = to.authorization_header(case.canary());
    for (field, wanted, found) in [
        ("method", "POST", &request.method),
        ("path", to.url_path(), &request.path),
        (
            "authorization",
            authorization.as_str(),
            &request.authorization,
        ),
    ] {
        hold(wanted == found, field, wanted, found);
    }
    let envelopes = request.parse_event_envelopes().unwrap_or_default();
    hold(
        !envelopes.is_empty(),
        "body",
        "JSON objects, one after another",
        &request.body,
    );
    for envelope in &envelopes {
        let mut hold_key = |kept, key: &str, wanted: &str| {
            hold(
                kept,
                "body",
                &format!("{key}: {wanted}"),
                &format!("{key}: {}", envelope[key]),
            )
        };
        hold_key(
            !envelope["event"].is_null() && envelope["event"] != "",
            "event",
            "a value",
        );
        let is_in_seconds = lenient_number(&envelope["time"])
            .is_some_and(|time| (1.0..LATEST_SECOND).contains(&time));
        hold_key(
            envelope["time"].is_null() || is_in_seconds,
            "time",
            "Unix seconds",
        );
        if let Some(logged) = envelope["event"]["timestamp"]
            .as_str()
            .and_then(crate::format::record::schema::parse_time)
        {
            let is_near = |time: f64| (time - logged.as_second() as f64).abs() < 2.0;
            hold_key(
                lenient_number(&envelope["time"]).is_some_and(is_near),
                "time",
                &logged.as_second().to_string(),
            );
        }
        // `ci` has no flag for it.
        if case.meta.collection_mode() != CollectionMode::Ci {
            hold_key(
                envelope["index"] == FORWARDING_INDEX_NAME,
                "index",
                &Value::from(FORWARDING_INDEX_NAME).to_string(),
            );
        }
        if to == ForwardDestination::Splunk {
            let mut values = envelope["fields"]
                .as_object()
                .into_iter()
                .flat_map(|fields| fields.values());
            hold_key(!values.any(Value::is_object), "fields", "no nested object");
            let keys = envelope
                .as_object()
                .into_iter()
                .flat_map(|members| members.keys());
            keys.filter(|key| !ENVELOPE_KEYS.contains(&key.as_str()))
                .for_each(|key| hold_key(false, key, "no such key"));
        }
    }
}
