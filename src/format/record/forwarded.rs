//! `forwarded.jsonl`: each request that Beacon made of a destination, which speaks the HTTP Event Collector protocol.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::secret::fake_service_token;

/// The index that an install names for its events.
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
    /// On the guest's loopback.
    pub fn port(self) -> u16 {
        match self {
            Self::Splunk => 24811,
            Self::Falcon => 24812,
        }
    }

    pub fn url_path(self) -> &'static str {
        match self {
            Self::Splunk => "/services/collector/event",
            Self::Falcon => "/api/v1/ingest/hec",
        }
    }

    pub fn url(self) -> String {
        format!("http://127.0.0.1:{}{}", self.port(), self.url_path())
    }

    /// It follows from the canary, so `verify` can search for it again.
    pub fn token(self, canary: &str) -> String {
        fake_service_token(&self.to_string(), canary)
    }

    /// The value that the `Authorization` header must have.
    pub fn authorization_header(self, canary: &str) -> String {
        match self {
            Self::Splunk => format!("Splunk {}", self.token(canary)),
            Self::Falcon => format!("Bearer {}", self.token(canary)),
        }
    }
}

/// One request, and its answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ForwardedRequest {
    pub destination: ForwardDestination,
    pub method: String,
    /// With its query.
    pub path: String,
    pub authorization: String,
    /// The destination was down, and answered 503.
    pub was_refused: bool,
    /// Unpacked.
    pub body: String,
}

impl ForwardedRequest {
    /// A body is JSON objects, one after another. Each is the envelope of one event.
    pub fn parse_event_envelopes(&self) -> serde_json::Result<Vec<Value>> {
        serde_json::Deserializer::from_str(&self.body)
            .into_iter()
            .collect()
    }
}
