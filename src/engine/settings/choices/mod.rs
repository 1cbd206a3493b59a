//! The user's choices for a run: the provider, the agents, the model, the collection modes, and the
//! Beacon build to test.
//!
//! A choice that is left unset follows from the other choices and from this machine. A run can cost
//! money only because of a choice that the user has set.
//!
//! The provider is what starts the guests: this machine's namespaces (`native`), Docker, or the
//! Modal cloud service. A collection mode is a way of running Beacon: under `beacon ci exec`, or
//! installed for a user or for the system. The scripted model is our free mock of the model's API,
//! and the live model is the real one.

mod chosen_provider;

use std::fmt::Display;

pub use chosen_provider::ChosenProvider;

use crate::agent::{AgentChoice, AgentName, AgentVersion};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::text::shell_quote;
use crate::beacon::BeaconProgram;
use crate::beacon::build::BuildPolicy;
use crate::beacon::checkout::BeaconCheckout;
use crate::beacon::freshness::CheckoutBinary;
use crate::beacon::origin::{BeaconChoice, BuildOrigin};
use crate::beacon::separate_build::SeparateBuild;
use crate::format::record::{CollectionMode, ProviderKind};
use crate::guest::model::credential::ModelCredential;
use crate::guest::package::AgentProgram;
use crate::guest::provider::CpuArchitecture;
use crate::store::meta::ModelKind;

/// A word after `--via`, or under `via` in the config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum CollectionModeChoice {
    /// `beacon ci exec` around the agent
    Ci,
    /// An install for one user
    User,
    /// An install for the machine, which adds hooks
    System,
    /// Each of them
    All,
}

impl CollectionModeChoice {
    /// Returns the modes that `choices` name, with `all` expanded. Duplicates are kept.
    pub fn to_modes(choices: &[Self]) -> Vec<CollectionMode> {
        let mut modes = Vec::new();
        for choice in choices {
            match choice {
                Self::Ci => modes.push(CollectionMode::Ci),
                Self::User => modes.push(CollectionMode::User),
                Self::System => modes.push(CollectionMode::System),
                Self::All => modes.extend(CollectionMode::ALL),
            }
        }
        modes
    }
}

/// Which binaries are tested when the Beacon under test is a source checkout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CheckoutBuildKind {
    /// The binaries in the checkout itself, which the user also builds.
    #[default]
    InPlace,
    /// Binaries that are built in a separate copy, leaving the user's own untouched.
    SeparateCopy,
    /// Binaries that are built in a separate copy, with coverage counters.
    WithCoverage,
}

/// What the user has chosen through flags, the config file or the dashboard.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunChoices {
    pub build_kind: CheckoutBuildKind,
    /// Whether a checkout's binaries are tested as they are, even if they are stale.
    pub no_build: bool,
    /// The checkout in which git refs are looked up when the current directory is not in one.
    pub repository: Option<BeaconChoice>,
    /// The provider that was set explicitly. See [`Self::provider`] for the one that applies.
    pub provider: Option<ProviderKind>,
    /// The model that was set explicitly. See [`Self::model`] for the one that applies.
    pub model: Option<ModelKind>,
    /// The Beacon to test, as given to `--beacon`.
    pub beacon: Option<BeaconChoice>,
    /// The agents to run. If empty, the default agent runs.
    pub agents: Vec<AgentChoice>,
    /// The versions of the default agent to run, unless `agents` gives it a version. If empty, the
    /// version that this tool pins runs.
    pub agent_versions: Vec<AgentVersion>,
    /// The collection modes to run in. If empty, each scenario uses its default mode.
    pub modes: Vec<CollectionMode>,
    /// The container image for guests, in place of the default one.
    pub image: Option<String>,
    /// The name of the secret on Modal that holds the API key for the live model.
    pub modal_secret: Option<String>,
    /// A shell command that prints the API key for the live model.
    pub api_key_command: Option<String>,
    /// A shell command that builds Beacon's collector in a checkout.
    pub collector_build_command: Option<String>,
}

