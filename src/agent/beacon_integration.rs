//! How Beacon attaches to a coding agent: the settings files that Beacon edits, and the hooks
//! (programs of Beacon's that the agent calls around each step) that it installs there.
//!
//! To learn what each hook was given, a run places our recorder (`guest::tap::hook_recorder`)
//! between the agent and the hooks.

use strum::IntoEnumIterator;

use crate::format::record::ReportedEventKind;
use crate::format::record::did::DidCall;
use crate::format::record::hook::{HookPayload, HookRun, HookTrigger};

/// Reads what Beacon has written into an agent's settings, and the calls of Beacon's hooks.
pub trait AgentBeaconIntegration {
    /// Returns the files in which Beacon configures the agent, relative to a home directory or to a
    /// project.
    fn beacon_settings_paths(&self) -> &'static [&'static str] {
        &[]
    }

    /// Returns the names of the telemetry settings in the text of a file from
    /// [`Self::beacon_settings_paths`]. The error says why the text cannot be parsed.
    fn telemetry_in_settings(&self, _settings: &str) -> Result<Vec<String>, String> {
        Ok(Vec::new())
    }

    /// Returns Beacon's hooks in the text of a file from [`Self::beacon_settings_paths`].
    fn hooks_in_settings(&self, _settings: &str) -> Vec<InstalledHook> {
        Vec::new()
    }

    /// Whether `file` is one of [`Self::beacon_settings_paths`], and the agent cannot parse `text`.
    fn is_broken_settings_file(&self, file: &str, text: &str) -> bool {
        self.beacon_settings_paths().contains(&file) && self.telemetry_in_settings(text).is_err()
    }

    /// Whether the agent is sure to call a hook with this trigger for a step of this kind. `call`
    /// is the tool call that the step is about, if there is one. An agent that runs a hook only
    /// after its user has agreed is never sure to.
    fn must_call_hook(
        &self,
        _trigger: HookTrigger<'_>,
        _kind: ReportedEventKind,
        _call: Option<&DidCall>,
    ) -> bool {
        false
    }

    /// Whether the agent is sure to call one of the hooks with these labels for some kind of step.
    fn must_call_any_hook(&self, labels: &[String]) -> bool {
        labels.iter().any(|label| {
            // Some step may get past the matcher.
            let trigger = HookTrigger {
                matcher: None,
                ..HookTrigger::parse(label)
            };
            ReportedEventKind::iter().any(|kind| self.must_call_hook(trigger, kind, None))
        })
    }

    /// Returns how our recorder can intercept the agent's calls of Beacon's hooks.
    fn hook_wrapper(&self) -> HookWrapper {
        HookWrapper::LoginShell
    }

    /// Whether the agent would run `hook` for the event that `recorded_run` got as its input. A
    /// replay uses this to pass each saved input to the right hooks of another build of Beacon.
    fn would_run_hook(&self, _hook: &InstalledHook, _recorded_run: &HookRun) -> bool {
        true
    }

    /// Interprets the input and the output of one recorded run of a hook.
    fn parse_hook_run(&self, _run: &HookRun) -> HookPayload {
        HookPayload::default()
    }
}

/// How our recorder is placed between an agent and Beacon's hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookWrapper {
    /// The agent passes each hook's command to the program that this environment variable names.
    EnvironmentVariable(&'static str),
    /// The agent runs hooks in a login shell, so the user's profile can start the recorder.
    LoginShell,
    /// The agent runs hooks with `bash -c`, so the file that `BASH_ENV` names can start the
    /// recorder.
    BashStartupFile,
    /// It is not known how the agent calls hooks, so the recorder takes the place of Beacon's hook
    /// program.
    HookProgram,
}

/// One of Beacon's hooks, as it is listed in an agent's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstalledHook {
    /// The agent's name for the event that triggers the hook, such as `PreToolUse`.
    pub event_name: String,
    /// The pattern that selects the tools for which the hook runs. `None` selects all.
    pub matcher: Option<String>,
    /// The shell command that the agent runs.
    pub command: String,
}

impl InstalledHook {
    /// Returns the text of the hook's [`HookTrigger`], which is how a saved run names the hook.
    pub fn label(&self) -> String {
        let trigger = HookTrigger {
            event_name: &self.event_name,
            matcher: self.matcher.as_deref(),
        };
        trigger.to_string()
    }
}
