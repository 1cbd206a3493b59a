//! `check`, `new` and `schema`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::render::PLAIN;
use super::shared::{RUN_HELP, RunsFolderArgs, exit_code};
use crate::agent::AgentName;
use crate::base::error::Result;
use crate::base::text::{pluralize, printable, shell_quote};
use crate::cli::console::{
    CAUTION, GOOD, paint, print, print_error, print_json, print_note, print_stderr,
};
use crate::cli::context::CommandContext;
use crate::engine::jobs::scenarios;
use crate::format::scenario::{Scenario, ScenarioEntry, check_report};
use crate::store::history;

/// Validate scenario, gap and mapping files without running them
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox check\n  beacon-sandbox check scenarios/my-test.yaml"
)]
pub struct CheckArgs {
    /// Scenario files, gap files or folders [default: the scenarios that `run` would use]
    #[arg(value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// The same as naming the folder
    #[arg(long, value_name = "DIR", conflicts_with = "paths")]
    suite: Option<PathBuf>,
}

/// Write a scenario that works, to edit into your own
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox new my-test\n  beacon-sandbox new my-test --from latest"
)]
pub struct NewArgs {
    /// The new scenario's id, which also names its file
    id: String,
    #[arg(long, value_name = "RUN", help = format!("Draft the script and expectations from a saved run. {RUN_HELP}"))]
    from: Option<PathBuf>,
    /// The folder to write in [default: ./scenarios, or the checkout's beacon-sandbox/scenarios]
    #[arg(long, value_name = "DIR")]
    suite: Option<PathBuf>,
    #[command(flatten)]
    folder: RunsFolderArgs,
}

pub fn check_files(args: &CheckArgs, setting: &CommandContext) -> Result<ExitCode> {
    let mut targets: Vec<Option<&Path>> =
        args.paths.iter().map(|path| Some(path.as_path())).collect();
    if targets.is_empty() {
        targets.push(args.suite.as_deref().or(setting.suite_path.as_deref()));
    }
    let mut review = check_report::SuiteCheckReport::check_targets(&setting.directories, &targets);
    review.reject_invalid(AgentName::unknown_agent_errors);
    review.warnings.iter().for_each(|flaw| {
        print_stderr(format!(
            "{} {}",
            paint(CAUTION, "note:"),
            printable(&flaw.to_string())
        ))
    });
    review.notes.iter().for_each(|text| print_note(text));
    review.errors.iter().for_each(print_error);
    let good = format!(
        "{} and {}",
        pluralize(review.valid_entries.len(), "scenario"),
        pluralize(review.valid_gap_count, "known gap")
    );
    match review.errors.len() {
        0 => print(paint(GOOD, format!("{good} are valid"))),
        n => print(format!("{}; {good} are valid", pluralize(n, "problem"))),
    }
    Ok(exit_code(review.errors.is_empty()))
}

pub fn create_scenario(args: &NewArgs, setting: &CommandContext) -> Result<ExitCode> {
    let (id, places) = (&args.id, &setting.directories);
    let from = args
        .from
        .as_ref()
        .map(|run| history::resolve_one(&args.folder.path(setting), run))
        .transpose()?;
    let path = scenarios::create(
        id,
        from.as_deref(),
        args.suite.as_deref().or(setting.suite_path.as_deref()),
        places,
    )?;
    print(format!(
        "wrote {}",
        paint(PLAIN, places.abbreviate_path(&path))
    ));
    for flaw in ScenarioEntry::read(&path).err().unwrap_or_default() {
        print_stderr(format!(
            "{} {}",
            paint(CAUTION, "edit it first:"),
            printable(&flaw.to_string())
        ));
    }
    let suite = args
        .suite
        .as_ref()
        .map(|folder| format!(" --suite {}", shell_quote(&folder.to_string_lossy())));
    print(paint(
        PLAIN,
        format!(
            "run it with: beacon-sandbox run --scenario {id}{}",
            suite.unwrap_or_default()
        ),
    ));
    Ok(ExitCode::SUCCESS)
}

pub fn print_schema() -> ExitCode {
    // Draft 7 is the newest that YAML editors all read.
    print_json(
        &schemars::generate::SchemaSettings::draft07()
            .into_generator()
            .into_root_schema_for::<Scenario>(),
    );
    ExitCode::SUCCESS
}