impl RunChoices {
    /// Fills in the choices that are unset from `fallback`, skipping any that would conflict with
    /// those that are set. For example, the flags fall back on the config file. Fails if these
    /// choices combine a Modal secret with another provider. `build_kind` and `no_build` never come
    /// from the fallback.
    pub fn with_fallback(self, mut fallback: Self) -> Result<Self> {
        let has_local_provider = self
            .provider
            .is_some_and(|provider| provider != ProviderKind::Modal);
        if has_local_provider && self.modal_secret.is_some() {
            return Err(
                UserError::new("--modal-secret works only with --provider modal")
                    .with_fix("drop one of the two"),
            );
        }

        // A Modal secret implies Modal, so the fallback's provider must not override that.
        if self.modal_secret.is_some() {
            fallback.provider = None;
        }
        let has_credential = self.modal_secret.is_some() || self.api_key_command.is_some();
        // The fallback's Modal secret is useless with a local provider, and must not override a
        // credential that is set here.
        if has_local_provider || has_credential {
            fallback.modal_secret = None;
        }

        Ok(Self {
            build_kind: self.build_kind,
            no_build: self.no_build,
            // If `beacon` is a git ref, it belongs to the checkout that the fallback names.
            repository: self.repository.or(fallback.beacon.clone()),
            provider: self.provider.or(fallback.provider),
            model: self.model.or(fallback.model),
            beacon: self.beacon.or(fallback.beacon),
            agents: non_empty_or(self.agents, fallback.agents),
            agent_versions: non_empty_or(self.agent_versions, fallback.agent_versions),
            modes: non_empty_or(self.modes, fallback.modes),
            image: self.image.or(fallback.image),
            modal_secret: self.modal_secret.or(fallback.modal_secret),
            api_key_command: self.api_key_command.or(fallback.api_key_command),
            collector_build_command: self
                .collector_build_command
                .or(fallback.collector_build_command),
        })
    }

    /// Returns the provider that was chosen, or that a Modal secret implies. `None` means that
    /// [`Self::open_provider`] picks one that works on this machine.
    pub fn provider(&self) -> Option<ProviderKind> {
        if self.provider.is_none() && self.modal_secret.is_some() {
            return Some(ProviderKind::Modal);
        }
        self.provider
    }

    /// Returns the model that was chosen. Without a choice, Modal or an API key command implies the
    /// live model, and anything else uses the scripted one.
    pub fn model(&self) -> ModelKind {
        if let Some(model) = self.model {
            model
        } else if self.is_on_modal() || self.api_key_command.is_some() {
            ModelKind::Live
        } else {
            ModelKind::Scripted
        }
    }

    fn is_on_modal(&self) -> bool {
        self.provider() == Some(ProviderKind::Modal)
    }

    /// Returns each chosen version of each chosen agent once, sorted by agent.
    pub fn agent_releases(&self) -> Vec<(AgentName, AgentVersion)> {
        let mut requested = Vec::new();
        if self.agents.is_empty() {
            requested.extend(self.default_releases_of(AgentName::default()));
        }
        for choice in &self.agents {
            match choice {
                AgentChoice::All => {
                    for agent in AgentName::all() {
                        requested.extend(self.default_releases_of(agent));
                    }
                }
                AgentChoice::One(agent, None) => requested.extend(self.default_releases_of(*agent)),
                AgentChoice::One(agent, Some(version)) => requested.push((*agent, version.clone())),
            }
        }

        let mut releases = Vec::new();
        for release in requested {
            if !releases.contains(&release) {
                releases.push(release);
            }
        }
        releases.sort_by_key(|(agent, _)| *agent);
        releases
    }

    /// Returns the releases to run for an agent that was chosen without a version. That is its
    /// pinned version, except that `agent_versions` can override it for the default agent.
    fn default_releases_of(&self, agent: AgentName) -> Vec<(AgentName, AgentVersion)> {
        if !agent.is_default() || self.agent_versions.is_empty() {
            return vec![(agent, agent.pinned_version())];
        }
        self.agent_versions
            .iter()
            .map(|version| (agent, version.clone()))
            .collect()
    }

