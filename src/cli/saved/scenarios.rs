//! `check`, `new` and `schema`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::render::PLAIN;
use super::shared::{RUN_HELP, RunsFolder, exit_code};
use crate::agent::AgentName;
use crate::base::problem::Result;
use crate::base::text::{count, printable, shell_word};
use crate::cli::console::{CAUTION, GOOD, complain, note, paint, print, print_json, tell};
use crate::cli::setting::Setting;
use crate::engine::jobs::scenarios;
use crate::format::scenario::{Entry, Scenario, review};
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
    folder: RunsFolder,
}

pub fn check(args: &CheckArgs, setting: &Setting) -> Result<ExitCode> {
    let mut targets: Vec<Option<&Path>> =
        args.paths.iter().map(|path| Some(path.as_path())).collect();
    if targets.is_empty() {
        targets.push(args.suite.as_deref().or(setting.suite.as_deref()));
    }
    let mut review = review::Review::of(&setting.places, &targets);
    review.reject(AgentName::faults_in);
    review.advice.iter().for_each(|flaw| {
        tell(format!(
            "{} {}",
            paint(CAUTION, "note:"),
            printable(&flaw.to_string())
        ))
    });
    review.notes.iter().for_each(|text| note(text));
    review.problems.iter().for_each(complain);
    let good = format!(
        "{} and {}",
        count(review.entries.len(), "scenario"),
        count(review.gaps, "known gap")
    );
    match review.problems.len() {
        0 => print(paint(GOOD, format!("{good} are valid"))),
        n => print(format!("{}; {good} are valid", count(n, "problem"))),
    }
    Ok(exit_code(review.problems.is_empty()))
}

pub fn new(args: &NewArgs, setting: &Setting) -> Result<ExitCode> {
    let (id, places) = (&args.id, &setting.places);
    let from = args
        .from
        .as_ref()
        .map(|run| history::resolve_one(&args.folder.path(setting), run))
        .transpose()?;
    let path = scenarios::create(
        id,
        from.as_deref(),
        args.suite.as_deref().or(setting.suite.as_deref()),
        places,
    )?;
    print(format!("wrote {}", paint(PLAIN, places.short(&path))));
    for flaw in Entry::read(&path).err().unwrap_or_default() {
        tell(format!(
            "{} {}",
            paint(CAUTION, "edit it first:"),
            printable(&flaw.to_string())
        ));
    }
    let suite = args
        .suite
        .as_ref()
        .map(|folder| format!(" --suite {}", shell_word(&folder.to_string_lossy())));
    print(paint(
        PLAIN,
        format!(
            "run it with: beacon-sandbox run --scenario {id}{}",
            suite.unwrap_or_default()
        ),
    ));
    Ok(ExitCode::SUCCESS)
}

pub fn schema() -> ExitCode {
    // Draft 7 is the newest that YAML editors all read.
    print_json(
        &schemars::generate::SchemaSettings::draft07()
            .into_generator()
            .into_root_schema_for::<Scenario>(),
    );
    ExitCode::SUCCESS
}
