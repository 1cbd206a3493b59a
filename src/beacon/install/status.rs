//! Runs `beacon endpoint status` and `beacon endpoint doctor`, by which an installed Beacon reports
//! on its own health.

use serde::Deserialize;

use super::installation::BeaconInstallation;
use crate::beacon::GuestStepError;
use crate::format::record::commands::find_json_in_output;
use crate::guest::provider::{GuestCommand, GuestCommandOutput, GuestUser};
use crate::store::meta::RunMeta;

/// The fields that we read of the output of `beacon endpoint status --json`. A missing text field
/// is read as empty.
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
    /// Returns `beacon endpoint SUBCOMMAND --json`. Root runs it as if through sudo, which tells
    /// Beacon whose agent to report on.
    fn report_command(&self, subcommand: &str) -> GuestCommand {
        let user = self.installing_user();
        let command = self.endpoint_command(user, subcommand).args(["--json"]);
        if user == GuestUser::Root {
            command.env("SUDO_USER", "agent")
        } else {
            command
        }
    }

    pub(super) async fn query_status(&self) -> Result<EndpointStatusReply, GuestStepError> {
        // `status` starts each agent that it finds to ask for its version. That is slow, so only a
        // scenario about the install lets it find them.
        let mut command = self.report_command("status");
        if !self.command_runner.inspects_guest {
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

    /// Runs `status` and `doctor` at the same time, only to have them recorded. The judge later
    /// checks both answers against the state that the guest was in.
    pub async fn run_status_and_doctor(&self) -> Result<(), GuestStepError> {
        let doctor = self.report_command("doctor");
        tokio::try_join!(self.query_status(), self.command_runner.run(&doctor))?;
        Ok(())
    }

    /// Asks a new install for its status, records that in `meta`, and adopts the log path that it
    /// reports. Fails if the status is not what the scenario expects.
    pub(super) async fn check_status(&mut self, meta: &mut RunMeta) -> Result<(), GuestStepError> {
        let (reply, doctor_summary) =
            tokio::join!(self.query_status(), self.run_doctor_if_inspecting());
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
                    "`beacon endpoint status --json` gave no status: {}",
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
    /// without running it, if the scenario is not about the install.
    async fn run_doctor_if_inspecting(&self) -> Option<String> {
        if !self.command_runner.inspects_guest {
            return None;
        }
        let doctor = self.report_command("doctor");
        match self.command_runner.run(&doctor).await {
            Ok(output) => Some(output.summary()),
            Err(error) => Some(error.into_text()),
        }
    }

    fn require_expected_service(&self, service: &ServiceStatus) -> Result<(), GuestStepError> {
        if self.settings.expect_status_running && !service.running {
            return Err(GuestStepError::BeaconFailed(
                "after the install, status says that the service is not running".into(),
            ));
        }
        if let Some(expected_kind) = self.settings.expect_service_kind
            && expected_kind.to_string() != service.kind
        {
            return Err(GuestStepError::BeaconFailed(format!(
                "status names the service kind {:?}, where {expected_kind} was expected",
                service.kind
            )));
        }
        Ok(())
    }
}
