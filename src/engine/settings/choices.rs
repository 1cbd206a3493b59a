//! A run's choices: where, which agent, with which model, by which path, and what is tested. Unset ones follow from the
//! rest and from this machine; only one that was set can spend money.

use std::sync::Arc;
use std::time::Duration;

use crate::agent::{AgentChoice, AgentName, AgentVersion};
use crate::base::app_directories::AppDirectories;
use crate::base::cache;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::base::text::shell_quote;
use crate::beacon::BeaconProgram;
use crate::beacon::build::BuildPolicy;
use crate::beacon::checkout::BeaconCheckout;
use crate::beacon::freshness::CheckoutBinary;
use crate::beacon::origin::{BeaconChoice, BuildOrigin};
use crate::beacon::separate_build::SeparateBuild;
use crate::format::record::CollectionMode;
use crate::format::record::ProviderKind;
use crate::guest::model::credential::ModelCredential;
use crate::guest::package::AgentProgram;
use crate::guest::provider::{
    self, CpuArchitecture, GuestRequirement, GuestSpec, Provider, RunningSandbox,
};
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
    pub fn to_modes(words: &[Self]) -> Vec<CollectionMode> {
        let of_word = |word: &Self| match word {
            Self::Ci => &[CollectionMode::Ci][..],
            Self::User => &[CollectionMode::User],
            Self::System => &[CollectionMode::System],
            Self::All => &CollectionMode::ALL,
        };
        words.iter().flat_map(of_word).copied().collect()
    }
}

/// Which binaries stand for a checkout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CheckoutBuildKind {
    /// The user's own.
    #[default]
    InPlace,
    /// Ones that we build apart from those.
    SeparateCopy,
    /// The same, with counters.
    WithCoverage,
}

/// What the user has chosen by flags, the config or the dashboard.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunChoices {
    pub build_kind: CheckoutBuildKind,
    /// A checkout's binaries are tested as they are, stale or not.
    pub no_build: bool,
    /// Outside a checkout, the one whose git refs are meant.
    pub repository: Option<BeaconChoice>,
    pub provider: Option<ProviderKind>,
    pub model: Option<ModelKind>,
    pub beacon: Option<BeaconChoice>,
    /// None means the default one.
    pub agents: Vec<AgentChoice>,
    /// Of the default agent, where `agents` gives it none. None means the pinned one.
    pub agent_versions: Vec<AgentVersion>,
    /// None leaves each scenario its own.
    pub modes: Vec<CollectionMode>,
    pub image: Option<String>,
    pub modal_secret: Option<String>,
    pub api_key_command: Option<String>,
    pub collector_build_command: Option<String>,
}

/// A provider that was found to be usable.
#[derive(Clone)]
pub struct ChosenProvider {
    pub kind: ProviderKind,
    pub provider: Arc<dyn Provider>,
    /// Why `native` was passed over, when this one stands in for it.
    pub native_error: Option<UserError>,
}

/// What decides whether this process may make namespaces.
fn circumstances() -> Vec<String> {
    let read = |name: &str| std::fs::read_to_string(format!("/proc/{name}")).unwrap_or_default();
    let files = [
        "sys/kernel/random/boot_id",
        "sys/kernel/apparmor_restrict_unprivileged_userns",
        "sys/kernel/unprivileged_userns_clone",
        "sys/user/max_user_namespaces",
        "self/attr/current",
    ];
    let namespaces = ["user", "mnt"].map(|kind| {
        format!(
            "{:?}",
            std::fs::read_link(format!("/proc/self/ns/{kind}")).ok()
        )
    });
    let status = read("self/status");
    let powers = status.lines().filter(|line| {
        ["Uid", "Cap", "Seccomp"]
            .iter()
            .any(|key| line.starts_with(key))
    });
    files
        .map(read)
        .into_iter()
        .chain(namespaces)
        .chain(powers.map(str::to_owned))
        .collect()
}

impl ChosenProvider {
    pub async fn open(
        kind: ProviderKind,
        image: Option<&str>,
        places: &AppDirectories,
    ) -> Result<Self> {
        let provider = provider::open_provider(kind, image, places).await?;
        provider.check_support(GuestRequirement::Agent).await?;
        let chosen_provider = Self {
            kind,
            provider,
            native_error: None,
        };
        if kind == ProviderKind::Native {
            // Only trying tells whether namespaces are allowed. A yes holds until the circumstances change.
            let (note, now) = (places.cache.join("namespaces.json"), circumstances());
            if cache::read_cached_json::<Vec<String>>(&note).as_ref() != Some(&now) {
                chosen_provider
                    .start_empty_guest(&ProgressReporter::silent())
                    .await?
                    .destroy()
                    .await?;
                let _ = cache::write_cached_json(&note, &now);
            }
        }
        Ok(chosen_provider)
    }

