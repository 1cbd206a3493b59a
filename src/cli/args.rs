//! Flags that several commands share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use crate::agent::{AgentChoice, AgentName, Version};
use crate::analysis::judge;
use crate::base::problem::{Problem, Result};
use crate::beacon::origin::BeaconChoice;
use crate::cli::console::note;
use crate::cli::setting::Setting;
use crate::engine::doctor::Environment;
use crate::engine::jobs::launch::Launcher;
use crate::engine::jobs::select::{Filter, Picked, Query};
use crate::engine::runner::Options;
use crate::engine::settings::choices::{Choices, ViaChoice};
use crate::format::scenario::Suite;
use crate::guest::provider::ProviderKind;
use crate::store::meta::ModelKind;

/// Also the Go tool's other providers, so that we can say what to use instead.
#[derive(Clone, Copy, clap::ValueEnum)]
enum ProviderArg {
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
    provider: Option<ProviderArg>,
    /// The base image of a docker or modal guest [default: ubuntu:24.04]
    #[arg(long)]
    image: Option<String>,
}

impl ProviderArgs {
    pub fn choices(&self) -> Result<Choices> {
        let unsupported = |name: &str, instead: &str| {
            Err(Problem::new(format!("--provider {name} is not supported")).fix(instead))
        };
        let provider = match self.provider {
            None => None,
            Some(ProviderArg::Native) => Some(ProviderKind::Native),
            Some(ProviderArg::Docker) => Some(ProviderKind::Docker),
            Some(ProviderArg::Modal) => Some(ProviderKind::Modal),
            Some(ProviderArg::Github) => {
                return unsupported(
                    "github",
                    "in GitHub Actions use --provider native; Windows scenarios need the Go tool, whose runs `verify` reads",
                );
            }
            Some(ProviderArg::Local) => {
                return unsupported(
                    "local",
                    "use --provider native, which runs on this machine and leaves it as it was",
                );
            }
        };
        Ok(Choices {
            provider,
            image: self.image.clone(),
            ..Choices::default()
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
    claude_version: Vec<Version>,
    /// How Beacon collects; the flag may repeat [default: each scenario's own path]
    #[arg(long, value_name = "PATH", value_delimiter = ',')]
    via: Vec<ViaChoice>,
    /// A shell command that prints the API key; implies --model live
    #[arg(long, value_name = "CMD", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    api_key_command: Option<String>,
    /// A Modal secret that holds ANTHROPIC_API_KEY; implies --provider modal
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    modal_secret: Option<String>,
    // The Go tool's, for the providers that we lack.
    #[arg(long, hide = true)]
    repo: Option<String>,
    #[arg(long, hide = true)]
    r#ref: Option<String>,
    #[arg(long, hide = true)]
    allow_host_mutation: bool,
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
    pub fn given(&self) -> Result<Choices> {
        Ok(Choices {
            model: self.model,
            beacon: self.beacon.clone(),
            no_build: self.no_build,
            agents: self.agent.clone(),
            agent_versions: self.claude_version.clone(),
            via: ViaChoice::paths(&self.via),
            modal_secret: self.modal_secret.clone(),
            api_key_command: self.api_key_command.clone(),
            ..self.place.choices()?
        })
    }

    pub fn resolve(&self, setting: &Setting) -> Result<Choices> {
        self.given()?.or(setting.config.choices())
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
    pub filter: Vec<Filter>,
}

impl SelectionArgs {
    pub fn query(&self) -> Query {
        Query {
            ids: self.scenario.clone(),
            filters: self.filter.clone(),
        }
    }

    pub fn pick(&self, suite: &Suite, setting: &Setting) -> Result<Picked> {
        self.query()
            .pick(suite, &setting.places)
            .inspect(|picked| picked.notes.iter().for_each(|text| note(text)))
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
    pub fn runs(&self, setting: &Setting) -> PathBuf {
        self.out.clone().unwrap_or_else(|| setting.runs.clone())
    }

    pub fn named_suite<'a>(&'a self, setting: &'a Setting) -> Option<&'a Path> {
        self.suite.as_deref().or(setting.suite.as_deref())
    }

    /// With no broken gap or mapping.
    pub fn suite(&self, setting: &Setting) -> Result<Suite> {
        let suite = Suite::load(&setting.places, self.named_suite(setting))?;
        suite.require_standards().map(|()| suite)
    }

    pub fn environment(&self, choices: Choices, setting: &Setting) -> Environment {
        Environment {
            choices,
            places: setting.places.clone(),
            suite: self.suite.clone().or(setting.suite.clone()),
            runs: self.runs(setting),
        }
    }
}

/// The runner's options before any flag.
pub fn options(out: PathBuf, setting: &Setting) -> Options {
    let config = &setting.config;
    Options {
        jobs: config.jobs,
        max_cost: config.max_cost.map(|dollars| dollars.0),
        retry_inconclusive: config.retry_inconclusive.unwrap_or_default(),
        ..Options::new(out)
    }
}

/// The flags of the commands that write their own scenarios.
#[derive(clap::Args)]
pub struct GeneratedArgs {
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

impl GeneratedArgs {
    pub fn launcher(&self, setting: &Setting) -> Result<Launcher> {
        let (choices, standards) = (
            self.choices.resolve(setting)?,
            self.folders.suite(setting)?.standards,
        );
        let usual = options(self.folders.runs(setting), setting);
        let judge = judge::Options {
            no_known_gaps: self.no_known_gaps,
            key: None,
        };
        let options = Options {
            jobs: self.jobs.or(usual.jobs),
            judge,
            ..usual
        };
        Ok(Launcher {
            places: setting.places.clone(),
            choices,
            standards,
            options,
        })
    }
}
