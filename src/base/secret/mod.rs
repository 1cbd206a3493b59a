//! Secrets: the user's real API key, the fake keys that a guest (the disposable machine in which
//! the agent runs) holds instead, and the search for leaked copies of either.
//!
//! The fake keys are derived from the run's *canary*, a random word that is unique to the run.

mod encoding;
mod finder;
mod unescape;

use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

pub use self::encoding::SecretPattern;
pub use self::finder::{SecretFinder, SecretMatch};

/// How many bytes of a key's hash its fingerprint shows.
const FINGERPRINT_BYTES: usize = 6;
/// How many bytes of a hash make up a fake key or token.
const FAKE_SECRET_BYTES: usize = 16;
/// How many hex digits at the start of a version 4 UUID are random. The 13th digit is fixed.
const UUID_RANDOM_DIGITS: usize = 12;

/// A real API key. It does not implement `Display`, and its `Debug` output hides the value.
#[derive(Clone, Debug)]
pub struct SecretKey(SecretString);

impl SecretKey {
    /// Creates a key from the trimmed value. Returns `None` if the value is blank.
    pub fn new(value: &str) -> Option<Self> {
        let value = value.trim();
        if value.is_empty() {
            return None;
        }
        Some(Self(value.into()))
    }

    /// Reads a key from an environment variable. Returns `None` if it is unset or blank.
    pub fn from_env(variable: &str) -> Option<Self> {
        let value = std::env::var(variable).ok()?;
        Self::new(&value)
    }

    /// Returns the key in plain text.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// Returns a short hash that distinguishes two keys without revealing either. The Go version of
    /// this tool computes the same value.
    pub fn fingerprint(&self) -> String {
        format!("sha256:{}", short_hash(self.expose(), FINGERPRINT_BYTES))
    }
}

/// Returns the fake API key that a guest holds in place of the real one. The key depends only on
/// the canary, so that `verify` can search a saved run for it.
pub fn decoy_key(canary: &str) -> String {
    let hash = short_hash(&format!("decoy:{canary}"), FAKE_SECRET_BYTES);
    format!("sk-ant-sandbox-decoy-{hash}")
}

/// Returns the access token for a service that the run imitates, such as Splunk.
pub fn fake_service_token(service: &str, canary: &str) -> String {
    short_hash(&format!("{service}:{canary}"), FAKE_SECRET_BYTES)
}

/// Returns the first `byte_count` bytes of the text's SHA-256, in hex.
fn short_hash(text: &str, byte_count: usize) -> String {
    hex::encode(&Sha256::digest(text)[..byte_count])
}

/// Returns random lower-case hex digits, for canaries and names. At most 12 digits are returned.
pub fn random_hex(digits: usize) -> String {
    let mut hex = uuid::Uuid::new_v4().simple().to_string();
    hex.truncate(digits.min(UUID_RANDOM_DIGITS));
    hex
}
