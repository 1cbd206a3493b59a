//! `beacon endpoint install`: the service that people really run.

mod host;
mod leftovers;
mod probes;
mod settle;

pub use probes::Probe;
use serde::Deserialize;

use self::host::Inspection;
use super::{Fault, GUEST_BIN};
use crate::problem::Result;
use crate::sandbox::{AGENT_HOME, Command, Guest, Needs, Output, User};
use crate::scenario::{Install, InstallMode, Service};
use crate::store::meta::Meta;

const STEP_LIMIT: std::time::Duration = std::time::Duration::from_secs(90);

pub fn needs(install: &Install) -> Needs {
    if install.needs_real_systemd || install.service == Some(Service::Systemd) {
        Needs::Systemd
    } else if install.mode == InstallMode::System {
        Needs::Root
    } else {
        Needs::Agent
    }
}

/// Makes the guest the machine that the scenario describes.
pub async fn prepare_guest(guest: &Guest, install: &Install, meta: &mut Meta) -> Result<()> {
    if needs(install) == Needs::Systemd {
        meta.note("systemd_state", host::await_systemd(guest).await?);
    }
    if install.nss_only_user {
        host::hide_agent_from_passwd(guest).await?;
    }
    Ok(())
}

/// The part of `endpoint status --json` that we read.
#[derive(Deserialize)]
struct Status {
    #[serde(default)]
    log_path: String,
    service: ServiceStatus,
}

#[derive(Deserialize)]
struct ServiceStatus {
    running: bool,
    #[serde(default)]
    kind: String,
    #[serde(default)]
    label: String,
}

/// Beacon may print lines of text before its JSON.
fn json_of<T: serde::de::DeserializeOwned>(output: &Output) -> Option<T> {
    let text = output.stdout_text();
    let mut starts = text.match_indices('{').map(|(at, _)| at).filter(|at| *at == 0 || text[..*at].ends_with('\n'));
    starts.find_map(|at| serde_json::Deserializer::from_str(&text[at..]).into_iter().next()?.ok())
}

pub struct Installation<'a> {
    guest: &'a Guest,
    plan: &'a Install,
    pub log_path: String,
}

impl<'a> Installation<'a> {
    /// `announce` hears the name of each step as it begins.
    pub async fn install(
        guest: &'a Guest,
        plan: &'a Install,
        meta: &mut Meta,
        announce: impl Fn(&'static str),
    ) -> Result<Self, Fault> {
        let log_path = match plan.mode {
            InstallMode::System => "/var/log/beacon-agent/runtime.jsonl".into(),
            InstallMode::User => format!("{AGENT_HOME}/.beacon/endpoint/logs/runtime.jsonl"),
        };
        let mut installation = Self { guest, plan, log_path };
        meta.note("install_mode", plan.mode);

        announce("install");
        meta.note("install_dry_run", guest.run(&installation.install_command().args(["--dry-run"])).await?.summary());
        let installed = installation.must_succeed("install", &installation.install_command()).await?;
        meta.note("install_output", installed.summary());
        if plan.mode == InstallMode::System {
            announce("configure user");
            installation.configure_agent(meta).await?;
        }
        announce("status");
        installation.check_status(meta).await?;
        Ok(installation)
    }

    fn owner(&self) -> User {
        if self.plan.mode == InstallMode::System { User::Root } else { User::Agent }
    }

    async fn inspect(&self) -> Result<Inspection> {
        Inspection::take(self.guest, self.owner()).await
    }

    fn endpoint(&self, user: User, words: &[&str]) -> Command {
        Command::new(user, [format!("{GUEST_BIN}/beacon"), "endpoint".into()])
            .args(words.iter().copied())
            .args([format!("--{}", self.plan.mode)])
            .env("BEACON_ONBOARDING", "0")
            .limit(STEP_LIMIT)
    }

    fn install_command(&self) -> Command {
        self.endpoint(self.owner(), &["install"])
            .args(self.plan.service.map(|service| format!("--service={service}")))
            .args(["--harness", "claude"])
    }

    async fn must_succeed(&self, step: &str, command: &Command) -> Result<Output, Fault> {
        match self.guest.run(command).await {
            Ok(output) if output.succeeded() => Ok(output),
            Ok(output) => Err(Fault::Beacon(format!(
                "`beacon endpoint {step}` ended with exit {}: {}",
                output.code,
                output.summary()
            ))),
            // With the guest still answering, it was Beacon that hung or could not be run.
            Err(problem) if self.guest.run(&Command::new(User::Agent, ["true"])).await.is_ok() => {
                Err(Fault::Beacon(problem.what))
            }
            Err(problem) => Err(problem.into()),
        }
    }

    /// Does what a package's post-install step does for the person who ran sudo.
    async fn configure_agent(&self, meta: &mut Meta) -> Result<(), Fault> {
        let step = ["user-config", "repair-installed"];
        let command =
            self.endpoint(User::Root, &step).args(["--harness", "claude", "--json"]).env("SUDO_USER", "agent");
        let output = self.must_succeed(&step.join(" "), &command).await?;
        meta.note("install_user_config", output.summary());
        let answer: serde_json::Value = json_of(&output).unwrap_or_default();
        match answer["skipped_reason"].as_str().filter(|reason| !reason.is_empty()) {
            Some(reason) => Err(Fault::Beacon(format!(
                "the install configured nobody, where it should have found `agent`: {reason}"
            ))),
            None => Ok(()),
        }
    }

    async fn status(&self) -> Result<(Output, Option<Status>)> {
        let output = self.guest.run(&self.endpoint(self.owner(), &["status"]).args(["--json"])).await?;
        let status = json_of(&output).filter(|_| output.succeeded());
        Ok((output, status))
    }

    async fn check_status(&mut self, meta: &mut Meta) -> Result<(), Fault> {
        let doctor = self.endpoint(self.owner(), &["doctor"]).args(["--json"]);
        let (status, diagnosis) = tokio::join!(self.status(), self.guest.run(&doctor));
        meta.note("install_doctor", diagnosis.map_or_else(|problem| problem.what, |output| output.summary()));
        let (output, status) = status?;
        meta.note("install_status", output.summary());
        let expected_kind = self.plan.expect_service_kind.map(|kind| kind.to_string());
        let Some(Status { log_path, service }) = status else {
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
        meta.note("install_log_path", &self.log_path);
        meta.note("service_running", service.running);
        meta.service_kind = Some(service.kind.clone());
        meta.service_label = Some(service.label);
        if self.plan.expect_status_running && !service.running {
            return Err(Fault::Beacon("after the install, status says that the service is not running".into()));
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