    /// Returns the program of each chosen agent release, for guests of one CPU architecture.
    pub fn agent_programs(&self, arch: CpuArchitecture) -> Vec<AgentProgram> {
        self.agent_releases()
            .into_iter()
            .map(|(agent, version)| AgentProgram {
                agent,
                version,
                arch,
            })
            .collect()
    }

    /// Returns an error if the live model is combined with any agent but the default one. The live
    /// model speaks only that agent's API.
    pub fn require_model_supports_agents(&self) -> Result<()> {
        if self.model() != ModelKind::Live {
            return Ok(());
        }

        for (agent, _) in self.agent_releases() {
            if !agent.is_default() {
                let message = format!(
                    "the live model works only with {}, not with {}",
                    AgentName::default().adapter().display_name(),
                    agent.adapter().display_name()
                );
                let fix = "use --model scripted, or drop --agent";
                return Err(UserError::new(message).with_fix(fix));
            }
        }
        Ok(())
    }

    /// Returns an error if these choices would cost money. This guards commands such as `bisect`,
    /// which make an unknown number of runs. `command` is the name to show in the error.
    pub fn require_no_cost(&self, command: &str) -> Result<()> {
        if self.model() == ModelKind::Live || self.is_on_modal() {
            let message = format!(
                "{command} makes an open-ended number of runs, so it cannot use the live model \
                or Modal, which cost money"
            );
            return Err(
                UserError::new(message).with_fix("use --model scripted and a local provider")
            );
        }
        Ok(())
    }

    /// Returns the chosen collection modes without duplicates, in their standard order.
    pub fn unique_modes(&self) -> Vec<CollectionMode> {
        CollectionMode::ALL
            .into_iter()
            .filter(|mode| self.modes.contains(mode))
            .collect()
    }

    /// Returns where the Beacon under test comes from. Fails if that Beacon cannot be found, or
    /// cannot be built in the way that `build_kind` asks for.
    pub fn beacon_origin(&self, directories: &AppDirectories) -> Result<BuildOrigin> {
        let with_coverage = self.build_kind == CheckoutBuildKind::WithCoverage;
        if with_coverage && self.no_build {
            let error = UserError::new("measuring coverage needs a separate, instrumented build");
            return Err(error.with_fix("drop --no-build"));
        }

        let repository = self.find_checkout(directories);
        let origin = BuildOrigin::find(self.beacon.as_ref(), repository, directories)?;
        // A git ref is always built in a separate copy. A checkout is too, with no commit named,
        // unless it is to be tested in place.
        let (checkout, commit) = match origin {
            BuildOrigin::SeparateBuild(build) => (build.checkout, build.commit),
            origin if self.build_kind == CheckoutBuildKind::InPlace => return Ok(origin),
            BuildOrigin::Checkout(checkout) => (checkout, None),
            _ => {
                return Err(UserError::new("--coverage needs Beacon's sources")
                    .with_fix("run this inside a checkout, or name one with --beacon"));
            }
        };

        Ok(BuildOrigin::SeparateBuild(SeparateBuild {
            checkout,
            commit,
            with_coverage,
            collector_command: self.collector_build_command.clone(),
        }))
    }

