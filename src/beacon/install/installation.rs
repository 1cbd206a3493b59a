//! Installing Beacon in a guest, and repeating parts of that.

use std::time::Duration;

use super::guest_setup;
use crate::base::error::{Result, UserError};
use crate::beacon::GuestStepError;
use crate::beacon::command_runner::{
    self, BeaconCommandRunner, beacon_command_in, installing_user,
};
use crate::beacon::forwarding::ForwardingConfig;
use crate::beacon::inspection::GuestInspection;
use crate::format::record::commands::{CommandPhase, find_json_in_output};
use crate::format::scenario::{
    CollectorServiceKind, EARLIER_BUILD_DIRECTORY, InstallMode, InstallSettings,
    RepeatedInstallAction,
};
use crate::guest::provider::{Guest, GuestCommand, GuestRequirement, GuestUser};
use crate::store::meta::RunMeta;

/// For a process to end, or for a port to open or close.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub fn guest_requirements(install: &InstallSettings) -> GuestRequirement {
    if install.needs_real_systemd || install.service == Some(CollectorServiceKind::Systemd) {
        GuestRequirement::Systemd
    } else if install.mode == InstallMode::System {
        GuestRequirement::Root
    } else {
        GuestRequirement::Agent
    }
}

/// Makes the guest the machine that the scenario describes.
pub async fn prepare_guest(
    guest: &Guest,
    install: &InstallSettings,
    meta: &mut RunMeta,
) -> Result<()> {
    if guest_requirements(install) == GuestRequirement::Systemd {
        meta.set_note("systemd_state", guest_setup::wait_for_systemd(guest).await?);
    }
    if install.nss_only_user {
        guest_setup::hide_agent_from_passwd(guest).await?;
    }
    Ok(())
}

/// Beacon as one scenario installs it.
pub struct BeaconInstallation<'a> {
    pub(super) command_runner: &'a BeaconCommandRunner<'a>,
    pub(super) guest: &'a Guest,
    pub(super) plan: &'a InstallSettings,
    /// What Beacon is told to configure; empty for nothing.
    harness: &'a str,
    forwarding: ForwardingConfig<'a>,
    pub log_path: String,
}

impl<'a> BeaconInstallation<'a> {
    pub fn new(
        console: &'a BeaconCommandRunner<'a>,
        plan: &'a InstallSettings,
        harness: Option<&'a str>,
        forwarding: ForwardingConfig<'a>,
    ) -> Self {
        let (guest, harness) = (console.guest, harness.unwrap_or_default());
        Self {
            command_runner: console,
            guest,
            plan,
            harness,
            forwarding,
            log_path: plan.log_path(),
        }
    }

