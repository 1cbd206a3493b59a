//! How Beacon attaches to an agent: the settings that it writes and the hooks that it installs.

use crate::format::record::hook::{HookPayload, HookRun};

/// How Beacon attaches to an agent: the settings that it writes and the hooks that it installs.
pub trait AgentBeaconIntegration {
    /// The files in which Beacon configures it, under a home directory or a project.
    fn beacon_settings_paths(&self) -> &'static [&'static str] {
        &[]
    }

    /// The names of the telemetry settings in the text of such a file, or why it cannot be read.
    fn telemetry_in_settings(&self, _settings: &str) -> Result<Vec<String>, String> {
        Ok(Vec::new())
    }

    /// Beacon's hooks in such a file.
    fn hooks_in_settings(&self, _settings: &str) -> Vec<InstalledHook> {
        Vec::new()
    }

    fn hook_wrapper(&self) -> HookWrapper {
        HookWrapper::LoginShell
    }

    /// Whether it would run this hook with the input of that call.
    fn would_run_hook(&self, _hook: &InstalledHook, _call: &HookRun) -> bool {
        true
    }

    fn parse_hook_run(&self, _run: &HookRun) -> HookPayload {
        HookPayload::default()
    }
}

/// How our recorder comes between an agent and Beacon's hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookWrapper {
    /// The agent hands each hook's command to the program that this variable names.
    EnvironmentVariable(&'static str),
    /// Hooks run in a login shell, which reads the user's profile first.
    LoginShell,
}

/// One of Beacon's hooks in an agent's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstalledHook {
    /// The agent's name for the moment at which it runs.
    pub event_name: String,
    /// Which tools it runs for; all, if it has none.
    pub matcher: Option<String>,
    pub command: String,
}