    pub async fn start_empty_guest(&self, progress: &ProgressReporter) -> Result<RunningSandbox> {
        let spec = GuestSpec {
            name: "trial".into(),
            requirement: GuestRequirement::Agent,
            arch: self
                .provider
                .architectures()
                .first()
                .copied()
                .unwrap_or(CpuArchitecture::HOST),
            executables: Vec::new(),
            lifetime: Duration::from_secs(120),
            can_be_kept: false,
            provider_secret: None,
        };
        self.provider.start(&spec, progress).await
    }
}

impl RunChoices {
    /// These choices, and `weaker`'s where these are silent.
    pub fn with_fallback(self, weaker: Self) -> Result<Self> {
        let local = self
            .provider
            .is_some_and(|provider| provider != ProviderKind::Modal);
        if local && self.modal_secret.is_some() {
            return Err(
                UserError::new("--modal-secret works only with --provider modal")
                    .with_fix("drop one of the two"),
            );
        }
        let own_credential = self.modal_secret.is_some() || self.api_key_command.is_some();
        Ok(Self {
            provider: self
                .provider
                .or(weaker.provider.filter(|_| self.modal_secret.is_none())),
            model: self.model.or(weaker.model),
            build_kind: self.build_kind,
            no_build: self.no_build,
            repository: self.repository.or(weaker.beacon.clone()),
            beacon: self.beacon.or(weaker.beacon),
            agents: if self.agents.is_empty() {
                weaker.agents
            } else {
                self.agents
            },
            agent_versions: if self.agent_versions.is_empty() {
                weaker.agent_versions
            } else {
                self.agent_versions
            },
            modes: if self.modes.is_empty() {
                weaker.modes
            } else {
                self.modes
            },
            image: self.image.or(weaker.image),
            modal_secret: self
                .modal_secret
                .or(weaker.modal_secret.filter(|_| !local && !own_credential)),
            api_key_command: self.api_key_command.or(weaker.api_key_command),
            collector_build_command: self
                .collector_build_command
                .or(weaker.collector_build_command),
        })
    }

    /// `None` leaves it to this machine.
    pub fn provider(&self) -> Option<ProviderKind> {
        self.provider
            .or(self.modal_secret.as_ref().map(|_| ProviderKind::Modal))
    }

    pub fn model(&self) -> ModelKind {
        let implies_live =
            self.provider() == Some(ProviderKind::Modal) || self.api_key_command.is_some();
        self.model.unwrap_or(if implies_live {
            ModelKind::Live
        } else {
            ModelKind::Scripted
        })
    }

    /// Each chosen version of each chosen agent, once.
    pub fn agent_releases(&self) -> Vec<(AgentName, AgentVersion)> {
        let usual = |agent: AgentName| match self.agent_versions.as_slice() {
            versions @ [_, ..] if agent.is_default() => versions
                .iter()
                .map(|version| (agent, version.clone()))
                .collect(),
            _ => vec![(agent, agent.pinned_version())],
        };
        let of_choice = |choice: &AgentChoice| match choice {
            AgentChoice::All => AgentName::all().flat_map(usual).collect(),
            AgentChoice::One(agent, None) => usual(*agent),
            AgentChoice::One(agent, Some(version)) => vec![(*agent, version.clone())],
        };
        let default = self
            .agents
            .is_empty()
            .then(|| AgentChoice::One(AgentName::default(), None));
        let mut releases = Vec::new();
        for release in self.agents.iter().chain(&default).flat_map(of_choice) {
            releases.extend((!releases.contains(&release)).then_some(release));
        }
        releases.sort_by_key(|(agent, _)| *agent);
        releases
    }

    /// The live model speaks only the default agent's API.
    pub fn require_model_supports_agents(&self) -> Result<()> {
        let other = self
            .agent_releases()
            .into_iter()
            .find(|(agent, _)| !agent.is_default() && self.model() == ModelKind::Live);
        other.map_or(Ok(()), |(agent, _)| {
            let what = format!(
                "the live model drives only {}, and not {}",
                AgentName::default().adapter().display_name(),
                agent.adapter().display_name()
            );
            Err(UserError::new(what).with_fix("use --model scripted, or drop --agent"))
        })
    }

    /// For a command that runs an unknown number of batches.
    pub fn require_no_cost(&self, command: &str) -> Result<()> {
        if self.model() == ModelKind::Live || self.provider() == Some(ProviderKind::Modal) {
            let what = format!("{command} runs again and again, so it may not spend money");
            return Err(UserError::new(what).with_fix("use --model scripted, on this machine"));
        }
        Ok(())
    }

    /// The paths that were asked for, each once.
    pub fn unique_modes(&self) -> Vec<CollectionMode> {
        CollectionMode::ALL
            .into_iter()
            .filter(|via| self.modes.contains(via))
            .collect()
    }

    /// Each version of each agent, for one architecture.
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

