//! The fixed facts about a coding agent: its names, its version and npm package, and what it
//! supports.

use crate::format::record::CollectionMode;
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::scenario::AgentFeature;

/// Describes an agent: what it is called, where it is downloaded from, and what it can do.
pub trait AgentDescription {
    /// Returns the name that selects the agent after `--agent`.
    fn name(&self) -> &'static str;

    /// Returns the name to use in a sentence, such as `Claude Code`.
    fn display_name(&self) -> &'static str;

    /// Returns the `harness.name` of the agent's events in Beacon's log. "Harness" is Beacon's word
    /// for an agent.
    fn logged_harness_name(&self) -> &'static str;

    /// Returns the value of Beacon's `--harness` flag that configures this agent, or `None` if
    /// Beacon leaves the agent's settings to the user.
    fn harness_flag_value(&self) -> Option<&'static str> {
        Some(self.name())
    }

    /// Returns the ways in which Beacon can be set up for this agent, with the usual one first.
    /// They are `beacon ci exec`, an install for one user, and an install for the whole system.
    fn collection_modes(&self) -> &'static [CollectionMode] {
        &[CollectionMode::User, CollectionMode::System]
    }

    /// Returns what the agent is expected to send when nothing is wrong.
    fn telemetry_profile(&self) -> &'static TelemetryProfile;

    /// Returns why the agent lacks a feature that a scenario may need, or `None` if it has it.
    fn unsupported_reason(&self, feature: AgentFeature) -> Option<&'static str> {
        default_unsupported_reason(feature)
    }

    /// Returns the version that runs unless the user asks for another.
    ///
    /// Define it in the agent's `mod.rs`. Our GitHub Action (`action.yml`) hashes those files for
    /// the key of its download cache, so that a new version gets a new cache.
    fn pinned_version(&self) -> &'static str;

    /// Returns the npm package that holds `version` of the agent, for the guest (the disposable
    /// Linux machine that it will run in). The guest is arm64 if `is_arm` is true, and otherwise
    /// amd64.
    fn npm_package(&self, version: &str, is_arm: bool) -> AgentNpmPackage;
}

/// The npm package that holds one version of an agent for one architecture.
pub struct AgentNpmPackage {
    pub name: String,
    /// The version on npm, which may be the agent's version with a platform suffix.
    pub version: String,
    pub contents: NpmPackageContents,
    /// The known hash of the archive, or `None` if the registry's hash has to be trusted.
    pub integrity: Option<&'static str>,
}

/// What to extract from the archive of an agent's npm package.
pub enum NpmPackageContents {
    /// Only the executable at this path in the archive.
    Executable(String),
    /// The whole archive. Node runs the script at this path.
    NodeScript(&'static str),
}

/// Returns npm's name for the guest's processor architecture.
pub fn npm_architecture(is_arm: bool) -> &'static str {
    if is_arm { "arm64" } else { "x64" }
}

/// Returns why a typical agent lacks `feature`, or `None` if it has it. A typical agent takes one
/// prompt in each process, and reads no further input.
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
