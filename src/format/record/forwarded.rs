//! The format of a run's `forwarded.jsonl`, which records each request that Beacon made to a
//! forwarding destination.
//!
//! The destinations are fake servers of ours that speak the HTTP Event Collector protocol.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::secret::fake_service_token;

/// The name of the index at the destination to which Beacon is told to send its events.
pub const FORWARDING_INDEX_NAME: &str = "sandbox";

/// A service to which Beacon forwards events.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ForwardDestination {
    Splunk,
    Falcon,
}

impl ForwardDestination {
    /// Returns the port of the fake server, on the loopback interface of the guest (the disposable
    /// Linux machine that Beacon runs in).
    pub fn port(self) -> u16 {
        match self {
            Self::Splunk => 24811,
            Self::Falcon => 24812,
        }
    }

    /// Returns the path at which the service accepts events.
    pub fn url_path(self) -> &'static str {
        match self {
            Self::Splunk => "/services/collector/event",
            Self::Falcon => "/api/v1/ingest/hec",
        }
    }

    /// Returns the URL to which Beacon is told to send events.
    pub fn url(self) -> String {
        format!("http://127.0.0.1:{}{}", self.port(), self.url_path())
    }

    /// Returns the fake access token that Beacon is given. It is derived from the canary, a random
    /// word that is saved with the run. The `verify` command can therefore compute it again, and
    /// search for leaks of it.
    pub fn token(self, canary: &str) -> String {
        fake_service_token(&self.to_string(), canary)
    }

    /// Returns the value that the `Authorization` header of each request must have.
    pub fn authorization_header(self, canary: &str) -> String {
        let scheme = match self {
            Self::Splunk => "Splunk",
            Self::Falcon => "Bearer",
        };
        format!("{scheme} {}", self.token(canary))
    }
}

/// One HTTP request that a destination received, which is one line of `forwarded.jsonl`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ForwardedRequest {
    pub destination: ForwardDestination,
    pub method: String,
    /// The path of the URL, with its query string.
    pub path: String,
    /// The value of the `Authorization` header.
    pub authorization: String,
    /// Whether the destination was simulating an outage, and answered with status 503.
    pub was_refused: bool,
    /// The body, after decompression.
    pub body: String,
}

impl ForwardedRequest {
    /// Parses the body, which is a series of JSON objects. Each is an envelope that holds one event
    /// and its metadata.
    pub fn parse_event_envelopes(&self) -> serde_json::Result<Vec<Value>> {
        serde_json::Deserializer::from_str(&self.body)
            .into_iter()
            .collect()
    }
}
