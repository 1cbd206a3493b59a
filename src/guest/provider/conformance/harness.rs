//! A provider under test, and what its checks are written with.

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::guest::provider::{
    CpuArchitecture, Guest, GuestCommand, GuestExecutable, GuestRequirement, GuestSpec, GuestUser,
    Provider, RunningSandbox,
};
use sha2::{Digest, Sha256};
use std::fmt::Debug;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

/// For one check, once its guest is up. Generous, since only a hang should reach it.
pub(super) const CHECK_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) const GUEST_LIFETIME: Duration = Duration::from_secs(300);

pub(super) const TOOL_PATHS: [&str; 2] = [
    "/home/agent/.local/bin/large-tool",
    "/opt/beacon/bin/small-tool",
];

/// A provider under test.
pub struct ProviderUnderTest {
    pub(super) provider: Arc<dyn Provider>,
    pub(super) progress: ProgressReporter,
    pub(super) tools: Vec<GuestExecutable>,
    pub(super) _tool_folder: tempfile::TempDir,
}

/// Two scripts that print their size. The large one takes a provider's path for big uploads.
pub(super) fn tool_contents() -> [String; 2] {
    let script = |size: &str| format!("#!/bin/sh\necho {size}\nexit\n");
    [
        script("large") + &"# padding\n".repeat(500_000),
        script("small"),
    ]
}

impl ProviderUnderTest {
    pub fn new(provider: Arc<dyn Provider>, progress: ProgressReporter) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let write = |(content, guest_path): (String, &str)| {
            let sha256 = hex::encode(Sha256::digest(&content));
            let host_path = folder.path().join(&sha256);
            std::fs::write(&host_path, content)
                .and_then(|()| {
                    std::fs::set_permissions(&host_path, std::fs::Permissions::from_mode(0o755))
                })
                .context(format!("cannot write {}", host_path.display()))?;
            Ok(GuestExecutable {
                host_path,
                guest_path: guest_path.to_owned(),
                sha256,
            })
        };
        let tools = tool_contents()
            .into_iter()
            .zip(TOOL_PATHS)
            .map(write)
            .collect::<Result<_>>()?;
        Ok(Self {
            provider,
            progress,
            tools,
            _tool_folder: folder,
        })
    }

    /// A guest with a name of its own, so that it can be told from others in a listing.
    pub fn new_guest_spec(&self, needs: GuestRequirement) -> GuestSpec {
        GuestSpec {
            name: format!("conformance-{}", crate::base::secret::random_hex(8)),
            requirement: needs,
            arch: self
                .provider
                .architectures()
                .first()
                .copied()
                .unwrap_or(CpuArchitecture::HOST),
            executables: self.tools.clone(),
            lifetime: GUEST_LIFETIME,
            can_be_kept: false,
            provider_secret: None,
        }
    }

    pub async fn start_guest(&self, spec: &GuestSpec) -> Result<RunningSandbox> {
        self.provider.start(spec, &self.progress).await
    }
}

pub(super) async fn with_check_timeout<T>(
    what: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let late = |_| {
        UserError::new(format!(
            "{what} did not end within {} s",
            CHECK_TIMEOUT.as_secs()
        ))
    };
    tokio::time::timeout(CHECK_TIMEOUT, work)
        .await
        .map_err(late)?
}

pub(super) fn ensure(holds: bool, what: &str) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(UserError::new(format!("expected that {what}")))
    }
}

pub(super) fn ensure_equal<A: PartialEq<B> + Debug, B: Debug>(
    what: &str,
    found: A,
    expected: B,
) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let show = |value: &dyn Debug| crate::base::text::excerpt(&format!("{value:?}"), 300);
    Err(UserError::new(format!(
        "{what}: expected {}, found {}",
        show(&expected),
        show(&found)
    )))
}

/// What a script prints. It must succeed.
pub(super) async fn run_shell(guest: &Guest, user: GuestUser, script: &str) -> Result<String> {
    let task = format!("`{}`", crate::base::text::excerpt(script, 100));
    Ok(guest
        .run_checked(&task, &GuestCommand::shell(user, script))
        .await?
        .stdout_text())
}

/// Waits until a shell condition holds in the guest.
pub(super) async fn wait_until(guest: &Guest, user: GuestUser, condition: &str) -> Result<()> {
    let script =
        format!("for _ in $(seq 600); do if {condition}; then exit; fi; sleep 0.05; done; exit 1");
    run_shell(guest, user, &script).await.map(drop)
}

/// Every byte value, in no order that a lost or repeated chunk would preserve.
pub(super) fn pseudo_random_bytes(length: usize) -> Vec<u8> {
    (0u32..)
        .flat_map(|block| Sha256::digest(block.to_be_bytes()))
        .take(length)
        .collect()
}
