//! The state that doctor's checks share while they run at the same time.
//!
//! Several checks need the same slow answers, such as whether a guest starts. The first check that
//! asks works the answer out, and the others wait for it.

use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::base::cache::run_blocking;
use crate::base::error::Result;
use crate::base::progress::ProgressReporter;
use crate::base::text::one_line;
use crate::beacon::freshness::{BinaryFreshness, CheckoutBinary};
use crate::beacon::origin::BuildOrigin;
use crate::engine::settings::choices::ChosenProvider;
use crate::engine::settings::environment::RunEnvironment;
use crate::format::record::ProviderKind;
use crate::guest::provider::{CpuArchitecture, GuestCommand, GuestUser};

/// How long a check may take before it counts as failed.
pub(super) const CHECK_TIMEOUT: Duration = Duration::from_secs(20);

/// How long a container may take to start. If it takes longer, we assume that its image is still
/// being built.
const CONTAINER_START_TIMEOUT: Duration = Duration::from_secs(8);

/// The programs that a guest must have, besides the Python without which it cannot start.
pub(super) const REQUIRED_GUEST_TOOLS: [&str; 4] = ["bash", "git", "tar", "gzip"];

/// What happened when doctor tried to start an empty guest.
#[derive(Clone)]
pub(super) enum GuestTrialResult {
    Started {
        /// The names of the required tools that the guest lacks, on one line. It may be empty.
        missing_tools: String,
    },
    /// The guest did not start in time, which is taken to mean that its image is not built yet.
    ImageNotBuilt,
}

/// One binary of the checkout under test, and whether it was built from the current sources.
#[derive(Clone)]
pub(super) struct AssessedCheckoutBinary {
    pub binary: CheckoutBinary,
    pub freshness: BinaryFreshness,
}

impl AssessedCheckoutBinary {
    /// Whether the binary is missing or out of date.
    pub(super) fn is_stale(&self) -> bool {
        matches!(self.freshness, BinaryFreshness::Stale(_))
    }
}

/// The user's choices and folders, with the slow answers that are worked out at most once.
pub(super) struct DoctorContext {
    pub(super) environment: RunEnvironment,
    chosen_provider: OnceCell<Result<ChosenProvider>>,
    guest_trial: OnceCell<Result<GuestTrialResult>>,
    checkout_binaries: OnceCell<Result<Vec<AssessedCheckoutBinary>>>,
}

impl DoctorContext {
    pub(super) fn new(environment: RunEnvironment) -> Self {
        Self {
            environment,
            chosen_provider: OnceCell::new(),
            guest_trial: OnceCell::new(),
            checkout_binaries: OnceCell::new(),
        }
    }

    /// Returns where the Beacon under test comes from.
    pub(super) fn beacon_origin(&self) -> Result<BuildOrigin> {
        let environment = &self.environment;
        environment.choices.beacon_origin(&environment.directories)
    }

    /// Returns the provider (native, Docker or Modal) that would start a run's guests, or the error
    /// from opening it.
    pub(super) async fn chosen_provider(&self) -> Result<ChosenProvider> {
        let environment = &self.environment;
        let open = || environment.choices.open_provider(&environment.directories);
        self.chosen_provider.get_or_init(open).await.clone()
    }

    /// Returns the result of starting an empty guest and looking for the required tools in it.
    pub(super) async fn guest_trial(&self) -> Result<GuestTrialResult> {
        let run_trial = || self.run_guest_trial();
        self.guest_trial.get_or_init(run_trial).await.clone()
    }

    async fn run_guest_trial(&self) -> Result<GuestTrialResult> {
        let chosen = self.chosen_provider().await?;
        // Only Docker may have to build an image first. For other providers a slow start is a
        // failure, so this timeout is set too long to fire: `CHECK_TIMEOUT` fails the check first.
        let start_timeout = if chosen.kind == ProviderKind::Docker {
            CONTAINER_START_TIMEOUT
        } else {
            CHECK_TIMEOUT * 2
        };
        let progress = ProgressReporter::silent();
        let Ok(start_result) = timeout(start_timeout, chosen.start_empty_guest(&progress)).await
        else {
            chosen.provider.finish_cleanup().await?;
            return Ok(GuestTrialResult::ImageNotBuilt);
        };
        let sandbox = start_result?;

        let script = r#"for tool; do command -v "$tool" > /dev/null || echo "$tool"; done"#;
        let list_missing = GuestCommand::shell(GuestUser::Agent, script).args(REQUIRED_GUEST_TOOLS);
        let list_result = sandbox
            .connection
            .run_checked("cannot run a command in the guest", &list_missing)
            .await;
        // The guest is destroyed even if the command failed.
        sandbox.destroy().await?;
        Ok(GuestTrialResult::Started {
            missing_tools: one_line(&list_result?.stdout_text()),
        })
    }

    /// Returns both binaries of the checkout under test, assessed just as a run would assess them.
    /// The list is empty if the build does not come from a checkout's work tree.
    pub(super) async fn checkout_binaries(&self) -> Result<Vec<AssessedCheckoutBinary>> {
        let assess = || self.assess_checkout_binaries();
        self.checkout_binaries.get_or_init(assess).await.clone()
    }

    async fn assess_checkout_binaries(&self) -> Result<Vec<AssessedCheckoutBinary>> {
        let BuildOrigin::Checkout(checkout) = self.beacon_origin()? else {
            return Ok(Vec::new());
        };
        let arch = self.guest_arch().await;
        let choices = &self.environment.choices;
        let binaries = choices.checkout_binaries(&checkout, arch, &self.environment.directories);

        run_blocking(move || {
            let mut assessed = Vec::new();
            for binary in binaries {
                let freshness = binary.check_freshness()?;
                assessed.push(AssessedCheckoutBinary { binary, freshness });
            }
            Ok(assessed)
        })
        .await
    }

    /// Returns the processor architecture that a run's guest would have. If the provider or the
    /// build cannot be found, this is a best guess.
    pub(super) async fn guest_arch(&self) -> CpuArchitecture {
        // Modal's guests run in the cloud, so this machine's architecture says nothing about them.
        let fallback = if self.environment.choices.provider() == Some(ProviderKind::Modal) {
            CpuArchitecture::Amd64
        } else {
            CpuArchitecture::HOST
        };

        // A provider that hangs should fail its own check, and not make the others time out too.
        let offered = match timeout(CHECK_TIMEOUT / 2, self.chosen_provider()).await {
            Ok(Ok(chosen)) => chosen.provider.architectures(),
            Ok(Err(_)) | Err(_) => vec![fallback],
        };
        match self.beacon_origin() {
            Ok(origin) => origin.choose_arch(&offered),
            Err(_) => fallback,
        }
    }
}
