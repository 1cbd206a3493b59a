//! Holding each request to the HTTP Event Collector protocol, as its destination speaks it.

use serde_json::Value;

use crate::analysis::judge::case::Case;
use crate::analysis::judge::comparison::{Comparison, Subject};
use crate::analysis::judge::ledger::Ledger;
use crate::format::record::did::Place;
use crate::format::record::forwarded::{Destination, INDEX, Request};
use crate::format::record::json::number;
use crate::format::record::{Hop, Via};
use crate::format::scenario::Rule;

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

pub fn check(case: &Case<'_>, place: Place, request: &Request, ledger: &mut Ledger<'_>) {
    let to = request.destination;
    let subject = format!("a request to {to}");
    let mut hold = |kept: bool, field: &str, wanted: &str, found: &str| {
        let comparison =
            Comparison::new(Rule::Protocol, Hop::DidToLogged, Subject::Named(&subject));
        ledger.record(
            kept,
            Comparison {
                place: Some(place),
                field,
                did: Some(wanted),
                logged: Some(found),
                ..comparison
            },
        );
    };
    let authorization = to.authorization(case.canary());
    for (field, wanted, found) in [
        ("method", "POST", &request.method),
        ("path", to.path(), &request.path),
        (
            "authorization",
            authorization.as_str(),
            &request.authorization,
        ),
    ] {
        hold(wanted == found, field, wanted, found);
    }
    let envelopes = request.envelopes().unwrap_or_default();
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
        let is_in_seconds =
            number(&envelope["time"]).is_some_and(|time| (1.0..LATEST_SECOND).contains(&time));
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
                number(&envelope["time"]).is_some_and(is_near),
                "time",
                &logged.as_second().to_string(),
            );
        }
        // `ci` has no flag for it.
        if case.meta.via() != Via::Ci {
            hold_key(
                envelope["index"] == INDEX,
                "index",
                &Value::from(INDEX).to_string(),
            );
        }
        if to == Destination::Splunk {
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
