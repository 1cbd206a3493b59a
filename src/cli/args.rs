//! The command-line flags that several commands share, and their conversion to the engine's
//! settings.
//!
//! Clap shows doc comments as help text, so the structs here are explained in plain comments.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::context::CommandContext;
use crate::agent::{AgentChoice, AgentName, AgentVersion};
use crate::base::error::{Result, UserError};
use crate::beacon::origin::BeaconChoice;
use crate::engine::jobs::select::{ScenarioFilter, ScenarioQuery, ScenarioSelection};
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::choices::{CollectionModeChoice, RunChoices};
use crate::engine::settings::environment::RunEnvironment;
use crate::format::record::ProviderKind;
use crate::format::scenario::ScenarioSuite;
use crate::store::meta::ModelKind;

// A value of `--provider`, which chooses what starts the guests (the runs' disposable machines).
// The hidden values belong to the Go tool that this program replaced. They are accepted only so
// that the error can say what to use instead.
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

impl ProviderFlagValue {
    /// Returns the provider that the value names. Fails for one that only the Go tool has.
    fn to_provider_kind(self) -> Result<ProviderKind> {
        match self {
            Self::Native => Ok(ProviderKind::Native),
            Self::Docker => Ok(ProviderKind::Docker),
            Self::Modal => Ok(ProviderKind::Modal),
            Self::Github => Err(unsupported_provider_error(
                "github",
                "in GitHub Actions use --provider native; Windows scenarios need the Go tool, whose runs `verify` reads",
            )),
            Self::Local => Err(unsupported_provider_error(
                "local",
                "use --provider native, which runs on this machine and leaves it as it was",
            )),
        }
    }
}

fn unsupported_provider_error(name: &str, fix: &str) -> UserError {
    UserError::new(format!("--provider {name} is not supported")).with_fix(fix)
}

// The flags that choose where guests run. A guest is the disposable Linux machine of one run.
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
    /// Returns choices in which only the provider and the image are set.
    pub fn to_choices(&self) -> Result<RunChoices> {
        let provider = match self.provider {
            Some(value) => Some(value.to_provider_kind()?),
            None => None,
        };
        Ok(RunChoices {
            provider,
            image: self.image.clone(),
            ..RunChoices::default()
        })
    }
}

// The flags that choose what is tested, and with what: the Beacon build, the agents, the collection
// modes (how Beacon collects), the model, and the provider of the guests.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "What to test")]
pub struct ChoiceArgs {
    #[command(flatten)]
    guest: ProviderArgs,
    /// The model that tells the agent what to do [default: scripted]
    #[arg(long)]
    model: Option<ModelKind>,
    /// The Beacon to test: a checkout, a git ref of it, a folder with both binaries, a release (v1.2.2, latest),
    /// or `reference`, a built-in substitute [default: the checkout that you are in, else reference]
    #[arg(long, value_name = "BUILD")]
    beacon: Option<BeaconChoice>,
    /// Test a checkout's binaries as they are, even if they are older than its sources
    #[arg(long)]
    no_build: bool,
    #[arg(long, value_name = "AGENT[@VERSION]", value_delimiter = ',', help = agent_help())]
    agent: Vec<AgentChoice>,
    /// The version of Claude Code to run; repeat the flag to compare versions [default: 2.1.220]
    #[arg(long, value_name = "VERSION")]
    claude_version: Vec<AgentVersion>,
    /// The collection mode: how Beacon is set up; the flag may repeat [default: each scenario's own]
    #[arg(long, value_name = "MODE", value_delimiter = ',')]
    via: Vec<CollectionModeChoice>,
    /// A shell command that prints the API key; implies --model live
    #[arg(long, value_name = "CMD", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    api_key_command: Option<String>,
    /// A Modal secret that holds ANTHROPIC_API_KEY; implies --provider modal
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    modal_secret: Option<String>,
}

/// Returns the help text of `--agent`, which lists the supported agents.
fn agent_help() -> String {
    let names: Vec<&str> = AgentName::all().map(AgentName::as_str).collect();
    format!(
        "The agent to run: {}, one of your own, or all; VERSION may be an npm tag such as latest; the flag may repeat [default: {}]",
        names.join(", "),
        AgentName::default()
    )
}

impl ChoiceArgs {
    /// Returns only the choices that the flags make, without the defaults from the config file.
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
            ..self.guest.to_choices()?
        })
    }

    /// Returns the choices that the flags make, with the config file filling in the rest.
    pub fn merge_with_config(&self, context: &CommandContext) -> Result<RunChoices> {
        self.to_choices()?
            .with_fallback(context.config.to_choices())
    }
}

// The flags that select scenarios.
#[derive(Clone, clap::Args)]
pub struct SelectionArgs {
    /// Only this scenario: an id, a unique start of one, or a glob such as 's0*'; the flag may repeat [default: all]
    #[arg(long, value_name = "ID")]
    pub scenario: Vec<String>,
    /// Only scenarios with this WORD in their id or description, or for agent:NAME, via:MODE or path:SOURCE_FILE;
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

// The flags that say where scenarios are read from, and where runs are saved.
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
    /// Returns the folder that `--out` names, or else the configured or default folder of runs.
    pub fn runs_dir(&self, context: &CommandContext) -> PathBuf {
        self.out.as_ref().unwrap_or(&context.runs_dir).clone()
    }

    /// Returns the folder that `--suite` or the config file names, or `None` if neither names one.
    pub fn suite_path<'a>(&'a self, context: &'a CommandContext) -> Option<&'a Path> {
        self.suite.as_deref().or(context.suite_path.as_deref())
    }

    /// Reads the scenario suite. A broken scenario is not an error here. A broken file of gaps
    /// (known faults) or of mappings (intended changes to logged fields) is, because those apply to
    /// all runs.
    pub fn load_suite(&self, context: &CommandContext) -> Result<ScenarioSuite> {
        let suite = ScenarioSuite::load(&context.directories, self.suite_path(context))?;
        suite.require_valid_gaps_and_mappings()?;
        AgentName::register_files(&suite.agent_files);
        Ok(suite)
    }

    /// Combines these folders with the user's `choices`.
    pub fn to_environment(&self, choices: RunChoices, context: &CommandContext) -> RunEnvironment {
        RunEnvironment {
            choices,
            directories: context.directories.clone(),
            suite_path: self.suite_path(context).map(Path::to_owned),
            runs_dir: self.runs_dir(context),
        }
    }
}

/// Returns the batch options that the config file sets. `jobs` is the value of the `--jobs` flag,
/// which overrides the config.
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
