//! What the conformance checks are written with: the provider under test, two sample executables
//! for its guests, and assertions that return an error instead of panicking. A conformance check
//! tests one thing that every provider of guests (disposable Linux machines) must be able to do.

use std::fmt::Debug;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::base::secret::random_hex;
use crate::base::text::excerpt;
use crate::guest::provider::{
    CpuArchitecture, GuestCommand, GuestConnection, GuestExecutable, GuestRequirement, GuestSpec,
    GuestUser, Provider, RunningGuest,
};

/// How long one check may take once its guest is up. This is so long that only a hang reaches it.
const CHECK_TIMEOUT: Duration = Duration::from_secs(120);
/// The time after which a check's guest shuts itself down.
pub(super) const GUEST_LIFETIME: Duration = Duration::from_secs(300);

/// A shell script that every check's guest gets, in the place where Beacon or the agent would be.
pub(super) struct ConformanceSampleTool {
    pub guest_path: &'static str,
    pub content: String,
}

/// Returns two scripts, which print `large` and `small`. The large one is padded to several
/// megabytes, so that it takes a provider's code path for big uploads.
pub(super) fn sample_tools() -> [ConformanceSampleTool; 2] {
    let script_printing = |word: &str| format!("#!/bin/sh\necho {word}\nexit\n");
    [
        ConformanceSampleTool {
            guest_path: "/home/agent/.local/bin/large-tool",
            content: script_printing("large") + &"# padding\n".repeat(500_000),
        },
        ConformanceSampleTool {
            guest_path: "/opt/beacon/bin/small-tool",
            content: script_printing("small"),
        },
    ]
}

impl ConformanceSampleTool {
    /// Saves the script as an executable file in `directory` on the host.
    fn write_to(&self, directory: &Path) -> Result<GuestExecutable> {
        let sha256 = hex::encode(Sha256::digest(&self.content));
        let host_path = directory.join(&sha256);
        let error_context = format!("cannot write {}", host_path.display());
        fs::write(&host_path, &self.content).context(&error_context)?;
        fs::set_permissions(&host_path, Permissions::from_mode(0o755)).context(&error_context)?;
        Ok(GuestExecutable {
            host_path,
            guest_path: self.guest_path.to_owned(),
            sha256,
        })
    }
}

/// A provider, together with what the conformance checks need in order to start its guests.
pub struct ProviderUnderTest {
    pub(super) provider: Arc<dyn Provider>,
    progress: ProgressReporter,
    /// The sample tools, which every guest gets.
    executables: Vec<GuestExecutable>,
    /// The directory that holds the sample tools on the host, and is deleted when dropped.
    _tool_directory: TempDir,
}

impl ProviderUnderTest {
    /// Prepares to test `provider`. This fails if the sample tools cannot be written.
    pub fn new(provider: Arc<dyn Provider>, progress: ProgressReporter) -> Result<Self> {
        let tool_directory = tempfile::tempdir().context("cannot make a temporary folder")?;
        let mut executables = Vec::new();
        for tool in sample_tools() {
            executables.push(tool.write_to(tool_directory.path())?);
        }
        Ok(Self {
            provider,
            progress,
            executables,
            _tool_directory: tool_directory,
        })
    }

    /// Returns the spec of a guest with the sample tools. Its name is random, so that the guest can
    /// be told from others in a listing.
    pub fn new_guest_spec(&self, requirement: GuestRequirement) -> GuestSpec {
        let preferred_arch = self.provider.architectures().first().copied();
        GuestSpec {
            name: format!("conformance-{}", random_hex(8)),
            requirement,
            arch: preferred_arch.unwrap_or(CpuArchitecture::HOST),
            executables: self.executables.clone(),
            lifetime: GUEST_LIFETIME,
            provider_secret: None,
        }
    }

    pub async fn start_guest(&self, spec: &GuestSpec) -> Result<RunningGuest> {
        self.provider.start(spec, &self.progress).await
    }
}

/// Awaits the body of a check, and fails it if it takes longer than [`CHECK_TIMEOUT`].
pub(super) async fn with_check_timeout(check: impl Future<Output = Result<()>>) -> Result<()> {
    match tokio::time::timeout(CHECK_TIMEOUT, check).await {
        Ok(result) => result,
        Err(_) => Err(UserError::new(format!(
            "the check did not end within {} s",
            CHECK_TIMEOUT.as_secs()
        ))),
    }
}

/// Fails unless `condition` is true. `expectation` completes the sentence "expected that ...".
pub(super) fn ensure(condition: bool, expectation: &str) -> Result<()> {
    if condition {
        return Ok(());
    }
    Err(UserError::new(format!("expected that {expectation}")))
}

/// Fails unless the two values are equal. `label` says in the error what was compared.
pub(super) fn ensure_equal<A: PartialEq<B> + Debug, B: Debug>(
    label: &str,
    actual: A,
    expected: B,
) -> Result<()> {
    if actual == expected {
        return Ok(());
    }
    let expected = excerpt(&format!("{expected:?}"), 300);
    let actual = excerpt(&format!("{actual:?}"), 300);
    let message = format!("{label}: expected {expected}, found {actual}");
    Err(UserError::new(message))
}

/// Runs a shell script in the guest and returns its trimmed stdout. A non-zero exit is an error.
pub(super) async fn run_shell(
    guest: &GuestConnection,
    user: GuestUser,
    script: &str,
) -> Result<String> {
    let error_context = format!("`{}`", excerpt(script, 100));
    let command = GuestCommand::shell(user, script);
    let output = guest.run_checked(&error_context, &command).await?;
    Ok(output.stdout_text())
}

/// Polls a shell condition in the guest until it is true. Fails after about 30 seconds.
pub(super) async fn wait_until(
    guest: &GuestConnection,
    user: GuestUser,
    condition: &str,
) -> Result<()> {
    let script =
        format!("for _ in $(seq 600); do if {condition}; then exit; fi; sleep 0.05; done; exit 1");
    run_shell(guest, user, &script).await?;
    Ok(())
}

/// Returns deterministic test data. The data contains every byte value and has no repeating
/// pattern, so a lost or duplicated chunk always shows.
pub(super) fn pseudo_random_bytes(length: usize) -> Vec<u8> {
    (0u32..)
        .flat_map(|block_number| Sha256::digest(block_number.to_be_bytes()))
        .take(length)
        .collect()
}
