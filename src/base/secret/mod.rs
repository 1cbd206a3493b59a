//! Secrets: the user's real key, the decoy that a guest holds in its place, and the search for either.

mod finder;
mod unescape;

pub use finder::{SecretFinder, SecretMatch, SecretPattern};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

/// A real key. It has no `Display`, and its `Debug` shows nothing.
#[derive(Clone, Debug)]
pub struct SecretKey(SecretString);

impl SecretKey {
    /// Trims the value; a blank one is no key.
    pub fn new(value: &str) -> Option<Self> {
        let value = value.trim();
        (!value.is_empty()).then(|| Self(value.into()))
    }

    pub fn from_env(variable: &str) -> Option<Self> {
        Self::new(&std::env::var(variable).ok()?)
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// Tells two keys apart without revealing either. The Go tool computes the same value.
    pub fn fingerprint(&self) -> String {
        format!(
            "sha256:{}",
            hex::encode(&Sha256::digest(self.expose())[..6])
        )
    }
}

/// The key a guest holds. It follows from the canary, so `verify` can search for it again.
pub fn decoy_key(canary: &str) -> String {
    format!(
        "sk-ant-sandbox-decoy-{}",
        hex::encode(&Sha256::digest(format!("decoy:{canary}"))[..16])
    )
}

/// A token for a service that the run itself serves.
pub fn fake_service_token(service: &str, canary: &str) -> String {
    hex::encode(&Sha256::digest(format!("{service}:{canary}"))[..16])
}

/// Random lower-case hex, for canaries and names. At most 12 digits.
pub fn random_hex(digits: usize) -> String {
    // A version 4 UUID's first fixed digit is its 13th.
    uuid::Uuid::new_v4()
        .simple()
        .to_string()
        .chars()
        .take(digits.min(12))
        .collect()
}
