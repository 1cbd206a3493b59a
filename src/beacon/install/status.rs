//! Runs `beacon endpoint status` and `beacon endpoint doctor`, by which an installed Beacon reports
//! on its own health.
//!
//! Both go through `BeaconCommandRunner`, which records every command and its output for the judge
//! (the code that later checks the saved run).

use serde::Deserialize;

use super::installation::BeaconInstallation;
use crate::beacon::GuestStepError;
use crate::format::record::commands::find_json_in_output;
use crate::guest::provider::{GuestCommand, GuestCommandOutput, GuestUser};
use crate::store::meta::RunMeta;

/// The JSON that `beacon endpoint status --json` prints, reduced to the fields that we use. A
/// missing text field is read as empty.
#[derive(Deserialize)]
pub(super) struct EndpointStatus {
    #[serde(default)]
    version: String,
    #[serde(default)]
    log_path: String,
    pub service: ServiceStatus,
}

/// What Beacon reports about the service that runs its collector.
#[derive(Deserialize)]
pub(super) struct ServiceStatus {
    pub running: bool,
    /// The kind of service manager, such as `systemd`.
    #[serde(default)]
    kind: String,
    /// The service's name in that manager.
    #[serde(default)]
    label: String,
}

/// The result of running `beacon endpoint status --json`.
pub(super) struct EndpointStatusReply {
    output: GuestCommandOutput,
    /// The parsed status, or `None` if the command failed or printed none.
    pub status: Option<EndpointStatus>,
}

impl BeaconInstallation<'_> {
    /// Builds the command `beacon endpoint SUBCOMMAND --json`, for `status` or `doctor`.
    ///
    /// With a system install, root runs the command, and Beacon reports on the settings of the user
    /// who ran sudo. So `SUDO_USER` is set to `agent`, the Unix user who runs the coding agent.
    fn health_report_command(&self, subcommand: &str) -> GuestCommand {
        let user = self.installing_user();
        let command = self.endpoint_command(user, subcommand).args(["--json"]);
        if user == GuestUser::Root {
            command.env("SUDO_USER", "agent")
        } else {
            command
        }
    }

    /// Runs `status` and parses its output. A nonzero exit code is not an error.
    pub(super) async fn query_status(&self) -> Result<EndpointStatusReply, GuestStepError> {
        // `status` starts each coding agent on its `PATH` to ask for its version, which is slow. So
        // the agents are hidden from it, unless the scenario tests the install itself.
        let mut command = self.health_report_command("status");
        if !self.command_runner.is_install_under_test {
            command = command.without_agents_on_path();
        }

        let output = self.command_runner.run(&command).await?;
        let status = if output.succeeded() {
            find_json_in_output(&output.stdout_text())
                .and_then(|json| serde_json::from_value(json).ok())
        } else {
            None
        };
        Ok(EndpointStatusReply { output, status })
    }

    /// Runs `status` and `doctor` at the same time, after a scenario's `again` or `damage` step.
    ///
    /// Their output is not used here. `command_runner` records it, together with the collectors,
    /// ports and settings that the guest really had, and the judge later compares the two.
    pub async fn run_status_and_doctor(&self) -> Result<(), GuestStepError> {
        let doctor = self.health_report_command("doctor");
        tokio::try_join!(self.query_status(), self.command_runner.run(&doctor))?;
        Ok(())
    }

    /// Asks a new install for its status. Fails if that is not what the scenario's
    /// `expect_status_running` and `expect_service_kind` ask for.
    ///
    /// It also replaces `self.log_path` with the path that Beacon reports, and writes Beacon's
    /// version, its service and a summary of the output into `meta`. If the scenario tests the
    /// install itself, `doctor` is run and summarised there too.
    pub(super) async fn record_and_check_status(
        &mut self,
        meta: &mut RunMeta,
    ) -> Result<(), GuestStepError> {
        let (reply, doctor_summary) =
            tokio::join!(self.query_status(), self.run_doctor_if_install_under_test());
        if let Some(summary) = doctor_summary {
            meta.set_note("install_doctor", summary);
        }
        let EndpointStatusReply { output, status } = reply?;
        meta.set_note("install_status", output.summary());

        let Some(status) = status else {
            let expects_status =
                self.settings.expect_status_running || self.settings.expect_service_kind.is_some();
            if expects_status {
                return Err(GuestStepError::BeaconFailed(format!(
                    "`beacon endpoint status --json` did not print a valid status: {}",
                    output.summary()
                )));
            }
            return Ok(());
        };

        if !status.log_path.is_empty() {
            self.log_path = status.log_path;
        }
        meta.build.version = Some(status.version).filter(|version| !version.is_empty());
        meta.set_note("install_log_path", &self.log_path);
        meta.set_note("service_running", status.service.running);
        meta.probes.service_kind = Some(status.service.kind.clone());
        meta.probes.service_label = Some(status.service.label.clone());
        self.require_expected_service(&status.service)
    }

    /// Runs `doctor`, and returns a summary of its output or of its failure. Returns `None`,
    /// without running it, unless the scenario tests the install itself.
    async fn run_doctor_if_install_under_test(&self) -> Option<String> {
        if !self.command_runner.is_install_under_test {
            return None;
        }
        let doctor = self.health_report_command("doctor");
        match self.command_runner.run(&doctor).await {
            Ok(output) => Some(output.summary()),
            Err(error) => Some(error.into_text()),
        }
    }

    fn require_expected_service(&self, service: &ServiceStatus) -> Result<(), GuestStepError> {
        if self.settings.expect_status_running && !service.running {
            return Err(GuestStepError::BeaconFailed(
                "after the install, Beacon's status says that the service is not running".into(),
            ));
        }
        if let Some(expected_kind) = self.settings.expect_service_kind
            && expected_kind.to_string() != service.kind
        {
            return Err(GuestStepError::BeaconFailed(format!(
                "Beacon's status reports the service kind {:?}, but {expected_kind} was expected",
                service.kind
            )));
        }
        Ok(())
    }
}
