//! What an agent is: its names, versions and package, and what it supports.

use crate::format::record::CollectionMode;
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::scenario::AgentFeature;

/// What an agent is: its names, versions and package, and what it supports.
pub trait AgentDescription {
    /// Its word after `--agent`.
    fn name(&self) -> &'static str;

    /// Its name in a sentence, such as `Claude Code`.
    fn display_name(&self) -> &'static str;

    /// Its `harness.name` in Beacon's log.
    fn logged_harness_name(&self) -> &'static str;

    /// Beacon's word for it after `--harness`; `None` if Beacon leaves its settings to the user.
    fn harness_flag_value(&self) -> Option<&'static str> {
        Some(self.name())
    }

    /// The paths by which Beacon can collect from it, the usual one first.
    fn collection_modes(&self) -> &'static [CollectionMode] {
        &[CollectionMode::User, CollectionMode::System]
    }

    fn telemetry_profile(&self) -> &'static TelemetryProfile;

    /// Why it cannot do something that a scenario may ask; `None` if it can.
    fn unsupported_reason(&self, feature: AgentFeature) -> Option<&'static str> {
        default_unsupported_reason(feature)
    }

    /// The version that runs unless another is asked for.
    fn pinned_version(&self) -> &'static str;

    fn npm_package(&self, version: &str, arm: bool) -> AgentNpmPackage;
}

/// Where one version of an agent comes from, for one architecture.
pub struct AgentNpmPackage {
    /// Its name on npm, and its version there.
    pub name: String,
    pub version: String,
    pub contents: NpmPackageContents,
    /// Its hash, if we need not take a registry's word for it.
    pub integrity: Option<&'static str>,
}

/// What is taken from a package's archive.
pub enum NpmPackageContents {
    /// One executable, by its path there.
    Executable(String),
    /// All of it, to be run by Node from this script.
    NodeScript(&'static str),
}

/// What an agent lacks that takes one prompt in each process.
pub fn default_unsupported_reason(feature: AgentFeature) -> Option<&'static str> {
    match feature {
        AgentFeature::Read | AgentFeature::InertShell => None,
        AgentFeature::User => Some("run headless, it takes one prompt in each process"),
        AgentFeature::Answer | AgentFeature::Plan => Some("run headless, it asks no questions"),
        AgentFeature::InterruptWhen | AgentFeature::Background => {
            Some("run headless, it takes no input after its prompt")
        }
        AgentFeature::Subagent => Some("the scripted model cannot tell its subagents from it"),
        AgentFeature::Compact => Some("the scripted model does not drive its compaction"),
        AgentFeature::Tools | AgentFeature::DisallowedTools => {
            Some("that key names another agent's tools")
        }
    }
}