    pub fn beacon_origin(&self, places: &AppDirectories) -> Result<BuildOrigin> {
        if self.no_build && self.build_kind == CheckoutBuildKind::WithCoverage {
            return Err(
                UserError::new("coverage needs a build of its own").with_fix("drop --no-build")
            );
        }
        let apart = match (
            BuildOrigin::find(self.beacon.as_ref(), self.find_checkout(places), places)?,
            self.build_kind,
        ) {
            (BuildOrigin::SeparateBuild(apart), _) => apart,
            (origin, CheckoutBuildKind::InPlace) => return Ok(origin),
            (BuildOrigin::Checkout(checkout), _) => SeparateBuild {
                checkout,
                commit: None,
                with_coverage: false,
                collector_command: None,
            },
            _ => {
                return Err(UserError::new("--coverage needs Beacon's sources")
                    .with_fix("run this inside a checkout, or name one with --beacon"));
            }
        };
        let (with_coverage, collector_command) = (
            self.build_kind == CheckoutBuildKind::WithCoverage,
            self.collector_build_command.clone(),
        );
        Ok(BuildOrigin::SeparateBuild(SeparateBuild {
            with_coverage,
            collector_command,
            ..apart
        }))
    }

    pub fn build_policy(&self) -> BuildPolicy<'_> {
        BuildPolicy {
            collector_command: self.collector_build_command.as_deref(),
            no_build: self.no_build,
        }
    }

    /// Both binaries of a checkout, with the ways that these choices give to build them.
    pub fn checkout_binaries(
        &self,
        checkout: &BeaconCheckout,
        arch: CpuArchitecture,
        places: &AppDirectories,
    ) -> [CheckoutBinary; 2] {
        let command = self.collector_build_command.as_deref();
        BeaconProgram::BOTH
            .map(|part| CheckoutBinary::new(checkout, part, arch, command, &places.cache))
    }

    /// The checkout that git refs belong to.
    pub fn find_checkout(&self, places: &AppDirectories) -> Option<BeaconCheckout> {
        let checkout = |choice| {
            if let Ok(BuildOrigin::Checkout(checkout)) = BuildOrigin::find(choice, None, places) {
                Some(checkout)
            } else {
                None
            }
        };
        [self.beacon.as_ref(), None, self.repository.as_ref()]
            .into_iter()
            .find_map(checkout)
    }

    pub async fn resolve_credential(&self) -> Result<ModelCredential> {
        let provider_secret = self
            .modal_secret
            .as_deref()
            .filter(|_| self.provider() == Some(ProviderKind::Modal));
        ModelCredential::resolve(provider_secret, self.api_key_command.as_deref()).await
    }

    /// Without a choice, `native` where it works and else `docker`.
    pub async fn open_provider(&self, places: &AppDirectories) -> Result<ChosenProvider> {
        let open = |kind| ChosenProvider::open(kind, self.image.as_deref(), places);
        match self.provider() {
            Some(kind) => open(kind).await,
            None if !cfg!(target_os = "linux") => open(ProviderKind::Docker).await,
            None => match open(ProviderKind::Native).await {
                Ok(chosen_provider) => Ok(chosen_provider),
                Err(native) => match open(ProviderKind::Docker).await {
                    Ok(docker) => Ok(ChosenProvider {
                        native_error: Some(native),
                        ..docker
                    }),
                    Err(_) => Err(native),
                },
            },
        }
    }

    /// The flags that make these choices, quoted for a shell.
    pub fn to_flags(&self) -> Vec<String> {
        let text = [
            (
                "provider",
                self.provider.map(|provider| provider.to_string()),
            ),
            ("model", self.model.map(|model| model.to_string())),
            ("beacon", self.beacon.as_ref().map(BeaconChoice::to_string)),
            ("image", self.image.clone()),
            ("modal-secret", self.modal_secret.clone()),
            ("api-key-command", self.api_key_command.clone()),
        ];
        let versions = self
            .agent_versions
            .iter()
            .map(|version| ("claude-version", Some(version.to_string())));
        text.into_iter()
            .chain(
                self.agents
                    .iter()
                    .map(|agent| ("agent", Some(agent.to_string()))),
            )
            .chain(versions)
            .chain(
                self.unique_modes()
                    .into_iter()
                    .map(|via| ("via", Some(via.to_string()))),
            )
            .filter_map(|(flag, value)| Some(format!("--{flag} {}", shell_quote(&value?))))
            .chain(self.no_build.then(|| "--no-build".to_owned()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_paid_choice_implies_the_live_model_and_flags_beat_the_config() {
        let secret = RunChoices {
            modal_secret: Some("key".into()),
            ..RunChoices::default()
        };
        let native = RunChoices {
            provider: Some(ProviderKind::Native),
            ..RunChoices::default()
        };
        assert_eq!(RunChoices::default().model(), ModelKind::Scripted);
        assert_eq!(
            (secret.provider(), secret.model()),
            (Some(ProviderKind::Modal), ModelKind::Live)
        );
        assert_eq!(
            native.clone().with_fallback(secret.clone()),
            Ok(native.clone())
        );
        assert_eq!(secret.clone().with_fallback(native), Ok(secret));
    }
}
