//! All that the runs of a batch share, made ready once.

use futures_util::future::try_join_all;

use std::sync::Arc;

use super::model::Model;
use super::survey::survey;
use crate::agent::releases_in_words;
use crate::base::places::Places;
use crate::base::problem::{Problem, Result};
use crate::base::progress::Progress;
use crate::beacon::build::Build;
use crate::beacon::counters::Gauges;
use crate::engine::settings::choices::{Choices, ChosenProvider, Making};
use crate::format::record::Via;
use crate::guest::package::Program;
use crate::guest::provider::{Arch, Tool};

/// A version of the agent that is in the cache.
#[derive(Clone)]
pub(super) struct CachedAgent {
    pub program: Program,
    pub tool: Tool,
}

/// The provider, the build, the model and the agents of a batch.
#[derive(Clone)]
pub struct Testbed {
    pub(super) places: Places,
    pub chosen_provider: ChosenProvider,
    pub(super) arch: Arch,
    pub build: Build,
    choices: Choices,
    progress: Progress,
    /// With coverage, what the build counts.
    pub gauges: Option<Arc<Gauges>>,
    pub(super) model: Model,
    pub(super) agents: Vec<CachedAgent>,
    /// The paths that were asked for. With none, each scenario takes its own.
    pub(super) via: Vec<Via>,
}

impl Testbed {
    /// Downloads what is missing, and spends nothing.
    pub async fn for_sessions(
        choices: &Choices,
        places: &Places,
        progress: &Progress,
    ) -> Result<Self> {
        choices.check_model()?;
        let model = Model::choose(choices).await?;
        let testbed = Self::for_replays(choices, places, progress).await?;
        let obtain = async |program: Program| {
            Ok::<_, Problem>(CachedAgent {
                tool: program.obtain(places, progress).await?,
                program,
            })
        };
        let agents = try_join_all(choices.programs(testbed.arch).into_iter().map(obtain)).await?;
        Ok(Self {
            model,
            agents,
            via: choices.paths(),
            ..testbed
        })
    }

    /// With no agent and no model.
    pub async fn for_replays(
        choices: &Choices,
        places: &Places,
        progress: &Progress,
    ) -> Result<Self> {
        let origin = choices.origin(places)?;
        let chosen_provider = choices.chosen_provider(places).await?;
        let arch = origin.arch(&chosen_provider.provider.arches());
        let build = Build::resolve(&origin, arch, choices.build_policy(), places, progress).await?;
        tracing::info!(provider = %chosen_provider.kind, %arch, %build, "the build is ready");
        let module = origin.sources().and_then(|(checkout, _)| checkout.module());
        let gauges = match module.filter(|_| choices.making == Making::WithCoverage) {
            Some(module) => Some(Arc::new(
                survey(&chosen_provider, &build, arch, module, progress).await?,
            )),
            None => None,
        };
        Ok(Self {
            gauges,
            places: places.clone(),
            chosen_provider,
            arch,
            build,
            choices: choices.clone(),
            progress: progress.clone(),
            model: Model::Scripted,
            agents: Vec::new(),
            via: Vec::new(),
        })
    }

    /// The build that a scenario's `upgrade_from` names.
    pub(super) async fn earlier_build(&self, name: String) -> Result<Build> {
        if name == "self" {
            return Ok(self.build.clone());
        }
        let repository = self
            .choices
            .beacon
            .clone()
            .or(self.choices.repository.clone());
        let choices = Choices {
            beacon: Some(name.into()),
            repository,
            making: Making::Own,
            ..self.choices.clone()
        };
        let found = async {
            let origin = choices.origin(&self.places)?;
            Build::resolve(
                &origin,
                self.arch,
                choices.build_policy(),
                &self.places,
                &self.progress,
            )
            .await
        };
        match found
            .await
            .map_err(|problem| problem.during("in `upgrade_from`"))?
        {
            Build::Reference { .. } => {
                Err(Problem::new("`upgrade_from` names no Beacon").fix("give a build, or `self`"))
            }
            build => Ok(build),
        }
    }

    pub fn has_several_agents(&self) -> bool {
        self.agents.len() > 1
    }

    pub fn has_several_paths(&self) -> bool {
        self.via.len() > 1
    }
}

/// The choices as they turned out.
impl std::fmt::Display for Testbed {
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
                releases_in_words(&releases)
            ),
        }?;
        if self.via.is_empty() {
            Ok(())
        } else {
            write!(f, " · via {}", Via::name_of(&self.via))
        }
    }
}