    /// `announce` hears the name of each step as it begins.
    pub async fn install(
        mut self,
        meta: &mut RunMeta,
        announce: impl Fn(&'static str),
    ) -> Result<Self, GuestStepError> {
        meta.set_note("install_mode", self.plan.mode);
        guest_setup::copy_scenario_files(self.guest, self.plan, self.installing_user()).await?;
        announce("install");
        let dry_run = self.install_command().args(["--dry-run"]);
        let planned = self.command_runner.run(&dry_run).await?;
        meta.set_note("install_dry_run", planned.summary());
        command_runner::require_supported_arguments(&dry_run, &planned)?;
        if self.plan.port_taken {
            self.try_with_port_taken().await?;
        }
        if self.plan.upgrade_from.is_some() {
            self.install_earlier_build().await?;
        }
        self.command_runner.enter_phase(CommandPhase::Install);
        let installed = self
            .command_runner
            .run_checked("endpoint install", &self.install_command())
            .await?;
        meta.set_note("install_output", installed.summary());
        if self.has_user_to_configure() {
            announce("configure user");
            self.configure_user(self.command_runner.beacon_command(GuestUser::Root), meta)
                .await?;
        }
        announce("status");
        self.check_status(meta).await?;
        Ok(self)
    }

    async fn try_with_port_taken(&self) -> Result<(), GuestStepError> {
        let port = self.plan.ports().grpc;
        self.command_runner.enter_phase(CommandPhase::PortTaken);
        let holder = self.guest.listen(port).await?;
        self.command_runner.run(&self.install_command()).await?;
        drop(holder);
        if !self
            .wait_until(|now| now.socket_inode(port).is_none() || !now.collector_pids().is_empty())
            .await?
        {
            return Err(UserError::new(format!(
                "port {port} is still taken, though we have let it go"
            ))
            .into());
        }
        Ok(())
    }

    /// If this fails, the fault is not that of the build under test.
    async fn install_earlier_build(&self) -> Result<(), GuestStepError> {
        self.command_runner.enter_phase(CommandPhase::EarlierBuild);
        let installed = async {
            let install = self.with_settings(self.endpoint_of(
                beacon_command_in(EARLIER_BUILD_DIRECTORY, self.installing_user()),
                &["install"],
            ));
            self.command_runner
                .run_checked("endpoint install", &install)
                .await?;
            if self.has_user_to_configure() {
                self.configure_user(
                    beacon_command_in(EARLIER_BUILD_DIRECTORY, GuestUser::Root),
                    &mut RunMeta::default(),
                )
                .await?;
            }
            Ok(())
        };
        installed.await.map_err(|fault| match fault {
            GuestStepError::BeaconFailed(what) | GuestStepError::BeaconHung(what)
                if self.plan.upgrade_from.as_deref() != Some("self") =>
            {
                UserError::new(format!(
                    "the build of `upgrade_from` did not install: {what}"
                ))
                .with_fix("name another")
                .into()
            }
            other => other,
        })
    }

    /// A system install or repair is followed by the user's configuration, as in a package's post-install step.
    pub async fn repeat_step(&self, part: RepeatedInstallAction) -> Result<(), GuestStepError> {
        let verb = part.to_string();
        if part != RepeatedInstallAction::Configure {
            self.command_runner
                .run(&self.with_settings(self.endpoint_command(self.installing_user(), &[&verb])))
                .await?;
        }
        if self.has_user_to_configure() {
            self.command_runner
                .run(&self.configure_command(self.command_runner.beacon_command(GuestUser::Root)))
                .await?;
        }
        Ok(())
    }

    pub(super) fn installing_user(&self) -> GuestUser {
        installing_user(self.plan)
    }

    pub(super) async fn inspect(&self) -> Result<GuestInspection> {
        GuestInspection::capture(self.guest, self.installing_user()).await
    }

    /// Inspects the guest until it is as wanted. Returns false if it still is not after ten seconds.
    pub(super) async fn wait_until(
        &self,
        is_wanted: impl Fn(&GuestInspection) -> bool,
    ) -> Result<bool> {
        let polling = async {
            while !is_wanted(&self.inspect().await?) {}
            Ok(true)
        };
        tokio::time::timeout(LONGEST_WAIT, polling)
            .await
            .unwrap_or(Ok(false))
    }

    pub(super) fn endpoint_command(&self, user: GuestUser, words: &[&str]) -> GuestCommand {
        self.endpoint_of(self.command_runner.beacon_command(user), words)
    }

    fn endpoint_of(&self, beacon: GuestCommand, words: &[&str]) -> GuestCommand {
        beacon
            .args(["endpoint"])
            .args(words.iter().copied())
            .args([format!("--{}", self.plan.mode)])
    }

    pub(super) fn install_command(&self) -> GuestCommand {
        self.with_settings(self.endpoint_command(self.installing_user(), &["install"]))
    }

    /// Adds the flags that `install` and `repair` share.
    fn with_settings(&self, command: GuestCommand) -> GuestCommand {
        let InstallSettings {
            service,
            log_path,
            ports,
            args,
            ..
        } = self.plan;
        let ports = ports
            .iter()
            .flat_map(|ports| [("grpc", ports.grpc), ("http", ports.http)]);
        let command = command
            .args(service.map(|service| format!("--service={service}")))
            .args(["--harness", self.harness])
            .args(log_path.iter().map(|path| format!("--log-path={path}")))
            .args(ports.map(|(protocol, port)| format!("--otlp-{protocol}-port={port}")));
        self.forwarding.add_to_install(command).args(args)
    }

    fn has_user_to_configure(&self) -> bool {
        self.plan.mode == InstallMode::System && !self.harness.is_empty()
    }

    fn configure_command(&self, beacon: GuestCommand) -> GuestCommand {
        let command = self.endpoint_of(beacon, &["user-config", "repair-installed"]);
        command
            .args(["--harness", self.harness, "--json"])
            .env("SUDO_USER", "agent")
    }

    /// Does what a package's post-install step does for the person who ran sudo.
    async fn configure_user(
        &self,
        beacon: GuestCommand,
        meta: &mut RunMeta,
    ) -> Result<(), GuestStepError> {
        let output = self
            .command_runner
            .run_checked(
                "endpoint user-config repair-installed",
                &self.configure_command(beacon),
            )
            .await?;
        meta.set_note("install_user_config", output.summary());
        let answer = find_json_in_output(&output.stdout_text()).unwrap_or_default();
        match answer["skipped_reason"]
            .as_str()
            .filter(|reason| !reason.is_empty())
        {
            Some(reason) => Err(GuestStepError::BeaconFailed(format!(
                "the install configured nobody, where it should have found `agent`: {reason}"
            ))),
            None => Ok(()),
        }
    }
}
