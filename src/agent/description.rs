//! The fixed facts about a coding agent: its names, its version and npm package, and what it
//! supports. Most come from its file in `scenarios/agents`.

use serde_json::json;

use crate::format::record::CollectionMode;
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::scenario::AgentFeature;
use crate::format::scenario::agent_file::AgentFile;
use crate::format::scenario::agent_file::template::fill_text;

/// Describes an agent: what it is called, where it is downloaded from, and what it can do.
pub trait AgentDescription {
    /// Returns the agent's file, from which the default methods of every trait take their values.
    fn file(&self) -> &'static AgentFile;

    /// Returns what the agent is expected to send when nothing is wrong.
    fn telemetry_profile(&self) -> &'static TelemetryProfile;

    /// Returns the name to use in a sentence, such as `Claude Code`.
    fn display_name(&self) -> &'static str {
        let file = self.file();
        file.title.as_deref().unwrap_or(&file.name)
    }

    /// Returns the `harness.name` of the agent's events in Beacon's log. "Harness" is Beacon's word
    /// for an agent.
    fn logged_harness_name(&self) -> &'static str {
        &self.file().logged_as
    }

    /// Returns the value of Beacon's `--harness` flag that configures this agent, or `None` if
    /// Beacon leaves the agent's settings to the user.
    fn harness_flag_value(&self) -> Option<&'static str> {
        self.file().harness.as_deref()
    }

    /// Returns the ways in which Beacon can be set up for this agent, with the usual one first.
    /// They are `beacon ci exec`, an install for one user, and an install for the whole system.
    fn collection_modes(&self) -> &'static [CollectionMode] {
        &self.file().via
    }

    /// Returns why the agent lacks a feature that a scenario may need, or `None` if it has it.
    fn unsupported_reason(&self, feature: AgentFeature) -> Option<&'static str> {
        default_unsupported_reason(self.file(), feature)
    }

    /// Returns the npm package that holds `version` of the agent, for the guest (the disposable
    /// Linux machine that it will run in). The guest is arm64 if `is_arm` is true, and otherwise
    /// amd64.
    fn npm_package(&self, version: &str, is_arm: bool) -> AgentNpmPackage {
        AgentNpmPackage::from_file(self.file(), version, is_arm)
    }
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

/// What to take from an agent's npm package. Paths are relative to the package.
#[derive(Debug)]
pub enum NpmPackageContents {
    /// Only these native programs. The first is the agent, and an older version may lack the others.
    Executables(Vec<String>),
    /// The package without its dependencies. Node runs the script at this path.
    NodeScript(&'static str),
    /// The package and its dependencies, as `npm install --global --ignore-scripts` gives them. The
    /// agent is the command with this name, or else the package's first.
    Installation(Option<&'static str>),
}

impl AgentNpmPackage {
    pub(super) fn from_file(file: &'static AgentFile, version: &str, is_arm: bool) -> Self {
        let platform = json!({
            "arch": npm_architecture(is_arm),
            "cpu": if is_arm { "aarch64" } else { "x86_64" },
        });
        let contents = if !file.executables.is_empty() {
            let paths = file.executables.iter();
            NpmPackageContents::Executables(paths.map(|path| fill_text(path, &platform)).collect())
        } else if let Some(script) = &file.script {
            NpmPackageContents::NodeScript(script)
        } else {
            NpmPackageContents::Installation(file.command.as_deref())
        };
        let integrity = file.integrity.get(version).filter(|_| !is_arm);
        Self {
            name: fill_text(&file.package, &platform),
            version: version.to_owned(),
            contents,
            integrity: integrity.map(String::as_str),
        }
    }
}

/// Returns npm's name for the guest's processor architecture.
pub fn npm_architecture(is_arm: bool) -> &'static str {
    if is_arm { "arm64" } else { "x64" }
}

/// Returns why an agent lacks `feature`, going by its file alone, or `None` if it has it. Such an
/// agent takes one prompt in each process, and reads no further input.
pub fn default_unsupported_reason(file: &AgentFile, feature: AgentFeature) -> Option<&'static str> {
    let tools = &file.tools;
    let (is_supported, reason) = match feature {
        AgentFeature::InertShell => return None,
        AgentFeature::Read => (tools.read.is_some(), "it has no tool that reads a file"),
        AgentFeature::Write => (tools.write.is_some(), "it has no tool that writes a file"),
        AgentFeature::Edit => (tools.edit.is_some(), "it has no tool that edits a file"),
        AgentFeature::Mcp => (tools.mcp.is_some(), "it has no MCP tools"),
        AgentFeature::Subagent => (tools.subagent.is_some(), "it has no tool for a subagent"),
        AgentFeature::Resume => (!file.resume.is_empty(), "it cannot continue a session"),
        AgentFeature::User => (
            false,
            "in headless mode, it takes only one prompt in each process",
        ),
        AgentFeature::Answer | AgentFeature::Plan => (
            false,
            "in headless mode, it never asks the user for permission",
        ),
        AgentFeature::InterruptWhen | AgentFeature::Background => (
            false,
            "in headless mode, it takes no input after its prompt",
        ),
        AgentFeature::Compact => (
            false,
            "the scripted model cannot make it compact its context",
        ),
        AgentFeature::Tools | AgentFeature::DisallowedTools => {
            (false, "that key names another agent's tools")
        }
    };
    (!is_supported).then_some(reason)
}
