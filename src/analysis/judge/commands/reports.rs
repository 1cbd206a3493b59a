//! Checks that the JSON output of Beacon's `status` and `doctor` commands is true.
//!
//! Just after each command, the run saved a snapshot of the guest (its disposable Linux machine).
//! The snapshot lists the running collectors (Beacon's telemetry servers), the open ports and the
//! agent's settings. The output is compared with that.

use serde_json::{Value, json};

use super::doctor_report::{self, InstallDefect};
use super::judged_command::{CommandAssertion, JudgedCommand};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::format::record::commands::{BeaconCommandKind, CommandPhase, GuestInstallSnapshot};
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::json::array_items;
use crate::format::scenario::{InstallMode, InstallSettings, JudgeRule};

/// Checks each `status --json` and `doctor --json` command that asks about the run's install.
/// Commands after an uninstall are skipped, and nothing is checked if the install left no snapshot.
pub fn check(
    context: &JudgeContext<'_>,
    install: &InstallSettings,
    commands: &[JudgedCommand<'_>],
    ledger: &mut ComparisonLedger<'_>,
) {
    // `moment` is the phase of the run in which a command started, and `host` is the snapshot of
    // the guest. An install can take several commands, so the last one shows the result.
    let last_install_command = commands
        .iter()
        .rfind(|command| command.run.moment == CommandPhase::Install);
    let Some(after_install) = last_install_command.and_then(|command| command.run.host.as_ref())
    else {
        return;
    };

    let is_system_install = install.mode == InstallMode::System;
    for command in commands {
        let run = command.run;
        let kind = run.kind();
        // What `status` says after an uninstall is checked in `install_probes.rs`.
        if kind == Some(BeaconCommandKind::Uninstall) {
            break;
        }

        let is_status = kind == Some(BeaconCommandKind::Status);
        let is_doctor = kind == Some(BeaconCommandKind::Doctor);
        // A system install is queried as root with `--system`, and a user install with neither.
        let is_about_this_install =
            run.as_root == is_system_install && run.has_flag("--system") == is_system_install;
        let is_checkable =
            (is_status || is_doctor) && is_about_this_install && run.has_flag("--json");
        if !is_checkable {
            continue;
        }
        let Some(current) = &run.host else {
            continue;
        };
        let Some(report) = command.require_json_report(ledger) else {
            continue;
        };

        let state = ObservedInstallState {
            context,
            install,
            current,
            after_install,
        };
        if is_status {
            state.check_status_fields(command, &report, ledger);
            state.check_telemetry_status(command, &report, ledger);
        } else {
            let harness = context.evidence.harness;
            doctor_report::check(command, &report, &state.find_defects(), harness, ledger);
        }
    }
}

/// The true state of Beacon's install when a `status` or `doctor` command ran.
struct ObservedInstallState<'a> {
    context: &'a JudgeContext<'a>,
    install: &'a InstallSettings,
    /// The guest just after that command.
    current: &'a GuestInstallSnapshot,
    /// The guest just after the first install, when nothing had been broken yet.
    after_install: &'a GuestInstallSnapshot,
}

impl ObservedInstallState<'_> {
    fn has_listener(&self, port: u16) -> bool {
        self.current.ports.contains(&port)
    }

    /// Returns the dotted path and the true value of each field of `status` that is checked.
    fn expected_status_fields(&self) -> Vec<(&'static str, Value)> {
        let ports = self.install.ports();
        let is_running = !self.current.collectors.is_empty();
        let destinations = self.context.destinations();
        let has_splunk = destinations.contains(&ForwardDestination::Splunk);
        let has_falcon = destinations.contains(&ForwardDestination::Falcon);

        let mut fields = vec![
            ("service.running", json!(is_running)),
            ("collector.grpc_port", json!(ports.grpc)),
            ("collector.http_port", json!(ports.http)),
            ("collector.grpc_ready", json!(self.has_listener(ports.grpc))),
            ("collector.http_ready", json!(self.has_listener(ports.http))),
            ("destinations.splunk_hec.configured", json!(has_splunk)),
            ("destinations.falcon_hec.configured", json!(has_falcon)),
        ];
        if let Some(log_path) = &self.install.log_path {
            fields.push(("log_path", json!(log_path)));
        }
        fields
    }

    /// Checks what `status` says about the service, the ports, the forwarding destinations (Splunk
    /// and Falcon) and the log.
    fn check_status_fields(
        &self,
        command: &JudgedCommand<'_>,
        report: &Value,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        for (field, expected) in self.expected_status_fields() {
            let actual = field.split('.').fold(report, |value, key| &value[key]);
            // Beacon is written in Go, and its JSON leaves out a field that is false.
            let passed = *actual == expected || (actual.is_null() && expected == false);
            let assertion = CommandAssertion {
                field,
                expected: &expected.to_string(),
                actual: &actual.to_string(),
            };
            command.record_check(JudgeRule::Report, passed, assertion, ledger);
        }
    }

    /// Checks that `status` reports the agent's telemetry as `enabled` if, and only if, the agent's
    /// settings have telemetry entries. Beacon calls an agent a *harness*.
    fn check_telemetry_status(
        &self,
        command: &JudgedCommand<'_>,
        report: &Value,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        // With a system install, `status` runs as root and describes root's own agent settings.
        if self.install.mode != InstallMode::User || self.after_install.telemetry.is_empty() {
            return;
        }

        let agent_entry = array_items(&report["harnesses"])
            .iter()
            .find(|entry| entry["name"] == self.context.evidence.harness);
        let reported_status = agent_entry
            .and_then(|entry| entry["telemetry_status"].as_str())
            .unwrap_or("nothing");

        let is_enabled = !self.current.telemetry.is_empty();
        let is_reported_enabled = reported_status == "enabled";
        let assertion = CommandAssertion {
            field: "harnesses.*.telemetry_status",
            expected: if is_enabled { "enabled" } else { "not enabled" },
            actual: reported_status,
        };
        let passed = is_reported_enabled == is_enabled;
        command.record_check(JudgeRule::Report, passed, assertion, ledger);
    }

    /// Returns what is broken in the install, which `doctor` should report.
    fn find_defects(&self) -> Vec<InstallDefect> {
        let mut defects = Vec::new();
        if self.current.collectors.is_empty() || !self.has_listener(self.install.ports().grpc) {
            defects.push(InstallDefect::StoppedCollector);
        }
        if self.current.hooks.len() < self.after_install.hooks.len() {
            defects.push(InstallDefect::MissingHooks);
        }
        if self.current.telemetry.len() < self.after_install.telemetry.len() {
            defects.push(InstallDefect::MissingTelemetrySettings);
        }
        defects
    }
}
