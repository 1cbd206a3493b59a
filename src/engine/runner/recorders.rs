//! Starts the two recorders of what an agent sends to Beacon. The tap captures its OTLP telemetry
//! from the guest's network, and the hook recorder wraps each call that it makes to Beacon's hooks.
//!
//! An export is one OTLP request from the agent. Hooks are Beacon's programs that the agent calls
//! around each step.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use super::final_collection::read_installed_hooks;
use super::model_backend::MODEL_PORT;
use super::observations::TappedExports;
use super::run::ActiveRun;
use crate::agent::{HookWrapper, InstalledHook};
use crate::base::error::Result;
use crate::engine::events::RunEvent;
use crate::format::record::otlp::OtlpExport;
use crate::guest::provider::GuestConnection;
use crate::guest::tap::{TelemetryTap, hook_recorder};
use crate::store::meta::{ObservedFlag, RunMeta, TapInfo};

/// An environment variable for the agent, as its name and its value.
type RecorderVariable = (&'static str, String);

/// A running tap that stores the exports of one run as it captures them.
pub struct TapRecorder(TelemetryTap);

impl TapRecorder {
    /// Starts capturing the guest's telemetry into `exports`, and reports each export as progress.
    /// Returns `None` if the user has turned the tap off.
    pub async fn start(
        run: &ActiveRun,
        guest: &GuestConnection,
        exports: Arc<Mutex<TappedExports>>,
    ) -> Result<Option<Self>> {
        if !run.context.options.tap {
            return Ok(None);
        }

        let agent = run.agent();
        let event_sender = run.event_sender.clone();
        let job = run.id;
        let record_export = move |export: OtlpExport| {
            let mut exports = exports.lock().unwrap_or_else(PoisonError::into_inner);
            let json = serde_json::to_vec(&export).unwrap_or_default();
            exports.json_lines.extend(json);
            exports.json_lines.push(b'\n');
            exports.last_export_at = Some(Instant::now());
            exports.expected_events += agent.expected_event_count(&export) as u64;

            let events = exports.expected_events;
            tracing::debug!(path = export.path, events, "an export was sent");
            event_sender.send_unless_backlogged(RunEvent::Sent { job, events });
        };

        let tap = TelemetryTap::start(guest, MODEL_PORT, record_export).await?;
        Ok(Some(Self(tap)))
    }

    /// Reads the exports that are still in transit, and returns how the capture went.
    pub async fn finish(self) -> TapInfo {
        self.0.finish().await
    }
}

/// Starts the hook recorder if it is needed, and returns the environment variables that the agent
/// must be given for both recorders to work. The tap needs one only if the guest allows no packet
/// capture, so that it has to act as a proxy.
pub async fn prepare_recorders(
    run: &ActiveRun,
    guest: &GuestConnection,
    tap: Option<&TapRecorder>,
    meta: &mut RunMeta,
) -> Result<Vec<RecorderVariable>> {
    let hook_variable = start_hook_recorder(run, guest, meta).await?;
    let proxy_variable = tap.and_then(|tap| tap.0.proxy_env_var());

    let mut variables = Vec::new();
    variables.extend(proxy_variable);
    variables.extend(hook_variable);
    Ok(variables)
}

/// Makes the agent run Beacon's hooks through the hook recorder, if any are installed, and notes in
/// `meta` which they are and whether they are recorded. They are not if the scenario sets the
/// recorder's variable itself, or if the tap is off and the reference collector does not need them.
///
/// Returns the environment variable that selects the recorder. `None` means that the recorder was
/// not started, or that this agent reaches it through its login shell instead.
async fn start_hook_recorder(
    run: &ActiveRun,
    guest: &GuestConnection,
    meta: &mut RunMeta,
) -> Result<Option<RecorderVariable>> {
    let hooks = read_installed_hooks(run, guest).await?;
    meta.guest.hooks_installed = (!hooks.is_empty()).into();
    meta.guest.hooks_at_start = hooks.iter().map(InstalledHook::label).collect();

    let wrapper_variable = match run.agent().hook_wrapper() {
        HookWrapper::HookProgram => {
            // Beacon's own commands would find that its hook program has been replaced.
            let has_later_commands = run.scenario.operations().next().is_some();
            if run.context.options.tap
                && !has_later_commands
                && hook_recorder::wrap_hook_program(guest).await?
            {
                meta.guest.hooks_installed = ObservedFlag::Yes;
                meta.tap.hooks = ObservedFlag::Yes;
            }
            return Ok(None);
        }
        HookWrapper::EnvironmentVariable(name) => Some(name),
        HookWrapper::BashStartupFile => Some("BASH_ENV"),
        HookWrapper::LoginShell => None,
    };
    let is_variable_set_by_scenario =
        wrapper_variable.is_some_and(|name| run.scenario.env.contains_key(name));
    // The reference collector, our own small substitute for Beacon, builds its log from what the
    // agent sends. If the agent sends no OTLP, the recorded hook calls are all that it has.
    let is_needed_by_reference =
        !run.environment().has_beacon() && !run.agent().telemetry_profile().exports_otlp;
    let is_wanted = run.context.options.tap || is_needed_by_reference;
    if hooks.is_empty() || !is_wanted || is_variable_set_by_scenario {
        return Ok(None);
    }

    hook_recorder::install(guest, &hooks).await?;
    let mut variable_value = hook_recorder::HOOK_RECORDER_PATH;
    match run.agent().hook_wrapper() {
        HookWrapper::EnvironmentVariable(_) | HookWrapper::HookProgram => {}
        HookWrapper::LoginShell => hook_recorder::divert_login_shells(guest, &hooks).await?,
        HookWrapper::BashStartupFile => {
            variable_value = hook_recorder::write_bash_startup_file(guest, &hooks).await?;
        }
    }
    meta.tap.hooks = ObservedFlag::Yes;
    Ok(wrapper_variable.map(|name| (name, variable_value.to_owned())))
}
