//! Asking an installed Beacon for its `status` and its `doctor`'s view.

use futures_util::future::OptionFuture;
use serde::Deserialize;

use super::installation::Installation;
use crate::beacon::Fault;
use crate::format::record::commands::json_in;
use crate::guest::provider::{Command, Output, User};
use crate::store::meta::Meta;

/// The part of `endpoint status --json` that we read.
#[derive(Deserialize)]
pub(super) struct Status {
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

impl Installation<'_> {
    /// Root asks as through sudo, which tells Beacon whose agent matters.
    fn question(&self, verb: &str) -> Command {
        let command = self.endpoint(self.owner(), &[verb]).args(["--json"]);
        if self.owner() == User::Root {
            command.env("SUDO_USER", "agent")
        } else {
            command
        }
    }

    pub(super) async fn status(&self) -> Result<(Output, Option<Status>), Fault> {
        // It starts each agent to ask for its version, which only a scenario about the install should pay for.
        let command = self.question("status");
        let output = self
            .console
            .run(&if self.console.is_watchful {
                command
            } else {
                command.blind_to_agents()
            })
            .await?;
        let status =
            json_in(&output.stdout_text()).and_then(|answer| serde_json::from_value(answer).ok());
        let status = status.filter(|_| output.succeeded());
        Ok((output, status))
    }

    /// The judge holds both answers to what the guest then showed.
    pub async fn ask_status_and_doctor(&self) -> Result<(), Fault> {
        let doctor = self.question("doctor");
        tokio::try_join!(self.status(), self.console.run(&doctor)).map(drop)
    }

    pub(super) async fn check_status(&mut self, meta: &mut Meta) -> Result<(), Fault> {
        let doctor = self.question("doctor");
        let diagnosis = self.console.is_watchful.then(|| self.console.run(&doctor));
        let (status, diagnosis) = tokio::join!(self.status(), OptionFuture::from(diagnosis));
        if let Some(diagnosis) = diagnosis {
            meta.note(
                "install_doctor",
                diagnosis.map_or_else(Fault::into_text, |output| output.summary()),
            );
        }
        let (output, status) = status?;
        meta.note("install_status", output.summary());
        let expected_kind = self.plan.expect_service_kind.map(|kind| kind.to_string());
        let Some(Status {
            version,
            log_path,
            service,
        }) = status
        else {
            if self.plan.expect_status_running || expected_kind.is_some() {
                return Err(Fault::Beacon(format!(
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
        meta.note("install_log_path", &self.log_path);
        meta.note("service_running", service.running);
        meta.probes.service_kind = Some(service.kind.clone());
        meta.probes.service_label = Some(service.label);
        if self.plan.expect_status_running && !service.running {
            return Err(Fault::Beacon(
                "after the install, status says that the service is not running".into(),
            ));
        }
        match expected_kind.filter(|kind| *kind != service.kind) {
            Some(kind) => Err(Fault::Beacon(format!(
                "status names the service kind {:?}, where {kind} was expected",
                service.kind
            ))),
            None => Ok(()),
        }
    }
}
