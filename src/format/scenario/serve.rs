//! Defines a scenario's `serve` key, which declares fake HTTP services on the guest's loopback, and
//! the `requests` key, with which a step checks what they were asked.
//!
//! The doc comments on types that derive `JsonSchema` are shown to users by the `schema` command.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lenient;

/// A fake HTTP service.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a service, with `name`, `port` and `routes`"
)]
pub struct FakeService {
    /// The name of the service in reports and in a step's `requests`.
    pub name: String,
    /// The port on 127.0.0.1.
    pub port: u16,
    /// The first route that fits a request answers it. Any other request gets 404.
    pub routes: Vec<ServiceRoute>,
}

/// The replies to one kind of request.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a route, with `request` and `replies`"
)]
pub struct ServiceRoute {
    /// A method and a path, in which `*` is any text. The query counts only if the pattern has a
    /// `?`.
    pub request: RequestPattern,
    /// The replies in order. The last one is repeated. Each case of a snapshot starts again with
    /// the first.
    pub replies: Vec<ServiceReply>,
}

/// A method and a path, such as `GET /sessions/*`. `*` stands for any text. The query is ignored,
/// unless the pattern has a `?`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct RequestPattern(pub String);

impl RequestPattern {
    pub fn is_valid(&self) -> bool {
        let words: Vec<&str> = self.0.split_whitespace().collect();
        matches!(words[..], [_, path] if path.starts_with(['/', '*']))
    }

    pub fn matches(&self, request: &ServedRequest) -> bool {
        let Some((method, path_pattern)) = self.0.trim().split_once(' ') else {
            return false;
        };
        let path = match request.path.split_once('?') {
            Some((without_query, _)) if !path_pattern.contains('?') => without_query,
            _ => &request.path,
        };
        let expression = regex::escape(path_pattern.trim()).replace(r"\*", ".*");
        let has_method = method == "*" || method.eq_ignore_ascii_case(&request.method);
        has_method
            && regex::Regex::new(&format!("^{expression}$")).is_ok_and(|regex| regex.is_match(path))
    }
}

/// One reply. It has at most one of `json`, `text`, `base64` and `disconnect`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a reply, such as `{ status: 503 }`"
)]
pub struct ServiceReply {
    /// The HTTP status. The default is 200.
    pub status: Option<u16>,
    pub headers: BTreeMap<String, String>,
    /// A body to send as JSON.
    pub json: Option<Value>,
    /// A body to send as it is.
    pub text: Option<String>,
    /// A binary body, in Base64.
    pub base64: Option<String>,
    /// Whether to close the connection instead of completing a reply.
    pub disconnect: bool,
}

impl ServiceReply {
    /// Returns the bytes to send, or `None` if `base64` is not valid.
    pub fn body(&self) -> Option<Vec<u8>> {
        if let Some(encoded) = &self.base64 {
            let unwrapped: String = encoded.split_whitespace().collect();
            return BASE64_STANDARD.decode(unwrapped).ok();
        }
        let json = self.json.as_ref().map(Value::to_string);
        Some(json.or(self.text.clone()).unwrap_or_default().into_bytes())
    }
}

/// Writes words that follow "the request gets", such as `503` or `200 with "{}"`.
impl std::fmt::Display for ServiceReply {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.disconnect {
            return formatter.write_str("no reply");
        }
        let body = self.body().unwrap_or_default();
        match (self.status, String::from_utf8_lossy(&body)) {
            (Some(status), text) if text.is_empty() => write!(formatter, "{status}"),
            (status, text) => write!(formatter, "{} with {text:?}", status.unwrap_or(200)),
        }
    }
}

/// A request that a fake service received.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServedRequest {
    pub service: String,
    pub method: String,
    /// The path with its query.
    pub path: String,
    pub headers: BTreeMap<String, String>,
    /// The body, decompressed if it was gzipped.
    pub body: String,
}

/// Requests that the fake services must get during one step. A miss fails the check
/// `serve.requests`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a check, such as `{ request: PUT /logs/* }`"
)]
pub struct RequestCheck {
    pub request: RequestPattern,
    /// The name of the service. The default is any.
    #[serde(default)]
    pub service: Option<String>,
    /// Text that the body or the value of a header must hold.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub contains: Vec<String>,
    /// The exact number of such requests. The default is one or more.
    #[serde(default)]
    pub count: Option<usize>,
}

impl RequestCheck {
    /// Returns what is wrong with a step's `requests`, or `None` if they meet this check.
    pub fn find_problem(&self, requests: &[ServedRequest]) -> Option<String> {
        let count = requests.iter().filter(|found| self.fits(found)).count();
        let is_met = self.count.map_or(count > 0, |wanted| count == wanted);
        if is_met {
            return None;
        }
        let mut description = format!("`{}`", self.request.0);
        if !self.contains.is_empty() {
            description += &format!(" with {:?}", self.contains);
        }
        let wanted = match self.count {
            Some(wanted) => wanted.to_string(),
            None => "at least 1".to_owned(),
        };
        Some(format!("{count} of {description}, instead of {wanted}"))
    }

    fn fits(&self, request: &ServedRequest) -> bool {
        let holds = |text: &String| {
            let mut places = request.headers.values().chain([&request.body]);
            places.any(|place| place.contains(text))
        };
        self.service
            .as_ref()
            .is_none_or(|name| *name == request.service)
            && self.request.matches(request)
            && self.contains.iter().all(holds)
    }
}
