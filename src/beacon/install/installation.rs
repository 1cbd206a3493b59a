//! Installing Beacon in a guest, and repeating parts of that.

use std::time::Duration;

use super::host;
use crate::base::problem::{Problem, Result};
use crate::beacon::Fault;
use crate::beacon::console::{self, Console, beacon_in, owner};
use crate::beacon::forwarding::Forwarding;
use crate::beacon::inspection::Inspection;
use crate::format::record::commands::{Moment, json_in};
use crate::format::scenario::{Again, EARLIER_BIN, Install, InstallMode, Service};
use crate::guest::provider::{Command, Guest, Needs, User};
use crate::store::meta::Meta;

/// For a process to end, or for a port to open or close.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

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

/// Beacon as one scenario installs it.
pub struct Installation<'a> {
    pub(super) console: &'a Console<'a>,
    pub(super) guest: &'a Guest,
    pub(super) plan: &'a Install,
    /// What Beacon is told to configure; empty for nothing.
    harness: &'a str,
    forwarding: Forwarding<'a>,
    pub log_path: String,
}

impl<'a> Installation<'a> {
    pub fn new(
        console: &'a Console<'a>,
        plan: &'a Install,
        harness: Option<&'a str>,
        forwarding: Forwarding<'a>,
    ) -> Self {
        let (guest, harness) = (console.guest, harness.unwrap_or_default());
        Self {
            console,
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
        meta: &mut Meta,
        announce: impl Fn(&'static str),
    ) -> Result<Self, Fault> {
        meta.note("install_mode", self.plan.mode);
        host::furnish(self.guest, self.plan, self.owner()).await?;
        announce("install");
        let dry_run = self.install_command().args(["--dry-run"]);
        let planned = self.console.run(&dry_run).await?;
        meta.note("install_dry_run", planned.summary());
        console::require_known(&dry_run, &planned)?;
        if self.plan.port_taken {
            self.try_with_port_taken().await?;
        }
        if self.plan.upgrade_from.is_some() {
            self.install_earlier_build().await?;
        }
        self.console.enter(Moment::Install);
        let installed = self
            .console
            .require("endpoint install", &self.install_command())
            .await?;
        meta.note("install_output", installed.summary());
        if self.has_user_to_configure() {
            announce("configure user");
            self.configure_user(self.console.beacon(User::Root), meta)
                .await?;
        }
        announce("status");
        self.check_status(meta).await?;
        Ok(self)
    }

    async fn try_with_port_taken(&self) -> Result<(), Fault> {
        let port = self.plan.ports().grpc;
        self.console.enter(Moment::PortTaken);
        let holder = self.guest.listen(port).await?;
        self.console.run(&self.install_command()).await?;
        drop(holder);
        if !self
            .wait_until(|now| now.socket(port).is_none() || !now.collectors().is_empty())
            .await?
        {
            return Err(Problem::new(format!(
                "port {port} is still taken, though we have let it go"
            ))
            .into());
        }
        Ok(())
    }

    /// If this fails, the fault is not that of the build under test.
    async fn install_earlier_build(&self) -> Result<(), Fault> {
        self.console.enter(Moment::EarlierBuild);
        let installed = async {
            let install = self.with_settings(
                self.endpoint_of(beacon_in(EARLIER_BIN, self.owner()), &["install"]),
            );
            self.console.require("endpoint install", &install).await?;
            if self.has_user_to_configure() {
                self.configure_user(beacon_in(EARLIER_BIN, User::Root), &mut Meta::default())
                    .await?;
            }
            Ok(())
        };
        installed.await.map_err(|fault| match fault {
            Fault::Beacon(what) | Fault::Hung(what)
                if self.plan.upgrade_from.as_deref() != Some("self") =>
            {
                Problem::new(format!(
                    "the build of `upgrade_from` did not install: {what}"
                ))
                .fix("name another")
                .into()
            }
            other => other,
        })
    }

    /// A system install or repair is followed by the user's configuration, as in a package's post-install step.
    pub async fn repeat(&self, part: Again) -> Result<(), Fault> {
        let verb = part.to_string();
        if part != Again::Configure {
            self.console
                .run(&self.with_settings(self.endpoint(self.owner(), &[&verb])))
                .await?;
        }
        if self.has_user_to_configure() {
            self.console
                .run(&self.configure_command(self.console.beacon(User::Root)))
                .await?;
        }
        Ok(())
    }

    pub(super) fn owner(&self) -> User {
        owner(self.plan)
    }

    pub(super) async fn inspect(&self) -> Result<Inspection> {
        Inspection::take(self.guest, self.owner()).await
    }

    /// Inspects the guest until it is as wanted. Returns false if it still is not after ten seconds.
    pub(super) async fn wait_until(&self, is_wanted: impl Fn(&Inspection) -> bool) -> Result<bool> {
        let polling = async {
            while !is_wanted(&self.inspect().await?) {}
            Ok(true)
        };
        tokio::time::timeout(LONGEST_WAIT, polling)
            .await
            .unwrap_or(Ok(false))
    }

    pub(super) fn endpoint(&self, user: User, words: &[&str]) -> Command {
        self.endpoint_of(self.console.beacon(user), words)
    }

    fn endpoint_of(&self, beacon: Command, words: &[&str]) -> Command {
        beacon
            .args(["endpoint"])
            .args(words.iter().copied())
            .args([format!("--{}", self.plan.mode)])
    }

    pub(super) fn install_command(&self) -> Command {
        self.with_settings(self.endpoint(self.owner(), &["install"]))
    }

    /// Adds the flags that `install` and `repair` share.
    fn with_settings(&self, command: Command) -> Command {
        let Install {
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

    fn configure_command(&self, beacon: Command) -> Command {
        let command = self.endpoint_of(beacon, &["user-config", "repair-installed"]);
        command
            .args(["--harness", self.harness, "--json"])
            .env("SUDO_USER", "agent")
    }

    /// Does what a package's post-install step does for the person who ran sudo.
    async fn configure_user(&self, beacon: Command, meta: &mut Meta) -> Result<(), Fault> {
        let output = self
            .console
            .require(
                "endpoint user-config repair-installed",
                &self.configure_command(beacon),
            )
            .await?;
        meta.note("install_user_config", output.summary());
        let answer = json_in(&output.stdout_text()).unwrap_or_default();
        match answer["skipped_reason"]
            .as_str()
            .filter(|reason| !reason.is_empty())
        {
            Some(reason) => Err(Fault::Beacon(format!(
                "the install configured nobody, where it should have found `agent`: {reason}"
            ))),
            None => Ok(()),
        }
    }
}
