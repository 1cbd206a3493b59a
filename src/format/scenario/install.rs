//! The keys under `install`: how Beacon is installed, on what kind of host, and what is probed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::lenient;
use crate::format::record::CollectionMode;

/// Where a collector listens unless it is told otherwise.
pub const DEFAULT_COLLECTOR_PORTS: CollectorPorts = CollectorPorts {
    grpc: 4317,
    http: 4318,
};

pub const AGENT_HOME: &str = "/home/agent";
/// The guest folder of the build that a scenario upgrades from.
pub const EARLIER_BUILD_DIRECTORY: &str = "/opt/beacon/earlier";

/// How one scenario installs Beacon.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "install settings, such as `mode: user`"
)]
pub struct InstallSettings {
    pub mode: InstallMode,
    /// Beacon's `--service`. Unset passes no flag.
    pub service: Option<CollectorServiceKind>,
    /// Status must say that the service runs.
    #[serde(deserialize_with = "lenient::flag")]
    pub expect_status_running: bool,
    /// Status must report this kind of service.
    pub expect_service_kind: Option<CollectorServiceKind>,
    /// Boot systemd as PID 1.
    #[serde(deserialize_with = "lenient::flag")]
    pub needs_real_systemd: bool,
    /// The agent's account is known to NSS and absent from /etc/passwd.
    #[serde(deserialize_with = "lenient::flag")]
    pub nss_only_user: bool,
    /// An uninstall without root must be refused.
    #[serde(deserialize_with = "lenient::flag")]
    pub verify_unprivileged_uninstall_fails: bool,
    /// An uninstall must remove the service and keep the log.
    #[serde(deserialize_with = "lenient::flag")]
    pub verify_uninstall: bool,
    /// A second install must replace the running collector.
    #[serde(deserialize_with = "lenient::flag")]
    pub verify_restart_on_reinstall: bool,
    /// A failed install must leave one working collector.
    #[serde(deserialize_with = "lenient::flag")]
    pub verify_rollback_on_failed_reinstall: bool,
    /// The umask under which Beacon's commands run, such as `"077"`.
    #[serde(deserialize_with = "lenient::text")]
    pub umask: Option<String>,
    /// The guest folder from which Beacon's programs run.
    #[serde(deserialize_with = "lenient::text")]
    pub folder: Option<String>,
    /// Beacon's `--log-path`.
    #[serde(deserialize_with = "lenient::text")]
    pub log_path: Option<String>,
    /// The collector's ports, in place of 4317 and 4318.
    pub ports: Option<CollectorPorts>,
    /// First try an install while another program holds the gRPC port. It must be refused.
    #[serde(deserialize_with = "lenient::flag")]
    pub port_taken: bool,
    /// The text of settings files that the user has already, by their paths under the home directory.
    pub settings: BTreeMap<String, String>,
    /// Further arguments of `install` and `repair`.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub args: Vec<String>,
    /// A build to install first: a value of `--beacon`, or `self` for a copy of the one under test.
    #[serde(deserialize_with = "lenient::text")]
    pub upgrade_from: Option<String>,
}

impl InstallSettings {
    /// With no service manager, which every guest can do, and no probes.
    pub fn minimal(mode: InstallMode) -> Self {
        Self {
            mode,
            service: Some(CollectorServiceKind::None),
            ..Self::default()
        }
    }

    pub fn ports(&self) -> CollectorPorts {
        self.ports.unwrap_or(DEFAULT_COLLECTOR_PORTS)
    }

    /// Where the log should be.
    pub fn log_path(&self) -> String {
        self.log_path.clone().unwrap_or_else(|| match self.mode {
            InstallMode::System => "/var/log/beacon-agent/runtime.jsonl".into(),
            InstallMode::User => format!("{AGENT_HOME}/.beacon/endpoint/logs/runtime.jsonl"),
        })
    }

    /// Whether it tests the install itself, and is more than a path to the log.
    pub fn has_probes(&self) -> bool {
        *self
            != Self {
                mode: self.mode,
                service: self.service,
                ..Self::default()
            }
    }
}

/// Whether Beacon is installed for one user or for the machine.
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

/// What keeps the collector running.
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

/// The collector's two OTLP ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "two ports, as in `{ grpc: 14317, http: 14318 }`"
)]
pub struct CollectorPorts {
    pub grpc: u16,
    pub http: u16,
}
