//! Opens a provider, which is what starts guests (disposable Linux machines), and checks that it
//! works here. The `native` provider makes them from this machine's Linux namespaces.

use std::sync::Arc;
use std::time::Duration;

use crate::base::app_directories::AppDirectories;
use crate::base::cache::{read_cached_json, write_cached_json};
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::format::record::ProviderKind;
use crate::guest::provider::{
    CpuArchitecture, GuestRequirement, GuestSpec, Provider, RunningGuest, open_provider,
};

const EMPTY_GUEST_LIFETIME: Duration = Duration::from_secs(120);

/// The files under `/proc` that identify this boot, and say whether user namespaces are allowed.
const NAMESPACE_POLICY_FILES: [&str; 5] = [
    "sys/kernel/random/boot_id",
    "sys/kernel/apparmor_restrict_unprivileged_userns",
    "sys/kernel/unprivileged_userns_clone",
    "sys/user/max_user_namespaces",
    "self/attr/current",
];
/// The prefixes of the lines in `/proc/self/status` that describe this process's privileges.
const PRIVILEGE_LINE_PREFIXES: [&str; 3] = ["Uid", "Cap", "Seccomp"];

/// A provider that has been opened and found to be usable.
#[derive(Clone)]
pub struct ChosenProvider {
    pub kind: ProviderKind,
    pub provider: Arc<dyn Provider>,
    /// The reason that the `native` provider could not be used, if this one is its fallback.
    pub native_error: Option<UserError>,
}

impl ChosenProvider {
    /// Opens a provider of this kind. An error says why it cannot start guests on this machine.
    pub async fn open(
        kind: ProviderKind,
        image: Option<&str>,
        directories: &AppDirectories,
    ) -> Result<Self> {
        let provider = open_provider(kind, image, directories).await?;
        provider.check_support(GuestRequirement::Agent).await?;

        let chosen_provider = Self {
            kind,
            provider,
            native_error: None,
        };
        if kind == ProviderKind::Native {
            chosen_provider.require_namespaces(directories).await?;
        }
        Ok(chosen_provider)
    }

    /// Checks that this process may create namespaces, by starting a guest, which is the only way
    /// to be sure. A success is cached on disk, and counts for as long as
    /// [`read_namespace_conditions`] returns the same.
    async fn require_namespaces(&self, directories: &AppDirectories) -> Result<()> {
        let cache_file = directories.cache.join("namespaces.json");
        let conditions = read_namespace_conditions();
        let conditions_at_last_success = read_cached_json::<Vec<String>>(&cache_file);
        if conditions_at_last_success.as_ref() == Some(&conditions) {
            return Ok(());
        }

        let sandbox = self.start_empty_guest(&ProgressReporter::silent()).await?;
        sandbox.destroy().await?;
        // If the cache cannot be written, the next command simply repeats the check.
        let _ = write_cached_json(&cache_file, &conditions);
        Ok(())
    }

    /// Starts a short-lived guest with no agent and no Beacon, to try the provider out.
    pub async fn start_empty_guest(&self, progress: &ProgressReporter) -> Result<RunningGuest> {
        let first_arch = self.provider.architectures().first().copied();
        let spec = GuestSpec {
            name: "trial".into(),
            requirement: GuestRequirement::Agent,
            arch: first_arch.unwrap_or(CpuArchitecture::HOST),
            executables: Vec::new(),
            lifetime: EMPTY_GUEST_LIFETIME,
            provider_secret: None,
        };
        self.provider.start(&spec, progress).await
    }
}

/// Returns the facts that decide whether this process may create namespaces: the kernel's policy,
/// the namespaces that the process is in, and its privileges.
fn read_namespace_conditions() -> Vec<String> {
    let mut conditions = Vec::from(NAMESPACE_POLICY_FILES.map(read_proc_file));

    for kind in ["user", "mnt"] {
        let namespace = std::fs::read_link(format!("/proc/self/ns/{kind}")).ok();
        conditions.push(format!("{namespace:?}"));
    }

    for line in read_proc_file("self/status").lines() {
        let is_privilege = PRIVILEGE_LINE_PREFIXES
            .iter()
            .any(|prefix| line.starts_with(prefix));
        if is_privilege {
            conditions.push(line.to_owned());
        }
    }
    conditions
}

/// Returns the content of a file under `/proc`, or an empty string if it cannot be read.
fn read_proc_file(name: &str) -> String {
    std::fs::read_to_string(format!("/proc/{name}")).unwrap_or_default()
}
