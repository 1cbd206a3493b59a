//! Defines the keys under a scenario's `install`: how Beacon is installed, what kind of machine it
//! is installed on, and which probes run. A probe is a check of the install itself, such as that
//! an uninstall removes the service.
//!
//! The doc comments on types that derive `JsonSchema` are shown to users by the `schema` command.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::guest_layout::AGENT_HOME;
use super::lenient;
use crate::format::record::CollectionMode;

/// The ports that Beacon's collector listens on unless it is given others.
pub const DEFAULT_COLLECTOR_PORTS: CollectorPorts = CollectorPorts {
    grpc: 4317,
    http: 4318,
};

/// How a scenario installs Beacon, and what it checks about the install. They apply only in the
/// scenario's own collection mode. An install in any other mode has no service manager and no
/// install checks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "install settings, such as `mode: user`"
)]
pub struct InstallSettings {
    /// The default is `user`.
    pub mode: InstallMode,
    /// The value of Beacon's `--service`. If unset, the flag is not passed. With a Beacon that has
    /// no such flag, the scenario is skipped.
    pub service: Option<CollectorServiceKind>,
    /// Checks that Beacon's `status` reports the service as running.
    #[serde(deserialize_with = "lenient::flag")]
    pub expect_status_running: bool,
    /// Checks that Beacon's `status` reports this kind of service.
    pub expect_service_kind: Option<CollectorServiceKind>,
    /// Boots the guest with systemd as PID 1. System mode only.
    #[serde(deserialize_with = "lenient::flag")]
    pub needs_real_systemd: bool,
    /// Makes the agent's account known only to NSS, and absent from /etc/passwd. System mode only.
    #[serde(deserialize_with = "lenient::flag")]
    pub nss_only_user: bool,
    /// Checks that an uninstall without root is refused. System mode only.
    #[serde(deserialize_with = "lenient::flag")]
    pub verify_unprivileged_uninstall_fails: bool,
    /// Checks that an uninstall removes the service and keeps the log. It must leave nothing else.
    #[serde(deserialize_with = "lenient::flag")]
    pub verify_uninstall: bool,
    /// Checks that a second install replaces the running collector.
    #[serde(deserialize_with = "lenient::flag")]
    pub verify_restart_on_reinstall: bool,
    /// Checks that a failed second install leaves one working collector.
    #[serde(deserialize_with = "lenient::flag")]
    pub verify_rollback_on_failed_reinstall: bool,
    /// Asks for a check of forwarding through Vector. That check is not implemented, so the run
    /// gets a warning.
    #[serde(deserialize_with = "lenient::flag")]
    pub verify_vector_forwarding: bool,
    /// The umask under which Beacon's commands run, such as `"077"`.
    #[serde(deserialize_with = "lenient::text")]
    pub umask: Option<String>,
    /// The guest folder from which Beacon's programs run.
    #[serde(deserialize_with = "lenient::text")]
    pub folder: Option<String>,
    /// The value of Beacon's `--log-path`.
    #[serde(deserialize_with = "lenient::text")]
    pub log_path: Option<String>,
    /// The collector's ports, in place of 4317 and 4318.
    pub ports: Option<CollectorPorts>,
    /// First checks that an install is refused while another program holds the gRPC port.
    #[serde(deserialize_with = "lenient::flag")]
    pub port_taken: bool,
    /// The text of settings files that exist before the install, by path under the home directory.
    /// JSON is merged into a file that the agent needs. Each entry must survive, except a telemetry
    /// setting. A broken file's text must stay in it or in a backup, unless Beacon refuses to
    /// install, names the file and leaves it unchanged; the run then moves it aside and installs
    /// again.
    pub settings: BTreeMap<String, String>,
    /// Extra arguments for Beacon's `install` and `repair`.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub args: Vec<String>,
    /// A build to install first: a value of `--beacon`, or `self` for a copy of the one under test.
    /// Its log must survive the upgrade, and its collector must end.
    #[serde(deserialize_with = "lenient::text")]
    pub upgrade_from: Option<String>,
}

impl InstallSettings {
    /// Returns settings that work in every guest (the disposable machine of a run): no service
    /// manager and no probes.
    pub fn minimal(mode: InstallMode) -> Self {
        Self {
            mode,
            service: Some(CollectorServiceKind::None),
            ..Self::default()
        }
    }

    /// Returns the collector's ports: the scenario's, or else the defaults.
    pub fn ports(&self) -> CollectorPorts {
        self.ports.unwrap_or(DEFAULT_COLLECTOR_PORTS)
    }

    /// Returns the guest path at which Beacon should write its log.
    pub fn log_path(&self) -> String {
        if let Some(path) = &self.log_path {
            return path.clone();
        }
        match self.mode {
            InstallMode::System => "/var/log/beacon-agent/runtime.jsonl".to_owned(),
            InstallMode::User => format!("{AGENT_HOME}/.beacon/endpoint/logs/runtime.jsonl"),
        }
    }

    /// Whether a build other than the one under test is installed first.
    pub fn upgrades_other_build(&self) -> bool {
        self.upgrade_from
            .as_ref()
            .is_some_and(|name| name != "self")
    }

    /// Whether any key other than `mode` and `service` is set. The scenario then tests the install
    /// itself, and does not just use it to collect a log.
    pub fn has_probes(&self) -> bool {
        let without_probes = Self {
            mode: self.mode,
            service: self.service,
            ..Self::default()
        };
        *self != without_probes
    }
}

/// Whether Beacon is installed for one user or for the whole machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum InstallMode {
    #[default]
    User,
    System,
}

impl From<InstallMode> for CollectionMode {
    fn from(mode: InstallMode) -> Self {
        match mode {
            InstallMode::User => Self::User,
            InstallMode::System => Self::System,
        }
    }
}

/// The service manager that keeps Beacon's collector running. With `auto`, Beacon chooses one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CollectorServiceKind {
    Auto,
    Systemd,
    Launchd,
    #[serde(rename = "windows-service")]
    #[strum(serialize = "windows-service")]
    Windows,
    None,
}

/// The two ports on which Beacon's collector receives telemetry (OTLP).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "two ports, as in `{ grpc: 14317, http: 14318 }`"
)]
pub struct CollectorPorts {
    pub grpc: u16,
    pub http: u16,
}
