//! Flags that several commands share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use crate::agent::{AgentChoice, AgentName, AgentVersion};
use crate::base::error::{Result, UserError};
use crate::beacon::origin::BeaconChoice;
use crate::cli::context::CommandContext;
use crate::cli::request::ConsoleRequest;
use crate::engine::EngineRequest;
use crate::engine::jobs::select::{ScenarioFilter, ScenarioQuery, ScenarioSelection};
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::choices::{CollectionModeChoice, RunChoices};
use crate::engine::settings::environment::RunEnvironment;
use crate::format::record::ProviderKind;
use crate::format::scenario::ScenarioSuite;
use crate::store::meta::ModelKind;

/// Also the Go tool's other providers, so that we can say what to use instead.
#[derive(Clone, Copy, clap::ValueEnum)]
enum ProviderFlagValue {
    /// Linux namespaces on this machine
    Native,
    /// Docker or Podman
    Docker,
    /// Modal's cloud: costs money
    Modal,
    #[value(hide = true)]
    Github,
    #[value(hide = true)]
    Local,
}

#[derive(Clone, clap::Args)]
pub struct ProviderArgs {
    /// Where the guest runs [default: native where it works, else docker]
    #[arg(long)]
    provider: Option<ProviderFlagValue>,
    /// The base image of a docker or modal guest [default: ubuntu:24.04]
    #[arg(long)]
    image: Option<String>,
}

impl ProviderArgs {
    pub fn to_choices(&self) -> Result<RunChoices> {
        let unsupported = |name: &str, instead: &str| {
            Err(UserError::new(format!("--provider {name} is not supported")).with_fix(instead))
        };
        let provider = match self.provider {
            None => None,
            Some(ProviderFlagValue::Native) => Some(ProviderKind::Native),
            Some(ProviderFlagValue::Docker) => Some(ProviderKind::Docker),
            Some(ProviderFlagValue::Modal) => Some(ProviderKind::Modal),
            Some(ProviderFlagValue::Github) => {
                return unsupported(
                    "github",
                    "in GitHub Actions use --provider native; Windows scenarios need the Go tool, whose runs `verify` reads",
                );
            }
            Some(ProviderFlagValue::Local) => {
                return unsupported(
                    "local",
                    "use --provider native, which runs on this machine and leaves it as it was",
                );
            }
        };
        Ok(RunChoices {
            provider,
            image: self.image.clone(),
            ..RunChoices::default()
        })
    }
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Choices")]
pub struct ChoiceArgs {
    #[command(flatten)]
    place: ProviderArgs,
    /// Who decides the agent's steps [default: scripted]
    #[arg(long)]
    model: Option<ModelKind>,
    /// A checkout, a git ref of it, a folder with both binaries, a release (v1.2.2, latest) or `reference`
    /// [default: the checkout you stand in, else reference]
    #[arg(long, value_name = "BUILD")]
    beacon: Option<BeaconChoice>,
    /// Test a checkout's binaries as they are, even if they are older than its sources
    #[arg(long)]
    no_build: bool,
    #[arg(long, value_name = "AGENT[@VERSION]", value_delimiter = ',', help = agent_help())]
    agent: Vec<AgentChoice>,
    /// The Claude Code to drive; repeat it for a table of versions [default: 2.1.220]
    #[arg(long, value_name = "VERSION")]
    claude_version: Vec<AgentVersion>,
    /// How Beacon collects; the flag may repeat [default: each scenario's own path]
    #[arg(long, value_name = "PATH", value_delimiter = ',')]
    via: Vec<CollectionModeChoice>,
    /// A shell command that prints the API key; implies --model live
    #[arg(long, value_name = "CMD", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    api_key_command: Option<String>,
    /// A Modal secret that holds ANTHROPIC_API_KEY; implies --provider modal
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    modal_secret: Option<String>,
}

fn agent_help() -> String {
    let names: Vec<&str> = AgentName::all().map(AgentName::as_str).collect();
    format!(
        "The agent to drive: {} or all; the flag may repeat [default: {}]",
        names.join(", "),
        AgentName::default()
    )
}

impl ChoiceArgs {
    /// Without the config's.
    pub fn to_choices(&self) -> Result<RunChoices> {
        Ok(RunChoices {
            model: self.model,
            beacon: self.beacon.clone(),
            no_build: self.no_build,
            agents: self.agent.clone(),
            agent_versions: self.claude_version.clone(),
            modes: CollectionModeChoice::to_modes(&self.via),
            modal_secret: self.modal_secret.clone(),
            api_key_command: self.api_key_command.clone(),
            ..self.place.to_choices()?
        })
    }

