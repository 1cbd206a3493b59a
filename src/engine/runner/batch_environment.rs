//! Prepares, once, what all the runs of a batch need: the provider that starts their guests, the
//! Beacon build under test, the model and the agents.
//!
//! A collection mode is a way of running Beacon: under `beacon ci exec`, or installed for a user or
//! for the system. A replay gives Beacon what the agent of a saved run sent, without running an
//! agent.

use std::fmt;
use std::sync::Arc;

use futures_util::future::try_join_all;

use super::cached_agent::CachedAgent;
use super::coverage_survey::survey_coverage_blocks;
use super::known_harnesses::find_unknown_agents;
use super::model_backend::ModelBackend;
use crate::agent::{AgentName, format_releases};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::beacon::build::BuildUnderTest;
use crate::beacon::coverage_counters::InstrumentedBuild;
use crate::beacon::origin::BuildOrigin;
use crate::engine::settings::choices::{CheckoutBuildKind, ChosenProvider, RunChoices};
use crate::format::record::CollectionMode;
use crate::guest::provider::{CpuArchitecture, Provider};

/// The provider, Beacon build, model and agents of a batch, all ready to use.
#[derive(Clone)]
pub struct BatchEnvironment {
    pub(super) directories: AppDirectories,
    pub chosen_provider: ChosenProvider,
    /// The CPU architecture of the guests.
    pub(super) arch: CpuArchitecture,
    pub build: BuildUnderTest,
    /// The user's choices, kept to resolve the builds that scenarios upgrade from.
    choices: RunChoices,
    /// Reports progress while the builds that scenarios upgrade from are resolved.
    progress: ProgressReporter,
    /// The blocks of Beacon's code that have coverage counters. `None` unless Beacon was built with
    /// coverage.
    pub instrumented_build: Option<Arc<InstrumentedBuild>>,
    pub(super) model: ModelBackend,
    /// Each chosen version of each chosen agent. Empty for replays.
    pub(super) agents: Vec<CachedAgent>,
    /// The chosen agents that the build does not know, which are not among `agents`.
    pub unknown_agents: Vec<AgentName>,
    /// The collection modes that the user asked for. If empty, each scenario uses its default.
    pub(super) collection_modes: Vec<CollectionMode>,
}

impl BatchEnvironment {
    /// Prepares an environment for running real agents. This downloads whatever is missing, but
    /// spends no money.
    pub async fn for_sessions(
        choices: &RunChoices,
        directories: &AppDirectories,
        progress: &ProgressReporter,
    ) -> Result<Self> {
        choices.require_model_supports_agents()?;
        let model = ModelBackend::from_choices(choices).await?;
        let without_agents = Self::for_replays(choices, directories, progress).await?;
        Self {
            model,
            ..without_agents
        }
        .with_agents(choices)
        .await
    }

    /// Sets the agents and collection modes to those of `choices`, and downloads what is missing.
    pub async fn with_agents(self, choices: &RunChoices) -> Result<Self> {
        let Self {
            directories,
            chosen_provider,
            progress,
            ..
        } = &self;
        let chosen_programs = choices.agent_programs(self.arch);
        let names = chosen_programs
            .iter()
            .map(|program| program.agent)
            .collect();
        let unknown_agents =
            find_unknown_agents(names, chosen_provider, &self.build, self.arch, progress).await?;

        let mut programs = Vec::new();
        for program in chosen_programs {
            if unknown_agents.contains(&program.agent) {
                continue;
            }
            // A tag may stand for a version that was also chosen by its number.
            let program = program.resolve_tag(directories).await?;
            if !programs.contains(&program) {
                programs.push(program);
            }
        }
        let preparations = programs
            .into_iter()
            .map(|program| CachedAgent::prepare(program, chosen_provider, directories, progress));
        Ok(Self {
            agents: try_join_all(preparations).await?,
            unknown_agents,
            collection_modes: choices.unique_modes(),
            ..self
        })
    }

