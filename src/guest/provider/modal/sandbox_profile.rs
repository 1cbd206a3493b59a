//! Decides what kind of Modal sandbox a guest gets: its runtime, size, price and network access.
//! *Sandbox* is Modal's name for a guest. Every command here runs `boot.sh`, the start-up script in
//! the guest's image.

use std::time::Duration;

use super::proto::{
    AnyRoute, Block, NetworkAccess, NetworkAccessType, OutboundPolicy, Redirect, Resources, Route,
    Sandbox, TLSRoute,
};
use crate::guest::provider::image::BOOT_SCRIPT_PATH;

const ANTHROPIC_DOMAINS: &str = "*.anthropic.com";
const USD_PER_CORE_SECOND: f64 = 0.000_039_42;
const USD_PER_GIB_SECOND: f64 = 0.000_006_67;

/// The runtime, size and start-up commands of a sandbox.
pub struct ModalSandboxProfile {
    /// Modal's name for the isolation technology.
    runtime: &'static str,
    cpu_cores: u32,
    memory_gib: u32,
    /// The shell function in `boot.sh` that is the sandbox's main process.
    entry_function: &'static str,
    /// The shell function in `boot.sh` that starts a relay, the script that serves the host.
    relay_function: &'static str,
}

impl ModalSandboxProfile {
    /// Returns a virtual machine for a guest with systemd, and a smaller gVisor sandbox otherwise.
    pub fn for_guest(has_systemd: bool) -> Self {
        if has_systemd {
            Self {
                runtime: "vm",
                cpu_cores: 4,
                memory_gib: 8,
                entry_function: "sandbox_with_systemd",
                relay_function: "sandbox_with_systemd_link",
            }
        } else {
            Self {
                runtime: "gvisor",
                cpu_cores: 2,
                memory_gib: 4,
                entry_function: "sandbox",
                relay_function: "sandbox_link",
            }
        }
    }

    pub fn usd_per_minute(&self) -> f64 {
        let cpu_price = f64::from(self.cpu_cores) * USD_PER_CORE_SECOND;
        let memory_price = f64::from(self.memory_gib) * USD_PER_GIB_SECOND;
        60.0 * (cpu_price + memory_price)
    }

    /// Returns the command line that starts a relay in a running sandbox.
    pub fn relay_command(&self) -> Vec<String> {
        vec![BOOT_SCRIPT_PATH.into(), self.relay_function.into()]
    }

    /// Returns the definition from which Modal creates a sandbox. `secret_ids` refer to secrets
    /// stored at Modal that hold an Anthropic API key. A sandbox with one may reach Anthropic's
    /// servers, and a sandbox without has no network at all.
    pub fn sandbox_definition(
        &self,
        image_id: String,
        secret_ids: Vec<String>,
        lifetime: Duration,
    ) -> Sandbox {
        let mut access_type = NetworkAccessType::Blocked;
        let mut outbound_policy = None;
        if !secret_ids.is_empty() {
            // A policy can only narrow a network that is open.
            access_type = NetworkAccessType::Open;
            outbound_policy = Some(anthropic_only_policy());
        }

        Sandbox {
            entrypoint_args: vec![BOOT_SCRIPT_PATH.into(), self.entry_function.into()],
            image_id,
            network_access: Some(NetworkAccess {
                network_access_type: access_type.into(),
            }),
            outbound_policy,
            secret_ids,
            resources: Some(self.resources()),
            timeout_secs: u32::try_from(lifetime.as_secs()).unwrap_or(u32::MAX),
            runtime: Some(self.runtime.into()),
        }
    }

    /// Returns resource requests that equal their limits. Modal bills the larger of what is
    /// requested and what is used, so this makes the price that we quote a ceiling.
    fn resources(&self) -> Resources {
        let milli_cpu = self.cpu_cores * 1000;
        let memory_mb = self.memory_gib * 1024;
        Resources {
            milli_cpu,
            memory_mb,
            milli_cpu_max: milli_cpu,
            memory_mb_max: memory_mb,
        }
    }
}

/// Returns a policy that allows TLS connections to Anthropic and blocks all other outbound traffic.
fn anthropic_only_policy() -> OutboundPolicy {
    let allow_anthropic = Route {
        tls: Some(TLSRoute {
            domains: vec![ANTHROPIC_DOMAINS.into()],
        }),
        any: None,
    };
    let block_the_rest = Route {
        tls: None,
        any: Some(AnyRoute {
            redirect: Some(Redirect {
                block: Some(Block {}),
            }),
        }),
    };
    OutboundPolicy {
        routes: vec![allow_anthropic, block_the_rest],
    }
}
