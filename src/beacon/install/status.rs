//! Asking an installed Beacon for its `status` and its `doctor`'s view.

use futures_util::future::OptionFuture;
use serde::Deserialize;

use super::installation::BeaconInstallation;
use crate::beacon::GuestStepError;
use crate::format::record::commands::find_json_in_output;
use crate::guest::provider::{GuestCommand, GuestCommandOutput, GuestUser};
use crate::store::meta::RunMeta;

/// The part of `endpoint status --json` that we read.
#[derive(Deserialize)]
pub(super) struct EndpointStatus {
    #[serde(default)]
    version: String,
    #[serde(default)]
    log_path: String,
    pub service: ServiceStatus,
}

/// What `status` says of the collector's service.
#[derive(Deserialize)]
pub(super) struct ServiceStatus {
    pub running: bool,
    #[serde(default)]
    kind: String,
    #[serde(default)]
    label: String,
}

impl BeaconInstallation<'_> {
    /// Root asks as through sudo, which tells Beacon whose agent matters.
    fn question(&self, verb: &str) -> GuestCommand {
        let command = self
            .endpoint_command(self.installing_user(), &[verb])
            .args(["--json"]);
        if self.installing_user() == GuestUser::Root {
            command.env("SUDO_USER", "agent")
        } else {
            command
        }
    }

    pub(super) async fn query_status(
        &self,
    ) -> Result<(GuestCommandOutput, Option<EndpointStatus>), GuestStepError> {
        // It starts each agent to ask for its version, which only a scenario about the install should pay for.
        let command = self.question("status");
        let output = self
            .command_runner
            .run(&if self.command_runner.inspects_host {
                command
            } else {
                command.without_agents_on_path()
            })
            .await?;
        let status = find_json_in_output(&output.stdout_text())
            .and_then(|answer| serde_json::from_value(answer).ok());
        let status = status.filter(|_| output.succeeded());
        Ok((output, status))
    }

    /// The judge holds both answers to what the guest then showed.
    pub async fn run_status_and_doctor(&self) -> Result<(), GuestStepError> {
        let doctor = self.question("doctor");
        tokio::try_join!(self.query_status(), self.command_runner.run(&doctor)).map(drop)
    }

    pub(super) async fn check_status(&mut self, meta: &mut RunMeta) -> Result<(), GuestStepError> {
        let doctor = self.question("doctor");
        let diagnosis = self
            .command_runner
            .inspects_host
            .then(|| self.command_runner.run(&doctor));
        let (status, diagnosis) = tokio::join!(self.query_status(), OptionFuture::from(diagnosis));
        if let Some(diagnosis) = diagnosis {
            meta.set_note(
                "install_doctor",
                diagnosis.map_or_else(GuestStepError::into_text, |output| output.summary()),
            );
        }
        let (output, status) = status?;
        meta.set_note("install_status", output.summary());
        let expected_kind = self.plan.expect_service_kind.map(|kind| kind.to_string());
        let Some(EndpointStatus {
            version,
            log_path,
            service,
        }) = status
        else {
            if self.plan.expect_status_running || expected_kind.is_some() {
                return Err(GuestStepError::BeaconFailed(format!(
                    "`beacon endpoint status --json` gave no status: {}",
                    output.summary()
                )));
            }
            return Ok(());
        };
        if !log_path.is_empty() {
            self.log_path = log_path;
        }
        meta.build.version = Some(version).filter(|version| !version.is_empty());
        meta.set_note("install_log_path", &self.log_path);
        meta.set_note("service_running", service.running);
        meta.probes.service_kind = Some(service.kind.clone());
        meta.probes.service_label = Some(service.label);
        if self.plan.expect_status_running && !service.running {
            return Err(GuestStepError::BeaconFailed(
                "after the install, status says that the service is not running".into(),
            ));
        }
        match expected_kind.filter(|kind| *kind != service.kind) {
            Some(kind) => Err(GuestStepError::BeaconFailed(format!(
                "status names the service kind {:?}, where {kind} was expected",
                service.kind
            ))),
            None => Ok(()),
        }
    }
}
