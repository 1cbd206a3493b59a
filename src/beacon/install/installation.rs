//! Installing Beacon in a guest, and running its `endpoint` commands.

use futures_util::future::OptionFuture;
use serde::Deserialize;

use super::host::{self, Inspection};
use crate::agent::AgentName;
use crate::beacon::{Fault, GUEST_BIN};
use crate::problem::{Problem, Result};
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
pub(super) struct Status {
    #[serde(default)]
    version: String,
    #[serde(default)]
    log_path: String,
    pub service: ServiceStatus,
}

#[derive(Deserialize)]
pub(super) struct ServiceStatus {
    pub running: bool,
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

/// An installed Beacon.
pub struct Installation<'a> {
    pub(super) guest: &'a Guest,
    pub(super) plan: &'a Install,
    pub(super) agent: AgentName,
    /// What Beacon is told to configure; empty for nothing.
    harness: String,
    /// A sentence on each of its commands that never ended.
    hung: std::sync::Mutex<Vec<String>>,
    pub log_path: String,
}

impl<'a> Installation<'a> {
    /// `announce` hears the name of each step as it begins.
    pub async fn install(
        guest: &'a Guest,
        plan: &'a Install,
        harness: Option<&str>,
        meta: &mut Meta,
        announce: impl Fn(&'static str),
    ) -> Result<Self, Fault> {
        let log_path = match plan.mode {
            InstallMode::System => "/var/log/beacon-agent/runtime.jsonl".into(),
            InstallMode::User => format!("{AGENT_HOME}/.beacon/endpoint/logs/runtime.jsonl"),
        };
        let (agent, harness) = (meta.agent(), harness.unwrap_or_default().to_owned());
        let mut installation = Self { guest, plan, agent, harness, hung: std::sync::Mutex::default(), log_path };
        meta.note("install_mode", plan.mode);

        announce("install");
        let dry_run = installation.run(&installation.install_command().args(["--dry-run"])).await?;
        meta.note("install_dry_run", dry_run.summary());
        if plan.service.is_some() && dry_run.text().contains("unknown flag: --service") {
            let problem =
                Problem::new("this Beacon's `endpoint install` has no `--service`, which the scenario asks for");
            return Err(Fault::TooOld(problem.fix("use a newer build, or a scenario without `service`")));
        }
        let installed = installation.must_succeed("install", &installation.install_command()).await?;
        meta.note("install_output", installed.summary());
        if plan.mode == InstallMode::System && !installation.harness.is_empty() {
            announce("configure user");
            installation.configure_agent(meta).await?;
        }
        announce("status");
        installation.check_status(meta).await?;
        Ok(installation)
    }

    pub(super) fn owner(&self) -> User {
        if self.plan.mode == InstallMode::System { User::Root } else { User::Agent }
    }

    pub(super) async fn inspect(&self) -> Result<Inspection> {
        Inspection::take(self.guest, self.owner()).await
    }

    pub(super) fn endpoint(&self, user: User, words: &[&str]) -> Command {
        Command::new(user, [format!("{GUEST_BIN}/beacon"), "endpoint".into()])
            .args(words.iter().copied())
            .args([format!("--{}", self.plan.mode)])
            .env("BEACON_ONBOARDING", "0")
            .limit(STEP_LIMIT)
    }

    pub(super) fn install_command(&self) -> Command {
        self.endpoint(self.owner(), &["install"])
            .args(self.plan.service.map(|service| format!("--service={service}")))
            .args(["--harness", &self.harness])
    }

    /// Runs one of Beacon's commands, and notes it if it never ends.
    pub(super) async fn run(&self, command: &Command) -> Result<Output, Fault> {
        let problem = match self.guest.run_within_limit(command).await {
            Ok(Some(output)) => return Ok(output),
            Ok(None) => {
                let sentence = command.overdue().what.replace(&format!("{GUEST_BIN}/"), "");
                self.hung.lock().unwrap_or_else(std::sync::PoisonError::into_inner).push(sentence.clone());
                return Err(Fault::Hung(sentence));
            }
            Err(problem) => problem,
        };
        // With the guest still answering, it was Beacon that could not be run.
        let is_alive = self.guest.run(&Command::new(User::Agent, ["true"])).await.is_ok();
        Err(if is_alive { Fault::Beacon(problem.what) } else { problem.into() })
    }

    /// A sentence on each of its commands that never ended.
    pub fn hung(&self) -> Vec<String> {
        self.hung.lock().unwrap_or_else(std::sync::PoisonError::into_inner).clone()
    }

    async fn must_succeed(&self, step: &str, command: &Command) -> Result<Output, Fault> {
        let output = self.run(command).await?;
        if output.succeeded() {
            return Ok(output);
        }
        Err(Fault::Beacon(format!("`beacon endpoint {step}` ended with exit {}: {}", output.code, output.summary())))
    }

    /// Does what a package's post-install step does for the person who ran sudo.
    async fn configure_agent(&self, meta: &mut Meta) -> Result<(), Fault> {
        let step = ["user-config", "repair-installed"];
        let command =
            self.endpoint(User::Root, &step).args(["--harness", &self.harness, "--json"]).env("SUDO_USER", "agent");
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

    /// `status` and `doctor` start each agent to ask for its version, which only a scenario about the install should pay for.
    fn is_plain(&self) -> bool {
        *self.plan == Install::plain(self.plan.mode)
    }

    pub(super) async fn status(&self) -> Result<(Output, Option<Status>), Fault> {
        let command = self.endpoint(self.owner(), &["status"]).args(["--json"]);
        let output = self.run(&if self.is_plain() { command.blind_to_agents() } else { command }).await?;
        let status = json_of(&output).filter(|_| output.succeeded());
        Ok((output, status))
    }

    async fn check_status(&mut self, meta: &mut Meta) -> Result<(), Fault> {
        let doctor = self.endpoint(self.owner(), &["doctor"]).args(["--json"]);
        let diagnosis = (!self.is_plain()).then(|| self.run(&doctor));
        let (status, diagnosis) = tokio::join!(self.status(), OptionFuture::from(diagnosis));
        if let Some(diagnosis) = diagnosis {
            meta.note("install_doctor", diagnosis.map_or_else(Fault::into_text, |output| output.summary()));
        }
        let (output, status) = status?;
        meta.note("install_status", output.summary());
        let expected_kind = self.plan.expect_service_kind.map(|kind| kind.to_string());
        let Some(Status { version, log_path, service }) = status else {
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