    /// Returns whether and how a checkout's stale binaries may be rebuilt.
    pub fn build_policy(&self) -> BuildPolicy<'_> {
        BuildPolicy {
            collector_command: self.collector_build_command.as_deref(),
            no_build: self.no_build,
        }
    }

    /// Returns a checkout's two binaries, the CLI and the collector, each with the way that these
    /// choices would build it.
    pub fn checkout_binaries(
        &self,
        checkout: &BeaconCheckout,
        arch: CpuArchitecture,
        directories: &AppDirectories,
    ) -> [CheckoutBinary; 2] {
        let collector_command = self.collector_build_command.as_deref();
        let cache = &directories.cache;
        BeaconProgram::BOTH
            .map(|program| CheckoutBinary::new(checkout, program, arch, collector_command, cache))
    }

    /// Returns the checkout in which git refs are looked up: the one that `beacon` names, or else
    /// the one around the current directory, or else `repository`. `None` if none of them is one.
    pub fn find_checkout(&self, directories: &AppDirectories) -> Option<BeaconCheckout> {
        // Given no choice, `BuildOrigin::find` looks for a checkout around the current directory. A
        // candidate that it cannot resolve is just passed over.
        let current_directory = None;
        let candidates = [
            self.beacon.as_ref(),
            current_directory,
            self.repository.as_ref(),
        ];
        for choice in candidates {
            if let Ok(BuildOrigin::Checkout(checkout)) =
                BuildOrigin::find(choice, None, directories)
            {
                return Some(checkout);
            }
        }
        None
    }

    /// Finds the credential for the live model. A Modal secret counts only when running on Modal.
    pub async fn resolve_credential(&self) -> Result<ModelCredential> {
        let provider_secret = if self.is_on_modal() {
            self.modal_secret.as_deref()
        } else {
            None
        };
        ModelCredential::resolve(provider_secret, self.api_key_command.as_deref()).await
    }

    /// Opens the chosen provider. Without a choice, this opens `native` where that works, and
    /// otherwise `docker`. If neither works on Linux, the error is that of `native`.
    pub async fn open_provider(&self, directories: &AppDirectories) -> Result<ChosenProvider> {
        let open = |kind| ChosenProvider::open(kind, self.image.as_deref(), directories);
        if let Some(kind) = self.provider() {
            return open(kind).await;
        }
        if !cfg!(target_os = "linux") {
            return open(ProviderKind::Docker).await;
        }

        let native_error = match open(ProviderKind::Native).await {
            Ok(native) => return Ok(native),
            Err(error) => error,
        };
        match open(ProviderKind::Docker).await {
            Ok(docker) => Ok(ChosenProvider {
                native_error: Some(native_error),
                ..docker
            }),
            Err(_) => Err(native_error),
        }
    }

    /// Returns the command-line flags that reproduce these choices. Each item is one flag with its
    /// value, quoted for a shell. `build_kind`, `repository` and `collector_build_command` are left
    /// out.
    pub fn to_flags(&self) -> Vec<String> {
        let mut flags = Vec::new();
        push_flags(&mut flags, "provider", self.provider);
        push_flags(&mut flags, "model", self.model);
        push_flags(&mut flags, "beacon", &self.beacon);
        push_flags(&mut flags, "image", &self.image);
        push_flags(&mut flags, "modal-secret", &self.modal_secret);
        push_flags(&mut flags, "api-key-command", &self.api_key_command);
        push_flags(&mut flags, "agent", &self.agents);
        push_flags(&mut flags, "claude-version", &self.agent_versions);
        push_flags(&mut flags, "via", self.unique_modes());
        if self.no_build {
            flags.push("--no-build".to_owned());
        }
        flags
    }
}

/// Adds `--NAME VALUE` to `flags` for each of `values`, which is an option or a list.
fn push_flags(flags: &mut Vec<String>, name: &str, values: impl IntoIterator<Item: Display>) {
    for value in values {
        flags.push(format!("--{name} {}", shell_quote(&value.to_string())));
    }
}

/// Returns `preferred`, or `fallback` if `preferred` is empty.
fn non_empty_or<T>(preferred: Vec<T>, fallback: Vec<T>) -> Vec<T> {
    if preferred.is_empty() {
        fallback
    } else {
        preferred
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn modal_secret_choice() -> RunChoices {
        RunChoices {
            modal_secret: Some("key".into()),
            ..RunChoices::default()
        }
    }

    #[test]
    fn only_a_paid_choice_implies_the_live_model() {
        assert_eq!(RunChoices::default().model(), ModelKind::Scripted);

        let secret = modal_secret_choice();
        assert_eq!(secret.provider(), Some(ProviderKind::Modal));
        assert_eq!(secret.model(), ModelKind::Live);
    }

    #[test]
    fn a_fallback_that_conflicts_with_a_choice_is_ignored() {
        let secret = modal_secret_choice();
        let native = RunChoices {
            provider: Some(ProviderKind::Native),
            ..RunChoices::default()
        };

        assert_eq!(
            native.clone().with_fallback(secret.clone()),
            Ok(native.clone())
        );
        assert_eq!(secret.clone().with_fallback(native), Ok(secret));
    }
}