    /// Prepares only the provider and the build, since a replay needs no agent and no model.
    pub async fn for_replays(
        choices: &RunChoices,
        directories: &AppDirectories,
        progress: &ProgressReporter,
    ) -> Result<Self> {
        let origin = choices.beacon_origin(directories)?;
        let chosen_provider = choices.open_provider(directories).await?;
        let arch = origin.choose_arch(&chosen_provider.provider.architectures());
        let policy = choices.build_policy();
        let build = BuildUnderTest::resolve(&origin, arch, policy, directories, progress).await?;
        tracing::info!(provider = %chosen_provider.kind, %arch, %build, "the build is ready");

        let go_module = origin
            .checkout_and_commit()
            .and_then(|(checkout, _)| checkout.go_module_path());
        let mut coverage_counters = None;
        if let Some(go_module) = go_module
            && choices.build_kind == CheckoutBuildKind::WithCoverage
        {
            let instrumented_build =
                survey_coverage_blocks(&chosen_provider, &build, arch, go_module, progress).await?;
            coverage_counters = Some(Arc::new(instrumented_build));
        }

        Ok(Self {
            directories: directories.clone(),
            chosen_provider,
            arch,
            build,
            choices: choices.clone(),
            progress: progress.clone(),
            instrumented_build: coverage_counters,
            // A replay uses no model. The scripted one is a placeholder that needs no key.
            model: ModelBackend::Scripted,
            agents: Vec::new(),
            unknown_agents: Vec::new(),
            collection_modes: Vec::new(),
        })
    }

    /// Returns the build that a scenario's `upgrade_from` names. The name `self` means the build
    /// under test, and the reference collector (our own small substitute for Beacon) is refused.
    pub(super) async fn resolve_earlier_build(&self, name: String) -> Result<BuildUnderTest> {
        if name == "self" {
            return Ok(self.build.clone());
        }

        let build = self
            .resolve_named_build(name)
            .await
            .map_err(|error| error.with_context("in `upgrade_from`"))?;
        if matches!(build, BuildUnderTest::Reference { .. }) {
            let error = UserError::new("`upgrade_from` does not name a build of Beacon");
            return Err(
                error.with_fix("give a value that --beacon accepts for a real build, or `self`")
            );
        }
        Ok(build)
    }

    /// Resolves `name` as if it had been given to `--beacon`.
    async fn resolve_named_build(&self, name: String) -> Result<BuildUnderTest> {
        // If the name is a git ref, it belongs to the checkout under test.
        let tested_beacon = self.choices.beacon.clone();
        let choices = RunChoices {
            beacon: Some(name.into()),
            repository: tested_beacon.or(self.choices.repository.clone()),
            // An earlier build needs no coverage counters, and may be a release without sources.
            build_kind: CheckoutBuildKind::InPlace,
            ..self.choices.clone()
        };

        let origin = choices.beacon_origin(&self.directories)?;
        BuildUnderTest::resolve(
            &origin,
            self.arch,
            choices.build_policy(),
            &self.directories,
            &self.progress,
        )
        .await
    }

    pub(super) fn build_origin(&self) -> Result<BuildOrigin> {
        self.choices.beacon_origin(&self.directories)
    }

    pub(super) fn provider(&self) -> &dyn Provider {
        &*self.chosen_provider.provider
    }

    /// Whether a real Beacon is under test, rather than the built-in reference collector.
    pub(super) fn has_beacon(&self) -> bool {
        self.build.binaries().is_some()
    }

    /// Whether no agent was chosen, as for replays.
    pub(super) fn is_for_replays(&self) -> bool {
        self.agents.is_empty() && self.unknown_agents.is_empty()
    }

    /// Whether the batch runs more than one agent, or more than one version of an agent.
    pub fn has_several_agents(&self) -> bool {
        self.agents.len() > 1
    }

    /// Whether the user asked for more than one collection mode.
    pub fn has_several_modes(&self) -> bool {
        self.collection_modes.len() > 1
    }
}

/// Formats the resolved choices as one line: provider, model, build, agents and collection modes.
impl fmt::Display for BatchEnvironment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} · ", self.chosen_provider.kind)?;

        if self.is_for_replays() {
            write!(f, "replay · beacon {}", self.build)?;
        } else if self.agents.is_empty() {
            write!(f, "{} · beacon {}", self.model.kind(), self.build)?;
        } else {
            let releases: Vec<_> = self
                .agents
                .iter()
                .map(|agent| (agent.program.agent, agent.program.version.clone()))
                .collect();
            let model = self.model.kind();
            let agents = format_releases(&releases);
            write!(f, "{model} · beacon {} · {agents}", self.build)?;
        }

        if !self.collection_modes.is_empty() {
            let modes = CollectionMode::format_list(&self.collection_modes);
            write!(f, " · via {modes}")?;
        }
        Ok(())
    }
}
