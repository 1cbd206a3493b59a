//! Installs Beacon in a guest (the disposable Linux machine of a run) as a scenario describes, and
//! builds the `beacon endpoint` commands that later steps run against that install.

use std::time::Duration;

use super::footprint::InstallFootprint;
use super::guest_setup;
use crate::agent::InstalledHook;
use crate::base::error::{Result, UserError};
use crate::beacon::GuestStepError;
use crate::beacon::command_runner::{
    BeaconCommandRunner, beacon_command_in, installing_user, require_supported_arguments,
};
use crate::beacon::forwarding::ForwardingConfig;
use crate::beacon::inspection::GuestInspection;
use crate::format::record::commands::{CommandPhase, find_json_in_output};
use crate::format::scenario::{
    EARLIER_BUILD_DIRECTORY, InstallMode, InstallSettings, RepeatedInstallAction,
};
use crate::guest::provider::{GuestCommand, GuestConnection, GuestUser};
use crate::store::meta::RunMeta;

/// How long to wait for a process to end, or for a port to open or close.
const STATE_CHANGE_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause between two inspections, each of which competes with Beacon for the processor.
pub(super) const STATE_POLL_INTERVAL: Duration = Duration::from_millis(40);

/// One scenario's install of Beacon in one guest.
pub struct BeaconInstallation<'a> {
    pub(super) command_runner: &'a BeaconCommandRunner<'a>,
    pub(super) guest: &'a GuestConnection,
    /// The scenario's `install` section.
    pub(super) settings: &'a InstallSettings,
    /// The value of `--harness`, which is Beacon's name for the agent that it is to configure. It
    /// is empty if no agent is to be configured.
    harness: &'a str,
    forwarding: ForwardingConfig<'a>,
    /// What the guest had before the install, or `None` if that could not be read.
    pub(super) earlier_footprint: Option<InstallFootprint>,
    /// The path of Beacon's log in the guest. After the install, it is the one that Beacon reports.
    pub log_path: String,
}

impl<'a> BeaconInstallation<'a> {
    /// Describes an install without running anything. With no `harness`, no agent is configured.
    pub fn new(
        command_runner: &'a BeaconCommandRunner<'a>,
        settings: &'a InstallSettings,
        harness: Option<&'a str>,
        forwarding: ForwardingConfig<'a>,
    ) -> Self {
        Self {
            command_runner,
            guest: command_runner.guest,
            settings,
            harness: harness.unwrap_or_default(),
            forwarding,
            earlier_footprint: None,
            log_path: settings.log_path(),
        }
    }

