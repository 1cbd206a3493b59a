//! Summarises what a saved run tested: which build of Beacon, with which agent, and in what setup.

use std::fmt;

use serde::Serialize;

use crate::agent::AgentRelease;
use crate::base::cache::sha256;
use crate::format::record::CollectionMode;
use crate::store::meta::{BuildInfo, ModelKind, ObservedFlag, RunMeta};

/// How many characters of Beacon's commit hash are shown.
const SHORT_COMMIT_LENGTH: usize = 7;
/// How many characters of the hash of Beacon's binaries and rules are shown.
const SHORT_BUILD_HASH_LENGTH: usize = 6;

/// What a run tested, and how. `None` in a field means that the run did not record it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TestedConfiguration {
    /// The name of the provider that started the guest (the run's disposable machine), such as
    /// `docker`.
    pub provider: Option<String>,
    pub model: Option<ModelKind>,
    /// Where Beacon came from: a short commit hash (followed by `+` if the checkout had uncommitted
    /// edits), a release tag, a file path or `reference` if our own substitute collector took
    /// Beacon's place.
    pub beacon: Option<String>,
    /// A short hash of Beacon's binaries and threat rules. It tells two builds apart even when
    /// `beacon` is the same for both.
    pub build: Option<String>,
    /// Whether `--no-build` was given, so that the binaries may be older than their sources.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_build: bool,
    #[serde(flatten)]
    pub agent: AgentRelease,
    /// How Beacon collected the agent's activity, as chosen by `--via`.
    pub via: CollectionMode,
}

impl TestedConfiguration {
    pub fn from_meta(meta: &RunMeta) -> Self {
        let mut agent = meta.agent_release();
        if agent.version.is_none() {
            agent.version = meta.inferred_agent_version.clone();
        }
        Self {
            provider: meta.setup.provider.clone(),
            model: meta.setup.model,
            beacon: short_commit(&meta.build).or_else(|| meta.build.name.clone()),
            build: short_build_hash(&meta.build),
            no_build: meta.build.no_build == ObservedFlag::Yes,
            agent,
            via: meta.collection_mode(),
        }
    }

    /// Returns a label for the build of Beacon, such as `0f3a369+ (5c21fe)`. Returns `None` if the
    /// run did not record where Beacon came from.
    pub fn beacon_build_label(&self) -> Option<String> {
        let mut label = self.beacon.clone()?;
        if let Some(build_hash) = &self.build {
            label += &format!(" ({build_hash})");
        }
        if self.no_build {
            label += " with --no-build";
        }
        Some(label)
    }
}

/// Shows the recorded parts on one line, such as `docker · scripted · beacon 0f3a369 · via user`.
impl fmt::Display for TestedConfiguration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if let Some(provider) = &self.provider {
            parts.push(provider.clone());
        }
        if let Some(model) = self.model {
            parts.push(model.to_string());
        }
        if let Some(label) = self.beacon_build_label() {
            parts.push(format!("beacon {label}"));
        }
        if self.agent.version.is_some() || self.agent.stand_in_harness.is_some() {
            parts.push(self.agent.to_string());
        }
        if self.via != CollectionMode::Ci && !self.agent.is_snapshot() {
            parts.push(format!("via {}", self.via));
        }
        formatter.write_str(&parts.join(" · "))
    }
}

/// Returns the start of Beacon's commit hash, with a `+` if the checkout had uncommitted edits.
/// Returns `None` for a release, which is better known by its tag.
fn short_commit(build: &BuildInfo) -> Option<String> {
    let is_release = build.branch_point.is_some() && build.branch_point == build.name;
    if is_release {
        return None;
    }
    let commit = build.commit.as_ref()?;
    let mut label: String = commit.chars().take(SHORT_COMMIT_LENGTH).collect();
    if build.dirty == ObservedFlag::Yes {
        label.push('+');
    }
    Some(label)
}

/// Combines the recorded hashes of the binaries and rules. Returns `None` if there are none.
fn short_build_hash(build: &BuildInfo) -> Option<String> {
    let hashes = [
        build.beacon_sha256.as_deref(),
        build.collector_sha256.as_deref(),
        build.rules_sha256.as_deref(),
    ];
    let joined_hashes: String = hashes.into_iter().flatten().collect();
    if joined_hashes.is_empty() {
        return None;
    }
    let combined_hash = sha256(joined_hashes);
    Some(
        combined_hash
            .chars()
            .take(SHORT_BUILD_HASH_LENGTH)
            .collect(),
    )
}

/// Returns the warning that ends a report's headline if `--no-build` was given, or else nothing.
pub fn no_build_suffix(no_build: bool) -> &'static str {
    if no_build {
        "; binaries tested as they are (--no-build)"
    } else {
        ""
    }
}
