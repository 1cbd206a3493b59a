//! A run's choices: where, which agent, with which model, by which path, and what is tested. Unset ones follow from the
//! rest and from this machine; only one that was set can spend money.

use std::sync::Arc;
use std::time::Duration;

use crate::agent::{AgentChoice, AgentName, Version};
use crate::base::cache;
use crate::base::places::Places;
use crate::base::problem::{Problem, Result};
use crate::base::progress::Progress;
use crate::base::text::shell_word;
use crate::beacon::Part;
use crate::beacon::apart::Apart;
use crate::beacon::build::BuildPolicy;
use crate::beacon::checkout::Checkout;
use crate::beacon::freshness::CheckoutBinary;
use crate::beacon::origin::{BeaconChoice, Origin};
use crate::format::record::Via;
use crate::guest::model::credential::Credential;
use crate::guest::package::Program;
use crate::guest::provider::{self, Arch, GuestSpec, Needs, Provider, ProviderKind, Sandbox};
use crate::store::meta::ModelKind;

/// A word after `--via`, or under `via` in the config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ViaChoice {
    /// `beacon ci exec` around the agent
    Ci,
    /// An install for one user
    User,
    /// An install for the machine, which adds hooks
    System,
    /// Each of them
    All,
}

impl ViaChoice {
    pub fn paths(words: &[Self]) -> Vec<Via> {
        let of_word = |word: &Self| match word {
            Self::Ci => &[Via::Ci][..],
            Self::User => &[Via::User],
            Self::System => &[Via::System],
            Self::All => &Via::ALL,
        };
        words.iter().flat_map(of_word).copied().collect()
    }
}

/// Which binaries stand for a checkout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Making {
    /// The user's own.
    #[default]
    Own,
    /// Ones that we build apart from those.
    Apart,
    /// The same, with counters.
    WithCoverage,
}

/// What the user has chosen by flags, the config or the dashboard.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choices {
    pub making: Making,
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
    pub agent_versions: Vec<Version>,
    /// None leaves each scenario its own.
    pub via: Vec<Via>,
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
    pub instead_of_native: Option<Problem>,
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
    pub async fn open(kind: ProviderKind, image: Option<&str>, places: &Places) -> Result<Self> {
        let provider = provider::open(kind, image, places).await?;
        provider.offers(Needs::Agent).await?;
        let chosen_provider = Self {
            kind,
            provider,
            instead_of_native: None,
        };
        if kind == ProviderKind::Native {
            // Only trying tells whether namespaces are allowed. A yes holds until the circumstances change.
            let (note, now) = (places.cache.join("namespaces.json"), circumstances());
            if cache::recall::<Vec<String>>(&note).as_ref() != Some(&now) {
                chosen_provider
                    .empty_guest(&Progress::silent())
                    .await?
                    .destroy()
                    .await?;
                let _ = cache::remember(&note, &now);
            }
        }
        Ok(chosen_provider)
    }

    pub async fn empty_guest(&self, progress: &Progress) -> Result<Sandbox> {
        let spec = GuestSpec {
            name: "trial".into(),
            needs: Needs::Agent,
            arch: self
                .provider
                .arches()
                .first()
                .copied()
                .unwrap_or(Arch::HOST),
            tools: Vec::new(),
            lifetime: Duration::from_secs(120),
            keepable: false,
            provider_secret: None,
        };
        self.provider.start(&spec, progress).await
    }
}

