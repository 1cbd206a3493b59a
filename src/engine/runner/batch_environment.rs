//! All that the runs of a batch share, made ready once.

use futures_util::future::try_join_all;

use std::sync::Arc;

use super::coverage_survey::survey_coverage_blocks;
use super::model_backend::ModelBackend;
use crate::agent::format_releases;
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::beacon::build::BuildUnderTest;
use crate::beacon::coverage_counters::InstrumentedBuild;
use crate::engine::settings::choices::{CheckoutBuildKind, ChosenProvider, RunChoices};
use crate::format::record::CollectionMode;
use crate::guest::package::AgentProgram;
use crate::guest::provider::{CpuArchitecture, GuestExecutable};

/// A version of the agent that is in the cache.
#[derive(Clone)]
pub(super) struct CachedAgent {
    pub program: AgentProgram,
    pub tool: GuestExecutable,
}

/// The provider, the build, the model and the agents of a batch.
#[derive(Clone)]
pub struct BatchEnvironment {
    pub(super) directories: AppDirectories,
    pub chosen_provider: ChosenProvider,
    pub(super) arch: CpuArchitecture,
    pub build: BuildUnderTest,
    choices: RunChoices,
    progress: ProgressReporter,
    /// With coverage, what the build counts.
    pub coverage_counters: Option<Arc<InstrumentedBuild>>,
    pub(super) model: ModelBackend,
    pub(super) agents: Vec<CachedAgent>,
    /// The paths that were asked for. With none, each scenario takes its own.
    pub(super) collection_modes: Vec<CollectionMode>,
}

impl BatchEnvironment {
    /// Downloads what is missing, and spends nothing.
    pub async fn for_sessions(
        choices: &RunChoices,
        places: &AppDirectories,
        progress: &ProgressReporter,
    ) -> Result<Self> {
        choices.require_model_supports_agents()?;
        let model = ModelBackend::from_choices(choices).await?;
        let testbed = Self::for_replays(choices, places, progress).await?;
        let obtain = async |program: AgentProgram| {
            Ok::<_, UserError>(CachedAgent {
                tool: program.find_or_download(places, progress).await?,
                program,
            })
        };
        let agents =
            try_join_all(choices.agent_programs(testbed.arch).into_iter().map(obtain)).await?;
        Ok(Self {
            model,
            agents,
            collection_modes: choices.unique_modes(),
            ..testbed
        })
    }

    /// With no agent and no model.
    pub async fn for_replays(
        choices: &RunChoices,
        places: &AppDirectories,
        progress: &ProgressReporter,
    ) -> Result<Self> {
        let origin = choices.beacon_origin(places)?;
        let chosen_provider = choices.open_provider(places).await?;
        let arch = origin.choose_arch(&chosen_provider.provider.architectures());
        let build =
            BuildUnderTest::resolve(&origin, arch, choices.build_policy(), places, progress)
                .await?;
        tracing::info!(provider = %chosen_provider.kind, %arch, %build, "the build is ready");
        let module = origin
            .checkout_and_commit()
            .and_then(|(checkout, _)| checkout.go_module_path());
        let gauges = match module.filter(|_| choices.build_kind == CheckoutBuildKind::WithCoverage)
        {
            Some(module) => Some(Arc::new(
                survey_coverage_blocks(&chosen_provider, &build, arch, module, progress).await?,
            )),
            None => None,
        };
        Ok(Self {
            coverage_counters: gauges,
            directories: places.clone(),
            chosen_provider,
            arch,
            build,
            choices: choices.clone(),
            progress: progress.clone(),
            model: ModelBackend::Scripted,
            agents: Vec::new(),
            collection_modes: Vec::new(),
        })
    }

    /// The build that a scenario's `upgrade_from` names.
    pub(super) async fn resolve_earlier_build(&self, name: String) -> Result<BuildUnderTest> {
        if name == "self" {
            return Ok(self.build.clone());
        }
        let repository = self
            .choices
            .beacon
            .clone()
            .or(self.choices.repository.clone());
        let choices = RunChoices {
            beacon: Some(name.into()),
            repository,
            build_kind: CheckoutBuildKind::InPlace,
            ..self.choices.clone()
        };
        let found = async {
            let origin = choices.beacon_origin(&self.directories)?;
            BuildUnderTest::resolve(
                &origin,
                self.arch,
                choices.build_policy(),
                &self.directories,
                &self.progress,
            )
            .await
        };
        match found
            .await
            .map_err(|problem| problem.with_context("in `upgrade_from`"))?
        {
            BuildUnderTest::Reference { .. } => {
                Err(UserError::new("`upgrade_from` names no Beacon")
                    .with_fix("give a build, or `self`"))
            }
            build => Ok(build),
        }
    }

    pub fn has_several_agents(&self) -> bool {
        self.agents.len() > 1
    }

    pub fn has_several_modes(&self) -> bool {
        self.collection_modes.len() > 1
    }
}

/// The choices as they turned out.
impl std::fmt::Display for BatchEnvironment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let releases: Vec<_> = self
            .agents
            .iter()
            .map(|agent| (agent.program.agent, agent.program.version.clone()))
            .collect();
        write!(f, "{} · ", self.chosen_provider.kind)?;
        match releases.as_slice() {
            [] => write!(f, "replay · beacon {}", self.build),
            _ => write!(
                f,
                "{} · beacon {} · {}",
                self.model.kind(),
                self.build,
                format_releases(&releases)
            ),
        }?;
        if self.collection_modes.is_empty() {
            Ok(())
        } else {
            write!(
                f,
                " · via {}",
                CollectionMode::format_list(&self.collection_modes)
            )
        }
    }
}
