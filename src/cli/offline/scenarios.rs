//! The commands for writing scenario files: `check` validates them, `new` creates one, and `schema`
//! prints their JSON Schema.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use schemars::generate::SchemaSettings;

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
use crate::format::scenario::check_report::SuiteCheckReport;
use crate::format::scenario::mapping::MappingItem;
use crate::format::scenario::{Scenario, ScenarioEntry};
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

/// Create a scenario file to edit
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

/// Runs the `check` command. The exit code is a failure if any file has an error.
pub fn check_files(args: &CheckArgs, context: &CommandContext) -> Result<ExitCode> {
    // A target of `None` stands for the default scenario suite.
    let targets: Vec<Option<&Path>> = if args.paths.is_empty() {
        vec![args.suite.as_deref().or(context.suite_path.as_deref())]
    } else {
        args.paths.iter().map(|path| Some(path.as_path())).collect()
    };
    let mut report = SuiteCheckReport::check_targets(&context.directories, &targets);
    AgentName::register_files(&report.agent_files);
    report.reject_invalid(AgentName::unknown_agent_errors);

    for warning in &report.warnings {
        print_warning("note:", warning);
    }
    for note in &report.notes {
        print_note(note);
    }
    for error in &report.errors {
        print_error(error);
    }

    let mut counts = pluralize(report.valid_entries.len(), "scenario");
    if !report.agent_files.is_empty() {
        counts += &format!(", {}", pluralize(report.agent_files.len(), "agent"));
    }
    let gap_count = pluralize(report.valid_gap_count, "known gap");
    let valid_summary = format!("{counts} and {gap_count} are valid");
    match report.errors.len() {
        0 => print(paint(GOOD, valid_summary)),
        count => print(format!("{}; {valid_summary}", pluralize(count, "problem"))),
    }
    Ok(exit_code(report.errors.is_empty()))
}

/// Runs the `new` command, which writes a scenario file and says how to run it.
pub fn create_scenario(args: &NewArgs, context: &CommandContext) -> Result<ExitCode> {
    let directories = &context.directories;
    let source_run = match &args.from {
        Some(argument) => Some(history::resolve_single_run(
            &args.folder.path(context),
            argument,
        )?),
        None => None,
    };
    let suite_path = args.suite.as_deref().or(context.suite_path.as_deref());
    let path = scenarios::create(&args.id, source_run.as_deref(), suite_path, directories)?;
    print(format!(
        "wrote {}",
        paint(PLAIN, directories.abbreviate_path(&path))
    ));

    // A draft from a saved run may not be valid until the user has edited it.
    if let Err(errors) = ScenarioEntry::read(&path) {
        for error in errors {
            print_warning("edit it first:", error);
        }
    }

    let mut command = format!("beacon-sandbox run --scenario {}", args.id);
    if let Some(folder) = &args.suite {
        command += &format!(" --suite {}", shell_quote(&folder.to_string_lossy()));
    }
    print(paint(PLAIN, format!("run it with: {command}")));
    Ok(ExitCode::SUCCESS)
}

/// Print the JSON Schema of scenario or mapping files, for editors
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beacon-sandbox schema > scenario.schema.json
  beacon-sandbox schema mappings > mappings.schema.json")]
pub struct SchemaArgs {
    /// The kind of file
    #[arg(value_enum, default_value = "scenarios")]
    files: SchemaFileKind,
}

/// The kinds of file that have a JSON Schema.
#[derive(Clone, Copy, clap::ValueEnum)]
enum SchemaFileKind {
    #[value(alias = "scenario")]
    Scenarios,
    #[value(alias = "mapping")]
    Mappings,
}

/// Runs the `schema` command.
pub fn print_schema(args: &SchemaArgs) -> ExitCode {
    // Draft 7 is the newest version that all YAML editors read.
    let generator = SchemaSettings::draft07().into_generator();
    print_json(&match args.files {
        SchemaFileKind::Scenarios => generator.into_root_schema_for::<Scenario>(),
        SchemaFileKind::Mappings => generator.into_root_schema_for::<Vec<MappingItem>>(),
    });
    ExitCode::SUCCESS
}

fn print_warning(label: &str, message: impl Display) {
    print_stderr(format!(
        "{} {}",
        paint(CAUTION, label),
        printable(&message.to_string())
    ));
}