impl Choices {
    /// These choices, and `weaker`'s where these are silent.
    pub fn or(self, weaker: Self) -> Result<Self> {
        let local = self
            .provider
            .is_some_and(|provider| provider != ProviderKind::Modal);
        if local && self.modal_secret.is_some() {
            return Err(
                Problem::new("--modal-secret works only with --provider modal")
                    .fix("drop one of the two"),
            );
        }
        let own_credential = self.modal_secret.is_some() || self.api_key_command.is_some();
        Ok(Self {
            provider: self
                .provider
                .or(weaker.provider.filter(|_| self.modal_secret.is_none())),
            model: self.model.or(weaker.model),
            making: self.making,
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
            via: if self.via.is_empty() {
                weaker.via
            } else {
                self.via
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
    pub fn releases(&self) -> Vec<(AgentName, Version)> {
        let usual = |agent: AgentName| match self.agent_versions.as_slice() {
            versions @ [_, ..] if agent.is_default() => versions
                .iter()
                .map(|version| (agent, version.clone()))
                .collect(),
            _ => vec![(agent, agent.pinned())],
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
    pub fn check_model(&self) -> Result<()> {
        let other = self
            .releases()
            .into_iter()
            .find(|(agent, _)| !agent.is_default() && self.model() == ModelKind::Live);
        other.map_or(Ok(()), |(agent, _)| {
            let what = format!(
                "the live model drives only {}, and not {}",
                AgentName::default().get().title(),
                agent.get().title()
            );
            Err(Problem::new(what).fix("use --model scripted, or drop --agent"))
        })
    }

    /// For a command that runs an unknown number of batches.
    pub fn require_free(&self, command: &str) -> Result<()> {
        if self.model() == ModelKind::Live || self.provider() == Some(ProviderKind::Modal) {
            let what = format!("{command} runs again and again, so it may not spend money");
            return Err(Problem::new(what).fix("use --model scripted, on this machine"));
        }
        Ok(())
    }

    /// The paths that were asked for, each once.
    pub fn paths(&self) -> Vec<Via> {
        Via::ALL
            .into_iter()
            .filter(|via| self.via.contains(via))
            .collect()
    }

    /// Each version of each agent, for one architecture.
    pub fn programs(&self, arch: Arch) -> Vec<Program> {
        self.releases()
            .into_iter()
            .map(|(agent, version)| Program {
                agent,
                version,
                arch,
            })
            .collect()
    }

    pub fn origin(&self, places: &Places) -> Result<Origin> {
        if self.no_build && self.making == Making::WithCoverage {
            return Err(Problem::new("coverage needs a build of its own").fix("drop --no-build"));
        }
        let apart = match (
            Origin::find(self.beacon.as_ref(), self.checkout(places), places)?,
            self.making,
        ) {
            (Origin::Apart(apart), _) => apart,
            (origin, Making::Own) => return Ok(origin),
            (Origin::Checkout(checkout), _) => Apart {
                checkout,
                commit: None,
                with_coverage: false,
                collector_command: None,
            },
            _ => {
                return Err(Problem::new("--coverage needs Beacon's sources")
                    .fix("run this inside a checkout, or name one with --beacon"));
            }
        };
        let (with_coverage, collector_command) = (
            self.making == Making::WithCoverage,
            self.collector_build_command.clone(),
        );
        Ok(Origin::Apart(Apart {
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
    pub fn binaries_of(
        &self,
        checkout: &Checkout,
        arch: Arch,
        places: &Places,
    ) -> [CheckoutBinary; 2] {
        let command = self.collector_build_command.as_deref();
        Part::BOTH.map(|part| CheckoutBinary::new(checkout, part, arch, command, &places.cache))
    }

    /// The checkout that git refs belong to.
    pub fn checkout(&self, places: &Places) -> Option<Checkout> {
        let checkout = |choice| {
            if let Ok(Origin::Checkout(checkout)) = Origin::find(choice, None, places) {
                Some(checkout)
            } else {
                None
            }
        };
        [self.beacon.as_ref(), None, self.repository.as_ref()]
            .into_iter()
            .find_map(checkout)
    }

    pub async fn credential(&self) -> Result<Credential> {
        let provider_secret = self
            .modal_secret
            .as_deref()
            .filter(|_| self.provider() == Some(ProviderKind::Modal));
        Credential::resolve(provider_secret, self.api_key_command.as_deref()).await
    }

    /// Without a choice, `native` where it works and else `docker`.
    pub async fn chosen_provider(&self, places: &Places) -> Result<ChosenProvider> {
        let open = |kind| ChosenProvider::open(kind, self.image.as_deref(), places);
        match self.provider() {
            Some(kind) => open(kind).await,
            None if !cfg!(target_os = "linux") => open(ProviderKind::Docker).await,
            None => match open(ProviderKind::Native).await {
                Ok(chosen_provider) => Ok(chosen_provider),
                Err(native) => match open(ProviderKind::Docker).await {
                    Ok(docker) => Ok(ChosenProvider {
                        instead_of_native: Some(native),
                        ..docker
                    }),
                    Err(_) => Err(native),
                },
            },
        }
    }

    /// The flags that make these choices, quoted for a shell.
    pub fn flags(&self) -> Vec<String> {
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
                self.paths()
                    .into_iter()
                    .map(|via| ("via", Some(via.to_string()))),
            )
            .filter_map(|(flag, value)| Some(format!("--{flag} {}", shell_word(&value?))))
            .chain(self.no_build.then(|| "--no-build".to_owned()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_paid_choice_implies_the_live_model_and_flags_beat_the_config() {
        let secret = Choices {
            modal_secret: Some("key".into()),
            ..Choices::default()
        };
        let native = Choices {
            provider: Some(ProviderKind::Native),
            ..Choices::default()
        };
        assert_eq!(Choices::default().model(), ModelKind::Scripted);
        assert_eq!(
            (secret.provider(), secret.model()),
            (Some(ProviderKind::Modal), ModelKind::Live)
        );
        assert_eq!(native.clone().or(secret.clone()), Ok(native.clone()));
        assert_eq!(secret.clone().or(native), Ok(secret));
    }
}