    /// Installs Beacon, checks its status, and notes the output of the main commands in `meta`.
    ///
    /// A dry run always comes first. If the scenario asks for them, an attempt with the collector's
    /// port taken and the install of an earlier build follow it. `report_step` is called with the
    /// name of each step as it begins.
    pub async fn install(
        mut self,
        meta: &mut RunMeta,
        report_step: impl Fn(&'static str),
    ) -> Result<Self, GuestStepError> {
        let runner = self.command_runner;
        meta.set_note("install_mode", self.settings.mode);
        let agent_file = runner.agent.adapter().file();
        guest_setup::copy_scenario_files(
            self.guest,
            agent_file,
            self.settings,
            self.installing_user(),
        )
        .await?;
        self.earlier_footprint = self.capture_footprint().await.ok();

        report_step("install");
        let dry_run = self.install_command().args(["--dry-run"]);
        let dry_run_output = runner.run(&dry_run).await?;
        meta.set_note("install_dry_run", dry_run_output.summary());
        require_supported_arguments(&dry_run, &dry_run_output)?;

        if self.settings.port_taken {
            self.try_install_with_port_taken().await?;
        }
        if self.settings.upgrade_from.is_some() {
            self.install_earlier_build()
                .await
                .map_err(|error| self.blame_earlier_build(error))?;
        }

        runner.enter_phase(CommandPhase::Install);
        let output = self
            .run_install_step("endpoint install", &self.install_command())
            .await?;
        meta.set_note("install_output", output.summary());

        if self.has_user_to_configure() {
            report_step("configure user");
            self.configure_user(runner.beacon_command(GuestUser::Root), meta)
                .await?;
        }

        self.record_footprint(meta).await?;

        report_step("status");
        self.record_and_check_status(meta).await?;
        Ok(self)
    }

    /// Lists Beacon's files, and its entries in the agent's settings.
    pub(super) async fn capture_footprint(&self) -> Result<InstallFootprint> {
        let agent = self.command_runner.agent.adapter();
        InstallFootprint::capture(self.guest, agent, self.installing_user()).await
    }

    /// Writes the hooks and files that the install has set up into `meta`. If the scenario put some
    /// there first, or another build did, it is not known which are the install's.
    async fn record_footprint(&self, meta: &mut RunMeta) -> Result<()> {
        let was_empty = self
            .earlier_footprint
            .as_ref()
            .is_some_and(InstallFootprint::is_empty);
        let is_fresh = was_empty && !self.settings.upgrades_other_build();
        meta.guest.install_was_fresh = is_fresh.into();
        if is_fresh {
            let footprint = self.capture_footprint().await?;
            let hooks = footprint.hooks_of_agent_user();
            meta.guest.hooks_after_install = hooks.map(InstalledHook::label).collect();
            meta.guest.files_after_install = footprint.files;
        }
        Ok(())
    }

    /// Attempts an install while we hold the collector's port, and then frees the port. The result
    /// is not checked here. `command_runner` records it for the judge, which later checks the saved
    /// run.
    async fn try_install_with_port_taken(&self) -> Result<(), GuestStepError> {
        let port = self.grpc_port();
        self.command_runner.enter_phase(CommandPhase::PortTaken);
        let listener = self.guest.listen(port).await?;
        self.command_runner.run(&self.install_command()).await?;
        drop(listener);

        // A collector from that attempt may take the port as soon as we release it.
        let is_released =
            |state: &GuestInspection| !state.is_listening(port) || state.has_collector();
        if !self.wait_until(is_released).await? {
            let message =
                format!("port {port} is still in use after the `port_taken` check released it");
            return Err(GuestStepError::Infrastructure(UserError::new(message)));
        }
        Ok(())
    }

    /// Installs the build that `upgrade_from` names, so that the main install is an upgrade.
    async fn install_earlier_build(&self) -> Result<(), GuestStepError> {
        self.command_runner.enter_phase(CommandPhase::EarlierBuild);
        let beacon = beacon_command_in(EARLIER_BUILD_DIRECTORY, self.installing_user());
        let install = self.add_install_flags(self.add_endpoint_subcommand(beacon, &["install"]));
        self.run_install_step("endpoint install", &install).await?;

        if self.has_user_to_configure() {
            let beacon_as_root = beacon_command_in(EARLIER_BUILD_DIRECTORY, GuestUser::Root);
            // The run's notes describe the build under test, so these are thrown away.
            self.configure_user(beacon_as_root, &mut RunMeta::default())
                .await?;
        }
        Ok(())
    }

    /// Turns a failure of the earlier build into an error that does not blame the build under test,
    /// unless the two are the same build.
    fn blame_earlier_build(&self, error: GuestStepError) -> GuestStepError {
        if !self.settings.upgrades_other_build() {
            return error;
        }
        match error {
            GuestStepError::BeaconFailed(reason) | GuestStepError::BeaconHung(reason) => {
                let message = format!(
                    "the earlier build that `upgrade_from` names did not install: {reason}"
                );
                GuestStepError::Infrastructure(
                    UserError::new(message).with_fix("set `upgrade_from` to a different build"),
                )
            }
            GuestStepError::BuildTooOld(_) | GuestStepError::Infrastructure(_) => error,
        }
    }

    /// Carries out a scenario's `again` step on the existing install: another install, a repair, or
    /// only the command that configures the user's coding agent. With a system install, that
    /// command also follows an install or a repair, as it does in a package's post-install step.
    pub async fn repeat_step(&self, action: RepeatedInstallAction) -> Result<(), GuestStepError> {
        if action != RepeatedInstallAction::Configure {
            let command = self.endpoint_command(self.installing_user(), &action.to_string());
            self.command_runner
                .run(&self.add_install_flags(command))
                .await?;
        }
        if self.has_user_to_configure() {
            let beacon_as_root = self.command_runner.beacon_command(GuestUser::Root);
            self.command_runner
                .run(&self.configure_user_command(beacon_as_root))
                .await?;
        }
        Ok(())
    }

    pub fn installing_user(&self) -> GuestUser {
        installing_user(self.settings)
    }

    /// Returns the port on which the collector takes telemetry over gRPC.
    pub(super) fn grpc_port(&self) -> u16 {
        self.settings.ports().grpc
    }

    /// Lists the guest's current processes and listening ports.
    pub(super) async fn inspect(&self) -> Result<GuestInspection> {
        GuestInspection::capture(self.guest, self.installing_user()).await
    }

    /// Inspects the guest again and again until `condition` is true. Returns false if it still is
    /// not after [`STATE_CHANGE_TIMEOUT`].
    pub(super) async fn wait_until(
        &self,
        condition: impl Fn(&GuestInspection) -> bool,
    ) -> Result<bool> {
        let poll = async {
            loop {
                if condition(&self.inspect().await?) {
                    return Ok(true);
                }
                tokio::time::sleep(STATE_POLL_INTERVAL).await;
            }
        };
        tokio::time::timeout(STATE_CHANGE_TIMEOUT, poll)
            .await
            .unwrap_or(Ok(false))
    }

    /// Returns `beacon endpoint SUBCOMMAND` of the build under test, with `--user` or `--system`.
    pub(super) fn endpoint_command(&self, user: GuestUser, subcommand: &str) -> GuestCommand {
        self.add_endpoint_subcommand(self.command_runner.beacon_command(user), &[subcommand])
    }

    /// Adds `endpoint`, the words of a subcommand, and `--user` or `--system` to a bare `beacon`.
    fn add_endpoint_subcommand(&self, beacon: GuestCommand, subcommand: &[&str]) -> GuestCommand {
        beacon
            .args(["endpoint"])
            .args(subcommand.iter().copied())
            .args([format!("--{}", self.settings.mode)])
    }

    /// Returns `beacon endpoint install` with all the scenario's flags.
    pub(super) fn install_command(&self) -> GuestCommand {
        self.add_install_flags(self.endpoint_command(self.installing_user(), "install"))
    }

    /// Adds the flags that `endpoint install` and `endpoint repair` share.
    fn add_install_flags(&self, mut command: GuestCommand) -> GuestCommand {
        if let Some(service) = self.settings.service {
            command = command.args([format!("--service={service}")]);
        }
        command = command.args(["--harness", self.harness]);
        if let Some(path) = &self.settings.log_path {
            command = command.args([format!("--log-path={path}")]);
        }
        if let Some(ports) = &self.settings.ports {
            command = command.args([
                format!("--otlp-grpc-port={}", ports.grpc),
                format!("--otlp-http-port={}", ports.http),
            ]);
        }
        self.forwarding
            .add_to_install(command)
            .args(&self.settings.args)
    }

    /// Whether a separate command must configure the user's coding agent. That is so after a system
    /// install, which root runs.
    fn has_user_to_configure(&self) -> bool {
        self.settings.mode == InstallMode::System && !self.harness.is_empty()
    }

    /// Turns a bare `beacon` into the command that configures a user's coding agent. Beacon picks
    /// the user who ran sudo, so `SUDO_USER` is set to the guest's Unix user `agent`.
    fn configure_user_command(&self, beacon: GuestCommand) -> GuestCommand {
        self.add_endpoint_subcommand(beacon, &["user-config", "repair-installed"])
            .args(["--harness", self.harness, "--json"])
            .env("SUDO_USER", "agent")
    }

    /// Points the user's coding agent at a system install, as a package's post-install step does
    /// for the person who ran sudo. Fails if Beacon skips that user.
    async fn configure_user(
        &self,
        beacon: GuestCommand,
        meta: &mut RunMeta,
    ) -> Result<(), GuestStepError> {
        let command = self.configure_user_command(beacon);
        let output = self
            .run_install_step("endpoint user-config repair-installed", &command)
            .await?;
        meta.set_note("install_user_config", output.summary());

        let json = find_json_in_output(&output.stdout_text()).unwrap_or_default();
        let reason = json["skipped_reason"].as_str().unwrap_or_default();
        if !reason.is_empty() {
            return Err(GuestStepError::BeaconFailed(format!(
                "the install did not configure any user, but should have configured the user \
                 `agent`: {reason}"
            )));
        }
        Ok(())
    }
}