    pub fn merge_with_config(&self, setting: &CommandContext) -> Result<RunChoices> {
        self.to_choices()?
            .with_fallback(setting.config.to_choices())
    }
}

#[derive(Clone, clap::Args)]
pub struct SelectionArgs {
    /// Only this scenario: an id, a unique start of one, or a glob such as 's0*'; the flag may repeat [default: all]
    #[arg(long, value_name = "ID")]
    pub scenario: Vec<String>,
    /// Only scenarios with this WORD in their id or description, or for agent:NAME, via:PATH or path:SOURCE_FILE;
    /// every --filter must match
    #[arg(long)]
    pub filter: Vec<ScenarioFilter>,
}

impl SelectionArgs {
    pub fn to_query(&self) -> ScenarioQuery {
        ScenarioQuery {
            ids: self.scenario.clone(),
            filters: self.filter.clone(),
        }
    }

    pub fn to_selection(&self) -> ScenarioSelection {
        ScenarioSelection::Query(self.to_query())
    }
}

#[derive(Clone, clap::Args)]
pub struct FolderArgs {
    /// Use only the scenarios in this folder
    #[arg(long, value_name = "DIR")]
    pub suite: Option<PathBuf>,
    /// Where runs are saved [default: ./runs if it exists, else your data directory]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

impl FolderArgs {
    pub fn runs_dir(&self, setting: &CommandContext) -> PathBuf {
        self.out.clone().unwrap_or_else(|| setting.runs_dir.clone())
    }

    pub fn suite_path<'a>(&'a self, setting: &'a CommandContext) -> Option<&'a Path> {
        self.suite.as_deref().or(setting.suite_path.as_deref())
    }

    /// With no broken gap or mapping.
    pub fn load_suite(&self, setting: &CommandContext) -> Result<ScenarioSuite> {
        let suite = ScenarioSuite::load(&setting.directories, self.suite_path(setting))?;
        suite.require_valid_gaps_and_mappings().map(|()| suite)
    }

    pub fn to_environment(&self, choices: RunChoices, setting: &CommandContext) -> RunEnvironment {
        RunEnvironment {
            choices,
            directories: setting.directories.clone(),
            suite_path: self.suite.clone().or(setting.suite_path.clone()),
            runs_dir: self.runs_dir(setting),
        }
    }
}

/// Returns the batch options that the config file sets. `jobs` is the `--jobs` flag, which wins.
pub fn configured_batch_options(
    environment: &RunEnvironment,
    jobs: Option<NonZeroUsize>,
    context: &CommandContext,
) -> BatchOptions {
    let config = &context.config;
    BatchOptions {
        max_parallel_jobs: jobs.or(config.jobs),
        max_cost_usd: config.max_cost.map(|dollars| dollars.0),
        retry_inconclusive: config.retry_inconclusive.unwrap_or_default(),
        ..BatchOptions::new(environment.runs_dir.clone())
    }
}

/// The flags of the commands that write their own scenarios.
#[derive(clap::Args)]
pub struct GeneratedSessionArgs {
    /// How many sessions run at once
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Let known gaps fail like any other fault
    #[arg(long)]
    no_known_gaps: bool,
    /// Print one JSON document instead of the report
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    folders: FolderArgs,
    #[command(flatten)]
    choices: ChoiceArgs,
}

impl GeneratedSessionArgs {
    pub fn to_console_request(
        &self,
        request: EngineRequest,
        context: &CommandContext,
    ) -> Result<ConsoleRequest> {
        let environment = self
            .folders
            .to_environment(self.choices.merge_with_config(context)?, context);
        let mut options = configured_batch_options(&environment, self.jobs, context);
        options.judge.no_known_gaps = self.no_known_gaps;
        Ok(ConsoleRequest::new(request, environment, options))
    }
}
